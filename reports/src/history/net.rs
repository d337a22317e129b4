//! What is left of a series of changes once those that undo each other are taken out.

use std::collections::BTreeMap;

use semver::Version;
use serde::Deserialize;
use serde_json::Value;

use super::DatedChange;
use crate::change::{Change, Observable};
use crate::record::CheckName;
use crate::words::{Direction, Outcome};

type Step = Change<Observable, Value>;

/// Whether `later` brings back the value that `earlier` replaced, or takes a call's outcome back even further.
pub fn undoes(later: &Step, earlier: &Step) -> bool {
    let is_same_subject =
        (&later.subject.call, &later.subject.check) == (&earlier.subject.call, &earlier.subject.check);
    let back = outcome_direction(earlier, earlier).map(Direction::reversed);
    is_same_subject
        && (later.after == earlier.before || back.is_some() && outcome_direction(earlier, later) == back)
}

/// Which way a call's outcome went from before one step to after another.
fn outcome_direction(first: &Step, last: &Step) -> Option<Direction> {
    let outcome =
        |value| Outcome::deserialize(value).ok().filter(|_| first.subject.check == CheckName::Outcome);
    outcome(&last.after)?.against(outcome(&first.before)?)
}

/// The changes of each observation, oldest first, with their places in the list.
pub(super) fn series(changes: &[DatedChange]) -> impl Iterator<Item = Vec<(usize, &DatedChange)>> {
    let mut series = BTreeMap::<_, Vec<_>>::new();
    for (at, dated) in changes.iter().enumerate() {
        let Observable { call, check, .. } = &dated.change.subject;
        series.entry((&dated.cell, call, check)).or_default().push((at, dated));
    }
    series.into_values()
}

/// The net changes up to a release, in the order that they have in the list.
pub(super) fn net(changes: &[DatedChange], to: &Version) -> Vec<DatedChange> {
    let net = BTreeMap::from_iter(series(changes).flat_map(|steps| net_of_series(&steps)));
    // Where a scenario ends with its change, the series lacks the step that undoes it.
    net.into_values().filter(|dated| dated.undone_in.as_ref().is_none_or(|undone| undone > to)).collect()
}

pub(super) fn net_of_series(steps: &[(usize, &DatedChange)]) -> Vec<(usize, DatedChange)> {
    let mut kept = Vec::<(usize, DatedChange)>::new();
    for &(at, step) in steps {
        match kept.iter().position(|(_, earlier)| earlier.change.before == step.change.after) {
            Some(undone) => kept.truncate(undone),
            None => {
                let way = |dated: &DatedChange| outcome_direction(&dated.change, &dated.change);
                let back = way(step).map(Direction::reversed);
                let later = (at, step.clone());
                let earlier = kept.pop_if(|(_, earlier)| back.is_some() && way(earlier) == back);
                kept.push(earlier.into_iter().fold(later, |later, earlier| joined(earlier, later)));
            }
        }
    }
    kept
}

/// One change in place of two outcomes that go opposite ways, with the cause of the one that prevails. A call that
/// ran, was then blocked and now asks has not become looser.
fn joined(earlier: (usize, DatedChange), later: (usize, DatedChange)) -> (usize, DatedChange) {
    let (first, last) = (&earlier.1, &later.1);
    let direction = outcome_direction(&first.change, &last.change);
    let is_earlier_cause = direction == outcome_direction(&first.change, &first.change);
    let (at, prevailing) = if is_earlier_cause { &earlier } else { &later };
    let joined = DatedChange {
        change: Change { before: first.change.before.clone(), direction, ..last.change.clone() },
        last_version: first.last_version.clone(),
        reproduce: last.reproduce.replacen(
            &last.last_version.to_string(),
            &first.last_version.to_string(),
            1,
        ),
        undone_in: prevailing.undone_in.clone(),
        label: prevailing.label.clone(),
        ..last.clone()
    };
    (*at, joined)
}
