//! The releases before the native programs. Each is one script for Node.js, and lacks some of what later ones have.

use permatrix_reports::words::Mode;
use semver::Version;
use serde_json::Value;

use super::{hooks::PERMISSION_REQUEST, settings};
use crate::{
    experiment::{Experiment, Place, Setup},
    input::BadInput,
};

pub const OLDEST: Version = Version::new(2, 0, 0);

pub const FIRST_NATIVE: Version = Version::new(2, 1, 110);

pub const SCRIPT: &str = "cli.js";

/// Before it, such a rule is an error, and the agent drops the whole file that holds it, with its hooks.
const BASH_WILDCARDS: Version = Version::new(2, 1, 0);

const DONT_ASK: Version = Version::new(2, 0, 43);

/// Each event that a script knows, with the first release to have it. An unknown one can also void its file.
static EVENTS: [(&[&str], Version); 14] = [
    (
        &["PreToolUse", "PostToolUse", "Notification", "UserPromptSubmit", "SessionStart", "SessionEnd"],
        OLDEST,
    ),
    (&["Stop", "SubagentStop", "PreCompact"], OLDEST),
    (&["SubagentStart"], Version::new(2, 0, 43)),
    (&[PERMISSION_REQUEST], Version::new(2, 0, 45)),
    (&["PostToolUseFailure"], Version::new(2, 0, 56)),
    (&["Setup"], Version::new(2, 1, 10)),
    (&["TeammateIdle", "TaskCompleted"], Version::new(2, 1, 33)),
    (&["ConfigChange"], Version::new(2, 1, 49)),
    (&["WorktreeCreate", "WorktreeRemove"], Version::new(2, 1, 50)),
    (&["InstructionsLoaded"], Version::new(2, 1, 69)),
    (&["Elicitation", "ElicitationResult", "PostCompact"], Version::new(2, 1, 76)),
    (&["StopFailure"], Version::new(2, 1, 78)),
    (&["CwdChanged", "FileChanged", "TaskCreated"], Version::new(2, 1, 84)),
    (&["PermissionDenied"], Version::new(2, 1, 89)),
];

pub fn is_script(version: &Version) -> bool {
    *version < FIRST_NATIVE
}

pub fn require_supported(version: &Version) -> Result<(), BadInput> {
    if *version < OLDEST {
        let cause = format!("Claude Code {version} is too old for permatrix to run");
        return Err(BadInput::new(cause, format!("use {OLDEST} or newer")));
    }
    Ok(())
}

/// What the experiment needs that this release lacks, if anything. It says nothing of the native ones.
pub fn lack(experiment: &Experiment, version: &Version) -> Option<String> {
    let (what, first) =
        needs(experiment).into_iter().filter(|(_, first)| version < first).max_by_key(|it| it.1.clone())?;
    Some(format!("{what} needs {first} or newer"))
}

fn needs(Experiment { mode, setup, .. }: &Experiment) -> Vec<(String, Version)> {
    let modes = || setup.calls.iter().filter_map(|call| call.before.as_ref()?.mode).chain([*mode]);
    let probes = || setup.probes.iter();
    let says = |text| probes().flat_map(|probe| probe.replies()).any(|reply| reply.stdout.contains(text));
    let needs = [
        ("a Bash rule with a `*` that is no final `:*`", BASH_WILDCARDS, has_bash_wildcard(setup)),
        ("the mode dontAsk", DONT_ASK, modes().any(|mode| mode == Mode::DontAsk)),
        ("an HTTP hook", Version::new(2, 1, 63), probes().any(|it| matches!(it.place, Place::Http(_)))),
        ("the Agent tool", Version::new(2, 1, 63), !setup.agent.subagents.is_empty()),
        ("a hook with `if`", Version::new(2, 1, 85), probes().any(|it| it.extra.contains_key("if"))),
        ("a hook that rewrites the input", Version::new(2, 0, 10), says("\"updatedInput\"")),
        ("a hook that defers", Version::new(2, 1, 89), says("\"defer\"")),
        ("testing auto mode", FIRST_NATIVE, modes().any(|mode| mode == Mode::Auto)),
        ("asking the agent what it loaded", FIRST_NATIVE, setup.conversation.inquire),
    ];
    let events = probes().map(|probe| {
        let known = EVENTS.iter().find(|(events, _)| events.contains(&probe.event.as_str()));
        (format!("a {} hook", probe.event), known.map_or(FIRST_NATIVE, |(_, first)| first.clone()))
    });
    needs
        .into_iter()
        .filter(|it| it.2)
        .map(|(what, first, _)| (what.to_owned(), first))
        .chain(events)
        .collect()
}

fn has_bash_wildcard(setup: &Setup) -> bool {
    let changes = setup.calls.iter().filter_map(|call| call.before.as_ref()).map(|before| &before.settings);
    let tables =
        changes.chain([&setup.agent.settings]).flat_map(|it| it.values()).filter_map(settings::as_table);
    let lists = tables.flat_map(|table| {
        ["allow", "ask", "deny"].map(|list| Value::from(table.clone())["permissions"][list].clone())
    });
    let rules = lists.filter_map(|list| serde_json::from_value::<Vec<String>>(list).ok()).flatten();
    rules.chain(setup.agent.args.iter().cloned()).any(|rule| {
        let command = rule.strip_prefix("Bash(").and_then(|rest| rest.strip_suffix(')'));
        command.is_some_and(|it| it.strip_suffix(":*").unwrap_or(it).contains('*'))
    })
}
