//! What changed between two releases of the agent, according to the recorded history.

mod cause;
mod html;
mod lines;
mod net;
mod render;

use std::collections::BTreeSet;
use std::sync::Arc;

use semver::Version;
use serde::Serialize;
use serde_json::Value;

pub use self::cause::{Cause, Label, Notice};
pub use self::net::undoes;
use crate::change::{Change, Observable};
use crate::record::{Claim, Platform};
use crate::words::Direction;

/// The answer to one question about the history. Versions are listed oldest first.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub from: Version,
    pub to: Version,
    /// The newest release in the data.
    pub newest: Version,
    pub platform: Platform,
    /// The releases in the range.
    #[serde(skip)]
    pub releases: Vec<Version>,
    /// The releases on which the whole suite ran.
    pub measured: Vec<Version>,
    /// The other releases in the range. A cell that did not run on one is taken to do what it did on both sides.
    pub inferred: Vec<Version>,
    /// How many cells ran on every release in the range.
    pub on_every_release: usize,
    /// How many cells have an answer on two releases that span a part of the range.
    pub compared: usize,
    /// How many cells do not apply to some release in the range.
    pub skipped: usize,
    #[serde(flatten)]
    pub found: Found,
    pub holes: Vec<Hole>,
    /// The scenarios that are new or edited since they were recorded.
    pub unmeasured: Vec<String>,
    /// A sentence for each way in which the range reaches past the data.
    pub beyond: Vec<String>,
}

/// Which of the changes in a range are wanted. The default takes them all.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Leave out what is undone again within the range.
    pub is_net: bool,
    /// Leave out what is known to go the other way.
    pub only: Option<Direction>,
    /// Words that must all occur, in any letter case.
    pub search: String,
}

/// The changes in a range that pass a filter.
#[derive(Clone, Debug, Serialize)]
pub struct Found {
    /// The most urgent first, and then by release.
    pub causes: Vec<Cause>,
    /// The oldest release first. Those of one cell and release stand together.
    pub changes: Vec<DatedChange>,
    /// How many changes were left out for their direction.
    pub hidden: usize,
    /// How many fewer changes there are because some undo others.
    pub undone: usize,
    #[serde(skip)]
    filter: Filter,
    /// Every change in the range. The page lets its reader filter them anew.
    #[serde(skip)]
    unfiltered: Vec<DatedChange>,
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
    pub last_version: Version,
    pub first_version: Version,
    /// The first later release that [`undoes`] it, or from which its scenario no longer applies for that reason.
    pub undone_in: Option<Version>,
    #[serde(flatten)]
    pub label: Label,
    /// With none, the expectation is pinned.
    pub claims: Vec<Claim>,
    /// The `diff` of those two releases that shows it.
    pub reproduce: String,
    /// What a search finds it by, beside the fields above: its scenario's settings and upstream reports.
    #[serde(skip)]
    pub keywords: Arc<str>,
}

/// Releases for which a cell has no whole answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Hole {
    pub scenario: String,
    pub cell: String,
    pub from: Version,
    pub to: Version,
    pub reason: String,
}

impl Report {
    /// Whether every part of the range has an answer, so that a lack of changes means something.
    pub fn is_whole(&self) -> bool {
        self.holes.is_empty() && self.unmeasured.is_empty() && self.beyond.is_empty() && self.compared > 0
    }
}

impl Found {
    /// `unfiltered` has the oldest release first, and its range ends at `to`.
    pub fn new(unfiltered: Vec<DatedChange>, to: &Version, filter: Filter) -> Self {
        let mut changes = if filter.is_net { net::net(&unfiltered, to) } else { unfiltered.clone() };
        let undone = unfiltered.len() - changes.len();

        let search = filter.search.to_lowercase();
        if !search.trim().is_empty() {
            let matches =
                |(_, text): &(&str, String)| search.split_whitespace().all(|word| text.contains(word));
            let found = cause::search_texts(&unfiltered).into_iter().filter(matches);
            let found = BTreeSet::from_iter(found.map(|(id, _)| id));
            changes.retain(|dated| found.contains(&*dated.label.cause));
        }

        // As in a diff, what one cause does to a cell is shown whole or not at all.
        let part = |dated: &DatedChange| (dated.cell.clone(), dated.label.cause.clone());
        let wanted = changes.iter().filter(|dated| Direction::passes(dated.change.direction, filter.only));
        let (wanted, found) = (BTreeSet::from_iter(wanted.map(part)), changes.len());
        changes.retain(|dated| wanted.contains(&part(dated)));
        let hidden = found - changes.len();
        Self { causes: cause::group(&changes), changes, hidden, undone, filter, unfiltered }
    }

    pub fn changes_of<'a>(&'a self, cause: &'a Cause) -> impl Iterator<Item = &'a DatedChange> {
        self.changes.iter().filter(|dated| dated.label.cause == cause.id)
    }
}
