//! Runs a job whose calls are separate questions, and answers each of them.

use std::sync::Arc;

use permatrix_reports::{record, words::Outcome};

use super::{Attempt, Engine};
use crate::{
    experiment::{Experiment, Job, evidence::Evidence},
    judge::{Doubt, DoubtKind, Need, Support},
};

pub struct Batch {
    /// One for each call.
    pub answers: Vec<CallAnswer>,
    /// The evidence of the last attempt.
    pub evidence: Arc<Evidence>,
    /// Every start of the agent that the answers rest on. Other batches may share some of them.
    pub starts: Vec<AgentStart>,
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
    /// The error says why the job cannot run here. None after an interruption.
    pub async fn batch(&self, job: impl FnOnce() -> Job) -> Option<Result<Batch, String>> {
        // Hundreds of batches can wait at once, and each job holds a copy of all the settings.
        let _turn = self.batches.acquire().await.ok()?;
        let job = &job();
        if let Some(reason) = self.unmet_need(&job.experiment()) {
            return Some(Err(reason));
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
        Some(Ok(batch))
    }

    /// Like `batch`, for a caller who asks only which calls ran. No control is run, so every other call gets a doubt.
    pub async fn batch_without_control(&self, job: &Job) -> Option<Result<Batch, String>> {
        if let Some(reason) = self.unmet_need(&job.experiment()) {
            return Some(Err(reason));
        }
        let control = Arc::new(Evidence::broken("it was not run".to_owned()));
        self.attempt_batch(job, 1, Support::from([(Need::Control, control)])).await.map(Ok)
    }

    async fn attempt_batch(&self, job: &Job, number: u32, support: Support) -> Option<Batch> {
        let (attempt, experiment) = (Attempt { number, may_reuse: false }, job.experiment());
        let evidence = self.share(job, &experiment, &job.label(), attempt).await?.evidence;
        let (judgement, supporting) = self.assess(job, &evidence, attempt, support).await?;
        let answer = |(outcome, call): (_, record::Call)| CallAnswer {
            outcome,
            checks: call.checks,
            evidence: evidence.clone(),
        };
        let mut starts = vec![AgentStart { need: None, experiment, evidence: evidence.clone() }];
        starts.extend(supporting.into_iter().map(|it| AgentStart {
            need: Some(it.need),
            experiment: it.experiment,
            evidence: it.measurement.evidence,
        }));
        Some(Batch {
            answers: judgement.outcomes.into_iter().zip(judgement.record.calls).map(answer).collect(),
            evidence,
            starts,
        })
    }
}
