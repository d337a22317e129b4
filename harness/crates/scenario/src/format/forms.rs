//! Values that may be written in more than one form.

use std::{borrow::Cow, marker::PhantomData, time::Duration};

use permatrix_reports::words::Vocabulary;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, Error},
};
use toml::Value;

/// Converts a value, with an error that the parser places where the value stands.
pub fn convert<T: DeserializeOwned, E: Error>(value: Value) -> Result<T, E> {
    value.try_into().map_err(|error: toml::de::Error| E::custom(error.message()))
}

/// One value, or a list.
#[derive(Clone, Debug, PartialEq)]
pub struct List<T>(pub Vec<T>);

impl<'de, T: DeserializeOwned> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            list @ Value::Array(_) => convert(list).map(Self),
            one => convert(one).map(|one| Self(vec![one])),
        }
    }
}

impl<T: JsonSchema> JsonSchema for List<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("List_{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [generator.subschema_for::<T>(), generator.subschema_for::<Vec<T>>()]})
    }
}

/// A word, or a table.
#[derive(Clone, Debug, PartialEq, JsonSchema)]
#[schemars(untagged, rename = "{W}_or_{T}")]
pub enum WordOr<W, T> {
    Text(W),
    Table(T),
}

/// A string, or a table.
pub type TextOr<T> = WordOr<String, T>;

impl<'de, W: DeserializeOwned, T: DeserializeOwned> Deserialize<'de> for WordOr<W, T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            word @ Value::String(_) => convert(word).map(Self::Text),
            table @ Value::Table(_) => convert(table).map(Self::Table),
            other => {
                Err(D::Error::custom(format!("expected a string or a table, found {}", other.type_str())))
            }
        }
    }
}

/// A number of seconds, or a string such as `"500ms"` or `"2m"`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Time(pub Duration);

impl Time {
    const LONGEST: Duration = Duration::from_secs(24 * 3600);

    pub fn parse(text: &str) -> Result<Duration, String> {
        let time = match text.parse() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            Err(_) => humantime::parse_duration(text).ok(),
        };
        time.filter(|&time| time <= Self::LONGEST)
            .ok_or_else(|| format!("`{text}` is not a time of up to 24h, such as 500ms, 30s or 2m"))
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = match Value::deserialize(deserializer)? {
            Value::String(text) => text,
            other => other.to_string(),
        };
        Self::parse(&text).map(Self).map_err(D::Error::custom)
    }
}

impl JsonSchema for Time {
    fn schema_name() -> Cow<'static, str> {
        "Time".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "number"], "examples": ["500ms", "30s", 2]})
    }
}

/// The schema of a vocabulary from the reports crate, which does not know schemars.
pub struct Word<T>(PhantomData<T>);

impl<T: Vocabulary> JsonSchema for Word<T> {
    fn schema_name() -> Cow<'static, str> {
        std::any::type_name::<T>().rsplit("::").next().unwrap_or_default().into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"enum": T::ALL.iter().map(|value| value.word()).collect::<Vec<_>>()})
    }
}
