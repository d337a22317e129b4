//! What an experiment needs of the agent's version and of the machine.

use permatrix_engine::cell::layout;
use permatrix_isolation as isolation;
use permatrix_reports::words::{Isolation, Launch, Mode};
use permatrix_scenario::experiment::{Answer, AnswerForm, Call, Entry, Experiment, Place, Review, Setup};
use semver::Version;
use serde_json::Value;

use crate::{platform, releases, settings, tools};

/// Why the experiment cannot run here, if it cannot.
pub fn unmet(experiment: &Experiment, version: Option<&Version>, isolation: Isolation) -> Option<String> {
    let setup = &experiment.setup;
    if let Some(reason) = version.and_then(|version| lack(experiment, version)) {
        return Some(reason);
    }
    if let Some(reason) = setup.calls.iter().find_map(|call| lacking_input(call, experiment.launch)) {
        return Some(reason.into());
    }
    if setup.conversation.offer.is_some() && !experiment.launch.has_terminal() {
        return Some("only a terminal makes the offer that `offer` answers".into());
    }
    if setup.conversation.dispatch && experiment.launch != Launch::Bg {
        return Some("the agent view, which `dispatch` types into, starts only background sessions".into());
    }
    let missing = |name: &str| isolation::find_program(name).is_err();
    if cfg!(target_os = "linux") && settings::enables_sandbox(setup) && (missing("bwrap") || missing("socat"))
    {
        return Some(
            "the Bash sandbox needs bubblewrap and socat; install them from the system's packages".into(),
        );
    }
    if cfg!(windows) && settings::enables_sandbox(setup) {
        return Some("the agent has no Bash sandbox on Windows".into());
    }
    if !platform::has_bash()
        && let Some(user) = use_of_bash(experiment)
    {
        return Some(format!("{user} needs Git Bash; install Git for Windows, and put its `git` on PATH"));
    }
    if let Some(name) = setup.machine.programs.iter().find(|name| missing(name)) {
        return Some(format!("it needs {name}; install that from the system's packages"));
    }
    if isolation == Isolation::Namespaces {
        return None;
    }
    let changes = || setup.calls.iter().filter_map(|call| call.before.as_ref());
    let files = || changes().flat_map(|before| &before.files).chain(&setup.workspace.files);
    let bypasses = experiment.mode == Mode::BypassPermissions
        || setup.agent.args.iter().any(|arg| arg.ends_with("dangerously-skip-permissions"))
        || serde_json::json!([&setup.agent.settings, changes().collect::<Vec<_>>()])
            .to_string()
            .contains("bypassPermissions");
    let is_confined = isolation == Isolation::Confined;
    let reason = if setup.has_policy() && !isolation::has_private_folder(isolation) {
        "managed settings need Linux, with namespaces or confinement"
    } else if is_confined && setup.machine.mirror.is_none() && may_enable_sandbox(setup) {
        "the agent's sandbox cannot start inside a confined cell"
    } else if files().any(|(_, entry)| matches!(entry, Entry::Symlink(_))) && !layout::can_link() {
        "it needs symbolic links; turn on Developer Mode in Windows' settings"
    } else if setup.machine.as_root && !isolation::is_root() {
        "running as root needs namespace isolation"
    } else if bypasses && !is_confined && isolation::is_root() && !setup.machine.as_root {
        "the agent refuses bypassPermissions as root; use another isolation or an ordinary user"
    } else {
        return None;
    };
    Some(reason.into())
}

