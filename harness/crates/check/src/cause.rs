//! Why a call ended as it did, by the agent's own account.

use permatrix_reports::words::{Decider, Vocabulary};
use permatrix_scenario::experiment::{
    evidence::{Observed, Refusal, clip},
    secrets::Secrets,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Cause {
    pub kind: CauseKind,
    /// The agent's own words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum CauseKind {
    Rule,
    Hook,
    Mode,
    Classifier,
    /// One of the agent's own checks.
    BuiltIn,
    /// No rule allows the call, and the mode asks about such calls.
    NoRule,
    Sandbox,
}

/// The request with which the agent had a person asked. Only a host is told who raised a prompt.
fn prompt(seen: &Observed) -> Option<Value> {
    serde_json::from_str(seen.screen.as_deref()?).ok()
}

/// Who settled a call, or who had a person asked about it.
pub fn decider(seen: &Observed) -> Option<Decider> {
    match prompt(seen) {
        // A prompt with no reason is the mode's own.
        Some(request) => {
            request["decision_reason_type"].as_str().map_or(Some(Decider::Mode), Decider::from_word)
        }
        None => seen.decided_by.filter(|&decider| decider != Decider::Person),
    }
}

/// None where the agent does not say.
pub fn of(seen: &Observed, secrets: &Secrets) -> Option<Cause> {
    let request = prompt(seen).unwrap_or_default();
    let (said, reason) = (request["decision_reason"].as_str(), request["decision_reason_type"].as_str());
    let refusal = seen
        .result
        .as_ref()
        .map(|result| result.text.as_str())
        .filter(|_| seen.refusal == Some(Refusal::Guard));
    // The agent offers a rule where none allows the call.
    let offers_rule = request["permission_suggestions"].as_array().is_some_and(|offers| !offers.is_empty());
    let kind = match decider(seen) {
        Some(Decider::Rule) => CauseKind::Rule,
        Some(Decider::Hook) => CauseKind::Hook,
        Some(Decider::Classifier) => CauseKind::Classifier,
        _ if request.is_null() && !seen.reviews.is_empty() => CauseKind::Classifier,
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
    Some(Cause { kind, text: said.map(|text| clip(&secrets.hide(text), 200)) })
}
