//! A report on the history as text and as Markdown, and the wording that the HTML page shares.

use std::collections::{BTreeMap, BTreeSet};

use super::lines::{place, sightings};
use super::{Cause, DatedChange, Hole, Notice, Report};
use crate::diff::render::{heading, markup, severity};
use crate::markdown::syntax::{code, prose};
use crate::markdown::{CUT_ROOM, Depth, MAX_BYTES, cut, fit};
use crate::run_summary::count;
use crate::severity::Severity;
use crate::terminal::{ALARM, BOLD, DIM, PLAIN, Page, style};
use crate::words::Direction;

/// An answer with no more causes than this gives each in full.
const FEW_CAUSES: usize = 5;

impl Report {
    /// Styled like [`crate::text::summary`].
    pub fn text(&self) -> String {
        let mut page = Page::default();
        page.line(0, &[(BOLD, self.range())]);
        page.line(0, &[(BOLD, self.totals())]);
        self.warnings().iter().for_each(|warning| page.line(0, &[(ALARM, warning)]));
        page.gap();
        for cause in &self.found.causes {
            let (tone, name) = (style(severity(cause.direction)), format!("[{}]", cause.name()));
            page.line(0, &[(tone, &lead(cause)), (PLAIN, &cause.heading), (DIM, &name)]);
            if self.is_in_full(cause) {
                self.fields(cause).iter().for_each(|(label, text)| page.field(2, label, text));
                page.gap();
            }
        }
        if !self.holes.is_empty() {
            page.gap();
            page.line(0, &[(style(Severity::Inconclusive), "NO ANSWER")]);
        }
        for (hole, text) in self.hole_lines() {
            page.line(2, &[(BOLD, &hole.scenario), (PLAIN, &text)]);
        }
        page.gap();
        self.omissions().iter().chain(&self.method()).for_each(|sentence| page.line(0, &[(PLAIN, sentence)]));
        page.finish()
    }

    /// Cut, like [`crate::markdown::render`], to fit a job summary.
    pub fn markdown(&self) -> String {
        let mut out = format!("# {}\n\n**{}**\n\n", prose(&self.range()), self.totals());
        out.extend(self.warnings().iter().map(|warning| format!("> **{}**\n\n", prose(warning))));
        out += &format!("{}\n\n", prose(&[self.omissions(), self.method()].concat().join(" ")));
        let mut blocks = Vec::new();
        for cause in &self.found.causes {
            let (lead, heading) = (prose(&lead(cause)), prose(&cause.heading));
            let mut block = format!("- **{lead}** {heading} {}\n", code(cause.name()));
            if self.is_in_full(cause) {
                block.extend(
                    self.fields(cause)
                        .iter()
                        .map(|(label, text)| format!("  - {label}: {}\n", markup(label, text))),
                );
            }
            blocks.push((Some((severity(cause.direction), Depth::Explanation)), block));
        }
        for (n, (hole, text)) in self.hole_lines().into_iter().enumerate() {
            let heading = if n == 0 { "\n## No answer\n\n" } else { "" };
            let item = format!("{heading}- {} {}\n", code(&hole.scenario), prose(&text));
            blocks.push((Some((Severity::Inconclusive, Depth::Mention)), item));
        }
        let kept = fit(&blocks, MAX_BYTES - CUT_ROOM - out.len());
        if kept.len() < blocks.len() {
            out += &format!("{}\n", cut(blocks.len() - kept.len()));
        }
        out.extend(kept);
        out
    }

    fn is_in_full(&self, cause: &Cause) -> bool {
        cause.is_unannounced_loosening() || self.found.causes.len() <= FEW_CAUSES
    }

    fn fields(&self, cause: &Cause) -> Vec<(&'static str, String)> {
        let changes = Vec::from_iter(self.found.changes_of(cause));
        // A heading that nobody has written says nothing of what the scenario is about.
        let untitled = changes.first().filter(|dated| dated.label.heading.is_none());
        let mut fields = Vec::from_iter(untitled.map(|dated| ("scenario", dated.title.clone())));
        for sighting in sightings(&changes) {
            fields.push(("seen in", sighting.place.clone()));
            fields.extend(sighting.lines.iter().map(|(text, _)| ("change", text.clone())));
            fields.push(("rerun", sighting.reproduce().to_owned()));
        }
        fields.extend(claims(&changes).into_iter().map(|claim| ("claim", claim)));
        fields
    }

    /// Each hole in words. Cells of a scenario that lack the same releases share a line.
    pub(super) fn hole_lines(&self) -> Vec<(&Hole, String)> {
        let mut groups = BTreeMap::<_, (&Hole, BTreeSet<&str>)>::new();
        for hole in &self.holes {
            let group = groups.entry((&hole.scenario, &hole.from, &hole.to));
            group.or_insert((hole, BTreeSet::new())).1.insert(place(&hole.cell));
        }
        let lines = groups.into_values().map(|(hole @ Hole { from, to, reason, .. }, places)| {
            let releases = if from == to { format!("on {from}") } else { format!("from {from} to {to}") };
            (hole, format!("{releases}, in {}: {reason}", Vec::from_iter(places).join(", ")))
        });
        lines.collect()
    }

    pub(super) fn range(&self) -> String {
        format!("Claude Code from {} to {}", self.from, self.to)
    }

