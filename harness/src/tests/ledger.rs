//! Tests that keep the built-in ledger, the history and the manual in step.

use std::{collections::BTreeSet, fs};

use permatrix_engine::plan::{Selection, plan};
use permatrix_history::{
    file,
    query::Query,
    recall::{Detection, Recall},
};
use permatrix_scenario::format::ledger::LEDGER;
use toml::Spanned;

use super::manual::{built_in, root};

#[test]
fn the_history_lists_each_change_that_has_a_scenario_and_the_manual_has_the_figure() {
    let ((claims, scenarios), history) = (built_in(), file::shipped());
    let cells = plan(&scenarios, &Selection::default()).cells;
    let recall = Recall::of(&LEDGER, &history, &cells);
    for (entry, row) in LEDGER.iter().zip(&recall.changes) {
        let Some(test) = entry.test() else { continue };
        let Detection::Caught { before, after, .. } = &row.status else {
            panic!("{} is not caught: record its scenario, as docs/changes.md says", entry.id)
        };
        let own = Vec::from_iter(cells.iter().filter(|cell| cell.scenario.name == test.scenario).cloned());
        let report =
            Query { history: &history, from: before, to: after, only_looser: false }.answer(&own, &claims);
        assert!(!report.changes.is_empty(), "{}", entry.id);
    }
    for page in ["README.md", "docs/changes.md"] {
        let text = fs::read_to_string(root().join(page)).unwrap();
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(text.contains(&recall.total.sentence()), "{page} must say: {}", recall.total.sentence());
    }
}

#[test]
fn ids_are_unique_and_a_change_ships_next_to_its_listed_release() {
    assert_eq!(BTreeSet::from_iter(LEDGER.iter().map(|entry| &entry.id)).len(), LEDGER.len());
    let releases = Vec::from_iter(file::shipped_releases());
    for entry in LEDGER.iter() {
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
            let cited = LEDGER.iter().filter(|entry| scenario.claims.contains(&entry.id));
            assert!(cited.filter_map(|entry| entry.test()).count() > 0, "{}", scenario.name);
        }
    }
}
