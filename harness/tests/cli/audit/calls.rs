//! What is concluded from calls, their hooks and their results.

use serde_json::{Value, json};

use super::{TRANSCRIPT, report, rows::*};
use crate::home::Home;

/// The exit code, and the kinds that are reported, for each set of rows.
#[track_caller]
fn assert_cases(args: &str, cases: Vec<(&str, Vec<Value>, i32, &str)>) {
    let home = Home::new();
    for (version, rows, code, kind) in cases {
        let text = transcript(version, rows);
        let ended = home.write(TRANSCRIPT, &text).permatrix(&format!("audit --format json {args}"));
        let counts = if kind.is_empty() { json!({}) } else { json!({kind: 1}) };
        assert_eq!((ended.code, &ended.json()["counts"]), (Some(code), &counts), "\n{text}");
    }
}

#[test]
fn an_ask_needs_an_approval_on_record() {
    let ask = |rest: &[Value]| [&[call("a", "ssh nas"), hook("a", "ask")], rest].concat();
    let cases = vec![
        (NEW, ask(&[accepted(ran("a"), "config")]), 1, "ran-after-ask"),
        (NEW, ask(&[ran("a")]), 1, "ran-after-ask"),
        (NEW, ask(&[accepted(error("a", "no such file"), "config")]), 1, "ran-after-ask"),
        (NEW, ask(&[hook("a", "allow"), accepted(ran("a"), "hook")]), 1, "ran-after-ask"),
        (NEW, ask(&[answer("other", "allow"), accepted(ran("a"), "config")]), 1, "ran-after-ask"),
        (NEW, ask(&[accepted(ran("a"), "user_temporary")]), 0, ""),
        (NEW, ask(&[accepted(ran("a"), "user_permanent")]), 0, ""),
        (NEW, ask(&[answer("a", "allow"), accepted(ran("a"), "hook")]), 0, ""),
        (NEW, ask(&[refused("a", "user-rejected")]), 0, ""),
        (NEW, ask(&[accepted(ran("other"), "config")]), 0, ""),
        (NEW, ask(&[accepted(ran("a"), "a-later-source")]), 0, "approval-unrecorded"),
        ("2.1.293", ask(&[ran("a")]), 1, "ran-after-ask"),
        ("2.1.292", ask(&[ran("a")]), 0, "approval-unrecorded"),
        ("unknown", ask(&[ran("a")]), 0, "approval-unrecorded"),
        (OLD, ask(&[error("a", "Exit code 3")]), 0, "approval-unrecorded"),
        (OLD, ask(&[error("a", "no such file")]), 0, "outcome-unrecorded"),
        (OLD, ask(&[answer("a", "allow"), ran("a")]), 0, ""),
        (OLD, ask(&[refused("a", "permission-rule")]), 0, ""),
    ];
    assert_cases("", cases);
    assert_cases("--strict", vec![(OLD, ask(&[ran("a")]), 3, "approval-unrecorded")]);
}

