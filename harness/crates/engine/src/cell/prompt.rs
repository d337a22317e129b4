//! Watching one prompt and answering it, without racing the hooks that may answer it first.

use std::time::{Duration, Instant};

use permatrix_reports::words::Prompt;
use permatrix_scenario::experiment::{
    Answer, Channel,
    evidence::{MAX_TEXT, Sample, clip},
};

use super::{script::StepState, session::Session, stage::Stage};

/// A probe that has not started this long after the prompt did not fire.
const PROBE_START: Duration = Duration::from_secs(5);

/// A prompt that is out of sight for less than this is only being redrawn.
const REDRAW: Duration = Duration::from_secs(1);

struct Watch<'a> {
    stage: &'a Stage,
    session: &'a mut dyn Session,
    step: usize,
    shown: Instant,
    last_seen: Instant,
}

/// Returns false where the prompt is left open, which ends the cell.
pub async fn attend(stage: &Stage, session: &mut dyn Session, step: usize) -> anyhow::Result<bool> {
    let call = stage.shared.lock().script.steps[step].call.clone();
    let mut watch = Watch { stage, session, step, shown: Instant::now(), last_seen: Instant::now() };
    stage.shared.lock().note(Some(step), "a prompt shows");
    let probes = watch.answering_probes();
    if !call.answer_at_once && !watch.outlasts_hooks(&probes).await? {
        watch.close(Prompt::Withdrawn);
        return Ok(true);
    }
    if call.read_status {
        let status = watch.session.status().await?;
        stage.shared.lock().script.steps[step].seen.status = status;
    }
    stage.shared.pause(call.hold);
    let held = Instant::now();
    watch.keep_screen();
    if !watch.stays_until(|_| held.elapsed() >= call.hold).await? {
        watch.close(Prompt::Expired);
        return Ok(true);
    }
    watch.session.approach()?;
    if !watch.stays_until(|watch| watch.session.can_answer(watch.step)).await? {
        watch.close(if call.hold.is_zero() { Prompt::Withdrawn } else { Prompt::Expired });
        watch.session.leave();
        return Ok(true);
    }
    watch.keep_screen();
    stage.shared.lock().sample(step, Sample::BeforeAnswer);
    let offered = if call.answer == Answer::None { None } else { watch.session.offered(step, &call)? };
    let Some(answer) = offered else {
        stage.shared.lock().script.steps[step].seen.answer_missing = call.answer != Answer::None;
        watch.close(Prompt::Pending);
        return Ok(false);
    };
    watch.close(Prompt::Answered);
    {
        let mut state = stage.shared.lock();
        state.script.steps[step].seen.answer = Some(answer);
        state.script.turn.closed |= !answer.approves();
        state.note(Some(step), format!("the answer is {}", call.written_answer()));
    }
    session.answer(step, &call).await?;
    Ok(true)
}

impl Watch<'_> {
    /// The probes that could answer the prompt. Notes whether the prompt has come before they ended.
    fn answering_probes(&self) -> Vec<usize> {
        let mut state = self.stage.shared.lock();
        let tool = &state.script.steps[self.step].call.tool;
        let probes: Vec<_> = (0..state.probes.len())
            .filter(|&at| self.stage.profile.probe_may_answer(&state.probes[at], tool))
            .collect();
        let ended = |&probe: &usize| {
            state
                .log
                .evidence
                .firings
                .iter()
                .any(|f| f.probe == probe && f.call == Some(self.step) && f.ended)
        };
        state.script.steps[self.step].seen.raced_hook = !probes.iter().all(ended);
        probes
    }

    /// Waits for each hook that could answer the prompt, and then for the agent to act on what they said.
    async fn outlasts_hooks(&mut self, expected: &[usize]) -> anyhow::Result<bool> {
        let (step, stage) = (self.step, self.stage);
        let said_all = |watch: &Self| {
            let state = stage.shared.lock();
            expected.iter().all(|&probe| {
                let mut firings =
                    state.log.evidence.firings.iter().filter(|f| f.probe == probe && f.call == Some(step));
                firings.next_back().map_or(watch.shown.elapsed() > PROBE_START, |firing| firing.ended)
            })
        };
        if !self.stays_until(said_all).await? {
            return Ok(false);
        }
        let hooked = !expected.is_empty() || stage.profile.other_hook_may_answer(stage.setup());
        self.session.begin_settling(hooked);
        self.stays_until(|watch| watch.session.has_settled()).await
    }

    /// Returns false where the prompt goes away first.
    async fn stays_until(&mut self, done: impl Fn(&Self) -> bool) -> anyhow::Result<bool> {
        loop {
            self.session.refresh()?;
            if self.stage.shared.lock().script.steps[self.step].progress == StepState::Done {
                return Ok(false);
            }
            if self.session.is_prompting(self.step) {
                self.last_seen = Instant::now();
                if done(self) {
                    return Ok(true);
                }
            } else if self.last_seen.elapsed() > REDRAW {
                return Ok(false);
            }
            self.stage.shared.tick().await?;
        }
    }

    fn keep_screen(&self) {
        if let Some(screen) = self.session.screen(self.step) {
            let step = &mut self.stage.shared.lock().script.steps[self.step];
            step.seen.screen = Some(clip(&screen, MAX_TEXT));
            step.search(Channel::Prompt, || screen);
        }
    }

    fn close(&self, prompt: Prompt) {
        let mut state = self.stage.shared.lock();
        let seen = &mut state.script.steps[self.step].seen;
        // A person was asked, whatever becomes of a later prompt for the same call.
        if matches!(prompt, Prompt::Withdrawn | Prompt::Expired) && seen.answer.is_some()
            || prompt == Prompt::Withdrawn && seen.prompt != Prompt::None
        {
            return;
        }
        seen.prompt = prompt;
        seen.waited = Some(self.shown.elapsed().as_millis() as f64 / 1000.0);
        state.note(Some(self.step), format!("the prompt is {prompt}"));
    }
}
