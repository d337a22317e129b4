//! Makes text from users and agents safe to show: it cannot drive a terminal, reorder what is
//! around it, or give a command to GitHub's runner.

use std::io::{self, Write};

use serde::Serialize;

/// `text` as one line, with every character that would act written as a visible escape.
pub fn line(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if acts(c) {
            out.extend(c.escape_default());
        } else if c == '[' && out.ends_with("##") || c == ':' && out.trim_start() == ":" {
            // The runner obeys `##[` anywhere in a line, and `::` at its start.
            out.extend(c.escape_unicode());
        } else {
            out.push(c);
        }
    }
    out
}

/// Like [`line`], but line breaks stay. CRLF counts as one.
pub fn block(text: &str) -> String {
    text.replace("\r\n", "\n").split('\n').map(line).collect::<Vec<_>>().join("\n")
}

/// Like [`block`], for a file that is to be copied: its tabs, line ends and byte order mark stay as they are.
pub(crate) fn source(text: &str) -> String {
    const KEPT: [char; 3] = ['\n', '\t', '\u{feff}'];
    let piece = |piece: &str| {
        let body = piece.strip_suffix("\r\n").or(piece.strip_suffix(KEPT)).unwrap_or(piece);
        line(body) + &piece[body.len()..]
    };
    text.split_inclusive(KEPT).map(piece).collect()
}

/// Pretty JSON that is safe on a terminal, and parses back to the same value.
///
/// # Panics
/// If `value` has no JSON form, as with a map whose keys are not strings.
pub fn json(value: &impl Serialize) -> String {
    let mut bytes = Vec::new();
    write_json(&mut bytes, value).expect("the value has a JSON form");
    String::from_utf8(bytes).expect("JSON is UTF-8")
}

/// Like [`json`], without holding the text in memory.
pub fn write_json(out: impl Write, value: &impl Serialize) -> io::Result<()> {
    Ok(serde_json::to_writer_pretty(JsonEscaper(out), value)?)
}

/// Escapes what serde_json leaves. It writes each run of plain characters in one piece, and has escaped C0
/// inside strings. Nothing else that matches here can stand outside a string.
struct JsonEscaper<W>(W);

impl<W: Write> Write for JsonEscaper<W> {
    fn write(&mut self, piece: &[u8]) -> io::Result<usize> {
        let (text, mut done) = (str::from_utf8(piece).map_err(io::Error::other)?, 0);
        for (at, c) in text.char_indices() {
            if c != '\n' && acts(c) || c == '[' && text[..at].ends_with("##") {
                write!(self.0, "{}\\u{:04x}", &text[done..at], u32::from(c))?;
                done = at + c.len_utf8();
            }
        }
        self.0.write_all(&piece[done..]).map(|()| piece.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Whether `address` may become a link: https, and nothing that could end the link early or disguise it.
pub(crate) fn is_link(address: &str) -> bool {
    address.starts_with("https://")
        && address.chars().all(|c| c.is_ascii_alphanumeric() || "-._~:/?#&=%+,".contains(c))
}

/// Controls, marks that change the direction of text, invisible spaces, line separators, and the two
/// characters that XML forbids.
fn acts(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}
