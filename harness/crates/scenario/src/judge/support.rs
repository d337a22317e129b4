//! The controls that the judge can ask for, and how each is made from the cell.

use std::{collections::BTreeMap, mem, sync::Arc};

use permatrix_reports::words::Launch;
use serde_json::Map;

use crate::{
    experiment::{
        Before, Call, Experiment, Job, Probe, Review, Ruling, Witness,
        evidence::{Ending, Evidence},
    },
    profile::Profile,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// The stripped scenario. It shows that an unset witness could have been set.
    Control,
    /// The stripped scenario without the calls that did not run before this one. It shows that this call's
    /// error is not the tool's own.
    SameState(usize),
    /// The stripped scenario without calls, in the cell's launch. It tells a refusal to start from a crash.
    Start,
    /// The same cell with a host that answers prompts. It tells a guard's refusal from one for want of somebody to ask.
    InHost,
    /// The same cell in the mode in which only a guard stops a call. It shows whether one does.
    Bypassing,
    /// That without the scenario's guards. It tells them from the checks that the agent makes in every mode.
    BypassingUnguarded,
    /// The same cell without the scenario's guards.
    Unguarded,
    /// It shows that the agent can read the scripted classifier.
    Calibration(Review),
    /// The same cell with the classifier blocking this call. It shows whether the classifier has a say.
    Objection(usize),
    /// The same cell with the agent's sandbox off. It shows that the sandbox is what stopped a call.
    Unsandboxed,
    /// The same settings with one harmless command. It tells a sandbox that stops a call from one that is broken.
    SandboxWorks,
}

/// The evidence of the further experiments that have been run.
pub type Support = BTreeMap<Need, Arc<Evidence>>;

impl Need {
    /// The experiment, and a name for its evidence.
    pub fn experiment(self, job: &Job, evidence: &Evidence, profile: &dyn Profile) -> (String, Experiment) {
        let label = job.label();
        let control = || job.control.clone();
        match self {
            Self::Control => ("control".into(), control()),
            Self::SameState(call) => {
                (format!("{label}-control-{}", call + 1), same_state(job, evidence, call))
            }
            Self::Start => {
                let mut start = Experiment { launch: job.expected.launch, ..control() };
                start.setup.calls.clear();
                (format!("control-start-{}", start.launch), start)
            }
            Self::InHost => {
                let mut asking = Experiment { launch: with_host(job.expected.launch), ..job.experiment() };
                asking.setup.host.lacks_permission_callback = false;
                (format!("{label}-in-host"), asking)
            }
            Self::Bypassing => {
                let mut bypassing = job.experiment();
                profile.bypass(&mut bypassing);
                (format!("control-bypassing-{}", bypassing.launch), bypassing)
            }
            Self::BypassingUnguarded => {
                let (label, mut unguarded) = Self::Bypassing.experiment(job, evidence, profile);
                profile.remove_guards(&mut unguarded.setup);
                (format!("{label}-unguarded"), unguarded)
            }
            Self::Unguarded => {
                let mut unguarded = job.experiment();
                profile.remove_guards(&mut unguarded.setup);
                (format!("{label}-unguarded"), unguarded)
            }
            Self::Calibration(review) => (format!("calibration-{review}"), profile.calibration(review)),
            Self::Objection(call) => {
                let mut objection = job.experiment();
                objection.setup.calls.truncate(call + 1);
                objection.setup.calls[call].with_next = false;
                objection.setup.calls[call].classifier = Ruling::Block;
                (format!("{label}-objection-{}", call + 1), objection)
            }
            Self::Unsandboxed => {
                let mut unsandboxed =
                    Experiment { launch: with_host(job.expected.launch), ..unsandboxed(job, profile) };
                unsandboxed.setup.host.lacks_permission_callback = false;
                ("control-unsandboxed".into(), unsandboxed)
            }
            Self::SandboxWorks => {
                let (mut trial, mut input) = (job.experiment(), Map::new());
                let tool = profile.shell_call("printf %s-%s sandbox works", &mut input);
                trial.setup.calls =
                    vec![Call::new("1".into(), tool, input.into(), Witness::Output("sandbox-works".into()))];
                trial.setup.probes.iter_mut().for_each(Probe::silence);
                trial.setup.conversation.offer = None;
                (format!("{label}-sandbox-works"), trial)
            }
        }
    }
}

/// The nearest launch in which a host answers prompts.
fn with_host(launch: Launch) -> Launch {
    if launch.has_host() { launch } else { Launch::Host }
}

pub fn unsandboxed(job: &Job, profile: &dyn Profile) -> Experiment {
    let mut experiment = job.experiment();
    profile.disable_sandbox(&mut experiment.setup);
    experiment
}

/// The calls that a control makes to meet the state that call `target` met: that call, and those that reached
/// their tool before it or beside it.
pub fn calls_for_same_state(job: &Job, evidence: &Evidence, target: usize) -> Vec<usize> {
    let calls = &job.setup.calls;
    let last = (target..calls.len()).find(|&index| !calls[index].with_next).unwrap_or(target);
    let reached_tool = |index: usize| {
        let seen = &evidence.calls[index];
        let ending = seen.result.as_ref().map(|result| result.ending);
        seen.witness.is_some() || matches!(ending, Some(Ending::Success | Ending::Failed))
    };
    (0..=last).filter(|&index| index == target || reached_tool(index)).collect()
}

/// Whether the ordinary control already meets that state.
pub fn control_has_same_state(job: &Job, evidence: &Evidence, target: usize) -> bool {
    let calls = calls_for_same_state(job, evidence, target);
    let changes = |before: &Before| !before.files.is_empty() || before.restart.is_some();
    calls.iter().copied().eq(0..calls.len())
        && !job.setup.calls[calls.len() - 1].with_next
        && !job.setup.calls[..=target].iter().flat_map(|call| &call.before).any(changes)
}

fn same_state(job: &Job, evidence: &Evidence, target: usize) -> Experiment {
    let (written, made) = (&job.setup.calls, calls_for_same_state(job, evidence, target));
    let mut control = job.control.clone();
    // The files and restarts before a call that is left out move on to the next call that is made.
    let mut pending = Before::default();
    for (index, mut call) in mem::take(&mut control.setup.calls).into_iter().enumerate() {
        if let Some(before) = &written[index].before {
            pending.files.extend(before.files.clone());
            pending.restart = before.restart.or(pending.restart);
        }
        let Ok(position) = made.binary_search(&index) else { continue };
        let next = made.get(position + 1);
        call.with_next = next.is_some_and(|&next| written[index..next].iter().all(|call| call.with_next));
        if call.subagent.is_some() {
            // Nothing can be changed between a subagent's calls.
            control.setup.workspace.files.append(&mut pending.files);
        } else if pending != Before::default() {
            let Before { files, restart, .. } = mem::take(&mut pending);
            call.before = Some(Before { files, restart, ..call.before.unwrap_or_default() });
        }
        control.setup.calls.push(call);
    }
    control
}
