//! Asks the agent which settings it loaded and which hooks it ran. Only a host can ask that.

use permatrix_scenario::experiment::evidence::{Evidence, HookRun, clip};
use serde_json::Value;

use crate::wire;

pub struct Inquiry {
    /// The id of the request for the agent's settings.
    request: String,
    last_call: Option<usize>,
}

impl Inquiry {
    pub fn new(request: String) -> Self {
        Self { request, last_call: None }
    }

    pub fn take_down(&mut self, message: &Value, evidence: &mut Evidence) {
        let text = |field: &str| clip(message[field].as_str().unwrap_or_default(), 4096);
        if message["type"] == "assistant" {
            let mut blocks = wire::items(&message["message"]["content"]).iter();
            self.last_call = blocks.find_map(|block| wire::step_of(block["id"].as_str()?)).or(self.last_call);
        } else if message["subtype"] == "hook_response" {
            evidence.hook_runs.push(HookRun {
                event: text("hook_event"),
                call: self.last_call,
                exit: message["exit_code"].as_i64(),
                timed_out: message["outcome"] == "cancelled",
                stdout: text("stdout"),
                stderr: text("stderr"),
            });
        } else if message["subtype"] == "init" {
            evidence.loaded.insert("init".into(), message.clone());
        } else if message["response"]["request_id"] == self.request.as_str() {
            let mut settings = message["response"]["response"].clone();
            blank_variables(&mut settings);
            evidence.loaded.insert("settings".into(), settings);
        }
    }
}

/// Keeps the names under each `env`, and none of the values.
fn blank_variables(value: &mut Value) {
    if let Some(variables) = value.get_mut("env").and_then(Value::as_object_mut) {
        variables.values_mut().for_each(|value| *value = Value::Null);
    }
    match value {
        Value::Object(fields) => fields.values_mut().for_each(blank_variables),
        Value::Array(items) => items.iter_mut().for_each(blank_variables),
        _ => {}
    }
}
