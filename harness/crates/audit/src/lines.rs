//! Reads lines of JSON in bounded memory, however long they are.

use std::io::{self, BufRead, Read};

/// From this length on, the strings in a line are shortened.
const LONG_LINE: usize = 1 << 20;
const MAX_STRING: usize = 64 << 10;
/// The most that is held of a line, once its strings are short.
pub const MAX_LINE: usize = 16 << 20;

pub struct JsonLine<'a> {
    pub number: u64,
    /// None where even the shortened line is too long.
    pub json: Option<&'a [u8]>,
    /// Without a line end, its writer may not have finished.
    pub ended: bool,
}

pub struct Lines<R> {
    source: R,
    held: Vec<u8>,
    number: u64,
}

impl<R: BufRead> Lines<R> {
    pub fn new(source: R) -> Self {
        Self { source, held: Vec::new(), number: 0 }
    }

    pub fn next(&mut self) -> io::Result<Option<JsonLine<'_>>> {
        self.held.clear();
        let length = self.source.by_ref().take(LONG_LINE as u64).read_until(b'\n', &mut self.held)?;
        if length == 0 {
            return Ok(None);
        }
        let mut ended = self.held.ends_with(b"\n");
        if !ended && length == LONG_LINE {
            ended = self.finish_long_line()?;
        }
        self.number += 1;
        let json = (self.held.len() <= MAX_LINE).then(|| self.held.trim_ascii());
        Ok(Some(JsonLine { number: self.number, json, ended }))
    }

    fn finish_long_line(&mut self) -> io::Result<bool> {
        let mut place = Place::Outside;
        self.held.retain(|&byte| place.keeps(byte));
        loop {
            let chunk = self.source.fill_buf()?;
            let end = memchr::memchr(b'\n', chunk);
            if self.held.len() <= MAX_LINE {
                self.held
                    .extend(chunk[..end.unwrap_or(chunk.len())].iter().filter(|&&byte| place.keeps(byte)));
            }
            let used = end.map_or(chunk.len(), |end| end + 1);
            self.source.consume(used);
            if end.is_some() || used == 0 {
                return Ok(end.is_some());
            }
        }
    }
}

/// Where a byte stands in a JSON text.
#[derive(Clone, Copy)]
enum Place {
    Outside,
    /// In the part of a string that is kept, with the length so far.
    Kept(usize),
    /// After a backslash there.
    Escape(usize),
    /// In a `\u` escape, with the number of digits still to come.
    Digits(usize, u8),
    Dropped,
    DroppedEscape,
}

impl Place {
    /// Moves past `byte`, and says whether it stays. A string is never cut inside an escape.
    fn keeps(&mut self, byte: u8) -> bool {
        let was = *self;
        *self = match (was, byte) {
            (Self::Outside, b'"') => Self::Kept(0),
            (Self::Outside, _) | (Self::Kept(_) | Self::Dropped, b'"') => Self::Outside,
            (Self::Kept(MAX_STRING..) | Self::Dropped, b'\\') => Self::DroppedEscape,
            (Self::Kept(MAX_STRING..) | Self::Dropped | Self::DroppedEscape, _) => Self::Dropped,
            (Self::Kept(length), b'\\') => Self::Escape(length),
            (Self::Escape(length), b'u') => Self::Digits(length, 4),
            (Self::Digits(length, left @ 2..), _) => Self::Digits(length, left - 1),
            (Self::Kept(length) | Self::Escape(length) | Self::Digits(length, _), _) => {
                Self::Kept(length + 1)
            }
        };
        !matches!(self, Self::Dropped | Self::DroppedEscape)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(text: &str) -> Vec<(Option<String>, bool)> {
        let (mut lines, mut read) = (Lines::new(io::BufReader::new(text.as_bytes())), Vec::new());
        while let Some(line) = lines.next().unwrap() {
            read.push((line.json.map(|json| String::from_utf8_lossy(json).into_owned()), line.ended));
        }
        read
    }

    #[test]
    fn a_long_line_keeps_its_shape_wherever_the_cut_falls() {
        for shift in 0..4 {
            let long = "x".repeat(shift) + &"a\"\\\u{1}".repeat(LONG_LINE / 8);
            let lines = read(&format!("{}\r\n{{}}", json!({"long": long, "after": ["\\", 1]})));
            let row: Value = serde_json::from_str(lines[0].0.as_ref().unwrap()).unwrap();
            assert_eq!(row["long"], long[..MAX_STRING]);
            assert_eq!(row["after"], json!(["\\", 1]));
            assert!(lines[0].1);
            assert_eq!(lines[1..], [(Some("{}".into()), false)]);
        }
    }

    #[test]
    fn a_line_that_stays_too_long_is_dropped_alone() {
        let lines = read(&format!("[{}1]\n{{}}\n", "1,".repeat(MAX_LINE / 2 + 10_000)));
        assert_eq!(lines, [(None, true), (Some("{}".into()), true)]);
    }
}
