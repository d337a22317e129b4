//! Writes the keys of a scenario down as a file.

use serde_json::{Map, Value};

/// The keys as TOML, laid out as a person would write a scenario. They must hold no null.
pub fn scenario_text(keys: &Value) -> String {
    const SECTIONS: [&str; 6] = ["settings", "files", "mcp", "hooks", "calls", "control"];
    let plain = fields(keys).filter(|(key, _)| !SECTIONS.contains(&key.as_str()));
    let mut text =
        lines("", &plain.map(|(key, value)| (key.clone(), value.clone())).collect::<Map<_, _>>().into());
    for section in SECTIONS {
        match &keys[section] {
            Value::Array(items) => {
                text.extend(items.iter().map(|item| format!("\n[[{section}]]\n{}", lines("", item))))
            }
            scopes @ Value::Object(_) if section == "settings" => {
                let (tables, verbatim): (Vec<_>, Vec<_>) =
                    fields(scopes).partition(|(_, written)| written.is_object());
                if !verbatim.is_empty() {
                    text += "\n[settings]\n";
                    text.extend(verbatim.into_iter().map(|(scope, written)| line(scope, written)));
                }
                text.extend(
                    tables
                        .into_iter()
                        .map(|(scope, written)| format!("\n[settings.{scope}]\n{}", lines("", written))),
                );
            }
            table @ Value::Object(_) => text += &format!("\n[{section}]\n{}", lines("", table)),
            _ => {}
        }
    }
    text
}

fn fields(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flatten()
}

/// A line for each key. A table that holds only lists, as one of rules does, gets a line for each.
fn lines(prefix: &str, table: &Value) -> String {
    let write = |(key, value): (&String, &Value)| match value {
        Value::Object(inner) if !inner.is_empty() && inner.values().all(Value::is_array) => {
            lines(&format!("{prefix}{}.", toml_edit::Key::new(key)), value)
        }
        _ => format!("{prefix}{}", line(key, value)),
    };
    fields(table).map(write).collect()
}

fn line(key: &str, value: &Value) -> String {
    let value = toml::Value::try_from(value).expect("the keys hold no null");
    format!("{} = {value}\n", toml_edit::Key::new(key))
}
