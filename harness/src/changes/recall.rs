//! Which changes of the ledger a selection of cells catches.

use std::{collections::BTreeMap, fmt::Write};

use permatrix_reports::escape;
use semver::Version;
use serde::Serialize;

use super::measurement::{Measurements, Shift};
use crate::{
    engine::plan::Plan,
    scenario::ledger::{Change, Coverage, Test},
};

#[derive(Serialize)]
pub struct Recall<'a> {
    #[serde(flatten)]
    pub total: Count,
    pub areas: BTreeMap<&'a str, Count>,
    pub changes: Vec<Row<'a>>,
}

#[derive(Default, Serialize)]
pub struct Count {
    pub caught: usize,
    /// All that can run on Linux, caught or not.
    pub runnable: usize,
    pub cannot_run: usize,
}

#[derive(Serialize)]
pub struct Row<'a> {
    pub id: &'a str,
    release: &'a Version,
    area: &'a str,
    text: &'a str,
    scenario: Option<&'a str>,
    #[serde(flatten)]
    pub status: Status<'a>,
}

#[derive(Serialize)]
#[serde(tag = "status", rename_all = "kebab-case")]
pub enum Status<'a> {
    Caught {
        before: &'a Version,
        after: &'a Version,
        shifts: Vec<&'a Shift>,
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

impl<'a> Recall<'a> {
    pub fn of(ledger: &'a [Change], measurements: &'a Measurements, plan: &Plan) -> Self {
        let row = |change: &'a Change| Row {
            id: &change.id,
            release: &change.release,
            area: &change.area,
            text: &change.text,
            scenario: change.test().map(|test| test.scenario.as_str()),
            status: match &change.coverage {
                Coverage::Test(test) => status(change, test, measurements, plan),
                Coverage::Missed(reason) => Status::Missed { reason },
                Coverage::CannotRun(reason) => Status::CannotRun { reason },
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
                Status::Caught { .. } => format!("caught by {}", row.scenario.unwrap_or_default()),
                Status::Missed { reason } => format!("missed: {reason}"),
                Status::Unmeasured => {
                    "unmeasured: Its scenario has changed since it ran on both sides.".into()
                }
                Status::CannotRun { reason } => format!("cannot run: {reason}"),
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

fn status<'a>(change: &Change, test: &'a Test, measurements: &'a Measurements, plan: &Plan) -> Status<'a> {
    let cells: Vec<_> = plan.cells.iter().filter(|cell| cell.scenario.name == test.scenario).collect();
    let Some(first) = cells.first() else {
        return Status::Missed { reason: "Its scenario is not selected." };
    };
    let Some(measured) = measurements.get(&change.id).filter(|it| it.is_of(&first.scenario)) else {
        return Status::Unmeasured;
    };
    let is_selected =
        |shift: &&Shift| cells.iter().any(|cell| cell.id() == format!("{}@{}", test.scenario, shift.cell));
    let shifts: Vec<_> = measured.shifts_for(test).filter(is_selected).collect();
    match shifts.is_empty() {
        true => Status::Missed { reason: "No selected cell of its scenario tells the two releases apart." },
        false => Status::Caught { before: &measured.before, after: &measured.after, shifts },
    }
}

impl Count {
    fn add(&mut self, status: &Status) {
        self.caught += usize::from(matches!(status, Status::Caught { .. }));
        match status {
            Status::CannotRun { .. } => self.cannot_run += 1,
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
