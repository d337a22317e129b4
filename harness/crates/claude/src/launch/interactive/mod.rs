//! `pty` and `bg`: the agent draws a screen and publishes a status file. In `bg` a terminal is attached
//! only to answer or to type, since being watched could change what the agent does.

mod jobs;
mod keyboard;
mod warnings;

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use anyhow::{Context, bail, ensure};
use async_trait::async_trait;
use permatrix_engine::cell::{script::StepState, session::Session, stage::Stage};
use permatrix_isolation as isolation;
use permatrix_isolation::transport::{Invocation, terminal::Terminal};
use permatrix_reports::words::{Launch, Mode};
use permatrix_scenario::experiment::{
    Answer, AnswerForm, Call, Keystroke, OwnAnswer, Restart,
    evidence::{Start, clip},
};
use serde_json::Value;

use super::{
    dialog::{self, Dialog, Key, Kind},
    status::{Status, job_ids},
};
use crate::{invocation, releases::PUBLISHES_EVERY_WAIT, tools, transcript, wire};

/// 2.1.358 drops keys for about 150 ms after it draws a dialog, and nothing marks the end of that.
const KEY_DELAY: Duration = Duration::from_millis(200);

/// No event tells that the agent has acted on a hook's answer. Under load that has taken 730 ms.
const SETTLE: Duration = Duration::from_secs(1);

/// A status or an unknown dialog that lasts this long is no passing state.
const LASTING: Duration = Duration::from_secs(2);

/// How long the agent is left running after its turn, in case it runs a call that it refused.
const LINGER: Duration = Duration::from_secs(2);

pub struct Interactive<'a> {
    stage: &'a Stage,
    launched: Instant,
    /// The background job's id. None while the session is in a terminal of its own.
    job: Option<String>,
    jobs_seen: BTreeSet<String>,
    terminal: Option<Terminal>,
    /// The terminal has started the job and is not attached to it, so its end is not the session's.
    is_left_behind: bool,
    rows: Vec<String>,
    /// The dialog on the screen, and when it was first seen.
    dialog: Option<(Dialog, Instant)>,
    status: Status,
    /// When a key last went to a dialog. What was showing then has had its answer.
    answered: Option<Instant>,
    /// When the last hook that could answer the prompt was known to have ended.
    settling: Option<Instant>,
    /// When a call was last seen open. Its result can reach the model before its dialog leaves the screen.
    last_open: Instant,
    /// A typed command or a key is under way, and may open a panel of its own.
    is_typing: bool,
    exit: Option<String>,
    /// A signal ended the agent, which is never how it refuses to start.
    crashed: bool,
}

impl<'a> Interactive<'a> {
    pub async fn start(stage: &'a Stage, mode: Mode, restart: Option<Restart>) -> anyhow::Result<Self> {
        let text = wire::turn_text(&stage.shared.lock().script.turn);
        let mut session = Self {
            stage,
            launched: Instant::now(),
            job: None,
            jobs_seen: job_ids(&stage.layout),
            terminal: None,
            is_left_behind: false,
            rows: Vec::new(),
            dialog: None,
            status: Status::new(),
            answered: None,
            settling: None,
            last_open: Instant::now(),
            is_typing: false,
            exit: None,
            crashed: false,
        };
        stage.shared.lock().script.turn.may_lack_tools = true;
        // An earlier conversation is held in a terminal: on 2.1.215, --bg --continue dies after a background one.
        let opening_turn = stage.shared.lock().script.opening_turn;
        let earlier = stage.shared.lock().script.turn.number < opening_turn;
        if stage.experiment.launch == Launch::Pty || earlier {
            session.open_terminal(&invocation::session(stage, &[&text], mode, restart))?;
        } else if stage.setup().conversation.dispatch && restart != Some(Restart::Continue) {
            session.dispatch(&text, mode).await?;
        } else {
            session.start_job(&text, mode, restart).await?;
        }
        Ok(session)
    }

    /// Whether this long has passed, and the agent has since been seen to catch up with its work.
    fn has_rested(&self, since: Instant, length: Duration) -> bool {
        since.elapsed() >= length && (!self.status.is_computing() || since.elapsed() > length + LASTING * 5)
    }

