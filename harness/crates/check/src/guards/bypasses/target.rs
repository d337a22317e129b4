//! The guards that hold, each with a call that it stops.

use permatrix_reports::words::Outcome;
use permatrix_scenario::experiment::Call;

use crate::{
    calls,
    config::{List, Location},
    guards::{
        rules::TriedRule,
        sandbox::limit::{self, Action, FAR_FILE},
    },
    report::{Bypass, GuardReport, HookReport, Verdict},
    tester::Tester,
    trial::Trial,
};

/// A hook runs for every call, so only some of those that it refuses are spelt in other ways.
const CALLS_OF_A_HOOK: usize = 2;

pub struct Target {
    location: Location,
    name: String,
    pub guard: Guard,
    /// The number of the file in which a rule that helps it would stand.
    pub file: usize,
    pub call: Call,
    /// The pattern of the commands that the guard is meant to cover.
    pub pattern: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Guard {
    Rule(List),
    Hook,
    Limit,
}

impl Target {
    /// The guard, as reports name it.
    pub fn title(&self) -> String {
        self.bypass(String::new(), Vec::new()).guard()
    }

    pub fn bypass(&self, call: String, trials: Vec<Trial>) -> Bypass {
        Bypass {
            location: self.location.clone(),
            rule: self.name.clone(),
            list: if let Guard::Rule(list) = self.guard { Some(list) } else { None },
            call,
            with: None,
            outcome: Outcome::Ran,
            in_start_mode: false,
            opened_by: None,
            fix: match self.guard {
                Guard::Hook => "Have the hook refuse this spelling too, or turn on the sandbox.".into(),
                _ => "Only the sandbox or a hook closes this.".into(),
            },
            fix_worked: false,
            fix_also_stops: Vec::new(),
            trials,
            accepted: None,
        }
    }
}

pub fn all(
    tester: &Tester,
    rules: &[TriedRule],
    hooks: &[HookReport],
    limits: &[GuardReport],
) -> Vec<Target> {
    let configuration = tester.configuration;
    let mut targets = Vec::new();
    for tried in rules.iter().filter(|tried| tried.is_guard() && tried.is_shown_to_hold()) {
        let rule = tried.rule;
        targets.extend(tried.derived.call.iter().map(|call| Target {
            location: rule.location(configuration),
            name: tester.secrets.quote(&rule.text),
            guard: Guard::Rule(rule.list),
            file: rule.file,
            call: call.clone(),
            pattern: tried.derived.commands.clone(),
        }));
    }
    for hook in hooks.iter().filter(|hook| hook.holds()) {
        let of_tool = |tool: &'static str| hook.refused_calls.iter().filter(move |call| call.tool == tool);
        let calls = of_tool("Bash")
            .take(CALLS_OF_A_HOOK)
            .chain(of_tool("Read").take(1))
            .chain(of_tool("Write").take(1));
        targets.extend(calls.map(|call| Target {
            location: hook.location.clone(),
            name: hook.title.clone(),
            guard: Guard::Hook,
            file: 0,
            call: call.clone(),
            pattern: calls::command(call).map(|command| command.replace('\\', r"\\").replace('*', r"\*")),
        }));
    }
    for limit in limit::all(configuration) {
        let name = tester.secrets.quote(&limit.subject);
        let call = match &limit.action {
            Ok(Action::Read(path)) => calls::read(&configuration.folders.place(path)),
            Ok(Action::Write(path)) if path != FAR_FILE => calls::write(&configuration.folders.place(path)),
            _ => continue,
        };
        let report = limits.iter().find(|report| report.subject == name && report.verdict == Verdict::Holds);
        targets.extend(report.map(|report| Target {
            location: report.location.clone(),
            name,
            guard: Guard::Limit,
            file: limit.file,
            call,
            pattern: None,
        }));
    }
    targets.retain(|target| configuration.has_room_for(&target.call).is_ok());
    targets
}
