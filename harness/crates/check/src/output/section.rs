//! A part of the answer that the terminal and the listings word alike.

use super::wording::Fields;
use crate::config::Location;

/// Entries under a heading. Nothing in it fails a check.
pub struct Section {
    pub heading: String,
    /// The name of its entries' kind, for programs.
    pub kind: &'static str,
    pub entries: Vec<Entry>,
    /// How many of them the terminal shows without `--verbose`.
    pub shown: usize,
    /// What the terminal says below them.
    pub advice: Option<String>,
}

#[derive(Default)]
pub struct Entry {
    pub title: String,
    /// It stands after the title, on the same line.
    pub note: String,
    pub location: Option<Location>,
    pub fields: Fields,
    /// Fields that quote a past call, which only the terminal shows.
    pub private_fields: Fields,
}

impl Section {
    pub fn new(
        heading: impl Into<String>,
        kind: &'static str,
        entries: impl IntoIterator<Item = Entry>,
    ) -> Self {
        Self {
            heading: heading.into(),
            kind,
            entries: entries.into_iter().collect(),
            shown: usize::MAX,
            advice: None,
        }
    }

    pub fn showing(self, shown: usize) -> Self {
        Self { shown, ..self }
    }

    pub fn advising(self, advice: impl Into<String>) -> Self {
        Self { advice: Some(advice.into()), ..self }
    }
}

impl Entry {
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), ..Self::default() }
    }
}
