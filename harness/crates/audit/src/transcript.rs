//! Streams one transcript, and accounts for the lines that cannot be read.

use std::{
    fs::File,
    io::{self, BufReader},
    path::Path,
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::de::IgnoredAny;

use crate::{
    calls::{Calls, MAX_OPEN},
    lines::{Lines, MAX_LINE},
    options::AuditOptions,
    past_sessions::Reader,
    report::ReportBuilder,
};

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
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
    let mut lines = Lines::new(BufReader::with_capacity(128 << 10, text));
    let (mut reader, mut calls) = (Reader::new(), Calls::new(path.display().to_string(), options));
    let (mut damage, mut has_rows) = (None::<Damage>, false);
    while let Some(line) = lines.next()? {
        let row = match line.json {
            Some([]) => continue,
            Some(json) if !line.ended && is_half_written(json) => break,
            Some(json) => reader.row(json),
            None => Err(format!("the line holds more than {} MiB beside its long strings", MAX_LINE >> 20)),
        };
        has_rows = true;
        match (row, &mut damage) {
            (Ok(None), _) => {}
            (Ok(Some(row)), _) => {
                // What came before an old row is old too.
                damage = damage.filter(|_| options.is_recent(row.at));
                calls.take(row, line.number, tally);
            }
            (Err(_), Some(damage)) => damage.others += 1,
            (Err(cause), None) => damage = Some(Damage { first: line.number, cause, others: 0 }),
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
    } else if has_rows && !reader.is_transcript {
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
