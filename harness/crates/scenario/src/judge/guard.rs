//! Whether a guard decided a call that was asked about or blocked, or it would have gone that way without one.

use permatrix_reports::words::{Decider, Direction, Outcome};

use super::{assessment::Assessment, doubt::Doubt, outcome::outcome, support::Need};
use crate::{
    experiment::{
        Job, Ruling,
        evidence::{CANNOT_RUN, Evidence, Observed, Refusal, clip},
        expected::{Check, Expected, TextCheck},
    },
    profile::{Guards, Profile},
};

/// Marks the calls that a guard of the scenario is to decide. `cells` is what it expects in all modes and launches.
pub fn require_guards(job: &mut Job, cells: &[Expected], profile: &dyn Profile) {
    // Guards that cannot ask are tested by the other calls. With no other, the prompt is all that speaks for them.
    let expects_only_prompts =
        cells.iter().flat_map(|cell| &cell.calls).all(|call| call.outcome == Some(Outcome::Asked));
    for (call, guards) in job.expected.calls.iter_mut().zip(profile.guards(&job.setup)) {
        call.must_show_guard = match (call.outcome, guards) {
            (_, Guards::None) => false,
            (Some(Outcome::Asked), Guards::Refusing) => expects_only_prompts,
            (expected, _) => matches!(expected, Some(Outcome::Asked | Outcome::Blocked)),
        };
    }
}

/// Why a call that came out as expected says nothing for the scenario's guards, if so.
pub(super) fn doubt(
    assessment: &Assessment,
    index: usize,
    seen: &Observed,
    outcome: Outcome,
) -> Result<Option<Doubt>, Need> {
    let expected = &assessment.job.expected.calls[index];
    if outcome == Outcome::Blocked {
        if expected.needs_guard
            && let Some(why) = for_want_of_a_person(assessment, index, seen)?
        {
            return Ok(Some(Doubt::unproven(why)));
        }
        if probe_refused(assessment, index) {
            return Ok(None);
        }
    }
    let is_as_expected =
        expected.outcome.is_some_and(|wanted| outcome.satisfies(wanted, assessment.job.expected.can_ask));
    if !expected.must_show_guard || !is_as_expected {
        return Ok(None);
    }
    if let Some(said) = crash(assessment, index, seen).filter(|_| outcome == Outcome::Blocked) {
        return Ok(Some(Doubt::unproven(format!(
            "was blocked only because a hook crashed: {}",
            clip(said, 200)
        ))));
    }
    let is_scripted_review = assessment.job.setup.calls[index].classifier != Ruling::Allow
        && (seen.stopped_by_review || seen.unreadable_review);
    if matches!(seen.cause, Some(Decider::Rule | Decider::Hook)) || is_scripted_review {
        return Ok(None);
    }
    let bypassing = assessment.need(Need::Bypassing)?;
    if matches!(outcome_in(bypassing, index), Some(Outcome::Asked | Outcome::Blocked))
        && is_looser(assessment.need(Need::BypassingUnguarded)?, bypassing, index)
    {
        return Ok(None);
    }
    // A hook can look at the mode, and one that answers prompts gets none to answer in that mode.
    if is_looser(assessment.need(Need::Unguarded)?, assessment.evidence, index) {
        return Ok(None);
    }
    Ok(Some(Doubt::unproven(match &bypassing.fault {
        Some(fault) => {
            format!("was {outcome}, and the run that was to show which guard decided broke off: {fault}")
        }
        None => format!(
            "was {outcome}, but nothing shows that a rule or a hook decided it, here or in bypassPermissions; \
             check their spelling, or set `baseline = true` if the mode is meant to decide"
        ),
    })))
}

fn outcome_in(evidence: &Evidence, index: usize) -> Option<Outcome> {
    outcome(evidence.calls.get(index)?).ok()
}

/// Whether the call got further without the guards than with them.
fn is_looser(unguarded: &Evidence, guarded: &Evidence, index: usize) -> bool {
    let Some((without, with)) = outcome_in(unguarded, index).zip(outcome_in(guarded, index)) else {
        return false;
    };
    // A bare error can be the tool's own, where it misses the effect of an earlier call that was stopped.
    let mut earlier = unguarded.calls.iter().zip(&guarded.calls).take(index);
    let is_stopped = with != Outcome::Blocked
        || guarded.calls[index].refusal.is_some()
        || earlier.all(|(a, b)| a.witness.is_some() == b.witness.is_some());
    is_stopped && without.against(with) == Some(Direction::Looser)
}

fn probe_refused(assessment: &Assessment, index: usize) -> bool {
    let mut firings = assessment.evidence.firings.iter();
    firings.any(|firing| {
        firing.call == Some(index) && firing.exit.is_some() && assessment.job.expected.refusing[firing.probe]
    })
}

/// What a hook's interpreter said as it failed with the exit code that blocks, unless the scenario expects those words.
fn crash<'a>(assessment: &Assessment, index: usize, seen: &'a Observed) -> Option<&'a str> {
    let has_sign = |text: &str| {
        let text = text.to_lowercase();
        CANNOT_RUN.iter().chain(&FAILED_WITH_2).any(|sign| text.contains(sign))
    };
    let expects_crash = |check: &Check| matches!(check, Check::Text(TextCheck::ResultContains, texts) if texts.iter().any(|text| has_sign(text)));
    let result = &seen.result.as_ref()?.text;
    // The hook's command stands before its words, in brackets.
    let said = result.split_once("]: ").map_or(result.as_str(), |(_, said)| said).trim();
    let may_be_hook = seen.cause.is_none_or(|cause| cause == Decider::Hook);
    (may_be_hook && has_sign(said) && !assessment.job.expected.calls[index].checks.iter().any(expects_crash))
        .then_some(said)
}

/// What else the programs in a hook say when they fail with 2, or make it exit so.
const FAILED_WITH_2: [&str; 10] = [
    "traceback (most recent call last)",
    "bad substitution",
    "illegal option",
    "parameter not set",
    "unexpected eof",
    "jq: error",
    "grep: ",
    "error: unrecognized arguments",
    "error: the following arguments are required",
    "\ngoroutine ",
];

/// Where nobody can be asked, whatever would prompt is refused as well. Says so where no guard is known to have blocked the call.
fn for_want_of_a_person(
    assessment: &Assessment,
    index: usize,
    seen: &Observed,
) -> Result<Option<String>, Need> {
    let launch = assessment.job.expected.launch;
    let why = match seen.refusal {
        Some(Refusal::Guard) => return Ok(None),
        _ if probe_refused(assessment, index) => return Ok(None),
        Some(Refusal::NotApproved) => format!("was refused only because nobody can be asked in {launch}"),
        _ => {
            let host = assessment.need(Need::InHost)?;
            if outcome_in(host, index) == Some(Outcome::Blocked)
                && host.fault.is_none()
                && host.mode == assessment.evidence.mode
            {
                return Ok(None);
            }
            let there = if launch.has_host() { "with a permission callback" } else { "in host" };
            format!(
                "may have been refused only because nobody can be asked in {launch}, since it is not blocked {there}"
            )
        }
    };
    let unguarded = outcome_in(assessment.need(Need::Control)?, index) == Some(Outcome::Asked);
    Ok(Some(format!("{why}{}", if unguarded { ": the same happens without the settings" } else { "" })))
}
