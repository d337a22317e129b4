//! Reads the rules and hooks in a settings file forgivingly, as its author meant them, even where the agent would not.

use std::path::Path;

use jsonc_parser::{errors::ParseErrorKind, parse_to_ast};
use permatrix_claude::{hooks::is_guard, wire::items};
use permatrix_scenario::input::{BadInput, MAX_NESTING};
use serde_json::{Map, Value, json};

use super::{
    configuration::{Document, Hook, List, Rule, StrayKey},
    lines::{self, child},
    lock_down,
};

pub fn parse(path: &Path, text: &str) -> Result<Document, BadInput> {
    let too_deep = || {
        let cause = format!("objects and lists nest past the limit of {MAX_NESTING} levels");
        BadInput::in_file(path, cause, "make the value flatter")
    };
    let tree = match parse_to_ast(text, &Default::default(), &Default::default()) {
        Err(error) if matches!(error.kind(), ParseErrorKind::NestingDepthExceeded) => return Err(too_deep()),
        parsed => parsed.ok().and_then(|parsed| parsed.value),
    };
    let lines = tree.as_ref().map(|tree| lines::by_pointer(tree, text)).unwrap_or_default();
    if lines.keys().any(|pointer| pointer.matches('/').count() > MAX_NESTING) {
        return Err(too_deep());
    }
    let strict = serde_json::from_str::<Value>(text).err().filter(|_| !text.trim().is_empty());
    Ok(Document {
        path: path.into(),
        lines,
        overridden: tree.as_ref().map(|tree| lines::overridden(tree, text)).unwrap_or_default(),
        syntax_error: strict.map(|error| error.to_string()),
        value: tree.map(Value::from).filter(Value::is_object).unwrap_or_else(|| json!({})),
    })
}

/// In a file that no parser can read, any string value may be a secret.
pub fn possible_secrets(text: &str) -> Value {
    let pairs = |text: &str| -> Map<_, _> {
        let pieces: Vec<_> = text.split('"').collect();
        let pairs = pieces.windows(3).filter(|three| three[1].trim() == ":");
        pairs.map(|three| (three[0].to_owned(), three[2].into())).collect()
    };
    json!({"anywhere": pairs(text), "env": pairs(text.split_once("\"env\"").unwrap_or_default().1), "text": text})
}

#[derive(Default)]
pub struct Found {
    pub rules: Vec<Rule>,
    pub hooks: Vec<Hook>,
    pub stray_keys: Vec<StrayKey>,
    file: usize,
    /// How many stray keys the earlier files have.
    earlier: usize,
}

pub fn survey(content: &Map<String, Value>, file: usize, earlier: usize) -> Found {
    let mut found = Found { file, earlier, ..Found::default() };
    for (key, value) in content {
        let pointer = child("", key);
        match value {
            Value::Object(permissions) if resembles(key, "permissions") => {
                let stray = found.stray(&pointer, "/permissions");
                permissions.iter().for_each(|(key, value)| found.permission(&pointer, key, value, stray));
            }
            Value::Object(events) if resembles(key, "hooks") => {
                let stray = found.stray(&pointer, "/hooks");
                for (event, groups) in events {
                    found.event(event, groups, &child(&pointer, event), stray);
                }
            }
            Value::Array(_) if is_guard(key) => {
                let stray = found.stray(&pointer, &child("/hooks", key));
                found.event(key, value, &pointer, stray);
            }
            Value::Array(_) => found.permission("", key, value, None),
            _ => {}
        }
    }
    for (pointer, meant) in lock_down::mistyped(content) {
        if !found.stray_keys.iter().any(|key| pointer.starts_with(&format!("{}/", key.pointer))) {
            found.stray(&pointer, meant);
        }
    }
    found
}

/// The hooks of one event, whose groups stand at this pointer of this document.
pub fn hooks(file: usize, event: &str, groups: &Value, (document, pointer): (usize, &str)) -> Vec<Hook> {
    let in_group = |(at, group): (usize, &Value)| {
        let hook = |(number, entry): (usize, &Value)| Hook {
            file,
            event: event.into(),
            matcher: group["matcher"].as_str().map(Into::into),
            entry: entry.clone(),
            written_at: (document, format!("{pointer}/{at}/hooks/{number}")),
            stray_key: None,
        };
        items(&group["hooks"]).iter().enumerate().map(hook).collect::<Vec<_>>()
    };
    items(groups).iter().enumerate().flat_map(in_group).collect()
}

