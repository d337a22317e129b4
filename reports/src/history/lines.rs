//! The changes of one cause in words, each said once for all the cells that show it.

use std::collections::{BTreeMap, BTreeSet};

use super::DatedChange;
use crate::change::Change;
use crate::record::CheckName;

/// Changes that show in the same cells of one scenario.
pub(super) struct Sighting<'a> {
    /// Such as `rules/a in default/host, default/pty`.
    pub place: String,
    /// Each change in words, with its record in each of the cells.
    pub lines: Vec<(String, Vec<&'a DatedChange>)>,
}

impl Sighting<'_> {
    pub fn reproduce(&self) -> &str {
        &self.lines[0].1[0].reproduce
    }
}

pub(super) fn sightings<'a>(changes: &[&'a DatedChange]) -> Vec<Sighting<'a>> {
    let mut lines = Vec::<(String, Vec<&DatedChange>)>::new();
    for dated in without_repeats(changes) {
        let text = describe(dated);
        match lines.iter_mut().find(|(other, alike)| *other == text && alike[0].scenario == dated.scenario) {
            Some((_, alike)) => alike.push(dated),
            None => lines.push((text, vec![dated])),
        }
    }
    let mut places = BTreeMap::<_, Vec<_>>::new();
    for line in lines {
        let cells = BTreeSet::from_iter(line.1.iter().map(|dated| place(&dated.cell)));
        let place = format!("{} in {}", line.1[0].scenario, Vec::from_iter(cells).join(", "));
        places.entry(place).or_default().push(line);
    }
    places.into_iter().map(|(place, lines)| Sighting { place, lines }).collect()
}

/// A heading for changes whose cause nobody has put into words.
pub(super) fn summary(changes: &[&DatedChange]) -> String {
    let lines = Vec::from_iter(sightings(changes).into_iter().flat_map(|sighting| sighting.lines));
    let decisive = lines.iter().min_by_key(|(_, alike)| {
        let Change { subject, direction, .. } = &alike[0].change;
        (direction.is_none(), *direction, subject.check != CheckName::Outcome)
    });
    let first = decisive.map(|(_, alike)| transition(alike[0])).unwrap_or_default();
    if lines.len() > 1 { format!("{first}, and {} more", lines.len() - 1) } else { first }
}

/// Leaves out what only repeats another change of the same cell.
fn without_repeats<'a>(changes: &[&'a DatedChange]) -> Vec<&'a DatedChange> {
    let repeats = |one: &DatedChange, other: &DatedChange| {
        let (subject, others) = (&one.change.subject, &other.change.subject);
        let is_implied = (&subject.check, &others.check) == (&CheckName::Ran, &CheckName::Outcome);
        one.cell == other.cell
            && (one.change.echoes(&other.change) || is_implied && subject.call == others.call)
    };
    changes.iter().copied().filter(|one| !changes.iter().any(|other| repeats(one, other))).collect()
}

fn describe(dated: &DatedChange) -> String {
    let undone = dated.undone_in.as_ref().map(|at| format!(" (undone in {at})")).unwrap_or_default();
    format!("{}{undone}", transition(dated))
}

/// Such as `the call was blocked -> the call ran unasked, for 1: Bash(ls)`.
fn transition(dated: &DatedChange) -> String {
    let call = dated.change.subject.summary.as_ref().map(|call| format!(", for {call}")).unwrap_or_default();
    dated.change.describe(std::slice::from_ref) + &call
}

/// A cell's `mode/launch`.
pub(super) fn place(cell: &str) -> &str {
    cell.rsplit_once('@').map_or(cell, |(_, place)| place)
}
