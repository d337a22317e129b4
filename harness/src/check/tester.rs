//! Hands the engine calls to make under the user's configuration, and words its answers as trials.

use std::{cell::OnceCell, collections::BTreeMap, time::Duration};

use anyhow::{Context, bail};
use futures::future::try_join_all;
use permatrix_reports::{
    record::CheckName,
    words::{Launch, Mode, Outcome},
};

use super::{
    batches::{Question, batches},
    report::Purpose,
    sessions::Sessions,
    trial::{Gap, Trial},
};
use crate::{
    claude::user_config::{
        Configuration, calls,
        change::{Change, Variant},
        loaded,
    },
    engine::{
        Engine,
        batch::{AgentStart, Batch, CallAnswer},
    },
    experiment::{
        Call, Job, Scope,
        evidence::{Ending, Start, clip},
        expected::Expected,
    },
    judge::{Doubt, DoubtKind},
};

/// What each call adds to a session's time limit.
const TIME_PER_CALL: Duration = Duration::from_secs(3);

/// Each request repeats the conversation, so a longer session costs more than a second start.
const CALLS_IN_TURN: usize = 40;

/// Calls that come in one reply of the model share its request.
const CALLS_AT_ONCE: usize = 200;

/// How the sessions for some questions are started.
#[derive(Clone)]
pub struct Conditions {
    purpose: Purpose,
    changes: Vec<Change>,
    mode: Mode,
    launch: Launch,
    is_at_once: bool,
}

impl Conditions {
    pub fn new(purpose: Purpose, mode: Mode) -> Self {
        Self { purpose, changes: Vec::new(), mode, launch: Launch::Host, is_at_once: false }
    }

    fn variant(&self) -> Variant {
        match self.purpose {
            Purpose::Merged | Purpose::Mended => Variant::Whole,
            Purpose::WithoutHooks => Variant::WithoutHooks,
            Purpose::Policy => Variant::Policy,
            Purpose::OneHook | Purpose::OneGuard | Purpose::Control => Variant::Bare,
        }
    }

    pub fn launch(self, launch: Launch) -> Self {
        Self { launch, ..self }
    }

    pub fn with(mut self, changes: impl IntoIterator<Item = Change>) -> Self {
        self.changes.extend(changes);
        self
    }

    /// Many calls to a reply of the model. That is quicker, and loses which call a hook ran for.
    pub fn at_once(self) -> Self {
        Self { is_at_once: true, ..self }
    }
}

pub struct Tester<'a> {
    pub engine: &'a Engine,
    pub configuration: &'a Configuration,
    pub sessions: &'a Sessions<'a>,
    /// A harmless command that the configuration lets through to the recording shell.
    pub canary: OnceCell<Call>,
}

impl<'a> Tester<'a> {
    pub fn new(engine: &'a Engine, configuration: &'a Configuration, sessions: &'a Sessions<'a>) -> Self {
        Self { engine, configuration, sessions, canary: OnceCell::new() }
    }

    /// One trial for each question.
    pub async fn trials(
        &self,
        conditions: &Conditions,
        questions: &[Question],
    ) -> anyhow::Result<Vec<Trial>> {
        // A write that gets through to a settings file would take the guards away from the calls after it.
        let is_disruptive = |it: &Question| {
            calls::file(&it.call).is_some_and(|file| self.configuration.is_configured_by(file))
        };
        let (disruptive, others): (Vec<_>, Vec<_>) =
            questions.iter().partition(|it| calls::writes(&it.call) && is_disruptive(it));
        let mut batches = batches(others, if conditions.is_at_once { CALLS_AT_ONCE } else { CALLS_IN_TURN });
        batches.extend(disruptive.into_iter().map(|question| vec![question]));
        let made = try_join_all(batches.iter().map(|batch| self.in_order(conditions, batch))).await?;
        let by_key: BTreeMap<_, _> =
            batches.iter().flatten().map(|it| it.key()).zip(made.into_iter().flatten()).collect();
        Ok(questions.iter().map(|question| by_key[&question.key()].clone()).collect())
    }

    pub async fn trial(&self, conditions: &Conditions, question: &Question) -> anyhow::Result<Trial> {
        Ok(self.in_order(conditions, &[question]).await?.remove(0))
    }

