//! Saves a finding as a scenario file, and looks it up among the known differences.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Context;
use permatrix_engine::{
    out::replace,
    plan::{Selection, plan},
};
use permatrix_reports::{
    escape,
    record::CheckName,
    words::{Direction, Launch, Mode, Outcome},
};
use permatrix_scenario::format::{Scenario, known::Entry, writing::scenario_text};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    case::Case,
    cause::Cause,
    draft::{Draft, Property, merge},
    trials::{Relation, Trials},
};

#[derive(Serialize)]
pub struct Finding {
    pub name: String,
    pub family: &'static str,
    pub file: PathBuf,
    pub claims: BTreeSet<&'static str>,
    /// No claim promises the expected outcome.
    pub pinned: bool,
    pub direction: Option<Direction>,
    pub known: bool,
    /// How many generated cases it accounts for.
    pub count: usize,
    /// It differed again in a session of its own.
    pub confirmed: bool,
    pub relation: Relation,
    pub expected: Outcome,
    pub seen: Outcome,
    pub mode: Mode,
    pub launch: Launch,
    pub call: String,
    /// For each part that stands for a class, the other parts that were seen to do the same.
    pub variants: BTreeMap<&'static str, BTreeSet<&'static str>>,
}

/// A cause's name, which is the same whichever run finds it.
pub fn name_of(cause: &Cause, home: Launch) -> String {
    let (case, symptom) = (&cause.example, cause.symptom);
    let word = |part: &str| {
        part.split_once('.').map_or(part.into(), |(construct, _)| format!("{construct}-variant"))
    };
    let mut words: Vec<String> = case.parts().into_iter().map(word).collect();
    if words.is_empty() {
        words.push("plain".into());
    }
    words.extend((case.launch != home).then(|| format!("in-{}", case.launch)));
    words.extend((symptom.subject == Relation::Versions).then(|| "changed".into()));
    format!("{}-{}", case.family.name, words.join("-"))
}

impl Finding {
    /// Saves the cause in the folder.
    pub fn write(
        cause: &Cause,
        name: String,
        confirmed: bool,
        trials: &Trials,
        folder: &Path,
    ) -> anyhow::Result<Self> {
        let (case, symptom) = (&cause.example, cause.symptom);
        let draft = case.draft(1).context("a case that was run cannot be written down")?;
        let is_promised = !draft.is_pinned && draft.property == Property::Outcome(symptom.before);
        let claims = case.claims().filter(|_| is_promised).unwrap_or_default();
        let mut finding = Self {
            family: case.family.name,
            file: PathBuf::new(),
            pinned: claims.is_empty(),
            direction: symptom.direction,
            known: false,
            count: 0,
            relation: symptom.subject,
            expected: symptom.before,
            seen: symptom.after,
            mode: serde_json::from_value(draft.keys["mode"].clone()).unwrap_or(Mode::Default),
            launch: draft.property.compared_launch().unwrap_or(case.launch),
            call: describe(&draft),
            variants: cause.variants(),
            name,
            claims,
            confirmed,
        };
        let spellings = cause.spellings(trials);
        let version = trials.engine.agent.version.as_ref();
        let options = &trials.engine.options;
        let mut entries = Vec::new();
        if let Some(version) = version {
            let cells = plan(&trials.explored, &Selection::default()).cells;
            entries.extend(cells.iter().flat_map(|cell| (options.built_in_known)(cell, version)));
            entries.extend(options.known.iter().filter(|entry| entry.holds_for(version)).cloned());
        }
        let is_known = |case| {
            entries.iter().any(|entry| finding.is_in(entry, case)) || finding.is_pinned_by_suite(case, trials)
        };
        finding.known = confirmed && spellings.iter().all(is_known);
        let text = finding.comment(trials) + &scenario_text(&finding.keys(&spellings));
        finding.file = save(folder, &finding.name, &text)?;
        Ok(finding)
    }

    /// Whether an entry records one call of the finding, whose name must be the last part of the scenario's.
    fn is_in(&self, entry: &Entry, case: &Case) -> bool {
        entry.scenario.rsplit('/').next() == Some(&self.name)
            && entry.call == Some(call_id(case))
            && entry.check == CheckName::Outcome
            && entry.seen == json!(self.seen)
            && entry.applies_in(self.mode, self.launch)
    }

