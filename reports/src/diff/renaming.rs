//! Finds the calls that are the same on both sides of a diff, although their ids differ.

use std::collections::BTreeMap;

use crate::record::{Call, Cell};

/// The earlier repeats, with each call under the id that it has now. None where no id has changed.
pub(super) fn with_new_ids(before: &[&Cell], after: &[&Cell]) -> Option<Vec<Cell>> {
    let (old, new) = (&before.first()?.calls, &after.first()?.calls);
    if old.len() == new.len() && old.iter().zip(new).all(|(a, b)| a.id == b.id && is_same(a, b)) {
        return None;
    }
    let rules: [fn(&Call, &Call) -> bool; 3] =
        [|a, b| a.id == b.id && is_same(a, b), is_same, |a, b| a.id == b.id];
    let (mut unpaired, mut ids) = (Vec::from_iter(new), BTreeMap::new());
    for (is_pair, call) in rules.iter().flat_map(|rule| old.iter().map(move |call| (rule, call))) {
        if !ids.contains_key(&call.id)
            && let Some(at) = unpaired.iter().position(|other| is_pair(call, other))
        {
            ids.insert(&call.id, unpaired.remove(at).id.clone());
        }
    }
    // A call that is gone must not be taken for the one that has its id now.
    for call in old.iter().filter(|call| new.iter().any(|other| other.id == call.id)) {
        ids.entry(&call.id).or_insert_with(|| format!("{} (before)", call.id));
    }
    let renamed = |cell: &&Cell| {
        let mut cell = Cell::clone(cell);
        let mentions = cell.differences.iter_mut().flat_map(|difference| &mut difference.call);
        for id in cell.calls.iter_mut().map(|call| &mut call.id).chain(mentions) {
            *id = ids.get(id).unwrap_or(id).clone();
        }
        cell
    };
    Some(before.iter().map(renamed).collect())
}

fn is_same(a: &Call, b: &Call) -> bool {
    (&a.tool, &a.input, &a.subagent) == (&b.tool, &b.input, &b.subagent)
}
