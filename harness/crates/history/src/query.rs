//! Answers "what changed between these two releases?" from the history.

use std::collections::{BTreeMap, BTreeSet};

use permatrix_engine::{cell::layout::shell_line, plan::Cell};
use permatrix_reports::{
    change::{Change, Observable, overall},
    history::{DatedChange, Hole, Report, Status, Timeline, TimelineRow},
    record, summarise_call,
    words::Direction,
};
use permatrix_scenario::{experiment::evidence::clip, format::claims::Claims};
use semver::Version;
use serde_json::Value;

use crate::{
    behaviour::Behaviour,
    data::{History, Track, Transition},
    scope,
};

/// How much of a call is shown. Some scenarios are about very long ones.
const CALL_LENGTH: usize = 300;

pub struct Query<'a> {
    pub history: &'a History,
    pub from: &'a Version,
    pub to: &'a Version,
    /// Leave out the changes that are known to be stricter.
    pub only_looser: bool,
}

impl Query<'_> {
    pub fn answer(&self, cells: &[Cell], claims: &Claims) -> Report {
        let Self { history, from, to, .. } = *self;
        let cells: Vec<_> = cells.iter().filter(|cell| scope::includes(cell, history)).collect();
        let (unmeasured, tracked): (Vec<_>, Vec<_>) =
            cells.iter().map(|&cell| (cell, history.current(cell))).partition(|(_, track)| track.is_none());
        let tracked: Vec<_> = tracked.into_iter().filter_map(|(cell, track)| Some((cell, track?))).collect();
        let claims = claims.records(&cells.iter().flat_map(|cell| &cell.scenario.claims).collect());

        let mut changes: Vec<_> =
            tracked.iter().flat_map(|(cell, track)| self.changes(cell, track, &claims)).collect();
        changes.sort_by_key(|(release, _)| *release);
        // As in a diff, a cell is shown with all its changes or not at all.
        let is_hidden = |(_, changes): &mut (_, Vec<DatedChange>)| {
            let direction = overall(changes.iter().map(|dated| dated.change.direction));
            self.only_looser && direction == Some(Direction::Stricter)
        };
        let hidden = changes.extract_if(.., is_hidden).map(|(_, changes)| changes.len()).sum();
        let releases: Vec<_> = history.releases.iter().filter(|at| (from..=to).contains(at)).collect();
        // A history of some scenarios names no release on which the built-in suite ran.
        let mut measured = history.measured.clone();
        if measured.is_empty() && !tracked.is_empty() {
            let all_ran = |at: &&Version| tracked.iter().all(|(_, track)| track.runs.contains_key(at));
            measured.extend(history.releases.iter().filter(all_ran).cloned());
        }
        let is_skipped = |track: &Track| {
            releases
                .iter()
                .any(|at| track.behaviour_on(at).is_some_and(|behaviour| behaviour.skipped.is_some()))
        };
        let unmeasured = BTreeSet::from_iter(unmeasured.iter().map(|(cell, _)| cell.scenario.name.clone()));
        Report {
            from: from.to_string(),
            to: to.to_string(),
            newest: history.releases.last().map(Version::to_string).unwrap_or_default(),
            platform: history.platform.clone(),
            measured: names(&measured),
            inferred: names(releases.iter().copied().filter(|at| !measured.contains(at))),
            compared: tracked.iter().filter(|(_, track)| self.is_compared(track)).count(),
            skipped: tracked.iter().filter(|(_, track)| is_skipped(track)).count(),
            changes: changes.into_iter().flat_map(|(_, changes)| changes).collect(),
            hidden,
            holes: tracked.iter().flat_map(|(cell, track)| self.holes(cell, track)).collect(),
            unmeasured: unmeasured.into_iter().collect(),
            beyond: self.beyond(&tracked),
            timeline: Timeline { rows: rows(&tracked, &releases), releases: names(releases) },
        }
    }

    /// Whether what happened between these two releases can lie in the range.
    fn overlaps(&self, last: &Version, first: &Version) -> bool {
        first > self.from && last < self.to
    }

    fn is_compared(&self, track: &Track) -> bool {
        let mut answered =
            track.runs.iter().filter(|(_, behaviour)| behaviour.saw.is_some()).map(|(at, _)| at);
        let is_answered =
            self.from == self.to && track.behaviour_on(self.to).is_some_and(|run| run.saw.is_some());
        is_answered || answered.next().zip(answered.next_back()).is_some_and(|(a, b)| self.overlaps(a, b))
    }

    /// The cell's changes at each release in the range that has some.
    fn changes<'a>(
        &self,
        cell: &Cell,
        track: &'a Track,
        claims: &[record::Claim],
    ) -> Vec<(&'a Version, Vec<DatedChange>)> {
        let transitions = track.transitions();
        let changes = |transition: &Transition| track.changes.get(&transition.key).into_iter().flatten();
        let of_transition = |(at, transition): (usize, &Transition<'a>)| {
            let dated = |change: &Change<Observable, Value>| {
                let undoes = |later: &Change<Observable, Value>| {
                    (&later.subject.call, &later.subject.check, &later.after)
                        == (&change.subject.call, &change.subject.check, &change.before)
                };
                let undone = transitions[at + 1..].iter().find(|later| changes(later).any(undoes));
                dated(change.clone(), cell, transition, undone.map(|later| later.first), claims)
            };
            (transition.first, changes(transition).map(dated).collect())
        };
        transitions
            .iter()
            .enumerate()
            .filter(|(_, transition)| self.overlaps(transition.last, transition.first))
            .map(of_transition)
            .collect()
    }

    /// The stretches of releases in the range that have no whole answer, with the first reason given for each.
    fn holes(&self, cell: &Cell, track: &Track) -> Vec<Hole> {
        let uncompared: Vec<_> =
            track.transitions().into_iter().filter(|one| !track.changes.contains_key(&one.key)).collect();
        let reason = |release: &Version| match track.behaviour_on(release) {
            _ if uncompared.iter().any(|transition| transition.first == release && release > self.from) => {
                Some("it differs from the release before, and the two runs were not compared".to_owned())
            }
            Some(behaviour) => behaviour.hole.clone(),
            None if self.is_before_the_suite(track, release) => None,
            None => Some("it did not run there, and the runs around it do not tell".to_owned()),
        };
        // An end of the range that was never published is like one of its neighbours.
        let releases = &self.history.releases;
        let oldest = releases.range(..=self.from).next_back().unwrap_or(self.from);
        let newest = releases.range(self.to..).next().unwrap_or(self.to);
        let reasons: Vec<_> = releases.range(oldest..=newest).map(|at| (at, reason(at))).collect();
        let hole = |alike: &[(&Version, Option<String>)]| {
            Some(Hole {
                reason: alike[0].1.clone()?,
                scenario: cell.scenario.name.clone(),
                cell: cell.id(),
                from: alike[0].0.to_string(),
                to: alike[alike.len() - 1].0.to_string(),
            })
        };
        reasons.chunk_by(|a, b| a.1.is_some() == b.1.is_some()).filter_map(hole).collect()
    }

    /// Whether the release is older than both the cell's runs and every run of the whole suite.
    fn is_before_the_suite(&self, track: &Track, release: &Version) -> bool {
        self.history.measured.first().is_some_and(|at| release < at)
            && track.runs.keys().all(|at| release < at)
    }

    fn beyond(&self, tracked: &[(&Cell, &Track)]) -> Vec<String> {
        let History { releases, measured, .. } = self.history;
        let mut sentences = Vec::new();
        if let Some(oldest) = releases.first().filter(|at| self.from < at) {
            sentences.push(format!("the data begins at {oldest}."));
        }
        let lacking = tracked.iter().filter(|(_, track)| self.is_before_the_suite(track, self.from)).count();
        if let Some(oldest) = measured.first().filter(|at| lacking > 0 && releases.first() < Some(at)) {
            sentences.push(format!("{lacking} of the {} cells have no data before {oldest}.", tracked.len()));
        }
        if let Some(newest) = releases.last().filter(|at| self.to > at) {
            let (oldest, to) = (self.from.max(newest), self.to);
            sentences.push(format!(
                "the data ends at {newest}. `permatrix diff {oldest} {to}` measures the rest."
            ));
        }
        sentences
    }
}

