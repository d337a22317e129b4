//! Changes to the text of a settings file, which leave every other byte as it is.

use anyhow::{Context, ensure};
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstRootNode, ObjectPropName, TrailingCommaMode};
use serde_json::Value;

use crate::{
    config::{
        Hook, Rule,
        lines::{child, keys},
    },
    staging::alteration::merge,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Edit {
    pub file: usize,
    /// The value that it is about, in the file as it was read.
    pub pointer: String,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Set(Value),
    Remove,
    /// Adds an entry to a list, after this one.
    InsertAfter(Value),
    /// Puts it under the key at this pointer, with what that holds already.
    MoveTo(String),
    RemoveTrailingCommas,
}

impl Edit {
    pub fn of_rule(rule: &Rule, action: Action) -> Self {
        Self { file: rule.file, pointer: rule.pointer.clone(), action }
    }

    /// What turns a hook into a changed form of it.
    pub fn between(old: &Hook, new: &Hook) -> Vec<Self> {
        let (edit, pointer) = (|pointer, action| Self { file: old.file, pointer, action }, &old.written_at.1);
        let fields = |hook: &Hook| hook.entry.as_object().cloned().unwrap_or_default();
        let set = fields(new)
            .into_iter()
            .filter(|(key, value)| old.entry[key] != *value)
            .map(|(key, value)| (key, Action::Set(value)));
        let gone = fields(old)
            .into_iter()
            .filter(|(key, _)| new.entry.get(key).is_none())
            .map(|(key, _)| (key, Action::Remove));
        let group = pointer.rsplit_once("/hooks/").map(|(group, _)| child(group, "matcher"));
        let matcher = group.zip(new.matcher.clone()).filter(|_| old.matcher != new.matcher);
        let matcher = matcher.map(|(pointer, matcher)| edit(pointer, Action::Set(matcher.into())));
        set.chain(gone).map(|(key, action)| edit(child(pointer, key), action)).chain(matcher).collect()
    }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, value)| (key.clone(), input(value))).collect())
        }
    }
}

/// An entry of a list, or a key with its value. Of a key that stands twice, the last counts.
fn node(root: &CstRootNode, pointer: &str) -> Option<CstNode> {
    keys(pointer).iter().try_fold(root.value()?, |parent, key| {
        let parent = parent.as_object_prop().map_or(Some(parent), |property| property.value())?;
        match parent.as_array() {
            Some(list) => list.elements().into_iter().nth(key.parse().ok()?),
            None => parent
                .as_object()?
                .properties()
                .into_iter()
                .rfind(|property| property.decoded_name().as_ref() == Some(key))
                .map(Into::into),
        }
    })
}

/// The object at a pointer, which is made where it is missing.
fn object(root: &CstRootNode, pointer: &str) -> Option<CstObject> {
    match node(root, pointer) {
        Some(found) => found.as_object().or_else(|| found.as_object_prop()?.object_value()),
        None => object(root, pointer.rsplit_once('/')?.0)?.object_value_or_create(&keys(pointer).pop()?),
    }
}

fn set(root: &CstRootNode, pointer: &str, value: &Value) -> Option<()> {
    match node(root, pointer).and_then(|found| found.as_object_prop()) {
        Some(property) => property.set_value(input(value)),
        None => drop(object(root, pointer.rsplit_once('/')?.0)?.append(&keys(pointer).pop()?, input(value))),
    }
    Some(())
}

/// On one line, the space after the first entry would be left behind the bracket.
fn remove(node: CstNode) {
    let parent = node.parent().filter(|_| node.child_index() == 1);
    node.remove();
    parent
        .and_then(|parent| parent.child_at_index(1))
        .filter(CstNode::is_whitespace)
        .into_iter()
        .for_each(CstNode::remove);
}

fn carry_out(root: &CstRootNode, Edit { pointer, action, .. }: &Edit, found: Option<CstNode>) -> Option<()> {
    match (action, found) {
        (Action::RemoveTrailingCommas, _) => root.set_trailing_commas(TrailingCommaMode::Never),
        (Action::Set(value), Some(entry)) if entry.as_object_prop().is_none() => {
            drop(entry.as_string_lit()?.replace_with(input(value)))
        }
        (Action::Set(value), _) => set(root, pointer, value)?,
        (Action::Remove, found) => remove(found?),
        (Action::InsertAfter(value), found) => {
            let entry = found?;
            entry.parent()?.as_array()?.insert(entry.element_index()? + 1, input(value));
        }
        (Action::MoveTo(target), found) => {
            let (property, there) = (found?.as_object_prop()?, node(root, target));
            let parent = |pointer: &str| keys(pointer).split_last().map(|(_, parent)| parent.to_vec());
            match property.name()? {
                ObjectPropName::String(name) if there.is_none() && parent(pointer) == parent(target) => {
                    name.set_raw_value(Value::from(keys(target).pop()?).to_string());
                }
                _ => {
                    let mut joined =
                        there.and_then(|there| there.as_object_prop()?.to_serde_value()).unwrap_or_default();
                    merge(&mut joined, &property.to_serde_value()?);
                    remove(property.into());
                    set(root, target, &joined)?;
                }
            }
        }
    }
    Some(())
}

