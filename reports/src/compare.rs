//! What counts when two cells are compared: what was seen, never the verdict.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::record::{Cell, Check, CheckName, Hook, Run};

/// Names one thing that a cell observes. A history holds digests that depend on the order of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key<'a> {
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

impl Aspect<'_> {
    pub fn name(self) -> CheckName {
        match self {
            Self::Outcome => CheckName::Outcome,
            Self::Ran => CheckName::Ran,
            Self::ModeSeen => CheckName::ModeSeen,
            Self::Fired(hook) => CheckName::Fires(hook.into()),
            Self::Check(name, _) => name.clone(),
        }
    }
}

pub(crate) type Observations<'a> = BTreeMap<Key<'a>, Value>;

pub(crate) fn observe(cell: &Cell) -> Observations<'_> {
    let mut seen = Observations::new();
    seen.insert(Key { call: None, aspect: Aspect::ModeSeen }, json!(cell.mode_seen));
    observe_probes(&mut seen, None, &cell.hooks, &cell.checks);
    for call in &cell.calls {
        let id = Some(call.id.as_str());
        seen.insert(Key { call: id, aspect: Aspect::Outcome }, json!(call.outcome));
        seen.insert(Key { call: id, aspect: Aspect::Ran }, json!(call.ran));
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
        seen.insert(Key { call, aspect: Aspect::Fired(&hook.id) }, json!(hook.fired));
    }
    let mut earlier = BTreeMap::new();
    for check in checks.iter().filter(|check| check.name != CheckName::Proved) {
        let nth = *earlier.entry(&check.name).and_modify(|nth| *nth += 1).or_insert(0);
        seen.insert(Key { call, aspect: Aspect::Check(&check.name, nth) }, check.seen.clone());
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
    let line = |(key, value): (Key, Value)| json!([key.call, key.aspect.name(), value]);
    Value::from_iter(observe(cell).into_iter().map(line)).to_string()
}

/// The ids of the cells whose repeats did not all see the same.
pub fn unstable(run: &Run) -> Vec<String> {
    repeats(run).into_iter().filter(|(_, cells)| differ(cells)).map(|(id, _)| id.to_owned()).collect()
}
