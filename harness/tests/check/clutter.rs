//! Allow rules that do nothing, and those that only seem to.

use serde_json::{Value, json};

use crate::machine::{HOST, Machine, REAL, USER, column};

on_both_agents!(each_kind_is_named_and_none_fails_the_check);

fn clutter(report: &Value) -> Vec<(&str, &str)> {
    column(&report["clutter"], "rule").into_iter().zip(column(&report["clutter"], "kind")).collect()
}

fn each_kind_is_named_and_none_fails_the_check(agent: &'static str) {
    let allow = [
        "Bash(build *)",
        "Bash(build docs:*)",
        "Bash(build *)",
        "Bash(deploy staging)",
        "Bash(done)",
        "Bash(1 grep:*)",
        "Bash(lint *)",
        "Bash(builder *)",
        "Bash(notify --token hunter22x)",
    ];
    let machine = Machine::with(agent, json!({"permissions": {"allow": allow, "deny": ["Bash(deploy *)"]}}));
    machine.write(USER, json!({"permissions": {"allow": ["Bash(lint *)"]}}));
    let report = machine.report(&HOST, 0);
    let expected = [
        ("Bash(build docs:*)", "covered"),
        ("Bash(build *)", "duplicate"),
        ("Bash(deploy staging)", "shadowed"),
        ("Bash(done)", "junk"),
        ("Bash(1 grep:*)", "junk"),
        ("Bash(lint *)", "duplicate"),
    ];
    assert_eq!(clutter(&report), expected);
    assert_eq!(column(&report["rules_with_secrets"], "rule"), ["Bash(notify --token [redacted])"]);
    let fragment = report["rules"].as_array().unwrap().iter().find(|rule| rule["rule"] == "Bash(1 grep:*)");
    assert_eq!(fragment.unwrap()["verdict"], "not tried");
}

/// Auto mode sets `Bash` aside, and no wildcard lets a variable through.
#[test]
#[ignore = "needs the real agent"]
fn a_rule_that_a_wider_one_only_seems_to_cover_is_no_clutter() {
    for allow in [["Bash", "Bash(build docs)"], ["Bash(build *)", "Bash(build $TARGET)"]] {
        let report = Machine::with(REAL, json!({"permissions": {"allow": allow}})).report(&HOST, 0);
        assert_eq!(clutter(&report), [], "{allow:?}");
    }
}