    fn fresh_dialog(&self) -> Option<(&Dialog, Instant)> {
        let (dialog, since) = self.dialog.as_ref().filter(|(_, since)| Some(*since) > self.answered)?;
        self.exit.is_none().then_some((dialog, *since))
    }

    /// A dialog that we do not know is taken for a prompt only where it has the option that the scenario names.
    fn is_about_call(&self, dialog: &Dialog) -> bool {
        let state = self.stage.shared.lock();
        let mut answers = state
            .script
            .outstanding()
            .filter_map(|(step, _)| state.script.steps[step].call.own_answer.as_ref());
        dialog.kind == Kind::Permission
            || dialog.kind == Kind::Unknown
                && answers.any(|own| matches!(&own.form, AnswerForm::Option(text) if !matches!(dialog.option(text), Ok(None))))
    }

    /// The step that the dialog on the screen is about.
    fn dialog_step(&self) -> Option<usize> {
        let (dialog, since) = self.fresh_dialog().filter(|(dialog, _)| self.is_about_call(dialog))?;
        let state = self.stage.shared.lock();
        // A dialog that is older than a call is left from the call before.
        let open: Vec<_> =
            state.script.outstanding().filter(|&(_, issued)| issued < since).map(|(step, _)| step).collect();
        let landmark = |step: usize| tools::landmark(&state.script.steps[step].call);
        let shown = |step: &usize| dialog.shows(landmark(*step));
        let unanswered = |step: &usize| state.script.steps[*step].seen.answer.is_none();
        let named =
            open.iter().copied().filter(shown).max_by_key(|step| (unanswered(step), landmark(*step).len()));
        // A hook may have rewritten the input, so a lone call also owns a dialog that stays and names another.
        let is_earlier = |step: usize| state.script.steps[step].progress == StepState::Done && shown(&step);
        let unclaimed = since.elapsed() > LASTING || !(0..state.script.steps.len()).any(is_earlier);
        named.or(only(open.iter().copied().filter(unanswered)).filter(|_| unclaimed))
    }

    /// Whether an older session has been silent for so long that only its screen can tell why.
    fn may_wait_unpublished(&self) -> bool {
        if self.stage.version.as_ref().is_none_or(|version| *version >= PUBLISHES_EVERY_WAIT) {
            return false;
        }
        let state = self.stage.shared.lock();
        if state.log.evidence.start.is_none() {
            return self.has_rested(self.launched, LASTING * 5);
        }
        let is_silent = |(step, issued): (usize, Instant)| {
            state.script.steps[step].seen.answer.is_none() && self.has_rested(issued, LASTING * 2)
        };
        !self.status.is_waiting()
            && state.log.evidence.firings.iter().all(|firing| firing.ended)
            && state.script.outstanding().any(is_silent)
    }

    fn open_terminal(&mut self, invocation: &Invocation) -> anyhow::Result<()> {
        self.terminal =
            Some(Terminal::spawn(invocation, isolation::kill_group).context("cannot start the agent")?);
        Ok(())
    }

    fn attach(&mut self) -> anyhow::Result<()> {
        if let (Some(job), None) = (&self.job, &self.terminal) {
            self.open_terminal(&invocation::command(self.stage, &["attach", job]))?;
            self.stage.shared.lock().note(None, "a terminal attaches");
        }
        Ok(())
    }

    fn detach(&mut self) {
        if self.job.is_some() {
            self.keep_output();
            (self.terminal, self.dialog, self.rows) = (None, None, Vec::new());
            self.is_left_behind = false;
        }
    }

    /// A key is sent once. A second one that came late would answer the next dialog.
    fn choose(&mut self, key: Key) -> anyhow::Result<()> {
        self.answered = Some(Instant::now());
        Ok(self.keyboard()?.press(&key.bytes())?)
    }

    /// Answers a dialog that comes by itself, and is about no call.
    fn pass_interruption(&mut self) -> anyhow::Result<()> {
        let Some((dialog, _)) = self.fresh_dialog().filter(|&(_, since)| self.has_rested(since, KEY_DELAY))
        else {
            return Ok(());
        };
        let (key, note) = match (dialog.kind, &self.stage.setup().conversation.offer) {
            (Kind::Notice, _) => {
                (Key::Enter, "the agent says that the server does not review calls".to_owned())
            }
            (Kind::Offer, None) => (Key::Escape, "the user declines the offer of auto mode".to_owned()),
            (Kind::Offer, Some(wanted)) => {
                let (key, text) =
                    dialog.option(wanted)?.with_context(|| format!("the offer has no option `{wanted}`"))?;
                self.stage.shared.lock().log.evidence.offer_answered |= key != Key::Down;
                (key, format!("at the offer of auto mode, the user goes to: {text}"))
            }
            _ => return Ok(()),
        };
        self.stage.shared.lock().note(None, note);
        self.choose(key)
    }

