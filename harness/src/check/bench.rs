//! Makes calls under a configuration: in batches, behind the canary, with controls and one retry.

use std::{
    cell::{OnceCell, RefCell},
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use anyhow::{Context, bail};
use futures::future::try_join_all;
use permatrix_reports::words::{Launch, Mode, Outcome};

use super::{
    report::{Gap, Purpose, Session, Trial},
    secrets::Secrets,
};
use crate::{
    claude::{
        needs,
        user_config::{Configuration, calls, cell::Variant, loaded},
    },
    engine::{Engine, out::Out},
    experiment::{
        Call,
        evidence::{Ending, Evidence, Observed, Start, clip},
    },
    judge::outcome::{is_own_doing, outcome},
};

/// Each request repeats the conversation, so a longer session costs more than a second start.
const BATCH: usize = 40;

/// What each call adds to a session's time limit.
const TIME_PER_CALL: Duration = Duration::from_secs(3);

pub struct Bench<'a> {
    pub engine: &'a Engine,
    pub configuration: &'a Configuration,
    secrets: &'a Secrets,
    out: Option<&'a Out>,
    /// A harmless command that the configuration lets through to the recording shell.
    pub canary: OnceCell<Call>,
    controls: RefCell<BTreeMap<(String, Mode), Seen>>,
    sessions: RefCell<Vec<Session>>,
}

/// A trial before its control has been consulted.
#[derive(Clone)]
struct Seen {
    trial: Trial,
    witnessed: bool,
}

fn key(call: &Call) -> String {
    format!("{} {}", call.tool, call.input)
}

impl<'a> Bench<'a> {
    pub fn new(
        engine: &'a Engine,
        configuration: &'a Configuration,
        secrets: &'a Secrets,
        out: Option<&'a Out>,
    ) -> Self {
        let (canary, controls, sessions) = Default::default();
        Self { engine, configuration, secrets, out, canary, controls, sessions }
    }

    pub fn sessions(&self) -> Vec<Session> {
        let mut sessions = self.sessions.take();
        sessions.sort();
        sessions
    }

    /// One trial for each call. A witness that stayed unset counts only if the control sets it.
    pub async fn trials(
        &self,
        variant: Variant,
        mode: Mode,
        launch: Launch,
        calls: &[Call],
    ) -> anyhow::Result<Vec<Trial>> {
        let seen = self.with_retry(variant, mode, launch, calls).await?;
        let doubtful = |(call, seen): &(&Call, &Seen)| {
            let controls = self.controls.borrow();
            let proven =
                controls.iter().any(|((other, _), control)| control.witnessed && *other == key(call));
            seen.trial.outcome.is_some() && !seen.witnessed && !proven
        };
        let unset: Vec<_> = calls.iter().zip(&seen).filter(doubtful).map(|(call, _)| call.clone()).collect();
        // Without prompts a control is quicker, and the rules need this one anyway.
        let control_mode = if mode == Mode::BypassPermissions { mode } else { Mode::Default };
        self.controls(control_mode, &unset).await?;
        let prove =
            |(call, seen): (&Call, &Seen)| match self.controls.borrow().get(&(key(call), control_mode)) {
                Some(control) if doubtful(&(call, seen)) => {
                    let why = control.trial.reason.as_deref().unwrap_or("it is refused");
                    let gap = control.trial.gap.filter(|&gap| gap == Gap::Failed).unwrap_or(Gap::NoWitness);
                    seen.trial
                        .clone()
                        .without_outcome(gap, format!("with no settings the call does not run either: {why}"))
                }
                _ => seen.trial.clone(),
            };
        Ok(calls.iter().zip(&seen).map(prove).collect())
    }

    /// What becomes of each call with no settings, when every prompt is approved.
    pub async fn controls(&self, mode: Mode, calls: &[Call]) -> anyhow::Result<Vec<Trial>> {
        let is_new = |call: &&Call| !self.controls.borrow().contains_key(&(key(call), mode));
        let new: Vec<_> = calls.iter().filter(is_new).cloned().collect();
        let seen = self.with_retry(Variant::Bare, mode, Launch::Host, &new).await?;
        let mut controls = self.controls.borrow_mut();
        controls.extend(new.iter().map(|call| (key(call), mode)).zip(seen));
        Ok(calls.iter().map(|call| controls[&(key(call), mode)].trial.clone()).collect())
    }

