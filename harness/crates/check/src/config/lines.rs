//! JSON pointers, and the line on which each value of a document stands.

use std::collections::BTreeMap;

use jsonc_parser::{ast::Value, common::Ranged};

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

/// The line of each value of the document, by its pointer.
pub fn by_pointer(document: &Value, text: &str) -> BTreeMap<String, usize> {
    let breaks: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
    let mut pending = vec![(String::new(), document.start(), document)];
    let mut lines = BTreeMap::new();
    while let Some((pointer, start, value)) = pending.pop() {
        match value {
            Value::Object(object) => pending.extend(
                (object.properties.iter())
                    .map(|key| (child(&pointer, key.name.as_str()), key.start(), &key.value)),
            ),
            Value::Array(array) => pending.extend(
                array.elements.iter().enumerate().map(|(at, item)| (child(&pointer, at), item.start(), item)),
            ),
            _ => {}
        }
        // Of a key that stands twice the last counts, and that comes first here.
        lines.entry(pointer).or_insert(breaks.partition_point(|&at| at < start) + 1);
    }
    lines
}

/// A key that the document has a second time further down.
#[derive(Clone, Debug, PartialEq)]
pub struct OverriddenKey {
    pub pointer: String,
    pub line: usize,
    pub value: serde_json::Value,
}

pub fn overridden(document: &Value, text: &str) -> Vec<OverriddenKey> {
    let (mut pending, mut found) = (vec![(String::new(), document)], Vec::new());
    while let Some((pointer, value)) = pending.pop() {
        let Value::Object(object) = value else { continue };
        let last: BTreeMap<_, _> = object.properties.iter().map(|key| (key.name.as_str(), key)).collect();
        for property in &object.properties {
            let pointer = child(&pointer, property.name.as_str());
            if last[property.name.as_str()].value.text(text) == property.value.text(text) {
                pending.push((pointer, &property.value));
            } else {
                let line = text[..property.start()].matches('\n').count() + 1;
                found.push(OverriddenKey { pointer, line, value: property.value.clone().into() });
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
        let parsed = jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default());
        let document = parsed.unwrap().value.unwrap();
        let lines = by_pointer(&document, text);
        assert_eq!(["/a~1b", "/a~1b/0", "/a~1b/1", "/c"].map(|pointer| lines[pointer]), [2, 2, 3, 5]);
        assert_eq!(
            overridden(&document, text),
            [OverriddenKey { pointer: "/c".into(), line: 4, value: 1.into() }]
        );
    }
}
