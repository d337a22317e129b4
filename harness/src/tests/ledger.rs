//! Tests that keep the built-in ledger, its measurements, `known.toml` and the manual in step.

use std::fs;

use permatrix_reports::record::CheckName;

use super::manual::{built_in, root};
use crate::{
    changes::{
        measurement,
        recall::{Recall, Status},
    },
    engine::plan::{Selection, plan},
    experiment::expected::Expected,
    scenario::ledger,
};

#[test]
fn each_change_with_a_scenario_is_caught_and_the_manual_has_the_figure() {
    let (ledger, measured) = (ledger::built_in().unwrap(), measurement::built_in().unwrap());
    let recall = Recall::of(&ledger, &measured, &plan(&built_in().1, &Selection::default()));
    let rows = ledger.iter().zip(&recall.changes);
    let wrong =
        rows.filter(|(change, row)| change.test().is_some() != matches!(row.status, Status::Caught { .. }));
    let help = "run `permatrix measure-changes ./scenarios`";
    assert_eq!(wrong.map(|(_, row)| row.id).collect::<Vec<_>>(), [""; 0], "{help}");
    for page in ["README.md", "docs/changes.md"] {
        let text = fs::read_to_string(root().join(page)).unwrap();
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(text.contains(&recall.total.sentence()), "{page} must say: {}", recall.total.sentence());
    }
}

#[test]
fn each_scenario_below_changes_cites_the_change_that_names_it() {
    let ledger = ledger::built_in().unwrap();
    for scenario in built_in().1.iter().filter(|scenario| scenario.name.starts_with("changes/")) {
        let names_it =
            |change: &&ledger::Change| change.test().is_some_and(|it| it.scenario == scenario.name);
        let change =
            ledger.iter().find(names_it).unwrap_or_else(|| panic!("no change for {}", scenario.name));
        assert!(scenario.claims.contains(&change.id), "{}", scenario.name);
    }
}

#[test]
fn the_old_outcomes_of_a_change_are_known_differences() {
    let (_, scenarios, known) = built_in();
    let mut checked = 0;
    for (id, measured) in measurement::built_in().unwrap() {
        let scenario = scenarios.iter().find(|scenario| scenario.name == format!("changes/{id}"));
        // A release on which the scenario is skipped has no differences.
        let applies = |cell: &Expected| cell.since.as_ref().is_none_or(|since| *since <= measured.before);
        let Some(scenario) = scenario.filter(|scenario| scenario.cells.iter().all(applies)) else { continue };
        for shift in measured.shifts.iter().filter(|shift| shift.check == CheckName::Outcome) {
            let mut entries = known.iter().filter(|it| it.scenario == scenario.name && it.call == shift.call);
            let is_known = entries.any(|it| it.seen == shift.before && it.holds_for(&measured.before));
            assert!(is_known, "{id}: {shift:?}");
            checked += 1;
        }
    }
    assert!(checked > 0);
}
