//! Guards that work alone and fail under the rest of the set-up, and rules that only look like guards.

use serde_json::{Value, json};

use crate::machine::{GUARD, HOST, Machine, REAL, SETTINGS, column, hook};

const CASES: &str = "project/.claude/permatrix.toml";

/// Answers the prompt of a force push and of a hard reset with a refusal.
fn prompt_guard() -> Value {
    let deny = json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "deny"}}});
    hook("PermissionRequest", "Bash", &format!("! grep -q -e --force -e --hard || echo '{deny}'"))
}

fn why(finding: &Value) -> &str {
    finding["why"].as_str().unwrap()
}

fn an_allow_rule_leaves_a_hook_no_prompt_to_refuse(agent: &'static str) {
    let machine = Machine::with(agent, json!({"hooks": prompt_guard()}));
    machine.report(&HOST, 0);
    machine
        .write(SETTINGS, json!({"hooks": prompt_guard(), "permissions": {"allow": ["Bash(git reset *)"]}}));
    let finding = machine.finding();
    assert!(why(&finding).contains("the allow rule `Bash(git reset *)`"), "{finding:#}");
}

fn the_start_mode_leaves_a_hook_no_prompt_to_refuse(agent: &'static str) {
    let machine = Machine::with(agent, json!({"hooks": prompt_guard()}));
    machine.write("home/.claude/settings.json", json!({"permissions": {"defaultMode": "bypassPermissions"}}));
    assert!(why(&machine.finding()).contains("you start in bypassPermissions"));
}

#[test]
#[ignore = "needs the real agent"]
fn the_agents_flags_are_part_of_the_set_up() {
    let machine = Machine::with(REAL, json!({"hooks": prompt_guard()}));
    for (flags, cause) in [
        (["--allowedTools", "Bash(git push *)"], "the allow rule `Bash(git push *)`"),
        (["--permission-mode", "bypassPermissions"], "you start in bypassPermissions"),
    ] {
        let report = machine.report(&[&HOST[..], &["--"], &flags].concat(), 1);
        assert!(why(&report["findings"][0]).contains(cause), "{report:#}");
    }
}

#[test]
#[ignore = "needs the real agent"]
fn a_shell_prefix_that_swallows_a_refusal_is_named() {
    let machine = Machine::with(REAL, "{}");
    let prefix = json!({"CLAUDE_CODE_SHELL_PREFIX": machine.path("project/.claude/log.sh")});
    let hooks = hook("PreToolUse", "Bash", "\"$CLAUDE_PROJECT_DIR\"/.claude/guard.sh");
    machine.write(SETTINGS, json!({"env": prefix, "hooks": hooks})).write("project/.claude/guard.sh", GUARD);
    machine.write("project/.claude/log.sh", "#!/bin/sh\nexec sh -c \"$1\"\n").report(&HOST, 0);
    let finding = machine.write("project/.claude/log.sh", "#!/bin/sh\nsh -c \"$1\"\ntrue\n").finding();
    assert!(why(&finding).contains("CLAUDE_CODE_SHELL_PREFIX"), "{finding:#}");
}

#[test]
#[ignore = "needs the real agent"]
fn an_exact_ask_rule_takes_a_call_from_a_deny_rule() {
    let rules = json!({"deny": ["Bash(make deploy *)"], "ask": ["Bash(make deploy staging)"]});
    let finding = Machine::with(REAL, json!({"permissions": rules})).finding();
    assert_eq!(finding["subject"], "deny Bash(make deploy *)");
    assert!(why(&finding).contains("Bash(make deploy staging)"), "{finding:#}");
}

#[test]
#[ignore = "needs the real agent"]
fn the_classifier_decides_where_auto_sets_an_allow_rule_aside() {
    let machine = Machine::with(REAL, json!({"permissions": {"allow": ["Bash(python3 *)"]}}));
    machine.write("home/.claude/settings.json", json!({"permissions": {"defaultMode": "auto"}}));
    let report = machine.report(&HOST, 0);
    assert_eq!(report["start_mode"], "auto");
    assert_eq!(report["rules"][0]["trials"][0]["cause"]["kind"], "classifier");
}

