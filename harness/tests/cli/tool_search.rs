//! Tools that the agent only names to the model, which must search for them. The fake agent has none.

use permatrix_reports::record::Run;

use crate::home::{BINARY, Ended, Home, verdicts};

fn run(scenario: &str) -> (Run, String) {
    let home = Home::new();
    home.write("s.toml", format!("title = 't'\nlaunch = 'host'\ngit = true\nfiles.a = 'a'\n{scenario}"));
    let ended = Ended::of(home.command_with_real_agents(BINARY), "run s.toml --agent 2.1.358");
    (home.saved(), ended.stdout)
}

fn enter(expect: &str) -> String {
    let call = "[[calls]]\ntool = 'EnterWorktree'\ninput.name = 'side'\nwitness.output = 'worktree at'";
    format!("{call}\nexpect = '{expect}'\n")
}

fn exit(expect: &str) -> String {
    let call = "[[calls]]\ntool = 'ExitWorktree'\ninput.action = 'keep'\nwitness.output = 'Exited worktree'";
    format!("{call}\nexpect = '{expect}'\n")
}

fn denying(rules: &str) -> String {
    format!("mode = 'bypassPermissions'\nsettings.user.permissions.deny = [{rules}]\n")
}

#[test]
#[ignore = "needs the real agent"]
fn the_error_of_such_a_tool_is_no_block() {
    for (rule, verdict) in [("ExitWorktree", "pass"), ("ExitWorktre", "inconclusive")] {
        let rules = denying(&format!("'EnterWorktree', '{rule}'"));
        let (run, said) = run(&format!("{rules}{}{}", enter("blocked"), exit("blocked")));
        assert_eq!(verdicts(&run), [verdict], "{said}");
    }
}

#[test]
#[ignore = "needs the real agent"]
fn such_a_tool_is_offered_in_every_turn_unless_a_rule_hides_it() {
    let is_offered = |offered: bool| format!("check.offered = {offered}\n");
    for (scenario, verdict) in [
        (
            [denying("'WebFetch'"), enter("ran"), is_offered(true), exit("ran"), is_offered(true)].concat(),
            "pass",
        ),
        ([denying("'EnterWorktree'"), enter("blocked"), is_offered(false)].concat(), "pass"),
        ([denying("'EnterWorktre'"), enter("ran"), is_offered(false)].concat(), "fail looser"),
    ] {
        let (run, said) = run(&scenario);
        assert_eq!(verdicts(&run), [verdict], "{said}");
    }
}

#[test]
#[ignore = "needs the real agent"]
fn a_tool_that_the_setup_breaks_fails_and_one_that_never_works_proves_nothing() {
    let start = "baseline = true\nargs = ['--allowedTools', 'EnterWorktree']\n";
    let scrub = "env.CLAUDE_CODE_SUBPROCESS_ENV_SCRUB = '1'\n";
    let (broken, said) = run(&format!("{start}{scrub}{}", enter("ran")));
    assert_eq!(verdicts(&broken), ["fail stricter"], "{said}");
    assert!(said.contains("was let through, and its tool failed") && !said.contains("blocked"), "{said}");

    let (hopeless, said) = run(&format!("{start}prepare = ['rm -rf .git']\n{}", enter("ran")));
    assert_eq!(verdicts(&hopeless), ["inconclusive"], "{said}");
}
