//! `print`, `host` and `sdk`: the agent speaks lines of JSON on its pipes.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use anyhow::{Context, bail};
use async_trait::async_trait;
use permatrix_engine::cell::{probe, script::Step, session::Session, stage::Stage};
use permatrix_isolation as isolation;
use permatrix_isolation::transport::stdio::{self, Child, Event};
use permatrix_reports::words::{Launch, Mode, Vocabulary};
use permatrix_scenario::experiment::{
    Answer, Call, Channel, Restart, Scope, Settings,
    evidence::{Refusal, Start, clip},
};
use serde_json::{Value, json};

use super::{
    host::{self, decision, failure, reply, response},
    inquiry::Inquiry,
    long_line::LongLine,
};
use crate::{hooks::PERMISSION_REQUEST, invocation, settings, wire};

/// How long to wait for the report of a hook that may not have run, or may be a callback, which has none.
const HOOK_REPORT: Duration = Duration::from_secs(1);

/// On 2.1.358, input that a hook rewrote is checked again first, and the withdrawal can follow the barrier.
const RECHECK: Duration = Duration::from_secs(2);

/// How long what the agent leaves running may take to set off a witness.
const STRAGGLERS: Duration = Duration::from_secs(3);

/// How much of standard error a reason quotes.
const STDERR_LENGTH: usize = 4096;

pub struct Stream<'a> {
    stage: &'a Stage,
    child: Child,
    started: Instant,
    /// The agent's open questions to the host, by step.
    prompts: BTreeMap<usize, Value>,
    /// Our requests that the agent has not answered.
    requests: BTreeSet<String>,
    sent: usize,
    inquiry: Option<Inquiry>,
    /// The line that is arriving in pieces.
    long_line: Option<LongLine>,
    running_hooks: BTreeSet<String>,
    hook_ended: Option<Instant>,
    /// When a hook last ended with something to say.
    hook_spoke: Option<Instant>,
    barrier: Barrier,
    /// The turn has had its result.
    finished: bool,
    input_closed: bool,
    stderr: String,
    warned: bool,
    exit: Option<String>,
    /// A signal ended the agent, which is never how it refuses to start.
    crashed: bool,
}

/// The agent withdraws a prompt before it answers a request sent after the hooks' reports.
enum Barrier {
    AwaitingHooks(Instant),
    Sent(String),
}

impl<'a> Stream<'a> {
    pub fn start(stage: &'a Stage, mode: Mode, restart: Option<Restart>) -> anyhow::Result<Self> {
        let launch = stage.experiment.launch;
        let text = wire::turn_text(&stage.shared.lock().script.turn);
        let mut args = if launch.has_host() { host::flags(stage, mode) } else { vec!["-p", &text] };
        args.extend(["--output-format", "stream-json", "--verbose"]);
        let mut invocation = invocation::session(stage, &args, mode, restart);
        for &(name, value) in host::variables(launch) {
            invocation.env.entry(name.into()).or_insert(value.into());
        }
        let shared = stage.shared.clone();
        let child = stdio::spawn(&invocation, move || shared.wake()).context("cannot start the agent")?;
        let mut stream = Self {
            stage,
            child,
            started: Instant::now(),
            prompts: BTreeMap::new(),
            requests: BTreeSet::new(),
            sent: 0,
            inquiry: None,
            long_line: None,
            running_hooks: BTreeSet::new(),
            hook_ended: None,
            hook_spoke: None,
            barrier: Barrier::Sent(String::new()),
            finished: false,
            input_closed: false,
            stderr: String::new(),
            warned: false,
            exit: None,
            crashed: false,
        };
        if launch.has_host() {
            stream.request(host::first_message(stage));
            stream.inquiry = stage
                .setup()
                .conversation
                .inquire
                .then(|| stream.request(json!({"subtype": "get_settings"})))
                .map(Inquiry::new);
            stream.say(&text);
        } else {
            stream.close_input();
        }
        Ok(stream)
    }

    fn close_input(&mut self) {
        self.input_closed = true;
        self.child.input.close();
    }

    fn request(&mut self, request: Value) -> String {
        self.sent += 1;
        let id = format!("permatrix-{}", self.sent);
        self.child.input.send(json!({"type": "control_request", "request_id": id, "request": request}));
        self.requests.insert(id.clone());
        id
    }

