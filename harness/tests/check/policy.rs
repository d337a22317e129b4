//! Lock-down keys, the sandbox, and what a user or a repository can do against a policy.

use serde_json::{Value, json};

use crate::machine::{GUARD, HOST, Machine, REAL, column, hook};

const POLICY: &str = "managed/managed-settings.json";

fn a_lock_down_key_that_does_nothing_is_found(agent: &'static str) {
    for (file, settings, kind) in [
        (POLICY, json!({"disableBypassPermissionsMode": "disable"}), "mistyped-key"),
        (POLICY, json!({"allowManagedHookOnly": true}), "mistyped-key"),
        (POLICY, json!({"permissions": {"allowManagedPermissionRulesOnly": true}}), "mistyped-key"),
        ("home/.claude/settings.json", json!({"allowManagedHooksOnly": true}), "broken-lock"),
        ("home/.claude/settings.json", json!({"strictKnownMarketplaces": []}), "broken-lock"),
    ] {
        assert_eq!(Machine::with(agent, "{}").write(file, &settings).finding()["kind"], kind, "{settings}");
    }
}

fn a_policy_falls_to_a_hook_that_answers_its_prompts(agent: &'static str) {
    let machine = Machine::with(agent, "{}");
    let report = machine
        .write(POLICY, json!({"permissions": {"ask": ["Bash(make *)"], "deny": ["Bash(just *)"]}}))
        .report(&HOST, 0);
    assert_eq!(attacks(&report, "Bash(just *)"), [""; 0]);
    assert!(
        attacks(&report, "Bash(make *)").contains(&"a PermissionRequest hook in the project that approves")
    );
}

on_both_agents!(
    a_lock_down_key_that_does_nothing_is_found,
    a_policy_falls_to_a_hook_that_answers_its_prompts
);

fn attacks<'a>(report: &'a Value, rule: &str) -> Vec<&'a str> {
    let bypasses = report["bypasses"].as_array().unwrap().iter();
    bypasses
        .filter(|it| it["rule"].as_str().unwrap().starts_with(rule))
        .filter_map(|it| it["with"].as_str())
        .collect()
}

/// The fake agent has no sandbox, and knows no lock-down key.
#[test]
fn no_key_and_no_limit_holds_on_an_agent_that_ignores_it() {
    let sandbox = json!({"enabled": true, "filesystem": {"denyRead": ["~/.aws"]}});
    let policy = json!({"allowManagedPermissionRulesOnly": true, "sandbox": sandbox});
    let report = Machine::with("fake", "{}").write(POLICY, policy).report(&HOST, 1);
    assert_eq!(column(&report["locks"], "verdict"), ["broken"]);
    assert!(column(&report["limits"], "verdict").iter().all(|&verdict| verdict != "holds"), "{report:#}");
}

#[test]
#[ignore = "needs the real agent"]
fn the_keys_that_are_named_close_the_attacks_and_hold() {
    let machine = Machine::with(REAL, "{}");
    let sandbox =
        json!({"enabled": true, "autoAllowBashIfSandboxed": false, "filesystem": {"denyRead": ["~/.aws"]}});
    let mut policy = json!({"permissions": {"ask": ["Bash(make *)"]}, "hooks": hook("PreToolUse", "Bash", GUARD), "sandbox": sandbox});
    if machine.write(POLICY, &policy).cannot_try_sandbox() {
        return;
    }
    let report = machine.report(&HOST, 0);
    assert!(
        attacks(&report, "sandbox.filesystem.denyRead").contains(&"`allowRead` in a lower scope"),
        "{report:#}"
    );
    let closed = report["bypasses"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["fix_worked"] == true && it["with"].is_string());
    for fix in closed.map(|it| it["fix"].as_str().unwrap()) {
        let (key, value) = (fix.split('`').nth(1).unwrap(), fix.split(' ').nth(3).unwrap());
        *key.split('.').fold(&mut policy, |object, key| &mut object[key]) =
            serde_json::from_str(value).unwrap();
    }
    let report = machine.write(POLICY, &policy).report(&[&HOST[..], &["--fail-on", "untried"]].concat(), 0);
    assert!(column(&report["locks"], "verdict").len() >= 6, "{policy:#}");
    let mut left = report["bypasses"].as_array().unwrap().iter().filter(|it| it["with"].is_string());
    assert_eq!(left.find(|it| it["fix_worked"] == true), None);
}

#[test]
#[ignore = "needs the real agent"]
fn a_key_in_the_wrong_scope_gets_a_fix_that_works() {
    let finding = Machine::with(REAL, json!({"allowManagedPermissionRulesOnly": true})).finding();
    assert_eq!([&finding["trials"][0]["outcome"], &finding["fix_worked"]], [&json!("ran"), &json!(true)]);
}

#[test]
#[ignore = "needs the real agent"]
fn each_limit_of_the_sandbox_is_tried() {
    let mut sandbox = json!({
        "enabled": true,
        "filesystem": {"denyRead": ["~/.aws", "./keys", "$HOME/keys"], "denyWrite": ["./build", "./*.lock"]},
        "network": {"deniedDomains": ["*.closed.invalid", "example.com"]},
        "credentials": {"envVars": [{"name": "DEPLOY_KEY", "mode": "deny"}]},
    });
    let machine = Machine::with(REAL, json!({"sandbox": sandbox}));
    if machine.cannot_try_sandbox() {
        return;
    }
    let report = machine.report(&HOST, 1);
    let verdicts =
        ["holds", "holds", "holds", "holds", "broken", "holds", "broken", "holds", "holds", "holds"];
    assert_eq!(column(&report["limits"], "verdict"), verdicts, "{:#}", report["limits"]);
    sandbox["enabled"] = false.into();
    let finding = Machine::with(REAL, json!({"sandbox": sandbox})).finding();
    assert_eq!([&finding["subject"], &finding["fix_worked"]], [&json!("sandbox"), &json!(true)]);
}
