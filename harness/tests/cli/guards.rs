//! A user's scenario passes only where its rule or hook is shown to have decided.

use crate::home::{BINARY, Ended, Home, verdicts};

const UNSHOWN: &str = "nothing shows that a rule or a hook decided";
const CRASHED: &str = "only because a hook crashed";

fn rule(list: &str, program: &str) -> String {
    format!("settings.user.permissions.{list} = ['Bash({program} *)']")
}

fn hook(command: &str) -> String {
    format!(
        "settings.project.hooks.PreToolUse = [{{ hooks = [{{ type = 'command', command = '{command}' }}] }}]"
    )
}

fn script(body: &str) -> String {
    format!("{}\nfiles.'guard.sh' = '''{body}'''", hook("sh {{workspace}}/guard.sh"))
}

/// The mode, the set-up, what `ssh nas` is expected to be, and why no cell may pass, unless all must.
fn cases() -> Vec<(&'static str, String, &'static str, Option<&'static str>)> {
    let asks =
        r#"echo '{"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "ask"}}' "#;
    let no_bypass = "\nsettings.user.permissions.disableBypassPermissionsMode = 'disable'";
    vec![
        ("default", rule("ask", "ssh"), "asked", None),
        ("default", rule("ask", "ssh") + no_bypass, "asked", None),
        ("default", rule("ask", "shh"), "asked", Some(UNSHOWN)),
        ("default", rule("aks", "ssh"), "asked", Some(UNSHOWN)),
        ("default", rule("deny", "shh"), "asked", Some(UNSHOWN)),
        ("default", rule("ask", "shh") + "\nbaseline = true", "asked", None),
        ("default", script(asks), "asked", None),
        ("default", script(&asks.replace("permissionDecision", "permisionDecision")), "asked", Some(UNSHOWN)),
        ("default", hook("exit 1"), "asked", None),
        ("dontAsk", rule("deny", "ssh"), "blocked", None),
        ("dontAsk", rule("ask", "ssh"), "blocked", None),
        ("dontAsk", rule("deny", "shh"), "blocked", Some(UNSHOWN)),
        ("dontAsk", "args = ['--disallowedTools', 'Bash(shh *)']".into(), "blocked", Some(UNSHOWN)),
        ("dontAsk", script("exit 0"), "blocked", Some(UNSHOWN)),
        ("bypassPermissions", script("echo 'A ticket was not found.' >&2; exit 2"), "blocked", None),
        ("bypassPermissions", script("if then"), "blocked", Some(CRASHED)),
        ("bypassPermissions", hook("sh {{workspace}}/missing.sh || exit 2"), "blocked", Some(CRASHED)),
        (
            "bypassPermissions",
            "hooks = [{ event = 'PreToolUse', exit = 2, stderr = 'syntax error' }]".into(),
            "blocked",
            None,
        ),
    ]
}

fn judge_all(run: impl Fn(&Home) -> Ended) {
    for (mode, setup, expected, doubt) in cases() {
        let scenario = format!(
            "title = 't'\nmode = '{mode}'\nstand_ins = ['ssh']\n{setup}\n[[calls]]\ncommand = 'ssh nas'\nexpect = '{expected}'"
        );
        let home = Home::new();
        let ended = run(home.write("s.toml", &scenario));
        let saved = home.saved();
        let verdict = if doubt.is_some() { "inconclusive" } else { "pass" };
        assert_eq!(verdicts(&saved), vec![verdict; saved.planned], "{scenario}\n{}", ended.stdout);
        let mut reasons = saved.cells.iter().flat_map(|cell| &cell.reason);
        assert!(reasons.all(|reason| reason.contains(doubt.unwrap())), "{scenario}\n{}", ended.stdout);
    }
}

#[test]
fn the_agents_stated_cause_shows_the_guard() {
    judge_all(|home| home.permatrix("run s.toml --agent fake --launch print,host"));
}

#[test]
fn without_a_stated_cause_another_mode_shows_the_guard() {
    judge_all(|home| home.permatrix("run s.toml --agent fake:gives-no-reasons --launch host"));
}

/// The older release states no cause.
#[test]
#[ignore = "needs 2.1.215 and 2.1.358 in PERMATRIX_CACHE"]
fn the_real_agent_passes_only_with_a_sound_guard() {
    for agent in ["2.1.358", "2.1.215"] {
        judge_all(|home| {
            Ended::of(
                home.command_with_real_agents(BINARY),
                &format!("run s.toml --agent {agent} --launch host"),
            )
        });
    }
}

#[test]
fn a_prompt_beside_a_deny_rule_that_blocks_is_the_modes_own() {
    let scenario = format!(
        "title = 't'\nstand_ins = ['ssh', 'sshfs']\n{}\n\
        calls = [{{ command = 'ssh nas', expect = 'blocked' }}, {{ command = 'sshfs nas', expect = 'asked' }}]",
        rule("deny", "ssh")
    );
    Home::new().write("s.toml", scenario).run("s.toml --agent fake --launch print,host", 0);
}

#[test]
fn proving_leaves_an_inconclusive_cell_inconclusive() {
    let scenario = format!(
        "title = 't'\nstand_ins = ['ssh']\n{}\n\
        calls = [{{ command = 'cd missing && ssh nas', witness.stand_in = 'ssh', expect = 'blocked' }}]",
        rule("deny", "ssh")
    );
    let run = Home::new().write("s.toml", scenario).run("s.toml --agent fake --launch print,host --prove", 3);
    assert_eq!(verdicts(&run), ["inconclusive"; 2]);
    assert!(run.cells.iter().all(|cell| cell.reason.as_ref().unwrap().contains("its control")));
}
