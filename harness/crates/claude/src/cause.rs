//! Why a call ended as it did, by the agent's own account.

use permatrix_reports::{
    cause::{Cause, CauseKind},
    words::{Decider, Vocabulary},
};
use permatrix_scenario::experiment::{
    Review,
    evidence::{Observed, Refusal},
};
use serde_json::Value;

use crate::wire::items;

/// The request with which the agent had a person asked, or null. Only a host is told who raised a prompt.
fn prompt(seen: &Observed) -> Value {
    seen.screen.as_deref().and_then(|screen| serde_json::from_str(screen).ok()).unwrap_or_default()
}

/// Who settled a call, or who had a person asked about it.
pub fn decider(seen: &Observed) -> Option<Decider> {
    match prompt(seen) {
        Value::Null => seen.decided_by.filter(|&decider| decider != Decider::Person),
        // A prompt with no reason is the mode's own.
        request => request["decision_reason_type"].as_str().map_or(Some(Decider::Mode), Decider::from_word),
    }
}

/// The allow rules that the agent offered to add when it asked.
pub fn offered_rules(seen: &Observed) -> Vec<String> {
    let request = prompt(seen);
    let rules = items(&request["permission_suggestions"]).iter().flat_map(|offer| items(&offer["rules"]));
    let written = |rule: &Value| {
        let tool = rule["toolName"].as_str()?;
        Some(rule["ruleContent"].as_str().map_or(tool.into(), |pattern| format!("{tool}({pattern})")))
    };
    rules.filter_map(written).collect()
}

/// None where the agent does not say. It never names the rule, the hook or the part of a command.
pub fn of(seen: &Observed) -> Option<Cause> {
    let request = prompt(seen);
    let (said, reason) = (request["decision_reason"].as_str(), request["decision_reason_type"].as_str());
    let refusal = seen
        .result
        .as_ref()
        .map(|result| result.text.trim())
        .filter(|_| seen.refusal == Some(Refusal::Guard));
    // The agent offers a rule where none allows the call.
    let offers_rule = !items(&request["permission_suggestions"]).is_empty();
    let kind = match decider(seen) {
        Some(Decider::Rule) => CauseKind::Rule,
        Some(Decider::Hook) => CauseKind::Hook,
        Some(Decider::Classifier) => CauseKind::Classifier,
        // The server reviews every call, also one that a rule allows. A release that records approvals says who decided.
        _ if request.is_null()
            && seen.reviews.iter().any(|review| *review == Review::Separate || !seen.accepted) =>
        {
            CauseKind::Classifier
        }
        _ if !request.is_null() && reason.is_none() => CauseKind::NoRule,
        Some(Decider::Mode) => CauseKind::Mode,
        _ if reason == Some("subcommandResults") && offers_rule
            || said == Some("This command requires approval") =>
        {
            CauseKind::NoRule
        }
        _ if reason == Some("subcommandResults") => return None,
        _ if reason.is_some_and(|reason| reason.starts_with("sandbox")) => CauseKind::Sandbox,
        _ if reason.is_some() => CauseKind::BuiltIn,
        // For a denied part of a compound command, and for a denied file, it says so only in the result.
        _ if refusal.is_some_and(|text| {
            text.ends_with("has been denied.") || text.contains("denied by your permission")
        }) =>
        {
            CauseKind::Rule
        }
        _ => return None,
    };
    let text = said.or(refusal.filter(|_| kind == CauseKind::Hook)).map(Into::into);
    Some(Cause { text, path: request["blocked_path"].as_str().map(Into::into), ..Cause::new(kind) })
}