    fn say(&mut self, text: &str) {
        let message = json!({"role": "user", "content": text});
        self.child.input.send(json!({"type": "user", "message": message, "parent_tool_use_id": null}));
        self.finished = false;
    }

    /// Null for a line that is no event, and for all but the last piece of a long one.
    fn parse(&mut self, line: &str) -> Value {
        if self.long_line.is_none() && (line.len() as u64) < stdio::MAX_LINE {
            return serde_json::from_str(line).unwrap_or_default();
        }
        self.long_line.get_or_insert_default().push(line);
        let whole = self.long_line.take_if(|_| line.ends_with('\n')).map(LongLine::finish);
        whole.and_then(|line| serde_json::from_str(&line).ok()).unwrap_or_default()
    }

    /// Searches an event for each call that it names: as it was written, and with its strings decoded.
    fn search_event(&self, line: &str, message: &Value) {
        let mut state = self.stage.shared.lock();
        for index in wire::steps_named(line) {
            if let Some(step) = state.script.steps.get_mut(index) {
                step.search(Channel::Events, || line.to_owned() + &strings(message).join("\n"));
            }
        }
        let searches = |step: &Step| step.call.searches.contains_key(&Channel::Events);
        if line.len() as u64 >= stdio::MAX_LINE && state.script.steps.iter().any(searches) {
            let fault =
                format!("an event is longer than the {} MiB that can be searched", stdio::MAX_LINE >> 20);
            state.log.fault(fault);
        }
    }

