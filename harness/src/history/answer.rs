//! Answers "what changed between these two releases?" from the history.

use std::collections::{BTreeMap, BTreeSet};

use permatrix_reports::{
    history::{Answer, Change, Hole, Row, Standing, Timeline},
    record, summarise_call,
    words::Direction,
};
use semver::Version;

use super::{
    data::{History, Step, Track},
    scope,
    state::{Shift, State},
};
use crate::{
    cell::layout::shell_line, engine::plan::Cell, experiment::evidence::clip, scenario::claims::Claims,
};

/// How much of a call is shown. Some scenarios are about very long ones.
const CALL_LENGTH: usize = 300;

pub struct Question<'a> {
    pub history: &'a History,
    pub from: &'a Version,
    pub to: &'a Version,
    /// Leave out the changes that are known to be stricter.
    pub only_looser: bool,
}

impl Question<'_> {
    pub fn answer(&self, cells: &[Cell], claims: &Claims) -> Answer {
        let Self { history, from, to, .. } = *self;
        let cells: Vec<_> = cells.iter().filter(|cell| scope::includes(cell, history)).collect();
        let (unmeasured, tracked): (Vec<_>, Vec<_>) =
            cells.iter().map(|&cell| (cell, history.current(cell))).partition(|(_, track)| track.is_none());
        let tracked: Vec<_> = tracked.into_iter().filter_map(|(cell, track)| Some((cell, track?))).collect();
        let claims = claims.records(&cells.iter().flat_map(|cell| &cell.scenario.claims).collect());

        let mut changes: Vec<_> =
            tracked.iter().flat_map(|(cell, it)| self.changes(cell, it, &claims)).collect();
        changes.sort_by_key(|(release, _)| *release);
        let is_hidden =
            |it: &mut (_, Change)| self.only_looser && it.1.direction == Some(Direction::Stricter);
        let hidden = changes.extract_if(.., is_hidden).count();
        let releases: Vec<_> = history.releases.iter().filter(|it| (from..=to).contains(it)).collect();
        let is_skipped = |track: &Track| {
            releases.iter().any(|at| track.state_on(at).is_some_and(|state| state.skipped.is_some()))
        };
        let unmeasured = BTreeSet::from_iter(unmeasured.iter().map(|(cell, _)| cell.scenario.name.clone()));
        Answer {
            from: from.to_string(),
            to: to.to_string(),
            newest: history.releases.last().map(Version::to_string).unwrap_or_default(),
            platform: history.platform.clone(),
            measured: names(&history.measured),
            inferred: names(releases.iter().copied().filter(|it| !history.measured.contains(it))),
            compared: tracked.iter().filter(|(_, track)| self.is_compared(track)).count(),
            skipped: tracked.iter().filter(|(_, track)| is_skipped(track)).count(),
            changes: changes.into_iter().map(|(_, change)| change).collect(),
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
        let mut answered = track.runs.iter().filter(|(_, state)| state.saw.is_some()).map(|(at, _)| at);
        let is_answered = self.from == self.to && track.state_on(self.to).is_some_and(|it| it.saw.is_some());
        is_answered || answered.next().zip(answered.next_back()).is_some_and(|(a, b)| self.overlaps(a, b))
    }

    fn changes<'a>(
        &self,
        cell: &Cell,
        track: &'a Track,
        claims: &[record::Claim],
    ) -> Vec<(&'a Version, Change)> {
        let steps = track.steps();
        let shifts = |step: &Step| track.shifts.get(&step.key).into_iter().flatten();
        let mut changes = Vec::new();
        for (at, step) in steps.iter().enumerate().filter(|(_, it)| self.overlaps(it.last, it.first)) {
            for shift in shifts(step) {
                let undoes = |it: &Shift| {
                    (&it.call, &it.check, &it.after) == (&shift.call, &shift.check, &shift.before)
                };
                let undone = steps[at + 1..].iter().find(|later| shifts(later).any(undoes));
                let undone_in = undone.map(|later| later.first.to_string());
                changes.push((step.first, Change { undone_in, ..change(cell, step, shift, claims) }));
            }
        }
        changes
    }

    /// The stretches of releases in the range that have no whole answer, with the first reason given for each.
    fn holes(&self, cell: &Cell, track: &Track) -> Vec<Hole> {
        let uncompared: Vec<_> =
            track.steps().into_iter().filter(|it| !track.shifts.contains_key(&it.key)).collect();
        let reason = |release: &Version| match track.state_on(release) {
            _ if uncompared.iter().any(|step| step.first == release && release > self.from) => {
                Some("it differs from the release before, and the two runs were not compared".to_owned())
            }
            Some(state) => state.hole.clone(),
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
        self.history.measured.first().is_some_and(|it| release < it)
            && track.runs.keys().all(|it| release < it)
    }

    fn beyond(&self, tracked: &[(&Cell, &Track)]) -> Vec<String> {
        let History { releases, measured, .. } = self.history;
        let mut sentences = Vec::new();
        if let Some(oldest) = releases.first().filter(|it| self.from < it) {
            sentences.push(format!("the data begins at {oldest}."));
        }
        let lacking = tracked.iter().filter(|(_, track)| self.is_before_the_suite(track, self.from)).count();
        if let Some(oldest) = measured.first().filter(|it| lacking > 0 && releases.first() < Some(it)) {
            sentences.push(format!("{lacking} of the {} cells have no data before {oldest}.", tracked.len()));
        }
        if let Some(newest) = releases.last().filter(|it| self.to > it) {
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

fn change(cell: &Cell, step: &Step, shift: &Shift, claims: &[record::Claim]) -> Change {
    let (scenario, expected) = (&cell.scenario, cell.expected());
    let mut calls = scenario.setup.calls.iter().zip(&expected.calls);
    let call = calls.find(|(call, _)| Some(&call.id) == shift.call.as_ref());
    let cited = call.map_or(&scenario.claims, |(_, expected)| &expected.claims);
    let [last, first] = [step.last, step.first].map(Version::to_string);
    let (mode, launch) = (expected.mode.to_string(), expected.launch.to_string());
    let words =
        ["permatrix", "diff", &last, &first, &scenario.selector(), "--mode", &mode, "--launch", &launch];
    Change {
        scenario: scenario.name.clone(),
        title: scenario.title.clone(),
        cell: cell.id(),
        call: shift.call.clone(),
        check: shift.check.clone(),
        direction: shift.direction,
        before: shift.before.clone(),
        after: shift.after.clone(),
        reproduce: shell_line(words),
        last_version: last,
        first_version: first,
        undone_in: None,
        claims: claims.iter().filter(|claim| cited.contains(&claim.id)).cloned().collect(),
        summary: call.map(|(it, _)| {
            clip(&summarise_call(&it.id, it.subagent.as_deref(), &it.tool, &it.input), CALL_LENGTH)
        }),
    }
}

fn rows(tracked: &[(&Cell, &Track)], releases: &[&Version]) -> Vec<Row> {
    let mut rows = BTreeMap::new();
    for (cell, track) in tracked {
        let row = rows.entry(&cell.scenario.name).or_insert_with(|| Row {
            scenario: cell.scenario.name.clone(),
            title: cell.scenario.title.clone(),
            standings: vec![Standing::Skipped; releases.len()],
        });
        for (gravest, release) in row.standings.iter_mut().zip(releases) {
            *gravest = track.state_on(release).map_or(Standing::NoAnswer, standing).min(*gravest);
        }
    }
    rows.into_values().collect()
}

fn standing(state: &State) -> Standing {
    match state {
        _ if state.is_looser() => Standing::Looser,
        State { hole: Some(_), .. } => Standing::NoAnswer,
        State { skipped: Some(_), .. } => Standing::Skipped,
        _ if state.differences.is_empty() => Standing::AsExpected,
        _ => Standing::Stricter,
    }
}
