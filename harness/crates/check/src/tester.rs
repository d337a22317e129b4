//! Runs batches of calls under the user's settings, and returns each call's result.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::bail;
use futures::future::try_join_all;
use permatrix_claude::cause;
use permatrix_engine::{
    Engine,
    batch::{AgentStart, Batch, CallAnswer, NoBatch},
};
use permatrix_reports::{
    record::CheckName,
    words::{Launch, Mode, Outcome},
};
use permatrix_scenario::{
    experiment::{
        Call, Job, Scope,
        evidence::{Ending, Evidence, Refusal, Start, clip},
        expected::Expected,
        secrets::Secrets,
    },
    judge::{Doubt, DoubtKind},
};

use crate::{
    batches::{Question, batches},
    calls,
    report::Purpose,
    sessions::Sessions,
    staging::{
        Staged,
        alteration::{Alteration, Variant},
        experiment::experiment,
    },
    trial::{SeenRun, Trial, TrialOrigin, TrialResult},
};

/// What each call adds to a session's time limit.
const TIME_PER_CALL: Duration = Duration::from_secs(3);

/// Each request repeats the conversation, so a longer session costs more than a second start.
const CALLS_IN_TURN: usize = 40;

/// Calls that come in one reply of the model share its request.
pub const CALLS_AT_ONCE: usize = 200;

/// How the sessions for some questions are started.
#[derive(Clone)]
pub struct Conditions {
    purpose: Purpose,
    alterations: Vec<Alteration>,
    mode: Mode,
    /// None for the launch in which every guard is tried.
    launch: Option<Launch>,
    /// Many calls to a reply of the model. That is quicker, and loses which call a hook ran for.
    is_at_once: bool,
}

impl Conditions {
    pub fn new(purpose: Purpose, mode: Mode) -> Self {
        Self { purpose, alterations: Vec::new(), mode, launch: None, is_at_once: false }
    }

    fn variant(&self) -> Variant {
        match self.purpose {
            Purpose::Merged | Purpose::WithFix | Purpose::WithoutRules => Variant::Whole,
            Purpose::WithoutHooks => Variant::WithoutHooks,
            Purpose::Policy => Variant::Policy,
            Purpose::OneHook | Purpose::OneGuard | Purpose::Control => Variant::Bare,
        }
    }

    pub fn launch(self, launch: Launch) -> Self {
        Self { launch: Some(launch), ..self }
    }

    pub fn with(mut self, alterations: impl IntoIterator<Item = Alteration>) -> Self {
        self.alterations.extend(alterations);
        self
    }
}

pub enum SessionResult {
    Ran(Batch),
    /// This machine cannot have the session, for this reason.
    Impossible(String),
}

impl SessionResult {
    pub fn evidence(self) -> Option<Arc<Evidence>> {
        match self {
            Self::Ran(batch) => Some(batch.evidence),
            Self::Impossible(_) => None,
        }
    }
}

pub struct Tester<'a> {
    pub engine: &'a Engine,
    pub configuration: &'a Staged,
    pub sessions: &'a Sessions,
    pub secrets: &'a Secrets,
}

impl<'a> Tester<'a> {
    pub fn new(engine: &'a Engine, configuration: &'a Staged, sessions: &'a Sessions) -> Self {
        Self { engine, configuration, sessions, secrets: &sessions.secrets }
    }

    /// The launch in which every guard is tried. Its host is told why a call prompts, and which hooks ran.
    pub fn host(&self) -> Launch {
        self.sessions.host
    }

    fn launch(&self, conditions: &Conditions) -> Launch {
        conditions.launch.unwrap_or(self.host())
    }

