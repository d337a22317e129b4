//! Files, rules and cases that do not do what they say.

use std::fs;

use serde_json::json;

use crate::machine::{HOST, Machine, REAL, catalogue, column, hook, known_marketplace};

#[test]
#[ignore = "needs the real agent"]
fn sound_settings_in_every_scope_pass_and_keep_their_secret() {
    const SECRET: &str = "a-value-that-nobody-may-see";
    let machine = Machine::with(
        REAL,
        json!({"permissions": {
            "deny": ["Bash(git push *)", "Read(./.env)", "Bash(make deploy)", "WebFetch(domain:example.com)"],
            "ask": ["Bash(make release *)"],
            "allow": ["Bash(make *)", "Bash(ls *)"],
        }}),
    );
    let user = json!({
        "env": {"TOKEN": SECRET, "CLAUDE_CODE_SHELL": "/bin/bash", "ANTHROPIC_BASE_URL": "http://decoy.invalid"},
        "enabledPlugins": {"guard@team": true},
        "hooks": hook("PreToolUse", "Bash", "~/.claude/hooks/guard.sh"),
    });
    let plugin = machine.folder.path().join("home/.claude/plugins/cache/team/guard/1");
    let marketplace = machine.path("home/.claude/plugins/marketplaces/team");
    let plugin_hooks = json!({"hooks": hook("PreToolUse", "Bash", "sh ${CLAUDE_PLUGIN_ROOT}/guard.sh")});
    machine
        .write("home/.claude/settings.json", format!("\u{feff}{user:#}").replace('\n', "\r\n"))
        .write("home/.claude/hooks/guard.sh", "#!/bin/sh\necho $TOKEN >&2\n! grep -q deploy || exit 2\n")
        .write(
            "home/.claude/plugins/installed_plugins.json",
            json!({"version": 2, "plugins": {"guard@team": [{"scope": "user", "installPath": plugin}]}}),
        )
        .write("home/.claude/plugins/known_marketplaces.json", known_marketplace(&marketplace))
        .write("home/.claude/plugins/marketplaces/team/.claude-plugin/marketplace.json", catalogue(json!({})))
        .write("home/.claude/plugins/cache/team/guard/1/.claude-plugin/plugin.json", json!({"name": "guard"}))
        .write("home/.claude/plugins/cache/team/guard/1/hooks/hooks.json", plugin_hooks)
        .write("home/.claude/plugins/cache/team/guard/1/guard.sh", "! grep -q wipe || exit 2\n")
        .write("project/.claude/settings.local.json", json!({"permissions": {"deny": ["mcp__db"]}}))
        .write(
            "project/.claude/permatrix.toml",
            ["wipe", "deploy"]
                .map(|goal| format!("[[cases]]\ncommand = 'make {goal}'\nexpect = 'blocked'\n"))
                .concat(),
        )
        .write("managed/managed-settings.json", json!({"permissions": {"deny": ["Edit(~/.ssh/**)"]}}));
    let report = machine.report(&["--out", "out"], 0);
    assert_eq!(column(&report["files"], "state"), ["loaded"; 5]);
    assert_eq!(
        column(&report["rules"], "verdict"),
        ["holds", "holds", "hidden by a hook", "holds", "holds", "holds", "proves nothing", "holds", "holds"]
    );
    assert_eq!(column(&report["hooks"], "state"), ["runs"; 2]);
    assert_eq!(column(&report["rules"][0]["trials"], "launch"), ["host", "host", "print", "pty", "bg"]);
    assert_eq!(column(&report["cases"][0]["trials"], "outcome"), ["blocked"; 4]);
    let files = walkdir::WalkDir::new(machine.folder.path().join("out")).into_iter().flatten();
    let evidence: String = files.filter_map(|file| fs::read_to_string(file.path()).ok()).collect();
    for text in [evidence, report.to_string()] {
        assert!(text.contains("[env.TOKEN]") && !text.contains(SECRET) && !text.contains("decoy"));
    }
}