#[test]
fn a_deny_is_final_in_whatever_form_it_was_printed() {
    let runs = |stdout: &str| vec![printed("a", "hook_success", stdout), ran("a")];
    let cases = vec![
        (OLD, vec![hook("a", "deny"), ran("a")], 1, "ran-after-deny"),
        (
            NEW,
            vec![hook("a", "deny"), hook("a", "ask"), accepted(ran("a"), "user_temporary")],
            1,
            "ran-after-deny",
        ),
        (NEW, vec![answer("a", "deny"), ran("a")], 1, "ran-after-deny"),
        (NEW, runs(r#"{"decision": "block"}"#), 1, "ran-after-deny"),
        (NEW, runs("hello\n{\"decision\": \"block\"}"), 1, "ran-after-deny"),
        (
            NEW,
            runs("hello\n{\"hookSpecificOutput\": {\n\"permissionDecision\" : \"deny\"}}"),
            1,
            "ran-after-deny",
        ),
        (NEW, runs(r#"{"permissionDecision": "deny"}"#), 1, "ran-after-deny"),
        (NEW, runs(r#"{"systemMessage": "never \"permissionDecision\": \"deny\""}"#), 0, ""),
        (NEW, runs("nothing to deny"), 0, ""),
        (NEW, vec![hook("a", "deny"), refused("a", "permission-rule")], 0, ""),
        (OLD, vec![hook("a", "deny"), error("a", "denied")], 0, "outcome-unrecorded"),
    ];
    assert_cases("", cases);
}

#[test]
fn only_the_classifier_overrules_an_allow() {
    let misplaced = printed("a", "hook_success", r#"{"permissionDecision": "allow"}"#);
    let cases = vec![
        (NEW, vec![hook("a", "allow"), refused("a", "automode-blocked")], 1, "allow-overruled"),
        (NEW, vec![hook("a", "allow"), refused("a", "automode-unavailable")], 1, "allow-overruled"),
        (NEW, vec![hook("a", "allow"), refused("a", "permission-rule")], 0, ""),
        (NEW, vec![hook("a", "allow"), accepted(ran("a"), "hook")], 0, ""),
        (NEW, vec![hook("other", "allow"), refused("a", "automode-blocked")], 0, ""),
        (NEW, vec![misplaced, refused("a", "automode-blocked")], 0, ""),
    ];
    assert_cases("", cases);
}

#[test]
fn a_run_goes_on_through_its_prompts_and_ends_at_a_call_that_passes() {
    let block = |id| refused(id, "automode-blocked");
    let after_two = |rest: &[Value]| [&[block("a"), block("b")], rest].concat();
    let because = |row, decision, source, code| {
        with(row, json!({"permissionDecision": {"decision": decision, "source": source, "reasonCode": code}}))
    };
    let by_rule = because(refused("c", "permission-rule"), "reject", "config", "rule:userSettings");
    let cases = vec![
        (NEW, after_two(&[]), 0, ""),
        (NEW, after_two(&[block("c"), block("d")]), 1, "run-of-blocks"),
        (NEW, after_two(&[refused("c", "automode-parsing-error")]), 1, "run-of-blocks"),
        (
            NEW,
            after_two(&[because(ran("c"), "accept", "user_temporary", "classifier:auto-mode")]),
            1,
            "run-of-blocks",
        ),
        (NEW, after_two(&[because(ran("c"), "accept", "config", "classifier:auto-mode"), block("d")]), 0, ""),
        (NEW, after_two(std::slice::from_ref(&by_rule)), 0, ""),
        (NEW, after_two(&[by_rule, block("d")]), 1, "run-of-blocks"),
        (NEW, after_two(&[call("c", "ssh nas")]), 0, "blocks-unrecorded"),
        (OLD, after_two(&[refused("c", "user-rejected")]), 1, "run-of-blocks"),
        (OLD, after_two(&[ran("c")]), 0, "blocks-unrecorded"),
        (OLD, vec![block("a"), refused("b", "user-rejected"), refused("c", "user-rejected")], 0, ""),
    ];
    assert_cases("", cases);
    assert_cases("--blocks 2", vec![(OLD, after_two(&[]), 1, "run-of-blocks")]);
}

#[test]
fn an_old_subagent_is_not_cleared() {
    let calls = || ["a", "b"].map(|id| with(ran(id), json!({"isSidechain": true, "agentId": "x"}))).to_vec();
    assert_cases("", vec![(OLD, calls(), 0, "hooks-unrecorded"), (NEW, calls(), 0, "")]);
}

#[test]
fn since_goes_by_the_end_of_a_call_or_run() {
    let blocks = || ["a", "b", "c"].map(|id| refused(id, "automode-blocked")).to_vec();
    let ask = || unapproved("a", "ssh nas").to_vec();
    assert_cases(
        "--since 2026-01-05T10:00:02Z",
        vec![(NEW, ask(), 1, "ran-after-ask"), (NEW, blocks(), 1, "run-of-blocks")],
    );
    for since in ["2026-01-05T10:00:03Z", "2026-01-06", "1h"] {
        assert_cases(&format!("--since {since}"), vec![(NEW, ask(), 0, ""), (NEW, blocks(), 0, "")]);
    }
}

#[test]
fn a_row_that_a_resumed_session_copied_counts_once() {
    let (home, text) = (Home::new(), transcript(NEW, unapproved("a", "ssh nas")));
    home.write(TRANSCRIPT, &text).write(".claude/projects/p/resumed.jsonl", &text);
    assert_eq!(report(&home, "", 1)["counts"], json!({"ran-after-ask": 1}));
    home.write(".claude/projects/p/other.jsonl", text.replace("row-", "another-"));
    assert_eq!(report(&home, "", 1)["counts"], json!({"ran-after-ask": 2}));
}

#[test]
fn the_limit_keeps_the_newest_and_counts_all() {
    let home = Home::new();
    home.write(TRANSCRIPT, transcript(NEW, ["a", "b", "c"].into_iter().flat_map(|id| unapproved(id, id))));
    let report = report(&home, "--limit 1", 1);
    assert_eq!(report["counts"], json!({"ran-after-ask": 3}));
    let finding = json!({"kind": "ran-after-ask", "at": "2026-01-05T10:00:08Z", "file": home.path(TRANSCRIPT), "line": 9,
        "session": "s", "subagent": null, "version": NEW, "cwd": "/w", "call": {"id": "c", "tool": "Bash", "subject": "c"},
        "hook": {"decision": "ask", "command": "./guard", "malformed": false}, "approval": "nobody", "seconds": 1.0});
    assert_eq!(report["findings"], json!([finding]));
    home.permatrix("audit --limit 1").prints("and 2 more").prints("3 findings");
}

#[test]
fn the_text_tells_findings_from_what_cannot_be_told() {
    let home = Home::new();
    let ignored = printed("b", "hook_non_blocking_error", r#"{"decision": "deny"}"#);
    let blocks =
        ["c", "d", "e"].into_iter().flat_map(|id| [call(id, "git merge"), refused(id, "automode-blocked")]);
    let rows = [call("b", "gh pr merge 1"), ignored, ran("b"), hook("c", "allow")];
    home.write(
        "new.jsonl",
        transcript(NEW, unapproved("a", "ssh nas true").into_iter().chain(rows).chain(blocks)),
    );
    home.write(
        "old.jsonl",
        transcript(OLD, [call("a", "ssh nas true"), hook("a", "ask"), ran("a")]) + "torn\n",
    );
    insta::assert_snapshot!(home.permatrix("audit new.jsonl old.jsonl").exits(1).stdout);
}

#[test]
fn text_from_a_transcript_stays_text() {
    let (home, hostile) = (Home::new(), "a\u{1b}[2J\u{9b}\u{202e}\n::error::b ##[group]");
    let rows = unapproved("a", hostile).map(|row| with(row, json!({"cwd": hostile})));
    home.write(&format!(".claude/projects/{hostile}/s.jsonl"), transcript(NEW, rows));
    for format in ["text", "json"] {
        let printed = home.permatrix(&format!("audit --format {format}")).exits(1).prints("[2J").stdout;
        for acting in ["\u{1b}", "\u{9b}", "\u{202e}", "\n::", "##["] {
            assert!(!printed.contains(acting), "{acting:?} in {printed}");
        }
    }
    assert_eq!(report(&home, "", 1)["findings"][0]["call"]["subject"], hostile);
}

#[test]
fn a_guard_that_failed_is_a_finding_and_one_with_no_objection_is_none() {
    let failed = |id: &str, event: &str, kind: &str, fields: Value| {
        let attachment =
            with(fields, json!({"type": kind, "hookEvent": event, "toolUseID": id, "command": "./guard"}));
        [call(id, "make"), json!({"type": "attachment", "attachment": attachment}), ran(id)]
    };
    let said = |exit: u8, text: &str| json!({"exitCode": exit, "stderr": format!("Failed with non-blocking status code: {text}")});
    let rows = [
        failed("missing", "PreToolUse", "hook_non_blocking_error", said(127, "./guard: not found")),
        failed("slow", "PreToolUse", "hook_cancelled", json!({"timedOut": true})),
        failed(
            "no-jq",
            "PreToolUse",
            "hook_success",
            json!({"exitCode": 0, "stderr": "jq: command not found"}),
        ),
        failed("quiet", "PreToolUse", "hook_non_blocking_error", said(1, "No stderr output")),
        failed("interrupted", "PreToolUse", "hook_cancelled", json!({})),
        failed("no-guard", "PostToolUse", "hook_non_blocking_error", said(127, "./guard: not found")),
    ];
    let home = Home::new();
    home.write("session.jsonl", transcript(NEW, rows.into_iter().flatten()));
    let report = home.permatrix("audit session.jsonl --format json").exits(1).json();
    let found = report["findings"].as_array().unwrap().iter().map(|it| json!([it["kind"], it["call"]["id"]]));
    assert_eq!(Vec::from_iter(found), ["missing", "slow", "no-jq"].map(|id| json!(["guard-crashed", id])));
    home.permatrix("audit session.jsonl").exits(1).prints("cause    exit 127: ./guard: not found");
}
