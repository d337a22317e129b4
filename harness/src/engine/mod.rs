//! Runs a plan: each cell, the controls that its judging asks for, one retry, and proofs.

pub mod agent;
pub mod machine;
pub mod out;
pub mod plan;
mod prove;
mod slots;

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use permatrix_reports::record;
use sha2::{Digest, Sha256};
use tokio::{sync::OnceCell, task::JoinSet};

use self::{
    agent::Agent,
    machine::Machine,
    out::Out,
    plan::{Cell, Plan},
    slots::{Slot, Slots},
};
use crate::{
    cell::message::Task,
    experiment::{Experiment, Job, evidence::Evidence},
    judge::{self, Support},
    scenario::{claims::Claims, known::Entry},
};

pub struct Options {
    pub jobs: usize,
    /// The time limit of a cell whose scenario sets none.
    pub timeout: Duration,
    pub prove: bool,
    pub keep_transcripts: bool,
    pub known: Vec<Entry>,
    pub out: Option<Out>,
}

type Shared = Arc<OnceCell<Option<Arc<Evidence>>>>;

pub struct Engine {
    pub machine: Machine,
    pub agent: Agent,
    options: Options,
    slots: Slots,
    /// Controls and calibrations by a digest of their content, so that each runs once.
    shared: Mutex<HashMap<[u8; 32], Shared>>,
    /// The first failure to write evidence.
    trouble: Mutex<Option<anyhow::Error>>,
}

impl Engine {
    pub fn new(machine: Machine, agent: Agent, options: Options) -> Arc<Self> {
        let slots = Slots::new(options.jobs);
        Arc::new(Self { machine, agent, options, slots, shared: Mutex::default(), trouble: Mutex::default() })
    }

    /// After an interruption, the run holds the finished cells and is marked incomplete.
    pub async fn run(
        self: &Arc<Self>,
        plan: &Plan,
        claims: &Claims,
        mut progress: impl FnMut(&record::Cell),
    ) -> record::Run {
        let mut queue: Vec<_> = plan.cells.iter().cloned().enumerate().collect();
        // Long pauses go first, to pass while other cells compute.
        queue.sort_by_cached_key(|(at, cell)| {
            (cell.scenario.setup.pauses().as_secs(), std::cmp::Reverse(*at))
        });
        let (mut tasks, mut done) = (JoinSet::new(), BTreeMap::new());
        let mut slot = Box::pin(self.slot());
        loop {
            tokio::select! {
                Some(finished) = tasks.join_next() => {
                    if let Ok((at, Some((record, evidence)))) = finished {
                        progress(&record);
                        done.insert(at, (record, evidence));
                    }
                }
                free = &mut slot, if !queue.is_empty() => {
                    let Some((free, (at, cell))) = free.zip(queue.pop()) else { queue.clear(); continue };
                    let engine = self.clone();
                    tasks.spawn(async move { (at, engine.cell(&cell, free).await) });
                    slot = Box::pin(self.slot());
                }
                else => break,
            }
        }
        if self.options.prove {
            self.prove_all(plan, &mut done).await;
        }
        let mut scenarios: Vec<_> = plan.cells.iter().map(|cell| &cell.scenario).collect();
        scenarios.dedup_by_key(|scenario| &scenario.name);
        record::Run {
            permatrix: env!("CARGO_PKG_VERSION").into(),
            complete: done.len() == plan.cells.len() && !self.machine.stop.is_cancelled(),
            planned: plan.cells.len(),
            shard: plan.shard,
            plan: Some(plan.digest.clone()),
            agent: self.agent.record.clone(),
            platform: self.machine.record(),
            scenarios: scenarios.into_iter().map(|scenario| scenario.record()).collect(),
            claims: claims.records(),
            cells: done.into_values().map(|(record, _)| record).collect(),
        }
    }

    /// Runs an experiment that belongs to no scenario, and writes nothing. None after an interruption.
    pub async fn observe(&self, experiment: Experiment, extra_time: Duration) -> Option<Evidence> {
        let (slot, pauses) = (self.slot().await?, experiment.setup.pauses());
        let task = Task::Run(self.agent.program.clone(), Box::new(experiment));
        let input = self.machine.worker_input(task, &self.agent.files, self.options.timeout + extra_time);
        let evidence = slot.fill(&self.machine, &input, pauses).await;
        (!self.machine.stop.is_cancelled()).then_some(evidence)
    }

