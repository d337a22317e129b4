//! What a bisection found, for a person or as JSON.

use permatrix_reports::{diff::Diff, escape};
use semver::Version;
use serde::Serialize;

use super::search::Likeness;

#[derive(Serialize)]
pub struct Summary {
    from: Version,
    to: Version,
    /// The last version seen with the old behaviour. None where the ends cannot be told apart.
    before: Option<Version>,
    /// The first version seen without it.
    after: Option<Version>,
    /// The versions between those two, any of which could have brought the change.
    between: Vec<Version>,
    more_than_one_change: bool,
    /// The cells that played no part, because an end gave no steady answer.
    ignored: Vec<String>,
    pub steps: Vec<TriedVersion>,
    /// Of `before` and `after`, or else of the ends.
    diff: Diff,
}

#[derive(Serialize)]
pub struct TriedVersion {
    pub version: Version,
    pub finding: Likeness,
    pub reason: Option<String>,
}

impl Summary {
    pub fn new(versions: &[Version], ends: Diff) -> Self {
        let gaps = ends.pairs.iter().flat_map(|pair| &pair.gaps).map(|gap| &gap.id);
        let sides = ends.pairs.iter().flat_map(|pair| pair.before.iter().chain(&pair.after));
        let mut ignored: Vec<_> = gaps.chain(sides.flat_map(|side| &side.unstable)).cloned().collect();
        ignored.sort();
        ignored.dedup();
        Self {
            from: versions[0].clone(),
            to: versions[versions.len() - 1].clone(),
            before: None,
            after: None,
            between: Vec::new(),
            more_than_one_change: false,
            ignored,
            steps: Vec::new(),
            diff: ends,
        }
    }

    /// `range` runs from the last version before the change to the first after it.
    pub fn conclude(&mut self, range: &[Version], diff: Diff) {
        if let [before, between @ .., after] = range {
            (self.before, self.after) = (Some(before.clone()), Some(after.clone()));
            self.between = between.to_vec();
        }
        self.more_than_one_change = self.steps.iter().any(|step| step.finding == Likeness::Other);
        self.diff = diff;
    }

    /// Whether it has found two neighbouring releases on either side of the change.
    pub fn is_exact(&self) -> bool {
        self.before.is_some() && self.between.is_empty()
    }

    /// Whether no cell ran on both ends.
    pub fn compared_nothing(&self) -> bool {
        self.before.is_none() && self.diff.is_empty_comparison() && !self.diff.has_inconclusive()
    }

    pub fn describe(&self, TriedVersion { version, finding, reason }: &TriedVersion) -> String {
        match finding {
            Likeness::Old => format!("{version} behaves like {}", self.from),
            Likeness::New => format!("{version} behaves like {}", self.to),
            Likeness::Other => format!("{version} behaves like neither end"),
            Likeness::Unusable => {
                format!("{version} is skipped: {}", reason.as_deref().unwrap_or("no answer"))
            }
        }
    }

    pub fn text(&self) -> String {
        let lines: Vec<_> = self.conclusion().iter().map(|line| escape::line(line)).collect();
        format!("{}\n{}", self.diff.text(), lines.join("\n"))
    }

    fn conclusion(&self) -> Vec<String> {
        let Self { from, to, .. } = self;
        let Some((before, after)) = self.before.as_ref().zip(self.after.as_ref()) else {
            let alike = self.diff.pairs.iter().any(|pair| pair.unchanged > 0);
            let why = match (alike, self.ignored.is_empty()) {
                (false, _) => format!("no cell has a steady answer on both {from} and {to}"),
                (true, false) => format!("{from} and {to} behave alike wherever both gave a steady answer"),
                (true, true) => format!("{from} and {to} behave alike"),
            };
            return vec![format!("Nothing to bisect: {why}.")];
        };
        let mut lines = vec![
            format!("Last version before the change: {before}"),
            format!("First version after the change: {after}"),
        ];
        let step = |version: &Version| self.steps.iter().find(|step| step.version == *version);
        if !self.between.is_empty() {
            lines.push("This leaves a range. The change could also have come with any of these:".to_owned());
            lines.extend(self.between.iter().map(|version| match step(version) {
                Some(step) => format!("  {}", self.describe(step)),
                None => format!("  {version} was not tried"),
            }));
        }
        if let Some(third) = self.steps.iter().rfind(|step| step.finding == Likeness::Other) {
            lines.push(format!(
                "There is more than one change: {}. For the next, bisect --from {} --to {to}.",
                self.describe(third),
                third.version
            ));
        }
        if !self.ignored.is_empty() {
            lines.push(format!("Left out, since an end gave no steady answer: {}", self.ignored.join(", ")));
        }
        lines
    }
}
