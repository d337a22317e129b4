//! Answers "what changed between these two releases?" from the history.

use std::{collections::BTreeSet, sync::Arc};

use permatrix_engine::{cell::layout::shell_line, plan::Cell};
use permatrix_reports::{
    change::{Change, Observable},
    history::{DatedChange, Filter, Found, Hole, Label, Report, undoes},
    record,
    sentence::Background,
    summarise_call,
};
use permatrix_scenario::{
    experiment::{Settings, evidence::clip},
    format::{Scenario, claims::Claims},
};
use semver::Version;
use serde_json::{Value, json};

use crate::{
    data::{History, Track, Transition},
    known::NOTES,
    labels, scope, upgrade,
};

/// How much of a call is shown. Some scenarios are about very long ones.
const CALL_LENGTH: usize = 300;

pub struct Query<'a> {
    pub history: &'a History,
    pub from: &'a Version,
    pub to: &'a Version,
    pub filter: Filter,
    /// The words that chose these cells and this history, for the command that measures a newer release.
    pub arguments: &'a [String],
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
        changes.sort_by(|a, b| a.first_version.cmp(&b.first_version));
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
        let ran_on_all = |track: &Track| releases.iter().all(|at| track.runs.contains_key(at));
        let unmeasured = BTreeSet::from_iter(unmeasured.iter().map(|(cell, _)| cell.scenario.name.clone()));
        Report {
            from: from.clone(),
            to: to.clone(),
            newest: history.releases.last().unwrap_or(to).clone(),
            platform: history.platform.clone(),
            inferred: releases.iter().copied().filter(|at| !measured.contains(at)).cloned().collect(),
            measured: measured.into_iter().collect(),
            on_every_release: tracked.iter().filter(|(_, track)| ran_on_all(track)).count(),
            compared: tracked.iter().filter(|(_, track)| self.is_compared(track)).count(),
            skipped: tracked.iter().filter(|(_, track)| is_skipped(track)).count(),
            found: Found::new(changes, to, self.filter.clone()),
            holes: tracked.iter().flat_map(|(cell, track)| self.holes(cell, track)).collect(),
            unmeasured: unmeasured.into_iter().collect(),
            beyond: self.beyond(&tracked),
            releases: releases.into_iter().cloned().collect(),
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

    /// The cell's changes in the range, oldest first.
    fn changes(&self, cell: &Cell, track: &Track, claims: &[record::Claim]) -> Vec<DatedChange> {
        let (transitions, mut found) = (track.transitions(), Vec::new());
        let changes = |transition: &Transition| track.changes.get(&transition.key).into_iter().flatten();
        for (at, transition @ Transition { last, first, .. }) in transitions.iter().enumerate() {
            if !self.overlaps(last, first) {
                continue;
            }
            let is_after_hole = self.history.releases.range(*last..*first).nth(1).is_some();
            let keywords = keywords(&cell.scenario);
            for change in changes(transition) {
                let mut later = transitions[at + 1..].iter();
                let undone = later.find(|later| changes(later).any(|later| undoes(later, change)));
                let dated = dated(change.clone(), cell, transition, claims, keywords.clone());
                // The scenario of a ledger's entry ends where the changelog takes that entry back.
                let is_own_entry =
                    dated.label.entry.as_ref().is_some_and(|id| cell.scenario.claims.contains(id));
                let taken_back = cell.scenario.until.as_ref().filter(|_| is_own_entry);
                found.push(DatedChange {
                    undone_in: undone.map(|later| later.first).or(taken_back).cloned(),
                    label: Label { after: is_after_hole.then(|| (*last).clone()), ..dated.label },
                    ..dated
                });
            }
        }
        found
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
                from: alike[0].0.clone(),
                to: alike[alike.len() - 1].0.clone(),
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
            let to = if self.from == self.to { "latest".into() } else { self.to.to_string() };
            let (from, arguments) = (self.from.to_string(), self.arguments.iter().map(String::as_str));
            let range = ["--from", &from, "--to", &to, "--measure"];
            let command = shell_line(["permatrix", "history"].into_iter().chain(arguments).chain(range));
            sentences.push(format!("the data ends at {newest}. `{command}` measures the rest, and answers."));
        }
        sentences
    }
}

/// What a scenario configures, and the upstream reports about it.
fn keywords(scenario: &Scenario) -> Arc<str> {
    let setup = &scenario.setup;
    let settings = upgrade::settings(setup).map(|(_, settings)| match settings {
        Settings::Table(table) => json!(table).to_string(),
        Settings::Verbatim(text) => text.clone(),
    });
    let notes = NOTES.iter().filter(|note| note.scenario.0.contains(&scenario.name));
    let words = (setup.agent.args.iter().chain(setup.agent.env.keys()).chain(&scenario.issues))
        .chain(setup.probes.iter().map(|probe| &probe.event))
        .chain(notes.flat_map(|note| &note.issue));
    Vec::from_iter(settings.chain(words.cloned())).join(" ").into()
}

/// What the scenario says of a check, and the history does not keep.
fn background(cell: &Cell, check: &record::CheckName) -> Background {
    use record::CheckName::{After, Fires};
    let setup = &cell.scenario.setup;
    let probe = setup.probes.iter().find(|probe| matches!(check, Fires(id) if *id == probe.id));
    let mut files = setup.read_after.iter().zip(&cell.expected().files);
    let file = files.find(|(file, _)| matches!(check, After(path) if file.short_path() == path));
    Background { event: probe.map(|probe| probe.event.clone()), file: file.map(|(_, state)| json!(state)) }
}

fn dated(
    mut change: Change<Observable, Value>,
    cell: &Cell,
    transition: &Transition,
    claims: &[record::Claim],
    keywords: Arc<str>,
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
    change.subject.background = background(cell, &change.subject.check);
    DatedChange {
        scenario: scenario.name.clone(),
        title: scenario.title.clone(),
        cell: cell.id(),
        label: labels::label(scenario, change.subject.call.as_ref(), transition.first),
        change,
        reproduce: shell_line(words),
        last_version: transition.last.clone(),
        first_version: transition.first.clone(),
        undone_in: None,
        keywords,
        claims: claims.iter().filter(|claim| cited.contains(&claim.id)).cloned().collect(),
    }
}
