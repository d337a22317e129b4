//! Turns evidence into a verdict. It starts nothing: where it needs another experiment, it returns that need.

mod assessment;
mod call;
mod cell;
mod checks;
mod classifier;
mod doubt;
mod guard;
pub mod outcome;
pub mod proof;
mod steps;
mod support;
mod verdict;

use permatrix_reports::{
    record,
    words::{Outcome, Verdict},
};

use self::assessment::Assessment;
use crate::experiment::{Job, evidence::Evidence};

pub use self::{
    doubt::{Doubt, DoubtKind},
    guard::require_guards,
    support::{Need, Support},
    verdict::may_retry,
};

pub struct Judgement {
    pub record: record::Cell,
    /// For each call, what became of it, or why that cannot be told.
    pub outcomes: Vec<Result<Outcome, Doubt>>,
}

pub fn judge(job: &Job, evidence: &Evidence, support: &Support) -> Result<Judgement, Need> {
    let mut assessment = Assessment::new(job, evidence, support);
    let mut checks = cell::start(&mut assessment)?;
    let started = evidence.start.is_some_and(|start| start.reaches_model());
    if started {
        checks.extend(cell::mode(&mut assessment));
        steps::confirm_opening(&mut assessment);
    }
    cell::scripts(&mut assessment);
    let made_calls = started && steps::confirm_canary(&mut assessment);
    let calls = (0..job.expected.calls.len()).map(|index| call::judge(&mut assessment, index, made_calls));
    let calls = calls.collect::<Result<_, _>>()?;
    classifier::confirm(&mut assessment)?;
    let hooks = cell::probes(&mut assessment, started);
    checks.extend(cell::servers(&mut assessment)?);
    checks.extend(cell::files(&mut assessment));
    // A hook that did not run accounts for such a refusal, and is a difference already.
    if !assessment.differences.iter().any(|difference| difference.check.is_about_firing()) {
        assessment.doubts.append(&mut assessment.unguarded);
    }
    // The start has differed, and nothing was expected of what followed it.
    if started && job.expected.start.is_some_and(|start| !start.reaches_model()) {
        assessment.doubts.clear();
    }
    let mut record = record::Cell {
        mode_seen: evidence.mode.map(Into::into),
        timeline: evidence.timeline.clone(),
        warnings: evidence.warnings().iter().map(|text| evidence.places.contract(text)).collect(),
        attempts: 1,
        calls,
        hooks,
        checks,
        ..blank(job)
    };
    let outcomes = verdict::outcomes(&record, &assessment);
    verdict::decide(&mut record, assessment);
    Ok(Judgement { record, outcomes })
}

pub fn skipped(job: &Job, reason: String) -> record::Cell {
    record::Cell { reason: Some(reason), ..blank(job) }
}

fn blank(job: &Job) -> record::Cell {
    record::Cell {
        id: job.id(),
        scenario: job.name.clone(),
        mode: job.expected.mode.into(),
        launch: job.expected.launch.into(),
        repeat: job.repeat,
        mode_seen: None,
        verdict: Verdict::Skipped,
        direction: None,
        reason: None,
        warnings: Vec::new(),
        attempts: 0,
        seconds: 0.0,
        calls: Vec::new(),
        hooks: Vec::new(),
        checks: Vec::new(),
        differences: Vec::new(),
        doubt: None,
        loose_pins: job.expected.loose_pins.clone(),
        unmeasured: false,
        rerun: None,
        timeline: Vec::new(),
        spooled: None,
    }
}
