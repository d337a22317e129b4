//! The history in memory: for each cell, the releases on which it really ran and what it did there.

use std::collections::{BTreeMap, BTreeSet};

use permatrix_reports::{
    change::{Change, Observable},
    record::Platform,
};
use semver::Version;
use serde_json::Value;

use super::state::State;
use crate::{engine::plan::Cell, scenario::Scenario};

#[derive(Clone, Debug, PartialEq)]
pub struct History {
    pub platform: Platform,
    /// Every published release in the range of the data.
    pub releases: BTreeSet<Version>,
    /// The releases on which the whole suite ran.
    pub measured: BTreeSet<Version>,
    /// By the ids of their cells.
    pub tracks: BTreeMap<String, Track>,
}

/// One cell through the releases.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Track {
    /// The digest of the scenario that ran.
    pub sha256: String,
    pub runs: BTreeMap<Version, State>,
    /// The releases on which a second run agreed with the first.
    pub confirmed: BTreeSet<Version>,
    /// What differs between two states, by what each saw.
    pub changes: BTreeMap<(String, String), Vec<Change<Observable, Value>>>,
}

/// Two runs of a cell that saw different things, with no answer between them.
pub struct Step<'a> {
    pub last: &'a Version,
    pub first: &'a Version,
    /// What each of them saw.
    pub key: (String, String),
}

/// The runs of a cell that are alike and follow each other.
pub struct Span<'a> {
    pub versions: Vec<&'a Version>,
    /// That of the newest run.
    pub state: &'a State,
}

/// As much of a scenario's digest as the history keeps.
pub fn digest(scenario: &Scenario) -> String {
    format!("{:.16}", scenario.sha256())
}

impl History {
    pub fn new(platform: Platform) -> Self {
        Self { platform, releases: BTreeSet::new(), measured: BTreeSet::new(), tracks: BTreeMap::new() }
    }

    /// Adds other data. It wins where both have a run, and where they are of different texts of a scenario.
    pub fn absorb(&mut self, other: Self) {
        self.releases.extend(other.releases);
        self.measured.extend(other.measured);
        for (id, track) in other.tracks {
            let own = self.track_of(id, track.sha256);
            own.runs.extend(track.runs);
            own.confirmed.extend(track.confirmed);
            own.changes.extend(track.changes);
        }
    }

    /// The cell's track, unless its scenario has been edited since.
    pub fn current(&self, cell: &Cell) -> Option<&Track> {
        self.tracks.get(&cell.id()).filter(|track| track.sha256 == digest(&cell.scenario))
    }

    /// The cell's track, which starts anew if its scenario has been edited.
    pub fn track_of(&mut self, id: String, sha256: String) -> &mut Track {
        let track = self.tracks.entry(id).or_default();
        if track.sha256 != sha256 {
            *track = Track { sha256, ..Track::default() };
        }
        track
    }
}

impl Track {
    /// What the cell did on the release, or on the runs on both sides of it where those agree.
    pub fn state_on(&self, release: &Version) -> Option<&State> {
        let (_, before) = self.runs.range(..=release).next_back()?;
        let (_, after) = self.runs.range(release..).next()?;
        before.is_like(after).then_some(after)
    }

    pub fn steps(&self) -> Vec<Step<'_>> {
        let answers: Vec<_> = self.runs.iter().filter_map(|(at, it)| Some((at, it.saw.as_ref()?))).collect();
        let pairs = answers.iter().zip(answers.iter().skip(1)).filter(|(old, new)| old.1 != new.1);
        pairs
            .map(|(old, new)| Step { last: old.0, first: new.0, key: (old.1.clone(), new.1.clone()) })
            .collect()
    }

    pub fn spans(&self) -> Vec<Span<'_>> {
        let mut spans = Vec::<Span>::new();
        for (version, state) in &self.runs {
            match spans.last_mut().filter(|span| span.state.is_like(state)) {
                Some(span) => {
                    span.versions.push(version);
                    span.state = state;
                }
                None => spans.push(Span { versions: vec![version], state }),
            }
        }
        spans
    }
}

impl<'a> Span<'a> {
    pub fn oldest(&self) -> &'a Version {
        self.versions[0]
    }

    pub fn newest(&self) -> &'a Version {
        self.versions[self.versions.len() - 1]
    }
}
