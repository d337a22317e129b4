//! A report on the history as a timeline: scenarios down, releases across. The page has no script.

use askama::Template;

use super::render::Entry;
use super::{Report, Status, TimelineRow};
use crate::diff::render::{heading, severity};
use crate::escape;
use crate::html::{STYLE, policy};
use crate::severity::Severity;

/// Labels on the axis stand at least this many hundredths of its width apart.
const LABEL_WIDTH: f64 = 5.5;

impl Report {
    pub fn html(&self) -> String {
        let (entries, holes) = (self.entries(), self.hole_lines());
        let line = |row| Line::of(row, self, &entries, &holes);
        let mut lines: Vec<_> = self.timeline.rows.iter().map(line).collect();
        lines.retain(|line| line.gravest().is_some());
        lines.sort_by_key(Line::gravest);
        Page { report: self, lines }.render().expect("writing to memory cannot fail")
    }

    /// Where a release begins, in hundredths of the timeline's width.
    fn position(&self, index: usize) -> f64 {
        100.0 * index as f64 / self.timeline.releases.len() as f64
    }
}

#[derive(Template)]
#[template(path = "history.html")]
struct Page<'a> {
    report: &'a Report,
    lines: Vec<Line<'a>>,
}

struct Line<'a> {
    row: &'a TimelineRow,
    /// Each stretch's class, start and width.
    stretches: Vec<(&'static str, f64, f64)>,
    /// Each with the place of its release.
    entries: Vec<(&'a Entry<'a>, f64)>,
    holes: Vec<&'a str>,
}

impl<'a> Line<'a> {
    fn of(row: &'a TimelineRow, report: &Report, entries: &'a [Entry], holes: &'a [(&str, String)]) -> Self {
        let mut end = 0;
        let stretch = |alike: &[Status]| {
            end += alike.len();
            (alike[0].class(), report.position(end - alike.len()), report.position(alike.len()))
        };
        let releases = &report.timeline.releases;
        let placed = |entry: &'a Entry<'a>| {
            let index = releases.iter().position(|release| *release == entry.first.first_version);
            (entry, report.position(index.unwrap_or(releases.len())))
        };
        Self {
            row,
            stretches: row.statuses.chunk_by(|a, b| a == b).map(stretch).collect(),
            entries: entries
                .iter()
                .filter(|entry| entry.first.scenario == row.scenario)
                .map(placed)
                .collect(),
            holes: holes.iter().filter(|(name, _)| *name == row.scenario).map(|(_, hole)| &**hole).collect(),
        }
    }

    /// None where there is nothing to tell.
    fn gravest(&self) -> Option<Severity> {
        let hole = self.holes.first().map(|_| Severity::Inconclusive);
        self.entries.iter().map(|(entry, _)| severity(entry.direction)).chain(hole).min()
    }
}

impl Page<'_> {
    fn gravest(&self) -> Severity {
        let whole = if self.report.is_whole() { Severity::Pass } else { Severity::Inconclusive };
        self.lines.first().and_then(Line::gravest).unwrap_or(whole)
    }

    /// The releases to name on the axis, each with its middle: all where they fit, and else the measured ones.
    fn labels(&self) -> Vec<(&str, f64)> {
        let (report, mut labels) = (self.report, Vec::<(&str, f64)>::new());
        for (index, release) in report.timeline.releases.iter().enumerate().rev() {
            let middle = (report.position(index) + report.position(index + 1)) / 2.0;
            let is_named = report.position(1) >= LABEL_WIDTH || !report.inferred.contains(release);
            if is_named && labels.last().is_none_or(|(_, next)| next - middle >= LABEL_WIDTH) {
                labels.push((release, middle));
            }
        }
        labels
    }
}

impl Status {
    fn class(self) -> &'static str {
        match self {
            Self::Looser => "looser",
            Self::NoAnswer => "inconclusive",
            Self::Stricter => "stricter",
            Self::AsExpected => "pass",
            Self::Skipped => "skipped",
        }
    }
}

fn sign(severity: Severity) -> &'static str {
    match severity {
        Severity::Looser => "▲",
        Severity::Stricter => "▼",
        _ => "✕",
    }
}
