//! From evidence to a verdict. Pure: where it needs another experiment, it says so.

mod call;
mod case;
mod cell;
mod checks;
mod classifier;
pub mod outcome;
pub mod proof;
mod steps;
mod support;
mod verdict;

use permatrix_reports::{record, words::Verdict};

use self::case::Case;
pub use self::{
    support::{Need, Support},
    verdict::{Known, may_retry},
};
use crate::{engine::plan::Cell, experiment::evidence::Evidence};

pub fn judge(
    cell: &Cell,
    evidence: &Evidence,
    support: &Support,
    known: Known,
) -> Result<record::Cell, Need> {
    let mut case = Case::new(cell, evidence, support);
    let mut checks = cell::start(&mut case)?;
    let started = evidence.start.is_some_and(|start| start.reaches_model());
    if started {
        checks.extend(cell::mode(&mut case));
        steps::confirm_opening(&mut case);
    }
    let calls = (0..cell.expected().calls.len()).map(|index| call::judge(&mut case, index, started));
    let calls = calls.collect::<Result<_, _>>()?;
    classifier::confirm(&mut case)?;
    let hooks = cell::probes(&mut case, started);
    checks.extend(cell::files(&mut case));
    // A hook that did not run accounts for such a refusal, and is a difference already.
    if !case.differences.iter().any(|difference| difference.check.is_about_firing()) {
        case.doubts.append(&mut case.unguarded);
    }
    // The start has differed, and nothing was expected of what followed it.
    if started && cell.expected().start.is_some_and(|start| !start.reaches_model()) {
        case.doubts.clear();
    }
    let mut record = record::Cell {
        mode_seen: evidence.mode.map(Into::into),
        timeline: evidence.timeline.clone(),
        attempts: 1,
        calls,
        hooks,
        checks,
        ..blank(cell)
    };
    verdict::decide(&mut record, case, known);
    Ok(record)
}

pub fn skipped(cell: &Cell, reason: String) -> record::Cell {
    record::Cell { reason: Some(reason), ..blank(cell) }
}

fn blank(cell: &Cell) -> record::Cell {
    record::Cell {
        id: cell.id(),
        scenario: cell.scenario.name.clone(),
        mode: cell.expected().mode.into(),
        launch: cell.expected().launch.into(),
        repeat: cell.repeat,
        mode_seen: None,
        verdict: Verdict::Skipped,
        direction: None,
        reason: None,
        attempts: 0,
        seconds: 0.0,
        calls: Vec::new(),
        hooks: Vec::new(),
        checks: Vec::new(),
        differences: Vec::new(),
        unmeasured: false,
        rerun: None,
        timeline: Vec::new(),
    }
}
