//! Reads the rules and hooks in a settings file forgivingly, as its author meant them, even where the agent would not.

use serde_json::{Map, Value};

use super::{
    configuration::{Hook, List, Rule, StrayKey},
    lines::child,
    lock_down,
};
use crate::claude::{hooks::is_guard, wire::items};

pub struct Parsed {
    pub content: Map<String, Value>,
    pub syntax_error: Option<String>,
    pub variables: Vec<(String, String)>,
}

pub fn parse(text: &str) -> Parsed {
    let strict = serde_json::from_str::<Value>(text);
    let syntax_error = strict.as_ref().err().filter(|_| !text.trim().is_empty()).map(ToString::to_string);
    let Some(Value::Object(content)) = strict.ok().or_else(|| json5::from_str(text).ok()) else {
        return Parsed { content: Map::new(), syntax_error, variables: possible_variables(text) };
    };
    let variables = content.get("env").and_then(Value::as_object).into_iter().flatten();
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let variables = variables.map(|(name, value)| (name.clone(), plain(value))).collect();
    Parsed { content, syntax_error, variables }
}

/// In a file that no parser can read, any string value after the word `env` may be a secret.
fn possible_variables(text: &str) -> Vec<(String, String)> {
    let pieces: Vec<_> = text.split_once("\"env\"").unwrap_or_default().1.split('"').collect();
    let pairs = pieces.windows(3).filter(|three| three[1].trim() == ":");
    pairs.map(|three| (three[0].to_owned(), three[2].to_owned())).collect()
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
    use super::{super::lines::dotted, *};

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
            let found = survey(&parse(text).content, 0, 0);
            let strays: Vec<_> =
                found.stray_keys.iter().map(|key| (dotted(&key.pointer), dotted(&key.meant))).collect();
            let expected = expected.map(|(written, meant)| (written.to_owned(), meant.to_owned()));
            assert_eq!((strays, found.rules.len()), (Vec::from_iter(expected), rules), "{text}");
        }
    }

    #[test]
    fn variables_are_known_however_broken_the_file_is() {
        for (text, is_json) in [
            (r#"{"env": {"KEY": "hunter22"}}"#, true),
            ("{\"env\": {\"KEY\": \"hunter22\",}, // why\n}", false),
            (r#"{"env": {"KEY": "hunter22" "#, false),
        ] {
            let parsed = parse(text);
            assert_eq!(parsed.variables, [("KEY".to_owned(), "hunter22".to_owned())], "{text}");
            assert_eq!(parsed.syntax_error.is_none(), is_json, "{text}");
        }
    }
}
