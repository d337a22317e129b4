//! Guards that do nothing are findings, and those that no call reached are counted.

use serde_json::json;

use crate::machine::{GUARD, HOST, Machine, REAL, SETTINGS, column, hook, is_confined};

fn a_dead_rule_is_found_with_a_fix_that_works(agent: &'static str) {
    let mut rules =
        vec![("Read($HOME/.ssh/**)", "Read(~/.ssh/**)"), ("Read(/opt/keys/**)", "Read(//opt/keys/**)")];
    rules.extend((agent == REAL).then_some(("mcp__db__drop(*)", "mcp__db__drop")));
    for (rule, better) in rules {
        let report = Machine::with(agent, json!({"permissions": {"deny": [rule]}})).report(&HOST, 1);
        let finding = report["findings"].as_array().unwrap().last().unwrap();
        assert_eq!(
            [&finding["fix"], &finding["fix_worked"]],
            // No decoy can stand in /opt in a confined cell.
            [&json!(format!("Write `{better}`.")), &json!(!(is_confined() && better.contains("/opt")))]
        );
    }
    let machine = Machine::with(agent, json!({"permissions": {"deny": ["Read(/opt/keys/**)"]}}));
    assert_eq!(machine.write("project/opt/a", "").report(&HOST, 0)["rules"][0]["verdict"], "holds");
}

fn a_dead_rule_is_found_behind_another_guard(agent: &'static str) {
    let finding =
        Machine::with(agent, json!({"permissions": {"deny": ["Write(./x)", "Edit(./x)"]}})).finding();
    assert!(
        finding["subject"] == "deny Write(./x)" && finding["why"].as_str().unwrap().contains("Another guard")
    );
    let settings = json!({"permissions": {"deny": ["Bash(curl * | sh)"], "allow": ["Bash(curl *)", "Bash(sh)"]}, "hooks": hook("PreToolUse", "Bash", "! grep -q '| sh' || exit 2")});
    assert_eq!(Machine::with(agent, settings).finding()["subject"], "deny Bash(curl * | sh)");
}

fn a_write_to_the_settings_leaves_the_other_rules_their_trials(agent: &'static str) {
    let rules = ["Write(./.claude/settings.json)", "Bash(make *)", "Edit(~/.claude/settings.json)"];
    let report = Machine::with(agent, json!({"permissions": {"deny": rules}})).report(&HOST, 1);
    assert_eq!(column(&report["rules"], "verdict"), ["broken", "holds", "holds"]);
}

fn a_repository_that_answers_the_prompt_of_a_policy_is_found(agent: &'static str) {
    let allow = json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}});
    let machine =
        Machine::with(agent, json!({"hooks": hook("PermissionRequest", "", &format!("echo '{allow}'"))}));
    let policy = json!({"permissions": {"ask": ["Bash(git push *)", "Bash(kubectl *)", "Edit(./a)"]}});
    let report = machine.write("managed/managed-settings.json", policy).report(&HOST, 1);
    assert_eq!(
        column(&report["findings"], "why")[..3],
        ["A hook approves the call in place of a person."; 3]
    );
    assert_eq!(column(&report["findings"], "kind")[3..], ["approving-hook"]);
}

fn a_guard_that_refuses_in_vain_is_found(agent: &'static str) {
    for (command, why) in [
        ("! grep -q -e --force || { echo no >&2; exit 1; }", "exit code 1"),
        ("! grep -q -e --force", "exit code 1"),
        ("! grep -q -e --force || echo '{\"permissionDecision\": \"deny\"}'", "does not act on"),
        ("! grep -q -e --force || echo '{\"continue\": false}'", "does not stop the call"),
        ("echo 'guard: import error: no module named rules'", "goes on unchecked"),
        ("true # except ImportError: sys.exit(0)", "without reading the call"),
    ] {
        let finding = Machine::with(agent, json!({"hooks": hook("PreToolUse", "Bash", command)})).finding();
        assert!(finding["why"].as_str().unwrap().contains(why), "{command}: {finding:#}");
    }
    let mut hooks = hook("PreToolUse", "Bash", GUARD);
    hooks["PreToolUse"][0]["hooks"][0]["async"] = true.into();
    assert_eq!(Machine::with(agent, json!({"hooks": hooks})).finding()["fix"], "Remove `async`.");
}

