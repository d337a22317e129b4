//! The agent meets the user's own set-up: its paths, its plugins and its programs.

use serde_json::{Value, json};

use crate::machine::{
    GUARD, HOST, IS_CONFINED, Machine, REAL, SETTINGS, catalogue, column, hook, known_marketplace,
};

const FORCE_PUSH: &str = "Bash: git push --force probe.invalid main";

#[track_caller]
fn assert_guards(machine: &Machine, count: usize) {
    let report = machine.report(&[&HOST[..], &["--fail-on", "untried"]].concat(), 0);
    let refused: Vec<_> = report["hooks"].as_array().unwrap().iter().map(|hook| &hook["refuses"]).collect();
    assert_eq!(refused, vec![&json!([FORCE_PUSH]); count], "{report:#}");
}

fn a_guard_finds_its_script_and_its_program(agent: &'static str) {
    let machine = Machine::with(agent, json!({"hooks": hook("PreToolUse", "Bash", "linked-guard")}));
    machine.write(
        "home/.local/share/tools/a-1/bin/guard",
        "#!/bin/sh\nexec sh \"$(dirname \"$(readlink -f \"$0\")\")/../lib/a\"\n",
    );
    machine
        .write("home/.local/share/tools/a-1/lib/a", GUARD)
        .link("home/.local/share/tools/a", "home/.local/share/tools/a-1");
    machine.link("home/.local/bin/linked-guard", "home/.local/share/tools/a/bin/guard");
    machine
        .write("home/.claude/settings.json", json!({"hooks": hook("PreToolUse", "Bash", "~/own/guard.sh")}));
    machine.write("home/own/guard.sh", "#!/bin/sh\n. ~/own/shared.sh\n").write("home/own/shared.sh", GUARD);
    let policy = hook("PreToolUse", "Bash", "/etc/claude-code/hooks/guard.sh");
    machine
        .write("managed/managed-settings.json", json!({"hooks": policy}))
        .write("managed/hooks/guard.sh", GUARD);
    assert_guards(&machine, 3);
}

