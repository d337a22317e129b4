//! A difference between two runs. Every command that compares runs tells of it with this type.

use serde::{Deserialize, Serialize};

use crate::record::CheckName;
use crate::sentence::Background;
use crate::words::{Direction, Outcome};

/// A subject, two values and a direction. In JSON, the subject's fields stand beside the others.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Change<S, V> {
    #[serde(flatten)]
    pub subject: S,
    pub before: V,
    pub after: V,
    /// None where the values have no order.
    pub direction: Option<Direction>,
}

/// One thing that a cell observes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Observable {
    /// None for the cell as a whole.
    pub call: Option<String>,
    pub check: CheckName,
    /// The call, as a person would recognise it.
    #[serde(skip)]
    pub summary: Option<String>,
    #[serde(skip)]
    pub background: Background,
}

impl<S> Change<S, Outcome> {
    pub fn of_outcome(subject: S, before: Outcome, after: Outcome) -> Self {
        Self { subject, before, after, direction: after.against(before) }
    }
}

impl<V: PartialEq> Change<Observable, V> {
    /// Whether it says no more than `other`, which is of the same cell. A hook is recorded for the cell and for its calls.
    pub(crate) fn echoes(&self, other: &Self) -> bool {
        let (own, others) = (&self.subject, &other.subject);
        let has_same_values = (&self.before, &self.after) == (&other.before, &other.after);
        match (&own.check, &others.check) {
            (CheckName::ModeSeen, CheckName::Mode) => has_same_values,
            _ => has_same_values && own.check == others.check && own.call.is_none() && others.call.is_some(),
        }
    }
}

/// Looser if any is, and stricter only if all are. None stands for a direction that is not known.
pub fn overall(directions: impl IntoIterator<Item = Option<Direction>>) -> Option<Direction> {
    let urgency = |direction: &Option<Direction>| match direction {
        Some(Direction::Looser) => 0,
        None => 1,
        Some(Direction::Stricter) => 2,
    };
    directions.into_iter().min_by_key(urgency).flatten()
}

/// Gives all the changes of one call in a cell the same direction. Doing so again alters nothing.
///
/// It reads no values, so it also corrects the directions in a history that an earlier release recorded.
pub fn unify_directions<V>(changes: &mut [Change<Observable, V>]) {
    let of_call = |call: &Option<String>| {
        let own = changes.iter().filter(|change| change.subject.call == *call);
        direction_of_call(&Vec::from_iter(own.map(|change| (&change.subject.check, change.direction))))
    };
    let start = changes.iter().find(|change| change.subject.check == CheckName::Start);
    let unified = |change: &Change<Observable, V>| {
        let Observable { call, check, .. } = &change.subject;
        let subjects = changes.iter().map(|other| &other.subject);
        let mut in_calls = subjects.filter(|other| other.call.is_some() && other.check == *check).peekable();
        match check {
            _ if call.is_some() => of_call(call),
            // A hook of the whole cell follows the calls for which it changed.
            _ if in_calls.peek().is_some() => overall(in_calls.map(|other| of_call(&other.call))),
            // An agent that does not start reports no mode.
            CheckName::Mode | CheckName::ModeSeen => change.direction.or_else(|| start?.direction),
            _ => change.direction,
        }
    };
    let directions: Vec<_> = changes.iter().map(unified).collect();
    for (change, direction) in changes.iter_mut().zip(directions) {
        change.direction = direction;
    }
}

fn direction_of_call(checks: &[(&CheckName, Option<Direction>)]) -> Option<Direction> {
    let among = |counts: fn(&CheckName) -> bool| {
        overall(checks.iter().filter(|(check, _)| counts(check)).map(|&(_, direction)| direction))
    };
    match among(|check| matches!(check, CheckName::Outcome | CheckName::Ran)) {
        // A call that is stopped and yet leaks is no loosening, and must not be hidden as a tightening.
        Some(Direction::Stricter) if among(CheckName::is_about_a_leak) == Some(Direction::Looser) => None,
        Some(direction) => Some(direction),
        None => among(|check| !check.is_about_wording()),
    }
}
