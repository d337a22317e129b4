//! JSON pointers, and the line on which each value of a document stands.

use std::collections::BTreeMap;

use jsonc_parser::{ast::Value, common::Ranged, parse_to_ast};

/// The pointer to a field or an item of the value at `parent`.
pub fn child(parent: &str, key: impl ToString) -> String {
    format!("{parent}/{}", key.to_string().replace('~', "~0").replace('/', "~1"))
}

pub fn keys(pointer: &str) -> Vec<String> {
    pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~")).collect()
}

/// The pointer as people write it: `permissions.deny`.
pub fn dotted(pointer: &str) -> String {
    keys(pointer).join(".")
}

/// An object that holds only this value, at this pointer.
pub fn nested(pointer: &str, value: serde_json::Value) -> serde_json::Value {
    keys(pointer).into_iter().rev().fold(value, |inner, key| serde_json::json!({key: inner}))
}

/// Empty for a text that cannot be parsed.
pub fn by_pointer(text: &str) -> BTreeMap<String, usize> {
    let parsed = parse_to_ast(text, &Default::default(), &Default::default()).ok().and_then(|it| it.value);
    let breaks: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
    let mut pending: Vec<_> = parsed.iter().map(|value| (String::new(), value.start(), value)).collect();
    let mut lines = BTreeMap::new();
    while let Some((pointer, start, value)) = pending.pop() {
        match value {
            Value::Object(object) => pending.extend(
                object.properties.iter().map(|it| (child(&pointer, it.name.as_str()), it.start(), &it.value)),
            ),
            Value::Array(array) => pending.extend(
                array.elements.iter().enumerate().map(|(at, it)| (child(&pointer, at), it.start(), it)),
            ),
            _ => {}
        }
        // Of a key that stands twice the last counts, and that comes first here.
        lines.entry(pointer).or_insert(breaks.partition_point(|&at| at < start) + 1);
    }
    lines
}

/// The keys that a later one of the same name overrides, each as its pointer and its line.
pub fn overridden(text: &str) -> Vec<(String, usize)> {
    let parsed = parse_to_ast(text, &Default::default(), &Default::default()).ok().and_then(|it| it.value);
    let mut pending: Vec<_> = parsed.iter().map(|value| (String::new(), value)).collect();
    let mut found = Vec::new();
    while let Some((pointer, value)) = pending.pop() {
        let Value::Object(object) = value else { continue };
        let last: BTreeMap<_, _> = object.properties.iter().map(|it| (it.name.as_str(), it)).collect();
        for property in &object.properties {
            let pointer = child(&pointer, property.name.as_str());
            match last[property.name.as_str()].value.text(text) == property.value.text(text) {
                true => pending.push((pointer, &property.value)),
                false => found.push((pointer, text[..property.start()].matches('\n').count() + 1)),
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_value_has_its_line() {
        let text = "{ // é\r\n\"a/b\": [\"x\",\r\n \"x\",],\n\"c\": 1,\n\"c\": 2}";
        let lines = by_pointer(text);
        assert_eq!(["/a~1b", "/a~1b/0", "/a~1b/1", "/c"].map(|pointer| lines[pointer]), [2, 2, 3, 5]);
        assert_eq!(overridden(text), [("/c".into(), 4)]);
    }
}
