//! Names the guards in a part of a file, for what is said about that part as a whole.

use permatrix_scenario::experiment::secrets::plain;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{
    configuration::{File, Origin},
    document::resembles,
    lines::{dotted, keys},
    lock_down,
};

/// Keys below which nothing guards, or only a secret stands.
const PASSED_OVER: [&str; 7] =
    ["allow", "env", "headers", "type", "timeout", "statusMessage", "additionalDirectories"];

/// Each plain value below the pointer, after the keys that lead to it.
pub fn below(pointer: &str, value: &Value) -> Vec<String> {
    let (mut pending, mut found) = (vec![(dotted(pointer), value)], Vec::new());
    while let Some((path, value)) = pending.pop() {
        match value {
            Value::Object(fields) => {
                let wanted = fields.iter().rev().filter(|(key, _)| !PASSED_OVER.contains(&key.as_str()));
                pending.extend(wanted.map(|(key, value)| (format!("{path}.{key}"), value)));
            }
            Value::Array(items) => pending.extend(items.iter().rev().map(|item| (path.clone(), item))),
            value => found.push(format!("{path}: {}", plain(value))),
        }
    }
    found
}

/// What stands for a text that cannot be shown or taken apart.
pub fn digest(text: &str) -> String {
    format!("the text with the digest {:.12x}", Sha256::digest(text))
}

impl File {
    /// All of them.
    pub fn guards(&self) -> Vec<String> {
        if let Origin::Settings(_, bytes) = &self.origin
            && self.content.is_empty()
        {
            return vec![digest(&serde_json::json!(bytes).to_string())];
        }
        let holds_guards = |key: &str| {
            ["permissions", "hooks", "modules", "sandbox", "enabledPlugins"]
                .iter()
                .any(|name| resembles(key, name))
                || lock_down::pointers().any(|pointer| keys(pointer) == [key])
        };
        let fields = self.documents.iter().filter_map(|document| document.value.as_object()).flatten();
        fields
            .filter(|(key, _)| holds_guards(key))
            .flat_map(|(key, value)| below(&format!("/{key}"), value))
            .collect()
    }
}
