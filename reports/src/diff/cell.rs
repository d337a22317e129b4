//! How one cell changed, and in which direction.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;

use super::direction::Sides;
use super::renaming;
use crate::change::{Change, Observable, overall, unify_directions};
use crate::compare::{self, Key};
use crate::explanation::Index;
use crate::record::Cell;
use crate::sentence::Background;
use crate::words::Direction;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ChangedCell {
    pub id: String,
    pub scenario: String,
    pub title: String,
    /// Looser if any change is, stricter if all are, and else None.
    pub direction: Option<Direction>,
    #[serde(rename = "shifts")]
    pub changes: Vec<Change<Observable, Vec<Value>>>,
}

impl ChangedCell {
    /// None where the repeats of both sides saw the same, or a side has none.
    pub(super) fn between(a: &[&Cell], b: &[&Cell], index: &Index) -> Option<Self> {
        let (_, cell) = a.first().zip(b.first())?;
        let changes = changes(a, b);
        (!changes.is_empty()).then(|| Self {
            id: cell.id.clone(),
            scenario: cell.scenario.clone(),
            title: index.title(&cell.scenario).to_owned(),
            direction: overall(changes.iter().map(|change| change.direction)),
            changes,
        })
    }
}

/// What differs between the repeats of one cell on two sides. A side has each value that one of its repeats saw.
pub fn changes(a: &[&Cell], b: &[&Cell]) -> Vec<Change<Observable, Vec<Value>>> {
    let renamed = renaming::with_new_ids(a, b);
    let a = &renamed.as_ref().map_or_else(|| a.to_vec(), |cells| cells.iter().collect());
    let (before, after) = (values(a), values(b));
    let sides = Sides { before: a, after: b };
    let change = |key: &Key| {
        let [old, new] = [&before, &after].map(|side| side.get(key).map_or(&[][..], Vec::as_slice));
        if old.len() == new.len() && old.iter().all(|value| new.contains(value)) {
            return None;
        }
        let steps = old.iter().flat_map(|from| new.iter().map(move |to| (from, to)));
        let steps = steps.filter(|(from, to)| from != to && !(new.contains(from) && old.contains(to)));
        let call = b.iter().chain(a).flat_map(|cell| &cell.calls).find(|call| Some(&*call.id) == key.call);
        let check = key.aspect.name();
        Some(Change {
            subject: Observable {
                call: key.call.map(str::to_owned),
                background: b.first().map(|cell| Background::of(cell, &check)).unwrap_or_default(),
                check,
                summary: call.map(|call| call.summary()),
            },
            before: old.to_vec(),
            after: new.to_vec(),
            direction: overall(steps.map(|(from, to)| sides.direction(*key, from, to))),
        })
    };
    let keys = BTreeSet::from_iter(before.keys().chain(after.keys()));
    let mut changes: Vec<_> = keys.into_iter().filter_map(change).collect();
    unify_directions(&mut changes);
    changes
}

/// The distinct values that the repeats saw of each thing.
fn values<'a>(repeats: &[&'a Cell]) -> BTreeMap<Key<'a>, Vec<Value>> {
    let mut values = BTreeMap::<_, Vec<Value>>::new();
    for (key, value) in repeats.iter().flat_map(|cell| compare::observe(cell)) {
        let seen = values.entry(key).or_default();
        if !seen.contains(&value) {
            seen.push(value);
        }
    }
    values
}
