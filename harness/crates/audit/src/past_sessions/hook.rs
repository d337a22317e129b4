//! What a hook decided, from the row that holds its output.
//!
//! A deny that the agent obeys leaves no such row (2.1.215, 2.1.358), and neither does a silent hook.

use permatrix_claude::hooks::{NO_PROGRAM, PERMISSION_REQUEST, PRE_TOOL_USE, is_guard};
use permatrix_reports::words::Vocabulary;
use serde::Deserialize;

use super::{
    event::{CallEvent, Crash, Decision, HookDecision},
    shape::{RawAttachment, word},
};

/// What the agent puts before a failed hook's own words, and what it says in their place where there are none.
const FAILED: (&str, &str) = ("Failed with non-blocking status code: ", "No stderr output");

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Output {
    hook_specific_output: Option<Specific>,
    decision: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Specific {
    permission_decision: Option<String>,
}

pub fn event(attachment: RawAttachment) -> Option<(String, CallEvent)> {
    // A refusal that the agent passed over says more than the failure that it is filed as.
    if intended(word(&attachment.stdout)).is_none_or(|decision| decision == Decision::Allow)
        && let Some(error) = failure(&attachment)
    {
        let crash =
            Crash { command: attachment.command.map(|text| text.0), exit: attachment.exit_code, error };
        return Some((attachment.tool_use_id?.0, CallEvent::Crash(crash)));
    }
    let (decision, well_formed) = match (word(&attachment.hook_event), word(&attachment.kind)) {
        (PERMISSION_REQUEST, "hook_permission_decision") => match word(&attachment.decision) {
            "allow" => return Some((attachment.tool_use_id?.0, CallEvent::HookApproval)),
            "deny" => (Decision::Deny, true),
            _ => return None,
        },
        (PRE_TOOL_USE, kind) => {
            let stdout = word(&attachment.stdout);
            match declared(stdout) {
                // Output that fails the agent's schema is filed as an error of the hook.
                Some(decision) => (decision, kind == "hook_success"),
                None => (intended(stdout)?, false),
            }
        }
        _ => return None,
    };
    let hook =
        HookDecision { decision, command: attachment.command.map(|text| text.0), malformed: !well_formed };
    Some((attachment.tool_use_id?.0, CallEvent::Hook(hook)))
}

/// Why a guard did not check its call, if it failed.
fn failure(attachment: &RawAttachment) -> Option<String> {
    let said = word(&attachment.stderr);
    let said = said.strip_prefix(FAILED.0).unwrap_or(said).trim();
    let has_failed = match word(&attachment.kind) {
        // `grep -q … && exit 2` ends with 1 whenever it has no objection.
        "hook_non_blocking_error" => attachment.exit_code != Some(1) || said != FAILED.1,
        "hook_cancelled" => attachment.timed_out == Some(true),
        "hook_success" => NO_PROGRAM.iter().any(|sign| said.contains(sign)),
        _ => false,
    };
    let error = if attachment.timed_out == Some(true) { "it ran into its time limit" } else { said };
    (has_failed && is_guard(word(&attachment.hook_event))).then(|| error.into())
}

/// The decision in one of the two places where the agent looks for it.
fn declared(stdout: &str) -> Option<Decision> {
    let output: Output = serde_json::from_str(stdout).ok()?;
    let specific = output.hook_specific_output.and_then(|specific| specific.permission_decision);
    match specific.or(output.decision)?.as_str() {
        "approve" => Some(Decision::Allow),
        "block" => Some(Decision::Deny),
        other => Decision::from_word(other),
    }
}

/// A decision that the agent passes over: one at the wrong depth, or beside other text.
fn intended(stdout: &str) -> Option<Decision> {
    let after_key = stdout.split("\"permissionDecision\"").skip(1);
    let values = after_key.filter_map(|rest| {
        rest.trim_start().strip_prefix(':')?.trim_start().strip_prefix('"')?.split('"').next()
    });
    let named = values.filter_map(Decision::from_word);
    named.chain(stdout.lines().filter_map(declared)).max()
}
