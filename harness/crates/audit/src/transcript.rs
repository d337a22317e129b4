//! Streams one transcript, and accounts for the lines that cannot be read.

use std::{
    fs::File,
    io::{self, BufReader},
    path::Path,
};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use serde::de::IgnoredAny;

use crate::{
    calls::{Calls, MAX_OPEN},
    lines::{Lines, MAX_LINE},
    options::AuditOptions,
    past_sessions::{Reader, event::TranscriptRow},
    report::ReportBuilder,
};

/// The rows of one transcript.
pub struct Rows {
    lines: Lines<BufReader<DecodeReaderBytes<File, Vec<u8>>>>,
    pub reader: Reader,
}

/// None for a row that is about no call. An error says why the line is no row.
type Row = Result<Option<TranscriptRow>, String>;

impl Rows {
    pub fn new(file: File) -> Self {
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
        Self { lines: Lines::new(BufReader::with_capacity(128 << 10, text)), reader: Reader::new() }
    }

    /// The next row, with the number of its line. A last one that is still being written is left out.
    pub fn next(&mut self) -> io::Result<Option<(u64, Row)>> {
        while let Some(line) = self.lines.next()? {
            let row = match line.json {
                Some([]) => continue,
                Some(json) if !line.ended && is_half_written(json) => break,
                Some(json) => self.reader.row(json),
                None => {
                    Err(format!("the line holds more than {} MiB beside its long strings", MAX_LINE >> 20))
                }
            };
            return Ok(Some((line.number, row)));
        }
        Ok(None)
    }
}

/// Lines that could not be read.
struct Damage {
    first: u64,
    cause: String,
    others: u64,
}

/// Returns false for a file whose lines are sound, but not a transcript's.
pub fn audit(path: &Path, options: &AuditOptions, tally: &mut ReportBuilder) -> io::Result<bool> {
    let file = File::open(path)?;
    if !options.is_recent(file.metadata()?.modified().ok()) {
        tally.totals.older_transcripts += 1;
        return Ok(true);
    }
    let (mut rows, mut calls) = (Rows::new(file), Calls::new(path.display().to_string(), options));
    let (mut damage, mut has_rows) = (None::<Damage>, false);
    while let Some((number, row)) = rows.next()? {
        has_rows = true;
        match (row, &mut damage) {
            (Ok(None), _) => {}
            (Ok(Some(row)), _) => {
                // What came before an old row is old too.
                damage = damage.filter(|_| options.is_recent(row.at));
                calls.take(row, number, tally);
            }
            (Err(_), Some(damage)) => damage.others += 1,
            (Err(cause), None) => damage = Some(Damage { first: number, cause, others: 0 }),
        }
    }
    if calls.overflowed {
        tally.unreadable(
            path,
            None,
            format!("more than {MAX_OPEN} calls at once had no result, and were not followed"),
        );
    }
    calls.finish(tally);
    if let Some(Damage { first, cause, others }) = damage {
        let others = if others == 0 { String::new() } else { format!(" (and {others} more after it)") };
        tally.unreadable(path, Some(first), cause + &others);
    } else if has_rows && !rows.reader.is_transcript {
        return Ok(false);
    }
    tally.totals.transcripts += 1;
    Ok(true)
}

/// Whether this is the start of a row, sound up to its last byte.
fn is_half_written(json: &[u8]) -> bool {
    let at_end = |error: serde_json::Error| error.is_eof() || error.column() >= json.len();
    json.starts_with(b"{") && serde_json::from_slice::<IgnoredAny>(json).is_err_and(at_end)
}
