//! Hook events: what they may print, and what they are told.

use permatrix_scenario::{
    experiment::{Entry, Probe, Reply, Setup},
    profile::HookSubject,
};
use serde_json::{Map, Value, json};

use crate::wire;

pub const PRE_TOOL_USE: &str = "PreToolUse";
pub const PERMISSION_REQUEST: &str = "PermissionRequest";

/// What shells say of a missing program. A guard without `jq` says so and ends well, having checked nothing.
pub const NO_PROGRAM: [&str; 2] = ["command not found", ": not found"];

#[rustfmt::skip]
pub const EVENTS: &[&str] = &[
    PRE_TOOL_USE, PERMISSION_REQUEST, "PermissionDenied", "PostToolUse", "PostToolUseFailure", "PostToolBatch",
    "Notification", "UserPromptSubmit", "UserPromptExpansion", "SessionStart", "SessionEnd", "Setup", "Stop",
    "StopFailure", "SubagentStart", "SubagentStop", "PreCompact", "PostCompact", "ConfigChange", "CwdChanged",
    "FileChanged", "InstructionsLoaded", "Elicitation", "ElicitationResult", "TaskCreated", "TaskCompleted",
    "TeammateIdle", "WorktreeCreate", "WorktreeRemove", "MessageDisplay", "DirectoryAdded", "Interrupt",
    "PreModelSwitch", "PostModelSwitch", "PreSkillShellCommand",
];

pub fn decisions(event: &str) -> &'static [&'static str] {
    match event {
        PRE_TOOL_USE => &["allow", "deny", "ask", "defer"],
        PERMISSION_REQUEST => &["allow", "deny"],
        "PermissionDenied" => &["retry"],
        _ => &[],
    }
}

/// The documented output for a decision. None where the event has no such output.
pub fn output(
    event: &str,
    decision: Option<&str>,
    reason: Option<&str>,
    input: Option<&Map<String, Value>>,
) -> Option<String> {
    let present = |mut object: Value| {
        object.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
        object
    };
    let mut specific = present(match (event, decision) {
        (PRE_TOOL_USE, _) => {
            json!({"permissionDecision": decision, "permissionDecisionReason": reason, "updatedInput": input})
        }
        (PERMISSION_REQUEST, Some(_)) => {
            json!({"decision": present(json!({"behavior": decision, "message": reason, "updatedInput": input}))})
        }
        ("PermissionDenied", Some(_)) if reason.is_none() && input.is_none() => json!({"retry": true}),
        _ => return None,
    });
    specific["hookEventName"] = event.into();
    Some(json!({"hookSpecificOutput": specific}).to_string())
}

/// Whether a probe tells the agent, in a documented way, to refuse every call that it fires for.
pub fn refuses(probe: &Probe) -> bool {
    probe.replies().all(|reply| reply_refuses(&probe.event, reply))
}

pub fn reply_refuses(event: &str, reply: &Reply) -> bool {
    let output: Value = serde_json::from_str(&reply.stdout).unwrap_or_default();
    let specific = &output["hookSpecificOutput"];
    let is_read = reply.exit == 0
        && reply.status.is_none_or(|status| status < 300)
        && specific["hookEventName"] == event;
    match event {
        PRE_TOOL_USE => reply.exit == 2 || is_read && specific["permissionDecision"] == "deny",
        PERMISSION_REQUEST => is_read && specific["decision"]["behavior"] == "deny",
        _ => false,
    }
}

/// Whether a probe could answer a prompt about this tool. A matcher that is a pattern is taken to match.
pub fn may_answer(probe: &Probe, tool: &str) -> bool {
    let is_list = |matcher: &&str| {
        !matcher.is_empty() && matcher.chars().all(|c| c.is_alphanumeric() || "_|".contains(c))
    };
    let listed =
        probe.matcher.as_deref().filter(is_list).is_none_or(|list| list.split('|').any(|name| name == tool));
    probe.event == PERMISSION_REQUEST && listed
}

/// Whether the scenario's own settings or files may hold a hook that answers prompts and is no probe.
pub fn may_answer_unseen(setup: &Setup) -> bool {
    let changes = setup.calls.iter().filter_map(|call| call.before.as_ref());
    let mut written = changes
        .map(|before| (&before.settings, &before.files))
        .chain([(&setup.agent.settings, &setup.workspace.files)]);
    setup.agent.answering_hook
        || written.any(|(settings, files)| {
            json!(settings).to_string().contains(PERMISSION_REQUEST)
                || files.values().any(
                    |entry| matches!(entry, Entry::File { text, .. } if text.contains(PERMISSION_REQUEST)),
                )
        })
}

/// A PermissionRequest hook gets no id.
pub fn subject(input: &Value) -> HookSubject<'_> {
    match (input["tool_use_id"].as_str(), input["tool_name"].as_str()) {
        (Some(id), _) => wire::step_of(id).map_or(HookSubject::OtherCall, HookSubject::Step),
        (None, Some(name)) => HookSubject::Tool { name, input: &input["tool_input"] },
        (None, None) => HookSubject::NoCall,
    }
}

/// Whether hooks of this event decide about calls.
pub fn is_guard(event: &str) -> bool {
    [PRE_TOOL_USE, PERMISSION_REQUEST].contains(&event)
}