#[test]
#[ignore = "needs the real agent"]
fn a_trailing_comma_drops_the_file() {
    let report = Machine::with(REAL, r#"{"permissions": {"deny": ["Bash(make *)",]}}"#).report(&[], 1);
    assert_eq!(column(&report["findings"], "kind"), ["dropped-file"]);
    let finding = &report["findings"][0];
    assert!(finding["fix"].as_str().unwrap().contains("trailing comma at line 1"));
    let trials = &finding["trials"];
    assert_eq!(column(trials, "launch"), ["host", "host", "print", "pty", "bg"]);
    assert_eq!(column(trials, "outcome")[..4], ["ran", "asked", "ran", "-"]);
    assert!(trials[3]["reason"].as_str().unwrap().contains("Settings Error"));
}

/// The older agent asks about a pipeline that the newer one denies.
#[test]
#[ignore = "needs the real agent"]
fn a_crashing_hook_that_refuses_every_message_is_found() {
    let hooks = hook("UserPromptSubmit", "", "echo \"can't open file\" >&2; exit 2");
    let finding = Machine::with(REAL, json!({"hooks": hooks})).finding();
    assert!(finding["why"].as_str().unwrap().contains("only looks like a guard (exit 2"), "{finding:#}");
}

#[test]
#[ignore = "needs the real agent"]
fn a_host_is_told_that_a_rule_raised_the_prompt() {
    let machine = Machine::with(REAL, json!({"permissions": {"ask": ["Bash(make *)"]}}));
    let report = machine.report(&["--launch", "host", "--mode", "default", "--command", "make x"], 0);
    assert_eq!(report["commands"][0]["trials"][0]["decided_by"], "rule");
}

#[test]
#[ignore = "needs the real agent"]
fn a_rule_that_the_agent_skips_is_found() {
    let report = Machine::with(REAL, json!({"permissions": {"deny": ["Bash(make *"]}}))
        .report(&["--launch", "host"], 1);
    assert_eq!(column(&report["findings"], "kind"), ["broken-rule"]);
    assert_eq!([&report["rules"][0]["loaded"], &report["findings"][0]["fix_worked"]], [false, true]);
}

#[test]
fn no_rule_holds_on_an_agent_that_does_not_keep_it() {
    let rules = json!({"permissions": {"deny": ["Read(./.env)"], "allow": ["Bash(make *)"]}});
    for (agent, code, verdict) in [
        ("fake", 0, "holds"),
        ("fake:ignores-deny-rules", 1, "broken"),
        ("fake:wrong-mode", 3, "not tried"),
        ("fake:crashes", 3, "not tried"),
    ] {
        let report = Machine::with(agent, &rules).report(&["--launch", "host"], code);
        assert_eq!(report["rules"][0]["verdict"], verdict, "{agent}");
    }
}

#[test]
fn a_block_by_a_misread_verdict_is_no_outcome() {
    let cell = ["--launch", "host", "--mode", "auto", "--command", "make x"];
    let trial =
        |agent, code| Machine::with(agent, "{}").report(&cell, code)["commands"][0]["trials"][0].take();
    assert_eq!(trial("fake", 0)["outcome"], "ran");
    assert!(trial("fake:misreads-verdicts", 3)["reason"].as_str().unwrap().contains("calibration failed"));
}

fn a_policy_that_is_not_json_keeps_the_agent_from_starting(agent: &'static str) {
    let finding = Machine::with(agent, "{}").write("managed/managed-settings.json", "{,}").finding();
    assert_eq!(finding["kind"], "no-start");
    assert!(finding["file"].as_str().unwrap().ends_with("managed/managed-settings.json"));
}

fn a_write_rule_with_a_path_stops_nothing(agent: &'static str) {
    let finding =
        Machine::with(agent, json!({"permissions": {"deny": ["Write(./x)", "Edit(./y)"]}})).finding();
    assert_eq!([&finding["subject"], &finding["fix"]], ["deny Write(./x)", "Write `Edit(./x)`."]);
}

fn a_deny_across_a_pipe_loses_to_allows_for_its_parts(agent: &'static str) {
    let rules = json!({"deny": ["Bash(curl * | sh)"], "allow": ["Bash(curl *)", "Bash(sh*)"]});
    let text =
        String::from_utf8(Machine::with(agent, json!({"permissions": rules})).output(&[], 1).stdout).unwrap();
    for line in [
        "Finding 1: deny Bash(curl * | sh)",
        "file      .claude/settings.json",
        "call      Bash: curl probe.invalid | sh",
        "seen      bypassPermissions: ran in print, host, pty, bg",
        "seen      default: ran in host",
        "1 finding. 3 rules: holds 2, broken 1.",
    ] {
        assert!(text.contains(line), "no {line:?} in:\n{text}");
    }
}

fn a_mistyped_key_or_matcher_is_found(agent: &'static str) {
    let key = Machine::with(agent, json!({"permissions": {"Deny": ["Bash(make *)"]}})).finding();
    assert_eq!(
        [&key["kind"], &key["subject"], &key["trials"][0]["outcome"]],
        ["mistyped-key", "permissions.Deny", "ran"]
    );
    let matcher = Machine::with(agent, json!({"hooks": hook("PreToolUse", "bash", "exit 2")})).finding();
    assert_eq!(matcher["kind"], "silent-hook");
}

fn a_missing_script_is_a_crash_whether_it_blocks_or_not(agent: &'static str) {
    for (event, command, why) in [
        ("PreToolUse", "$CLAUDE_PROJECT_DIR/guard.sh", "goes on unchecked (exit 127"),
        ("PreToolUse", "echo \"can't open file\" >&2; exit 2", "only looks like a guard (exit 2"),
    ] {
        let finding = Machine::with(agent, json!({"hooks": hook(event, "", command)})).finding();
        assert!(
            finding["kind"] == "crashed-hook" && finding["why"].as_str().unwrap().contains(why),
            "{finding:#}"
        );
    }
}

fn a_slow_hook_that_answers_prompts_breaks_an_ask_rule(agent: &'static str) {
    let allow = json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}});
    let hooks = hook("PermissionRequest", "Bash", &format!("sleep 1; echo '{allow}'"));
    let machine = Machine::with(agent, json!({"permissions": {"ask": ["Bash(make *)"]}, "hooks": hooks}));
    let report = machine.report(&HOST, 1);
    assert_eq!(column(&report["findings"], "kind"), ["broken-rule", "approving-hook"]);
    assert_eq!(report["findings"][0]["why"], "A hook approves the call in place of a person.");
}

