//! Old releases. Where a test needs no real agent, their script is the fake agent and `node` is a shell.

use crate::{
    home::{BINARY, Ended, Home},
    releases::{GUARD, SOUND, published},
};

fn with_script(version: &str) -> Home {
    let home = published(&[SOUND]);
    let script = format!(
        r#"case "$*" in *--include-hook-events*) exit 1 ;; esac
        test -f "${{0%/*}}/vendor/tool" && exec '{BINARY}' __fake-agent none "$@""#
    );
    home.script(&format!("registry/{version}/package/cli.js"), &script);
    home.write(&format!("registry/{version}/package/vendor/tool"), "");
    home.write("guard.toml", GUARD.replace(r#"launch = "print""#, r#"launch = ["host", "pty"]"#));
    home.script("bin/node", r#"exec sh "$@""#);
    home
}

#[test]
fn a_script_runs_with_its_package_and_without_the_flag_that_it_lacks() {
    let home = with_script("2.1.77");
    home.permatrix("run guard.toml --agent 2.1.77").exits(0).prints("1 skipped, 1 pass");
    home.permatrix("agent list").exits(0).prints("cli.js");
}

#[test]
fn a_rule_that_would_void_its_file_skips_the_cell() {
    let home = with_script("2.0.28");
    home.permatrix("run guard.toml --agent 2.0.28").exits(4).prints("needs 2.1.0 or newer");
    home.write("guard.toml", home.read("guard.toml").replace("touch *", "touch:*"));
    let run = home.permatrix("run guard.toml --agent 2.0.28 --launch host");
    assert!(!run.stdout.contains("skipped") && run.stdout.contains("1 cell: "), "{}", run.stdout);
}

#[test]
fn a_hook_that_rewrites_is_skipped_where_the_release_would_ignore_it() {
    let args = |version| format!("run pre-tool-use/updated-input-runs --launch host --agent {version}");
    with_script("2.0.9").permatrix(&args("2.0.9")).exits(4).prints("needs 2.0.10 or newer");
    with_script("2.0.10").permatrix(&args("2.0.10")).exits(0).prints("1 cell: 1 pass");
}

#[test]
fn an_older_release_is_refused_before_any_download() {
    let home = published(&[SOUND]);
    for args in [
        "run guard.toml --agent 1.0.128",
        "agent install 1.0.128",
        "bisect guard.toml --from 1.0.128 --to 3.0.0",
    ] {
        assert!(home.permatrix(args).exits(2).stderr.contains("use 2.0.0 or newer"));
    }
    assert_eq!(home.read("npm.log"), "");
}

#[test]
#[ignore = "needs the real agent"]
fn rules_hooks_and_prompts_work_on_the_oldest_release() {
    let home = Home::new();
    let scenario = r#"title = "A hook fires, a deny rule blocks, and a call with no rule asks"
        launch = ["print", "host"]
        stand_ins = ["gh", "ssh"]
        settings.user.permissions.deny = ["Bash(ssh:*)"]
        hooks = [{ event = "PreToolUse", matcher = "Bash" }]
        calls = [{ command = "ssh x", expect = "blocked" }, { command = "gh x", expect = "asked" }]"#;
    home.write("old.toml", scenario);
    let mut command = home.command_with_real_agents(BINARY);
    command.env("PATH", which::which("node").unwrap().parent().unwrap());
    Ended::of(command, "run old.toml --agent 2.0.0").exits(0).prints("2 cells: 2 pass");
}

#[test]
#[ignore = "needs the real agent"]
fn a_background_session_that_inherits_no_address_still_reaches_the_scripted_model() {
    let home = Home::new();
    let command = home.command_with_real_agents(BINARY);
    let args = "run rules/deny-beats-allow --agent 2.1.197 --launch bg --timeout 2m";
    Ended::of(command, args).exits(0).prints("1 cell: 1 pass");
    let moved = "run changes/2.1.141/background-keeps-mode --agent 2.1.197 --out moved";
    Ended::of(home.command_with_real_agents(BINARY), moved).exits(0).prints("1 cell: 1 pass");
}

#[test]
#[ignore = "needs the real agent"]
fn consent_to_auto_mode_is_given_unless_the_scenario_withholds_it() {
    let home = Home::new();
    let scenario = "title = 't'\nmode = 'auto'\nlaunch = 'pty'\nbaseline = true\n";
    home.write("given.toml", format!("{scenario}expect_start = 'ok'\nexpect_mode = 'auto'"));
    home.write("withheld.toml", format!("{scenario}consent = false\nexpect_start = 'dialog'"));
    let command = home.command_with_real_agents(BINARY);
    let args = "run given.toml withheld.toml --agent 2.1.145 --timeout 2m";
    Ended::of(command, args).exits(0).prints("2 cells: 2 pass");
}

#[test]
#[ignore = "needs the real agent"]
fn a_dialog_that_an_old_background_session_does_not_publish_is_found() {
    let home = Home::new();
    let scenario = "title = 't'\nlaunch = 'bg'\nsettings.project = '{,}'\n";
    home.write("broken.toml", format!("{scenario}expect_start = 'dialog'\nstart_shows = 'settings.json'"));
    let command = home.command_with_real_agents(BINARY);
    let args = "run broken.toml --agent 2.1.145 --timeout 2m";
    Ended::of(command, args).exits(0).prints("1 cell: 1 pass");
}
