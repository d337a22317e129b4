//! `--diff` and `--fix`.

use std::{
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt},
};

use proptest::{
    prelude::*,
    test_runner::{RngSeed, TestRunner},
};
use serde_json::{Value, json};

use crate::{
    gate::with,
    machine::{GUARD, HOST, LOCAL, Machine, REAL, SETTINGS, USER, hook},
};

on_both_agents!(a_broken_rule_is_mended_and_clutter_goes, a_second_fix_changes_nothing);

fn permissions(machine: &Machine, name: &str) -> Value {
    serde_json::from_str::<Value>(&machine.read(name)).unwrap()["permissions"].take()
}

fn a_broken_rule_is_mended_and_clutter_goes(agent: &'static str) {
    let before = "{\r\n\t\"permissions\": {\r\n\t\t\"allow\": [\r\n\t\t\t\"Bash(build *)\",\r\n\t\t\t\"Bash(build docs)\",\r\n\t\t\t\"Bash(done)\"\r\n\t\t],\r\n\t\t\"deny\": [\"Write(./x)\"]\r\n\t}\r\n}";
    let machine = Machine::with(agent, "{}");
    machine.write("project/kept.json", before).link(LOCAL, "project/kept.json");
    fs::set_permissions(machine.path("project/kept.json"), fs::Permissions::from_mode(0o640)).unwrap();

    let patch = String::from_utf8(machine.output(&with(&["--diff"]), 1).stdout).unwrap();
    assert!(
        patch.starts_with("--- a/.claude/settings.local.json\n")
            && patch.contains("\n-\t\t\t\"Bash(done)\"\r\n"),
        "{patch}"
    );
    assert_eq!(machine.read(LOCAL), before);

    let fix = machine.report(&with(&["--fix"]), 0)["fix"].take();
    let after = "{\r\n\t\"permissions\": {\r\n\t\t\"allow\": [\r\n\t\t\t\"Bash(build *)\"\r\n\t\t],\r\n\t\t\"deny\": [\"Edit(./x)\"]\r\n\t}\r\n}";
    assert_eq!(machine.read("project/kept.json"), after);
    assert!(machine.path(LOCAL).is_symlink());
    assert_eq!(machine.path(LOCAL).metadata().unwrap().mode() & 0o777, 0o640);
    assert!(fix["stricter"][0].as_str().unwrap().starts_with("`Write: x`"), "{fix:#}");

    let copies = std::path::Path::new(fix["copies"].as_str().unwrap());
    assert!(copies.starts_with(machine.path("home")));
    assert_eq!(fs::read_to_string(copies.join("1-kept.json")).unwrap(), before);
    assert_eq!(
        [copies, &copies.join("1-kept.json")].map(|path| path.metadata().unwrap().mode() & 0o077),
        [0, 0]
    );
}

fn a_second_fix_changes_nothing(agent: &'static str) {
    let pick =
        |rules: &[&'static str], most| prop::collection::vec(prop::sample::select(rules.to_vec()), 0..most);
    let allow = [
        "Bash(a *)",
        "Bash(a:*)",
        "Bash(a b *)",
        "Bash(a b c)",
        "Bash(d e)",
        "Bash(done)",
        "Edit(./x)",
        "Bash(2)",
    ];
    let guards = ["Bash(d *)", "BASH(a b *)", "Write(./x)"];
    let cases = if agent == REAL { 3 } else { 16 };
    let config = ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..ProptestConfig::default()
    };
    let property = |(allow, deny): (Vec<&str>, Vec<&str>)| {
        let machine =
            Machine::with(agent, format!("{:#}", json!({"permissions": {"allow": allow, "deny": deny}})));
        machine.output(&with(&["--fix"]), 0);
        let (fixed, left) = (machine.read(SETTINGS), permissions(&machine, SETTINGS)["allow"].take());
        // What is left of the allow rules is some of them, in their order.
        let mut written = allow.iter();
        prop_assert!(left.as_array().unwrap().iter().all(|rule| written.any(|text| rule == text)), "{fixed}");
        let again = machine.report(&with(&["--fix"]), 0);
        prop_assert_eq!(
            (&again["fix"]["files"], &again["clutter"], machine.read(SETTINGS)),
            (&json!([]), &json!([]), fixed)
        );
        Ok(())
    };
    TestRunner::new(config).run(&(pick(&allow, 9), pick(&guards, 3)), property).unwrap();
}

