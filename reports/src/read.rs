//! Reads a results file in one pass, or says why it cannot be read.

use std::{fmt, io};

use serde::Deserialize;
use serde::de::{Deserializer, Error, IgnoredAny, MapAccess, Visitor};
use serde_json::Value;
use serde_json::error::Category;
use serde_json::value::RawValue;

use crate::escape;
use crate::record::{Cell, FORMAT, MAX_BYTES, ReadError, Results, Run, Spooled};
use crate::words::Verdict;

/// How much of each cell to keep in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    Whole,
    /// Without timelines and screens, which only the HTML page and the explanation of one cell show.
    Brief,
    /// Also without the inputs and the rerun command of each cell that passes, which no summary shows.
    Summary,
    /// As `Summary`, with the rest in a temporary file, from which JSON and the HTML page take it back.
    Spooled,
}

impl Results {
    pub fn parse(text: &str) -> Result<Self, ReadError> {
        if text.len() as u64 > MAX_BYTES {
            return Err(ReadError::TooLarge);
        }
        read(serde_json::Deserializer::from_str(text), Detail::Whole)
    }

    /// Reads UTF-8 as it streams, so that the file's text is never held in memory.
    pub fn read(source: impl io::Read, detail: Detail) -> Result<Self, ReadError> {
        let mut limited = source.take(MAX_BYTES + 1);
        let results = read(serde_json::Deserializer::from_reader(io::BufReader::new(&mut limited)), detail);
        if limited.limit() == 0 { Err(ReadError::TooLarge) } else { results }
    }
}

fn read<'a>(
    mut json: serde_json::Deserializer<impl serde_json::de::Read<'a>>,
    detail: Detail,
) -> Result<Results, ReadError> {
    let mut file = File { detail, has_begun: false, format: None };
    let runs = json.deserialize_any(&mut file).and_then(|runs| json.end().map(|()| runs));
    let cause = |error: serde_json::Error| escape::line(&error.to_string());
    match (runs, file.format) {
        (_, Some(format)) if format > u64::from(FORMAT) => Err(ReadError::Newer(format)),
        (Ok(runs), Some(1..)) => Ok(Results { format: FORMAT, runs }),
        (Ok(_), _) => Err(ReadError::Foreign),
        (Err(error), format) => Err(match error.classify() {
            Category::Eof if !file.has_begun => ReadError::Empty,
            Category::Eof => ReadError::Truncated { line: error.line() },
            Category::Syntax | Category::Io => ReadError::NotJson(cause(error)),
            Category::Data if matches!(format, Some(1..)) => ReadError::Invalid(cause(error)),
            Category::Data => ReadError::Foreign,
        }),
    }
}

/// The top level of a file. It remembers the format, which decides what an error further on means.
struct File {
    detail: Detail,
    has_begun: bool,
    format: Option<u64>,
}

impl<'de> Visitor<'de> for &mut File {
    type Value = Vec<Run>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a results file")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Vec<Run>, A::Error> {
        self.has_begun = true;
        let (mut runs, mut early_runs) = (None, None);
        while let Some(key) = fields.next_key::<String>()? {
            match (key.as_str(), self.detail) {
                ("format", _) => self.format = fields.next_value::<Value>()?.as_u64(),
                ("runs", _) if runs.is_some() || early_runs.is_some() => {
                    return Err(A::Error::duplicate_field("runs"));
                }
                // Until the format is known, an error in the runs could not be explained.
                ("runs", _) if self.format.is_none() => {
                    early_runs = Some(fields.next_value::<Box<RawValue>>()?)
                }
                ("runs", Detail::Whole) => runs = Some(unwrap::<WHOLE>(fields.next_value()?)),
                ("runs", Detail::Brief) => runs = Some(unwrap::<BRIEF>(fields.next_value()?)),
                ("runs", Detail::Summary) => runs = Some(unwrap::<SUMMARY>(fields.next_value()?)),
                ("runs", Detail::Spooled) => runs = Some(unwrap::<SPOOLED>(fields.next_value()?)),
                _ => drop(fields.next_value::<IgnoredAny>()?),
            }
        }
        match early_runs {
            Some(text) => serde_json::from_str(text.get()).map(unwrap::<WHOLE>).map_err(A::Error::custom),
            None => runs.ok_or_else(|| A::Error::missing_field("runs")),
        }
    }
}

// A derived `Deserialize` takes no argument, so the detail travels in the type.
const WHOLE: u8 = Detail::Whole as u8;
const BRIEF: u8 = Detail::Brief as u8;
const SUMMARY: u8 = Detail::Summary as u8;
const SPOOLED: u8 = Detail::Spooled as u8;

/// A cell that gives back the spare room of its lists as soon as it is read. That room is half of its memory.
#[derive(Deserialize)]
#[serde(from = "Cell")]
struct Compact<const DETAIL: u8>(Cell);

impl<const DETAIL: u8> From<Cell> for Compact<DETAIL> {
    fn from(mut cell: Cell) -> Self {
        cell.spooled = (DETAIL == SPOOLED).then(|| Spooled::save(&cell)).flatten();
        let is_summary = DETAIL == SUMMARY || cell.spooled.is_some();
        if DETAIL == BRIEF || is_summary {
            cell.timeline.clear();
            cell.calls.iter_mut().for_each(|call| call.screen = None);
        }
        if is_summary && cell.verdict == Verdict::Pass && !cell.contradicts_itself() {
            cell.rerun = None;
            cell.calls.iter_mut().for_each(|call| call.input = Value::Null);
        }
        // A clone takes no more room than it needs.
        Self(cell.clone())
    }
}

fn unwrap<const DETAIL: u8>(runs: Vec<Run<Compact<DETAIL>>>) -> Vec<Run> {
    let unwrap = |run: Run<Compact<DETAIL>>| {
        let Run {
            permatrix,
            started,
            complete,
            planned,
            shard,
            plan,
            agent,
            platform,
            scenarios,
            claims,
            cells,
        } = run;
        let cells = cells.into_iter().map(|cell| cell.0).collect();
        Run { permatrix, started, complete, planned, shard, plan, agent, platform, scenarios, claims, cells }
    };
    runs.into_iter().map(unwrap).collect()
}
