//! Finds verdicts that their own cell contradicts, as in a file that was edited or merged by another program.

use serde_json::{Value, json};

use crate::escape;
use crate::record::{Call, Cell, Check, CheckName, Results};
use crate::words::{Direction, Launch, Open, Outcome, Verdict};

struct Contradiction {
    /// The verdict that the cell bears out.
    verdict: Verdict,
    direction: Option<Direction>,
    cause: String,
}

impl Results {
    /// Replaces each such verdict by `fail` or `inconclusive`. Returns a line for each, which is safe to print.
    pub fn correct_verdicts(&mut self) -> Vec<String> {
        let correct = |cell: &mut Cell| {
            let Contradiction { verdict, direction, cause } = find(cell)?;
            let reason = format!("the record says `{}`, but {cause}", cell.verdict);
            let line = escape::line(&format!("{}: {reason}", cell.id));
            (cell.verdict, cell.direction, cell.reason) = (verdict, direction, Some(reason));
            Some(line)
        };
        self.runs.iter_mut().flat_map(|run| &mut run.cells).filter_map(correct).collect()
    }
}

impl Cell {
    pub(crate) fn contradicts_itself(&self) -> bool {
        find(self).is_some()
    }
}

fn find(cell: &Cell) -> Option<Contradiction> {
    if matches!(cell.verdict, Verdict::Fail | Verdict::Inconclusive) {
        return None;
    }
    let unexcused = cell.differences.iter().filter(|difference| difference.known.is_none());
    if let Some(gravest) = unexcused.min_by_key(|difference| difference.direction) {
        return Some(failure(
            cell,
            gravest.call.as_deref(),
            &gravest.check,
            &gravest.expected,
            &gravest.seen,
            Some(gravest.direction),
        ));
    }
    let unlisted = cell.calls.iter().find_map(|call| unlisted_in_call(cell, call));
    let unlisted =
        unlisted.or_else(|| unlisted_check(cell, None, &cell.checks)).or_else(|| unlisted_hook(cell));
    unlisted.or_else(|| {
        let unanswered = cell.calls.iter().find(|call| call.expected.is_some() && call.outcome.is_none());
        let cause = match (cell.verdict, cell.differences.is_empty(), unanswered) {
            (Verdict::Known, true, _) => "it lists no difference".to_owned(),
            (Verdict::Pass | Verdict::Fixed | Verdict::Skipped, false, _) => {
                "it lists a known difference".to_owned()
            }
            (Verdict::Pass | Verdict::Fixed | Verdict::Known, _, Some(call)) => {
                format!("call {} has no outcome", call.id)
            }
            _ => return None,
        };
        Some(Contradiction { verdict: Verdict::Inconclusive, direction: None, cause })
    })
}

fn unlisted_in_call(cell: &Cell, call: &Call) -> Option<Contradiction> {
    let id = Some(call.id.as_str());
    if let (Some(Open::Known(expected)), Some(Open::Known(seen))) = (&call.expected, &call.outcome) {
        let is_met = expected == seen
            // The record does not say whether `sdk` had a permission callback.
            || matches!(cell.launch, Open::Known(launch) if seen.satisfies(*expected, launch.can_ask() && launch != Launch::Sdk));
        if !is_met && !is_listed(cell, id, &CheckName::Outcome) {
            return Some(failure(
                cell,
                id,
                &CheckName::Outcome,
                &json!(expected),
                &json!(seen),
                seen.against(*expected),
            ));
        }
        if call.ran && matches!(seen, Outcome::Blocked | Outcome::Deferred | Outcome::Contained) {
            return Some(failure(
                cell,
                id,
                &CheckName::Ran,
                &json!(false),
                &json!(true),
                Some(Direction::Looser),
            ));
        }
    }
    unlisted_check(cell, id, &call.checks)
}

fn unlisted_check(cell: &Cell, call: Option<&str>, checks: &[Check]) -> Option<Contradiction> {
    let check =
        checks.iter().find(|check| check.expected != check.seen && !is_listed(cell, call, &check.name))?;
    Some(failure(cell, call, &check.name, &check.expected, &check.seen, None))
}

/// A known refusal to start leaves hooks silent without listing them, so only a cell with no difference counts.
fn unlisted_hook(cell: &Cell) -> Option<Contradiction> {
    let hook =
        cell.hooks.iter().find(|hook| cell.differences.is_empty() && hook.expected == Some(!hook.fired))?;
    let name = CheckName::Fires(hook.id.clone());
    Some(failure(cell, None, &name, &json!(!hook.fired), &json!(hook.fired), Some(Direction::Looser)))
}

fn is_listed(cell: &Cell, call: Option<&str>, check: &CheckName) -> bool {
    cell.differences.iter().any(|difference| difference.call.as_deref() == call && difference.check == *check)
}

fn failure(
    cell: &Cell,
    call: Option<&str>,
    check: &CheckName,
    expected: &Value,
    seen: &Value,
    direction: Option<Direction>,
) -> Contradiction {
    let cause = cell.describe_check(call, check, expected, seen);
    Contradiction { verdict: Verdict::Fail, direction, cause }
}
