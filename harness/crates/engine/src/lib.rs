//! Runs experiments: each in a worker, with the controls that the judge asks for, and into the store.
//!
//! `run` takes a plan of scenarios' cells, and `batch` takes a list of calls. Both get their answers from `assess`.

pub mod agent;
pub mod batch;
pub mod cell;
mod judged_cell;
pub mod lock;
pub mod machine;
pub mod out;
pub mod plan;
mod prove;
pub mod run;
pub mod slots;
pub mod store;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use permatrix_scenario::{
    experiment::{Experiment, Job, evidence::Evidence},
    format::known::Entry,
    judge::{self, Judgement, Need, Support},
};
use sha2::{Digest, Sha256};
use tokio::sync::{OnceCell, Semaphore};

use crate::{
    agent::Agent,
    machine::Machine,
    slots::{Slot, Slots},
    store::{EvidenceRequest, Measurement, Store},
};

pub struct EngineOptions {
    /// Engines that run side by side share them.
    pub slots: Arc<Slots>,
    /// The time limit of a job that sets none.
    pub timeout: Duration,
    pub prove: bool,
    pub keep_transcripts: bool,
    /// The user's own known differences.
    pub known: Vec<Entry>,
    /// Gives those that ship with permatrix, for one cell on one release.
    pub built_in_known: fn(&plan::Cell, &semver::Version) -> Vec<Entry>,
}

/// The user stopped the run.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

pub struct Engine {
    pub machine: Machine,
    pub agent: Agent,
    pub options: EngineOptions,
    /// None where nothing is to be written.
    store: Option<Store>,
    /// The batches that are under way.
    batches: Semaphore,
    /// Experiments that several jobs need, by a digest of their content, so that each runs once.
    shared: Mutex<HashMap<[u8; 32], Shared>>,
}

type Shared = Arc<OnceCell<Result<Measurement, Interrupted>>>;

/// One try at a job, with all the experiments that judging it takes.
#[derive(Clone, Copy, serde::Serialize)]
struct Attempt {
    number: u32,
    /// Evidence from an earlier run will do.
    may_reuse: bool,
}

/// An experiment that the judge asked for.
struct Supporting {
    need: Need,
    experiment: Experiment,
    measurement: Measurement,
}

impl Engine {
    pub fn new(machine: Machine, agent: Agent, options: EngineOptions, store: Option<Store>) -> Arc<Self> {
        let batches = Semaphore::new(options.slots.jobs * 4);
        Arc::new(Self { machine, agent, options, store, batches, shared: Mutex::default() })
    }

    /// Why evidence could not be written, if it could not.
    pub fn take_write_error(&self) -> Option<anyhow::Error> {
        self.store.as_ref()?.take_write_error()
    }

    /// Why the experiment cannot run with this agent on this machine, if it cannot.
    pub fn unmet_need(&self, experiment: &Experiment) -> Option<String> {
        self.machine.profile.unmet_need(experiment, self.agent.version.as_ref(), self.machine.isolation)
    }

    /// Drops the evidence that jobs have shared so far, so that a long search does not keep it all.
    pub fn forget_shared(&self) {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }

    async fn slot(&self) -> Result<Slot, Interrupted> {
        self.machine.stop.run_until_cancelled(self.options.slots.take()).await.flatten().ok_or(Interrupted)
    }

    /// Judges a job's evidence, and runs each further experiment that the judge asks for and `support` lacks.
    async fn assess(
        &self,
        job: &Job,
        evidence: &Evidence,
        attempt: Attempt,
        mut support: Support,
    ) -> Result<(Judgement, Vec<Supporting>), Interrupted> {
        let mut supporting = Vec::new();
        loop {
            let need = match judge::judge(job, evidence, &support) {
                Ok(judgement) => return Ok((judgement, supporting)),
                Err(need) => need,
            };
            let (label, experiment) = need.experiment(job, evidence, self.machine.profile);
            let measurement = self.share(job, &experiment, &label, attempt).await?;
            support.insert(need, measurement.evidence.clone());
            supporting.push(Supporting { need, experiment, measurement });
        }
    }

    /// Runs an experiment once for all jobs that need it, and once more for all their retries.
    async fn share(
        &self,
        job: &Job,
        experiment: &Experiment,
        label: &str,
        attempt: Attempt,
    ) -> Result<Measurement, Interrupted> {
        let key =
            Sha256::digest(serde_json::to_vec(&(experiment, attempt)).expect("an experiment is plain data"))
                .into();
        let once = self.shared.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
        let request = EvidenceRequest {
            scenario: &job.name,
            label,
            experiment,
            attempt: attempt.number,
            is_shared: true,
        };
        let measure =
            async || self.measure(&request, job.timeout, attempt.may_reuse, self.slot().await?).await;
        once.get_or_init(measure).await.clone()
    }

    /// Takes an experiment's evidence from the store, or else runs it and stores the evidence.
    async fn measure(
        &self,
        request: &EvidenceRequest<'_>,
        timeout: Option<Duration>,
        may_reuse: bool,
        slot: Slot,
    ) -> Result<Measurement, Interrupted> {
        if let Some(stored) = self.store.as_ref().filter(|_| may_reuse).and_then(|store| store.load(request))
        {
            return Ok(stored);
        }
        let task = self.agent.task(request.experiment.clone());
        let mut input =
            self.machine.worker_input(task, &self.agent.files, timeout.unwrap_or(self.options.timeout));
        input.keep_transcripts = self.options.keep_transcripts;
        let started = Instant::now();
        let mut evidence = slot.fill(&self.machine, &input, request.experiment.setup.pauses()).await;
        let seconds = started.elapsed().as_millis() as f64 / 1000.0;
        if self.machine.stop.is_cancelled() {
            return Err(Interrupted);
        }
        if let Some(store) = &self.store {
            store.save(request, &mut evidence, seconds);
        }
        Ok(Measurement::new(evidence, seconds, false))
    }
}
