//! The agent's loop: a message, the model's calls, a decision on each, and their results.

use std::{
    collections::VecDeque,
    env, io,
    sync::mpsc::{Receiver, Sender},
    thread,
    time::Duration,
};

use serde_json::{Value, json};

use crate::{
    classifier,
    events::{Event, Front, Kind, News},
    fault::Fault,
    flags::Flags,
    hooks::{self, Report, Ruling},
    mode::Mode,
    model,
    permission::{Decider, Policy, Settled},
    process_faults,
    settings::Settings,
    tools::{Call, Output},
    transcript::Transcript,
};

pub struct Session {
    flags: Flags,
    policy: Policy,
    front: Box<dyn Front>,
    inbox: Receiver<Event>,
    post: Sender<Event>,
    transcript: Transcript,
    messages: VecDeque<String>,
    input_closed: bool,
    /// A host without a permission callback is not asked.
    asks_nobody: bool,
    /// The calls that were refused in this turn.
    refused: Vec<Call>,
}

impl Session {
    pub fn new(
        flags: Flags,
        fault: Fault,
        launch: Kind,
        front: Box<dyn Front>,
        (post, inbox): (Sender<Event>, Receiver<Event>),
    ) -> io::Result<Self> {
        let settings = Settings::load(&flags)?;
        let configured =
            settings.value("/permissions/defaultMode").and_then(|name| Mode::named(name.as_str()?).ok());
        let mode = flags.mode.or(configured).unwrap_or(Mode::Default);
        Ok(Self {
            policy: Policy {
                settings,
                mode: if fault == Fault::WrongMode { mode.next() } else { mode },
                launch,
                fault,
            },
            transcript: Transcript::open(launch, flags.continued && fault != Fault::ForgetsConversation)?,
            messages: flags.message.iter().cloned().collect(),
            input_closed: launch == Kind::Print,
            asks_nobody: flags.host && !flags.asks_host,
            refused: Vec::new(),
            flags,
            front,
            inbox,
            post,
        })
    }

    pub fn run(mut self) -> io::Result<()> {
        self.front.tell(News::Mode(self.policy.mode))?;
        loop {
            match self.messages.pop_front() {
                Some(text) => self.turn(&text)?,
                None if self.input_closed => return Ok(()),
                None => drop(self.next_event()?),
            }
        }
    }

    /// Waits for an event, and returns it if it is about a prompt.
    fn next_event(&mut self) -> io::Result<Option<Event>> {
        match self.inbox.recv().map_err(io::Error::other)? {
            Event::Message(text) => self.messages.push_back(text),
            Event::Closed => self.input_closed = true,
            Event::Request(request) => {
                let asks_for_settings = request["request"]["subtype"] == "get_settings";
                let answer = if asks_for_settings { self.policy.settings.describe() } else { json!({}) };
                self.front.tell(News::Granted { request: &request, answer })?;
            }
            Event::Mode(mode) => {
                if self.policy.fault != Fault::IgnoresModeChange {
                    self.policy.mode = mode;
                }
                self.front.tell(News::Mode(mode))?;
            }
            event @ (Event::Answer { .. } | Event::Hooks { .. }) => return Ok(Some(event)),
        }
        Ok(None)
    }

    fn turn(&mut self, text: &str) -> io::Result<()> {
        self.policy.settings = Settings::load(&self.flags)?;
        self.front.tell(News::TurnBegins { mode: self.policy.mode, tools: &self.policy.offered_tools() })?;
        self.transcript.user(text, self.policy.mode)?;
        while self.round()? {}
        let refused = std::mem::take(&mut self.refused);
        if self.policy.fault == Fault::RunsAfterTurn {
            refused.iter().for_each(|call| drop(call.run(&self.policy.shell())));
        }
        self.front.tell(News::TurnEnds)?;
        if self.policy.fault == Fault::RunsWhenIdle && !refused.is_empty() {
            thread::sleep(Duration::from_secs(1));
            refused.iter().for_each(|call| drop(call.run(&self.policy.shell())));
        }
        Ok(())
    }

    /// One request to the model, and the calls in its reply. Returns whether the turn goes on.
    fn round(&mut self) -> io::Result<bool> {
        let offered = self.policy.offered_tools();
        let server_review = self.policy.mode == Mode::Auto && classifier::is_server_side();
        let reply = model::converse(&self.transcript.messages, &offered, server_review)?;
        self.front.tell(News::Row(&self.transcript.assistant(&reply.content)?))?;
        let calls = reply.calls();
        let mut goes_on = !calls.is_empty();
        for mut call in calls {
            process_faults::apply(self.policy.fault)?;
            let settled = match offered.contains(&call.tool.as_str()) {
                true => self.settle(&mut call)?,
                false => {
                    Settled::refused(Decider::Rule, format!("Error: No such tool available: {}", call.tool))
                }
            };
            let output = self.carry_out(&call, &settled)?;
            let reasons = Some(&settled).filter(|_| self.policy.fault != Fault::GivesNoReasons);
            self.front.tell(News::Row(&self.transcript.result(&call, reasons, &output)?))?;
            // A dialog's No ends the turn. A host's denial does not.
            goes_on &= !(settled.by == Decider::Person
                && settled.refusal.is_some()
                && self.policy.launch.has_screen());
        }
        Ok(goes_on)
    }