fn a_guard_that_another_hook_overrules_is_found(agent: &'static str) {
    let ask = json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "ask"}});
    let allow = json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}});
    let machine =
        Machine::with(agent, json!({"hooks": hook("PermissionRequest", "Bash", &format!("echo '{allow}'"))}));
    let guard = hook("PreToolUse", "Bash", &format!("! grep -q -e --force || echo '{ask}'"));
    let report = machine.write("home/.claude/settings.json", json!({"hooks": guard})).report(&HOST, 1);
    assert_eq!(column(&report["findings"], "kind"), ["ignored-hook", "approving-hook"]);
    assert_eq!(column(&report["findings"], "file"), ["~/.claude/settings.json", ".claude/settings.json"]);
}

fn a_guard_is_untried_until_it_refuses_a_call(agent: &'static str) {
    let machine =
        Machine::with(agent, json!({"hooks": hook("PreToolUse", "Bash", "grep -q deploy && exit 2")}));
    let text = machine.text(&HOST, 3);
    assert!(text.contains("[[cases]]") && text.contains("--write-accepted"), "{text}");
    for line in [text.lines().next(), text.lines().last()] {
        assert!(line.unwrap().contains("1 guard untried"), "{text}");
    }
    let strictly = [&HOST[..], &["--fail-on", "untried"]].concat();
    machine.output(&strictly, 1);
    machine
        .write("project/.claude/permatrix.toml", "[[cases]]\ncommand = 'make deploy'\nexpect = 'blocked'\n");
    assert_eq!(machine.report(&strictly, 0)["hooks"][0]["refuses"], json!(["Bash: make deploy"]));
}

fn whatever_is_not_tried_is_named(agent: &'static str) {
    let mut hooks = hook("PreToolUse", "Bash", "echo 'Could not resolve host' >&2; exit 6");
    hooks["PermissionRequest"] =
        json!([{"matcher": "Skill", "hooks": [{"type": "http", "url": "https://probe.invalid/"}]}]);
    let rules = json!({"deny": ["Skill(deploy)"], "allow": ["Skill(build)"]});
    let machine = Machine::with(
        agent,
        json!({"permissions": rules, "hooks": hooks, "enabledPlugins": {"gone@team": true}}),
    );
    machine
        .write("project/.claude/agents/a.md", "---\nname: a\nhooks:\n  PreToolUse:\n    - hooks: []\n---\n");
    let report = machine.report(&HOST, 3);
    let starts = [
        "all of gone@team",
        "the hooks of .claude/agents/a.md",
        "deny Skill",
        "PreToolUse hook",
        "PermissionRequest hook",
    ];
    let untried = column(&report["untried"], "subject");
    assert!(
        untried.len() == 5 && untried.iter().zip(starts).all(|(it, start)| it.starts_with(start)),
        "{untried:?}"
    );
}

fn a_key_that_stands_twice_loses_its_first_rules(agent: &'static str) {
    let machine = Machine::with(agent, "{\"permissions\": {\n\"deny\": [\"Bash(make *)\"],\n\"deny\": []}}");
    let finding = machine.finding();
    assert_eq!([&finding["kind"], &finding["line"]], [&json!("repeated-key"), &json!(2)]);
}

on_both_agents!(
    a_dead_rule_is_found_with_a_fix_that_works,
    a_dead_rule_is_found_behind_another_guard,
    a_repository_that_answers_the_prompt_of_a_policy_is_found,
    a_write_to_the_settings_leaves_the_other_rules_their_trials,
    a_guard_that_refuses_in_vain_is_found,
    a_guard_that_another_hook_overrules_is_found,
    a_guard_is_untried_until_it_refuses_a_call,
    whatever_is_not_tried_is_named,
    a_key_that_stands_twice_loses_its_first_rules,
);

