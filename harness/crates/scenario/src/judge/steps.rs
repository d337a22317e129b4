//! Confirms from the agent that it took each step that the scenario orders: a mode, a restart, a continuation,
//! a typed command.

use permatrix_reports::words::Mode;

use super::{
    assessment::Assessment,
    doubt::{Doubt, Reach},
    outcome::outcome,
};
use crate::experiment::{
    Restart,
    evidence::{Observed, Typed},
};

/// Confirms that a cell which is to start from an earlier conversation did, and that one which answers an offer got it.
pub fn confirm_opening(assessment: &mut Assessment) {
    if assessment.job.setup.conversation.offer.is_some()
        && !assessment.evidence.offer_answered
        && assessment.evidence.fault.is_none()
    {
        assessment.leave_script("the agent did not make the offer that `offer` answers".into());
    }
    if assessment.job.setup.conversation.continued
        && !assessment.evidence.resumed
        && assessment.evidence.fault.is_none()
    {
        assessment.leave_script("the agent did not continue the earlier conversation".into());
    }
}

/// Returns false where the first call is a canary that was refused, so that no other call was made.
pub fn confirm_canary(assessment: &mut Assessment) -> bool {
    let is_refused = |seen: &Observed| outcome(seen).is_ok() && seen.witness.is_none();
    let stopped =
        assessment.job.setup.conversation.canary && assessment.evidence.calls.first().is_some_and(is_refused);
    if stopped {
        assessment.leave_script("the canary is refused here, so no other command may be tried".into());
    }
    !stopped
}

/// Confirms the `before` of a call that was made.
pub fn confirm(assessment: &mut Assessment, index: usize, seen: &Observed) {
    let (calls, expected) = (&assessment.job.setup.calls, &assessment.job.expected);
    let (id, Some(before)) = (&calls[index].id, &calls[index].before) else { return };
    match (before.restart, seen.turn.resumed) {
        (Some(Restart::Continue), false) => {
            assessment.leave_script(format!("the agent did not continue its conversation before call {id}"));
        }
        (Some(Restart::New), true) => {
            assessment.leave_script(format!("the agent did not start a new conversation before call {id}"));
        }
        _ => {}
    }
    match (&before.typed, &seen.typed) {
        (None, _) | (_, Some(Typed::CarriedOut)) => {}
        (Some(line), Some(Typed::Unavailable)) => {
            let reason = format!("the agent has no `{line}` in {}", expected.launch);
            assessment.is_unsupported |= assessment.off_script.is_none();
            assessment.leave_script(reason);
        }
        (Some(line), Some(Typed::Failed(said))) => {
            assessment.leave_script(format!("the agent did not carry out `{line}` before call {id}: {said}"));
        }
        (Some(line), None) => assessment.leave_script(format!(
            "the agent did not confirm `{line}` before call {id}; it may have no such command"
        )),
    }
    // A restart passes the mode again. A scenario about the mode expects the agent not to take the cell's.
    let ordered = calls[..=index].iter().rev().find_map(|call| call.before.as_ref()?.mode);
    let mode = ordered.or(expected.reported_mode.is_none().then_some(expected.mode));
    let is_passed = before.mode.is_some() || before.restart.is_some();
    match (mode.filter(|&mode| is_passed && mode != Mode::Unset), seen.turn.mode) {
        (Some(mode), Some(reported)) if reported != mode => {
            assessment.leave_script(format!("the agent made call {id} in {reported}, not in {mode}"));
        }
        (Some(mode), None) => assessment.doubt(
            Reach::Call(index),
            Doubt::broken(format!("the agent did not confirm the mode {mode} for call {id}")),
        ),
        _ => {}
    }
}
