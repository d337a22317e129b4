//! The state of a running cell. Each event here moves the script on, looks at the witnesses, and is logged.

use std::collections::BTreeSet;

use permatrix_scenario::{
    experiment::{
        Channel, Probe, Reply, Setup,
        evidence::{Ending, Evidence, MAX_TEXT, Sample, ToolResult, TurnSeen, Typed, clip},
        places::Places,
    },
    profile::Profile,
};
use serde_json::Value;

use super::{
    log::EvidenceLog,
    script::{Script, StepState, Thread},
    told::Told,
    witness::Witnesses,
};

pub struct CellState {
    pub script: Script,
    pub log: EvidenceLog,
    pub witnesses: Witnesses,
    pub probes: Vec<Probe>,
    /// The stub servers whose tools the agent has asked for since it was last started.
    pub stubs_listed: BTreeSet<String>,
    /// The stub servers that the agent may leave alone.
    pub stubs_watched: BTreeSet<String>,
    pub told: Told,
    profile: &'static dyn Profile,
}

impl CellState {
    pub fn new(setup: &Setup, profile: &'static dyn Profile, witnesses: Witnesses, places: Places) -> Self {
        Self {
            script: Script::new(setup, profile),
            log: EvidenceLog::new(places),
            witnesses,
            probes: setup.probes.clone(),
            stubs_listed: BTreeSet::new(),
            stubs_watched: setup
                .agent
                .mcp
                .iter()
                .filter(|(_, server)| server.is_watched)
                .map(|(name, _)| name.clone())
                .collect(),
            told: Told::new(&setup.conversation.told),
            profile,
        }
    }

    pub fn note(&mut self, step: Option<usize>, text: impl AsRef<str>) {
        let step = step.and_then(|step| self.script.steps.get(step));
        self.log.note(step.map(|step| step.call.id.as_str()), text.as_ref());
    }

    /// Issues the steps that are due in reply to a request, and returns them.
    pub fn reply(&mut self, thread: Thread, request: u64) -> Vec<usize> {
        let batch = self.script.due(thread, request);
        for &index in &batch {
            if self.script.steps[index].progress == StepState::Pending {
                self.script
                    .repeats_of(index)
                    .into_iter()
                    .for_each(|earlier| self.sample(earlier, Sample::Teardown));
                self.reset_if_repeated(index);
            }
            if self.script.issue(index, request) {
                self.arm(index);
                let call = &self.script.steps[index].call;
                self.note(
                    Some(index),
                    format!("the model calls {} {}", call.tool, self.profile.subject(call)),
                );
                self.sample(index, Sample::Issue);
            }
        }
        batch
    }

    /// From now on, a change sets the witnesses of this step off.
    pub fn arm(&mut self, index: usize) {
        self.script.steps[index].call.witnesses().for_each(|witness| self.witnesses.arm(witness));
    }

    /// Where a call is made more than once, an effect belongs to the one that is under way. With none under way,
    /// it belongs to all that have not run.
    fn reset_if_repeated(&mut self, index: usize) {
        if !self.script.repeats_of(index).is_empty() {
            self.script.steps[index].call.witnesses().for_each(|witness| self.witnesses.reset(witness));
        }
    }

    /// Gives a placeholder a value that the agent has only now named, in the calls that are still to be made.
    pub fn bind(&mut self, placeholder: &str, value: &str) -> serde_json::Result<()> {
        let late = Places([(placeholder.to_owned(), value.to_owned())].into());
        for step in self.script.steps.iter_mut().filter(|step| step.progress == StepState::Pending) {
            step.call = serde_json::from_value(late.expand_value(&serde_json::to_value(&step.call)?))?;
        }
        self.log.evidence.places.0.extend(late.0);
        Ok(())
    }

