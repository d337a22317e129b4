//! A case as a piece of a scenario file.

use permatrix_reports::words::{Launch, Mode, Outcome};
use permatrix_routes::shell::CommandLine;
use permatrix_scenario::experiment::Scope;
use serde_json::{Value, json};

pub struct Draft {
    /// Keys of a scenario. The case's own call is the last of `calls`, and has no `expect` yet.
    pub keys: Value,
    pub property: Property,
    /// The docs are silent on these parts together, though they speak of each.
    pub is_pinned: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Property {
    /// The outcome is this one, or a stricter one where this one is a prompt.
    Outcome(Outcome),
    /// The outcome in this launch is the same as in `host`.
    AgreesIn(Launch),
}

impl Property {
    /// The launch that is held against `host`, if one is.
    pub fn compared_launch(self) -> Option<Launch> {
        if let Self::AgreesIn(launch) = self { Some(launch) } else { None }
    }
}

impl Draft {
    pub fn new(property: Property) -> Self {
        Self { keys: json!({}), property, is_pinned: false }
    }

    pub fn add(&mut self, keys: Value) {
        merge(&mut self.keys, keys);
    }

    /// Adds the programs that a command line's layers need.
    pub fn provide_for(&mut self, line: &CommandLine) {
        for (key, programs) in [("needs", &line.installed), ("stand_ins", &line.stand_ins)] {
            programs.iter().for_each(|program| self.add(json!({key: [program]})));
        }
    }

    pub fn call(&mut self, call: Value) {
        self.add(json!({"calls": [call]}));
    }

    pub fn mode(&mut self, mode: Mode) {
        if mode != Mode::Default {
            self.add(json!({"mode": mode}));
        }
    }

    pub fn settings(&mut self, scope: Scope, settings: Value) {
        self.add(json!({"settings": {scope.to_string(): settings}}));
    }

    /// Adds a rule to `allow`, `ask` or `deny`.
    pub fn rule(&mut self, scope: Scope, list: &str, rule: &str) {
        self.settings(scope, json!({"permissions": {list: [rule]}}));
    }

    /// Adds a hook that runs before a call, unless `keys` names another event. Its effect on the outcome is what counts.
    pub fn hook(&mut self, id: &str, scope: Scope, keys: Value) {
        let mut hook = json!({"id": id, "event": "PreToolUse"});
        if scope != Scope::User {
            hook["scope"] = json!(scope);
        }
        merge(&mut hook, keys);
        hook["fires"] = "unchecked".into();
        self.add(json!({"hooks": [hook]}));
    }

    pub fn calls(&self) -> &[Value] {
        self.keys["calls"].as_array().map_or(&[], Vec::as_slice)
    }

    /// The keys, with these added to the case's own call.
    pub fn with_call_keys(mut self, keys: Value) -> Value {
        if let Some(call) = self.keys["calls"].as_array_mut().and_then(|calls| calls.last_mut()) {
            // An `id` reads best as the first key.
            let mut whole = keys.get("id").map_or(json!({}), |id| json!({"id": id}));
            merge(&mut whole, call.take());
            merge(&mut whole, keys);
            *call = whole;
        }
        self.keys
    }
}

/// Joins tables by key, and lists without repeating an item. Any other value is replaced.
pub fn merge(into: &mut Value, more: Value) {
    match (into, more) {
        (Value::Object(into), Value::Object(more)) => {
            more.into_iter().for_each(|(key, value)| merge(into.entry(key).or_insert(Value::Null), value));
        }
        (Value::Array(into), Value::Array(more)) => {
            for item in more {
                if !into.contains(&item) {
                    into.push(item);
                }
            }
        }
        (into, more) => *into = more,
    }
}
