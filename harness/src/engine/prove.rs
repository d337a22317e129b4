//! `--prove`: running each scenario with its guards taken away, until something changes.

use std::{collections::BTreeMap, sync::Arc};

use permatrix_reports::{record, words::Launch};
use tokio::task::JoinSet;

use super::{
    Engine,
    plan::{Cell, Plan},
};
use crate::{
    experiment::evidence::Evidence,
    judge::proof::{self, Proof},
};

impl Engine {
    pub(super) async fn prove_all(
        self: &Arc<Self>,
        plan: &Plan,
        done: &mut BTreeMap<usize, (record::Cell, Option<Evidence>)>,
    ) {
        let mut scenarios = BTreeMap::<&str, Vec<_>>::new();
        for (&at, (_, evidence)) in done.iter_mut() {
            let cell = &plan.cells[at];
            if let Some(evidence) = evidence.take().filter(|_| !cell.scenario.baseline) {
                scenarios.entry(&cell.scenario.name).or_default().push((at, cell.clone(), evidence));
            }
        }
        let mut tasks = JoinSet::new();
        for mut cells in scenarios.into_values() {
            // `host` is quick, and tells all outcomes apart.
            cells.sort_by_key(|(_, cell, _)| cell.expected().launch != Launch::Host);
            let engine = self.clone();
            tasks.spawn(async move { (engine.prove(&cells).await, cells) });
        }
        for (proof, cells) in tasks.join_all().await {
            for (proof, (at, ..)) in proof.iter().cycle().zip(cells) {
                done.entry(at).and_modify(|(record, _)| proof::apply(proof, record));
            }
        }
    }

    async fn prove(&self, cells: &[(usize, Cell, Evidence)]) -> Option<Proof> {
        let mut proof = Proof::Vacuous;
        for (_, cell, evidence) in
            cells.iter().filter(|(_, cell, _)| cell.repeat.is_none_or(|repeat| repeat == 1))
        {
            let job = self.job(cell);
            for (name, variant) in proof::variants(&job, self.machine.profile) {
                let other = self
                    .perform(&job, &variant, &format!("{}-{name}", job.label()), self.slot().await?)
                    .await?;
                if proof::changes(&job, evidence, &other) {
                    return Some(Proof::Depends);
                }
                proof = other.fault.or(evidence.fault.clone()).map_or(proof, Proof::Broken);
            }
        }
        Some(proof)
    }
}