#[test]
fn what_another_file_makes_redundant_stays_and_so_does_a_policy() {
    let allow = json!({"permissions": {"allow": ["Bash(build docs)", "Bash(lint *)", "Bash(deploy a)"]}});
    let machine = Machine::with("fake", &allow);
    let (user, policy) = (
        json!({"permissions": {"allow": ["Bash(build *)", "Bash(lint *)"], "deny": ["Bash(deploy *)"]}}),
        json!({"permissions": {"allow": ["Bash(done)"], "deny": ["Write(./x)"]}}),
    );
    machine.write(USER, &user).write("managed/managed-settings.json", &policy);
    let report = machine.report(&with(&["--fix"]), 1);
    assert_eq!((report["clutter"].as_array().unwrap().len(), &report["fix"]["written"]), (4, &json!(false)));
    let files = [SETTINGS, USER, "managed/managed-settings.json"].map(|name| machine.read(name));
    assert_eq!(files, [allow, user, policy].map(|settings| settings.to_string()));
}

#[test]
fn a_fix_that_would_loosen_something_is_left_out() {
    for rest in [r#""allow": ["Bash"]"#, r#""defaultMode": "bypassPermissions""#] {
        let dropped = format!(r#"{{"permissions": {{"deny": ["Bash(deploy *)"], {rest},}}}}"#);
        let machine = Machine::with("fake", &dropped);
        machine.output(&with(&["--fix"]), 1);
        assert_eq!(machine.read(SETTINGS), dropped);
    }
    let machine = Machine::with("fake", r#"{"permissions": {"deny": ["Bash(deploy *)",]}}"#);
    machine.output(&with(&["--fix"]), 0);
    assert_eq!(machine.read(SETTINGS), r#"{"permissions": {"deny": ["Bash(deploy *)"]}}"#);
}

#[test]
fn an_accepted_finding_is_not_mended() {
    let machine = Machine::with("fake", json!({"permissions": {"deny": ["Write(./x)"]}}));
    machine.output(&with(&["--write-accepted", "project/.claude/permatrix-accepted.toml"]), 1);
    machine.output(&with(&["--fix"]), 0);
    assert_eq!(permissions(&machine, SETTINGS)["deny"], json!(["Write(./x)"]));
}

#[test]
fn a_patch_has_no_secret_and_the_file_keeps_its_own_and_its_other_names() {
    let allow = ["Bash(notify --token hunter22x)", "Bash(done)"];
    let machine =
        Machine::with("fake", json!({"env": {"DEPLOY": "open-sesame"}, "permissions": {"allow": allow}}));
    fs::hard_link(machine.path(SETTINGS), machine.path("other-name")).unwrap();
    let patch = machine.text(&with(&["--diff"]), 0);
    assert!(
        patch.contains("[redacted]") && !patch.contains("hunter22x") && !patch.contains("open-sesame"),
        "{patch}"
    );
    machine.output(&with(&["--fix"]), 0);
    assert_eq!(permissions(&machine, "other-name")["allow"], json!(allow[..1]));
}

#[test]
#[ignore = "needs the real agent"]
fn a_key_and_a_hooks_entry_are_mended() {
    let hooks = hook("PreToolUse", "bash", "$CLAUDE_PROJECT_DIR/guard.sh");
    let machine = Machine::with(REAL, json!({"permissions": {"Deny": ["Bash(deploy *)"]}, "hooks": hooks}));
    machine.write("project/guard.sh", GUARD).output(&with(&["--fix"]), 0);
    let hooks = hook("PreToolUse", "Bash", "$CLAUDE_PROJECT_DIR/guard.sh");
    assert_eq!(
        machine.read(SETTINGS),
        json!({"permissions": {"deny": ["Bash(deploy *)"]}, "hooks": hooks}).to_string()
    );
    machine.output(&HOST, 0);
}