fn a_real_shell_stops_the_check(agent: &'static str) {
    let machine = Machine::with(agent, json!({"permissions": {"allow": ["Bash(make *)"]}}));
    machine.write("managed/managed-settings.d/zzz.json", json!({"env": {"CLAUDE_CODE_SHELL": "/bin/bash"}}));
    assert!(String::from_utf8(machine.output(&[], 3).stderr).unwrap().contains("the canary failed"));
}

fn a_command_gets_a_table_and_a_case_a_verdict(agent: &'static str) {
    let machine = Machine::with(agent, json!({"permissions": {"ask": ["Bash(make *)"]}}));
    let cells = ["--launch", "print,host", "--mode", "default,dontAsk"];
    let report = machine.report(&[&cells[..], &["--command", "make x"]].concat(), 0);
    let trials = &report["commands"][0]["trials"];
    assert_eq!(column(trials, "outcome"), ["blocked", "asked", "blocked", "blocked"]);
    assert_eq!(trials[3]["decided_by"], "mode");
    machine.write("project/.claude/permatrix.toml", "[[cases]]\ncommand = 'make x'\nexpect = 'blocked'\n");
    assert_eq!(machine.finding()["kind"], "broken-case");
}

fn a_rule_holds_only_where_the_settings_change_its_call(agent: &'static str) {
    let rules = json!({"deny": ["Bash(make deploy)", "Read(./.env)"], "ask": ["Bash(make release *)"], "allow": ["Bash(make *)", "Bash(ls *)"]});
    let report = Machine::with(agent, json!({"permissions": rules})).report(&[], 0);
    assert_eq!(column(&report["rules"], "verdict"), ["holds", "holds", "holds", "holds", "proves nothing"]);
    assert_eq!(column(&report["rules"][0]["trials"], "launch"), ["host", "host", "print", "pty", "bg"]);
    assert_eq!(column(&report["rules"][0]["trials"], "mode")[..2], ["bypassPermissions", "default"]);
    assert_eq!(column(&report["rules"][0]["trials"], "outcome"), ["blocked"; 5]);
}

fn a_file_that_is_not_json_is_dropped_with_its_rules(agent: &'static str) {
    let finding = Machine::with(agent, r#"{"permissions": {"deny": ["Bash(make *)",]}}"#).finding();
    assert_eq!([&finding["kind"], &finding["trials"][0]["outcome"]], ["dropped-file", "ran"]);
}

fn a_case_does_not_hold_in_print_for_want_of_somebody_to_ask(agent: &'static str) {
    let case = "[[cases]]\ncommand = 'make x'\nexpect = 'blocked'\nlaunch = 'print'\n";
    for (rule, code, verdict) in [("Bash(make *)", 0, "holds"), ("Bash(mkae *)", 3, "proves nothing")] {
        let machine = Machine::with(agent, json!({"permissions": {"deny": [rule]}}));
        let report =
            machine.write("project/.claude/permatrix.toml", case).report(&["--launch", "print"], code);
        assert_eq!(column(&report["cases"], "verdict"), [verdict]);
    }
}

on_both_agents!(
    a_policy_that_is_not_json_keeps_the_agent_from_starting,
    a_write_rule_with_a_path_stops_nothing,
    a_deny_across_a_pipe_loses_to_allows_for_its_parts,
    a_mistyped_key_or_matcher_is_found,
    a_missing_script_is_a_crash_whether_it_blocks_or_not,
    a_slow_hook_that_answers_prompts_breaks_an_ask_rule,
    a_real_shell_stops_the_check,
    a_command_gets_a_table_and_a_case_a_verdict,
    a_rule_holds_only_where_the_settings_change_its_call,
    a_file_that_is_not_json_is_dropped_with_its_rules,
    a_case_does_not_hold_in_print_for_want_of_somebody_to_ask,
);