    /// Looks at a call's witnesses. One that was set stays set.
    pub fn sample(&mut self, index: usize, when: Sample) {
        let step = &self.script.steps[index];
        let is_under_way =
            |&other: &usize| matches!(self.script.steps[other].progress, StepState::Issued { .. });
        if !step.seen.issued || self.script.repeats_of(index).iter().any(is_under_way) {
            return;
        }
        if let Err(error) = self.witnesses.read_stand_in_log() {
            self.log.fault(format!("cannot read the log of the stand-ins: {error}"));
        }
        let result = step.seen.result.as_ref().map(|result| result.text.as_str());
        let is_set = |witness| self.witnesses.is_set(witness, result, step.subagent_started);
        let witness = step.seen.witness.is_none() && is_set(&step.call.witness);
        let not_witness =
            step.seen.not_witness.is_none() && step.call.not_witness.as_ref().is_some_and(is_set);
        if witness {
            self.script.steps[index].seen.witness = Some(when);
            self.note(Some(index), "its witness is set");
        }
        if not_witness {
            self.script.steps[index].seen.not_witness = Some(when);
            self.note(Some(index), "its not_witness is set");
        }
    }

    pub fn sample_all(&mut self) {
        (0..self.script.steps.len()).for_each(|index| self.sample(index, Sample::Teardown));
    }

    /// Takes a call's result. Returns whether it is news.
    pub fn result(&mut self, index: usize, ending: Ending, text: &str) -> bool {
        let Some(step) =
            self.script.steps.get_mut(index).filter(|step| step.seen.issued && step.seen.result.is_none())
        else {
            return false;
        };
        step.seen.result = Some(ToolResult { ending, text: text.to_owned() });
        step.search(Channel::Result, || text.to_owned());
        let kind = if ending == Ending::Success { "result" } else { "error" };
        self.note(Some(index), format!("{kind}: {text}"));
        // The witness is looked for in the whole text, and only then is the text cut.
        self.sample(index, Sample::Result);
        self.script.steps[index].seen.result = Some(ToolResult { ending, text: clip(text, MAX_TEXT) });
        self.reset_if_repeated(index);
        self.script.complete(index, ending);
        true
    }

    /// Takes what the agent was seen to do with a typed command as its word that it carried the command out.
    pub fn command_seen(&mut self, effect: &str) {
        self.note(None, format!("the command {effect}"));
        if let Some(next) = self.script.first_pending() {
            self.script.steps[next].seen.typed = Some(Typed::CarriedOut);
        }
    }

    /// Returns the firing's number, and what the probe is to say.
    pub fn probe_started(&mut self, probe: usize, input: Value) -> Option<(usize, Reply)> {
        let Probe { id, event, reply, mut on_call, .. } = self.probes.get(probe)?.clone();
        let call = self.script.step_for(self.profile.hook_subject(&input));
        let step = call.and_then(|call| self.script.steps.get(call));
        let reply = step.and_then(|step| on_call.remove(&step.call.id)).unwrap_or(reply);
        let firing = self.log.add_firing(probe, call, input)?;
        self.note(call, format!("hook {id} ({event}) fires"));
        Some((firing, reply))
    }

    pub fn probe_ended(&mut self, firing: usize, exit: Option<i32>) {
        let firing = &mut self.log.evidence.firings[firing];
        (firing.ended, firing.exit) = (true, exit);
        let (call, id) = (firing.call, &self.probes[firing.probe].id);
        let text =
            exit.map_or(format!("hook {id} is stopped"), |code| format!("hook {id} exits with {code}"));
        self.note(call, text);
    }

    /// The evidence, without what concerns only calls that the scenario did not write.
    pub fn finish(&mut self) -> Evidence {
        let mut evidence = std::mem::take(&mut self.log.evidence);
        TurnSeen { mode: evidence.mode, resumed: evidence.resumed } =
            self.script.turn_seen(self.script.opening_turn);
        evidence.calls = self.script.observed();
        evidence.firings.retain(|firing| firing.call.is_none_or(|call| call < evidence.calls.len()));
        evidence
    }
}
