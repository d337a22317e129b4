//! Runs one cell of a plan, with one retry where the first attempt is inconclusive.

use std::sync::Arc;

use permatrix_reports::record;
use permatrix_scenario::{
    experiment::{Job, evidence::Evidence},
    judge,
};

use crate::{Attempt, Engine, Interrupted, plan::Cell, slots::Slot, store::EvidenceRequest};

pub(crate) struct Finished {
    pub record: record::Cell,
    /// The cell's own evidence, where a proof will need it.
    pub evidence: Option<Arc<Evidence>>,
    /// Its own evidence came from an earlier run.
    pub is_reused: bool,
    /// Its own evidence, or that of a control, came from an earlier run.
    rests_on_store: bool,
}

impl Engine {
    pub(crate) fn job(&self, cell: &Cell) -> Job {
        let version = self.agent.version.as_ref();
        let mut known =
            version.map(|version| (self.options.built_in_known)(cell, version)).unwrap_or_default();
        known.extend(self.options.known.iter().filter(|entry| entry.scenario == cell.scenario.name).cloned());
        let mut job = cell.job(&known, version);
        // The built-in suite is held to its guards by `--prove`, and pins what modes do beside them.
        if !cell.scenario.baseline && !cell.scenario.is_built_in() {
            judge::require_guards(&mut job, &cell.scenario.cells, self.machine.profile);
        }
        job
    }

    pub(crate) async fn cell(&self, cell: &Cell, slot: Slot) -> Result<Finished, Interrupted> {
        let job = self.job(cell);
        let version = self.agent.version.as_ref();
        if let Some(reason) = self.machine.reason_to_skip(cell, &job.experiment(), version) {
            let record = judge::skipped(&job, reason);
            return Ok(Finished { record, evidence: None, is_reused: false, rests_on_store: false });
        }
        let finished = self.with_retry(&job, true, slot).await?;
        if finished.rests_on_store && judge::may_retry(&finished.record) {
            return self.with_retry(&job, false, self.slot().await?).await;
        }
        Ok(finished)
    }

    async fn with_retry(&self, job: &Job, may_reuse: bool, slot: Slot) -> Result<Finished, Interrupted> {
        let first = self.attempt(job, Attempt { number: 1, may_reuse }, slot).await?;
        if !judge::may_retry(&first.record) {
            return Ok(first);
        }
        let mut second = self.attempt(job, Attempt { number: 2, may_reuse }, self.slot().await?).await?;
        let text = format!("the first attempt was inconclusive: {}", first.record.reason.unwrap_or_default());
        second.record.timeline.insert(0, record::Moment { at: 0.0, call: None, text });
        Ok(second)
    }

    async fn attempt(&self, job: &Job, attempt: Attempt, slot: Slot) -> Result<Finished, Interrupted> {
        let (label, experiment) = (&job.label(), &job.experiment());
        let request = EvidenceRequest {
            scenario: &job.name,
            label,
            experiment,
            attempt: attempt.number,
            is_shared: false,
        };
        let measured = self.measure(&request, job.timeout, attempt.may_reuse, slot).await?;
        let (judgement, supporting) =
            self.assess(job, &measured.evidence, attempt, judge::Support::new()).await?;
        Ok(Finished {
            record: record::Cell { attempts: attempt.number, seconds: measured.seconds, ..judgement.record },
            evidence: self.options.prove.then_some(measured.evidence),
            is_reused: measured.is_reused,
            rests_on_store: measured.is_reused
                || supporting.iter().any(|control| control.measurement.is_reused),
        })
    }
}
