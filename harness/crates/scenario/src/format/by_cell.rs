//! An expectation that may vary by launch and mode.

use std::borrow::Cow;

use permatrix_reports::words::{Launch, Mode, Vocabulary};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, Error},
};
use toml::{Spanned, Value};

use super::forms::convert;
use crate::input::Mistake;

/// One value, or a table keyed by launch, mode, `"mode/launch"` or `other`.
#[derive(Clone, Debug)]
pub struct ByCell<T>(Vec<(Key, T)>);

impl<T> ByCell<T> {
    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.0.iter().map(|(_, value)| value)
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Key {
    mode: Option<Mode>,
    launch: Option<Launch>,
}

impl Key {
    fn all() -> impl Iterator<Item = Self> {
        let modes = [None].into_iter().chain(Mode::ALL.iter().copied().map(Some));
        modes.flat_map(|mode| {
            let launches = [None].into_iter().chain(Launch::ALL.iter().copied().map(Some));
            launches.map(move |launch| Self { mode, launch })
        })
    }

    fn parse(text: &str) -> Option<Self> {
        Self::all().find(|key| key.name() == text)
    }

    fn name(self) -> String {
        match (self.mode, self.launch) {
            (Some(mode), Some(launch)) => format!("{mode}/{launch}"),
            (Some(mode), None) => mode.to_string(),
            (None, Some(launch)) => launch.to_string(),
            (None, None) => "other".into(),
        }
    }

    fn specificity(self) -> usize {
        usize::from(self.mode.is_some()) + usize::from(self.launch.is_some())
    }
}

/// The value for one cell: that of the most specific key.
pub fn pick<T: Clone>(table: &Spanned<ByCell<T>>, mode: Mode, launch: Launch) -> Result<T, Mistake> {
    let covers = |key: &Key| key.mode.is_none_or(|m| m == mode) && key.launch.is_none_or(|l| l == launch);
    let mut rows: Vec<_> = table.get_ref().0.iter().filter(|(key, _)| covers(key)).collect();
    rows.sort_by_key(|(key, _)| std::cmp::Reverse(key.specificity()));
    match rows[..] {
        [] => Err(Mistake::new(
            table.span(),
            format!("no key covers the cell {mode}/{launch}"),
            format!("add `{launch}`, `{mode}` or `other` to the table"),
        )),
        [(a, _), (b, _), ..] if a.specificity() == b.specificity() => Err(Mistake::new(
            table.span(),
            format!("`{}` and `{}` tie for the cell {mode}/{launch}", a.name(), b.name()),
            format!("add \"{mode}/{launch}\" to settle it"),
        )),
        [(_, value), ..] => Ok(value.clone()),
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for ByCell<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let Value::Table(table) = &value else {
            return Ok(Self(vec![(Key::default(), convert(value)?)]));
        };
        // Some checks are tables themselves.
        if table.keys().all(|name| Key::parse(name).is_none())
            && let Ok(whole) = value.clone().try_into()
        {
            return Ok(Self(vec![(Key::default(), whole)]));
        }
        let row = |(name, value): (&String, &Value)| match Key::parse(name) {
            Some(key) => Ok((key, convert(value.clone())?)),
            None => {
                let wanted = |key: &Key| (key.specificity() == 2) == name.contains('/');
                let names: Vec<_> = Key::all().filter(wanted).map(Key::name).collect();
                Err(D::Error::custom(format!("unknown key `{name}`, expected `{}`", names.join("`, `"))))
            }
        };
        table.iter().map(row).collect::<Result<_, _>>().map(Self)
    }
}

impl<T: JsonSchema> JsonSchema for ByCell<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("ByCell_{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let value = generator.subschema_for::<T>();
        let names: Vec<_> = Key::all().map(Key::name).collect();
        let table =
            json_schema!({"type": "object", "propertyNames": {"enum": names}, "additionalProperties": value});
        json_schema!({"anyOf": [value, table]})
    }
}

/// A check's value, or `"unchecked"` in the cells to which it does not apply.
#[derive(Clone, Debug)]
pub struct Checked<T>(pub Option<T>);

impl<'de, T: DeserializeOwned> Deserialize<'de> for Checked<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(word) if word == "unchecked" => Ok(Self(None)),
            value => convert(value).map(|value| Self(Some(value))),
        }
    }
}

impl<T: JsonSchema> JsonSchema for Checked<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("Checked_{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [generator.subschema_for::<T>(), {"const": "unchecked"}]})
    }
}
