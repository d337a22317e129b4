//! The answer of `check` as one self-contained page, for a reader who has nothing but the file.
//!
//! No text here is escaped yet.

use std::sync::LazyLock;

use askama::Template;

use crate::escape;
use crate::html::{COPY, STYLE, glossary, joined, policy};
use crate::words::{Launch, Mode};

static SCRIPT: LazyLock<String> =
    LazyLock::new(|| joined(&[COPY, include_str!("../templates/script/check.js")]));

pub type Fields = Vec<(&'static str, String)>;

pub struct Page {
    pub tone: Tone,
    /// The one thing that a reader should take away.
    pub headline: String,
    pub projects: Vec<Project>,
    /// Those that the page may name, and so has to explain.
    pub modes: Vec<Mode>,
    pub launches: Vec<Launch>,
}

pub struct Project {
    pub name: String,
    /// When, and with what, it was checked.
    pub facts: Fields,
    /// What a reader must know before trusting the answer.
    pub warnings: Vec<String>,
    /// The most urgent first.
    pub sections: Vec<Section>,
}

pub struct Section {
    pub heading: String,
    pub tone: Tone,
    /// How many things it tells of, where it is a list of things.
    pub count: Option<usize>,
    /// What its entries are, and what to do about them.
    pub about: Vec<String>,
    pub is_folded: bool,
    /// How many of its entries stand in the open. The rest are folded away.
    pub shown: usize,
    pub entries: Vec<Entry>,
    pub snippets: Vec<Snippet>,
}

#[derive(Default)]
pub struct Entry {
    /// A word or two for its state.
    pub chip: Option<(Tone, String)>,
    /// A rule, a hook or a command, as the user wrote it.
    pub subject: String,
    pub sentence: String,
    /// Its file and line.
    pub place: String,
    pub fields: Fields,
    /// Its first row and column are headings.
    pub table: Vec<Vec<String>>,
    /// Further fields, folded away under a heading.
    pub more: Option<(String, Fields)>,
    pub snippet: Option<Snippet>,
}

/// A text to copy.
pub struct Snippet {
    pub caption: String,
    pub text: String,
}

/// The gravest comes first. Each displays as its class in the style sheet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Tone {
    #[strum(serialize = "fail")]
    Fails,
    Looser,
    Stricter,
    #[strum(serialize = "inconclusive")]
    NoAnswer,
    /// It holds only in part, or somebody has chosen to live with it.
    #[strum(serialize = "known")]
    Caveat,
    Fixed,
    /// It says nothing of whether a guard holds.
    #[strum(serialize = "skipped")]
    Neutral,
    /// Only for what was measured to hold.
    #[strum(serialize = "pass")]
    Holds,
}

impl Page {
    pub fn render(&self) -> String {
        Markup { page: self, script: &SCRIPT }.render().expect("writing to memory cannot fail")
    }

    fn subject(&self) -> String {
        escape::line(&Vec::from_iter(self.projects.iter().map(|project| &*project.name)).join(", "))
    }
}

#[derive(Template)]
#[template(path = "check.html")]
struct Markup<'a> {
    page: &'a Page,
    script: &'a str,
}

/// A sentence in pieces, each with whether it stands between backticks. Those stay, as a rule can hold one.
fn pieces(sentence: &str) -> Vec<(bool, String)> {
    let line = escape::line(sentence);
    if line.matches('`').count() % 2 == 1 {
        return vec![(false, line)];
    }
    line.split('`').enumerate().map(|(at, piece)| (at % 2 == 1, piece.to_owned())).collect()
}

/// Whether a field holds a call, and no sentence.
fn is_call(label: &str) -> bool {
    ["call", "part", "such as", "yours", "opens", "blocks", "asks", "approves", "way"].contains(&label)
}

impl Section {
    /// Its entries in the open, and those that are folded away, where it has any.
    fn lists(&self) -> impl Iterator<Item = &[Entry]> {
        let (open, folded) = self.entries.split_at(self.shown.min(self.entries.len()));
        [open, folded].into_iter().filter(|entries| !entries.is_empty())
    }

    /// A list that is only there to be looked up would crowd the contents.
    fn is_in_contents(&self) -> bool {
        self.tone != Tone::Neutral || self.count.is_none()
    }
}

impl Snippet {
    /// Its text between the carriage returns, which a browser keeps only where they are written as references.
    fn stretches(&self) -> Vec<String> {
        escape::source(&self.text).split('\r').map(str::to_owned).collect()
    }
}
