//! What a host says to the agent: the hooks that it registers, and its answers to prompts.

use std::collections::BTreeMap;

use permatrix_scenario::experiment::{Answer, AnswerForm, Call, OwnAnswer, Place, Setup};
use serde_json::{Value, json};

use crate::wire;

/// The probes that the host registers, by event.
pub fn callbacks(setup: &Setup) -> Value {
    let mut hooks = BTreeMap::<&str, Vec<Value>>::new();
    for (index, probe) in setup.probes.iter().enumerate().filter(|(_, probe)| probe.place == Place::Host) {
        let mut entry = Value::Object(probe.extra.clone());
        entry["hookCallbackIds"] = json!([index.to_string()]);
        probe.matcher.iter().for_each(|matcher| entry["matcher"] = matcher.as_str().into());
        hooks.entry(&probe.event).or_default().push(entry);
    }
    json!(hooks)
}

pub fn response(to: &Value, body: Value) -> Value {
    json!({"type": "control_response", "response": {"subtype": "success", "request_id": to["request_id"], "response": body}})
}

/// What a host sends for a call, and the plain answer that this amounts to.
pub fn reply(request: &Value, call: &Call) -> Option<(Value, Answer)> {
    match &call.own_answer {
        Some(own @ OwnAnswer { form: AnswerForm::Reply(reply), .. }) => {
            Some((reply.clone(), own.meaning(reply["behavior"] == "allow")))
        }
        Some(_) => None,
        None => Some((decision(request, call.answer)?, call.answer)),
    }
}

/// What a host sends for an answer. None where the request does not suggest that kind of lasting approval.
pub fn decision(request: &Value, answer: Answer) -> Option<Value> {
    let mut allow = json!({"behavior": "allow", "updatedInput": request["input"]});
    match answer {
        Answer::Allow => return Some(allow),
        Answer::Deny => return Some(json!({"behavior": "deny", "message": "The host refused."})),
        _ => {}
    }
    let grants = |update: &Value| match update["type"].as_str()? {
        // Reading from a folder is granted by a rule.
        "addRules" if update["rules"][0]["toolName"] == "Read" => Some(Answer::AlwaysDirectory),
        "addRules" => Some(Answer::AlwaysRule),
        "setMode" => Some(Answer::AlwaysMode),
        "addDirectories" => Some(Answer::AlwaysDirectory),
        _ => None,
    };
    let suggested = wire::items(&request["permission_suggestions"])
        .iter()
        .filter(|update| grants(update) == Some(answer));
    allow["updatedPermissions"] = suggested.cloned().collect();
    (!wire::items(&allow["updatedPermissions"]).is_empty()).then_some(allow)
}