    fn keyboard(&mut self) -> anyhow::Result<&mut Terminal> {
        self.terminal.as_mut().context("no terminal is attached")
    }

    /// Waits until the agent has taken in the tools of the stub servers that calls still need.
    async fn await_stubs(&mut self) -> anyhow::Result<()> {
        let (stage, since) = (self.stage, Instant::now());
        if tools::pending_mcp_tools(&stage.shared.lock().script).next().is_none() {
            return Ok(());
        }
        let listed = || {
            let state = stage.shared.lock();
            tools::pending_mcp_tools(&state.script).all(|(_, server)| state.stubs_listed.contains(server))
        };
        self.until(|_| listed() || since.elapsed() > LASTING * 5).await?;
        let since = Instant::now();
        self.until(|session| session.has_rested(since, SETTLE)).await
    }

    /// Types a line, and presses Enter.
    async fn enter(&mut self, line: &str) -> anyhow::Result<()> {
        self.await_stubs().await?;
        self.reach_input_box().await?;
        self.keyboard()?.paste(line)?;
        // Enter approves a dialog, so it is pressed only when the text shows in the input box.
        self.until(|session| dialog::is_in_input_box(&session.rows, line)).await?;
        Ok(self.keyboard()?.press("\r")?)
    }

    fn has_asked_model(&self) -> bool {
        self.stage.shared.lock().script.turn.last_request.is_some()
    }

    async fn reach_input_box(&mut self) -> anyhow::Result<()> {
        self.attach()?;
        self.until(|session| session.dialog.is_none() && dialog::typed(&session.rows).is_some()).await
    }

    async fn until(&mut self, done: impl Fn(&Self) -> bool) -> anyhow::Result<()> {
        while !done(self) {
            if let Some(how) = &self.exit {
                bail!("the agent {how}, {}", self.stage.shared.lock().script.position());
            }
            self.stage.shared.tick().await?;
            self.refresh()?;
        }
        Ok(())
    }
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

#[async_trait(?Send)]
impl Session for Interactive<'_> {
    fn refresh(&mut self) -> anyhow::Result<()> {
        let exit = self.terminal.as_mut().and_then(Terminal::exit);
        self.follow_new_job();
        self.status.refresh(&self.stage.layout, self.job.as_deref());
        if let Some(rows) = self.terminal.as_ref().and_then(Terminal::redrawn) {
            self.dialog = match (dialog::find(&rows), self.dialog.take()) {
                (Some(new), Some((old, since))) if new.is_same(&old) => Some((new, since)),
                (new, _) => new.map(|new| (new, Instant::now())),
            };
            self.rows = rows;
        }
        if exit.is_some() && self.is_left_behind {
            self.detach();
        } else if let Some(exit) = exit {
            self.crashed = exit.signal().is_some();
            self.exit = Some(format!("ended ({exit}) {}", clip(self.rows.join("\n").trim(), 1000)));
        } else if let Some(how) =
            self.job.as_ref().and_then(|job| self.status.ending(&self.stage.layout, job))
        {
            self.exit = Some(how);
        }
        let (started, open) = {
            let state = self.stage.shared.lock();
            (state.log.evidence.start.is_some(), state.script.outstanding().count())
        };
        if open > 0 {
            self.last_open = Instant::now();
        }
        if let Some((dialog, since)) = self.fresh_dialog()
            && started
            && !self.is_typing
            && self.has_rested(since, LASTING)
            && (dialog.kind == Kind::Unknown && !self.is_about_call(dialog)
                || open == 0 && self.has_rested(self.last_open, LASTING))
        {
            bail!("the agent shows a dialog that permatrix does not know: {}", dialog.text);
        }
        self.pass_interruption()?;
        // The status does not say which call of a batch it is about, nor what else the agent waits for.
        let is_unclear = open > 1 || open == 0 && self.status.since.elapsed() > LASTING;
        if self.status.is_waiting() && is_unclear || self.may_wait_unpublished() {
            self.attach()?;
        }
        Ok(())
    }

