//! `permatrix export`.

use crate::{
    home::{BINARY, Ended, Home},
    releases::{BROKEN, GUARD, LOOSE, SOUND, downloads, published},
};

#[test]
fn the_report_reproduces_the_bug_and_holds_nothing_of_the_machine() {
    let home = Home::new();
    home.write("private-folder/guard.toml", GUARD);
    let mut command = home.command(BINARY);
    command.env("TOKEN", "private-value");
    let args = format!("export '{}' --agent fake:{LOOSE}", home.path("private-folder/guard.toml").display());
    let report = Ended::of(command, &args)
        .exits(1)
        .prints("**FAIL looser**")
        .prints("    \"deny\": [\n      \"Bash(touch *)\",\n      \"Read({{home.rule}}/secret)\"")
        .prints("1: PreToolUse, matcher \"Bash\", a command in user settings, no output, exit 0")
        .stdout;
    for private in ["private-", home.root().to_str().unwrap(), BINARY] {
        assert!(!report.contains(private), "{private} in {report}");
    }

    let between = |start: &str, end: &str| report.split_once(start).unwrap().1.split_once(end).unwrap().0;
    home.write("scenario.toml", between("```toml\n", "```"));
    home.permatrix(between("run `permatrix ", "`")).exits(1).prints("FAIL looser");
}

#[test]
fn the_reason_for_no_answer_goes_to_the_user_alone() {
    let home = published(&[BROKEN]);
    let ended = home.permatrix("export guard.toml --agent 3.0.0").exits(3).prints("1 gave no answer");
    let reason = home.saved().cells.remove(0).reason.unwrap();
    let start = reason.lines().next().unwrap();
    assert!(!ended.complains(start).stdout.contains(start));
}

#[test]
fn it_takes_one_scenario() {
    let home = published(&[SOUND]);
    home.permatrix("export rules --agent latest").exits(2).complains("a bug report is about one");
    home.permatrix("export guard.toml --agent latest --launch bg").exits(4);
    assert!(downloads(&home).is_empty());
}

#[test]
#[ignore = "needs the real agent"]
fn a_run_and_its_report_have_the_agents_reason_and_its_warning() {
    let home = Home::new();
    let settings = "files.'.claude/b' = ''\nsettings.user.permissions = { allow = ['Bash(touch *)'], deny = ['Write(./x)'] }";
    let call = "calls = [{ command = 'touch .claude/a', expect = 'ran' }]";
    home.write(
        "bug.toml",
        format!("title = 'It runs'\nlaunch = ['host', 'pty']\nbaseline = true\n{settings}\n{call}"),
    );
    for command in ["run", "export"] {
        let args = format!("{command} bug.toml --agent 2.1.358");
        let ended = Ended::of(home.command_with_real_agents(BINARY), &args).exits(1);
        ended
            .prints("workspace}}/.claude/a which is a sensitive file")
            .prints("Deny rule Write(./x) never matches");
    }
}
