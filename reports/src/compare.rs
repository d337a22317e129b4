//! What counts when two cells are compared: what was seen, never the verdict.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::{Value, json};

use crate::record::{Cell, Check, CheckName, Hook, Run};

/// One thing that a cell observes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Subject<'a> {
    /// None for the cell as a whole.
    pub call: Option<&'a str>,
    pub aspect: Aspect<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Aspect<'a> {
    Outcome,
    Ran,
    ModeSeen,
    Fired(&'a str),
    /// A check's name, and how many checks of that name come before it.
    Check(&'a CheckName, usize),
}

impl fmt::Display for Aspect<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Outcome => f.write_str("outcome"),
            Self::Ran => f.write_str("ran"),
            Self::ModeSeen => f.write_str("mode_seen"),
            Self::Fired(hook) => write!(f, "fires.{hook}"),
            Self::Check(name, _) => name.fmt(f),
        }
    }
}

pub(crate) type Observations<'a> = BTreeMap<Subject<'a>, Value>;

pub(crate) fn observe(cell: &Cell) -> Observations<'_> {
    let mut seen = Observations::new();
    seen.insert(Subject { call: None, aspect: Aspect::ModeSeen }, json!(cell.mode_seen));
    observe_probes(&mut seen, None, &cell.hooks, &cell.checks);
    for call in &cell.calls {
        let id = Some(call.id.as_str());
        seen.insert(Subject { call: id, aspect: Aspect::Outcome }, json!(call.outcome));
        seen.insert(Subject { call: id, aspect: Aspect::Ran }, json!(call.ran));
        observe_probes(&mut seen, id, &call.hooks, &call.checks);
    }
    seen
}

fn observe_probes<'a>(
    seen: &mut Observations<'a>,
    call: Option<&'a str>,
    hooks: &'a [Hook],
    checks: &'a [Check],
) {
    for hook in hooks {
        seen.insert(Subject { call, aspect: Aspect::Fired(&hook.id) }, json!(hook.fired));
    }
    let mut earlier = BTreeMap::new();
    for check in checks.iter().filter(|check| check.name != CheckName::Proved) {
        let nth = *earlier.entry(&check.name).and_modify(|nth| *nth += 1).or_insert(0);
        seen.insert(Subject { call, aspect: Aspect::Check(&check.name, nth) }, check.seen.clone());
    }
}

/// The cells of a run by id, so each entry holds the repeats of one cell.
pub(crate) fn repeats(run: &Run) -> BTreeMap<&str, Vec<&Cell>> {
    let mut cells = BTreeMap::<_, Vec<_>>::new();
    for cell in &run.cells {
        cells.entry(cell.id.as_str()).or_default().push(cell);
    }
    cells
}

pub(crate) fn differ(repeats: &[&Cell]) -> bool {
    repeats.windows(2).any(|pair| observe(pair[0]) != observe(pair[1]))
}

/// All that a diff compares of a cell, as text. Two cells with the same text do not differ.
pub fn observed(cell: &Cell) -> String {
    let line = |(subject, value): (Subject, Value)| json!([subject.call, subject.aspect.to_string(), value]);
    Value::from_iter(observe(cell).into_iter().map(line)).to_string()
}

/// The ids of the cells whose repeats did not all see the same.
pub fn unstable(run: &Run) -> Vec<String> {
    repeats(run).into_iter().filter(|(_, cells)| differ(cells)).map(|(id, _)| id.to_owned()).collect()
}
