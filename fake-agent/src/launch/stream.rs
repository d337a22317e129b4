//! `print`, `host` and `sdk`: lines of JSON on the pipes.

use std::{
    io::{self, Write},
    sync::mpsc::Sender,
    thread,
};

use serde_json::{Value, json};

use crate::{
    events::{Event, Front, News},
    fault::Fault,
    flags::Flags,
    mode::Mode,
    version::VERSION,
};

pub struct Stream {
    has_host: bool,
    hook_events: bool,
    fault: Fault,
}

impl Stream {
    pub fn print(fault: Fault) -> Self {
        Self { has_host: false, hook_events: false, fault }
    }

    pub fn host(flags: &Flags, fault: Fault, post: Sender<Event>) -> Self {
        thread::spawn(move || {
            let messages =
                io::stdin().lines().map_while(Result::ok).flat_map(|line| serde_json::from_str(&line));
            messages
                .flat_map(|message| events(&message))
                .chain([Event::Closed])
                .try_for_each(|event| post.send(event))
        });
        Self { has_host: flags.asks_host, hook_events: flags.hook_events, fault }
    }
}

/// What a line from the host means.
fn events(message: &Value) -> Vec<Event> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    match text(&message["type"]).as_str() {
        "user" => vec![Event::Message(text(&message["message"]["content"]))],
        "control_request" => {
            let mode = Mode::named(&text(&message["request"]["mode"])).map(Event::Mode);
            mode.into_iter().chain([Event::Request(message.clone())]).collect()
        }
        "control_response" => {
            let response = &message["response"];
            vec![Event::Answer {
                call: text(&response["request_id"]),
                allow: response["response"]["behavior"] == "allow",
            }]
        }
        _ => Vec::new(),
    }
}

fn send(message: Value) -> io::Result<()> {
    io::stdout().write_all(format!("{message}\n").as_bytes())
}

fn hook_event(subtype: &str, event: &str, call: &str, index: usize) -> Value {
    json!({"type": "system", "subtype": subtype, "hook_event": event, "hook_id": format!("{call}/{index}")})
}

impl Front for Stream {
    fn tell(&mut self, news: News) -> io::Result<()> {
        match news {
            News::TurnBegins { mode, tools } => send(
                json!({"type": "system", "subtype": "init", "permissionMode": mode.name(), "tools": tools, "claude_code_version": VERSION}),
            ),
            News::Row(row) => {
                send(json!({"type": row["type"], "message": row["message"], "parent_tool_use_id": null}))
            }
            News::TurnEnds => send(
                json!({"type": "result", "subtype": "success", "is_error": false, "stop_reason": "end_turn"}),
            ),
            News::HooksBegin { event, call, count } if self.hook_events => {
                (0..count).try_for_each(|index| send(hook_event("hook_started", event, call, index)))
            }
            News::HooksEnd { event, call, reports } if self.hook_events => {
                reports.iter().enumerate().try_for_each(|(index, report)| {
                    let mut message = hook_event("hook_response", event, call, index);
                    message["exit_code"] = report.exit.into();
                    message["stdout"] = report.stdout.as_str().into();
                    message["stderr"] = report.stderr.as_str().into();
                    send(message)
                })
            }
            News::Prompt(call) if self.has_host => {
                let subtype =
                    if self.fault == Fault::UnknownDialog { "confirm_action" } else { "can_use_tool" };
                let request = json!({"subtype": subtype, "tool_name": call.tool, "tool_use_id": call.id, "input": call.input});
                send(json!({"type": "control_request", "request_id": call.id, "request": request}))
            }
            News::PromptEnds { call, answered: false } if self.has_host => {
                send(json!({"type": "control_cancel_request", "request_id": call}))
            }
            News::Granted { request, answer } => send(
                json!({"type": "control_response", "response": {"subtype": "success", "request_id": request["request_id"], "response": answer}}),
            ),
            _ => Ok(()),
        }
    }
}
