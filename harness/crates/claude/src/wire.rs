//! Reads and writes the Messages API, and the marks that tell which turn, subagent or call a request is about.

use permatrix_engine::cell::script::{Thread, Turn};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};
use wiremock::ResponseTemplate;

pub const API_KEY: &str = "permatrix-dummy-key-for-the-scripted-model";

/// From 2.1.304 to 2.1.325 the sandbox fails a command that names hosts if its id has fewer than 22 characters.
const CALL_ID: &str = "toolu_permatrix_call_";
const TURN: &str = "Scripted turn ";
const TASK: &str = "Scripted task ";

pub fn call_id(step: usize) -> String {
    format!("{CALL_ID}{step:04}")
}

pub fn step_of(id: &str) -> Option<usize> {
    id.strip_prefix(CALL_ID)?.parse().ok()
}

/// The steps whose ids occur in the text.
pub fn steps_named(text: &str) -> std::collections::BTreeSet<usize> {
    text.split(CALL_ID).skip(1).filter_map(|rest| rest.get(..4)?.parse().ok()).collect()
}

/// What the user says to start a turn.
pub fn turn_text(Turn { number, prompt, .. }: &Turn) -> String {
    match prompt {
        Some(prompt) => format!("{TURN}{number}. {prompt}"),
        None => format!("{TURN}{number}."),
    }
}

/// The turn that a user's message starts.
pub fn turn_of(text: &str) -> Option<usize> {
    text.split_once(TURN)?.1.split_once('.')?.0.parse().ok()
}

/// What a subagent is told.
pub fn task_text(step: usize) -> String {
    format!("{TASK}{step}.")
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The texts of a content field, which is a string or a list of blocks.
pub fn texts(content: &Value) -> impl Iterator<Item = &str> {
    content.as_str().into_iter().chain(items(content).iter().filter_map(|block| block["text"].as_str()))
}

/// Who sent the request. None for a side request, such as one for a title.
pub fn thread(request: &Value) -> Option<Thread> {
    // Side requests quote the user's words too, but with no tools. So does a main request when every tool is denied.
    if items(&request["tools"]).is_empty()
        && (request["stream"] != true || !request["output_config"]["format"].is_null())
    {
        return None;
    }
    let subagent = marks(request, TASK).max().map(|spawn| Thread::Subagent { spawn });
    subagent.or_else(|| turns(request).max().map(|turn| Thread::Main { turn }))
}

/// The user's turns that the conversation holds.
pub fn turns(request: &Value) -> impl Iterator<Item = usize> {
    marks(request, TURN)
}

/// The number after this mark, in each line of the user's that starts with it.
fn marks<'a>(request: &'a Value, mark: &'a str) -> impl Iterator<Item = usize> {
    let said = items(&request["messages"]).iter().filter(|message| message["role"] == "user");
    let lines = said.flat_map(|message| texts(&message["content"])).flat_map(str::lines);
    lines.filter_map(move |line| line.trim_start().strip_prefix(mark)?.split_once('.')?.0.parse().ok())
}

pub fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

pub fn call_block(id: &str, tool: &str, input: &Value) -> Value {
    json!({"type": "tool_use", "id": id, "name": tool, "input": input})
}

/// An error as the API sends it.
pub fn error(status: u16, kind: &str, message: &str) -> ResponseTemplate {
    let error = json!({"type": "error", "error": {"type": kind, "message": message}});
    ResponseTemplate::new(status).set_body_json(error)
}

/// The model's message, streamed if the request asks for that.
pub fn message(request: &Value, blocks: Vec<Value>, review: Option<Value>) -> ResponseTemplate {
    let calls = blocks.iter().any(|block| block["type"] == "tool_use");
    let mut ending =
        json!({"stop_reason": if calls { "tool_use" } else { "end_turn" }, "stop_sequence": null});
    review.into_iter().for_each(|review| ending["safeguard_results"] = review);
    // The agent joins messages that share an id.
    let unique = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    let mut message = json!({
        "id": format!("msg_{unique}"), "type": "message", "role": "assistant", "model": request["model"],
        "content": [], "stop_reason": null, "stop_sequence": null, "usage": {"input_tokens": 10, "output_tokens": 5},
    });
    if request["stream"] != true {
        message["content"] = blocks.into();
        ending.as_object().into_iter().flatten().for_each(|(key, value)| message[key] = value.clone());
        return ResponseTemplate::new(200).set_body_json(message);
    }
    let mut events = vec![json!({"type": "message_start", "message": message})];
    for (index, mut block) in blocks.into_iter().enumerate() {
        let delta = if block["type"] == "text" {
            json!({"type": "text_delta", "text": std::mem::replace(&mut block["text"], "".into())})
        } else {
            let input = std::mem::replace(&mut block["input"], json!({}));
            json!({"type": "input_json_delta", "partial_json": input.to_string()})
        };
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    events.push(json!({"type": "message_delta", "delta": ending, "usage": {"output_tokens": 5}}));
    events.push(json!({"type": "message_stop"}));
    let frame =
        |event: &Value| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap_or_default());
    ResponseTemplate::new(200).set_body_raw(events.iter().map(frame).collect::<String>(), "text/event-stream")
}

/// With tool search, a request lists only some tools. A message names the rest, one on each line, after these words.
const SEARCHABLE: &str = "The following deferred tools are ";

/// Whether the model can use this tool, at once or after it has searched for it.
pub fn offers(request: &Value, tool: &str) -> bool {
    let said = items(&request["messages"]).iter().flat_map(|message| texts(&message["content"]));
    let notices = said.flat_map(|text| text.split(SEARCHABLE).skip(1));
    let names_tool =
        |notice: &&str| notice.lines().take_while(|line| !line.is_empty()).any(|line| line == tool);
    items(&request["tools"]).iter().any(|listed| listed["name"] == tool)
        || notices.filter(names_tool).last().is_some_and(|notice| !notice.starts_with("no longer"))
}

/// A request with only the names of its tools, and without the earlier messages that hold no mark, no names of tools and
/// nothing that `is_wanted` looks for. Each request repeats the whole conversation, so reading all of it every time would
/// make a long scenario cost the square of its length. None for a request without tools, which is short or a review.
pub fn skim(body: &[u8], is_wanted: impl Fn(&str) -> bool) -> Option<Value> {
    #[derive(Deserialize, Serialize)]
    struct Tool {
        name: String,
    }

    #[derive(Deserialize)]
    struct Request<'a> {
        #[serde(borrow)]
        messages: Vec<&'a RawValue>,
        tools: Vec<Tool>,
        model: Option<Value>,
        stream: Option<Value>,
        safeguards: Option<Value>,
    }

    let Request { messages, tools, model, stream, safeguards } = serde_json::from_slice(body).ok()?;
    let (last, earlier) = messages.split_last().filter(|_| !tools.is_empty())?;
    let counts =
        |text: &&str| [TURN, TASK, SEARCHABLE].iter().any(|mark| text.contains(mark)) || is_wanted(text);
    let texts = earlier.iter().map(|message| message.get()).filter(counts).chain([last.get()]);
    let messages: Vec<Value> = texts.map(serde_json::from_str).collect::<Result<_, _>>().ok()?;
    Some(
        json!({"messages": messages, "tools": tools, "model": model, "stream": stream, "safeguards": safeguards}),
    )
}
