//! The calls that the scripted model makes, and how far it has got with them.

use std::{collections::BTreeMap, time::Instant};

use permatrix_reports::words::Mode;
use permatrix_scenario::{
    experiment::{
        Call, Channel, Setup,
        evidence::{Ending, MAX_TEXT, Observed, TurnSeen, clip, squeeze},
    },
    profile::{HookSubject, Profile},
};

/// Stands for a call that the script did not make.
const UNSCRIPTED: usize = usize::MAX;

/// A call of the scenario, or one that the harness adds to start a subagent.
pub struct Step {
    pub call: Call,
    /// The step that starts the subagent which makes this call.
    pub parent: Option<usize>,
    pub seen: Observed,
    pub progress: StepState,
    /// Its `before` is done with.
    pub released: bool,
    pub subagent_started: bool,
    /// The steps with which it shares its witnesses, because they make the same call.
    same_call: Vec<usize>,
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
pub enum StepState {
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
    watches_server: bool,

    pub turn: Turn,
    /// The turn whose mode counts as the cell's: the first, or the second after an earlier conversation.
    pub opening_turn: usize,
    /// The turn with which the agent was last started.
    pub started_with_turn: usize,
    pub turns: BTreeMap<usize, TurnSeen>,
}

/// The user's turn that is under way.
#[derive(Default)]
pub struct Turn {
    pub number: usize,
    /// What the user says in it, beside its mark.
    pub prompt: Option<String>,
    /// What the user types in place of a message, so that the turn has no mark.
    pub command: Option<String>,
    /// When the main agent last asked the model in it.
    pub last_request: Option<Instant>,
    /// The model has said its last word.
    pub ended: bool,
    /// The model makes no more calls in it, as after a refused prompt.
    pub closed: bool,
    /// It came with the start of a terminal session, which does not wait for its MCP servers.
    pub may_lack_tools: bool,
}

impl Script {
    pub fn new(setup: &Setup, profile: &dyn Profile) -> Self {
        let step = |call: Call| Step {
            released: call.before.is_none() || call.subagent.is_some(),
            call,
            parent: None,
            seen: Observed::default(),
            progress: StepState::Pending,
            subagent_started: false,
            same_call: Vec::new(),
            turn: 0,
        };
        let mut steps: Vec<_> = setup.calls.iter().cloned().map(step).collect();
        let mut order = Vec::new();
        for (index, call) in setup.calls.iter().enumerate() {
            let is_same = |&other: &usize| {
                setup.calls[other].witness == call.witness && setup.calls[other].input == call.input
            };
            steps[index].same_call = (0..setup.calls.len()).filter(is_same).collect();
            if let Some(name) = &call.subagent {
                let previous = index.checked_sub(1).map(|previous| (previous, &steps[previous]));
                steps[index].parent = match previous {
                    Some((at, step)) if profile.subagent_started_by(&step.call) == Some(name) => Some(at),
                    // A refusal can end a subagent, so the calls after one get a new subagent.
                    Some((_, step)) if step.call.subagent == call.subagent && step.call.answer.approves() => {
                        step.parent
                    }
                    _ => {
                        order.push(steps.len());
                        steps.push(step(profile.subagent_call(name)));
                        Some(steps.len() - 1)
                    }
                };
            }
            order.push(index);
        }
        for (index, step) in steps.iter_mut().enumerate() {
            profile.address_subagent(&mut step.call, index, setup);
        }
        Self {
            steps,
            order,
            written: setup.calls.len(),
            canary: setup.conversation.canary,
            watches_server: setup.agent.mcp.values().any(|server| server.is_watched),

            turn: Turn::default(),
            opening_turn: 1 + usize::from(setup.conversation.continued),
            started_with_turn: 1,
            turns: BTreeMap::new(),
        }
    }

    /// The first step that is not done.
    pub fn next(&self) -> Option<usize> {
        self.order.iter().copied().find(|&index| self.steps[index].progress != StepState::Done)
    }

    pub fn first_pending(&self) -> Option<usize> {
        self.order.iter().copied().find(|&index| self.steps[index].progress == StepState::Pending)
    }

    /// Whether a verdict could rest on something not having happened.
    pub fn has_unset_witness(&self) -> bool {
        let unset = |step: &Step| step.seen.witness.is_none() || step.call.not_witness.is_some();
        self.watches_server || self.steps.iter().any(|step| step.seen.issued && unset(step))
    }