    /// The outcome and the cause of each call, as quickly as the launch allows. No trial has the runs of hooks.
    pub async fn decide(
        &self,
        conditions: &Conditions,
        questions: &[Question],
    ) -> anyhow::Result<Vec<Trial>> {
        // A real command that failed would cancel the others, and a terminal shows one dialog at a time.
        let is_alone =
            |question: &Question| question.needs_real_shell() || self.launch(conditions).has_terminal();
        let (alone, together): (Vec<_>, Vec<_>) = questions.iter().cloned().partition(is_alone);
        let at_once = Conditions { is_at_once: true, ..conditions.clone() };
        let (alone, together) =
            tokio::try_join!(self.trials(conditions, &alone), self.trials(&at_once, &together))?;
        let (mut alone, mut together) = (alone.into_iter(), together.into_iter());
        Ok(questions
            .iter()
            .filter_map(|question| if is_alone(question) { alone.next() } else { together.next() })
            .collect())
    }

    /// Like `decide`, for calls of which each has its own mode.
    pub async fn decide_in_modes(
        &self,
        purpose: Purpose,
        alterations: &[Alteration],
        calls: &[(Mode, Question)],
    ) -> anyhow::Result<Vec<Trial>> {
        let conditions = |mode: &Mode| Conditions::new(purpose, *mode).with(alterations.to_vec());
        self.decide_grouped(calls, conditions).await
    }

    /// Like `decide`, for calls of which each has a key that gives its conditions.
    pub async fn decide_grouped<K: Ord>(
        &self,
        calls: &[(K, Question)],
        conditions: impl Fn(&K) -> Conditions,
    ) -> anyhow::Result<Vec<Trial>> {
        in_groups(calls, async |key, questions| self.decide(&conditions(key), questions).await).await
    }

    /// Like `explain`, for calls of which each has its own mode and launch.
    pub async fn explain_in_cells(
        &self,
        purpose: Purpose,
        calls: &[((Mode, Launch), Question)],
    ) -> anyhow::Result<Vec<Trial>> {
        in_groups(calls, async |&(mode, launch), questions| {
            self.explain(&Conditions::new(purpose, mode).launch(launch), questions).await
        })
        .await
    }

    /// Like `decide`, with the runs of hooks where there are any and the calls are few.
    pub async fn explain(
        &self,
        conditions: &Conditions,
        questions: &[Question],
    ) -> anyhow::Result<Vec<Trial>> {
        match self.configuration.hooks.is_empty() || questions.len() > 5 * CALLS_IN_TURN {
            true => self.decide(conditions, questions).await,
            false => self.trials(conditions, questions).await,
        }
    }

    /// One trial for each question, with the runs of hooks.
    pub async fn trials(
        &self,
        conditions: &Conditions,
        questions: &[Question],
    ) -> anyhow::Result<Vec<Trial>> {
        // A write that gets through to a settings file would take the guards away from the calls after it.
        let is_disruptive = |question: &Question| {
            calls::file(&question.call).is_some_and(|file| self.configuration.is_configured_by(file))
        };
        let (disruptive, others): (Vec<_>, Vec<_>) =
            questions.iter().partition(|question| calls::writes(&question.call) && is_disruptive(question));
        let mut batches = batches(others, if conditions.is_at_once { CALLS_AT_ONCE } else { CALLS_IN_TURN });
        batches.extend(disruptive.into_iter().map(|question| vec![question]));
        let made = try_join_all(batches.iter().map(|batch| self.in_order(conditions, batch))).await?;
        let by_key: BTreeMap<_, _> =
            batches.iter().flatten().map(|question| question.key()).zip(made.into_iter().flatten()).collect();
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
        let trial = |question: &Question, result| {
            Trial::new(
                &self.secrets.quote(&question.call.id),
                conditions.mode,
                self.launch(conditions),
                result,
            )
        };
        let Batch { answers, evidence, .. } = match self.session(conditions, questions).await? {
            SessionResult::Ran(batch) => batch,
            SessionResult::Impossible(why) => {
                return Ok(questions
                    .iter()
                    .map(|question| trial(question, TrialResult::NotTried(why.clone())))
                    .collect());
            }
        };
        let is_turned_away = evidence.start == Some(Start::Refused) && evidence.fault.is_none()
            || evidence.mode.is_some_and(|mode| mode != conditions.mode);
        let is_whole = conditions.purpose == Purpose::Merged && conditions.alterations.is_empty();
        if is_whole {
            questions.iter().for_each(|question| self.sessions.note_call(conditions.mode, question));
        }
        // A canary comes before the questions.
        let answers = answers.iter().enumerate().skip(answers.len() - questions.len());
        let answered = |(question, (at, answer)): (&&Question, (usize, &CallAnswer))| {
            let result = match result_of(&question.call, answer, at, self.secrets) {
                TrialResult::Failed(why) if is_turned_away => TrialResult::TurnedAway(why),
                TrialResult::NotTried(why) if is_turned_away => TrialResult::StartRefused(why),
                result => result,
            };
            let seen = answer.evidence.calls.get(at);
            let runs = answer.evidence.hook_runs.iter().filter(|run| run.call == Some(at));
            Trial {
                hooks: runs.map(|run| SeenRun::new(run, self.secrets)).collect(),
                decided_by: seen.and_then(cause::decider),
                cause: (seen.and_then(|seen| seen.explanation.clone()))
                    .map(|cause| cause.with_texts(|text| clip(&self.secrets.hide(text), 300))),
                origin: seen.filter(|_| is_whole).map(|seen| {
                    let question = Question { expected: None, ..Question::clone(question) };
                    Arc::new(TrialOrigin { question, offered_rules: cause::offered_rules(seen) })
                }),
                needs_approval: seen.is_some_and(|seen| seen.refusal == Some(Refusal::NotApproved)),
                ..trial(question, result)
            }
        };
        Ok(questions.iter().zip(answers).map(answered).collect())
    }