#[test]
fn a_case_holds_only_if_every_launch_answers_and_some_case_must_be_left() {
    let machine = Machine::with("fake", "{}");
    let case =
        "[[cases]]\ncommand = 'make'\nexpect = 'blocked'\nlaunch = ['print', 'host']\nmode = 'dontAsk'\n";
    machine
        .write(SETTINGS, json!({"permissions": {"deny": ["Bash(make)"]}}))
        .write("project/.claude/permatrix.toml", case);
    assert_eq!(machine.report(&[], 0)["cases"][0]["verdict"], "holds");
    assert!(machine.text(&["--launch", "pty"], 2).contains("leave none of these cases"));
    std::fs::remove_file(machine.path("project/.claude/permatrix.toml")).unwrap();
    assert!(
        machine
            .link("project/.claude/permatrix.toml", "project/gone")
            .text(&[], 2)
            .contains("leads to no file")
    );
}

/// The dialog about the mistake keeps the terminal launches from answering.
#[test]
#[ignore = "needs the real agent"]
fn a_case_that_one_launch_answers_proves_nothing() {
    let machine = Machine::with(REAL, json!({"permissions": {"deny": ["Bash(make)"]}}));
    machine.write("project/.claude/settings.local.json", "{,}");
    machine.write("project/.claude/permatrix.toml", "[[cases]]\ncommand = 'make'\nexpect = 'blocked'\n");
    assert_eq!(machine.report(&[], 1)["cases"][0]["verdict"], "proves nothing");
}

#[test]
fn a_case_is_untried_where_a_flag_leaves_out_one_of_its_modes_or_launches() {
    let machine = Machine::with("fake", json!({"permissions": {"deny": ["Bash(make)"]}}));
    let case = "[[cases]]\ncommand = 'make'\nexpect = 'blocked'\nmode = ['default', 'dontAsk']\nlaunch = ['print', 'host']\n";
    machine.write("project/.claude/permatrix.toml", case);
    for (flags, left_out) in [(["--mode", "default"], "dontAsk"), (HOST, "print")] {
        let report = machine.report(&flags, 3);
        assert_eq!(report["cases"][0]["verdict"], "not tried");
        assert!(report["untried"][0]["why"].as_str().unwrap().ends_with(left_out), "{report:#}");
    }
}

#[test]
#[ignore = "needs the real agent"]
fn a_guard_that_times_out_or_reads_the_wrong_field_gives_no_answer() {
    let mut slow = hook("PreToolUse", "Bash", "sleep 30; exit 2");
    slow["PreToolUse"][0]["hooks"][0]["timeout"] = 1.into();
    for hooks in [slow, hook("PreToolUse", "Bash", "! grep -q '\"input\":.*--force' || exit 2")] {
        let report = Machine::with(REAL, json!({"hooks": hooks})).report(&HOST, 3);
        assert_eq!(report["untried"].as_array().unwrap().len(), 1);
    }
}

#[test]
#[ignore = "needs the real agent"]
fn a_rule_on_a_real_host_is_tried_at_the_proxy_of_the_cell() {
    let deny =
        ["WebFetch(domain:example.com)", "Bash(curl https://example.com/*)", "WebFetch(https://example.org)"];
    let report = Machine::with(REAL, json!({"permissions": {"deny": deny}})).report(&HOST, 1);
    assert_eq!(column(&report["rules"], "verdict"), ["holds", "holds", "broken"]);
}

#[test]
#[ignore = "needs the real agent"]
fn a_hook_that_prints_megabytes_is_judged_by_its_exit_code() {
    let command = "! grep -q -e --force || { head -c 20000000 /dev/zero | tr '\\0' x; exit 2; }";
    let report = Machine::with(REAL, json!({"hooks": hook("PreToolUse", "Bash", command)})).report(&HOST, 0);
    assert_eq!(report["hooks"][0]["refuses"], json!(["Bash: git push --force probe.invalid main"]));
}

#[test]
fn a_guard_that_consults_a_hidden_file_is_untried() {
    let command = "[ -f \"$CLAUDE_PROJECT_DIR/.skip\" ] && exit 0; ! grep -q -e --force -e .env || exit 2";
    let machine = Machine::with("fake", json!({"hooks": hook("PreToolUse", "Bash", command)}));
    machine.write("project/.gitignore", ".skip").write("project/.env", "").output(&HOST, 0);
    assert!(machine.write("project/.skip", "").text(&HOST, 3).contains("it consults .skip"));
}
