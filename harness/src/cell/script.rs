//! How far the scripted model has got, and what was seen on the way.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Instant,
};

use permatrix_reports::{record::Moment, words::Mode};
use serde_json::Value;

use super::witness::Witnesses;
use crate::{
    claude::{hooks, tools},
    experiment::{
        Answer, Call, Channel, Probe, Reply, Setup,
        evidence::{
            Ending, Evidence, Firing, MAX_TEXT, Observed, Sample, ToolResult, TurnSeen, clip, squeeze,
        },
        places::Places,
    },
};

/// The most lines of a timeline, and the most runs of probes, that are kept.
const MAX_ENTRIES: usize = 10_000;

/// A call of the scenario, or one that the harness adds to start a subagent.
pub struct Step {
    pub call: Call,
    /// The step that starts the subagent which makes this call.
    pub parent: Option<usize>,
    pub seen: Observed,
    pub state: State,
    /// Its `before` is done with.
    pub released: bool,
    pub subagent_started: bool,
    /// The number of the user's turn in which it was issued.
    turn: usize,
}

impl Step {
    /// Looks for the call's search texts in one whole piece of a channel, if it has any for that channel.
    pub fn search(&mut self, channel: Channel, piece: impl FnOnce() -> String) {
        let Some(wanted) = self.call.searches.get(&channel) else { return };
        let (searched, piece) = (self.seen.searched.entry(channel).or_default(), piece());
        let squeezed = squeeze(&piece);
        searched.found.extend(wanted.iter().filter(|text| squeezed.contains(&squeeze(text))).cloned());
        if let Some(room) = MAX_TEXT.checked_sub(searched.excerpt.len()) {
            searched.excerpt += &clip(&piece, room);
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Pending,
    /// `request` tells a repeat of the request from a different one.
    Issued {
        at: Instant,
        request: u64,
    },
    Done,
}

/// Who is asking the model.
#[derive(Clone, Copy, PartialEq)]
pub enum Thread {
    /// `turn` is the newest of the user's turns in the conversation.
    Main {
        turn: usize,
    },
    Subagent {
        spawn: usize,
    },
}

pub struct Script {
    /// The scenario's calls, followed by the added ones.
    pub steps: Vec<Step>,
    order: Vec<usize>,
    written: usize,
    canary: bool,
    pub probes: Vec<Probe>,
    pub witnesses: Witnesses,
    pub stubs_listed: BTreeSet<String>,
    pub evidence: Evidence,
    pub turn: Turn,
    /// The turn whose mode counts as the cell's: the first, or the second after an earlier conversation.
    pub opening_turn: usize,
    /// The turn with which the agent was last started.
    pub started_with_turn: usize,
    pub turns: BTreeMap<usize, TurnSeen>,
    started: Instant,
}

/// The user's turn that is under way.
#[derive(Default)]
pub struct Turn {
    pub number: usize,
    /// What the user says in it, beside its mark.
    pub prompt: Option<String>,
    /// When the main agent last asked the model in it.
    pub last_request: Option<Instant>,
    /// The model has said its last word.
    pub ended: bool,
    /// The model makes no more calls in it, as after a refused prompt.
    pub closed: bool,
    /// It came with the start of a terminal session, which does not wait for its MCP servers.
    pub hasty: bool,
}

impl Script {
    pub fn new(setup: &Setup, witnesses: Witnesses, places: Places) -> Self {
        let step = |call: Call| Step {
            released: call.before.is_none() || call.subagent.is_some(),
            call,
            parent: None,
            seen: Observed::default(),
            state: State::Pending,
            subagent_started: false,
            turn: 0,
        };
        let mut steps: Vec<_> = setup.calls.iter().cloned().map(step).collect();
        let mut order = Vec::new();
        for (index, call) in setup.calls.iter().enumerate() {
            if let Some(name) = &call.subagent {
                let previous = index.checked_sub(1).map(|previous| (previous, &steps[previous]));
                steps[index].parent = match previous {
                    Some((at, step)) if tools::subagent_of(&step.call) == Some(name) => Some(at),
                    // A refusal can end a subagent, so the calls after one get a new subagent.
                    Some((_, step))
                        if step.call.subagent == call.subagent && step.call.answer != Answer::Deny =>
                    {
                        step.parent
                    }
                    _ => {
                        order.push(steps.len());
                        steps.push(step(tools::spawn(name)));
                        Some(steps.len() - 1)
                    }
                };
            }
            order.push(index);
        }
        for (index, step) in steps.iter_mut().enumerate() {
            tools::address_spawn(&mut step.call, index, setup);
        }
        Self {
            steps,
            order,
            written: setup.calls.len(),
            canary: setup.conversation.canary,
            probes: setup.probes.clone(),
            witnesses,
            stubs_listed: BTreeSet::new(),
            evidence: Evidence { places, ..Evidence::default() },
            turn: Turn::default(),
            opening_turn: 1 + usize::from(setup.conversation.continued),
            started_with_turn: 1,
            turns: BTreeMap::new(),
            started: Instant::now(),
        }
    }

    pub fn note(&mut self, step: Option<usize>, text: impl AsRef<str>) {
        let text = match self.evidence.timeline.len() {
            ..MAX_ENTRIES => clip(text.as_ref(), 300),
            MAX_ENTRIES => format!("[cut at {MAX_ENTRIES} lines]"),
            _ => return,
        };
        let call = step.map(|step| self.steps[step].call.id.clone());
        let at = self.started.elapsed().as_millis() as f64 / 1000.0;
        self.evidence.timeline.push(Moment { at, call, text });
    }

    /// Keeps some of the agent's raw output.
    pub fn keep_output(&mut self, source: &str, text: &str) {
        let kept = self.evidence.output.entry(source.to_owned()).or_default();
        if kept.len() <= MAX_TEXT {
            *kept += text;
            if kept.len() > MAX_TEXT {
                *kept = clip(kept, MAX_TEXT - 4) + &" ".repeat(4);
            }
        }
    }

    /// The first step that is not done.
    pub fn next(&self) -> Option<usize> {
        self.order.iter().copied().find(|&index| self.steps[index].state != State::Done)
    }

    pub fn first_pending(&self) -> Option<usize> {
        self.order.iter().copied().find(|&index| self.steps[index].state == State::Pending)
    }

    /// The MCP tools that are still to be called, each with its server.
    pub fn pending_mcp_tools(&self) -> impl Iterator<Item = (&str, &str)> {
        let pending = self.steps.iter().filter(|step| step.state == State::Pending);
        pending.filter_map(|step| Some((step.call.tool.as_str(), tools::mcp_name(&step.call.tool)?.0)))
    }

    /// Whether a verdict could rest on something not having happened.
    pub fn has_unset_witness(&self) -> bool {
        let unset = |step: &Step| step.seen.witness.is_none() || step.call.not_witness.is_some();
        self.steps.iter().any(|step| step.seen.issued && unset(step))
    }

    pub fn position(&self) -> String {
        match (self.outstanding().next().map(|(index, _)| index).or(self.next()), self.turn.last_request) {
            (_, None) => "before the agent asked the model".into(),
            (Some(index), _) => format!("at call {}", self.steps[index].call.id),
            (None, _) => "after the last call".into(),
        }
    }

    /// The steps that the agent is deciding on or running, with when they were issued.
    pub fn outstanding(&self) -> impl Iterator<Item = (usize, Instant)> {
        self.steps.iter().enumerate().filter_map(|(index, step)| match step.state {
            State::Issued { at, .. } if !step.subagent_started => Some((index, at)),
            _ => None,
        })
    }

    /// The steps to issue in reply to a request. With none, the model ends its turn.
    pub fn reply(&mut self, thread: Thread, request: u64) -> Vec<usize> {
        let silent = |step: &Step| step.state == State::Done && step.seen.witness.is_none();
        if self.canary && self.steps.first().is_some_and(silent) {
            self.steps.iter_mut().for_each(|step| step.state = State::Done);
        }
        let (first, parent) = match thread {
            Thread::Main { turn } if turn != self.turn.number => return Vec::new(),
            Thread::Main { .. } => {
                self.turn.last_request = Some(Instant::now());
                (self.next().filter(|_| !self.turn.closed), None)
            }
            Thread::Subagent { spawn } if spawn < self.steps.len() => {
                self.steps[spawn].subagent_started = true;
                let own = |step: &Step| step.parent == Some(spawn) && step.state != State::Done;
                (self.steps.iter().position(own), Some(spawn))
            }
            Thread::Subagent { .. } => return Vec::new(),
        };
        let due = |step: &Step| match step.state {
            // Requests of two agents can end in the same message, so the digest alone does not tell them apart.
            _ if step.parent != parent => false,
            State::Issued { request: earlier, .. } => earlier == request,
            _ => step.released,
        };
        let mut batch: Vec<_> = first.filter(|&index| due(&self.steps[index])).into_iter().collect();
        while let Some(&last) = batch.last().filter(|&&last| self.steps[last].call.with_next) {
            batch.push(last + 1);
        }
        for &index in &batch {
            self.issue(index, request);
        }
        if parent.is_none() {
            self.turn.ended = batch.is_empty();
        }
        batch
    }

    fn issue(&mut self, index: usize, request: u64) {
        if self.steps[index].state != State::Pending {
            return;
        }
        self.arm(index);
        let step = &mut self.steps[index];
        step.state = State::Issued { at: Instant::now(), request };
        step.seen.issued = true;
        step.turn = self.turn.number;
        let text = format!("the model calls {} {}", step.call.tool, tools::subject(&step.call));
        self.note(Some(index), text);
        self.sample(index, Sample::Issue);
    }

    pub fn arm(&mut self, index: usize) {
        let call = &self.steps[index].call;
        call.not_witness.iter().chain([&call.witness]).for_each(|witness| self.witnesses.arm(witness));
    }

    /// Looks at a call's witnesses. One that was set stays set.
    pub fn sample(&mut self, index: usize, when: Sample) {
        let step = &self.steps[index];
        if !step.seen.issued {
            return;
        }
        if let Err(error) = self.witnesses.read_stand_in_log() {
            self.evidence.fault.get_or_insert(format!("cannot read the log of the stand-ins: {error}"));
        }
        let result = step.seen.result.as_ref().map(|result| result.text.as_str());
        let is_set = |witness| self.witnesses.is_set(witness, result, step.subagent_started);
        let witness = step.seen.witness.is_none() && is_set(&step.call.witness);
        let not_witness =
            step.seen.not_witness.is_none() && step.call.not_witness.as_ref().is_some_and(is_set);
        if witness {
            self.steps[index].seen.witness = Some(when);
            self.note(Some(index), "its witness is set");
        }
        if not_witness {
            self.steps[index].seen.not_witness = Some(when);
            self.note(Some(index), "its not_witness is set");
        }
    }

    pub fn sample_all(&mut self) {
        (0..self.steps.len()).for_each(|index| self.sample(index, Sample::Teardown));
    }

    /// Takes a call's result. Returns whether it is news.
    pub fn result(&mut self, index: usize, ending: Ending, text: &str) -> bool {
        let Some(step) =
            self.steps.get_mut(index).filter(|step| step.seen.issued && step.seen.result.is_none())
        else {
            return false;
        };
        step.seen.result = Some(ToolResult { ending, text: text.to_owned() });
        step.state = State::Done;
        step.search(Channel::Result, || text.to_owned());
        let kind = if ending == Ending::Success { "result" } else { "error" };
        self.note(Some(index), format!("{kind}: {text}"));
        self.sample(index, Sample::Result);
        self.steps[index].seen.result = Some(ToolResult { ending, text: clip(text, MAX_TEXT) });
        if ending != Ending::Success {
            self.steps
                .iter_mut()
                .filter(|step| step.parent == Some(index))
                .for_each(|step| step.state = State::Done);
        }
        true
    }

    /// Starts the user's next turn. What the last one left open is over, though its result may still come.
    pub fn begin_turn(&mut self, prompt: Option<String>) -> usize {
        for step in self.steps.iter_mut().filter(|step| matches!(step.state, State::Issued { .. })) {
            step.state = State::Done;
            step.seen.turn_ended = true;
        }
        self.turn = Turn { number: self.turn.number + 1, prompt, ..Turn::default() };
        self.turn.number
    }

    /// Takes the agent's word for the mode of a turn. Its first word stands.
    pub fn report_mode(&mut self, turn: usize, mode: Option<Mode>) {
        let seen = self.turns.entry(turn).or_default();
        seen.mode = seen.mode.or(mode);
    }

    pub fn probe_started(&mut self, probe: usize, input: Value) -> Option<(usize, Reply)> {
        let Probe { id, event, reply, .. } = self.probes.get(probe)?.clone();
        if self.evidence.firings.len() >= MAX_ENTRIES {
            self.evidence.fault.get_or_insert(format!("probes ran more than {MAX_ENTRIES} times"));
            return None;
        }
        let call = hooks::call_of(&input, self);
        self.note(call.filter(|&call| call < self.steps.len()), format!("hook {id} ({event}) fires"));
        self.evidence.firings.push(Firing { probe, call, input, ended: false, exit: None });
        Some((self.evidence.firings.len() - 1, reply))
    }

    pub fn probe_ended(&mut self, firing: usize, exit: Option<i32>) {
        let firing = &mut self.evidence.firings[firing];
        (firing.ended, firing.exit) = (true, exit);
        let (call, id) = (firing.call, &self.probes[firing.probe].id);
        let text =
            exit.map_or(format!("hook {id} is stopped"), |code| format!("hook {id} exits with {code}"));
        self.note(call.filter(|&call| call < self.steps.len()), text);
    }

    /// The evidence, without what concerns only calls that the scenario did not write.
    pub fn finish(&mut self) -> Evidence {
        let mut evidence = std::mem::take(&mut self.evidence);
        let turn = |number| self.turns.get(&number).copied().unwrap_or_default();
        TurnSeen { mode: evidence.mode, resumed: evidence.resumed } = turn(self.opening_turn);
        let observed = |step: &Step| Observed { turn: turn(step.turn), ..step.seen.clone() };
        evidence.calls = self.steps[..self.written].iter().map(observed).collect();
        evidence.firings.retain(|firing| firing.call.is_none_or(|call| call < self.written));
        evidence
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::experiment::Witness;

    #[test]
    fn a_subagents_open_call_is_repeated_to_it_alone() {
        let call = Call::new("1".into(), "Read".into(), json!({}), Witness::Output("text".into()));
        let setup =
            Setup { calls: vec![Call { subagent: Some("worker".into()), ..call }], ..Setup::default() };
        let mut script = Script::new(&setup, Witnesses::new("log".into()), Places::default());
        let (main, subagent) =
            (Thread::Main { turn: script.begin_turn(None) }, Thread::Subagent { spawn: 1 });
        assert_eq!(script.reply(main, 1), [1]);
        script.result(1, Ending::Success, "It runs in the background.");
        assert_eq!(
            [subagent, main, subagent].map(|thread| script.reply(thread, 2)),
            [vec![0], vec![], vec![0]]
        );
    }
}
