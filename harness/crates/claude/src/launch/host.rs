//! What a host says to the agent: how it starts it, its first message, and its answers.

use std::collections::BTreeMap;

use permatrix_engine::cell::{mcp, stage::Stage};
use permatrix_reports::words::{Launch, Mode};
use permatrix_scenario::experiment::{Answer, AnswerForm, Call, McpServer, McpTool, OwnAnswer, Place, Setup};
use serde_json::{Value, json};

use crate::{releases, wire};

/// The variables by which the desktop app and the Agent SDK for TypeScript make themselves known.
pub fn variables(launch: Launch) -> &'static [(&'static str, &'static str)] {
    match launch {
        Launch::Host => &[("CLAUDE_CODE_ENTRYPOINT", "claude-desktop"), ("CLAUDE_CODE_CHILD_SESSION", "1")],
        Launch::Sdk => &[
            ("CLAUDE_CODE_ENTRYPOINT", "sdk-ts"),
            ("CLAUDE_AGENT_SDK_VERSION", "0.3.358"),
            ("CLAUDE_CODE_SDK_READS_SESSION_STATE", "1"),
            ("BUN_ENABLE_CRASH_REPORTING", "0"),
        ],
        Launch::Print | Launch::Pty | Launch::Bg => &[],
    }
}

pub fn flags(stage: &Stage, mode: Mode) -> Vec<&'static str> {
    let mut flags = vec!["--input-format", "stream-json"];
    if !stage.setup().host.lacks_permission_callback {
        flags.extend(["--permission-prompt-tool", "stdio"]);
    }
    // Without the reports of hooks, the barrier waits its whole time.
    if !stage.agent.version.as_ref().is_some_and(releases::is_script) {
        flags.push("--include-hook-events");
    }
    // The SDK's documentation has a program set this option together with that mode.
    if (stage.experiment.launch, mode) == (Launch::Sdk, Mode::BypassPermissions) {
        flags.push("--allow-dangerously-skip-permissions");
    }
    flags
}

pub fn first_message(stage: &Stage) -> Value {
    let setup = stage.setup();
    let mut message = json!({"subtype": "initialize", "hooks": callbacks(setup)});
    // A program gets an empty system prompt, unless it asks for the agent's own, to which it can append.
    if stage.experiment.launch == Launch::Sdk && !setup.host.initialize.contains_key("appendSystemPrompt") {
        message["systemPrompt"] = json!([""]);
    }
    let served = Vec::from_iter(setup.agent.mcp.iter().filter(|(_, server)| server.in_process));
    if !served.is_empty() {
        message["sdkMcpServers"] = served.iter().map(|(name, _)| name.as_str()).collect();
    }
    // The SDK sends along what its servers say of themselves, so that the agent need not ask.
    for (name, server) in served.into_iter().filter(|_| stage.experiment.launch == Launch::Sdk) {
        let ask = |method: &str| {
            let request = json!({"id": 0, "method": method, "params": {"protocolVersion": "2025-11-25"}});
            mcp::reply(name, &tools(server), &request, &stage.shared).unwrap_or_default()["result"].take()
        };
        message["sdkMcpServerManifests"][name] =
            json!({"initializeResult": ask("initialize"), "toolsListResult": ask("tools/list")});
    }
    setup.host.initialize.iter().for_each(|(field, value)| message[field] = value.clone());
    message
}

/// From 2.1.304 the agent offers a tool without this mark only after a search, so it would look like a denied one.
fn tools(server: &McpServer) -> Vec<McpTool> {
    let mut tools = server.tools.clone();
    for tool in &mut tools {
        tool.meta.entry("anthropic/alwaysLoad").or_insert(true.into());
    }
    tools
}

/// The answer to a message for a server in the host's process.
pub fn serve(stage: &Stage, request: &Value) -> Option<Value> {
    let (name, server) = stage.setup().agent.mcp.get_key_value(request["server_name"].as_str()?)?;
    let reply = mcp::reply(name, &tools(server), &request["message"], &stage.shared);
    Some(json!({"mcp_response": reply.unwrap_or(json!({"jsonrpc": "2.0", "result": {}, "id": 0}))}))
}

/// The probes that the host registers, by event.
fn callbacks(setup: &Setup) -> Value {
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

/// What a host sends for a callback that threw.
pub fn failure(to: &Value) -> Value {
    json!({"type": "control_response", "response": {"subtype": "error", "request_id": to["request_id"], "error": "The callback threw."}})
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
        // These send no decision.
        Answer::Throw | Answer::Abort => return Some(Value::Null),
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
