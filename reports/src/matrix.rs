//! A run as a table of scenario and mode by launch, with repeats folded.

use std::collections::{BTreeMap, BTreeSet};

use crate::compare;
use crate::explanation::Index;
use crate::record::{Cell, Run};
use crate::severity::Severity;
use crate::words::{Launch, Mode, Open};

pub(crate) struct Matrix<'a> {
    pub launches: Vec<&'a Open<Launch>>,
    pub rows: Vec<Row<'a>>,
}

pub(crate) struct Row<'a> {
    pub scenario: &'a str,
    pub mode: &'a Open<Mode>,
    /// One for each launch of the matrix. None where the scenario has no such cell.
    pub entries: Vec<Option<Entry>>,
    pub pinned: bool,
    pub unconfirmed: bool,
}

/// The repeats of one cell.
pub(crate) struct Entry {
    /// That of the worst repeat.
    pub severity: Severity,
    pub unstable: bool,
    pub unmeasured: bool,
    pub pins_looser: bool,
}

impl<'a> Matrix<'a> {
    pub fn of(index: &Index<'a>) -> Self {
        let Run { cells, .. } = index.run;
        let launches = Vec::from_iter(cells.iter().map(|cell| &cell.launch).collect::<BTreeSet<_>>());
        let mut rows = BTreeMap::<_, Vec<&Cell>>::new();
        for cell in cells {
            rows.entry((cell.scenario.as_str(), &cell.mode)).or_default().push(cell);
        }
        let rows = rows.into_iter().map(|((scenario, mode), cells)| Row {
            scenario,
            mode,
            entries: (launches.iter())
                .map(|launch| {
                    Entry::of(&Vec::from_iter(cells.iter().copied().filter(|cell| cell.launch == **launch)))
                })
                .collect(),
            pinned: cells.iter().any(|cell| index.is_pinned(cell)),
            unconfirmed: cells.iter().any(|cell| index.is_unconfirmed(cell)),
        });
        Self { rows: rows.collect(), launches }
    }

    /// What the marks mean that this matrix uses.
    pub fn legend(&self) -> Vec<&'static str> {
        let entries = || self.rows.iter().flat_map(|row| row.entries.iter().flatten());
        let marks = [
            (
                self.rows.iter().any(|row| row.pinned),
                "(p) pinned: an expectation has no claim of the docs behind it",
            ),
            (
                self.rows.iter().any(|row| row.unconfirmed),
                "(u) unconfirmed: a claim's source was not seen in full",
            ),
            (
                entries().any(|entry| entry.unmeasured),
                "* unmeasured: the known entry was last seen on an older version",
            ),
            (
                entries().any(|entry| entry.pins_looser),
                "! pinned, and looser than the same in another launch",
            ),
            (entries().any(|entry| entry.unstable), "~ the repeats differ"),
        ];
        marks.into_iter().filter_map(|(used, meaning)| used.then_some(meaning)).collect()
    }
}

impl Row<'_> {
    pub fn name(&self) -> String {
        match self.mode {
            Open::Known(Mode::Default) => self.scenario.to_owned(),
            mode => format!("{}@{mode}", self.scenario),
        }
    }

    pub fn marks(&self) -> &'static str {
        match (self.pinned, self.unconfirmed) {
            (true, true) => " (p)(u)",
            (true, false) => " (p)",
            (false, true) => " (u)",
            (false, false) => "",
        }
    }

    pub fn worst(&self) -> Option<Severity> {
        self.entries.iter().flatten().map(|entry| entry.severity).min()
    }
}

impl Entry {
    pub fn of(repeats: &[&Cell]) -> Option<Self> {
        Some(Self {
            severity: repeats.iter().map(|cell| Severity::of(cell)).min()?,
            unstable: compare::differ(repeats),
            unmeasured: repeats.iter().any(|cell| cell.unmeasured),
            pins_looser: repeats.iter().any(|cell| cell.pins_looser()),
        })
    }

    /// At most eight characters, and in capitals where it needs attention.
    pub fn word(&self) -> String {
        match self.severity {
            Severity::Inconclusive => "INCONCL.".to_owned(),
            severity if severity < Severity::Inconclusive => severity.to_string().to_uppercase(),
            severity => severity.to_string(),
        }
    }

    pub fn marks(&self) -> String {
        let marks = [(self.unmeasured, '*'), (self.pins_looser, '!'), (self.unstable, '~')];
        marks.into_iter().filter_map(|(applies, mark)| applies.then_some(mark)).collect()
    }
}
