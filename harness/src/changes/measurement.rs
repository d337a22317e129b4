//! What the scenario of a change saw on both sides of it: `measured.jsonl`.

use std::collections::{BTreeMap, BTreeSet};

use permatrix_reports::{
    record::{Cell, CheckName, Difference, Run},
    words::Verdict,
};
use semver::Version;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    input::{BadInput, Mistake, Source},
    scenario::{Scenario, ledger::Test},
};

pub const FILE: &str = "measured.jsonl";

/// One scenario, run on two neighbouring releases.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Measurement {
    pub change: String,
    /// The digest of the scenario that ran.
    pub sha256: String,
    pub before: Version,
    pub after: Version,
    pub shifts: Vec<Shift>,
}

/// Something that the scenario has an expectation about, and that differs between the releases.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shift {
    /// `mode/launch`.
    pub cell: String,
    pub call: Option<String>,
    pub check: CheckName,
    pub before: Value,
    pub after: Value,
}

/// By the ids of their changes.
pub type Measurements = BTreeMap<String, Measurement>;

pub fn built_in() -> Result<Measurements, BadInput> {
    parse(&Source::new(FILE, permatrix_scenarios::MEASURED))
}

pub fn parse(source: &Source) -> Result<Measurements, BadInput> {
    let mut lines = serde_json::Deserializer::from_str(&source.text).into_iter::<Measurement>();
    let mut all = Measurements::new();
    while let Some(line) = lines.next() {
        let (at, help) = (lines.byte_offset(), "delete the damaged line, and measure again");
        let measurement = line.map_err(|error| source.locate(Mistake::new(at..at, error, help)))?;
        all.insert(measurement.change.clone(), measurement);
    }
    Ok(all)
}

impl Measurement {
    /// What two runs say about a change. They may hold other scenarios too.
    pub fn of(change: &str, scenario: &Scenario, sides: &[Version; 2], [old, new]: [&Run; 2]) -> Self {
        let own = old.cells.iter().filter(|cell| cell.scenario == scenario.name);
        let pairs = own.filter_map(|cell| Some((cell, new.cells.iter().find(|other| other.id == cell.id)?)));
        let [before, after] = sides.clone();
        let shifts = pairs.flat_map(|(old, new)| shifts(old, new)).collect();
        Self { change: change.into(), sha256: scenario.sha256(), before, after, shifts }
    }

    pub fn is_of(&self, scenario: &Scenario) -> bool {
        self.sha256 == scenario.sha256()
    }

    /// The shifts in the calls that are about the change.
    pub fn shifts_for<'a>(&'a self, test: &'a Test) -> impl Iterator<Item = &'a Shift> {
        self.shifts.iter().filter(|shift| {
            test.calls.as_ref().is_none_or(|calls| shift.call.as_ref().is_some_and(|id| calls.contains(id)))
        })
    }
}

/// Only a difference from an expectation counts, since nothing else would have turned a verdict.
fn shifts(old: &Cell, new: &Cell) -> Vec<Shift> {
    let mut subjects = BTreeSet::new();
    let differences = old.differences.iter().chain(&new.differences);
    let shift = |difference: &Difference| {
        let (before, after) = seen(old, difference).zip(seen(new, difference))?;
        (before != after).then(|| Shift {
            cell: format!("{}/{}", new.mode, new.launch),
            call: difference.call.clone(),
            check: difference.check.clone(),
            before,
            after,
        })
    };
    differences.filter(|it| subjects.insert((&it.call, &it.check))).filter_map(shift).collect()
}

/// What a cell saw of the subject of a difference. None where it gave no answer.
fn seen(cell: &Cell, about: &Difference) -> Option<Value> {
    let is_same = |other: &&Difference| (&other.call, &other.check) == (&about.call, &about.check);
    if let Some(difference) = cell.differences.iter().find(is_same) {
        return Some(difference.seen.clone());
    }
    let is_answered = !matches!(cell.verdict, Verdict::Inconclusive | Verdict::Skipped)
        && cell.calls.iter().all(|call| call.expected.is_none() || call.outcome.is_some());
    let call = cell.calls.iter().find(|call| Some(&call.id) == about.call.as_ref());
    match (&about.check, call) {
        _ if !is_answered => None,
        (CheckName::Outcome, Some(call)) => call.outcome.as_ref().map(|outcome| outcome.to_string().into()),
        // With another outcome, the finer checks of a call may not have been made.
        (_, Some(call)) if call.outcome != call.expected => None,
        _ => Some(about.expected.clone()),
    }
}
