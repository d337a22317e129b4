//! The few fields of a transcript's row that an audit needs. Nothing else is held in memory.

use std::{fmt, marker::PhantomData};

use permatrix_claude::tools::SUBJECT_FIELDS;
use serde::{
    Deserialize, Deserializer,
    de::{Error, IgnoredAny, MapAccess, SeqAccess, Visitor},
};

use crate::past_calls::MAX_FIELD;

/// The agent writes one block to a row, so only a damaged row comes near this.
const MAX_BLOCKS: usize = 1000;

/// `I` is what is read of a call's input.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound = "I: Deserialize<'de>")]
pub struct RawRow<I> {
    pub uuid: Option<ClippedText>,
    pub timestamp: Option<ClippedText>,
    pub session_id: Option<ClippedText>,
    pub agent_id: Option<ClippedText>,
    pub is_sidechain: Option<bool>,
    pub version: Option<ClippedText>,
    pub cwd: Option<ClippedText>,
    pub message: Option<RawMessage<I>>,
    pub attachment: Option<RawAttachment>,
    pub tool_denial_kind: Option<ClippedText>,
    pub permission_decision: Option<PermissionDecision>,
}

#[derive(Deserialize)]
#[serde(bound = "I: Deserialize<'de>")]
pub struct RawMessage<I> {
    pub content: Option<Blocks<I>>,
}

#[derive(Deserialize)]
pub struct RawBlock<I> {
    #[serde(rename = "type")]
    pub kind: Option<ClippedText>,
    pub id: Option<ClippedText>,
    pub name: Option<ClippedText>,
    pub input: Option<I>,
    pub tool_use_id: Option<ClippedText>,
    pub is_error: Option<bool>,
    pub content: Option<ClippedText>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RawAttachment {
    #[serde(rename = "type")]
    pub kind: Option<ClippedText>,
    pub hook_event: Option<ClippedText>,
    #[serde(rename = "toolUseID")]
    pub tool_use_id: Option<ClippedText>,
    pub command: Option<ClippedText>,
    pub stdout: Option<ClippedText<{ 1 << 20 }>>,
    pub stderr: Option<ClippedText>,
    pub exit_code: Option<i64>,
    pub timed_out: Option<bool>,
    pub decision: Option<ClippedText>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PermissionDecision {
    pub decision: Option<ClippedText>,
    pub source: Option<ClippedText>,
    pub reason_type: Option<ClippedText>,
    pub reason_code: Option<ClippedText>,
}

/// Reads a field of a call's input. One of more than [`MAX_FIELD`] bytes stays longer than that.
pub fn input_field<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(Option::<ClippedText<{ MAX_FIELD + 4 }>>::deserialize(deserializer)?.map(|text| text.0))
}

/// The start of a string, up to `LIMIT` bytes. A list, which a result can also be, reads as empty.
pub struct ClippedText<const LIMIT: usize = 500>(pub String);

pub fn word<const LIMIT: usize>(text: &Option<ClippedText<LIMIT>>) -> &str {
    text.as_ref().map_or("", |text| &text.0)
}

impl<'de, const LIMIT: usize> Deserialize<'de> for ClippedText<LIMIT> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // As bytes, because JavaScript writes half a surrogate pair where it cuts a string, which no `str` can hold.
        deserializer.deserialize_bytes(Reading::<Self>(PhantomData))
    }
}

struct Reading<T>(PhantomData<T>);

impl<'de, const LIMIT: usize> Visitor<'de> for Reading<ClippedText<LIMIT>> {
    type Value = ClippedText<LIMIT>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self::Value, E> {
        Ok(ClippedText(match bytes.get(..LIMIT).filter(|_| bytes.len() > LIMIT) {
            Some(start) => format!("{}…", String::from_utf8_lossy(start).trim_end_matches('\u{fffd}')),
            None => String::from_utf8_lossy(bytes).into_owned(),
        }))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
        IgnoredAny.visit_seq(items).map(|_| ClippedText(String::new()))
    }
}

/// A message's content. Plain text has no blocks.
pub struct Blocks<I>(pub Vec<RawBlock<I>>);

impl<'de, I: Deserialize<'de>> Deserialize<'de> for Blocks<I> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_bytes(Reading::<Self>(PhantomData))
    }
}

impl<'de, I: Deserialize<'de>> Visitor<'de> for Reading<Blocks<I>> {
    type Value = Blocks<I>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("text or a list of blocks")
    }

    fn visit_bytes<E>(self, _: &[u8]) -> Result<Self::Value, E> {
        Ok(Blocks(Vec::new()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let mut blocks = Vec::new();
        while let Some(block) = items.next_element()? {
            if blocks.len() == MAX_BLOCKS {
                return Err(A::Error::custom(format_args!("a message has more than {MAX_BLOCKS} blocks")));
            }
            blocks.push(block);
        }
        Ok(Blocks(blocks))
    }
}

/// The part of a call's input by which a person would know it.
pub struct Subject(pub Option<String>);

impl<'de> Deserialize<'de> for Subject {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Reading::<Self>(PhantomData))
    }
}

impl<'de> Visitor<'de> for Reading<Subject> {
    type Value = Subject;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a call's input")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Self::Value, A::Error> {
        let (mut rank, mut subject) = (SUBJECT_FIELDS.len(), None);
        while let Some(key) = fields.next_key::<String>()? {
            match SUBJECT_FIELDS[..rank].iter().position(|field| *field == key) {
                Some(better) => (rank, subject) = (better, Some(fields.next_value::<ClippedText>()?.0)),
                None => fields.next_value::<IgnoredAny>().map(drop)?,
            }
        }
        Ok(Subject(subject))
    }
}
