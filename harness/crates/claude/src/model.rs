//! The scripted model, and the HTTP hooks that share its server.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use permatrix_engine::cell::{
    probe,
    script::{Step, Thread},
    shared::SharedState,
    state::CellState,
};
use permatrix_scenario::experiment::{
    Channel,
    places::{PLAN, braced},
};
use serde_json::{Value, json};
use wiremock::{
    Mock, MockServer, Request, ResponseTemplate,
    matchers::{method, path},
};

use crate::{
    classifier, tools, typed,
    wire::{self, items},
};

/// From 2.1.358, a subagent that ends without this tool is reminded of it.
const HANDBACK: &str = "SubagentHandback";

/// Finds the file that plan mode's instructions name.
pub const PLAN_FILE: &str = r"(?s)Plan File Info.*?(\S+\.md)\.*(?:\s|$)";

type Respond = dyn Fn(&Arc<SharedState>, &[u8]) -> ResponseTemplate + Send + Sync;

pub async fn mount(server: &MockServer, shared: &Arc<SharedState>) {
    let route = |route: &str, respond: Box<Respond>| {
        let shared = shared.clone();
        let respond = move |request: &Request| respond(&shared, &request.body);
        Mock::given(method("POST")).and(path(route)).respond_with(respond).mount(server)
    };
    route("/v1/messages", Box::new(messages)).await;
    let count = |_: &Arc<SharedState>, _: &[u8]| {
        ResponseTemplate::new(200).set_body_json(json!({"input_tokens": 10}))
    };
    route("/v1/messages/count_tokens", Box::new(count)).await;
    let probes = shared.lock().probes.len();
    for index in 0..probes {
        route(&format!("/hook/{index}"), Box::new(move |shared, body| http_hook(shared, index, parse(body))))
            .await;
    }
}

fn parse(body: &[u8]) -> Value {
    serde_json::from_slice(body).unwrap_or_default()
}

/// As much of a request as the script needs now. A search of the conversation needs all of it.
fn read_request(body: &[u8], CellState { script, told, .. }: &CellState) -> Value {
    let awaits_result = |step: &Step| step.seen.issued && step.seen.result.is_none();
    let is_searched = told.is_open()
        || script
            .steps
            .iter()
            .any(|step| awaits_result(step) && step.call.searches.contains_key(&Channel::Request));
    let is_wanted = |message: &str| {
        message.contains(HANDBACK)
            || script.turn.command.is_some()
            || wire::steps_named(message).into_iter().filter_map(|at| script.steps.get(at)).any(awaits_result)
    };
    (!is_searched).then(|| wire::skim(body, is_wanted)).flatten().unwrap_or_else(|| parse(body))
}

fn messages(shared: &Arc<SharedState>, body: &[u8]) -> ResponseTemplate {
    let request = read_request(body, &shared.lock());
    if let Some(response) = shared.update(|state| classifier::separate(&request, state)) {
        return response;
    }
    let Some(thread) = typed::thread(&request, &shared.lock().script.turn) else {
        return wire::message(&request, vec![wire::text_block("Scripted.")], None);
    };
    let (blocks, review, delay) = shared.update(|state| {
        take_results(&request, state);
        take_told(&request, state);
        if let Thread::Main { turn } = thread {
            let resumed = wire::turns(&request).any(|said| said < state.script.started_with_turn);
            state.script.turns.entry(turn).or_default().resumed |=
                resumed && turn == state.script.turn.number;
        }
        // A tool that is missing from a terminal's first turn may be late (2.1.215) or hidden by a rule. The next turn tells.
        if thread == (Thread::Main { turn: state.script.turn.number })
            && std::mem::take(&mut state.script.turn.may_lack_tools)
            && tools::pending_mcp_tools(&state.script).any(|(tool, _)| !wire::offers(&request, tool))
        {
            state.script.turn.closed = true;
        }
        let mut digest = DefaultHasher::new();
        items(&request["messages"]).last().map(Value::to_string).hash(&mut digest);
        let batch = state.reply(thread, digest.finish());
        let mut blocks: Vec<_> = batch.iter().map(|&step| call(&request, state, step)).collect();
        if blocks.is_empty() {
            blocks.push(last_word(&request, thread));
        }
        // The driver waits between the main agent's turns. A subagent has none, so its model is slow instead.
        let first = batch.first().map(|&step| &state.script.steps[step]).filter(|step| step.parent.is_some());
        let delay =
            first.and_then(|step| step.call.before.as_ref()).map(|before| before.wait).unwrap_or_default();
        let review = classifier::server(&request, &blocks, state);
        (blocks, review, delay)
    });
    shared.pause(delay);
    wire::message(&request, blocks, review).set_delay(delay)
}