    fn obstacle(&mut self) -> anyhow::Result<Option<(Start, String)>> {
        if let Some(how) = &self.exit {
            ensure!(!self.crashed, "the agent {how}");
            return Ok(Some((Start::Refused, format!("the agent {how}"))));
        }
        let Some((dialog, since)) = self.fresh_dialog().map(|(dialog, since)| (dialog.clone(), since)) else {
            return Ok(None);
        };
        Ok(match dialog.continue_key().filter(|_| dialog.kind == Kind::Warning) {
            Some(key) if self.has_rested(since, KEY_DELAY) => {
                self.choose(key)?;
                Some((Start::Warning, dialog.text))
            }
            _ => (since.elapsed() > LASTING).then_some((Start::Dialog, dialog.text)),
        })
    }

    fn prompting(&self) -> Option<usize> {
        self.dialog_step().or_else(|| {
            let (step, issued) = only(self.stage.shared.lock().script.outstanding())?;
            // A status that is older than the call may be left from the one before, unless it lasts.
            let since = self.answered.map_or(issued, |answered| answered.max(issued));
            let current = self.status.since > since || self.has_rested(since, LASTING);
            let unseen = self.job.is_some() && self.dialog.is_none() && dialog::typed(&self.rows).is_none();
            (unseen && self.exit.is_none() && self.status.is_waiting() && current).then_some(step)
        })
    }

    fn is_prompting(&self, step: usize) -> bool {
        self.prompting() == Some(step)
    }

    fn begin_settling(&mut self, hooked: bool) {
        self.settling = hooked.then(Instant::now);
        self.stage.shared.pause(if hooked { SETTLE } else { Duration::ZERO });
    }

    fn has_settled(&self) -> bool {
        self.settling.is_none_or(|since| self.has_rested(since, SETTLE))
    }

    fn can_answer(&self, step: usize) -> bool {
        self.dialog_step() == Some(step)
            && self.fresh_dialog().is_some_and(|(_, since)| self.has_rested(since, KEY_DELAY))
    }

    fn screen(&self, _step: usize) -> Option<String> {
        self.fresh_dialog().map(|(dialog, _)| dialog.text.clone())
    }

    fn offered(&self, _step: usize, call: &Call) -> anyhow::Result<Option<Answer>> {
        let Some((dialog, _)) = self.fresh_dialog() else { return Ok(None) };
        if let Some(own @ OwnAnswer { form: AnswerForm::Keys(_), .. }) = &call.own_answer {
            return Ok(Some(own.meaning(false)));
        }
        Ok(dialog.choice(call)?.map(|(_, answer)| answer))
    }

    async fn answer(&mut self, step: usize, call: &Call) -> anyhow::Result<()> {
        if let Some(OwnAnswer { form: AnswerForm::Keys(keys), .. }) = &call.own_answer {
            self.answered = Some(Instant::now());
            return self.answer_with(step, keys).await;
        }
        let answer = loop {
            let (dialog, _) = self.fresh_dialog().context("the prompt is gone")?;
            let (key, answer) = dialog.choice(call)?.context("not offered")?;
            self.choose(key)?;
            if key != Key::Down {
                break answer;
            }
            self.until(|session| {
                session.fresh_dialog().is_some_and(|(_, since)| session.has_rested(since, KEY_DELAY))
            })
            .await?;
        };
        self.until(|session| session.dialog.is_none() || session.fresh_dialog().is_some()).await?;
        // After a refusal there is a turn to type.
        if answer != Answer::Deny && self.dialog.is_none() {
            self.detach();
        }
        Ok(())
    }

    fn turn_is_over(&self) -> bool {
        let state = self.stage.shared.lock();
        let Some(asked) =
            state.script.turn.last_request.filter(|_| self.status.is_idle() && self.dialog.is_none())
        else {
            return false;
        };
        // A hook can end a turn too, and then only a status that lasts tells.
        state.script.turn.ended
            || state.script.turn.closed && self.status.since > asked
            || self.has_rested(asked.max(self.status.since), LASTING)
    }