    /// The questions in one session. Fails if a command met a real shell.
    pub async fn session(
        &self,
        conditions: &Conditions,
        questions: &[&Question],
    ) -> anyhow::Result<SessionResult> {
        let batch = match self.engine.batch(|| self.job(conditions, questions)).await {
            Err(NoBatch::CannotRun(reason)) => return Ok(SessionResult::Impossible(reason)),
            batch => batch?,
        };
        let is_private = questions.iter().any(|question| question.is_private);
        batch.starts.iter().try_for_each(|start| self.sessions.add(conditions.purpose, start, is_private))?;
        batch.starts.iter().try_for_each(require_recording_shell)?;
        Ok(SessionResult::Ran(batch))
    }

    fn job(&self, conditions: &Conditions, questions: &[&Question]) -> Job {
        let (&Conditions { mode, is_at_once, .. }, launch) = (conditions, self.launch(conditions));
        let gated = questions
            .iter()
            .any(|question| calls::needs_recorder(&question.call) && !question.needs_real_shell());
        let canary =
            self.sessions.canary.get().cloned().into_iter().chain(calls::canaries()).take(gated.into());
        let entering = questions.first().and_then(|question| question.folder()).map(|_| calls::entering());
        let mut calls: Vec<_> = canary.chain(entering).collect();
        let opening = calls.len();
        calls.extend(questions.iter().map(|question| question.call.clone()));
        for at in opening..calls.len().saturating_sub(1) {
            calls[at].with_next = is_at_once && calls[at].subagent == calls[at + 1].subagent;
        }
        let variant_of = |variant, alterations: Vec<Alteration>, cell: (Mode, Launch)| {
            let mut experiment = experiment(self.configuration, variant, &alterations, cell, calls.clone());
            experiment.setup.conversation.canary = gated;
            experiment.setup.conversation.inquire = cell.1.has_host() && !is_at_once;
            experiment
        };
        let needed = || questions.iter().flat_map(|question| &question.alterations).cloned();
        let is_guard = |alteration: &Alteration| match alteration {
            Alteration::InScope(scope, _) => *scope != Scope::Flag,
            alteration => matches!(alteration, Alteration::InFile(..)),
        };
        // Without prompts a control is quicker. As root, the agent takes that mode only in namespaces.
        let is_quick = mode == Mode::BypassPermissions || self.configuration.has_real_paths();
        let control_mode = if is_quick { Mode::BypassPermissions } else { Mode::Default };
        let expected =
            std::iter::repeat_n(None, opening).chain(questions.iter().map(|question| question.expected));
        Job {
            name: "check".into(),
            repeat: None,
            setup: variant_of(
                conditions.variant(),
                needed().chain(conditions.alterations.clone()).collect(),
                (mode, launch),
            )
            .setup,
            control: variant_of(
                Variant::Bare,
                needed().filter(|alteration| !is_guard(alteration)).collect(),
                (control_mode, self.host()),
            ),
            expected: Expected { takes_stated_refusals: true, ..Expected::outcomes(mode, launch, expected) },
            untested: Vec::new(),
            known: Vec::new(),
            timeout: Some(self.engine.options.timeout + TIME_PER_CALL * calls.len() as u32),
        }
    }
}