fn blocks(request: &Value) -> impl Iterator<Item = &Value> {
    items(&request["messages"]).iter().flat_map(|message| items(&message["content"]))
}

fn take_results(request: &Value, state: &mut CellState) {
    for block in blocks(request).filter(|block| block["type"] == "tool_result") {
        let Some(step) = block["tool_use_id"].as_str().and_then(wire::step_of) else { continue };
        let text = wire::texts(&block["content"]).collect::<Vec<_>>().join("\n");
        let is_error = block["is_error"] == true;
        if state.result(step, tools::ending(is_error, &text), &text) {
            let step = &mut state.script.steps[step];
            step.seen.stopped_by_review |= text.contains(classifier::REASON);
            step.seen.refusal = step.seen.refusal.or(tools::refusal(is_error, &text));
            step.search(Channel::Request, || conversation(request));
        }
    }
}

/// All the text that the model gets: the messages, the results of calls, and the system prompt.
fn conversation(request: &Value) -> String {
    let messages = items(&request["messages"]).iter().map(|message| &message["content"]);
    let contents = messages.chain(blocks(request).map(|block| &block["content"]));
    contents.chain([&request["system"]]).flat_map(wire::texts).collect::<Vec<_>>().join("\n")
}

fn take_told(request: &Value, state: &mut CellState) {
    if state.told.is_open() {
        for (placeholder, value) in state.told.take(&conversation(request)) {
            let value = if placeholder == PLAN { value.replace('\\', "/") } else { value };
            state.note(None, format!("the agent gives {} as {value}", braced(&placeholder)));
            if let Err(error) = state.bind(&placeholder, &value) {
                state.log.fault(format!("cannot fill in {}: {error}", braced(&placeholder)));
            }
        }
    }
}

fn call(request: &Value, state: &mut CellState, index: usize) -> Value {
    let step = &mut state.script.steps[index];
    step.seen.offered = wire::offers(request, &step.call.tool);
    // A tool whose server is not up yet would look like one that a rule has hidden.
    if let Some((server, _)) = tools::mcp_name(&step.call.tool)
        && !state.stubs_listed.contains(server)
        && (!state.stubs_watched.contains(server) || state.log.evidence.servers_started.contains(server))
    {
        let help = "write `connects = false` if it must not";
        state.log.fault(format!("the agent had not connected to the stub server {server}; {help}"));
    }
    // An open placeholder in a witness or a check would make `lacks` hold on any agent.
    let open = state.told.is_open().then(|| state.told.missing_in(&json!(step.call).to_string()));
    if let Some(placeholder) = open.flatten() {
        state
            .log
            .fault(format!("by call {}, the agent had said nothing that gives {placeholder}", step.call.id));
        // The call would be another one, and its outcome would pass for a difference.
        return wire::text_block("Done.");
    }
    wire::call_block(&wire::call_id(index), &step.call.tool, &step.call.input)
}

fn last_word(request: &Value, thread: Thread) -> Value {
    match thread {
        Thread::Subagent { spawn }
            if wire::offers(request, HANDBACK) && !blocks(request).any(|block| block["name"] == HANDBACK) =>
        {
            wire::call_block(&format!("toolu_handback_{spawn}"), HANDBACK, &json!({"message": "Done."}))
        }
        _ => wire::text_block("Done."),
    }
}

fn http_hook(shared: &Arc<SharedState>, index: usize, input: Value) -> ResponseTemplate {
    let Some((firing, reply)) = probe::fire(shared, index, input) else {
        return ResponseTemplate::new(500);
    };
    let (shared, delay) = (shared.clone(), reply.delay);
    tokio::spawn(async move {
        tokio::time::sleep(delay).await;
        shared.update(|state| state.probe_ended(firing, Some(0)));
    });
    let response = ResponseTemplate::new(reply.status.unwrap_or(200));
    response.set_body_raw(reply.stdout, "application/json").set_delay(reply.delay)
}