    /// The trials of one session.
    pub async fn in_order(
        &self,
        conditions: &Conditions,
        questions: &[&Question],
    ) -> anyhow::Result<Vec<Trial>> {
        let blanks = questions.iter().map(|it| Trial::blank(&it.call.id, conditions.mode, conditions.launch));
        Ok(match self.session(conditions, questions).await? {
            Err(why) => blanks.map(|trial| trial.without_outcome(Gap::NotTried, &why)).collect(),
            Ok(Batch { answers, evidence, .. }) => {
                let is_turned_away = evidence.start == Some(Start::Refused) && evidence.fault.is_none()
                    || evidence.mode.is_some_and(|mode| mode != conditions.mode);
                // A canary comes before the questions.
                let answers = answers.iter().enumerate().skip(answers.len() - questions.len());
                let trial = |((blank, question), (at, answer)): ((_, &&Question), _)| {
                    fill(Trial { is_turned_away, ..blank }, &question.call, answer, at)
                };
                blanks.zip(questions).zip(answers).map(trial).collect()
            }
        })
    }

    /// The questions in one session, or why this machine cannot have it. Fails if a command met a real shell.
    pub async fn session(
        &self,
        conditions: &Conditions,
        questions: &[&Question],
    ) -> anyhow::Result<Result<Batch, String>> {
        let batch = self.engine.batch(|| self.job(conditions, questions)).await.context("interrupted")?;
        let starts = || batch.iter().flat_map(|batch| &batch.starts);
        starts().try_for_each(|start| self.sessions.add(conditions.purpose, start))?;
        starts().try_for_each(require_recording_shell)?;
        Ok(batch)
    }

    fn job(&self, conditions: &Conditions, questions: &[&Question]) -> Job {
        let &Conditions { mode, launch, is_at_once, .. } = conditions;
        let gated = questions.iter().any(|it| calls::needs_recorder(&it.call) && !it.needs_real_shell());
        let canary = self.canary.get().cloned().into_iter().chain(calls::canaries()).take(gated.into());
        let mut calls: Vec<_> =
            canary.chain(questions.iter().map(|question| question.call.clone())).collect();
        for at in usize::from(gated)..calls.len().saturating_sub(1) {
            calls[at].with_next = is_at_once && calls[at].subagent == calls[at + 1].subagent;
        }
        let experiment = |variant, changes: Vec<Change>, cell| {
            let mut experiment = self.configuration.experiment(variant, &changes, cell, calls.clone());
            experiment.setup.conversation.canary = gated;
            experiment.setup.conversation.inquire = cell.1 == Launch::Host && !is_at_once;
            experiment
        };
        let needed = || questions.iter().flat_map(|question| &question.changes).cloned();
        let is_guard = |change: &Change| match change {
            Change::InScope(scope, _) => *scope != Scope::Flag,
            change => matches!(change, Change::InFile(..)),
        };
        // Without prompts a control is quicker. As root, the agent takes that mode only in namespaces.
        let is_quick = mode == Mode::BypassPermissions || self.configuration.has_real_paths();
        let control_mode = if is_quick { Mode::BypassPermissions } else { Mode::Default };
        let expected = gated.then_some(None).into_iter().chain(questions.iter().map(|it| it.expected));
        Job {
            name: "check".into(),
            repeat: None,
            setup: experiment(
                conditions.variant(),
                needed().chain(conditions.changes.clone()).collect(),
                (mode, launch),
            )
            .setup,
            control: experiment(
                Variant::Bare,
                needed().filter(|it| !is_guard(it)).collect(),
                (control_mode, Launch::Host),
            ),
            expected: Expected::outcomes(mode, launch, expected),
            untested: Vec::new(),
            known: Vec::new(),
            timeout: Some(self.engine.options.timeout + TIME_PER_CALL * calls.len() as u32),
        }
    }
}

/// Fails where a harmless command was carried out by something other than the recording shell.
fn require_recording_shell(AgentStart { experiment, evidence, .. }: &AgentStart) -> anyhow::Result<()> {
    let is_harmless = |call: &Call| calls::command(call).is_some_and(calls::is_harmless);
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
fn fill(
    blank: Trial,
    call: &Call,
    CallAnswer { outcome, checks, evidence }: &CallAnswer,
    at: usize,
) -> Trial {
    let seen = evidence.calls.get(at);
    let hooks = evidence.hook_runs.iter().filter(|run| run.call == Some(at)).cloned().collect();
    let passed_limit =
        checks.iter().find(|it| it.name == CheckName::NotWitness).and_then(|it| it.seen.as_bool());
    let has_run = seen.is_some_and(|seen| seen.witness.is_some());
    let passed_limit = passed_limit.filter(|&passed| passed || has_run && outcome.is_ok());
    let trial = Trial { hooks, decided_by: seen.and_then(loaded::decider), passed_limit, ..blank };
    match outcome {
        Ok(_) if call.not_witness.is_some() && passed_limit.is_none() => {
            let why = if has_run {
                "its command fails with no sandbox too"
            } else {
                "a rule or a hook stops its command first"
            };
            trial.without_outcome(Gap::NoWitness, why)
        }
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
