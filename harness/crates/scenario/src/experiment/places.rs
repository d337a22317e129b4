//! Placeholders such as `{{workspace}}`, and what they stand for in one cell.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The folders that a scenario may name.
pub const FOLDERS: [&str; 4] = ["workspace", "home", "outside", "managed"];

/// The placeholder for the file in which the agent wants its plan. The agent names it only once it runs.
pub const PLAN: &str = "plan";

/// How the placeholders begin for what the agent tells the model as it runs.
pub const TOLD: &str = "told.";

/// What each placeholder stands for in one cell.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Places(pub BTreeMap<String, String>);

impl Places {
    pub fn expand(&self, text: &str) -> String {
        let (mut expanded, mut done) = (String::new(), 0);
        for (at, name) in placeholders(text) {
            if let Some(value) = self.0.get(name) {
                expanded.extend([&text[done..at], value]);
                done = at + braced(name).len();
            }
        }
        expanded + &text[done..]
    }

    /// The text with placeholders for the cell's folders, so that it is the same on every machine.
    pub fn contract(&self, text: &str) -> String {
        let mut folders = Vec::from_iter(FOLDERS.iter().filter_map(|name| Some((self.0.get(*name)?, name))));
        folders.sort_by_key(|(path, _)| std::cmp::Reverse(path.len()));
        folders.into_iter().fold(text.into(), |text, (path, name)| text.replace(path, &braced(name)))
    }

    /// Expands every string and key.
    pub fn expand_value(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.expand(text).into(),
            Value::Array(items) => items.iter().map(|item| self.expand_value(item)).collect(),
            Value::Object(fields) => {
                fields.iter().map(|(k, v)| (self.expand(k), self.expand_value(v))).collect()
            }
            other => other.clone(),
        }
    }
}

/// The text in the form that expands to itself.
pub fn literal(text: &str) -> String {
    text.replace("{{", &braced("open"))
}

pub fn braced(name: &str) -> String {
    ["{{", name, "}}"].concat()
}

/// Each `{{name}}` in the text, with where it starts.
pub fn placeholders(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.match_indices("}}").filter_map(|(end, _)| {
        let before = text[..end].trim_end_matches(|c: char| c.is_alphanumeric() || "._-".contains(c));
        let name = &text[before.len()..end];
        (before.ends_with("{{") && !name.is_empty()).then(|| (before.len() - 2, name))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placeholders_are_found_among_other_braces() {
        let found: Vec<_> = placeholders(r#"{"a":{"b":1}} {{{home}}} {{ x }} {{hook.a-1}}"#).collect();
        assert_eq!(found, [(15, "home"), (33, "hook.a-1")]);
    }
}
