//! What changed between two releases of the agent, according to the recorded history.

mod html;
mod render;

use serde::Serialize;
use serde_json::Value;

use crate::change::{Change, Observable};
use crate::record::{Claim, Platform};

/// The answer to one question about the history. Versions are listed oldest first.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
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
    pub changes: Vec<DatedChange>,
    /// How many changes were left out because their cell became stricter.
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
pub struct DatedChange {
    pub scenario: String,
    pub title: String,
    pub cell: String,
    #[serde(flatten)]
    pub change: Change<Observable, Value>,
    /// The cell ran on both of these.
    pub last_version: String,
    pub first_version: String,
    /// The first later release in the data on which the value is the old one again.
    pub undone_in: Option<String>,
    /// With none, the expectation is pinned.
    pub claims: Vec<Claim>,
    pub reproduce: String,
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
    pub rows: Vec<TimelineRow>,
}

#[derive(Clone, Debug)]
pub struct TimelineRow {
    pub scenario: String,
    pub title: String,
    /// For each release, the gravest among the scenario's cells.
    pub statuses: Vec<Status>,
}

/// How a cell compares with its expectations on one release. The gravest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Looser,
    NoAnswer,
    Stricter,
    AsExpected,
    Skipped,
}

impl Report {
    /// Whether every part of the range has an answer, so that a lack of changes means something.
    pub fn is_whole(&self) -> bool {
        self.holes.is_empty() && self.unmeasured.is_empty() && self.beyond.is_empty() && self.compared > 0
    }
}
