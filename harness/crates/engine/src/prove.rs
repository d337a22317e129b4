//! `--prove`: running each scenario with its guards taken away, until something changes.

use std::{collections::BTreeMap, sync::Arc};

use permatrix_reports::words::Verdict;
use permatrix_scenario::{
    experiment::evidence::Evidence,
    judge::proof::{self, Proof},
};
use tokio::task::JoinSet;

use crate::{
    Engine, Interrupted,
    judged_cell::Finished,
    plan::{Cell, Plan},
    store::EvidenceRequest,
};

impl Engine {
    pub(crate) async fn prove_all(self: &Arc<Self>, plan: &Plan, done: &mut BTreeMap<usize, Finished>) {
        let mut scenarios = BTreeMap::<&str, Vec<_>>::new();
        for (&at, Finished { evidence, .. }) in done.iter_mut() {
            let cell = &plan.cells[at];
            if let Some(evidence) = evidence.take().filter(|_| !cell.scenario.baseline) {
                scenarios.entry(&cell.scenario.name).or_default().push((at, cell.clone(), evidence));
            }
        }
        let mut tasks = JoinSet::new();
        for mut cells in scenarios.into_values() {
            // `host` is quick, and tells all outcomes apart.
            cells.sort_by_key(|(_, cell, _)| !cell.expected().launch.has_host());
            let engine = self.clone();
            tasks.spawn(async move { (engine.prove(&cells).await, cells) });
        }
        for (proof, cells) in tasks.join_all().await {
            let Ok(mut proof) = proof else { continue };
            let mut records = cells.iter().map(|(at, ..)| &done[at].record);
            if proof == Proof::Vacuous
                && let Some(open) = records.find(|record| record.verdict == Verdict::Inconclusive)
            {
                proof =
                    Proof::Open(format!("only {}, which is inconclusive, could depend on a guard", open.id));
            }
            for (at, ..) in cells {
                done.entry(at).and_modify(|finished| proof::apply(&proof, &mut finished.record));
            }
        }
    }

    async fn prove(&self, cells: &[(usize, Cell, Arc<Evidence>)]) -> Result<Proof, Interrupted> {
        let mut proof = Proof::Vacuous;
        for (_, cell, evidence) in
            cells.iter().filter(|(_, cell, _)| cell.repeat.is_none_or(|repeat| repeat == 1))
        {
            let job = self.job(cell);
            for (name, variant) in proof::variants(&job, self.machine.profile) {
                let (label, experiment) = (&format!("{}-{name}", job.label()), &variant);
                let request =
                    EvidenceRequest { scenario: &job.name, label, experiment, attempt: 1, is_shared: false };
                let mut other = self.measure(&request, job.timeout, true, self.slot().await?).await?;
                if other.is_reused && other.evidence.fault.is_some() {
                    other = self.measure(&request, job.timeout, false, self.slot().await?).await?;
                }
                let other = other.evidence;
                if proof::changes(&job, evidence, &other) {
                    return Ok(Proof::Depends);
                }
                proof = proof::gap(&job, &other).map_or(proof, Proof::Open);
            }
        }
        Ok(proof)
    }
}
