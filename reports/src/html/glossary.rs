//! What the launches and the modes are, for a reader of a page who has not read the manual.

use std::fmt::Display;

const LAUNCHES: [(&str, &str); 5] = [
    ("print", "with -p, where nobody can be asked"),
    ("host", "under a program that answers its prompts"),
    ("sdk", "as the Agent SDK starts it"),
    ("pty", "in a terminal"),
    ("bg", "in the background"),
];

const MODES: [(&str, &str); 7] = [
    ("default", "asks about what no rule decides"),
    ("acceptEdits", "also lets edits run unasked"),
    ("plan", "is for planning before changes are made"),
    ("auto", "has a classifier decide in place of a person"),
    ("dontAsk", "refuses what it would ask about"),
    ("bypassPermissions", "runs what no guard stops"),
    ("unset", "is left to the agent"),
];

pub(crate) type Meanings = Vec<(&'static str, &'static str)>;

pub(crate) fn launches(used: impl IntoIterator<Item: Display>) -> Meanings {
    among(&LAUNCHES, used)
}

pub(crate) fn modes(used: impl IntoIterator<Item: Display>) -> Meanings {
    among(&MODES, used)
}

fn among(all: &[(&'static str, &'static str)], used: impl IntoIterator<Item: Display>) -> Meanings {
    let used = Vec::from_iter(used.into_iter().map(|word| word.to_string()));
    all.iter().copied().filter(|(word, _)| used.iter().any(|other| other == word)).collect()
}

#[test]
fn every_launch_and_mode_is_explained() {
    use crate::words::{Launch, Mode, Vocabulary};
    assert_eq!((launches(Launch::ALL).len(), modes(Mode::ALL).len()), (Launch::ALL.len(), Mode::ALL.len()));
}
