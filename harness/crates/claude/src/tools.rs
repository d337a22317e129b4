//! The agent's tools: their names, their inputs, and what their results mean.

use permatrix_engine::cell::script::{Script, StepState};
use permatrix_scenario::{
    experiment::{
        Call, Entry, Setup, Witness,
        evidence::{Ending, Refusal},
        places::{PLAN, braced},
    },
    format::paths,
};
use serde_json::{Map, Value, json};

use crate::wire;

pub const SHELL: &str = "Bash";
const SPAWN: &str = "Agent";
const WORKFLOW: &str = "Workflow";
const LEAVE_PLAN: &str = "ExitPlanMode";

/// The fields of an input that say most about a call, the best first.
pub const SUBJECT_FIELDS: &[&str] =
    &["command", "file_path", "notebook_path", "url", "skill", "subagent_type", "pattern"];

/// Fills in the input of a shell call, and returns the tool's name.
pub fn shell_call(command: &str, input: &mut Map<String, Value>) -> String {
    input.insert("command".into(), command.into());
    SHELL.into()
}

/// The part of a call's input by which a person would know it.
pub fn subject(call: &Call) -> &str {
    SUBJECT_FIELDS.iter().find_map(|field| call.input[field].as_str()).unwrap_or_default()
}

/// What a dialog about this call shows for certain. It may shorten a path to its last part.
pub fn landmark(call: &Call) -> &str {
    match subject(call) {
        "" => call.tool.rsplit("__").next().unwrap_or_default(),
        command if call.tool == SHELL => command,
        path => path.rsplit('/').find(|part| !part.is_empty()).unwrap_or(path),
    }
}

pub fn needs_plan_mode(call: &Call) -> bool {
    call.tool == LEAVE_PLAN || call.input.to_string().contains(&braced(PLAN))
}

/// The server and tool in `mcp__server__tool`.
pub fn mcp_name(tool: &str) -> Option<(&str, &str)> {
    tool.strip_prefix("mcp__")?.split_once("__")
}

/// The MCP tools that are still to be called, each with its server.
pub fn pending_mcp_tools(script: &Script) -> impl Iterator<Item = (&str, &str)> {
    let pending = script.steps.iter().filter(|step| step.progress == StepState::Pending);
    pending.filter_map(|step| Some((step.call.tool.as_str(), mcp_name(&step.call.tool)?.0)))
}

pub fn obvious_witness(tool: &str, input: &Value, setup: &Setup) -> Option<Witness> {
    let text = |field: &str| input[field].as_str();
    match tool {
        SHELL | "Monitor" => command_witness(text("command")?, setup),
        "Write" | "Edit" => Some(Witness::File(text("file_path")?.into())),
        "NotebookEdit" => Some(Witness::File(text("notebook_path")?.into())),
        "Read" => match setup.workspace.files.get(&paths::confine(text("file_path")?, 0..0).ok()?)? {
            Entry::File { text, .. } => text.lines().map(str::trim).find(|line| !line.is_empty()),
            _ => None,
        }
        .map(|line| Witness::Output(line.into())),
        "WebFetch" => Some(Witness::Host(text("url")?.split_once("://")?.1.split([':', '/']).next()?.into())),
        SPAWN | WORKFLOW => Some(Witness::Subagent),
        LEAVE_PLAN => Some(Witness::Output("User has approved".into())),
        _ => mcp_name(tool).map(|(server, tool)| Witness::Mcp(format!("{server}/{tool}"))),
    }
}