/// Whether a word is this one, but for its case and one slip of the hand.
pub fn resembles(written: &str, word: &str) -> bool {
    strsim::damerau_levenshtein(&written.to_lowercase(), &word.to_lowercase()) <= 1
}

fn list_meant(key: &str) -> Option<List> {
    let names = [
        (List::Deny, &["deny", "denied", "denylist", "disallow", "disallowedTools", "block"][..]),
        (List::Ask, &["ask"]),
        (List::Allow, &["allow", "allowed", "allowlist", "allowedTools"]),
    ];
    // A key such as `_deny` is how people comment in JSON.
    let near = |name: &&str| key.starts_with(char::is_alphabetic) && resembles(key, name);
    names.iter().find(|(_, names)| names.iter().any(near)).map(|&(list, _)| list)
}

impl Found {
    fn stray(&mut self, pointer: &str, meant: &str) -> Option<usize> {
        (pointer != meant).then(|| {
            self.stray_keys.push(StrayKey { file: self.file, pointer: pointer.into(), meant: meant.into() });
            self.earlier + self.stray_keys.len() - 1
        })
    }

    /// Takes in a field of the object at `parent`, if it is meant as a list of rules.
    fn permission(&mut self, parent: &str, key: &str, rules: &Value, above: Option<usize>) {
        let name = key.strip_prefix("permissions.").unwrap_or(key);
        let Some(list) = list_meant(name).filter(|_| !items(rules).is_empty()) else { return };
        let pointer = child(parent, key);
        let stray_key = above.or_else(|| self.stray(&pointer, &child("/permissions", list)));
        self.rules.extend(items(rules).iter().enumerate().filter_map(|(at, text)| {
            let (text, pointer) = (text.as_str()?.into(), child(&pointer, at));
            Some(Rule { file: self.file, list, text, pointer, stray_key })
        }));
    }

    fn event(&mut self, event: &str, groups: &Value, pointer: &str, stray_key: Option<usize>) {
        let hooks = hooks(self.file, event, groups, (0, pointer));
        self.hooks.extend(hooks.into_iter().map(|hook| Hook { stray_key, ..hook }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::lines::dotted;

    #[test]
    fn stray_keys_are_found_with_the_rules_under_them() {
        for (text, expected, rules) in [
            (r#"{"permissions": {"deny": ["A"], "ask": ["B"], "defaultMode": "plan"}}"#, None, 2),
            (r#"{"Permissions": {"Deny": ["A"]}}"#, Some(("Permissions", "permissions")), 1),
            (r#"{"permission": {"deny": ["A"]}}"#, Some(("permission", "permissions")), 1),
            (r#"{"permissions": {"Deny": ["A"]}}"#, Some(("permissions.Deny", "permissions.deny")), 1),
            (r#"{"permissions": {"denied": ["A"]}}"#, Some(("permissions.denied", "permissions.deny")), 1),
            (r#"{"deny": ["A"]}"#, Some(("deny", "permissions.deny")), 1),
            (r#"{"PreToolUse": []}"#, Some(("PreToolUse", "hooks.PreToolUse")), 0),
            (
                r#"{"permissions": {"_deny": ["A"], "additionalDirectories": ["x"]}, "allowedTools": []}"#,
                None,
                0,
            ),
        ] {
            let found = survey(parse(Path::new("a"), text).unwrap().value.as_object().unwrap(), 0, 0);
            let strays: Vec<_> =
                found.stray_keys.iter().map(|key| (dotted(&key.pointer), dotted(&key.meant))).collect();
            let expected = expected.map(|(written, meant)| (written.to_owned(), meant.to_owned()));
            assert_eq!((strays, found.rules.len()), (Vec::from_iter(expected), rules), "{text}");
        }
    }

    #[test]
    fn nesting_has_a_limit() {
        let nested = |depth| format!("{{\"a\": {}{}}}", "[".repeat(depth), "]".repeat(depth));
        assert!(parse(Path::new("a"), &nested(MAX_NESTING)).is_ok());
        for text in [nested(MAX_NESTING + 1), nested(20_000), format!("// why\n{}", nested(20_000))] {
            assert!(parse(Path::new("a"), &text).is_err_and(|error| error.to_string().contains("80 levels")));
        }
    }
}
