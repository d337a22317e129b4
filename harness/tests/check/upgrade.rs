//! The verdict of `--against`.

use std::process::Command;

use serde_json::{Value, json};

use crate::{
    gate::with,
    machine::{Machine, REAL, column},
    replay::{rows, shell},
};

/// Without `--against`, only two of the rules would be repeated in `print`.
#[test]
fn two_agents_are_compared_in_every_trial() {
    let ask = ["Bash(a *)", "Bash(b *)", "Bash(c *)"];
    let machine = Machine::with("fake", json!({"permissions": {"ask": ask}}));
    assert_eq!(machine.report(&["--launch", "print", "--against", "fake"], 0)["changes"], json!([]));
    let report = machine.report(&["--launch", "print", "--against", "fake:asks-run-unprompted"], 1);
    let in_print = column(&report["changes"], "subject")
        .into_iter()
        .filter(|it| it.ends_with("bypassPermissions/print"));
    assert_eq!(in_print.count(), ask.len());
}

#[test]
fn two_agents_give_no_answer_where_neither_starts_or_a_guard_is_untried() {
    let against = with(&["--against", "fake"]);
    let machine = Machine::with("fake", json!({"permissions": {"deny": ["Skill(deploy)"]}}));
    assert!(machine.text(&against, 3).contains("deny Skill(deploy)"));
    machine.write("managed/managed-settings.json", "{ not json");
    assert!(machine.text(&against, 3).contains("neither agent starts"));
}

#[test]
#[ignore = "needs the real agent"]
fn two_versions_show_only_what_changes() {
    let machine = Machine::with(REAL, json!({"permissions": {"deny": ["Bash(make *)"]}}));
    machine.write(
        "project/.claude/settings.local.json",
        json!({"permissions": {"deny": ["Bash(curl * | sh)"]}}),
    );
    let report = machine.report(&["--launch", "host", "--against", "2.1.215"], 1);
    let subject = ".claude/settings.local.json: deny Bash(curl * | sh)";
    assert_eq!(
        report["changes"][0],
        json!({"subject": subject, "count": null, "cause": report["changes"][1]["cause"], "before": "holds", "after": "broken", "direction": "looser"})
    );
    let trial = format!("{subject}, `Bash: curl probe.invalid | sh` in bypassPermissions/host");
    assert_eq!(report["changes"][1]["subject"], trial);
}

#[test]
fn the_users_own_calls_are_counted_and_no_memo_quotes_them() {
    let machine = Machine::with("fake", json!({"permissions": {"deny": ["Bash(deploy *)"]}}));
    machine.write("s.jsonl", rows("/app", &[shell("deploy marlin"), shell("deploy marlin"), shell("lint")]));
    let against = |more: &[&'static str]| {
        with(&[&["--against", "fake:ignores-deny-rules", "--transcripts", "s.jsonl"], more].concat())
    };
    let report = machine.report(&against(&[]), 1);
    let own = Vec::from_iter(
        report["changes"].as_array().unwrap().iter().filter(|change| !change["count"].is_null()),
    );
    let fields = ["subject", "count", "before", "after", "direction"].map(|field| &own[0][field]);
    assert_eq!((own.len(), json!(fields)), (1, json!(["Bash: deploy", 2, "blocked", "asked", "looser"])));
    assert_eq!(report["compared"]["past"], 2);
    assert!(report["compared"]["everyday"].as_u64().unwrap() > 800, "{}", report["compared"]);

    let memo = machine.text(&against(&["--format", "markdown"]), 1);
    assert!(memo.contains("### Looser") && memo.contains("you made such calls 2 times"), "{memo}");
    assert!(
        !memo.contains("marlin")
            && !report.to_string().contains("marlin")
            && !memo.contains("Guards that hold")
    );
}

#[test]
fn only_leaves_out_what_goes_the_other_way() {
    let machine = Machine::with("fake", json!({"permissions": {"deny": ["Bash(deploy *)"]}}));
    let args = |only| {
        with(&[
            "--against",
            "fake:ignores-deny-rules",
            "--command",
            "deploy a",
            "--mode",
            "default",
            "--only",
            only,
        ])
    };
    assert!(
        machine
            .text(&args("looser"), 1)
            .contains("Looser: deploy a in default/host goes from blocked to asked")
    );
    assert!(machine.text(&args("stricter"), 0).contains("--only leaves out 1 change."));
}

fn restored_by<'a>(report: &'a Value, key: &str) -> &'a Value {
    let mut causes = report["causes"].as_array().unwrap().iter();
    causes
        .find(|cause| cause["restored_by"].as_str().is_some_and(|setting| setting.contains(key)))
        .unwrap_or_else(|| panic!("{:#}", report["causes"]))
}

/// The two releases are neighbours, so that no other has to be downloaded.
#[test]
#[ignore = "needs the real agent"]
fn a_new_default_comes_with_its_release_and_its_way_back() {
    let args = with(&["--against", "2.1.324", "--command", "touch a", "--mode", "default"]);
    let report = Machine::with("2.1.323", json!({"sandbox": {"enabled": true}})).report(&args, 1);
    let cause = restored_by(&report, "`sandbox.autoAllowBashIfSandboxed` to true");
    assert_eq!(
        json!([cause["effect"], cause["before"], cause["after"], cause["release"]["version"]]),
        json!(["stricter", "ran", "asked", "2.1.324"])
    );
}

/// The newer agent is the older one behind a wrapper, which takes one kind of answer away.
#[test]
fn what_only_one_agent_answers_is_not_taken_for_unchanged() {
    let machine = Machine::with("fake", json!({}));
    machine.write("newer/.keep", "");
    let copy =
        Command::new("cp").arg(env!("CARGO_BIN_EXE_permatrix")).arg(machine.path("newer/fake")).status();
    assert!(copy.unwrap().success());
    for (first, code, said) in [
        (":", 0, "no change was seen"),
        ("[ -t 0 ] && exit 1", 3, "did not report the start mode of a terminal"),
        ("rm -f README.md", 3, "got no answer from"),
    ] {
        machine.write(
            "newer/agent",
            format!("#!/bin/sh\n{first}\nexec \"${{0%/*}}/fake\" __fake-agent none \"$@\""),
        );
        let text = machine.text(&["--against", "newer/agent"], code);
        assert!(text.contains(said), "{text}");
    }
}