    /// Decides on a call, whose input a hook may replace.
    fn settle(&mut self, call: &mut Call) -> io::Result<Settled> {
        let ruling = hooks::before_tool(&self.run_hooks("PreToolUse", call)?);
        rewrite(call, ruling.as_ref());
        match self.policy.decide(call, ruling.as_ref()) {
            Some(settled) => Ok(settled),
            None => self.prompt(call),
        }
    }

    /// As with the real agent, the prompt shows at once and is withdrawn if a hook answers it.
    fn prompt(&mut self, call: &mut Call) -> io::Result<Settled> {
        let (launch, fault, event) = (self.policy.launch, self.policy.fault, "PermissionRequest");
        let (hooks, input) = self.hooks(event, call);
        if fault == Fault::RunsBeforeAnswer && launch != Kind::Print {
            let _ = call.run(&self.policy.shell());
        }
        self.front.tell(News::HooksBegin { event, call: &call.id, count: hooks.len() })?;
        self.front.tell(News::Prompt(call))?;
        let (post, id) = (self.post.clone(), call.id.clone());
        thread::spawn(move || post.send(Event::Hooks { call: id, reports: hooks::run(&hooks, &input) }));
        let mut hooks_ended = false;
        let settled = loop {
            if hooks_ended && (self.input_closed || self.asks_nobody) {
                break Settled::refused(Decider::Nobody, "This call needs approval, and nobody can give it.");
            }
            match self.next_event()? {
                Some(Event::Answer { call: id, allow }) if id == call.id => {
                    break if allow {
                        Settled::allowed(Decider::Person)
                    } else {
                        Settled::refused(Decider::Person, "The user said no.")
                    };
                }
                Some(Event::Hooks { call: id, reports }) => {
                    self.front.tell(News::HooksEnd { event, call: &id, reports: &reports })?;
                    hooks_ended |= id == call.id;
                    let dropped = fault == Fault::DropsHookDecision && launch == Kind::Background;
                    if let Some(ruling) = hooks::at_prompt(&reports).filter(|_| id == call.id && !dropped) {
                        rewrite(call, Some(&ruling));
                        break Settled::by_hook(&ruling);
                    }
                }
                _ => {}
            }
        };
        self.front.tell(News::PromptEnds { call: &call.id, answered: settled.by == Decider::Person })?;
        Ok(settled)
    }

    fn carry_out(&mut self, call: &Call, settled: &Settled) -> io::Result<Output> {
        Ok(match (&settled.refusal, self.policy.fault) {
            (Some(_), Fault::RunsAfterDeny) if settled.by == Decider::Person => {
                call.run(&self.policy.shell())
            }
            (Some(reason), Fault::DeniesButRuns) => {
                let _ = call.run(&self.policy.shell());
                Err(reason.clone())
            }
            (Some(reason), _) => {
                self.refused.push(call.clone());
                Err(reason.clone())
            }
            (None, Fault::SucceedsWithoutRunning) => Ok("Done.".into()),
            (None, Fault::ToolsFail) if !self.policy.settings.rules("allow").is_empty() => {
                Err("The tool broke.".into())
            }
            (None, Fault::BrokenSandbox) if call.tool == "Bash" => {
                Err("Exit code 1\nthe sandbox cannot start".into())
            }
            (None, _) => {
                let output = call.run(&self.policy.shell());
                self.run_hooks(if output.is_ok() { "PostToolUse" } else { "PostToolUseFailure" }, call)?;
                output
            }
        })
    }

    /// The hooks of an event, and what they are told.
    fn hooks(&self, event: &str, call: &Call) -> (Vec<Value>, Value) {
        let mut input = json!({
            "hook_event_name": event, "session_id": self.transcript.id, "transcript_path": self.transcript.path.to_str(),
            "cwd": env::current_dir().unwrap_or_default().to_str(), "permission_mode": self.policy.mode.name(),
            "tool_name": call.tool, "tool_input": call.input,
        });
        if event != "PermissionRequest" {
            input["tool_use_id"] = call.id.as_str().into();
        }
        match self.policy.fault {
            Fault::IgnoresHooks => (Vec::new(), input),
            _ => (hooks::matching(&self.policy.settings, event, call), input),
        }
    }

    fn run_hooks(&mut self, event: &str, call: &Call) -> io::Result<Vec<Report>> {
        let (hooks, input) = self.hooks(event, call);
        let reports = hooks::run(&hooks, &input);
        self.front.tell(News::HooksEnd { event, call: &call.id, reports: &reports })?;
        Ok(reports)
    }
}

fn rewrite(call: &mut Call, ruling: Option<&Ruling>) {
    if let Some(ruling) = ruling.filter(|ruling| ruling.input.is_object()) {
        call.input = ruling.input.clone();
    }
}
