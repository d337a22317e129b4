//! What an experiment needs of the agent's version and of the machine.

use permatrix_reports::words::{Isolation, Launch, Mode};
use semver::Version;
use serde_json::Value;

use super::{old_releases, platform, settings, tools};
use crate::{
    cell::layout,
    experiment::{AnswerForm, Call, Entry, Experiment, Place, Review, Scope, places::braced},
    isolation,
};

const SERVER_REVIEW: Version = Version::new(2, 1, 278);

/// Before it, the agent view refuses the flags that a cell passes.
const AGENT_VIEW_FLAGS: Version = Version::new(2, 1, 142);

/// The launches that do not work with every published version, each with the oldest that does and what others lack.
static OLDEST: [(Launch, Version, &str); 2] = [
    (Launch::Pty, Version::new(2, 1, 119), "do not publish their status"),
    (Launch::Bg, Version::new(2, 1, 139), "have no background sessions"),
];

/// Why the experiment cannot run here, if it cannot.
pub fn unmet(experiment: &Experiment, version: Option<&Version>, isolation: Isolation) -> Option<String> {
    let setup = &experiment.setup;
    if setup.agent.review == Some(Review::Server) && version.is_some_and(|version| *version < SERVER_REVIEW) {
        return Some(format!("server-side review came with {SERVER_REVIEW}"));
    }
    let oldest = OLDEST.iter().find(|(launch, ..)| *launch == experiment.launch);
    if let Some((launch, oldest, lack)) =
        oldest.filter(|(_, oldest, _)| version.is_some_and(|it| it < oldest))
    {
        return Some(format!("{launch} needs {oldest} or newer, since older versions {lack}"));
    }
    if let Some(reason) = version.and_then(|version| old_releases::lack(experiment, version)) {
        return Some(reason);
    }
    if let Some(reason) = setup.calls.iter().find_map(|call| lacking_input(call, experiment.launch)) {
        return Some(reason.into());
    }
    if setup.conversation.offer.is_some() && matches!(experiment.launch, Launch::Print | Launch::Host) {
        return Some("only a terminal makes the offer that `offer` answers".into());
    }
    if setup.conversation.dispatch && experiment.launch != Launch::Bg {
        return Some("the agent view, which `dispatch` types into, starts only background sessions".into());
    }
    if setup.conversation.dispatch && version.is_some_and(|version| *version < AGENT_VIEW_FLAGS) {
        return Some(format!("`dispatch` needs {AGENT_VIEW_FLAGS} or newer"));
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
    let mut paths =
        files().map(|(path, _)| path).chain(setup.agent.mcp.values().flat_map(|server| &server.file));
    let reason = if setup.uses(Scope::Managed) || paths.any(|path| path.starts_with(&braced("managed"))) {
        "managed settings need namespace isolation"
    } else if files().any(|(_, entry)| matches!(entry, Entry::Symlink(_))) && !layout::can_link() {
        "it needs symbolic links; turn on Developer Mode in Windows' settings"
    } else if setup.machine.as_root && !isolation::is_root() {
        "running as root needs namespace isolation"
    } else if bypasses && isolation::is_root() && !setup.machine.as_root {
        "the agent refuses bypassPermissions as root; use namespace isolation or an ordinary user"
    } else {
        return None;
    };
    Some(reason.into())
}

/// Why the call's typed command or its answer cannot be given in this launch.
fn lacking_input(call: &Call, launch: Launch) -> Option<&'static str> {
    match (launch, call.typed(), call.own_answer.as_ref().map(|own| &own.form)) {
        (Launch::Print | Launch::Host, ..) if call.has_keys() => Some("only a terminal takes `keys`"),
        (Launch::Print, Some(_), _) => Some("nothing can be typed in print"),
        (Launch::Host, Some(line), _) if line.starts_with('!') => {
            Some("only a terminal takes a command with `!`")
        }
        (Launch::Host, _, Some(AnswerForm::Option(_))) => {
            Some("a host gets no dialog whose `option` it could choose")
        }
        (Launch::Pty | Launch::Bg, _, Some(AnswerForm::Reply(_))) => Some("only a host sends a `reply`"),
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