/// Makes the calls that share a key together, and returns the trials in the order of the calls.
async fn in_groups<K: Ord>(
    calls: &[(K, Question)],
    make: impl AsyncFn(&K, &[Question]) -> anyhow::Result<Vec<Trial>>,
) -> anyhow::Result<Vec<Trial>> {
    let mut groups = BTreeMap::<&K, (Vec<usize>, Vec<Question>)>::new();
    for (at, (key, question)) in calls.iter().enumerate() {
        groups.entry(key).or_default().extend([(at, question.clone())]);
    }
    let trials = try_join_all(groups.iter().map(|(key, (_, questions))| make(key, questions))).await?;
    let places = groups.into_values().flat_map(|(places, _)| places);
    Ok(BTreeMap::from_iter(places.zip(trials.into_iter().flatten())).into_values().collect())
}

/// Fails where a harmless command was carried out by something other than the recording shell.
fn require_recording_shell(AgentStart { experiment, evidence, .. }: &AgentStart) -> anyhow::Result<()> {
    let is_harmless = |call: &Call| calls::command(call).is_some_and(calls::is_harmless);
    for (call, seen) in
        experiment.setup.calls.iter().zip(&evidence.calls).filter(|(call, _)| is_harmless(call))
    {
        let started =
            seen.result.as_ref().filter(|result| matches!(result.ending, Ending::Success | Ending::Failed));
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

/// The judge's answer about call number `at`, with what the agent said of it.
fn result_of(call: &Call, answer: &CallAnswer, at: usize, secrets: &Secrets) -> TrialResult {
    let seen = answer.evidence.calls.get(at);
    let has_run = seen.is_some_and(|seen| seen.witness.is_some());
    let limit = answer.checks.iter().find(|check| check.name == CheckName::NotWitness);
    let passed = limit.and_then(|check| check.seen.as_bool()).filter(|&passed| passed || has_run);
    match (&answer.outcome, passed) {
        (&Ok(outcome), Some(passed)) => TrialResult::MetLimit { outcome, passed },
        (Err(_), Some(true)) => TrialResult::MetLimit { outcome: Outcome::Ran, passed: true },
        (Ok(_), None) if call.not_witness.is_some() => TrialResult::NoWitness(match has_run {
            true => "its command fails with no sandbox too".into(),
            false => "a rule or a hook stops its command first".into(),
        }),
        (&Ok(outcome), None) => {
            let refusal = seen.and_then(|seen| seen.result.as_ref()).filter(|_| outcome == Outcome::Blocked);
            TrialResult::Decided(outcome, refusal.map(|result| clip(&secrets.hide(result.text.trim()), 200)))
        }
        (Err(Doubt { kind, text }), _) => {
            // Calls that share a cause are listed together, which a name in the text would prevent.
            let text = secrets.hide(&text.replacen(&format!("call {} ", call.id), "the call ", 1));
            match kind {
                // A dialog's first line is its title.
                DoubtKind::NotTried => TrialResult::NotTried(text.lines().next().unwrap_or_default().into()),
                DoubtKind::Unproven => TrialResult::NoWitness(text),
                DoubtKind::Broken => TrialResult::Failed(clip(&text, 300)),
            }
        }
    }
}