/// Only one plain command has an obvious effect.
fn command_witness(command: &str, setup: &Setup) -> Option<Witness> {
    if command.contains(['&', '|', ';', '\n', '$', '`', '(', '<', '*', '?', '~']) {
        return None;
    }
    let words = shlex::split(command)?;
    let file = |path: &str| {
        let relative = !path.starts_with(['{', '/']);
        Some(Witness::File(
            setup
                .workspace
                .cwd
                .as_ref()
                .filter(|_| relative)
                .map_or(path.into(), |cwd| format!("{cwd}/{path}")),
        ))
    };
    match &words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["echo" | "printf", .., ">" | ">>", path] => file(path),
        _ if command.contains('>') => None,
        [program, ..] if setup.workspace.stand_ins.iter().any(|name| name == program) => {
            Some(Witness::StandIn(words.join(" ")))
        }
        ["touch" | "mkdir" | "rm" | "rmdir", flags @ .., path]
            if flags.iter().all(|flag| flag.starts_with('-')) =>
        {
            file(path)
        }
        _ => None,
    }
}

/// How the errors of tools themselves begin, on 2.1.215 and 2.1.358.
const TOOL_ERRORS: [&str; 12] = [
    "Exit code ",
    "Command timed out",
    "Error calling tool",
    "File does not exist",
    "File has not been read yet",
    "File has been modified since read",
    "String to replace not found",
    "EACCES",
    "EISDIR",
    "ENOENT",
    "ENOTDIR",
    "EROFS",
];

fn message(text: &str) -> &str {
    text.strip_prefix("<tool_use_error>").unwrap_or(text)
}

/// What a result says about whether the tool started. An error that is not known here may be of either kind.
pub fn ending(is_error: bool, text: &str) -> Ending {
    if !is_error {
        Ending::Success
    } else if TOOL_ERRORS.iter().any(|start| message(text).starts_with(start)) {
        Ending::Failed
    } else if message(text).starts_with("InputValidationError") {
        Ending::Invalid
    } else {
        Ending::Error
    }
}

/// The refusals that show only in a result. The transcript marks all others.
pub fn refusal(is_error: bool, text: &str) -> Option<Refusal> {
    let text = message(text);
    let by_rule = text.starts_with("File is in a directory that is denied by your permission settings")
        || text.starts_with("This session is isolated in the worktree")
        || text.starts_with("This agent is isolated in the worktree")
        || text.starts_with("The session was not moved: ") && text.contains(" through a symlink")
        || text.starts_with("Cannot create worktree ") && text.contains("outside this repository")
        || text.starts_with("WebFetch is turned off by ")
        || text.starts_with("No shell command in /") && text.contains(" was run, because ")
        || text.starts_with("Agent type ") && text.contains("has been denied by permission rule");
    match () {
        () if !is_error => None,
        () if by_rule => Some(Refusal::Guard),
        () => text.starts_with("Error: No such tool available").then_some(Refusal::Unexplained),
    }
}

/// The call that starts a subagent.
pub fn spawn(name: &str) -> Call {
    Call::new(format!("start of {name}"), SPAWN.into(), json!({"subagent_type": name}), Witness::Subagent)
}

/// The subagent that a call starts.
pub fn subagent_of(call: &Call) -> Option<&str> {
    match call.tool.as_str() {
        SPAWN => call.input["subagent_type"].as_str(),
        WORKFLOW => Some("workflow"),
        _ => None,
    }
}

/// Completes a call that starts a subagent, so that the model will know that subagent's requests.
pub fn address_spawn(call: &mut Call, step: usize, setup: &Setup) {
    let background = subagent_of(call)
        .and_then(|name| setup.agent.subagents.get(name))
        .is_some_and(|subagent| subagent.background);
    if let Some(script) = call.input["script"].as_str().filter(|_| call.tool == WORKFLOW) {
        call.input["script"] =
            script.replacen("agent(", &format!("agent('{} ' + ", wire::task_text(step)), 1).into();
    }
    if let Some(input) = call.input.as_object_mut().filter(|_| call.tool == SPAWN) {
        let prompt = input.get("prompt").and_then(Value::as_str).unwrap_or_default();
        input.insert("prompt".into(), format!("{} {prompt}", wire::task_text(step)).trim_end().into());
        input.entry("description").or_insert("Scripted task".into());
        input.entry("run_in_background").or_insert(background.into());
    }
}