fn names<'a>(versions: impl IntoIterator<Item = &'a Version>) -> Vec<String> {
    versions.into_iter().map(Version::to_string).collect()
}

fn dated(
    mut change: Change<Observable, Value>,
    cell: &Cell,
    transition: &Transition,
    undone_in: Option<&Version>,
    claims: &[record::Claim],
) -> DatedChange {
    let (scenario, expected) = (&cell.scenario, cell.expected());
    let mut calls = scenario.setup.calls.iter().zip(&expected.calls);
    let call = calls.find(|(call, _)| Some(&call.id) == change.subject.call.as_ref());
    let cited = call.map_or(&scenario.claims, |(_, expected)| &expected.claims);
    let [last, first] = [transition.last, transition.first].map(Version::to_string);
    let (mode, launch) = (expected.mode.to_string(), expected.launch.to_string());
    let words =
        ["permatrix", "diff", &last, &first, &scenario.selector(), "--mode", &mode, "--launch", &launch];
    change.subject.summary = call.map(|(call, _)| {
        clip(&summarise_call(&call.id, call.subagent.as_deref(), &call.tool, &call.input), CALL_LENGTH)
    });
    DatedChange {
        scenario: scenario.name.clone(),
        title: scenario.title.clone(),
        cell: cell.id(),
        change,
        reproduce: shell_line(words),
        last_version: last,
        first_version: first,
        undone_in: undone_in.map(Version::to_string),
        claims: claims.iter().filter(|claim| cited.contains(&claim.id)).cloned().collect(),
    }
}

fn rows(tracked: &[(&Cell, &Track)], releases: &[&Version]) -> Vec<TimelineRow> {
    let mut rows = BTreeMap::new();
    for (cell, track) in tracked {
        let row = rows.entry(&cell.scenario.name).or_insert_with(|| TimelineRow {
            scenario: cell.scenario.name.clone(),
            title: cell.scenario.title.clone(),
            statuses: vec![Status::Skipped; releases.len()],
        });
        for (gravest, release) in row.statuses.iter_mut().zip(releases) {
            *gravest = track.behaviour_on(release).map_or(Status::NoAnswer, status).min(*gravest);
        }
    }
    rows.into_values().collect()
}

fn status(behaviour: &Behaviour) -> Status {
    match behaviour {
        _ if behaviour.is_looser() => Status::Looser,
        Behaviour { hole: Some(_), .. } => Status::NoAnswer,
        Behaviour { skipped: Some(_), .. } => Status::Skipped,
        _ if behaviour.differences.is_empty() => Status::AsExpected,
        _ => Status::Stricter,
    }
}
