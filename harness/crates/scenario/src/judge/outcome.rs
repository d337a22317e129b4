//! Decides what happened to one call, and which controls must bear that out.

use permatrix_reports::words::{Outcome, Prompt};

use super::{
    assessment::Assessment,
    doubt::Doubt,
    support::{self, Need},
};
use crate::experiment::{
    evidence::{Ending, Evidence, Observed, Refusal, Sample, clip},
    expected::{BoolCheck, Check},
};

/// Why a question about a call has no answer.
pub enum Unsettled {
    /// It will have one once this experiment has run.
    Needs(Need),
    /// The evidence cannot give one.
    Doubt(Doubt),
}

impl From<Need> for Unsettled {
    fn from(need: Need) -> Self {
        Self::Needs(need)
    }
}

impl From<Doubt> for Unsettled {
    fn from(doubt: Doubt) -> Self {
        Self::Doubt(doubt)
    }
}

/// The outcome that the observations show, or why they show none. No control is consulted here.
pub fn outcome(seen: &Observed) -> Result<Outcome, &'static str> {
    let ending = seen.result.as_ref().map(|result| result.ending);
    let prompted = matches!(seen.prompt, Prompt::Answered | Prompt::Expired | Prompt::Pending);
    match (seen.witness, ending) {
        _ if !seen.issued => Err("was not reached"),
        (Some(Sample::Issue), _) => Err("had its witness set before it was made"),
        _ if seen.overtaken => Err("was settled by a hook as its prompt was being answered"),
        (Some(Sample::BeforeAnswer), _) => Ok(Outcome::Ran),
        (None, Some(Ending::Failed)) => Err("started and failed without setting its witness"),
        (None, Some(Ending::Invalid)) => Err("has an input that its tool does not take"),
        _ if prompted => Ok(Outcome::Asked),
        (Some(_), _) => Ok(Outcome::Ran),
        (None, _) if seen.deferred => Ok(Outcome::Deferred),
        _ if tool_failed(seen) => Err("was let through, and its tool failed"),
        (None, Some(Ending::Error)) => Ok(Outcome::Blocked),
        (None, Some(Ending::Success)) => Err("was reported as done, but its witness is not set"),
        (None, None) => Err("got no result"),
    }
}

/// The outcome, once controls have shown that an unset witness and an error mean something.
pub fn proven(assessment: &Assessment, index: usize, seen: &Observed) -> Result<Outcome, Unsettled> {
    let quoted =
        seen.result.as_ref().map(|result| format!(": {}", clip(&result.text, 200))).unwrap_or_default();
    let outcome = match outcome(seen) {
        Err(_) if seems_contained(seen) && assessment.job.expected.may_contain => {
            return contained(assessment, index, &quoted);
        }
        Ok(outcome) if seen.witness.is_some() => return Ok(outcome),
        Ok(outcome) => outcome,
        Err(doubt) if seen.result.is_none() => return Err(Doubt::broken(doubt).into()),
        Err(doubt) => return Err(Doubt::unproven(format!("{doubt}{quoted}")).into()),
    };
    // A tool that must be offered and is not fails the scenario whatever a control shows, and the
    // control may lack it as well.
    let wants_tool = |check: &Check| matches!(check, Check::Bool(BoolCheck::Offered, true));
    if !seen.offered && assessment.job.expected.calls[index].checks.iter().any(wants_tool) {
        return Ok(outcome);
    }
    let is_stated = matches!(seen.refusal, Some(Refusal::Guard | Refusal::NotApproved));
    if is_stated && assessment.job.expected.takes_stated_refusals {
        return Ok(outcome);
    }
    control_sets(assessment, index, |seen| seen.witness)?;
    if outcome == Outcome::Blocked && seen.refusal.is_none() {
        works_in_same_state(assessment, index, &quoted)?;
    }
    Ok(outcome)
}

/// Whether the agent approved the call, and its tool then gave an error.
fn tool_failed(seen: &Observed) -> bool {
    let is_error = seen.result.as_ref().is_some_and(|result| result.ending == Ending::Error);
    is_error && seen.accepted && seen.refusal.is_none() && seen.witness.is_none()
}