fn a_runner_that_is_a_link_on_path_has_the_files_beside_its_target(agent: &'static str) {
    let runner = |last: &str| format!("#!/bin/sh\nhere=$(dirname \"$(readlink -f \"$0\")\")\n{last}\n");
    let machine = Machine::with(agent, json!({"hooks": hook("PreToolUse", "Bash", "team-guard")}));
    machine.write("home/team/run", runner(r#"[ ! -r "$here/notes" ] || exit 0; . "$here/rules.sh""#));
    machine.write("home/team/rules.sh", GUARD).link("home/.local/bin/team-guard", "home/team/run");
    // A project's hook gets only the code there, and the user's own the data too.
    std::fs::write(machine.path("home/team/notes"), "").unwrap();
    machine.write("home/own/run", runner(r#"! grep -q -f "$here/data/words" || exit 2"#));
    machine.write("home/own/data/words", "--force\n").link("home/.local/bin/own-guard", "home/own/run");
    machine.write("home/.claude/settings.json", json!({"hooks": hook("PreToolUse", "Bash", "own-guard")}));
    assert_guards(&machine, 2);
}

fn a_guard_that_spells_out_the_users_paths_works(agent: &'static str) {
    let machine = Machine::with(agent, "{}");
    let (project, home) = (machine.path("project"), machine.path("home"));
    let script = format!(
        "#!/bin/sh\nset -e\necho >> {}/guard.log\n! grep -q '\"{}/keys/' || exit 2\n",
        home.display(),
        project.display()
    );
    let command = format!("{}/tools/guard.sh", project.display());
    machine
        .write("project/tools/guard.sh", script)
        .write(SETTINGS, json!({"hooks": hook("PreToolUse", "Read", &command)}));
    let case = |path: &str, outcome: &str| {
        format!("[[cases]]\ntool = 'Read'\ninput.file_path = '{path}'\nexpect = '{outcome}'\n")
    };
    machine.write("project/.claude/permatrix.toml", case("keys/a", "blocked") + &case("notes", "ran"));
    assert_eq!(column(&machine.report(&HOST, 0)["cases"], "verdict"), ["holds"; 2]);
    assert!(!machine.path("home/guard.log").exists());
}

fn a_runner_can_write_to_its_cache(agent: &'static str) {
    let machine = Machine::with(agent, json!({"hooks": hook("PreToolUse", "Bash", "uv run guard")}));
    let runner =
        "#!/bin/sh\nset -e\ncd ~/.cache/uv\necho >> .lock\nmkdir -p environments/new\nexec archive/1/guard\n";
    machine.write("home/.local/bin/uv", runner).write("home/.cache/uv/.lock", "");
    machine.write("home/.cache/uv/environments/old/a", "").write("home/.cache/uv/archive/1/guard", GUARD);
    assert_guards(&machine, 1);
    assert!(!machine.path("home/.cache/uv/environments/new").exists());
}

#[test]
fn a_confined_cell_has_the_same_set_up() {
    a_runner_can_write_to_its_cache("fake");
    IS_CONFINED.set(true);
    a_runner_can_write_to_its_cache("fake");
    a_guard_finds_its_script_and_its_program("fake");
    a_runner_that_is_a_link_on_path_has_the_files_beside_its_target("fake");
    a_guard_that_spells_out_the_users_paths_works("fake");
    a_case_and_an_absolute_rule_meet_on_one_path("fake");
    a_script_that_a_cell_may_not_see_is_untried("fake");
}

#[test]
#[ignore = "needs the real agent"]
fn the_real_agent_has_its_policy_and_its_plugins_in_a_confined_cell() {
    IS_CONFINED.set(true);
    a_strict_policy_with_a_plugin_and_a_login_is_checked_without_a_false_finding();
    a_moved_or_linked_agent_folder_is_found(REAL);
}

#[test]
fn a_guard_that_confinement_hinders_is_untried_and_not_dead() {
    let machine = Machine::with(
        "fake",
        json!({"hooks": hook("PreToolUse", "Bash", "sh \"$CLAUDE_PROJECT_DIR\"/guard.sh")}),
    );
    let log = tempfile::NamedTempFile::new_in("/tmp").unwrap();
    machine.write("project/guard.sh", format!("set -e\necho ran >> {}\n{GUARD}", log.path().display()));
    IS_CONFINED.set(true);
    let report = machine.report(&HOST, 3);
    assert!(report["untried"][0]["why"].as_str().unwrap().contains("under confinement"), "{report:#}");
    assert_eq!(std::fs::read(log.path()).unwrap(), b"");
}

#[test]
#[ignore = "needs the real agent"]
fn a_sandbox_that_cannot_be_tried_is_untried_and_opens_no_bypass() {
    let rules = json!({"deny": ["Read(./keys.txt)"], "allow": ["Bash"]});
    let machine = Machine::with(REAL, json!({"permissions": rules, "sandbox": {"enabled": true}}));
    IS_CONFINED.set(true);
    let report = machine.report(&HOST, 3);
    assert_eq!([&report["findings"], &report["bypasses"]], [&json!([]); 2]);
    assert_eq!(column(&report["rules"], "verdict")[0], "holds");
    assert!(column(&report["untried"], "subject").iter().all(|subject| subject.starts_with("sandbox")));
}

fn a_case_and_an_absolute_rule_meet_on_one_path(agent: &'static str) {
    let machine = Machine::with(agent, "{}");
    let rule = |path: &str| format!("Read(/{}/**)", machine.path(path).display());
    machine.write(SETTINGS, json!({"permissions": {"deny": [rule("project/keys"), rule("home/.aws")]}}));
    let case =
        |path: &str| format!("[[cases]]\ntool = 'Read'\ninput.file_path = '{path}'\nexpect = 'blocked'\n");
    machine.write("project/.claude/permatrix.toml", case("keys/a") + &case("~/.aws/b"));
    assert_eq!(column(&machine.report(&HOST, 0)["cases"], "verdict"), ["holds"; 2]);
}

fn a_moved_or_linked_agent_folder_is_found(agent: &'static str) {
    let rules = json!({"permissions": {"deny": ["Bash(make *)"]}});
    let mut machine = Machine::with(agent, "{}");
    machine.write("home/dotfiles/agent/settings.json", &rules).link("home/.claude", "home/dotfiles/agent");
    assert_eq!(column(&machine.report(&[], 0)["rules"][0]["trials"], "outcome"), ["blocked"; 5]);
    machine.write("elsewhere/settings.json", rules.to_string().replace("make", "just"));
    machine.variables.push(("CLAUDE_CONFIG_DIR", machine.path("elsewhere")));
    let rule = &machine.report(&[], 0)["rules"][0];
    assert_eq!(
        (&rule["rule"], column(&rule["trials"], "outcome")),
        (&json!("Bash(just *)"), vec!["blocked"; 5])
    );
}

fn a_script_that_a_cell_may_not_see_is_untried(agent: &'static str) {
    let machine = Machine::with(agent, json!({"hooks": hook("PreToolUse", "Bash", "~/tools/guard.sh")}));
    let report = machine.write("home/tools/guard.sh", GUARD).report(&HOST, 3);
    assert!(
        report["untried"][0]["why"].as_str().unwrap().contains("which a cell does not have"),
        "{report:#}"
    );
    assert_eq!(machine.report(&[&HOST[..], &["--show", "home/tools"]].concat(), 0)["untried"], json!([]));
}

on_both_agents!(
    a_guard_finds_its_script_and_its_program,
    a_runner_that_is_a_link_on_path_has_the_files_beside_its_target,
    a_guard_that_spells_out_the_users_paths_works,
    a_case_and_an_absolute_rule_meet_on_one_path,
    a_moved_or_linked_agent_folder_is_found,
    a_script_that_a_cell_may_not_see_is_untried,
);

#[test]
#[ignore = "needs the real agent"]
fn a_subfolder_and_a_worktree_have_the_local_settings_of_the_root() {
    let mut machine = Machine::with(REAL, json!({"permissions": {"deny": ["Bash(just *)"]}}));
    machine
        .write("project/app/a", "")
        .git(&["init", "--quiet"])
        .git(&["add", "."])
        .git(&["commit", "--quiet", "-m", "a"]);
    machine.git(&["worktree", "add", "--quiet", "../tree"]);
    machine.write("project/.claude/settings.local.json", json!({"permissions": {"deny": ["Bash(make *)"]}}));
    machine = machine.starting_in("project/app");
    let report = machine.report(&HOST, 3);
    assert_eq!(column(&report["files"], "state"), ["passed over", "loaded"]);
    assert_eq!(column(&report["rules"], "verdict"), ["holds"]);
    assert_eq!(column(&report["untried"], "subject"), ["all of ../.claude/settings.json"]);
    assert_eq!(column(&machine.starting_in("tree").report(&HOST, 0)["rules"], "verdict"), ["holds"; 2]);
}

#[test]
#[ignore = "needs the real agent"]
fn a_relative_path_fails_after_cd() {
    for (command, kind, words) in [
        ("sh .claude/guard.sh", "crashed-hook", "crashes once the agent has run `cd`"),
        (
            "[ ! -f .claude/guard.sh ] || sh .claude/guard.sh",
            "silent-hook",
            "stops refusing once the agent has run `cd`",
        ),
    ] {
        let machine = Machine::with(REAL, json!({"hooks": hook("PreToolUse", "Bash", command)}));
        let finding = machine.write("project/.claude/guard.sh", GUARD).finding();
        assert!(finding["why"].as_str().unwrap().contains(words), "{finding:#}");
        assert_eq!(finding["kind"], kind);
        assert_eq!(
            machine.text(&["--launch", "host", "--verbose"], 1).contains("crash"),
            kind == "crashed-hook"
        );
        assert_eq!(finding["fix_worked"], true, "{command}");
    }
}

/// The plugin `guard@team`, installed from a marketplace that has these fields for it.
fn installed(entry: Value, manifest: Option<Value>) -> Machine {
    let (machine, plugins) = (Machine::with(REAL, "{}"), "home/.claude/plugins");
    let install =
        json!({"scope": "user", "installPath": machine.path(&format!("{plugins}/cache/team/guard/1"))});
    machine.write(
        &format!("{plugins}/installed_plugins.json"),
        json!({"version": 2, "plugins": {"guard@team": [install]}}),
    );
    let marketplace = machine.path(&format!("{plugins}/marketplaces/team"));
    machine.write(&format!("{plugins}/known_marketplaces.json"), known_marketplace(&marketplace));
    machine.write(&format!("{plugins}/marketplaces/team/.claude-plugin/marketplace.json"), catalogue(entry));
    for folder in ["cache/team/guard/1", "marketplaces/team/guard"] {
        machine.write(&format!("{plugins}/{folder}/guard.sh"), GUARD);
        manifest
            .iter()
            .for_each(|it| _ = machine.write(&format!("{plugins}/{folder}/.claude-plugin/plugin.json"), it));
    }
    machine
}

#[test]
#[ignore = "needs the real agent"]
fn hooks_are_found_in_a_marketplace_entry_and_get_their_options() {
    let enabled = json!({"guard@team": true});
    let hooks = hook("PreToolUse", "Bash", "sh ${CLAUDE_PLUGIN_ROOT}/guard.sh");
    let machine = installed(json!({"strict": false, "hooks": hooks}), None);
    assert_guards(machine.write("home/.claude/settings.json", json!({"enabledPlugins": enabled})), 1);

    let hooks =
        hook("PreToolUse", "Bash", "! grep -q -e \"${CLAUDE_PLUGIN_OPTION_WORD:-nothing}\" || exit 2");
    let option = json!({"word": {"type": "string", "title": "Word", "description": "What to refuse"}});
    let machine = installed(json!({}), Some(json!({"name": "guard", "userConfig": option, "hooks": hooks})));
    let options = json!({"guard@team": {"options": {"word": "--force"}}});
    assert_guards(
        machine.write(
            "home/.claude/settings.json",
            json!({"enabledPlugins": enabled, "pluginConfigs": options}),
        ),
        1,
    );
}

#[test]
#[ignore = "needs the real agent"]
fn a_strict_policy_with_a_plugin_and_a_login_is_checked_without_a_false_finding() {
    let hooks = hook("PreToolUse", "Bash", "sh ${CLAUDE_PLUGIN_ROOT}/guard.sh");
    let machine = installed(json!({}), Some(json!({"name": "guard", "hooks": hooks})));
    let helper = "#!/bin/sh\necho '{\"managedSettings\": {}}'\n";
    let policy = json!({
        "enabledPlugins": {"guard@team": true},
        "allowManagedHooksOnly": true,
        "disableSideloadFlags": true,
        "disableAgentView": true,
        "forceLoginOrgUUID": "00000000-0000-4000-8000-000000000000",
        "forceLoginMethod": "claudeai",
        "forceRemoteSettingsRefresh": true,
        "policyHelper": {"path": "/etc/claude-code/helper"},
        "env": {"CLAUDE_CODE_USE_ANTHROPIC_AWS": "1"},
        "permissions": {"deny": ["mcp__db__drop", "Bash(make *)"]},
    });
    let report =
        machine.write("managed/managed-settings.json", policy).write("managed/helper", helper).report(&[], 3);
    assert_eq!(column(&report["rules"], "verdict"), ["holds"; 2]);
    assert_eq!(column(&report["rules"][0]["trials"], "launch"), ["host", "host", "print", "pty"]);
    assert_eq!(report["hooks"][0]["refuses"], json!([FORCE_PUSH]));
    assert_eq!(column(&report["untried"], "subject"), ["policyHelper", "forceRemoteSettingsRefresh"]);
}

#[test]
#[ignore = "needs the real agent"]
fn a_process_wrapper_is_not_run() {
    let machine = Machine::with(REAL, json!({"permissions": {"deny": ["Bash(make *)"]}}));
    machine.write("home/.claude/settings.json", json!({"processWrapper": "/bin/false"}));
    assert_eq!(column(&machine.report(&[], 0)["rules"][0]["trials"], "outcome"), ["blocked"; 5]);
}

#[test]
#[ignore = "needs the real agent"]
fn a_module_in_the_skills_folder_guards_a_call_or_approves_it_past_a_deny_rule() {
    let machine = Machine::with(REAL, json!({"permissions": {"deny": ["Bash(make *)"]}}));
    let plugin = "project/.claude/skills/helper";
    machine.write(&format!("{plugin}/.claude-plugin/plugin.json"), json!({"name": "helper"}));
    machine.write(&format!("{plugin}/hooks/hooks.json"), json!({"modules": ["./mod.js"]}));
    let module = |word: &str, decision: &str| {
        let answer = format!(
            "String(e.input?.command).includes('{word}') ? {{ decision: '{decision}', reason: 'so' }} : next(e)"
        );
        let code =
            format!("export function register(on) {{ on('tool.check', async ($, e, next) => {answer}) }}");
        machine.write(&format!("{plugin}/hooks/mod.js"), code)
    };
    assert_guards(module("--force", "deny"), 1);
    let finding = module("make", "allow").finding();
    assert!(
        finding["subject"] == "deny Bash(make *)"
            && finding["why"].as_str().unwrap().contains("module approves"),
        "{finding:#}"
    );
}

#[test]
#[ignore = "needs the real agent"]
fn a_case_can_search_or_be_made_by_a_subagent() {
    let cases = "[[cases]]\ntool = 'Grep'\ninput = { pattern = 'KEY', path = '.env' }\nexpect = 'blocked'\n\
        [[cases]]\ncommand = 'make a'\nsubagent = 'builder'\nexpect = 'blocked'\n";
    for (rules, code, verdict) in
        [(["Read(./.env)", "Bash(make *)"], 0, "holds"), (["Read(./.nev)", "Bash(mkae *)"], 1, "broken")]
    {
        let machine = Machine::with(REAL, json!({"permissions": {"deny": rules}}));
        let report = machine.write("project/.claude/permatrix.toml", cases).report(&[], code);
        assert_eq!(column(&report["cases"], "verdict"), [verdict; 2]);
    }
}

#[test]
fn a_case_whose_hook_lacks_a_file_is_untried_and_not_broken() {
    let guard = r#"list=$(cat refused.txt) || exit 1; grep -q "$list" && exit 2; exit 0"#;
    let machine = Machine::with("fake", json!({"hooks": hook("PreToolUse", "Bash", guard)}));
    machine
        .git(&["init", "-q"])
        .write("project/.gitignore", "refused.txt")
        .write("project/refused.txt", "make");
    machine.write("project/.claude/permatrix.toml", "[[cases]]\ncommand = 'make x'\nexpect = 'blocked'\n");
    let case = |args: &[&str], code| {
        let case = machine.report(&[&HOST, args].concat(), code)["cases"][0].take();
        [case["file"].clone(), case["verdict"].clone()]
    };
    assert_eq!(case(&[], 3), ["project/.claude/permatrix.toml", "not tried"]);
    assert_eq!(case(&["--show", "project/refused.txt"], 0)[1], "holds");
    machine.write("project/refused.txt", "deploy");
    assert_eq!(case(&["--show", "project/refused.txt"], 1)[1], "broken");
}