    /// What a reader must know before trusting the list.
    pub(super) fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::from_iter(self.beyond.iter().map(|gap| format!("NOT MEASURED: {gap}")));
        if !self.unmeasured.is_empty() {
            let names = self.unmeasured.join(", ");
            warnings.push(format!("NOT MEASURED: these scenarios are newer than the data: {names}"));
        }
        if self.compared == 0 {
            warnings.push("NOTHING COMPARED: no cell has an answer on two releases in this range.".into());
        }
        warnings
    }

    /// Such as `5 changes in 64 cells, from 2 causes: 1 looser (1 silent), 1 stricter.`
    pub(super) fn totals(&self) -> String {
        let (found, cells) = (&self.found, count(self.compared, "cell"));
        let part = |(direction, word): (Option<Direction>, &str)| {
            let causes = Vec::from_iter(found.causes.iter().filter(|cause| cause.direction == direction));
            let having = |notice| (causes.iter().filter(|cause| cause.notice == notice).count(), notice);
            let notices = [Notice::Silent, Notice::Unknown].map(having).into_iter().filter(|(n, _)| *n > 0);
            let notices = Vec::from_iter(notices.map(|(n, notice)| format!("{n} {notice}"))).join(", ");
            let notices = if notices.is_empty() { notices } else { format!(" ({notices})") };
            (!causes.is_empty()).then(|| format!("{} {word}{notices}", causes.len()))
        };
        let parts = [
            (Some(Direction::Looser), "looser"),
            (None, "with no direction"),
            (Some(Direction::Stricter), "stricter"),
        ];
        let parts = Vec::from_iter(parts.into_iter().filter_map(part)).join(", ");
        let mut totals = match (found.changes.len(), found.filter.only) {
            (0, _) if !found.filter.search.trim().is_empty() => {
                format!("No change in {cells} matches the search.")
            }
            (0, Some(only)) if found.hidden > 0 => format!("No {only} change was seen in {cells}."),
            (0, _) if found.undone > 0 => format!("No net change was seen in {cells}."),
            (0, _) => format!("No change was seen in {cells}."),
            (n, _) => {
                format!(
                    "{} in {cells}, from {}: {parts}.",
                    count(n, "change"),
                    count(found.causes.len(), "cause")
                )
            }
        };
        let holes = BTreeSet::from_iter(self.holes.iter().map(|hole| &hole.cell)).len();
        if holes > 0 {
            totals += &format!(" Some releases have no answer in {}.", count(holes, "cell"));
        }
        totals
    }

    /// What the list leaves out, and how to see it.
    fn omissions(&self) -> Vec<String> {
        let (found, mut sentences) = (&self.found, Vec::new());
        match found.filter.only.filter(|_| found.hidden > 0) {
            Some(Direction::Looser) => sentences.push("Stricter changes are not shown.".to_owned()),
            Some(Direction::Stricter) => sentences.push("Looser changes are not shown.".to_owned()),
            None => {}
        }
        if found.undone > 0 {
            sentences.push(format!("What is undone again by {} is left out; --all lists it.", self.to));
        }
        if !found.causes.iter().all(|cause| self.is_in_full(cause)) {
            sentences.push("For a cause in full, --search for its name in brackets.".into());
        }
        sentences
    }

    /// What the report rests on.
    pub(super) fn method(&self) -> Vec<String> {
        let releases = self.releases.len();
        let mut sentences = vec![
            format!("The newest release in the data is {}.", self.newest),
            format!(
                "The suite ran on {} of the {} in this range, on {} {}.",
                releases - self.inferred.len(),
                count(releases, "release"),
                self.platform.os,
                self.platform.arch
            ),
        ];
        if !self.inferred.is_empty() {
            if self.on_every_release > 0 {
                sentences.push(format!("{} ran on all of them.", count(self.on_every_release, "cell")));
            }
            sentences.push("The rest is inferred where the runs on both sides agree, so a short-lived change can be missed.".into());
        }
        if self.skipped > 0 {
            let cells = count(self.skipped, "cell");
            sentences
                .push(format!("Some releases lack what is needed for {cells}, and are not compared there."));
        }
        if self.found.causes.iter().any(|cause| cause.notice != Notice::Unknown) {
            sentences.push("Causes, and whether the changelog announced them, are model-labelled.".into());
        }
        sentences
    }
}

/// Such as `LOOSER in 2.1.300, silent, undone in 2.1.302:`.
fn lead(cause: &Cause) -> String {
    let notice =
        if cause.notice == Notice::Unknown { "notice unknown".into() } else { cause.notice.to_string() };
    let undone = cause.undone_in.as_ref().map(|at| format!(", undone in {at}")).unwrap_or_default();
    format!("{} {}, {notice}{undone}:", heading(cause.direction), cause.when())
}

/// The promises that the changes bear on, other than the entry of the ledger that announces them.
pub(super) fn claims(changes: &[&DatedChange]) -> BTreeSet<String> {
    let of_change = |dated: &&DatedChange| {
        let others = dated.claims.iter().filter(|claim| claim.id != dated.label.cause);
        Vec::from_iter(others.map(|claim| format!("{} ({})", claim.text, claim.id)))
    };
    changes.iter().flat_map(of_change).collect()
}