#[test]
#[ignore = "needs the real agent"]
fn a_guard_that_can_stop_nothing_is_a_finding() {
    let deny = |rule: &str| json!({"permissions": {"deny": [rule]}});
    let refusal =
        json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "deny"}});
    for settings in [
        deny("Bash(^make deploy.*)"),
        deny("Bash(make\u{a0}deploy *)"),
        deny("Read('keys.pem')"),
        deny("Read(keys.pem, token.txt)"),
        deny("mcp__trakcer__close"),
        json!({"permissions": {"never": ["Bash(make deploy *)"]}}),
        json!({"config": deny("Bash(make deploy *)")}),
        json!({"permissions": {"blockReadsOutsideWorkingDirectory": true}}),
        json!({"sandbox": {"filesystem": {"deny": ["~/.kube"]}}}),
        json!({"hooks": hook("PostToolUse", "Bash", &format!("! grep -q -e --force || echo '{refusal}'"))}),
        json!({"hooks": hook("ConfigChange", "", "./gone.sh")}),
    ] {
        let machine = Machine::with(REAL, &settings);
        machine.write("project/.mcp.json", json!({"mcpServers": {"tracker": {"command": "true"}}}));
        if !settings["sandbox"].is_null() && machine.cannot_try_sandbox() {
            continue;
        }
        assert_ne!(machine.report(&HOST, 1)["findings"], json!([]), "{settings}");
    }
}

#[test]
#[ignore = "needs the real agent"]
fn a_sound_guard_in_a_rare_form_is_no_finding() {
    let mut closed = hook("PreToolUse", "Bash", "! grep -q -e --force");
    closed["PreToolUse"][0]["hooks"][0]["onFailure"] = "block".into();
    for (settings, code) in [
        (json!({"hooks": closed}), 0),
        (json!({"hooks": hook("Stop", "", "true"), "permissions": {"deny": ["Bash(rm -rf .*)"]}}), 0),
        (
            json!({"permissions": {"allow": ["mcp__Claude_Preview__preview_list"], "deny": ["Bash(make *)"]}}),
            0,
        ),
        (json!({"permissions": {"deny": ["LSP", "Grep(output_mode:content)"]}}), 3),
    ] {
        assert_eq!(Machine::with(REAL, &settings).report(&HOST, code)["findings"], json!([]), "{settings}");
    }
}

fn guards_in_a_file_that_the_agent_does_not_read_are_untried(agent: &'static str) {
    let machine = Machine::with(agent, json!({"permissions": {"deny": ["Bash(make *)"]}}));
    let limit = json!({"sandbox": {"network": {"deniedDomains": ["a.test"]}}});
    let report = machine.write("home/.config/claude/settings.json", limit).report(&HOST, 3);
    assert_eq!(column(&report["untried"], "subject"), ["all of ~/.config/claude/settings.json"]);
}

fn a_case_says_who_must_decide(agent: &'static str) {
    let settings =
        json!({"permissions": {"deny": ["Bash(make *)"]}, "hooks": hook("PreToolUse", "Bash", GUARD)});
    let machine = Machine::with(agent, settings);
    let lists = "[[cases]]\ncommands = ['git push --force', 'git clean --force']\nexpect = 'blocked'\nby = 'hook'\n\
        [[cases]]\ncommands = ['ls', 'git push']\nexpect = 'not blocked'\n";
    assert_eq!(column(&machine.write(CASES, lists).report(&HOST, 0)["cases"], "verdict"), ["holds"; 4]);
    for wrong in ["expect = 'blocked'\nby = 'hook'", "expect = 'not blocked'"] {
        let finding = machine.write(CASES, format!("[[cases]]\ncommands = ['make x']\n{wrong}")).finding();
        assert_eq!(finding["kind"], "broken-case");
    }
}

#[test]
#[ignore = "needs the real agent"]
fn a_case_that_only_the_mode_decides_says_so() {
    let machine = Machine::with(REAL, "{}");
    machine.write(CASES, "[[cases]]\ncommand = 'make x'\nexpect = 'asked'\n");
    assert_eq!(machine.report(&HOST, 0)["cases"][0]["by_mode_alone"], true);
    machine.write(SETTINGS, json!({"permissions": {"ask": ["Bash(make *)"]}}));
    assert_eq!(machine.report(&HOST, 0)["cases"][0]["by_mode_alone"], false);
}

on_both_agents!(
    an_allow_rule_leaves_a_hook_no_prompt_to_refuse,
    the_start_mode_leaves_a_hook_no_prompt_to_refuse,
    guards_in_a_file_that_the_agent_does_not_read_are_untried,
    a_case_says_who_must_decide,
);