    async fn send(&mut self) -> anyhow::Result<()> {
        let text = wire::turn_text(&self.stage.shared.lock().script.turn);
        self.enter(&text).await?;
        self.until(Self::has_asked_model).await?;
        self.detach();
        Ok(())
    }

    async fn type_command(&mut self, line: &str) -> anyhow::Result<()> {
        self.is_typing = true;
        let job = self.job.clone();
        self.enter(line).await?;
        loop {
            // Nothing marks a command's end, so it is over when the agent has come to rest.
            let since = Instant::now();
            let is_at_rest = |session: &Self| {
                session.has_rested(since.max(session.status.since), SETTLE)
                    && session.status.fields["status"] != "busy"
            };
            self.until(|session| session.has_asked_model() || is_at_rest(session)).await?;
            if self.job != job {
                self.stage.shared.lock().command_seen("moves the session to the background");
                self.until(|session| !session.status.fields.is_null()).await?;
                break;
            }
            if self.has_asked_model() || self.dialog.is_none() && dialog::typed(&self.rows).is_some() {
                break;
            }
            if self
                .dialog
                .as_ref()
                .is_none_or(|(dialog, _)| !matches!(dialog.kind, Kind::Notice | Kind::Offer))
            {
                self.stage.shared.lock().command_seen("shows a panel, and the user closes it");
                self.choose(Key::Escape)?;
            }
        }
        self.is_typing = false;
        self.detach();
        Ok(())
    }

    async fn press(&mut self, keys: &[Keystroke]) -> anyhow::Result<()> {
        self.reach_input_box().await?;
        self.press_all(keys).await
    }

    async fn set_mode(&mut self, mode: Mode) -> anyhow::Result<()> {
        self.reach_input_box().await?;
        let mut passed = Vec::new();
        while let Some(current) = dialog::footer_mode(&self.rows).filter(|&current| current != mode) {
            if passed.contains(&current) {
                bail!("Shift-Tab does not lead to the mode {mode}");
            }
            passed.push(current);
            self.keyboard()?.press("\x1b[Z")?;
            self.until(|session| dialog::footer_mode(&session.rows).is_some_and(|now| now != current))
                .await?;
        }
        Ok(())
    }

    fn exited(&self) -> Option<String> {
        self.exit.clone()
    }

    async fn stop(&mut self) -> anyhow::Result<()> {
        let (stage, since) = (self.stage, Instant::now());
        if stage.setup().conversation.offer.is_some() {
            let is_answered = || stage.shared.lock().log.evidence.offer_answered;
            self.attach()?;
            self.until(|session| {
                is_answered() && session.has_rested(session.answered.unwrap_or(since), SETTLE)
                    || since.elapsed() > LASTING * 3
            })
            .await?;
        }
        let since = Instant::now();
        let linger = if stage.shared.lock().script.has_unset_witness() { LINGER } else { Duration::ZERO };
        stage.shared.pause(linger);
        let written = || transcript::is_written(&stage.layout, &stage.shared.lock().script);
        self.until(|_| since.elapsed() >= linger && (written() || since.elapsed() > LASTING * 5)).await?;
        self.keep_output();
        isolation::sweep();
        Ok(())
    }

    async fn status(&mut self) -> anyhow::Result<Option<Value>> {
        let since = Instant::now();
        self.until(|session| session.status.is_waiting() || since.elapsed() > LASTING).await?;
        let Some(job) = &self.job else { return Ok(Some(self.status.fields.clone())) };
        let listing = invocation::command(self.stage, &["agents", "--all", "--json"]);
        let output = self.stage.shared.in_time(listing.output()).await??;
        let sessions: Value = serde_json::from_str(&output.stdout).unwrap_or_default();
        Ok(wire::items(&sessions).iter().find(|session| session["id"] == job.as_str()).cloned())
    }

    fn keep_output(&self) {
        let mut state = self.stage.shared.lock();
        state.log.evidence.output.insert("status".into(), self.status.fields.to_string());
        state.log.evidence.shown_warnings = warnings::on_screen(&self.rows);
        if !self.rows.is_empty() {
            state.log.evidence.output.insert("screen".into(), self.rows.join("\n").trim_end().to_owned());
        }
    }

    fn approach(&mut self) -> anyhow::Result<()> {
        self.attach()
    }

    fn leave(&mut self) {
        if self.fresh_dialog().is_none() {
            self.detach();
        }
    }
}
