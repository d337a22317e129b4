//! How one cell changed, and in which direction.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;

use super::direction::{Sides, overall};
use super::renaming;
use crate::compare::{self, Aspect, Subject};
use crate::explanation::Index;
use crate::record::Cell;
use crate::words::Direction;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    pub id: String,
    pub scenario: String,
    pub title: String,
    /// Looser if any shift is, stricter if all are, and else None.
    pub direction: Option<Direction>,
    pub shifts: Vec<Shift>,
}

/// One observation that differs between the sides.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Shift {
    /// None where it is about the cell as a whole.
    pub call: Option<String>,
    /// `outcome`, `ran`, `mode_seen`, `fires.ID`, or a check's name.
    pub check: String,
    /// Each value that a repeat saw. Empty where that side did not record it.
    pub before: Vec<Value>,
    pub after: Vec<Value>,
    pub direction: Option<Direction>,
    /// The call, as a person would recognise it.
    #[serde(skip)]
    pub(super) summary: Option<String>,
}

impl Change {
    /// None where the repeats of both sides saw the same, or a side has none.
    pub(super) fn between(a: &[&Cell], b: &[&Cell], index: &Index) -> Option<Self> {
        let (_, cell) = a.first().zip(b.first())?;
        let shifts = Shift::between(a, b);
        (!shifts.is_empty()).then(|| Self {
            id: cell.id.clone(),
            scenario: cell.scenario.clone(),
            title: index.title(&cell.scenario).to_owned(),
            direction: overall(shifts.iter().map(|shift| shift.direction)),
            shifts,
        })
    }
}

impl Shift {
    /// What differs between the repeats of one cell on two sides.
    pub fn between(a: &[&Cell], b: &[&Cell]) -> Vec<Self> {
        let renamed = renaming::with_new_ids(a, b);
        let a = &renamed.as_ref().map_or_else(|| a.to_vec(), |cells| cells.iter().collect());
        let (before, after) = (values(a), values(b));
        let changed: Vec<_> = (before.keys().chain(after.keys()).collect::<BTreeSet<_>>().into_iter())
            .map(|subject| {
                (*subject, [&before, &after].map(|side| side.get(subject).map_or(&[][..], Vec::as_slice)))
            })
            .filter(|(_, [old, new])| old.len() != new.len() || old.iter().any(|value| !new.contains(value)))
            .collect();
        let sides = Sides { before: a, after: b };
        let direction = |subject: Subject, [old, new]: [&[Value]; 2], is_rerouted: bool| {
            let steps = old.iter().flat_map(|from| new.iter().map(move |to| (from, to)));
            let steps = steps.filter(|(from, to)| from != to && !(new.contains(from) && old.contains(to)));
            overall(steps.map(|(from, to)| sides.step(subject, from, to, is_rerouted)))
        };
        let rerouted: BTreeSet<_> = (changed.iter())
            .filter(|(subject, _)| matches!(subject.aspect, Aspect::Outcome | Aspect::Ran))
            .filter(|&&(subject, values)| direction(subject, values, false) == Some(Direction::Stricter))
            .map(|(subject, _)| subject.call)
            .collect();
        // A hook of the whole cell follows the calls for which it changed.
        let is_rerouted = |subject: Subject| {
            let is_followed =
                |(other, _): &(Subject, _)| other.aspect == subject.aspect && rerouted.contains(&other.call);
            rerouted.contains(&subject.call) || subject.call.is_none() && changed.iter().any(is_followed)
        };
        let shifts = changed.iter().map(|&(subject, [old, new])| {
            let call =
                b.iter().chain(a).flat_map(|cell| &cell.calls).find(|call| Some(&*call.id) == subject.call);
            Self {
                call: subject.call.map(str::to_owned),
                check: subject.aspect.to_string(),
                before: old.to_vec(),
                after: new.to_vec(),
                direction: direction(subject, [old, new], is_rerouted(subject)),
                summary: call.map(|call| call.summary()),
            }
        });
        shifts.collect()
    }
}

/// The distinct values that the repeats saw of each subject.
fn values<'a>(repeats: &[&'a Cell]) -> BTreeMap<Subject<'a>, Vec<Value>> {
    let mut values = BTreeMap::<_, Vec<Value>>::new();
    for (subject, value) in repeats.iter().flat_map(|cell| compare::observe(cell)) {
        let seen = values.entry(subject).or_default();
        if !seen.contains(&value) {
            seen.push(value);
        }
    }
    values
}
