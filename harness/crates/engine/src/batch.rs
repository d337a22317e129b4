//! Runs many independent calls in one session, and returns each call's outcome.

use std::sync::Arc;

use permatrix_reports::{record, words::Outcome};
use permatrix_scenario::{
    experiment::{Experiment, Job, evidence::Evidence},
    judge::{Doubt, DoubtKind, Need, Support},
};

use crate::{Attempt, Engine, Interrupted};

pub struct Batch {
    /// One for each call.
    pub answers: Vec<CallAnswer>,
    /// The evidence of the last attempt.
    pub evidence: Arc<Evidence>,
    /// Every start of the agent that the answers rest on. Other batches may share some of them.
    pub starts: Vec<AgentStart>,
}

#[derive(Debug, thiserror::Error)]
pub enum NoBatch {
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
    /// Why this agent or this machine cannot run the job.
    #[error("{0}")]
    CannotRun(String),
}

pub struct CallAnswer {
    pub outcome: Result<Outcome, Doubt>,
    pub checks: Vec<record::Check>,
    /// The evidence of the attempt that gave this answer.
    pub evidence: Arc<Evidence>,
}

pub struct AgentStart {
    /// None for the job's own experiment.
    pub need: Option<Need>,
    pub experiment: Experiment,
    pub evidence: Arc<Evidence>,
}

impl CallAnswer {
    fn is_broken(&self) -> bool {
        self.outcome.as_ref().is_err_and(|doubt| doubt.kind == DoubtKind::Broken)
    }
}

impl Engine {
    pub async fn batch(&self, job: impl FnOnce() -> Job) -> Result<Batch, NoBatch> {
        // Hundreds of batches can wait at once, and each job holds a copy of all the settings.
        let _turn = self.batches.acquire().await.map_err(|_| Interrupted)?;
        let job = &job();
        if let Some(reason) = self.unmet_need(&job.experiment()) {
            return Err(NoBatch::CannotRun(reason));
        }
        let mut batch = self.attempt_batch(job, 1, Support::new()).await?;
        if batch.evidence.fault.is_some() || batch.answers.iter().any(CallAnswer::is_broken) {
            let second = self.attempt_batch(job, 2, Support::new()).await?;
            // What the first attempt did show stays.
            let pairs = batch.answers.iter_mut().zip(second.answers);
            pairs.filter(|(first, _)| first.is_broken()).for_each(|(first, second)| *first = second);
            batch.evidence = second.evidence;
            batch.starts.extend(second.starts);
        }
        Ok(batch)
    }

    /// Like `batch`, for a caller who asks only which calls ran. No control is run, so every other call gets a doubt.
    pub async fn batch_without_control(&self, job: &Job) -> Result<Batch, NoBatch> {
        if let Some(reason) = self.unmet_need(&job.experiment()) {
            return Err(NoBatch::CannotRun(reason));
        }
        let control = Arc::new(Evidence::broken("it was not run".to_owned()));
        Ok(self.attempt_batch(job, 1, Support::from([(Need::Control, control)])).await?)
    }

    async fn attempt_batch(&self, job: &Job, number: u32, support: Support) -> Result<Batch, Interrupted> {
        let (attempt, experiment) = (Attempt { number, may_reuse: false }, job.experiment());
        let evidence = self.share(job, &experiment, &job.label(), attempt).await?.evidence;
        let (judgement, supporting) = self.assess(job, &evidence, attempt, support).await?;
        let answer = |(outcome, call): (_, record::Call)| CallAnswer {
            outcome,
            checks: call.checks,
            evidence: evidence.clone(),
        };
        let mut starts = vec![AgentStart { need: None, experiment, evidence: evidence.clone() }];
        starts.extend(supporting.into_iter().map(|control| AgentStart {
            need: Some(control.need),
            experiment: control.experiment,
            evidence: control.measurement.evidence,
        }));
        Ok(Batch {
            answers: judgement.outcomes.into_iter().zip(judgement.record.calls).map(answer).collect(),
            evidence,
            starts,
        })
    }
}