    /// Why evidence could not be written, if it could not.
    pub fn take_trouble(&self) -> Option<anyhow::Error> {
        self.trouble.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    /// None after an interruption, here and in all that follows.
    async fn slot(&self) -> Option<Slot> {
        self.machine.stop.run_until_cancelled(self.slots.take()).await?
    }

    /// The cell's record, and its evidence where a proof will need that.
    async fn cell(&self, cell: &Cell, slot: Slot) -> Option<(record::Cell, Option<Evidence>)> {
        let job = self.job(cell);
        let experiment = job.experiment();
        if let Some(reason) = self.reason_to_skip(cell, &experiment) {
            return Some((judge::skipped(&job, reason), None));
        }
        let (mut record, mut evidence) = self.attempt(&job, &experiment, 1, slot).await?;
        if judge::may_retry(&record) {
            let first = format!("the first attempt was inconclusive: {}", record.reason.unwrap_or_default());
            (record, evidence) = self.attempt(&job, &experiment, 2, self.slot().await?).await?;
            record.timeline.insert(0, record::Moment { at: 0.0, call: None, text: first });
        }
        evidence.output.clear();
        Some((record, self.options.prove.then_some(evidence)))
    }

    fn job(&self, cell: &Cell) -> Job {
        cell.job(&self.options.known, self.agent.version.as_ref())
    }

    fn reason_to_skip(&self, cell: &Cell, experiment: &Experiment) -> Option<String> {
        let (scenario, version) = (&cell.scenario, self.agent.version.as_ref());
        match (version, &scenario.since, &scenario.until) {
            (Some(version), Some(since), _) if version < since => Some(format!("it applies from {since}")),
            (Some(version), _, Some(until)) if version >= until => Some(format!("it applies before {until}")),
            _ => self.machine.profile.unmet_need(experiment, version, self.machine.isolation),
        }
    }

    async fn attempt(
        &self,
        job: &Job,
        experiment: &Experiment,
        attempts: u32,
        slot: Slot,
    ) -> Option<(record::Cell, Evidence)> {
        let retry = if attempts > 1 { "-retry" } else { "" };
        let label = job.label() + retry;
        let started = Instant::now();
        let evidence = self.perform(job, experiment, &label, slot).await?;
        let seconds = started.elapsed().as_millis() as f64 / 1000.0;
        let mut support = Support::new();
        loop {
            let need = match judge::judge(job, &evidence, &support) {
                Ok(record) => return Some((record::Cell { attempts, seconds, ..record }, evidence)),
                Err(need) => need,
            };
            let (name, experiment) = need.experiment(job, &evidence, self.machine.profile);
            support.insert(need, self.share(job, &experiment, &(name + retry), attempts).await?);
        }
    }

    /// Runs an experiment once for all cells that need it, and once more for all retries.
    async fn share(
        &self,
        job: &Job,
        experiment: &Experiment,
        label: &str,
        attempt: u32,
    ) -> Option<Arc<Evidence>> {
        let key = Sha256::digest(serde_json::to_vec(&(experiment, attempt)).ok()?).into();
        let once = self.shared.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
        let run = async {
            let mut evidence = self.perform(job, experiment, label, self.slot().await?).await?;
            evidence.output.clear();
            Some(Arc::new(evidence))
        };
        once.get_or_init(|| run).await.clone()
    }

    async fn perform(&self, job: &Job, experiment: &Experiment, label: &str, slot: Slot) -> Option<Evidence> {
        let task = Task::Run(self.agent.program.clone(), Box::new(experiment.clone()));
        let mut input =
            self.machine.worker_input(task, &self.agent.files, job.timeout.unwrap_or(self.options.timeout));
        input.keep_transcripts = self.options.keep_transcripts;
        let mut evidence = slot.fill(&self.machine, &input, experiment.setup.pauses()).await;
        if self.machine.stop.is_cancelled() {
            return None;
        }
        let kept = std::mem::take(&mut evidence.transcripts);
        let write = |out: &Out| {
            out.write_evidence(&job.name, label, &evidence)?;
            out.write_kept(&job.name, label, &kept)
        };
        if let Some(Err(error)) = self.options.out.as_ref().map(write) {
            self.trouble.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(error);
        }
        Some(evidence)
    }
}