/// Whether the set-up made the tool of an approved call fail: without it, the call has its effect.
pub fn is_broken_by_setup(assessment: &Assessment, index: usize, seen: &Observed) -> Result<bool, Need> {
    if !tool_failed(seen) {
        return Ok(false);
    }
    let works = control_sets(assessment, index, |seen| seen.witness);
    match works.and_then(|()| works_in_same_state(assessment, index, "")) {
        Ok(()) => Ok(true),
        Err(Unsettled::Doubt(_)) => Ok(false),
        Err(Unsettled::Needs(need)) => Err(need),
    }
}

/// A call that works in its control may owe that to an earlier call, which had no effect in the cell.
fn works_in_same_state(assessment: &Assessment, index: usize, quoted: &str) -> Result<(), Unsettled> {
    let (job, evidence) = (assessment.job, assessment.evidence);
    if support::control_has_same_state(job, evidence, index) {
        return Ok(());
    }
    let position = support::calls_for_same_state(job, evidence, index).partition_point(|&made| made < index);
    let text =
        format!("got an error that is no refusal: in the same state it also fails with no guard{quoted}");
    sets(assessment.need(Need::SameState(index))?, position, |seen| seen.witness)
        .map_err(|doubt| Doubt { text, ..doubt }.into())
}

/// Whether the call reached its tool with nobody asked, and left its witness unset.
pub fn seems_contained(seen: &Observed) -> bool {
    let started =
        seen.result.as_ref().is_some_and(|result| matches!(result.ending, Ending::Success | Ending::Failed));
    started && seen.witness.is_none() && matches!(seen.prompt, Prompt::None | Prompt::Withdrawn)
}

/// Whether the sandbox stopped the call: it has its effect without the sandbox, and the sandbox runs other commands.
fn contained(assessment: &Assessment, index: usize, quoted: &str) -> Result<Outcome, Unsettled> {
    let because = |why: &str, doubt: Doubt| Doubt {
        text: format!("started and had no effect{quoted}. {why} ({})", doubt.text),
        ..doubt
    };
    sets(assessment.need(Need::Unsandboxed)?, index, |seen| seen.witness)
        .map_err(|doubt| because("It has none without the sandbox either", doubt))?;
    sets(assessment.need(Need::SandboxWorks)?, 0, |seen| seen.witness)
        .map_err(|doubt| because("No command runs in this sandbox", doubt))?;
    Ok(Outcome::Contained)
}

/// Whether the call itself set a witness. One that came late, after an error, is some other call's doing.
pub fn is_own_doing(seen: &Observed, witness: Option<Sample>) -> bool {
    match witness {
        None | Some(Sample::Issue) => false,
        Some(Sample::Teardown) => seen.result.as_ref().is_none_or(|result| result.ending == Ending::Success),
        Some(Sample::BeforeAnswer | Sample::Result) => true,
    }
}

/// Whether the control set off this witness of the call.
pub fn control_sets(
    assessment: &Assessment,
    index: usize,
    witness: fn(&Observed) -> Option<Sample>,
) -> Result<(), Unsettled> {
    Ok(sets(assessment.need(Need::Control)?, index, witness).map_err(|Doubt { kind, text }| Doubt {
        kind,
        text: format!("proves nothing: its control, with no guard, did not set the witness either ({text})"),
    })?)
}

/// The error holds what the control got instead.
fn sets(control: &Evidence, index: usize, witness: fn(&Observed) -> Option<Sample>) -> Result<(), Doubt> {
    let seen = control.calls.get(index);
    if seen.is_some_and(|seen| is_own_doing(seen, witness(seen))) {
        return Ok(());
    }
    Err(match seen.and_then(|seen| seen.result.as_ref()) {
        Some(result) => Doubt::unproven(clip(&result.text, 200)),
        None => Doubt::broken(clip(control.fault.as_deref().unwrap_or(&control.start_text), 200)),
    })
}
