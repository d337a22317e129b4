//! A report on the history as a page: causes down, releases across.
//!
//! The page holds every change in the range. For each it says between which pairs of releases it is a net change,
//! so that the script only has to hide rows.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use askama::Template;
use semver::Version;

use super::lines::sightings;
use super::render::claims;
use super::{Cause, DatedChange, Report, cause, net};
use crate::diff::render::{heading, severity};
use crate::escape;
use crate::html::{ADDRESS, STYLE, joined, policy};
use crate::words::Direction;

static SCRIPT: LazyLock<String> =
    LazyLock::new(|| joined(&[ADDRESS, include_str!("../../templates/script/history.js")]));

#[derive(Template)]
#[template(path = "history.html")]
struct Page<'a> {
    report: &'a Report,
    rows: Vec<Row>,
    script: &'a str,
}

struct Row {
    cause: Cause,
    /// Whether it is in the report as it was asked for, which is what shows without a script.
    is_listed: bool,
    search_text: String,
    sightings: Vec<PageSighting>,
    claims: Vec<String>,
}

struct PageSighting {
    place: String,
    lines: Vec<Line>,
    reproduce: String,
}

struct Line {
    text: String,
    direction: Option<Direction>,
    /// The place of its release. None where it stands for two changes, and so is only ever a net change.
    at: Option<usize>,
    /// As JSON.
    windows: String,
}

/// The places of the releases `[a, b, c, d]` such that a change is net from any in `a..b` to any in `c..d`.
type Window = [usize; 4];

/// What tells a change from all others, also from one that stands for it and the next.
type Key = (usize, Version, Version);

impl Report {
    pub fn html(&self) -> String {
        Page { report: self, rows: self.rows(), script: &SCRIPT }
            .render()
            .expect("writing to memory cannot fail")
    }

    /// The place of a release among those of the range, or of the nearest.
    fn place(&self, release: &Version) -> usize {
        self.releases.partition_point(|other| other < release).min(self.releases.len().saturating_sub(1))
    }

    /// The middle of a release, in hundredths of the timeline's width.
    fn position(&self, release: &Version) -> f64 {
        100.0 * (self.place(release) as f64 + 0.5) / self.releases.len().max(1) as f64
    }

    /// Every change that is net between some two releases.
    fn net_changes(&self) -> BTreeMap<Key, (DatedChange, Vec<Window>)> {
        let mut changes = BTreeMap::new();
        for steps in net::series(&self.found.unfiltered) {
            // A change at the very start of the range came after a release that the range lacks.
            let places = steps.iter().map(|(_, dated)| self.place(&dated.first_version).max(1));
            let edges = Vec::from_iter([0].into_iter().chain(places).chain([self.releases.len() + 1]));
            for (first, last) in
                (0..steps.len()).flat_map(|first| (first..steps.len()).map(move |last| (first, last)))
            {
                for (at, dated) in net::net_of_series(&steps[first..=last]) {
                    let key = (at, dated.last_version.clone(), dated.first_version.clone());
                    let undone = dated.undone_in.iter().filter(|release| **release <= self.to);
                    let end = undone.map(|release| self.place(release)).fold(edges[last + 2], usize::min);
                    let window = [edges[first], edges[first + 1], edges[last + 1], end];
                    changes.entry(key).or_insert((dated, Vec::new())).1.push(window);
                }
            }
        }
        changes
    }

    fn rows(&self) -> Vec<Row> {
        let (found, net) = (&self.found, self.net_changes());
        let mut by_cause = BTreeMap::<_, Vec<_>>::new();
        net.iter()
            .for_each(|entry @ (_, (dated, _))| by_cause.entry(&dated.label.cause).or_default().push(entry));
        let mut search_texts = cause::search_texts(&found.unfiltered);
        let row = |cause: Cause| {
            let own = &by_cause[&cause.id];
            let line = |(text, alike): (String, Vec<&DatedChange>)| {
                let entries = Vec::from_iter(own.iter().filter(|(_, (dated, _))| alike.contains(&dated)));
                let step = entries.iter().find(|((at, ..), (dated, _))| found.unfiltered[*at] == *dated);
                let mut windows = Vec::from_iter(entries.iter().flat_map(|(_, (_, windows))| windows));
                windows.sort_unstable();
                windows.dedup();
                Line {
                    text,
                    direction: alike[0].change.direction,
                    at: step.map(|(_, (dated, _))| self.place(&dated.first_version).max(1)),
                    windows: serde_json::json!(windows).to_string(),
                }
            };
            let changes = Vec::from_iter(own.iter().map(|(_, (dated, _))| dated));
            let sightings = sightings(&changes).into_iter().map(|sighting| PageSighting {
                reproduce: sighting.reproduce().to_owned(),
                place: sighting.place,
                lines: sighting.lines.into_iter().map(line).collect(),
            });
            Row {
                is_listed: found.causes.iter().any(|listed| listed.id == cause.id),
                search_text: search_texts.remove(&*cause.id).unwrap_or_default(),
                sightings: sightings.collect(),
                claims: claims(&changes).into_iter().collect(),
                cause,
            }
        };
        cause::group(&found.unfiltered).into_iter().map(row).collect()
    }
}

/// The word by which the script knows a direction.
fn word(direction: &Option<Direction>) -> String {
    direction.map(|direction| direction.to_string()).unwrap_or_default()
}
