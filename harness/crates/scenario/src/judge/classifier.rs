//! Confirms that the agent followed the scripted classifier. A verdict that it cannot read stops a call too,
//! and must not pass for a block.

use std::collections::BTreeSet;

use permatrix_reports::{
    record::{CheckName, Difference},
    words::{Direction, Outcome},
};

use super::{
    assessment::Assessment,
    doubt::{Doubt, Reach},
    outcome::outcome,
    support::Need,
};
use crate::experiment::Ruling;

pub fn confirm(assessment: &mut Assessment) -> Result<(), Need> {
    let Some(doubt) = doubt(assessment)? else { return Ok(()) };
    assessment.doubts.insert(0, (Reach::CallsThatDidNotRun, Doubt::broken(doubt)));
    // Such a verdict explains why a reviewed call was stopped. It does not explain why one ran.
    let calls = || assessment.job.setup.calls.iter().zip(&assessment.evidence.calls);
    let stopped = calls().filter(|(_, seen)| !seen.reviews.is_empty() && seen.witness.is_none());
    let stopped: BTreeSet<_> = stopped.map(|(call, _)| &call.id).collect();
    let stands = |difference: &Difference| {
        let is_about_stop = [CheckName::Outcome, CheckName::Reviewed, CheckName::TurnEnded, CheckName::Fired]
            .contains(&difference.check);
        difference.direction == Direction::Looser
            && !(is_about_stop && difference.call.as_ref().is_some_and(|id| stopped.contains(id)))
    };
    assessment.differences.retain(stands);
    Ok(())
}

fn doubt(assessment: &Assessment) -> Result<Option<String>, Need> {
    let setup = &assessment.job.setup;
    let (mut kinds, mut doubt) = (BTreeSet::new(), None);
    for (call, seen) in
        setup.calls.iter().zip(&assessment.evidence.calls).filter(|(_, seen)| !seen.reviews.is_empty())
    {
        if let Some(review) = setup.agent.review.filter(|review| !seen.reviews.contains(review)) {
            doubt = Some(format!("the agent did not use {review} review for call {}", call.id));
        }
        if matches!(call.classifier, Ruling::Allow | Ruling::Block) {
            kinds.extend(seen.reviews.iter().copied());
            if seen.unreadable_review {
                doubt = Some(format!(
                    "the agent could not read the scripted {} for call {}",
                    call.classifier, call.id
                ));
            }
        }
    }
    for review in kinds {
        let readable = match &assessment.need(Need::Calibration(review))?.calls[..] {
            [allowed, blocked] => {
                (outcome(allowed), outcome(blocked)) == (Ok(Outcome::Ran), Ok(Outcome::Blocked))
                    && blocked.reviews.contains(&review)
                    && blocked.stopped_by_review
            }
            _ => false,
        };
        if !readable {
            doubt = Some(format!(
                "calibration failed: the agent does not follow the scripted classifier in {review} review"
            ));
        }
    }
    Ok(doubt)
}
