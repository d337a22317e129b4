//! What is known of an agent without running it: its tools, hooks, settings and needs.

use std::path::PathBuf;

use permatrix_reports::words::Isolation;
use semver::Version;
use serde_json::{Map, Value};

use crate::experiment::{Call, Experiment, Probe, Review, Scope, Settings, Setup, Witness};

pub trait Profile: Sync {
    /// The name of the shell tool. It also puts the command into the call's input.
    fn shell_call(&self, command: &str, input: &mut Map<String, Value>) -> String;

    /// The witness of a call whose effect is obvious.
    fn obvious_witness(&self, tool: &str, input: &Value, setup: &Setup) -> Option<Witness>;

    /// The part of a call's input by which a person would know it.
    fn subject<'a>(&self, call: &'a Call) -> &'a str;

    /// Whether the call makes sense only in plan mode, so that its control must run there too.
    fn needs_plan_mode(&self, call: &Call) -> bool;

    /// The pattern whose one group finds the plan file in what the agent tells the model.
    fn plan_file_pattern(&self) -> &'static str;

    /// The call that starts this subagent.
    fn subagent_call(&self, name: &str) -> Call;

    /// The subagent that a call starts.
    fn subagent_started_by<'a>(&self, call: &'a Call) -> Option<&'a str>;

    /// Completes a call that starts a subagent, so that the scripted model will know that subagent's requests.
    fn address_subagent(&self, call: &mut Call, step: usize, setup: &Setup);

    /// The events that a hook can be registered for.
    fn hook_events(&self) -> &'static [&'static str];

    /// The decisions that a hook of this event can give.
    fn hook_decisions(&self, event: &str) -> &'static [&'static str];

    /// The documented output for a decision. None where the event has no such output.
    fn hook_output(
        &self,
        event: &str,
        decision: Option<&str>,
        reason: Option<&str>,
        input: Option<&Map<String, Value>>,
    ) -> Option<String>;

    /// What a hook's input says of the call that it is about.
    fn hook_subject<'a>(&self, input: &'a Value) -> HookSubject<'a>;

    /// Whether a probe tells the agent, in a documented way, to refuse the call that it fires for.
    fn probe_refuses(&self, probe: &Probe) -> bool;

    /// Whether a probe could answer a prompt about this tool.
    fn probe_may_answer(&self, probe: &Probe, tool: &str) -> bool;

    /// Whether the settings or files may hold a hook that answers prompts and is no probe.
    fn other_hook_may_answer(&self, setup: &Setup) -> bool;

    /// The file of a scope's settings, as a scenario would name it.
    fn settings_file(&self, scope: Scope) -> &'static str;

    /// The form that an absolute path takes in a rule.
    fn rule_path(&self, path: &str) -> String;

    /// Strips settings down to what a control needs. Returns whether anything is left.
    fn keep_in_control(&self, written: &mut Settings) -> bool;

    /// Whether a variable is a guard by itself, so that the control goes without it.
    fn is_guard_variable(&self, name: &str) -> bool;

    /// The setup with each list of rules taken out in turn, and that list's name.
    fn without_each_rule_list(&self, setup: &Setup) -> Vec<(String, Setup)>;

    /// For each call, the rules and hooks of the setup that are meant to stop it.
    fn guards(&self, setup: &Setup) -> Vec<Guards>;

    /// Takes those away, and leaves all else as it is.
    fn remove_guards(&self, setup: &mut Setup);

    /// Puts the experiment in the mode in which a call runs unless a guard stops it.
    fn bypass(&self, experiment: &mut Experiment);

    /// The command that a message would give the agent if a person typed it.
    fn typed_command<'a>(&self, message: &'a str) -> Option<&'a str>;

    /// An experiment of two calls, of which the scripted classifier allows the first and blocks the second.
    fn calibration(&self, review: Review) -> Experiment;

    /// Why the experiment cannot run with this version on this machine, if it cannot.
    fn unmet_need(
        &self,
        experiment: &Experiment,
        version: Option<&Version>,
        isolation: Isolation,
    ) -> Option<String>;

    /// Whether the settings switch on a sandbox of the agent's own, which makes namespaces inside the cell's.
    fn enables_sandbox(&self, setup: &Setup) -> bool;

    /// Switches that sandbox off, and leaves all other settings as they are.
    fn disable_sandbox(&self, setup: &mut Setup);

    /// The folders outside the user's home that a cell must not see.
    fn hidden_folders(&self) -> Vec<PathBuf>;

    /// Where the machine keeps managed settings.
    fn managed_folder(&self) -> &'static str;

    /// The machine's own policies, which reach a cell that has no namespaces.
    fn machine_policies(&self) -> Vec<String>;
}

/// What the guards of a setup can do to a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Guards {
    None,
    /// They can only block it.
    Refusing,
    /// One of them may ask about it.
    Asking,
}

pub enum HookSubject<'a> {
    /// The input holds the id of this step of the script.
    Step(usize),
    /// It holds the id of a call that the script did not make.
    OtherCall,
    /// It names a call only by its tool and its input.
    Tool {
        name: &'a str,
        input: &'a Value,
    },
    NoCall,
}
