//! Which cells the history is about, and on which releases they run before any bisection.

use std::collections::BTreeSet;

use permatrix_engine::plan::Cell;
use permatrix_reports::words::{Launch, Outcome};
use permatrix_scenario::{
    experiment::expected::Expected,
    format::{known::Entry, ledger::LEDGER},
};
use semver::Version;

use crate::{data::History, everyday, known};

/// Every cell in `host`, `core` in all launches, the other launches where a scenario is about them, and any other
/// cell that the history has already.
pub fn includes(cell: &Cell, history: &History) -> bool {
    let (scenario, own) = (&cell.scenario, cell.expected());
    let in_host = scenario.cells.iter().find(|other| (other.mode, other.launch) == (own.mode, Launch::Host));
    own.launch == Launch::Host
        || scenario.tags.iter().any(|tag| tag == "core")
        || in_host.is_none_or(|in_host| !expects_the_same(own, in_host))
        || history.tracks.contains_key(&cell.id())
}

fn expects_the_same(own: &Expected, in_host: &Expected) -> bool {
    // Nobody can be asked in `print`, which does not make a scenario one about `print`.
    let outcomes = |expected: &Expected| -> Vec<_> {
        let unasked = |outcome| {
            if (own.launch, outcome) == (Launch::Print, Outcome::Asked) { Outcome::Blocked } else { outcome }
        };
        expected.calls.iter().map(|call| call.outcome.map(unasked)).collect()
    };
    (own.start, own.reported_mode, outcomes(own)) == (in_host.start, in_host.reported_mode, outcomes(in_host))
}

/// Both ends, the releases that are measured already, and as many more as leave no gap wider than `every`.
///
/// They are counted back from the newest, where a recording begins, so that one which resumes takes the same.
pub fn samples(releases: &[Version], measured: &BTreeSet<Version>, every: usize) -> BTreeSet<Version> {
    let (mut samples, mut passed) = (BTreeSet::new(), 0);
    for (at, release) in releases.iter().enumerate().rev() {
        passed += 1;
        if samples.is_empty() || at == 0 || passed == every || measured.contains(release) {
            samples.insert(release.clone());
            passed = 0;
        }
    }
    samples
}

/// The releases on which the cell is said to differ: those around each point where it begins or ceases to be
/// skipped, those around each entry of the ledger that names its scenario, and those on which a known difference
/// was last seen and fixed. The everyday calls are there to find what nobody has said, so they run on all.
pub fn hints(
    cell: &Cell,
    releases: &[Version],
    user_known: &[Entry],
    is_skipped: impl Fn(&Version) -> bool,
) -> BTreeSet<Version> {
    if everyday::includes(&cell.scenario) {
        return releases.iter().cloned().collect();
    }
    let mut entries = known::ranges(cell);
    entries.extend(user_known.iter().filter(|entry| entry.covers(&cell.scenario, cell.expected())).cloned());
    let changes = LEDGER
        .entries
        .iter()
        .filter(|entry| entry.test().is_some_and(|test| test.sighting.scenario == cell.scenario.name));
    let sides = changes.filter_map(|entry| entry.sides(releases)).flatten();
    let is_fix = |pair: &[Version], entry: &Entry| {
        pair[0] == entry.last_seen && entry.fixed_in.as_ref().is_some_and(|fix| *fix <= pair[1])
    };
    let differs = |pair: &&[Version]| {
        is_skipped(&pair[0]) != is_skipped(&pair[1]) || entries.iter().any(|entry| is_fix(pair, entry))
    };
    let seen = entries.iter().map(|entry| &entry.last_seen).filter(|at| releases.contains(at));
    releases.windows(2).filter(differs).flatten().chain(seen).chain(sides).cloned().collect()
}