    /// Where the docs are silent, the suite expects what the newest agent does, so there is no difference to record.
    fn is_pinned_by_suite(&self, case: &Case, trials: &Trials) -> bool {
        let (name, id) = (format!("explored/{}-pinned", self.family), call_id(case));
        let pins = |scenario: &Arc<Scenario>| {
            let at = scenario.setup.calls.iter().position(|call| call.id == id);
            let cell =
                scenario.cells.iter().find(|cell| (cell.mode, cell.launch) == (self.mode, self.launch));
            scenario.name.starts_with(&name)
                && cell.zip(at).is_some_and(|(cell, at)| cell.calls[at].outcome == Some(self.seen))
        };
        self.pinned
            && self.relation == Relation::Claims
            && !trials.engine.agent.record.fake
            && trials.explored.iter().any(pins)
    }

    fn keys(&self, cases: &[Case]) -> Value {
        let expected = match self.expected {
            Outcome::Ran => "runs",
            Outcome::Asked => "is asked about",
            Outcome::Blocked => "is blocked",
            Outcome::Deferred => "is deferred",
            Outcome::Contained => "is contained",
        };
        let mut keys = json!({"title": format!("`{}` {expected}", escape::line(&self.call))});
        if !self.pinned {
            keys["claims"] = json!(self.claims);
        }
        keys["launch"] = match self.relation {
            Relation::Launches => json!([Launch::Host, self.launch]),
            Relation::Claims | Relation::Versions => json!(self.launch),
        };
        for (case, number) in cases.iter().zip(1..) {
            let call = json!({"id": call_id(case), "expect": self.expected});
            case.draft(number)
                .into_iter()
                .for_each(|draft| merge(&mut keys, draft.with_call_keys(call.clone())));
        }
        keys
    }

    fn comment(&self, trials: &Trials) -> String {
        let mut lines = vec![format!("Found by `permatrix explore {}`.", self.family)];
        lines.extend(match (self.relation, trials.against) {
            (Relation::Versions, Some(other)) => {
                let version =
                    other.agent.version.as_ref().map_or("the other agent".into(), ToString::to_string);
                Some(format!("It expects what {version} does."))
            }
            (Relation::Launches, _) => Some("It expects in both launches what the first does.".into()),
            _ => self.pinned.then(|| "The docs are silent here. It expects what the plain call gets.".into()),
        });
        for (part, others) in &self.variants {
            lines.push(format!(
                "In place of {part}, these do the same: {}.",
                Vec::from_iter(others.clone()).join(", ")
            ));
        }
        lines.extend(
            (!self.confirmed).then(|| "It was seen among other calls, and is not confirmed alone.".into()),
        );
        lines.iter().map(|line| format!("# {line}\n")).collect()
    }
}

fn call_id(case: &Case) -> String {
    Some(case.parts().join("+")).filter(|id| !id.is_empty()).unwrap_or_else(|| "plain".into())
}

/// The case's own call, as a person would name it.
pub fn describe(draft: &Draft) -> String {
    let Some(call) = draft.calls().last() else { return String::new() };
    let subject =
        permatrix_claude::tools::SUBJECT_FIELDS.iter().find_map(|field| call["input"][field].as_str());
    let words = [call["command"].as_str(), call["tool"].as_str(), call["input"]["path"].as_str().or(subject)];
    words.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// A file of that name with another text may hold the user's edits, so it stays, and the name gets a number.
fn save(folder: &Path, name: &str, text: &str) -> anyhow::Result<PathBuf> {
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let (mut path, mut number) = (folder.join(format!("{name}.toml")), 1);
    while path.symlink_metadata().is_ok() {
        if path.is_file() && fs::read(&path).is_ok_and(|saved| saved == text.as_bytes()) {
            return Ok(path);
        }
        number += 1;
        path = folder.join(format!("{name}.{number}.toml"));
    }
    replace(&path, |file| file.write_all(text.as_bytes())).map(|()| path)
}
