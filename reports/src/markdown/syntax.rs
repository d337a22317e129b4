//! Puts text into GitHub's Markdown so that it stays text.

use crate::escape;

/// The characters kept of one inline text.
const CLIP: usize = 1000;

/// Parsers stop counting the backticks of a delimiter at some length (80 at GitHub), so a longer run
/// cannot be fenced in.
const LONGEST_TICKS: usize = 32;

/// Running text, for anywhere in a line but its start.
pub(crate) fn prose(text: &str) -> String {
    let word = |word: &str| {
        // GitHub links addresses and mentions people even through backslashes, but not in code.
        if word.contains('@') || word.contains("://") || word.to_ascii_lowercase().contains("www.") {
            return cell_span(word);
        }
        let mut out = String::with_capacity(word.len());
        for (at, c) in word.char_indices() {
            if "\\`*_[]<>&|~#$".contains(c) || c == ':' && at + 1 < word.len() {
                out.push('\\');
            }
            out.push(c);
        }
        out
    };
    clipped(text).split(' ').map(word).collect::<Vec<_>>().join(" ")
}

/// A code span, outside a table.
pub(crate) fn code(text: &str) -> String {
    span(&clipped(text))
}

/// A command line to paste. A part of one would be another command, so one that is too long is left out.
pub(crate) fn command(line: &str) -> String {
    if line.chars().count() > CLIP { "too long for this page; the JSON has it".into() } else { code(line) }
}

/// A code span in a table.
pub(crate) fn cell(text: &str) -> String {
    cell_span(&clipped(text))
}

/// A link where `address` is a plain https address, and otherwise text.
pub(crate) fn link(address: &str) -> String {
    if escape::is_link(address) && address.len() <= CLIP { format!("<{address}>") } else { code(address) }
}

/// A code block. It is never cut, and keeps its tabs, so that it can be saved and run.
pub(crate) fn fenced(language: &str, text: &str) -> String {
    let lines = text
        .trim_start_matches('\u{feff}')
        .trim_end()
        .lines()
        .map(|line| line.split('\t').map(escape::line).collect::<Vec<_>>().join("\t"));
    let (text, ticks) = fence(&lines.collect::<Vec<_>>().join("\n"), 3);
    format!("{ticks}{language}\n{text}\n{ticks}\n")
}

fn clipped(text: &str) -> String {
    match text.char_indices().nth(CLIP) {
        Some((end, _)) => escape::line(&text[..end]) + "… (cut)",
        None => escape::line(text),
    }
}

/// Parsers disagree on an escaped bar inside code in a table, so none is left.
fn cell_span(text: &str) -> String {
    span(&text.replace('|', "\\u{7c}"))
}

fn span(text: &str) -> String {
    let (text, ticks) = fence(text, 1);
    let pad = if text.is_empty() || text.starts_with('`') || text.ends_with('`') { " " } else { "" };
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

/// `text`, and a run of backticks longer than any in it.
fn fence(text: &str, at_least: usize) -> (String, String) {
    match text.split(|c| c != '`').map(str::len).max().unwrap_or(0) {
        longest if longest > LONGEST_TICKS => (text.replace('`', "\\u{60}"), "`".repeat(at_least)),
        longest => (text.to_owned(), "`".repeat(at_least.max(longest + 1))),
    }
}
