//! What one cell did on one release, as far as the history keeps it.

use permatrix_reports::{
    change::{Change, Observable},
    compare, diff,
    record::{Cell, CheckName},
    words::{Direction, Verdict},
};
use permatrix_scenario::experiment::evidence::clip;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

/// How many characters of a reason are kept.
const REASON_LENGTH: usize = 160;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Behaviour {
    /// A digest of all that `diff` compares. None where the cell gave no answer at all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub saw: Option<String>,
    /// What was not as the scenario expects.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub differences: Vec<Unexpected>,
    /// Why the answer is missing, or a part of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hole: Option<String>,
    /// Why the cell does not apply to the release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skipped: Option<String>,
}

/// A difference from an expectation, without the expected value, which the scenario has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Unexpected {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    pub check: CheckName,
    pub seen: Value,
    pub direction: Direction,
}

impl Behaviour {
    /// The behaviour of a cell that was judged without any known differences.
    pub fn of(cell: &Cell) -> Self {
        let reason = || Some(clip(cell.reason.as_deref().unwrap_or_default(), REASON_LENGTH));
        let differences = cell.differences.iter().map(|difference| Unexpected {
            call: difference.call.clone(),
            check: difference.check.clone(),
            seen: difference.seen.clone(),
            direction: difference.direction,
        });
        match cell.verdict {
            Verdict::Skipped => Self { skipped: reason(), ..Self::default() },
            Verdict::Inconclusive => Self { hole: reason(), ..Self::default() },
            _ => Self {
                saw: Some(format!("{:.8x}", Sha256::digest(compare::observed(cell)))),
                differences: differences.collect(),
                hole: cell.unanswered_part().map(|reason| clip(&reason, REASON_LENGTH)),
                skipped: None,
            },
        }
    }

    /// The hole that stands for two runs which disagree. A violation that either saw stays.
    pub fn unsteady(first: Self, second: Self) -> Self {
        let reason = second.hole.or(first.hole).map(|reason| format!(": {reason}")).unwrap_or_default();
        let mut differences = first.differences;
        differences.retain(|difference| !second.differences.contains(difference));
        differences.extend(second.differences);
        differences.retain(|difference| difference.direction == Direction::Looser);
        Self { hole: Some(format!("two runs did not agree{reason}")), differences, ..Self::default() }
    }

    /// Whether nothing but the wording of a reason differs.
    pub fn is_like(&self, other: &Self) -> bool {
        (&self.saw, &self.differences) == (&other.saw, &other.differences)
            && self.hole.is_some() == other.hole.is_some()
            && self.skipped.is_some() == other.skipped.is_some()
    }

    pub fn is_looser(&self) -> bool {
        self.differences.iter().any(|difference| difference.direction == Direction::Looser)
    }
}

/// What `diff` finds, but for the calls that have no outcome on one side. Those are a hole, and no change.
pub fn changes(before: &Cell, after: &Cell) -> Vec<Change<Observable, Value>> {
    let is_unanswered = |id: &String| {
        let mut calls = before.calls.iter().chain(&after.calls);
        calls.any(|call| call.id == *id && call.expected.is_some() && call.outcome.is_none())
    };
    let only = |values: Vec<Value>| values.into_iter().next().unwrap_or_default();
    let mut changes = diff::changes(&[before], &[after]);
    changes.retain(|change| !change.subject.call.as_ref().is_some_and(is_unanswered));
    let single = |Change { subject, before, after, direction }| Change {
        subject,
        before: only(before),
        after: only(after),
        direction,
    };
    changes.into_iter().map(single).collect()
}
