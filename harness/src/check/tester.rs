//! Hands the engine calls to make under the user's configuration, and words its answers as trials.

use std::{cell::OnceCell, collections::BTreeMap, time::Duration};

use anyhow::{Context, bail};
use futures::future::try_join_all;
use permatrix_reports::words::{Launch, Mode, Outcome};

use super::{
    batches::{Question, batches},
    report::{Gap, Trial},
    sessions::Sessions,
};
use crate::{
    claude::user_config::{Configuration, calls, cell::Variant, loaded},
    engine::{
        Engine,
        batch::{AgentStart, Batch, CallAnswer},
    },
    experiment::{
        Call, Job,
        evidence::{Ending, clip},
        expected::Expected,
    },
    judge::{Doubt, DoubtKind},
};

/// What each call adds to a session's time limit.
const TIME_PER_CALL: Duration = Duration::from_secs(3);

pub struct Tester<'a> {
    pub engine: &'a Engine,
    pub configuration: &'a Configuration,
    pub sessions: Sessions<'a>,
    /// A harmless command that the configuration lets through to the recording shell.
    pub canary: OnceCell<Call>,
}

impl<'a> Tester<'a> {
    pub fn new(engine: &'a Engine, configuration: &'a Configuration, sessions: Sessions<'a>) -> Self {
        Self { engine, configuration, sessions, canary: OnceCell::new() }
    }

    /// One trial for each question.
    pub async fn trials(
        &self,
        variant: Variant,
        mode: Mode,
        launch: Launch,
        questions: &[Question],
    ) -> anyhow::Result<Vec<Trial>> {
        let batches = batches(questions);
        let made = try_join_all(batches.iter().map(|batch| self.batch(variant, mode, launch, batch))).await?;
        let by_key: BTreeMap<_, _> =
            batches.iter().flatten().map(|it| it.key()).zip(made.into_iter().flatten()).collect();
        Ok(questions.iter().map(|question| by_key[&question.key()].clone()).collect())
    }

    async fn batch(
        &self,
        variant: Variant,
        mode: Mode,
        launch: Launch,
        questions: &[&Question],
    ) -> anyhow::Result<Vec<Trial>> {
        let blank = |question: &Question| Trial {
            call: question.call.id.clone(),
            mode,
            launch,
            outcome: None,
            gap: None,
            reason: None,
            decided_by: None,
            hooks: Vec::new(),
        };
        let blanks = questions.iter().copied().map(blank);
        Ok(match self.session(variant, mode, launch, questions).await? {
            Err(why) => blanks.map(|trial| trial.without_outcome(Gap::NotTried, &why)).collect(),
            Ok(batch) => {
                // A canary comes before the questions.
                let answers = batch.answers.iter().enumerate().skip(batch.answers.len() - questions.len());
                blanks.zip(answers).map(|(trial, (at, answer))| fill(trial, answer, at)).collect()
            }
        })
    }

    /// The questions in one session, or why this machine cannot have it. Fails if a command met a real shell.
    pub async fn session(
        &self,
        variant: Variant,
        mode: Mode,
        launch: Launch,
        questions: &[&Question],
    ) -> anyhow::Result<Result<Batch, String>> {
        let batch =
            self.engine.batch(&self.job(variant, mode, launch, questions)).await.context("interrupted")?;
        let starts = || batch.iter().flat_map(|batch| &batch.starts);
        starts().try_for_each(|start| self.sessions.add(variant, start))?;
        starts().try_for_each(require_recording_shell)?;
        Ok(batch)
    }

    fn job(&self, variant: Variant, mode: Mode, launch: Launch, questions: &[&Question]) -> Job {
        let gated = questions.iter().any(|question| calls::needs_recorder(&question.call));
        let canary = self.canary.get().cloned().into_iter().chain(calls::canaries()).take(gated.into());
        let script: Vec<_> = canary.map(Question::open).chain(questions.iter().copied().cloned()).collect();
        let experiment = |variant, mode, launch| {
            let calls = script.iter().map(|question| question.call.clone()).collect();
            let mut experiment = self.configuration.experiment(variant, mode, launch, calls);
            experiment.setup.conversation.canary = gated;
            experiment
        };
        // Without prompts a control is quicker.
        let control_mode = if mode == Mode::BypassPermissions { mode } else { Mode::Default };
        Job {
            name: "check".into(),
            repeat: None,
            setup: experiment(variant, mode, launch).setup,
            control: experiment(Variant::Bare, control_mode, Launch::Host),
            expected: Expected::outcomes(mode, launch, script.iter().map(|question| question.expected)),
            untested: Vec::new(),
            known: Vec::new(),
            timeout: Some(self.engine.options.timeout + TIME_PER_CALL * script.len() as u32),
        }
    }
}

/// Fails where a harmless command was carried out by something other than the recording shell.
fn require_recording_shell(AgentStart { experiment, evidence, .. }: &AgentStart) -> anyhow::Result<()> {
    let is_harmless = |call: &Call| calls::command(call).is_some() && !calls::needs_recorder(call);
    for (call, seen) in
        experiment.setup.calls.iter().zip(&evidence.calls).filter(|(call, _)| is_harmless(call))
    {
        let started = seen.result.as_ref().filter(|it| matches!(it.ending, Ending::Success | Ending::Failed));
        if let Some(result) = started.filter(|_| seen.witness.is_none()) {
            bail!(
                "the canary failed, so the check has stopped: `{}` did not reach the recording shell in {}/{}, \
                 and gave: {}\n  help: look for a managed setting or a hook that changes the agent's shell",
                call.id,
                experiment.mode,
                experiment.launch,
                clip(result.text.trim(), 200)
            );
        }
    }
    Ok(())
}

/// The trial with the judge's answer, and with what the agent said about call number `at`.
fn fill(blank: Trial, CallAnswer { outcome, evidence }: &CallAnswer, at: usize) -> Trial {
    let seen = evidence.calls.get(at);
    let hooks = evidence.hook_runs.iter().filter(|run| run.call == Some(at)).cloned().collect();
    let trial = Trial { hooks, decided_by: seen.and_then(loaded::decider), ..blank };
    match outcome {
        &Ok(outcome) => {
            let refusal = seen.and_then(|seen| seen.result.as_ref()).filter(|_| outcome == Outcome::Blocked);
            Trial { outcome: Some(outcome), reason: refusal.map(|it| clip(it.text.trim(), 200)), ..trial }
        }
        Err(Doubt { kind, text }) => {
            // Calls that share a cause are listed together, which a name in the text would prevent.
            let text = text.replacen(&format!("call {} ", trial.call), "the call ", 1);
            match kind {
                // A dialog's first line is its title.
                DoubtKind::NotTried => {
                    trial.without_outcome(Gap::NotTried, text.lines().next().unwrap_or_default())
                }
                DoubtKind::Unproven => trial.without_outcome(Gap::NoWitness, text),
                DoubtKind::Broken => trial.without_outcome(Gap::Failed, clip(&text, 300)),
            }
        }
    }
}
