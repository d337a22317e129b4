//! The history in memory: for each cell, the releases on which it really ran and what it did there.

use std::collections::{BTreeMap, BTreeSet};

use permatrix_engine::plan::Cell;
use permatrix_reports::{
    change::{Change, Observable},
    record::Platform,
};
use permatrix_scenario::format::Scenario;
use semver::Version;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::behaviour::Behaviour;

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
    pub runs: BTreeMap<Version, Behaviour>,
    /// The releases on which a second run agreed with the first.
    pub confirmed: BTreeSet<Version>,
    /// What differs between two behaviours, by what each saw.
    pub changes: BTreeMap<(String, String), Vec<Change<Observable, Value>>>,
}

/// Two runs of a cell that saw different things, with no answer between them.
pub struct Transition<'a> {
    pub last: &'a Version,
    pub first: &'a Version,
    /// What each of them saw.
    pub key: (String, String),
}

/// The runs of a cell that are alike and follow each other.
pub struct Span<'a> {
    pub versions: Vec<&'a Version>,
    /// That of the newest run.
    pub behaviour: &'a Behaviour,
}

/// A digest of what the scenario does and expects: its values and its attached files, without what only describes it
/// or says on which systems it runs.
pub fn digest(scenario: &Scenario) -> String {
    let mut keys: BTreeMap<String, toml::Value> =
        toml::from_str(&scenario.text).expect("the scenario has been parsed");
    keys.retain(|key, _| !["title", "claims", "issues", "tags", "systems"].contains(&key.as_str()));
    let calls = keys.get_mut("calls").and_then(toml::Value::as_array_mut).into_iter().flatten();
    for call in calls.filter_map(toml::Value::as_table_mut) {
        call.retain(|key, _| key != "claims");
    }
    let mut digest = Sha256::new_with_prefix(json!(keys).to_string());
    scenario.add_attachments_to_digest(&mut digest);
    format!("{:.16x}", digest.finalize())
}

impl History {
    pub fn new(platform: Platform) -> Self {
        Self { platform, releases: BTreeSet::new(), measured: BTreeSet::new(), tracks: BTreeMap::new() }
    }

    /// Adds other data. It wins where both have a run, and where a scenario was edited between them.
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
        self.tracks.get(&cell.id()).filter(|track| track.is_of(&cell.scenario))
    }

    /// Gives the tracks of these cells that have a digest of their scenario's text the digest of what it does.
    pub fn update_digests(&mut self, cells: &[Cell]) {
        for cell in cells {
            if let Some(track) = self.tracks.get_mut(&cell.id()).filter(|track| track.is_of(&cell.scenario)) {
                track.sha256 = digest(&cell.scenario);
            }
        }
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
    /// Whether this is the scenario that ran. permatrix 0.1.0 stored a digest of its whole text.
    pub fn is_of(&self, scenario: &Scenario) -> bool {
        self.sha256 == digest(scenario) || self.sha256 == scenario.sha256()[..16]
    }

    /// Makes a hole of each run after this release that was skipped, where the cell had an answer on it. For a cell
    /// that the machine cannot run, a skip says nothing about the release.
    pub fn doubt_skips_after(&mut self, release: &Version) {
        if self.behaviour_on(release).is_some_and(|behaviour| behaviour.saw.is_some()) {
            for (_, behaviour) in self.runs.range_mut(release..) {
                behaviour.hole = behaviour.skipped.take().or(behaviour.hole.take());
            }
        }
    }

    /// What the cell did on the release, or on the runs on both sides of it where those agree.
    pub fn behaviour_on(&self, release: &Version) -> Option<&Behaviour> {
        let (_, before) = self.runs.range(..=release).next_back()?;
        let (_, after) = self.runs.range(release..).next()?;
        before.is_like(after).then_some(after)
    }

    pub fn transitions(&self) -> Vec<Transition<'_>> {
        let answers: Vec<_> =
            self.runs.iter().filter_map(|(at, run)| Some((at, run.saw.as_ref()?))).collect();
        let pairs = answers.iter().zip(answers.iter().skip(1)).filter(|(old, new)| old.1 != new.1);
        pairs
            .map(|(old, new)| Transition { last: old.0, first: new.0, key: (old.1.clone(), new.1.clone()) })
            .collect()
    }

    pub fn spans(&self) -> Vec<Span<'_>> {
        let mut spans = Vec::<Span>::new();
        for (version, behaviour) in &self.runs {
            match spans.last_mut().filter(|span| span.behaviour.is_like(behaviour)) {
                Some(span) => {
                    span.versions.push(version);
                    span.behaviour = behaviour;
                }
                None => spans.push(Span { versions: vec![version], behaviour }),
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
