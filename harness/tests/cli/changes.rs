//! `list --changes`, and what the other commands say of the ledger's changes.

use crate::{home::Home, releases::GUARD};

#[test]
fn the_history_lists_a_change_that_was_soon_undone_and_one_that_brings_a_feature() {
    let home = Home::new();
    home.permatrix("history bash/redirect-in --from 2.1.232 --to 2.1.233")
        .exits(1)
        .prints("the call was blocked -> the call ran unasked");
    home.permatrix("history --from 2.1.309 --to 2.1.310 --only looser")
        .exits(1)
        .prints("monitor-without-telemetry");
}

#[test]
fn list_counts_only_what_the_selection_catches() {
    let home = Home::new();
    let status = |selection: &str| {
        let listed = home.permatrix(&format!("list --changes --format json {selection}")).exits(0).json();
        let changes = listed["changes"].as_array().unwrap();
        let caught = changes.iter().filter(|change| change["status"] == "caught").count();
        assert_eq!(listed["caught"], caught);
        changes.iter().find(|change| change["id"] == "2.1.269/tee-is-a-writer").unwrap()["status"].clone()
    };
    assert_eq!(["", "bash/tee", "rules"].map(status), ["caught", "caught", "missed"]);
    home.write("claims.toml", "").write("bash/tee.toml", GUARD);
    assert_eq!(status(&home.path("bash/tee.toml").display().to_string()), "unmeasured");
    home.permatrix("list --changes")
        .exits(0)
        .prints("caught by bash/tee")
        .prints("changes that can run on Linux");
}

#[test]
fn a_scenario_with_the_name_of_the_ledger_is_not_passed_over() {
    let home = Home::new();
    home.write("mine/changes.toml", GUARD).write("mine/other.toml", GUARD);
    home.permatrix("list ./mine").exits(0).prints("Scenarios: 2.");
    home.write("mine/claims.toml", "").write("mine/changes.toml", "change = []");
    home.permatrix("list ./mine").exits(0).prints("Scenarios: 1.");
}
