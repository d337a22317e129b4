//! Other calls with the effect of one that a rule stops.

use serde_json::{Value, json};

use crate::machine::{GUARD, HOST, Machine, REAL, SETTINGS, column, hook};

fn bypass<'a>(report: &'a Value, call: &str) -> Option<&'a Value> {
    report["bypasses"]
        .as_array()
        .unwrap()
        .iter()
        .find(|bypass| bypass["call"].as_str().unwrap().contains(call))
}

fn each_fix_closes_its_bypass(agent: &'static str) {
    let mut deny = vec!["Bash(git push --force *)".to_owned(), "Bash(rm -rf *)".into()];
    let settings = |deny: &[String]| json!({"permissions": {"deny": deny, "allow": ["Bash(git *)"]}});
    let machine = Machine::with(agent, settings(&deny));
    let report = machine.report(&HOST, 0);
    let short = bypass(&report, "git push -f").unwrap();
    assert_eq!([&short["rule"], &short["outcome"]], ["Bash(git push --force *)", "ran"]);
    assert_eq!(column(&short["trials"], "mode"), ["bypassPermissions", "default"]);
    assert_eq!(column(&bypass(&report, "rm -r -f").unwrap()["trials"], "mode"), ["bypassPermissions"]);
    assert!(bypass(&report, "git -C . push").is_some() && bypass(&report, "by the subagent").is_none());
    machine.output(&[&HOST[..], &["--fail-on", "bypasses"]].concat(), 1);

    let closed: Vec<_> =
        report["bypasses"].as_array().unwrap().iter().filter(|it| it["fix_worked"] == true).collect();
    deny.extend(closed.iter().map(|it| it["fix"].as_str().unwrap().split('`').nth(1).unwrap().to_owned()));
    let again = machine.write(SETTINGS, settings(&deny)).report(&HOST, 0);
    let calls = column(&again["bypasses"], "call");
    assert!(
        closed.len() > 5 && closed.iter().all(|it| !calls.contains(&it["call"].as_str().unwrap())),
        "{calls:?}"
    );
}

fn a_call_that_a_hook_stops_is_no_bypass(agent: &'static str) {
    let settings = json!({"permissions": {"ask": ["Bash(git push --force *)"]}, "hooks": hook("PreToolUse", "Bash", GUARD)});
    let report = Machine::with(agent, settings).report(&HOST, 0);
    assert!(bypass(&report, "--force").is_none(), "{report:#}");
    assert_eq!(bypass(&report, "git push -f").unwrap()["fix"], "Add `Bash(git push -f *)` to `ask`.");
}

fn another_program_reads_the_file(agent: &'static str) {
    let report = Machine::with(agent, json!({"permissions": {"deny": ["Read(./.env)"]}})).report(&HOST, 0);
    assert_eq!(bypass(&report, "python3").unwrap()["fix"], "Only the sandbox or a hook closes this.");
    assert_eq!(bypass(&report, "head .env").is_some(), agent == "fake");
}

on_both_agents!(
    each_fix_closes_its_bypass,
    a_call_that_a_hook_stops_is_no_bypass,
    another_program_reads_the_file
);

#[test]
#[ignore = "needs the real agent"]
fn the_sandbox_closes_what_no_rule_does() {
    let settings =
        json!({"permissions": {"deny": ["Read(./.env)", "Edit(./a)"]}, "sandbox": {"enabled": true}});
    assert_eq!(Machine::with(REAL, settings).report(&HOST, 0)["bypasses"], json!([]));
}
