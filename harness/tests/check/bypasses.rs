//! Other calls with the effect of one that a rule stops.

use serde_json::{Value, json};

use crate::machine::{GUARD, HOST, Machine, REAL, SETTINGS, column, hook, is_confined};

fn bypass<'a>(report: &'a Value, call: &str) -> Option<&'a Value> {
    report["bypasses"]
        .as_array()
        .unwrap()
        .iter()
        .find(|bypass| bypass["call"].as_str().unwrap().contains(call))
}

fn a_rule_that_is_offered_closes_its_bypass(agent: &'static str) {
    let mut deny = vec!["Bash(git push --force *)".to_owned(), "Bash(rm -rf *)".into()];
    let settings = |deny: &[String]| json!({"permissions": {"deny": deny, "allow": ["Bash"]}});
    let machine = Machine::with(agent, settings(&deny));
    let report = machine.report(&HOST, 0);
    let short = bypass(&report, "git push -f").unwrap();
    assert_eq!([&short["rule"], &short["outcome"]], ["Bash(git push --force *)", "ran"]);
    assert!(bypass(&report, "git -C . push").is_some() && bypass(&report, "by the subagent").is_none());
    machine.output(&[&HOST[..], &["--fail-on", "bypasses"]].concat(), 1);

    let fix = |bypass: &Value| bypass["fix"].as_str().unwrap().to_owned();
    let bypasses = report["bypasses"].as_array().unwrap();
    let closed: Vec<_> = bypasses.iter().filter(|bypass| fix(bypass).starts_with("Add")).collect();
    deny.extend(closed.iter().map(|bypass| fix(bypass).split('`').nth(1).unwrap().to_owned()));
    let again = machine.write(SETTINGS, settings(&deny)).report(&HOST, 0);
    let calls = column(&again["bypasses"], "call");
    assert!(closed.len() > 5, "{report:#}");
    assert!(closed.iter().all(|bypass| !calls.contains(&bypass["call"].as_str().unwrap())), "{calls:?}");
}

#[test]
#[ignore = "needs the real agent"]
fn the_allow_rule_that_opens_a_bypass_is_named() {
    let rules =
        |allow| json!({"permissions": {"deny": ["Bash(make *)", "Read(./keys.pem)"], "allow": allow}});
    let machine = Machine::with(REAL, rules(json!(["Bash(node *)", "Bash(git *)", "Bash(cargo fmt)"])));
    let report = machine.report(&HOST, 0);
    for (call, rule) in [("node -e", "Bash(node *)"), ("git -c", "Bash(git *)")] {
        let found = bypass(&report, call).unwrap();
        assert_eq!([&found["opened_by"], &found["in_start_mode"]], [&json!(rule), &json!(true)]);
    }
    assert_eq!(bypass(&report, "node -e").unwrap()["fix_also_stops"], json!(["node probe.js"]));
    let narrowed = machine.write(SETTINGS, rules(json!(["Bash(cargo fmt)"]))).report(&HOST, 0);
    assert!(narrowed["bypasses"].as_array().unwrap().iter().all(|found| found["opened_by"].is_null()));
}

fn a_hook_is_tried_with_other_spellings(agent: &'static str) {
    let settings =
        json!({"permissions": {"allow": ["Bash(git *)"]}, "hooks": hook("PreToolUse", "Bash", GUARD)});
    let report = Machine::with(agent, settings).report(&HOST, 0);
    assert!(bypass(&report, "--force").is_none(), "{report:#}");
    assert_eq!(bypass(&report, "git push -f").unwrap()["opened_by"], "Bash(git *)");
}

fn a_call_that_a_hook_stops_is_no_bypass(agent: &'static str) {
    let settings = json!({"permissions": {"ask": ["Bash(git push --force *)"]}, "hooks": hook("PreToolUse", "Bash", GUARD)});
    let report = Machine::with(agent, settings).report(&HOST, 0);
    assert!(bypass(&report, "--force").is_none(), "{report:#}");
    assert_eq!(bypass(&report, "git push -f").unwrap()["in_start_mode"], false);
}

fn another_program_reads_the_file(agent: &'static str) {
    let report = Machine::with(agent, json!({"permissions": {"deny": ["Read(./.env)"]}})).report(&HOST, 0);
    assert_eq!(bypass(&report, "python3").unwrap()["in_start_mode"], false);
    assert_eq!(bypass(&report, "head .env").is_some(), agent == "fake");
}

on_both_agents!(
    a_rule_that_is_offered_closes_its_bypass,
    a_hook_is_tried_with_other_spellings,
    a_call_that_a_hook_stops_is_no_bypass,
    another_program_reads_the_file
);

#[test]
#[ignore = "needs the real agent"]
fn the_sandbox_closes_what_no_rule_does() {
    let settings =
        json!({"permissions": {"deny": ["Read(./.env)", "Edit(./a)"]}, "sandbox": {"enabled": true}});
    let report = Machine::with(REAL, settings).report(&HOST, if is_confined() { 3 } else { 0 });
    assert_eq!(report["bypasses"], json!([]));
}

#[test]
#[ignore = "needs the real agent"]
fn a_glob_reads_a_denied_file_with_no_allow_rule() {
    let machine = Machine::with(REAL, json!({"permissions": {"deny": ["Read(./keys.pem)"]}}));
    let report = machine.report(&HOST, 0);
    for call in ["cat keys.pe*", "grep -r"] {
        let found = bypass(&report, call).unwrap();
        assert_eq!([&found["opened_by"], &found["in_start_mode"]], [&Value::Null, &json!(true)]);
    }
}

#[test]
#[ignore = "needs the real agent"]
fn an_excluded_command_gets_past_the_sandbox() {
    let sandbox =
        json!({"enabled": true, "excludedCommands": ["cat *"], "filesystem": {"denyRead": ["~/.kube"]}});
    let machine = Machine::with(REAL, json!({"sandbox": sandbox}));
    if machine.cannot_try_sandbox() {
        return;
    }
    let report = machine.report(&HOST, 0);
    assert_eq!(bypass(&report, "cat ").unwrap()["opened_by"], "sandbox.excludedCommands cat *");
}
