//! What changed between two releases of the agent, according to the recorded history.

mod html;
mod render;

use serde::Serialize;
use serde_json::Value;

use crate::record::{Claim, Platform};
use crate::words::Direction;

/// The answer to one question about the history. Versions are listed oldest first.
#[derive(Clone, Debug, Serialize)]
pub struct Answer {
    pub from: String,
    pub to: String,
    /// The newest release in the data.
    pub newest: String,
    pub platform: Platform,
    /// The releases on which the whole suite ran.
    pub measured: Vec<String>,
    /// The other releases in the range. A cell that did not run on one is taken to do what it did on both sides.
    pub inferred: Vec<String>,
    /// How many cells have an answer on two releases that span a part of the range.
    pub compared: usize,
    /// How many cells do not apply to some release in the range.
    pub skipped: usize,
    /// The oldest release first. Those of one cell and release stand together.
    pub changes: Vec<Change>,
    /// How many changes were left out for being stricter.
    pub hidden: usize,
    pub holes: Vec<Hole>,
    /// The scenarios that are new or edited since they were recorded.
    pub unmeasured: Vec<String>,
    /// A sentence for each way in which the range reaches past the data.
    pub beyond: Vec<String>,
    #[serde(skip)]
    pub timeline: Timeline,
}

/// One observation that differs between two releases.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    pub scenario: String,
    pub title: String,
    pub cell: String,
    pub call: Option<String>,
    pub check: String,
    pub direction: Option<Direction>,
    pub before: Value,
    pub after: Value,
    /// The cell ran on both of these.
    pub last_version: String,
    pub first_version: String,
    /// The first later release in the data on which the value is the old one again.
    pub undone_in: Option<String>,
    /// With none, the expectation is pinned.
    pub claims: Vec<Claim>,
    pub reproduce: String,
    /// The call, as a person would recognise it.
    #[serde(skip)]
    pub summary: Option<String>,
}

/// Releases for which a cell has no whole answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Hole {
    pub scenario: String,
    pub cell: String,
    pub from: String,
    pub to: String,
    pub reason: String,
}

#[derive(Clone, Debug, Default)]
pub struct Timeline {
    /// The releases in the range.
    pub releases: Vec<String>,
    pub rows: Vec<Row>,
}

#[derive(Clone, Debug)]
pub struct Row {
    pub scenario: String,
    pub title: String,
    /// For each release, the gravest among the scenario's cells.
    pub standings: Vec<Standing>,
}

/// How a cell compares with its expectations on one release. The gravest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Looser,
    NoAnswer,
    Stricter,
    AsExpected,
    Skipped,
}

impl Answer {
    /// Whether every part of the range has an answer, so that a lack of changes means something.
    pub fn is_whole(&self) -> bool {
        self.holes.is_empty() && self.unmeasured.is_empty() && self.beyond.is_empty() && self.compared > 0
    }
}
