//! Decides which cell runs on which release next, and takes what it did into the history.
//!
//! The work goes from the newest release back, so data that is cut short is whole for the releases that matter most.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use permatrix_engine::plan::Cell;
use permatrix_reports::record;
use semver::Version;

use crate::{
    behaviour::{self, Behaviour},
    data::{History, Track, digest},
};

pub struct Recording {
    pub history: History,
    /// The published releases in the range, oldest first.
    releases: Vec<Version>,
    samples: BTreeSet<Version>,
    subjects: Vec<Subject>,
    /// The whole record of each behaviour that this process has met, by the cell's id and what it saw.
    records: HashMap<(String, String), record::Cell>,
}

struct Subject {
    id: String,
    cell: Cell,
    /// The releases on which something is said to differ. Samples that agree could hide it.
    hints: BTreeSet<Version>,
}

/// Cells to run on one release.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Order {
    pub release: Version,
    /// They have run there before, and earlier evidence will not do.
    pub is_repeat: bool,
}

impl Recording {
    pub fn new(
        mut history: History,
        releases: Vec<Version>,
        samples: BTreeSet<Version>,
        cells: Vec<Cell>,
        hints: impl Fn(&Cell) -> BTreeSet<Version>,
    ) -> Self {
        history.releases.extend(releases.iter().cloned());
        let subject = |cell: Cell| {
            history.track_of(cell.id(), digest(&cell.scenario));
            Subject { id: cell.id(), hints: hints(&cell), cell }
        };
        let subjects = cells.into_iter().map(subject).collect();
        Self { history, releases, samples, subjects, records: HashMap::new() }
    }

    /// Forgets the runs in the range that gave no answer, so that they are made again. A violation stays.
    pub fn forget_holes(&mut self) {
        for Subject { id, .. } in &self.subjects {
            let track = self.history.tracks.entry(id.clone()).or_default();
            let is_kept = |at: &Version, behaviour: &Behaviour| {
                behaviour.hole.is_none() || behaviour.is_looser() || !self.releases.contains(at)
            };
            track.runs.retain(|at, behaviour| is_kept(at, behaviour));
            track.confirmed.retain(|at| track.runs.contains_key(at));
        }
    }

    /// What can run side by side now. Empty when the recording is done.
    pub fn next(&self) -> BTreeMap<Order, Vec<Cell>> {
        let track = |subject: &Subject| &self.history.tracks[&subject.id];
        let is_open =
            |at: &&Version| self.subjects.iter().any(|subject| !track(subject).runs.contains_key(at));
        let sample = self.samples.iter().rfind(is_open);
        let mut orders = BTreeMap::<_, Vec<_>>::new();
        for subject in &self.subjects {
            let track = track(subject);
            let mut wanted = self.narrowing(subject, track, sample);
            if wanted.is_empty() {
                wanted = self.repeats(subject, track);
            }
            wanted.extend(sample.filter(|at| !track.runs.contains_key(at)));
            for release in wanted {
                let order = Order { release: release.clone(), is_repeat: track.runs.contains_key(release) };
                orders.entry(order).or_default().push(subject.cell.clone());
            }
        }
        orders
    }

    /// The hints that have not run, and the middle of each other gap whose ends differ.
    fn narrowing<'a>(
        &'a self,
        subject: &'a Subject,
        track: &'a Track,
        sample: Option<&Version>,
    ) -> BTreeSet<&'a Version> {
        let is_due = |at: &&Version| sample.is_none_or(|sample| sample < at) && !track.runs.contains_key(at);
        let mut wanted: BTreeSet<_> = subject.hints.iter().filter(is_due).collect();
        for pair in track.spans().windows(2) {
            let (old, new) = (pair[0].newest(), pair[1].oldest());
            let between: Vec<_> = self.releases.iter().filter(|at| old < at && *at < new).collect();
            let is_planned = |at: &&Version| subject.hints.contains(at) || self.samples.contains(at);
            if !between.iter().any(is_planned) {
                wanted.extend(between.get(between.len() / 2));
            }
        }
        wanted
    }

    /// The runs to make again: an answer that one release alone gave, and one whose record a comparison needs.
    fn repeats<'a>(&self, subject: &Subject, track: &'a Track) -> BTreeSet<&'a Version> {
        let spans = track.spans();
        let inner = spans.iter().skip(usize::from(!self.is_sampled(track)));
        let lone =
            inner.filter(|span| span.versions.len() == 1 && span.behaviour.saw.is_some() && spans.len() > 1);
        let lone = lone.map(|span| span.oldest()).filter(|at| !track.confirmed.contains(at));
        let uncompared =
            track.transitions().into_iter().filter(|transition| !track.changes.contains_key(&transition.key));
        let sides = uncompared.flat_map(|transition| {
            [(transition.last, transition.key.0), (transition.first, transition.key.1)]
        });
        let unrecorded =
            sides.filter(|(_, saw)| !self.records.contains_key(&(subject.id.clone(), saw.clone())));
        let all = lone.chain(unrecorded.map(|(at, _)| at));
        all.filter(|at| self.releases.contains(at)).collect()
    }

    fn is_sampled(&self, track: &Track) -> bool {
        self.samples.iter().all(|at| track.runs.contains_key(at))
    }

    pub fn take(&mut self, release: &Version, mut record: record::Cell) {
        let (id, behaviour) = (record.id.clone(), Behaviour::of(&record));
        let Some(track) = self.history.tracks.get_mut(&id) else { return };
        if let Some(saw) = &behaviour.saw {
            record.timeline.clear();
            self.records.entry((id.clone(), saw.clone())).or_insert(record);
        }
        let behaviour = match track.runs.remove(release) {
            Some(first) if first.is_like(&behaviour) => {
                track.confirmed.insert(release.clone());
                first
            }
            Some(first) if first.hole.is_none() || first.is_looser() || behaviour.hole.is_some() => {
                Behaviour::unsteady(first, behaviour)
            }
            _ => behaviour,
        };
        track.runs.insert(release.clone(), behaviour);
        let record = |saw: &String| self.records.get(&(id.clone(), saw.clone()));
        let compared = track.transitions().into_iter().filter_map(|transition| {
            let changes = behaviour::changes(record(&transition.key.0)?, record(&transition.key.1)?);
            Some((transition.key, changes))
        });
        track.changes.extend(compared.collect::<Vec<_>>());
    }

    /// Counts each sample as measured on which all the cells of the suite have run.
    pub fn mark_measured(&mut self, suite: &[Cell]) {
        let tracks: Option<Vec<_>> = suite.iter().map(|cell| self.history.current(cell)).collect();
        let is_whole = |at: &&Version| {
            tracks.as_ref().is_some_and(|all| all.iter().all(|track| track.runs.contains_key(at)))
        };
        let whole: Vec<_> = self.samples.iter().filter(is_whole).cloned().collect();
        self.history.measured.extend(whole);
    }
}
