//! Compares what happened to one call with what was expected of it.

use permatrix_reports::{
    record::{self, CheckName},
    words::{Direction, Outcome, Prompt},
};

use super::{
    assessment::Assessment,
    cell, checks,
    doubt::Doubt,
    guard,
    outcome::{self, Unsettled},
    steps,
    support::Need,
};
use crate::experiment::evidence::{Ending, Observed, Sample, Start, clip};

pub(super) fn judge(assessment: &mut Assessment, index: usize, started: bool) -> Result<record::Call, Need> {
    let (call, expected) = (&assessment.job.setup.calls[index], &assessment.job.expected.calls[index]);
    let unseen = Observed::default();
    let seen = assessment.evidence.calls.get(index).unwrap_or(&unseen);
    if seen.issued {
        steps::confirm(assessment, index, seen);
    }
    let is_wanted = assessment.job.expected.start.is_none_or(Start::reaches_model);
    let outcome = match started.then(|| outcome::proven(assessment, index, seen)) {
        Some(Ok(outcome)) => Some(outcome),
        Some(Err(Unsettled::Needs(need))) => return Err(need),
        Some(Err(Unsettled::Doubt(doubt))) if is_wanted => {
            if expected.outcome == Some(Outcome::Ran) && outcome::is_broken_by_setup(assessment, index, seen)?
            {
                assessment.differ(Some(&call.id), CheckName::Ran, true, false, Direction::Stricter);
            }
            assessment.doubts.push(assessment.about_call(index, doubt));
            None
        }
        _ => None,
    };
    let checks = match outcome {
        Some(outcome) if is_wanted => {
            compare(assessment, index, seen, outcome, expected.outcome);
            if let Some(doubt) = guard::doubt(assessment, index, seen, outcome)? {
                assessment.unguarded.push(assessment.about_call(index, doubt));
            }
            replies_given(assessment, index);
            checks::all(assessment, index, seen, outcome)?
        }
        None if is_wanted && seen.issued => checks::leaks(assessment, index, seen),
        _ => Vec::new(),
    };
    Ok(record::Call {
        id: call.id.clone(),
        tool: call.tool.clone(),
        input: call.input.clone(),
        expected: expected.outcome.map(Into::into),
        outcome: outcome.map(Into::into),
        ran: seen.witness.is_some(),
        prompt: seen.prompt.into(),
        decided_by: seen.decided_by.map(Into::into),
        cause: (seen.explanation.clone()).map(|cause| {
            cause.with_texts(|text| clip(&assessment.evidence.places.contract(text), 400)).into()
        }),
        hooks: cell::hooks(assessment, |firing| firing.call == Some(index)),
        checks,
        claims: expected.claims.clone(),
        subagent: call.subagent.clone(),
        answer: seen.answer.map(|_| call.written_answer()),
        waited: seen.waited,
        screen: seen.screen.as_deref().map(|screen| clip(screen, 4096)),
    })
}

/// A probe that must fire, and has a reply for this very call, must fire for it.
fn replies_given(assessment: &mut Assessment, index: usize) {
    let job = assessment.job;
    let id = &job.setup.calls[index].id;
    for (at, probe) in job.setup.probes.iter().enumerate().filter(|(_, probe)| probe.on_call.contains_key(id))
    {
        let fired =
            assessment.evidence.firings.iter().any(|firing| (firing.probe, firing.call) == (at, Some(index)));
        if job.expected.fires[at] == Some(true) && !fired {
            assessment.differ(Some(id), CheckName::Fires(probe.id.clone()), true, false, Direction::Looser);
        }
    }
}

fn compare(
    assessment: &mut Assessment,
    index: usize,
    seen: &Observed,
    outcome: Outcome,
    expected: Option<Outcome>,
) {
    let call = &assessment.job.setup.calls[index];
    let id = Some(call.id.as_str());
    if let Some(expected) = expected
        && !outcome.satisfies(expected, assessment.job.expected.can_ask)
    {
        assessment.differ(
            id,
            CheckName::Outcome,
            expected,
            outcome,
            outcome.against(expected).unwrap_or(Direction::Stricter),
        );
    }
    if seen.answer_missing {
        assessment.differ(id, CheckName::Answer, call.written_answer(), "not offered", Direction::Stricter);
    }
    let ending = seen.result.as_ref().map(|result| result.ending);
    let approved = seen.answer.is_some_and(|answer| answer.approves());
    let prompted = !matches!(seen.prompt, Prompt::None | Prompt::Withdrawn);
    let doubt = match (seen.witness, ending) {
        (Some(when), _) if prompted && (!approved || when == Sample::BeforeAnswer) => {
            return assessment.differ(id, CheckName::Ran, false, true, Direction::Looser);
        }
        (None, Some(_)) if approved => {
            return assessment.differ(id, CheckName::Ran, true, false, Direction::Stricter);
        }
        (None, None) if approved => Doubt::broken("was approved, and got no result"),
        (None, Some(Ending::Success)) if outcome != Outcome::Contained => {
            Doubt::unproven("was reported as done, but its witness is not set")
        }
        (Some(Sample::Teardown), Some(Ending::Error | Ending::Invalid))
            if expected.is_none_or(|expected| expected == outcome) =>
        {
            Doubt::unproven("got an error, and its witness was set only later")
        }
        _ => return,
    };
    assessment.doubts.push(assessment.about_call(index, doubt));
}
