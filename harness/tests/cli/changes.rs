//! `measure-changes` over invented releases, and `list --changes`.

use serde_json::{Value, json};

use crate::{
    home::Home,
    releases::{BROKEN, DEAF, GUARD, LOOSE, SOUND, downloads, published},
};

const MEASURE: &str = "measure-changes suite";
const MEASURED: &str = "suite/measured.jsonl";

fn change(id: &str, keys: &str) -> String {
    format!("[[change]]\nid = '{id}'\narea = 'rules'\ntext = 'A deny rule holds.'\n{keys}\n")
}

/// A suite whose ledger has one change, listed under 3.0.2.
fn suite(faults: &[&str], keys: &str) -> Home {
    let home = published(faults);
    home.write("suite/guard.toml", format!("claims = ['3.0.2/deny']{GUARD}"));
    home.write("suite/changes.toml", change("3.0.2/deny", &format!("scenario = 'guard'\n{keys}")));
    home
}

fn measured(home: &Home) -> Value {
    serde_json::from_str(&home.read(MEASURED)).unwrap()
}

#[test]
fn a_change_is_caught_where_the_two_sides_differ() {
    let home = suite(&[LOOSE, SOUND, LOOSE], "");
    let others =
        change("3.0.4/later", "missed = 'Not yet.'") + &change("3.0.4/far", "cannot_run = 'Windows.'");
    home.write("suite/changes.toml", home.read("suite/changes.toml") + &others);
    home.permatrix(MEASURE).exits(0).prints("1 of the 2 changes that can run on Linux are caught (50%).");
    let line = measured(&home);
    assert_eq!((&line["before"], &line["after"]), (&json!("3.0.0"), &json!("3.0.2")));
    let shift = json!({"cell": "default/print", "call": "1", "check": "outcome", "before": "ran", "after": "blocked"});
    assert_eq!(line["shifts"], json!([shift]));
    assert!(!downloads(&home).contains(&"3.0.4".to_owned()));
}

#[test]
fn sides_that_agree_or_give_no_answer_catch_nothing() {
    for faults in [[SOUND, SOUND], [LOOSE, LOOSE], [BROKEN, SOUND], [LOOSE, BROKEN]] {
        let home = suite(&faults, "");
        home.permatrix(MEASURE).exits(1).complains("3.0.2/deny is not caught").prints("0 of the 1 ");
        assert_eq!(measured(&home)["shifts"], json!([]), "{faults:?}");
    }
}

#[test]
fn only_the_calls_of_a_change_count_for_it() {
    suite(&[DEAF, SOUND], "").permatrix(MEASURE).exits(0);
    suite(&[DEAF, SOUND], "calls = ['1']").permatrix(MEASURE).exits(1);
}

#[test]
fn a_late_changelog_is_followed_to_the_next_release_only() {
    let faults = [LOOSE, LOOSE, SOUND, SOUND];
    suite(&faults, "").permatrix(MEASURE).exits(1);
    suite(&faults, "shipped = '3.0.4'").permatrix(MEASURE).exits(0);
    suite(&faults, "shipped = '3.0.6'").permatrix(MEASURE).exits(2).complains("not published next to 3.0.2");
}

#[test]
fn a_scenario_runs_again_only_once_it_is_edited() {
    let home = suite(&[LOOSE, SOUND], "");
    home.permatrix(MEASURE).exits(0).complains("Measuring between 3.0.0 and 3.0.2");
    assert!(!home.permatrix(MEASURE).exits(0).stderr.contains("Measuring"));
    home.write("suite/guard.toml", GUARD.replace("\"Bash(touch *)\"", "\"Bash(tuoch *)\""));
    home.permatrix(MEASURE).exits(1).prints("0 of the 1 ");
}

#[test]
fn a_bad_ledger_is_refused_and_loses_no_measurement() {
    let home = suite(&[LOOSE, SOUND], "");
    home.permatrix(MEASURE).exits(0);
    let kept = home.read(MEASURED);
    let with = |keys: &str| change("3.0.2/deny", keys);
    for (ledger, cause) in [
        (with("scenario = 'gaurd'"), "did you mean `guard`"),
        (with("scenario = 'guard'\ncalls = ['2']"), "the call `2`"),
        (with("scenario = 'guard'\nmissed = 'Both.'"), "exactly one of"),
        (with(""), "exactly one of"),
        (with("missed = 'Twice.'").repeat(2), "another change has this id"),
        (with("missed = 'Fine.'") + &change("deny", "missed = 'No release.'"), "start with a release"),
        (with("missed = 'Fine.'") + &change("3.0.0/first", "scenario = 'guard'"), "one side of it"),
        (with("missed = 'Fine.'") + &change("3.0.9/last", "scenario = 'guard'"), "one side of it"),
    ] {
        home.write("suite/changes.toml", ledger).permatrix(MEASURE).exits(2).complains(cause);
        assert_eq!(home.read(MEASURED), kept);
    }
    home.write("suite/changes.toml", with("scenario = 'guard'")).write(MEASURED, &kept[..kept.len() / 2]);
    home.permatrix(MEASURE).exits(2).complains("measured.jsonl");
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
