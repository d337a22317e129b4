//! Runs the cells of a plan side by side, and makes the record of the run.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use permatrix_reports::record;
use permatrix_scenario::format::claims::Claims;
use tokio::{
    task::JoinSet,
    time::{Instant, sleep_until},
};

use crate::{Engine, judged_cell::Finished, machine::Machine, plan::Plan};

/// A checkpoint is followed by a pause this many times as long as it took, so that a large run stays linear.
const CHECKPOINT_SPACING: u32 = 100;

/// The first checkpoint describes every scenario, so it waits until the first cells are under way.
const FIRST_CHECKPOINT: Duration = Duration::from_millis(100);

/// What a run tells its caller while it is under way.
pub enum RunProgress<'a> {
    /// A cell has ended. `is_reused` says that its evidence came from an earlier run.
    Cell { record: &'a record::Cell, is_reused: bool },
    /// The cells that have ended so far, as an incomplete run.
    Checkpoint(Box<record::Run>),
}

impl Engine {
    /// After an interruption, the run holds the finished cells and is marked incomplete.
    pub async fn run(
        self: &Arc<Self>,
        plan: &Plan,
        claims: &Claims,
        mut progress: impl FnMut(RunProgress),
    ) -> record::Run {
        let mut queue: Vec<_> = plan.cells.iter().cloned().enumerate().collect();
        // Long pauses go first, to pass while other cells compute.
        queue.sort_by_cached_key(|(at, cell)| {
            (cell.scenario.setup.pauses().as_secs(), std::cmp::Reverse(*at))
        });
        let so_far = |done: &BTreeMap<usize, Finished>| {
            let cells = done.values().map(|finished| finished.record.clone()).collect();
            RunProgress::Checkpoint(Box::new(self.record(plan, claims, cells)))
        };
        let (mut tasks, mut done) = (JoinSet::new(), BTreeMap::new());
        let (mut has_news, mut next_checkpoint) = (true, Instant::now() + FIRST_CHECKPOINT);
        let mut slot = Box::pin(self.slot());
        loop {
            tokio::select! {
                Some(ended) = tasks.join_next() => {
                    if let Ok((at, Ok(finished @ Finished { is_reused, .. }))) = ended {
                        progress(RunProgress::Cell { record: &finished.record, is_reused });
                        done.insert(at, finished);
                        has_news = true;
                    }
                }
                free = &mut slot, if !queue.is_empty() => {
                    let Some((free, (at, cell))) = free.ok().zip(queue.pop()) else { queue.clear(); continue };
                    let engine = self.clone();
                    tasks.spawn(async move { (at, engine.cell(&cell, free).await) });
                    slot = Box::pin(self.slot());
                }
                () = sleep_until(next_checkpoint), if has_news && !tasks.is_empty() => {
                    let started = Instant::now();
                    progress(so_far(&done));
                    (has_news, next_checkpoint) = (false, Instant::now() + started.elapsed() * CHECKPOINT_SPACING);
                }
                else => break,
            }
        }
        if self.options.prove {
            progress(so_far(&done));
            self.prove_all(plan, &mut done).await;
        }
        let complete = done.len() == plan.cells.len() && !self.machine.stop.is_cancelled();
        record::Run {
            complete,
            ..self.record(plan, claims, done.into_values().map(|finished| finished.record).collect())
        }
    }

    fn record(&self, plan: &Plan, claims: &Claims, cells: Vec<record::Cell>) -> record::Run {
        let mut scenarios: Vec<_> = plan.cells.iter().map(|cell| &cell.scenario).collect();
        scenarios.dedup_by_key(|scenario| &scenario.name);
        record::Run {
            agent: self.agent.record.clone(),
            scenarios: scenarios.iter().map(|scenario| scenario.record()).collect(),
            claims: claims.records(&scenarios.iter().flat_map(|scenario| &scenario.claims).collect()),
            cells,
            ..not_begun(plan, &self.machine)
        }
    }
}

/// The record of a run that does not have its agent yet.
pub fn not_begun(plan: &Plan, machine: &Machine) -> record::Run {
    let unknown = || "unknown".to_owned();
    record::Run {
        permatrix: env!("CARGO_PKG_VERSION").into(),
        started: Some(humantime::format_rfc3339_seconds(machine.started).to_string()),
        complete: false,
        planned: plan.cells.len(),
        shard: plan.shard,
        plan: Some(plan.digest.clone()),
        agent: record::Agent { name: unknown(), version: unknown(), sha256: String::new(), fake: false },
        platform: machine.record(),
        scenarios: Vec::new(),
        claims: Vec::new(),
        cells: Vec::new(),
    }
}