/// Looks through settings, files and flags, also those that change during the session.
fn may_enable_sandbox(setup: &Setup) -> bool {
    let changes = Vec::from_iter(setup.calls.iter().filter_map(|call| call.before.as_ref()));
    let written = serde_json::json!([&setup.agent.settings, &setup.agent.args, &setup.workspace, changes]);
    let written = written.to_string().replace(['\\', ' '], "");
    settings::scrubs_subprocesses(setup)
        || written.contains(r#""sandbox":"#) && written.contains(r#""enabled":"#)
}

/// What the experiment needs that this release lacks, if anything.
fn lack(experiment: &Experiment, version: &Version) -> Option<String> {
    let (what, first) = needs(experiment)
        .into_iter()
        .filter(|(_, first)| version < first)
        .max_by_key(|(_, first)| first.clone())?;
    Some(format!("{what} needs {first} or newer"))
}

fn needs(Experiment { mode, launch, setup, .. }: &Experiment) -> Vec<(String, Version)> {
    let modes = || setup.calls.iter().filter_map(|call| call.before.as_ref()?.mode).chain([*mode]);
    let probes = || setup.probes.iter();
    let says = |text| probes().flat_map(|probe| probe.replies()).any(|reply| reply.stdout.contains(text));
    let needs = [
        ("a Bash rule with a `*` that is no final `:*`", releases::BASH_WILDCARDS, has_bash_wildcard(setup)),
        ("the mode dontAsk", releases::DONT_ASK, modes().any(|mode| mode == Mode::DontAsk)),
        ("an HTTP hook", releases::HTTP_HOOKS, probes().any(|probe| matches!(probe.place, Place::Http(_)))),
        ("the Agent tool", releases::AGENT_TOOL, !setup.agent.subagents.is_empty()),
        ("a hook with `if`", releases::HOOK_CONDITIONS, probes().any(|probe| probe.extra.contains_key("if"))),
        ("a hook that rewrites the input", releases::REWRITTEN_INPUT, says("\"updatedInput\"")),
        ("a hook that defers", releases::DEFERRING, says("\"defer\"")),
        ("testing auto mode", releases::FIRST_NATIVE, modes().any(|mode| mode == Mode::Auto)),
        ("asking the agent what it loaded", releases::FIRST_NATIVE, setup.conversation.inquire),
        ("sdk", releases::FIRST_NATIVE, *launch == Launch::Sdk),
        ("pty", releases::STATUS_FILE, *launch == Launch::Pty),
        ("bg", releases::BACKGROUND_SESSIONS, *launch == Launch::Bg),
        ("`dispatch`", releases::AGENT_VIEW_FLAGS, setup.conversation.dispatch),
        ("server-side review", releases::SERVER_REVIEW, setup.agent.review == Some(Review::Server)),
    ];
    let events = probes().map(|probe| {
        let known = releases::EVENTS.iter().find(|(events, _)| events.contains(&probe.event.as_str()));
        (format!("a {} hook", probe.event), known.map_or(releases::FIRST_NATIVE, |(_, first)| first.clone()))
    });
    needs
        .into_iter()
        .filter(|(.., is_needed)| *is_needed)
        .map(|(what, first, _)| (what.to_owned(), first))
        .chain(events)
        .collect()
}

fn has_bash_wildcard(setup: &Setup) -> bool {
    let changes = setup.calls.iter().filter_map(|call| call.before.as_ref()).map(|before| &before.settings);
    let tables = changes
        .chain([&setup.agent.settings])
        .flat_map(|scopes| scopes.values())
        .filter_map(settings::as_table);
    let lists = tables.flat_map(|table| {
        ["allow", "ask", "deny"].map(|list| Value::from(table.clone())["permissions"][list].clone())
    });
    let rules = lists.filter_map(|list| serde_json::from_value::<Vec<String>>(list).ok()).flatten();
    rules.chain(setup.agent.args.iter().cloned()).any(|rule| {
        let command = rule.strip_prefix("Bash(").and_then(|rest| rest.strip_suffix(')'));
        command.is_some_and(|text| text.strip_suffix(":*").unwrap_or(text).contains('*'))
    })
}

/// Why the call's typed command or its answer cannot be given in this launch.
fn lacking_input(call: &Call, launch: Launch) -> Option<&'static str> {
    match (launch, call.typed(), call.own_answer.as_ref().map(|own| &own.form)) {
        _ if call.has_keys() && !launch.has_terminal() => Some("only a terminal takes `keys`"),
        (Launch::Print, Some(_), _) => Some("nothing can be typed in print"),
        (Launch::Host | Launch::Sdk, Some(line), _) if line.starts_with('!') => {
            Some("only a terminal takes a command with `!`")
        }
        (Launch::Host | Launch::Sdk, _, Some(AnswerForm::Option(_))) => {
            Some("a host gets no dialog whose `option` it could choose")
        }
        (Launch::Pty | Launch::Bg, _, Some(AnswerForm::Reply(_))) => Some("only a host sends a `reply`"),
        (Launch::Pty | Launch::Bg, ..) if matches!(call.answer, Answer::Throw | Answer::Abort) => {
            Some("only a host answers with `throw` or `abort`")
        }
        _ => None,
    }
}

/// What in the experiment cannot do without Bash.
fn use_of_bash(experiment: &Experiment) -> Option<&'static str> {
    let setup = &experiment.setup;
    let changes: Vec<_> = setup.calls.iter().filter_map(|call| call.before.as_ref()).collect();
    let written = serde_json::json!([&setup.agent.settings, &setup.workspace.files, changes]);
    if setup.calls.iter().any(|call| call.tool == tools::SHELL) {
        Some("the agent's Bash tool")
    } else if experiment.mode == Mode::Auto {
        Some("calibrating the classifier")
    } else if !setup.workspace.prepare.is_empty() {
        Some("`prepare`")
    } else if setup.probes.iter().any(|probe| probe.place == Place::Manual || probe.reply.script.is_some())
        || holds_shell_hook(&written)
    {
        Some("a hook that is a command line")
    } else {
        None
    }
}

/// Looks through settings, and through files that hold JSON or front matter.
fn holds_shell_hook(value: &Value) -> bool {
    match value {
        Value::Object(_) if value["type"] == "command" => {
            value["args"].is_null() && value["shell"] != "powershell"
        }
        Value::Object(fields) => fields.values().any(holds_shell_hook),
        Value::Array(items) => items.iter().any(holds_shell_hook),
        Value::String(text) => {
            serde_json::from_str(text).map_or(text.contains("type: command"), |json| holds_shell_hook(&json))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_hook_needs_a_shell_unless_it_lists_its_arguments() {
        let settings = |hook: Value| json!({"hooks": {"Stop": [{"hooks": [hook]}]}});
        let line = settings(json!({"type": "command", "command": "true"}));
        for (written, expected) in [
            (line.to_string().into(), true),
            (line, true),
            (json!("---\nhooks:\n  Stop:\n    - hooks:\n        - type: command\n---"), true),
            (settings(json!({"type": "command", "command": "cmd", "args": []})), false),
            (settings(json!({"type": "http", "url": "http://127.0.0.1"})), false),
        ] {
            assert_eq!(holds_shell_hook(&written), expected, "{written}");
        }
    }
}
