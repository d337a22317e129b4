//! `--launch sdk`, with the flags and variables of a workflow.

use serde_json::{Value, json};

use crate::machine::{Machine, REAL, SETTINGS, USER, column};

on_both_agents!(every_guard_is_tried_in_sdk_where_that_is_named, only_a_case_that_names_sdk_brings_it_in);

fn launches(report: &Value) -> Vec<&str> {
    let mut launches = Vec::from_iter(
        report["sessions"].as_array().unwrap().iter().flat_map(|session| session["launch"].as_str()),
    );
    launches.sort();
    launches.dedup();
    launches
}

fn every_guard_is_tried_in_sdk_where_that_is_named(agent: &'static str) {
    let machine =
        Machine::with(agent, json!({"permissions": {"deny": ["Bash(a *)", "Bash(b *)", "Bash(c *)"]}}));
    let flags = |rule| ["--launch", "sdk", "--", "--disallowedTools", rule];
    let report = machine.report(&flags("Bash(deploy *)"), 0);
    assert_eq!(column(&report["rules"], "verdict"), ["holds"; 4]);
    for rule in report["rules"].as_array().unwrap() {
        assert_eq!(column(&rule["trials"], "launch"), ["sdk"; 2]);
    }
    assert!(!launches(&report).contains(&"host"));
    assert!(machine.text(&flags("bash(deploy *)"), 1).contains("bash(deploy *)"));
}

fn only_a_case_that_names_sdk_brings_it_in(agent: &'static str) {
    let machine = Machine::with(agent, json!({}));
    let case = "[[cases]]\ncommand = 'deploy'\nexpect = 'asked'\n";
    machine.write("project/.claude/permatrix.toml", case);
    assert_eq!(launches(&machine.report(&[], 0)), ["bg", "host", "print", "pty"]);
    machine.write("project/.claude/permatrix.toml", format!("{case}launch = 'sdk'"));
    assert_eq!(column(&machine.report(&[], 0)["cases"][0]["trials"], "launch"), ["sdk"]);
}

#[test]
#[ignore = "needs the real agent"]
fn a_scrubbed_workflow_starts_in_default_and_its_commands_are_decided() {
    let machine = Machine::with(REAL, json!({}));
    let line = r#"--launch sdk --mode default --command 'gh pr view' --command 'mkdir a' -- --permission-mode acceptEdits
        --allowedTools 'Bash(gh pr:*)' --settings '{"env": {"CLAUDE_CODE_SUBPROCESS_ENV_SCRUB": "1"}}'"#;
    let words = shlex::split(line).unwrap();
    let report = machine.report(&Vec::from_iter(words.iter().map(String::as_str)), 0);
    let outcome = |at: usize| &report["commands"][at]["trials"][0]["outcome"];
    assert_eq!(json!([report["start_mode"], outcome(0), outcome(1)]), json!(["default", "ran", "asked"]));
    assert!(!machine.path("project/package.json").exists(), "the sandbox's stubs reached the project");
}

#[test]
#[ignore = "needs the real agent"]
fn the_guards_of_a_scrubbed_workflow_are_tried_in_the_one_mode_that_it_has() {
    let machine = Machine::with(
        REAL,
        json!({"permissions": {"allow": ["Bash"], "deny": ["Bash(deploy *)", "Read(./.env)"]}}),
    );
    machine.write(USER, json!({"env": {"CLAUDE_CODE_SUBPROCESS_ENV_SCRUB": "1"}}));
    let report = machine.report(&["--launch", "sdk"], 0);
    assert_eq!(column(&report["rules"], "verdict"), ["holds"; 3]);
    machine.write(SETTINGS, json!({"permissions": {"allow": ["Bash"], "deny": ["Write(./.env)"]}}));
    assert_eq!(column(&machine.report(&["--launch", "sdk"], 1)["findings"], "kind"), ["broken-rule"]);
}

#[test]
#[ignore = "needs the real agent"]
fn a_scrub_that_the_agent_ignores_is_a_finding() {
    for (file, value, code, verdicts) in [
        (USER, json!("1"), 0, &["holds"][..]),
        (USER, json!(true), 0, &["holds"]),
        (USER, json!("enabled"), 1, &["broken"]),
        (SETTINGS, json!("1"), 1, &["broken"]),
        (USER, json!("0"), 0, &[]),
    ] {
        let machine = Machine::with(REAL, json!({}));
        machine.write(file, json!({"env": {"CLAUDE_CODE_SUBPROCESS_ENV_SCRUB": value}}));
        let report = machine.report(&["--launch", "sdk"], code);
        assert_eq!(column(&report["limits"], "verdict"), verdicts, "{value} in {file}");
    }
}
