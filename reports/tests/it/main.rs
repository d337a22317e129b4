//! Tests of the reports crate through its public API, a module per topic.

mod diffing;
mod gate;
mod hostile;
mod listing;
mod merging;
mod reading;
mod rendering;
mod sample;

/// Text as a pipe gets it.
fn unstyled(text: &str) -> String {
    let mut pieces = text.split("\u{1b}[");
    let mut out = pieces.next().unwrap().to_owned();
    for piece in pieces {
        let (style, rest) = piece.split_once('m').unwrap();
        assert!(style.chars().all(|c| c.is_ascii_digit() || c == ';'), "not a style: {piece}");
        out += rest;
    }
    out
}
