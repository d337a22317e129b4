//! Which changes of the ledger a selection of cells catches.

use std::{collections::BTreeMap, fmt::Write};

use permatrix_engine::plan::Cell;
use permatrix_reports::{
    change::{Change, Observable},
    escape,
};
use permatrix_scenario::format::ledger::{Coverage, LedgerEntry, Test};
use semver::Version;
use serde::Serialize;
use serde_json::Value;

use crate::{data::History, scope};

#[derive(Serialize)]
pub struct Recall<'a> {
    #[serde(flatten)]
    pub total: Count,
    pub areas: BTreeMap<&'a str, Count>,
    pub changes: Vec<RecallEntry<'a>>,
}

#[derive(Default, Serialize)]
pub struct Count {
    pub caught: usize,
    /// All that can run on Linux, caught or not.
    pub runnable: usize,
    pub cannot_run: usize,
}

#[derive(Serialize)]
pub struct RecallEntry<'a> {
    pub id: &'a str,
    release: &'a Version,
    area: &'a str,
    text: &'a str,
    scenario: Option<&'a str>,
    #[serde(flatten)]
    pub status: Detection<'a>,
}

#[derive(Serialize)]
#[serde(tag = "status", rename_all = "kebab-case")]
pub enum Detection<'a> {
    Caught {
        before: Version,
        after: Version,
        #[serde(rename = "shifts")]
        changes: Vec<CellChange<'a>>,
    },
    Missed {
        reason: &'a str,
    },
    /// Its scenario has not run on both sides since it was last edited.
    Unmeasured,
    CannotRun {
        reason: &'a str,
    },
}

#[derive(Serialize)]
pub struct CellChange<'a> {
    /// `mode/launch`.
    cell: String,
    #[serde(flatten)]
    change: &'a Change<Observable, Value>,
}

impl<'a> Recall<'a> {
    pub fn of(ledger: &'a [LedgerEntry], history: &'a History, cells: &[Cell]) -> Self {
        let releases = Vec::from_iter(history.releases.iter().cloned());
        let row = |change: &'a LedgerEntry| RecallEntry {
            id: &change.id,
            release: &change.release,
            area: &change.area,
            text: &change.text,
            scenario: change.test().map(|test| test.sighting.scenario.as_str()),
            status: match &change.coverage {
                Coverage::Test(test) => detection(test, change.sides(&releases), history, cells),
                Coverage::Missed(reason) => Detection::Missed { reason },
                Coverage::CannotRun(reason) => Detection::CannotRun { reason },
            },
        };
        let changes: Vec<_> = ledger.iter().map(row).collect();
        let (mut total, mut areas) = (Count::default(), BTreeMap::<_, Count>::new());
        for row in &changes {
            total.add(&row.status);
            areas.entry(row.area).or_default().add(&row.status);
        }
        Self { total, areas, changes }
    }

    pub fn text(&self) -> Result<String, std::fmt::Error> {
        let width = self.changes.iter().map(|row| row.id.len()).max().unwrap_or_default();
        let mut text = String::new();
        for row in &self.changes {
            let status = match &row.status {
                Detection::Caught { .. } => format!("caught by {}", row.scenario.unwrap_or_default()),
                Detection::Missed { reason } => format!("missed: {reason}"),
                Detection::Unmeasured => {
                    "unmeasured: The history does not have its scenario, as it is now, on both sides.".into()
                }
                Detection::CannotRun { reason } => format!("cannot run: {reason}"),
            };
            writeln!(text, "{}", escape::line(&format!("{:width$}  {status}", row.id)))?;
        }
        let width = self.areas.keys().map(|area| area.len()).max().unwrap_or_default();
        for (area, count) in &self.areas {
            write!(text, "\n{area:width$}  {:3} of {}", count.caught, count.runnable)?;
        }
        write!(text, "\n\n{}. Another {} cannot run here.", self.total.sentence(), self.total.cannot_run)?;
        Ok(text)
    }
}

/// An entry is caught where the history lists a change between its two sides, in a call or a check of the cell
/// that is not as expected on one of them.
fn detection<'a>(
    test: &Test,
    sides: Option<&[Version; 2]>,
    history: &'a History,
    cells: &[Cell],
) -> Detection<'a> {
    let cells: Vec<_> = cells.iter().filter(|cell| cell.scenario.name == test.sighting.scenario).collect();
    if cells.is_empty() {
        return Detection::Missed { reason: "Its scenario is not selected." };
    }
    let Some([before, after]) = sides else { return Detection::Unmeasured };
    let (mut changes, mut is_measured) = (Vec::new(), true);
    for cell in cells.into_iter().filter(|cell| scope::includes(cell, history)) {
        let runs = history
            .current(cell)
            .and_then(|track| Some((track, track.runs.get(before)?, track.runs.get(after)?)));
        let Some((track, old, new)) = runs else {
            is_measured = false;
            continue;
        };
        let counts = |Change { subject, .. }: &&Change<Observable, Value>| {
            let mut unexpected = old.differences.iter().chain(&new.differences);
            unexpected
                .any(|one| one.call == subject.call && (one.call.is_some() || one.check == subject.check))
                && test
                    .sighting
                    .calls
                    .as_ref()
                    .is_none_or(|calls| calls.iter().any(|id| subject.call.as_ref() == Some(id)))
        };
        let listed = old.saw.clone().zip(new.saw.clone()).and_then(|key| track.changes.get(&key));
        let place = format!("{}/{}", cell.expected().mode, cell.expected().launch);
        changes.extend(
            listed
                .into_iter()
                .flatten()
                .filter(counts)
                .map(|change| CellChange { cell: place.clone(), change }),
        );
    }
    match (changes.is_empty(), is_measured) {
        (false, _) => Detection::Caught { before: before.clone(), after: after.clone(), changes },
        (true, true) => Detection::Missed {
            reason: "The history has no selected cell that tells the two releases apart.",
        },
        (true, false) => Detection::Unmeasured,
    }
}

impl Count {
    fn add(&mut self, status: &Detection) {
        self.caught += usize::from(matches!(status, Detection::Caught { .. }));
        match status {
            Detection::CannotRun { .. } => self.cannot_run += 1,
            _ => self.runnable += 1,
        }
    }

    /// The share is rounded down.
    pub fn sentence(&self) -> String {
        let Self { caught, runnable, .. } = self;
        let percent = (caught * 100).checked_div(*runnable).unwrap_or_default();
        format!("{caught} of the {runnable} changes that can run on Linux are caught ({percent}%)")
    }
}
