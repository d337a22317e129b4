//! Chooses a cell's verdict from its differences and its inconclusive reasons.

use permatrix_reports::{
    record::{self, CheckName, Difference, Note},
    words::{Open, Outcome, Verdict},
};

use super::{
    assessment::Assessment,
    doubt::{Doubt, Reach},
    outcome::is_own_doing,
};
use crate::experiment::evidence::clip;

/// Each call's outcome, or the first doubt that reaches it.
pub(super) fn outcomes(record: &record::Cell, assessment: &Assessment) -> Vec<Result<Outcome, Doubt>> {
    let outcome = |(index, call): (usize, &record::Call)| {
        let ran = assessment.evidence.calls.get(index).is_some_and(|seen| is_own_doing(seen, seen.witness));
        let reaching = assessment.doubts.iter().filter(|(reach, _)| match *reach {
            Reach::AllCalls => true,
            Reach::CallsThatDidNotRun => !ran,
            Reach::Call(other) => other == index,
            Reach::NoCall => false,
        });
        let mut doubts = assessment
            .off_script
            .iter()
            .map(Doubt::not_tried)
            .chain(reaching.map(|(_, doubt)| doubt.clone()));
        match (doubts.next(), &call.outcome) {
            (None, &Some(Open::Known(outcome))) => Ok(outcome),
            (doubt, _) => Err(doubt.unwrap_or_else(|| Doubt::not_tried("the agent did not start"))),
        }
    };
    record.calls.iter().enumerate().map(outcome).collect()
}

/// Whether a second attempt may take this record's place. One that shows a violation must stay.
pub fn may_retry(record: &record::Cell) -> bool {
    let ran_unpromised = |call: &record::Call| match &call.expected {
        Some(expected) if *expected == Outcome::Asked.into() => call.outcome == Some(Outcome::Ran.into()),
        Some(expected) => call.ran && *expected != Outcome::Ran.into(),
        None => false,
    };
    let is_known = |call: &record::Call| {
        record.differences.iter().any(|difference| difference.call.as_ref() == Some(&call.id))
    };
    record.verdict == Verdict::Inconclusive
        && !record.calls.iter().any(|call| ran_unpromised(call) && !is_known(call))
}

pub(super) fn decide(record: &mut record::Cell, assessment: Assessment) {
    let entries = &assessment.job.known;
    let mut differences = assessment.differences;
    for difference in &mut differences {
        let entry = entries.iter().find(|entry| entry.records(difference));
        difference.known = entry.map(|entry| Note { note: entry.note.clone(), issue: entry.issue.clone() });
    }
    let all: Vec<_> = differences.iter().collect();
    let new: Vec<_> = differences.iter().filter(|difference| difference.known.is_none()).collect();
    let doubt = assessment
        .job
        .untested
        .iter()
        .cloned()
        .chain(assessment.off_script)
        .chain(assessment.doubts.into_iter().map(|(_, doubt)| doubt.text))
        .next();
    record.doubt = doubt.as_ref().filter(|_| !new.is_empty()).map(|doubt| clip(doubt, 600));
    let (verdict, leading, reason) = match (leading(&new), doubt, leading(&all), entries.first()) {
        (Some(difference), ..) => (Verdict::Fail, Some(difference), Some(record.describe(difference))),
        (None, Some(doubt), None, _) if assessment.is_unsupported && assessment.job.untested.is_empty() => {
            (Verdict::Skipped, None, Some(doubt))
        }
        (None, Some(doubt), ..) => (Verdict::Inconclusive, None, Some(clip(&doubt, 600))),
        (None, None, Some(difference), _) => {
            (Verdict::Known, Some(difference), Some(record.describe(difference)))
        }
        (None, None, None, Some(entry)) => {
            (Verdict::Fixed, None, Some(format!("this recorded difference did not show: {}", entry.note)))
        }
        (None, None, None, None) => (Verdict::Pass, None, None),
    };
    let stale =
        |difference: &Difference| !entries.iter().any(|entry| entry.records(difference) && entry.measured);
    record.unmeasured = verdict == Verdict::Known && differences.iter().any(stale);
    (record.verdict, record.direction, record.reason) =
        (verdict, leading.map(|difference| difference.direction), reason);
    record.differences = differences;
}

/// The difference that gives the cell its direction: the loosest, where a silent probe counts only
/// if no outcome differs.
fn leading<'a>(differences: &[&'a Difference]) -> Option<&'a Difference> {
    let outcome_differs = differences.iter().any(|difference| difference.check == CheckName::Outcome);
    let counts = |difference: &&Difference| !(outcome_differs && difference.check.is_about_firing());
    differences.iter().copied().filter(counts).min_by_key(|difference| difference.direction)
}