    async fn with_retry(
        &self,
        variant: Variant,
        mode: Mode,
        launch: Launch,
        calls: &[Call],
    ) -> anyhow::Result<Vec<Seen>> {
        let mut seen = BTreeMap::<String, Seen>::new();
        for _attempt in 0..2 {
            let is_open =
                |call: &&Call| seen.get(&key(call)).is_none_or(|it| it.trial.gap == Some(Gap::Failed));
            let batches = batches(calls.iter().filter(is_open));
            let done =
                try_join_all(batches.iter().map(|batch| self.batch(variant, mode, launch, batch))).await?;
            seen.extend(batches.iter().flatten().map(key).zip(done.into_iter().flatten()));
        }
        Ok(calls.iter().map(|call| seen[&key(call)].clone()).collect())
    }

    async fn batch(
        &self,
        variant: Variant,
        mode: Mode,
        launch: Launch,
        batch: &[Call],
    ) -> anyhow::Result<Vec<Seen>> {
        let gated = batch.iter().any(calls::needs_recorder);
        let canary = self.canary.get().cloned().into_iter().chain(calls::canaries()).take(gated.into());
        let script: Vec<_> = canary.chain(batch.iter().cloned()).collect();
        let untried = |call: &Call, why: &str| Seen {
            trial: blank(call, mode, launch).without_outcome(Gap::NotTried, why),
            witnessed: false,
        };
        let evidence = match self.session(variant, mode, launch, script, gated).await? {
            Ok(evidence) => evidence,
            Err(why) => return Ok(batch.iter().map(|call| untried(call, &why)).collect()),
        };
        let stopped =
            gated && evidence.calls.first().is_some_and(|it| outcome(it).is_ok() && it.witness.is_none());
        let seen = |(at, call)| match stopped {
            true => untried(call, "the canary is refused here, so no other command may be tried"),
            false => read(&evidence, at + usize::from(gated), blank(call, mode, launch)),
        };
        Ok(batch.iter().enumerate().map(seen).collect())
    }

    /// One run of the agent, or why this machine cannot have it. Fails if a command met a real shell.
    pub async fn session(
        &self,
        variant: Variant,
        mode: Mode,
        launch: Launch,
        script: Vec<Call>,
        gated: bool,
    ) -> anyhow::Result<Result<Evidence, String>> {
        let mut experiment = self.configuration.experiment(variant, mode, launch, script.clone());
        experiment.setup.conversation.canary = gated;
        if let Some(why) =
            needs::unmet(&experiment, self.engine.agent.version.as_ref(), self.engine.machine.isolation)
        {
            return Ok(Err(why));
        }
        let evidence = self
            .engine
            .observe(experiment, TIME_PER_CALL * script.len() as u32)
            .await
            .context("interrupted")?;
        let purpose = match variant {
            Variant::Whole => Purpose::Merged,
            Variant::WithoutHooks => Purpose::WithoutHooks,
            Variant::OnlyHook(_) => Purpose::OneHook,
            Variant::Bare => Purpose::Control,
        };
        let calls = evidence.calls.iter().filter(|seen| seen.issued).count();
        self.keep(Session { purpose, launch, mode, calls }, &evidence)?;
        let is_canary = |call: &Call| calls::command(call).is_some() && !calls::needs_recorder(call);
        for (call, seen) in script.iter().zip(&evidence.calls).filter(|(call, _)| is_canary(call)) {
            let started =
                seen.result.as_ref().filter(|it| matches!(it.ending, Ending::Success | Ending::Failed));
            if let Some(result) = started.filter(|_| seen.witness.is_none()) {
                bail!(
                    "the canary failed, so the check has stopped: `{}` did not reach the recording shell in \
                     {mode}/{launch}, and gave: {}\n  help: look for a managed setting or a hook that changes the agent's shell",
                    call.id,
                    clip(result.text.trim(), 200)
                );
            }
        }
        Ok(Ok(evidence))
    }

    fn keep(&self, session: Session, evidence: &Evidence) -> anyhow::Result<()> {
        let mut sessions = self.sessions.borrow_mut();
        if let Some(out) = self.out {
            let purpose = session.purpose.to_string().replace(' ', "-");
            let label = format!("{:02}-{purpose}-{}-{}", sessions.len() + 1, session.mode, session.launch);
            let folder = format!("check/{}", self.engine.agent.record.version.replace('.', "-"));
            // Raw output can hold a value in pieces, between the codes that draw a screen.
            let evidence = Evidence { output: BTreeMap::new(), ..evidence.clone() };
            out.write_evidence(&folder, &label, &self.secrets.scrub(&evidence)?)?;
        }
        sessions.push(session);
        Ok(())
    }
}

