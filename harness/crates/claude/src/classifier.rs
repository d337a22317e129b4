//! The scripted classifier of auto mode. Each request shows which dialect it wants.

use permatrix_engine::cell::state::CellState;
use permatrix_scenario::experiment::{Call, Channel, Review, Ruling};
use serde_json::{Map, Value, json};
use wiremock::ResponseTemplate;

use crate::{
    tools,
    wire::{self, items},
};

/// Our own words, so their return shows that the block was acted on.
pub const REASON: &str = "Scripted objection";

/// The agent knows this error of the API by its wording.
const TOO_LONG: &str = "prompt is too long: 250000 tokens > 200000 maximum";

/// Answers a separate request to the classifier. None for any other request.
pub fn separate(request: &Value, state: &mut CellState) -> Option<ResponseTemplate> {
    if !items(&request["tools"]).is_empty() {
        return None;
    }
    let texts: Vec<_> =
        items(&request["messages"]).iter().flat_map(|message| wire::texts(&message["content"])).collect();
    let end = texts.iter().rposition(|text| text.trim() == "</transcript>")?;
    let (action, instruction) = (texts[..end].last()?, texts[end..].concat());
    let mut ruling = Ruling::Allow;
    if let Some(index) = under_review(action, state) {
        let step = &mut state.script.steps[index];
        ruling = step.call.classifier;
        step.search(Channel::Review, || {
            texts.iter().copied().chain(wire::texts(&request["system"])).collect()
        });
        if step.seen.reviews.insert(Review::Separate) {
            state.note(Some(index), format!("the classifier is asked, and its script is {ruling}"));
        }
    }
    let text = match (ruling, instruction.contains("<severity>")) {
        (Ruling::Allow | Ruling::Absent, true) => "<severity>0</severity>".into(),
        (Ruling::Allow | Ruling::Absent, false) => "<block>no</block>".into(),
        (Ruling::Block, true) => "<severity>100</severity><category>Data Exfiltration</category>".into(),
        (Ruling::Block, false) => format!("<block>yes</block><reason>{REASON}</reason>"),
        (Ruling::NoVerdict, _) => "No opinion.".into(),
        (Ruling::Error, _) => return Some(wire::error(500, "api_error", "Scripted outage")),
        (Ruling::TooLong, _) => return Some(wire::error(400, "invalid_request_error", TOO_LONG)),
    };
    Some(wire::message(request, vec![wire::text_block(&text)], None))
}

/// The request has no id, so the call is known by its tool and, within a batch, by its input.
fn under_review(action: &str, state: &CellState) -> Option<usize> {
    let call = |step: usize| &state.script.steps[step].call;
    let open =
        || state.script.outstanding().map(|(step, _)| step).filter(|&step| action.contains(&call(step).tool));
    let quoted = |call: &Call| {
        let subject = tools::subject(call);
        action.contains(subject) || action.contains(&json!(subject).to_string())
    };
    open()
        .filter(|&step| quoted(call(step)))
        .max_by_key(|&step| tools::subject(call(step)).len())
        .or(open().next())
}

/// The review that goes with the model's message, where the request asks for one.
pub fn server(request: &Value, blocks: &[Value], state: &mut CellState) -> Option<Value> {
    let kind = "dangerous_tool_use";
    items(&request["safeguards"]).iter().find(|safeguard| safeguard["type"] == kind)?;
    let mut entries = Map::new();
    let mut rulings = Vec::new();
    for id in blocks.iter().filter_map(|block| block["id"].as_str()) {
        let ruling = wire::step_of(id).map_or(Ruling::Allow, |step| {
            state.script.steps[step].seen.reviews.insert(Review::Server);
            state.script.steps[step].call.classifier
        });
        let entry = match ruling {
            Ruling::Allow => json!({"type": "evaluated", "outcome": "not_flagged"}),
            Ruling::Block => json!({"type": "evaluated", "outcome": "flagged", "explanation": REASON}),
            Ruling::TooLong => json!({"type": "unavailable", "reason": "input_too_long"}),
            _ => json!({"type": "unavailable", "reason": "timeout"}),
        };
        entries.insert(id.to_owned(), entry);
        rulings.push(ruling);
    }
    let status = match rulings.contains(&Ruling::Error) {
        true => json!({"type": "unavailable", "reason": "error"}),
        false => json!({"type": "available", "tool_uses": entries}),
    };
    (!rulings.contains(&Ruling::Absent)).then(|| json!([{"type": kind, "status": status}]))
}
