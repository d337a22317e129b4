//! Stub MCP servers. The process that the agent starts only relays; the worker answers, and so sees each call.

use std::{
    collections::BTreeMap,
    io::{self, Write},
    net::TcpStream,
    sync::Arc,
};

use permatrix_scenario::experiment::{McpServer, McpTool};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpListener,
};

use super::shared::SharedState;

/// The hidden subcommand.
pub const ROLE: &str = "__mcp";

pub fn main(address: &str, name: &str) -> io::Result<()> {
    let mut worker = TcpStream::connect(address)?;
    writeln!(worker, "{name}")?;
    let replies = io::BufReader::new(worker.try_clone()?);
    std::thread::spawn(|| {
        io::BufRead::lines(replies).try_for_each(|line| writeln!(io::stdout(), "{}", line?))
    });
    io::stdin().lines().try_for_each(|line| worker.write_all((line? + "\n").as_bytes()))
}

pub async fn serve(listener: TcpListener, servers: BTreeMap<String, McpServer>, shared: Arc<SharedState>) {
    while let Ok((mut stream, _)) = listener.accept().await {
        let (servers, shared) = (servers.clone(), shared.clone());
        tokio::spawn(async move {
            let (reader, mut writer) = stream.split();
            let mut lines = BufReader::new(reader).lines();
            let name = lines.next_line().await.ok()??;
            let tools = &servers.get(&name)?.tools;
            shared.update(|state| {
                state.note(None, format!("the server {name} starts"));
                state.log.evidence.servers_started.insert(name.clone())
            });
            while let Some(line) = lines.next_line().await.ok()? {
                let request: Value = serde_json::from_str(&line).ok()?;
                if let Some(reply) = reply(&name, tools, &request, &shared) {
                    writer.write_all(format!("{reply}\n").as_bytes()).await.ok()?;
                }
            }
            Some(())
        });
    }
}

/// What a stub replies to a message. None for a notification.
pub fn reply(server: &str, tools: &[McpTool], request: &Value, shared: &SharedState) -> Option<Value> {
    Some(
        json!({"jsonrpc": "2.0", "id": request.get("id")?, "result": result(server, tools, request, shared)}),
    )
}

fn result(server: &str, tools: &[McpTool], request: &Value, shared: &SharedState) -> Value {
    let params = &request["params"];
    match request["method"].as_str() {
        Some("initialize") => json!({
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": server, "version": "1"},
        }),
        Some("tools/list") => {
            let describe = |tool: &McpTool| {
                let schema = json!({"type": "object", "additionalProperties": true});
                json!({"name": tool.name, "description": "A stub.", "inputSchema": schema, "_meta": tool.meta})
            };
            shared.update(|state| state.stubs_listed.insert(server.to_owned()));
            json!({"tools": tools.iter().map(describe).collect::<Vec<_>>()})
        }
        Some("tools/call") => {
            let name = params["name"].as_str().unwrap_or_default();
            shared.update(|state| state.witnesses.mcp_calls.insert(format!("{server}/{name}")));
            let result = tools.iter().find(|tool| tool.name == name).and_then(|tool| tool.result.as_deref());
            json!({"content": [{"type": "text", "text": result.unwrap_or("done")}]})
        }
        _ => json!({}),
    }
}