    /// The other steps that make the same call, and have been issued.
    pub fn repeats_of(&self, index: usize) -> Vec<usize> {
        let is_repeat = |&other: &usize| other != index && self.steps[other].seen.issued;
        self.steps[index].same_call.iter().copied().filter(is_repeat).collect()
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
        self.steps.iter().enumerate().filter_map(|(index, step)| match step.progress {
            StepState::Issued { at, .. } if !step.subagent_started => Some((index, at)),
            _ => None,
        })
    }

    /// The steps that are due in reply to a request. With none, the model ends its turn.
    pub fn due(&mut self, thread: Thread, request: u64) -> Vec<usize> {
        let silent = |step: &Step| step.progress == StepState::Done && step.seen.witness.is_none();
        if self.canary && self.steps.first().is_some_and(silent) {
            self.steps.iter_mut().for_each(|step| step.progress = StepState::Done);
        }
        let (first, parent) = match thread {
            Thread::Main { turn } if turn != self.turn.number => return Vec::new(),
            Thread::Main { .. } => {
                self.turn.last_request = Some(Instant::now());
                (self.next().filter(|_| !self.turn.closed), None)
            }
            Thread::Subagent { spawn } if spawn < self.steps.len() => {
                self.steps[spawn].subagent_started = true;
                let is_its_call =
                    |step: &Step| step.parent == Some(spawn) && step.progress != StepState::Done;
                (self.steps.iter().position(is_its_call), Some(spawn))
            }
            Thread::Subagent { .. } => return Vec::new(),
        };
        let due = |step: &Step| match step.progress {
            // Requests of two agents can end in the same message, so the digest alone does not tell them apart.
            _ if step.parent != parent => false,
            StepState::Issued { request: earlier, .. } => earlier == request,
            _ => step.released,
        };
        let mut batch: Vec<_> = first.filter(|&index| due(&self.steps[index])).into_iter().collect();
        while let Some(&last) = batch.last().filter(|&&last| self.steps[last].call.with_next) {
            batch.push(last + 1);
        }

        if parent.is_none() {
            self.turn.ended = batch.is_empty();
        }
        batch
    }

    /// Marks a step as issued. Returns false where it was issued before.
    pub fn issue(&mut self, index: usize, request: u64) -> bool {
        let step = &mut self.steps[index];
        if step.progress != StepState::Pending {
            return false;
        }
        step.progress = StepState::Issued { at: Instant::now(), request };
        step.seen.issued = true;
        step.turn = self.turn.number;
        true
    }

    /// Marks a step as done. A subagent that did not start makes none of its calls.
    pub fn complete(&mut self, index: usize, ending: Ending) {
        self.steps[index].progress = StepState::Done;
        if ending != Ending::Success {
            let children = self.steps.iter_mut().filter(|step| step.parent == Some(index));
            children.for_each(|step| step.progress = StepState::Done);
        }
    }

    /// The step that a hook's input is about.
    pub fn step_for(&self, subject: HookSubject) -> Option<usize> {
        let outstanding = || self.outstanding().map(|(step, _)| step);
        let (tool, input) = match subject {
            HookSubject::Step(step) => return Some(step),
            HookSubject::OtherCall => return Some(UNSCRIPTED),
            HookSubject::NoCall => return outstanding().next(),
            HookSubject::Tool { name, input } => (name, input),
        };
        // Another hook may have rewritten the input.
        let call = |step: usize| &self.steps[step].call;
        let same_tool = || outstanding().filter(|&step| call(step).tool == tool);
        let same_input = |&step: &usize| {
            call(step).input.as_object().is_some_and(|fields| fields.iter().all(|(k, v)| input[k] == *v))
        };
        let latest = || self.steps.iter().rposition(|step| step.seen.issued && step.call.tool == tool);
        same_tool().find(same_input).or(same_tool().next()).or_else(latest).or(Some(UNSCRIPTED))
    }

    pub fn turn_seen(&self, number: usize) -> TurnSeen {
        self.turns.get(&number).copied().unwrap_or_default()
    }

    /// What was seen of each call that the scenario wrote.
    pub fn observed(&self) -> Vec<Observed> {
        let observed = |step: &Step| Observed { turn: self.turn_seen(step.turn), ..step.seen.clone() };
        self.steps[..self.written].iter().map(observed).collect()
    }

    /// Starts the user's next turn. What the last one left open is over, though its result may still come.
    pub fn begin_turn(&mut self, prompt: Option<String>) -> usize {
        for step in self.steps.iter_mut().filter(|step| matches!(step.progress, StepState::Issued { .. })) {
            step.progress = StepState::Done;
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
}