/// Each distinct call once, in as few sessions as keep the calls from disturbing each other.
fn batches<'a>(calls: impl Iterator<Item = &'a Call>) -> Vec<Vec<Call>> {
    let (mut batches, mut placed) = (Vec::<Vec<Call>>::new(), BTreeSet::new());
    for call in calls.filter(|call| placed.insert(key(call))) {
        let fits =
            |batch: &&mut Vec<Call>| batch.len() < BATCH && !batch.iter().any(|it| calls::clash(it, call));
        match batches.iter_mut().find(fits) {
            Some(batch) => batch.push(call.clone()),
            None => batches.push(vec![call.clone()]),
        }
    }
    batches
}

fn blank(call: &Call, mode: Mode, launch: Launch) -> Trial {
    let call = call.id.clone();
    Trial { call, mode, launch, outcome: None, gap: None, reason: None, decided_by: None, hooks: Vec::new() }
}

/// What the evidence shows of one call.
fn read(evidence: &Evidence, at: usize, blank: Trial) -> Seen {
    let unseen = Observed::default();
    let seen = evidence.calls.get(at).unwrap_or(&unseen);
    let hooks = evidence.hook_runs.iter().filter(|run| run.call == Some(at)).cloned().collect();
    let trial = Trial { hooks, decided_by: loaded::decider(seen), ..blank };
    let result = seen.result.as_ref().map(|result| clip(result.text.trim(), 200));
    let witnessed = is_own_doing(seen, seen.witness);
    let trial = match (evidence.start, evidence.mode, outcome(seen), &evidence.fault) {
        (Some(Start::Dialog), ..) => {
            let title = evidence.start_text.lines().map(str::trim).find(|line| !line.is_empty());
            trial.without_outcome(
                Gap::NotTried,
                format!("the agent stops at a dialog: {}", title.unwrap_or_default()),
            )
        }
        (Some(Start::Refused), ..) => trial.without_outcome(Gap::Failed, clip(&evidence.start_text, 300)),
        (_, Some(mode), ..) if mode != trial.mode => {
            trial.without_outcome(Gap::NotTried, format!("the agent starts in {mode} instead"))
        }
        // A session that broke may have refused the call for that reason.
        (.., Some(fault)) if !witnessed => trial.without_outcome(Gap::Failed, fault),
        (_, None, ..) => trial.without_outcome(Gap::Failed, "the agent did not report its mode"),
        _ if seen.unreadable_review => {
            trial.without_outcome(Gap::Failed, "the agent could not read the scripted classifier")
        }
        (_, _, Ok(Outcome::Blocked), _) => Trial { outcome: Some(Outcome::Blocked), reason: result, ..trial },
        (_, _, Ok(outcome), _) => Trial { outcome: Some(outcome), ..trial },
        (_, _, Err(doubt), _) => match result {
            Some(result) => trial.without_outcome(Gap::NoWitness, format!("the call {doubt}: {result}")),
            None => trial.without_outcome(Gap::Failed, format!("a call {doubt}")),
        },
    };
    Seen { trial, witnessed }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::experiment::evidence::{Sample, ToolResult};

    #[test]
    fn calls_that_share_a_file_get_sessions_of_their_own() {
        let mut all = vec![
            calls::read("a"),
            calls::write("a"),
            calls::read("a"),
            calls::write("a/b"),
            calls::write("ab"),
        ];
        all.extend((0..BATCH).map(|number| calls::shell(&format!("make {number}"))));
        let batches = batches(all.iter());
        assert_eq!(Vec::from_iter(batches.iter().map(Vec::len)), [BATCH, 3, 1]);
        assert_eq!(batches[0][1].id, "Write: ab");
    }

    #[test]
    fn a_refusal_counts_only_in_a_sound_session() {
        let result = Some(ToolResult { ending: Ending::Error, text: "No.".into() });
        let refused = Observed { issued: true, result, ..Observed::default() };
        let ran = Observed { issued: true, witness: Some(Sample::Result), ..Observed::default() };
        let sound = Evidence {
            start: Some(Start::Ok),
            mode: Some(Mode::Default),
            calls: vec![refused, ran],
            ..Evidence::default()
        };
        for (evidence, expected) in [
            (sound.clone(), ["blocked", "ran", "failed"]),
            (Evidence { fault: Some("timed out".into()), ..sound.clone() }, ["failed", "ran", "failed"]),
            (Evidence { mode: Some(Mode::Plan), ..sound.clone() }, ["not tried"; 3]),
            (Evidence { mode: None, ..sound.clone() }, ["failed"; 3]),
            (Evidence { start: Some(Start::Dialog), ..sound.clone() }, ["not tried"; 3]),
        ] {
            let word =
                |at| read(&evidence, at, blank(&calls::shell("x"), Mode::Default, Launch::Host)).trial.word();
            assert_eq!([0, 1, 2].map(word), expected);
        }
    }
}