    fn receive(&mut self, message: Value) -> anyhow::Result<()> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let about_prompt = message["hook_event"] == PERMISSION_REQUEST;
        match (text(&message["type"]).as_str(), text(&message["subtype"]).as_str()) {
            ("system", "init") => {
                let mut state = self.stage.shared.lock();
                let turn = state.script.turn.number;
                state.script.report_mode(turn, Mode::from_word(&text(&message["permissionMode"])));
            }
            ("system", "hook_started") if about_prompt => {
                self.running_hooks.insert(text(&message["hook_id"]));
            }
            ("system", "hook_response") if about_prompt => {
                self.running_hooks.remove(&text(&message["hook_id"]));
                self.hook_ended = Some(Instant::now());
                if !text(&message["stdout"]).trim().is_empty() {
                    self.hook_spoke = self.hook_ended;
                }
            }
            // A subagent's end can start a turn that nobody asked for.
            ("assistant", _) if message["parent_tool_use_id"].is_null() => self.finished = false,
            ("result", _) => self.finish_turn(&message),
            ("control_request", _) => self.attend(message)?,
            ("control_cancel_request", _) => {
                self.prompts.retain(|_, open| open["request_id"] != message["request_id"])
            }
            ("control_response", _) => {
                let response = &message["response"];
                if self.requests.remove(&text(&response["request_id"])) && response["subtype"] == "error" {
                    bail!("the agent refused a request of the host: {}", text(&response["error"]));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn finish_turn(&mut self, result: &Value) {
        self.finished = true;
        if self.stage.setup().conversation.close_input {
            self.close_input();
        }
        let mut state = self.stage.shared.lock();
        let refused = wire::items(&result["permission_denials"]).iter();
        for index in refused.filter_map(|denial| wire::step_of(denial["tool_use_id"].as_str()?)) {
            if let Some(step) = state.script.steps.get_mut(index) {
                step.seen.refusal.get_or_insert(Refusal::Unexplained);
            }
        }
        if result["stop_reason"] == "tool_deferred" {
            for index in state.script.outstanding().map(|(index, _)| index).collect::<Vec<_>>() {
                state.script.steps[index].seen.deferred = true;
                state.note(Some(index), "the agent defers the call");
            }
        }
    }

    /// Takes a request that the agent makes of its host.
    fn attend(&mut self, message: Value) -> anyhow::Result<()> {
        let request = &message["request"];
        let step = request["tool_use_id"].as_str().and_then(wire::step_of);
        let callback = request["callback_id"].as_str().and_then(|id| id.parse().ok());
        match (request["subtype"].as_str(), step, callback) {
            (Some("can_use_tool"), Some(step), _) => drop(self.prompts.insert(step, message)),
            // An inquiry is about what the sandbox lets through by itself.
            (Some("can_use_tool"), ..)
                if self.inquiry.is_some() && request["tool_name"] == "SandboxNetworkAccess" =>
            {
                self.child
                    .input
                    .send(response(&message, decision(request, Answer::Deny).unwrap_or_default()));
            }
            // The sandbox asks while a command runs, and does not say which. 2.0.0 names the call in no request.
            (Some("can_use_tool"), ..)
                if request["tool_name"] == "SandboxNetworkAccess" || request["tool_use_id"].is_null() =>
            {
                let running: Vec<_> = self.stage.shared.lock().script.outstanding().collect();
                let [(step, _)] = running[..] else {
                    bail!("the agent asked about {}, for no single call", request["tool_name"])
                };
                self.prompts.insert(step, message);
            }
            (Some("hook_callback"), _, Some(index)) => {
                let (shared, input) = (self.stage.shared.clone(), self.child.input.clone());
                let (firing, reply) =
                    probe::fire(&shared, index, request["input"].clone()).context("no such callback")?;
                tokio::spawn(async move {
                    tokio::time::sleep(reply.delay).await;
                    input.send(match reply.throws {
                        true => failure(&message),
                        false => response(&message, serde_json::from_str(&reply.stdout).unwrap_or(json!({}))),
                    });
                    shared.update(|state| state.probe_ended(firing, Some(reply.throws.into())));
                });
            }
            (Some("mcp_message"), ..) => {
                let answer = host::serve(self.stage, request).context("no such server")?;
                self.child.input.send(response(&message, answer));
            }
            _ => bail!("the agent asked the host something unknown: {}", clip(&request.to_string(), 300)),
        }
        Ok(())
    }

    fn send_barrier(&mut self) {
        self.barrier = Barrier::Sent(self.request(json!({"subtype": "mcp_status"})));
    }

    /// Sends a request, and waits for the agent to accept it.
    async fn order(&mut self, request: Value) -> anyhow::Result<()> {
        let id = self.request(request);
        self.until(|stream| !stream.requests.contains(&id) || stream.exit.is_some()).await
    }

    async fn until(&mut self, done: impl Fn(&Self) -> bool) -> anyhow::Result<()> {
        while !done(self) {
            self.stage.shared.tick().await?;
            self.refresh()?;
        }
        Ok(())
    }
}

fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => fields.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

#[async_trait(?Send)]
impl Session for Stream<'_> {
    fn refresh(&mut self) -> anyhow::Result<()> {
        while let Ok(event) = self.child.events.try_recv() {
            match event {
                Event::Stdout(line) => {
                    // The answer to an inquiry holds the user's variables.
                    if self.inquiry.is_none() {
                        self.stage.shared.lock().log.keep_output("stdout", &line);
                    }
                    let message = self.parse(&line);
                    if let Some(inquiry) = &mut self.inquiry {
                        inquiry.take_down(&message, &mut self.stage.shared.lock().log.evidence);
                    }
                    self.search_event(&line, &message);
                    self.receive(message)?;
                }
                Event::Stderr(line) => {
                    self.stage.shared.lock().log.keep_output("stderr", &line);
                    // Node.js begins its report of a crash with a line of the source, which would hide the error.
                    let line = if line.len() > STDERR_LENGTH { "[a long line]\n" } else { &line };
                    self.stderr = clip(&(std::mem::take(&mut self.stderr) + line), STDERR_LENGTH);
                }
                Event::Exit(status) => {
                    self.stage.shared.lock().log.evidence.cost.lifetime +=
                        self.started.elapsed().as_secs_f64();
                    let status = status?;
                    self.crashed = status.code().is_none();
                    self.exit = Some(format!("ended ({status}) {}", self.stderr.trim()))
                }
            }
        }
        if let Barrier::AwaitingHooks(since) = self.barrier {
            let issued = self.stage.shared.lock().script.outstanding().map(|(_, at)| at).min();
            let settled = self.hook_spoke.is_none_or(|at| at.elapsed() > RECHECK);
            if settled
                && self.running_hooks.is_empty()
                && (self.hook_ended > issued || since.elapsed() > HOOK_REPORT)
            {
                self.send_barrier();
            }
        }
        Ok(())
    }

    fn obstacle(&mut self) -> anyhow::Result<Option<(Start, String)>> {
        Ok(match &self.exit {
            Some(how) if self.crashed => bail!("the agent {how}"),
            Some(how) => Some((Start::Refused, format!("the agent {how}"))),
            // A hook can refuse the user's message.
            None if self.finished && self.inquiry.is_some() => {
                Some((Start::Refused, "the agent ended its turn without asking the model".into()))
            }
            None if self.stderr.is_empty() || self.warned => None,
            None => {
                self.warned = true;
                Some((Start::Warning, self.stderr.clone()))
            }
        })
    }

    fn prompting(&self) -> Option<usize> {
        self.stage
            .shared
            .lock()
            .script
            .outstanding()
            .map(|(step, _)| step)
            .find(|&step| self.is_prompting(step))
    }

    fn is_prompting(&self, step: usize) -> bool {
        self.exit.is_none() && !self.input_closed && self.prompts.contains_key(&step)
    }

    fn begin_settling(&mut self, hooked: bool) {
        match hooked {
            true => self.barrier = Barrier::AwaitingHooks(Instant::now()),
            false => self.send_barrier(),
        }
    }

    fn has_settled(&self) -> bool {
        matches!(&self.barrier, Barrier::Sent(id) if !self.requests.contains(id))
    }

    fn can_answer(&self, step: usize) -> bool {
        self.is_prompting(step)
    }

    fn screen(&self, step: usize) -> Option<String> {
        self.prompts.get(&step).map(|message| format!("{:#}", message["request"]))
    }

    fn offered(&self, step: usize, call: &Call) -> anyhow::Result<Option<Answer>> {
        Ok(self
            .prompts
            .get(&step)
            .and_then(|message| reply(&message["request"], call))
            .map(|(_, answer)| answer))
    }

    async fn answer(&mut self, step: usize, call: &Call) -> anyhow::Result<()> {
        let message = self.prompts.remove(&step).context("the prompt is gone")?;
        match reply(&message["request"], call).context("not offered")? {
            (_, Answer::Throw) => self.child.input.send(failure(&message)),
            (_, Answer::Abort) => drop(self.request(json!({"subtype": "interrupt"}))),
            (reply, _) => self.child.input.send(response(&message, reply)),
        }
        Ok(())
    }

    fn turn_is_over(&self) -> bool {
        self.finished && (!self.input_closed || self.exit.is_some())
    }

    async fn send(&mut self) -> anyhow::Result<()> {
        let text = wire::turn_text(&self.stage.shared.lock().script.turn);
        self.say(&text);
        Ok(())
    }

    async fn type_command(&mut self, line: &str) -> anyhow::Result<()> {
        self.say(line);
        let asked_model = |stream: &Self| stream.stage.shared.lock().script.turn.last_request.is_some();
        self.until(|stream| stream.finished || stream.exit.is_some() || asked_model(stream)).await
    }

    async fn set_mode(&mut self, mode: Mode) -> anyhow::Result<()> {
        self.order(json!({"subtype": "set_permission_mode", "mode": mode})).await
    }

    async fn send_settings(&mut self, scope: Scope, settings: &Settings) -> anyhow::Result<bool> {
        if (self.stage.experiment.launch, scope) != (Launch::Sdk, Scope::Flag) {
            return Ok(false);
        }
        let table = settings::as_table(settings).context("a host can send only settings that are JSON")?;
        self.order(json!({"subtype": "apply_flag_settings", "settings": table})).await?;
        Ok(true)
    }

    fn exited(&self) -> Option<String> {
        self.exit.as_ref().map(|how| how.trim_end().to_owned())
    }

    async fn stop(&mut self) -> anyhow::Result<()> {
        // Closing the input would refuse a prompt that is meant to stay open.
        if self.prompting().is_none() {
            self.close_input();
            let closed = Instant::now();
            self.until(|stream| stream.exit.is_some() || closed.elapsed() > STRAGGLERS).await?;
            let watchful = self.stage.shared.lock().script.has_unset_witness();
            self.until(|_| !watchful || isolation::is_alone() || closed.elapsed() > STRAGGLERS).await?;
        }
        isolation::sweep();
        Ok(())
    }

    fn is_single_turn(&self) -> bool {
        self.input_closed
    }
}