/// The bytes of a file with these edits, in the encoding and with the line ends that it has.
pub fn apply(bytes: &[u8], edits: &[&Edit]) -> anyhow::Result<Vec<u8>> {
    let (text, encoding, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    ensure!(!is_damaged, "it is not valid {}", encoding.name());
    let root = CstRootNode::parse(&text, &Default::default())?;
    // Each edit names its entry by the number that it had before any other.
    for (edit, found) in Vec::from_iter(edits.iter().map(|edit| (edit, node(&root, &edit.pointer)))) {
        carry_out(&root, edit, found).with_context(|| format!("{} cannot be changed", edit.pointer))?;
    }
    let (text, mark) =
        (root.to_string(), encoding_rs::Encoding::for_bom(bytes).map_or(0, |(_, length)| length));
    let body = match encoding {
        _ if encoding == encoding_rs::UTF_16LE => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        _ if encoding == encoding_rs::UTF_16BE => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => text.into_bytes(),
    };
    Ok([&bytes[..mark], &body].concat())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn edited(text: &str, edits: &[(&str, Action)]) -> String {
        let edits = Vec::from_iter(edits.iter().map(|(pointer, action)| Edit {
            file: 0,
            pointer: pointer.to_string(),
            action: action.clone(),
        }));
        String::from_utf8(apply(text.as_bytes(), &Vec::from_iter(&edits)).unwrap()).unwrap()
    }

    #[test]
    fn each_edit_changes_only_what_it_names() {
        let list = "{\r\n\t\"deny\": [\r\n\t\t\"a\",\r\n\t\t\"b\\u00e9\",\r\n\t\t\"c\"\r\n\t]\r\n}";
        let edits = [
            ("/deny/0", Action::Remove),
            ("/deny/2", Action::InsertAfter("d".into())),
            ("/deny/2", Action::Set("\"\\".into())),
        ];
        assert_eq!(
            edited(list, &edits),
            "{\r\n\t\"deny\": [\r\n\t\t\"b\\u00e9\",\r\n\t\t\"\\\"\\\\\",\r\n\t\t\"d\"\r\n\t]\r\n}"
        );
        assert_eq!(
            edited(r#"{"Deny": [1], "z": 1}"#, &[("/Deny", Action::MoveTo("/deny".into()))]),
            r#"{"deny": [1], "z": 1}"#
        );
        assert_eq!(
            edited(
                r#"{"a": [1,], "a": [2, 3],}"#,
                &[("/a/0", Action::Remove), ("", Action::RemoveTrailingCommas)]
            ),
            r#"{"a": [1], "a": [3]}"#
        );
        let moved = edited(
            r#"{"deny": [1], "p": {"deny": [2]}}"#,
            &[("/deny", Action::MoveTo("/p/deny".into())), ("/s/on", Action::Set(true.into()))],
        );
        assert_eq!(
            serde_json::from_str::<Value>(&moved).unwrap(),
            json!({"p": {"deny": [2, 1]}, "s": {"on": true}})
        );
    }

    #[test]
    fn a_file_that_is_not_valid_text_is_refused() {
        assert!(apply(b"{\"a\": \"caf\xe9\"}", &[]).is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        /// A file without some rules is, byte for byte, what its editor would have saved without them.
        #[test]
        fn removing_rules_keeps_the_layout_and_the_encoding(
            rules in prop::collection::vec((r#"[a-c é"\\(*]{0,6}"#, any::<bool>()), 0..8),
            kept_at in 0..8_usize,
            indent in prop::sample::select(vec!["", "  ", "    ", "\t"]),
            line_end in prop::sample::select(vec!["\n", "\r\n"]),
            encoding in 0..3,
        ) {
            let mut rules = rules;
            rules.insert(kept_at.min(rules.len()), ("kept".into(), false));
            let save = |rules: Vec<&String>| {
                let document = json!({"permissions": {"allow": rules, "deny": ["x"]}, "z": 1});
                let text = if indent.is_empty() { document.to_string() } else { format!("{document:#}\n") };
                let lines = text.split('\n').map(|line| indent.repeat((line.len() - line.trim_start().len()) / 2) + line.trim_start());
                let text = Vec::from_iter(lines).join(line_end);
                match encoding {
                    0 => text.into_bytes(),
                    1 => format!("\u{feff}{text}").into_bytes(),
                    _ => format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
                }
            };
            let removed = (0..rules.len()).filter(|&at| rules[at].1);
            let edits = Vec::from_iter(removed.map(|at| Edit { file: 0, pointer: child("/permissions/allow", at), action: Action::Remove }));
            let before = save(rules.iter().map(|(rule, _)| rule).collect());
            let after = save(rules.iter().filter(|(_, goes)| !goes).map(|(rule, _)| rule).collect());
            prop_assert_eq!(apply(&before, &Vec::from_iter(&edits)).unwrap(), after);
        }
    }
}
