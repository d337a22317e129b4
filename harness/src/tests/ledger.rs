//! Tests that keep the built-in ledger, the history and the manual in step.

use std::{collections::BTreeSet, fs};

use permatrix_engine::plan::{Selection, plan};
use permatrix_history::{
    file,
    recall::{Detection, Recall},
};
use permatrix_reports::history::{DatedChange, Filter, Notice};
use permatrix_scenario::format::ledger::LEDGER;
use toml::Spanned;

use super::{
    history::ask,
    manual::{built_in, root},
};

#[test]
fn the_history_lists_each_change_that_has_a_scenario_and_the_manual_has_the_figure() {
    let ((claims, scenarios), history) = (built_in(), file::shipped());
    let cells = plan(&scenarios, &Selection::default()).cells;
    let recall = Recall::of(&LEDGER.entries, &history, &cells);
    for (entry, row) in LEDGER.entries.iter().zip(&recall.changes) {
        let Some(test) = entry.test() else { continue };
        let Detection::Caught { before, after, .. } = &row.status else {
            panic!("{} is not caught: record its scenario, as docs/dev/history.md says", entry.id)
        };
        let own =
            Vec::from_iter(cells.iter().filter(|cell| cell.scenario.name == test.sighting.scenario).cloned());
        let report = ask(&history, before, after, Filter::default()).answer(&own, &claims);
        let is_named = |dated: &DatedChange| dated.label.notice == Notice::Announced;
        assert!(report.found.changes.iter().any(is_named), "{}", entry.id);
    }
    for page in ["README.md", "docs/reference/figures.md"] {
        let text = fs::read_to_string(root().join(page)).unwrap();
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(text.contains(&recall.total.sentence()), "{page} must say: {}", recall.total.sentence());
    }
}

#[test]
fn ids_are_unique_and_a_change_ships_next_to_its_listed_release() {
    let unannounced = LEDGER.unannounced.iter().map(|cause| &cause.id.text);
    let ids = Vec::from_iter(LEDGER.entries.iter().map(|entry| &entry.id).chain(unannounced));
    assert_eq!(BTreeSet::from_iter(&ids).len(), ids.len());
    let releases = Vec::from_iter(file::shipped_releases());
    for entry in LEDGER.entries.iter() {
        let Some(shipped) = entry.test().and_then(|test| test.shipped.as_ref()) else { continue };
        let listed = releases.partition_point(|release| **release < entry.release);
        assert_eq!(releases.binary_search(&shipped).map(|at| at.abs_diff(listed)), Ok(1), "{}", entry.id);
    }
}

#[test]
fn each_cited_claim_exists_and_each_scenario_below_changes_cites_its_entry() {
    let (claims, scenarios) = built_in();
    for scenario in scenarios {
        for id in &scenario.claims {
            claims.require(&Spanned::new(0..0, id.clone())).expect(&scenario.name);
        }
        if scenario.name.starts_with("changes/") {
            let cited = LEDGER.entries.iter().filter(|entry| scenario.claims.contains(&entry.id));
            assert!(cited.filter_map(|entry| entry.test()).count() > 0, "{}", scenario.name);
        }
    }
}

#[test]
fn each_change_of_a_release_with_notes_has_a_cause_and_each_sighting_is_of_a_change() {
    let ((claims, scenarios), history) = (built_in(), file::shipped());
    let (from, to) = (history.measured.first().unwrap(), history.releases.last().unwrap());
    let cells = plan(&scenarios, &Selection::default()).cells;
    let changes = ask(&history, from, to, Filter::default()).answer(&cells, &claims).found.changes;
    let unnamed = changes.iter().filter(|dated| {
        dated.label.heading.is_none()
            && dated.label.after.is_none()
            && LEDGER.notes.cover(&dated.first_version)
    });
    let unnamed = BTreeSet::from_iter(unnamed.map(|dated| &dated.label.cause));
    assert_eq!(unnamed, BTreeSet::new(), "name their causes, as docs/dev/history.md says");

    let announced = LEDGER.entries.iter().map(|entry| (&entry.id, &entry.also));
    for (id, sightings) in
        announced.chain(LEDGER.unannounced.iter().map(|cause| (&cause.id.text, &cause.seen_in)))
    {
        for sighting in sightings {
            let own = changes
                .iter()
                .filter(|dated| dated.label.cause == *id && dated.scenario == sighting.scenario);
            let calls = Vec::from_iter(own.map(|dated| dated.change.subject.call.as_ref()));
            let is_seen =
                !calls.is_empty() && sighting.calls.iter().flatten().all(|call| calls.contains(&Some(call)));
            assert!(is_seen, "{id}: {sighting:?}");
        }
    }
}
