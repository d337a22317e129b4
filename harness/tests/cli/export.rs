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
fn a_leak_is_said_in_words_in_every_format() {
    let home = Home::new();
    home.write("leak.toml", format!("prompt = 'made-up-value'\n{}", LEAK));
    let leak = "the text \"made-up-value\" reached the model";
    for format in ["text", "markdown", "junit", "html"] {
        let ended = home.permatrix(&format!("run leak.toml --agent fake --format {format}")).exits(1);
        let text = ended.stdout.replace("&quot;", "\"").replace("\\\"", "\"");
        assert!(text.contains(leak) && !text.contains("request_lacks: "), "{text}");
    }
    assert_eq!(home.saved().cells[0].differences[0].seen, serde_json::json!([]));
    home.permatrix("explain leak").exits(0).prints(leak).prints("the file left held the text \"over\"");
    home.permatrix("export leak.toml --agent fake")
        .exits(1)
        .prints("- The text \"made-up-value\" reached the model.\n")
        .prints(&format!("| the call was blocked, but {leak} |"))
        .prints("| pass | default/host | `2` | the call is blocked | the call was blocked |");
}

const LEAK: &str = r#"title = "It stays out"
launch = "host"
settings.user.permissions.deny = ["Bash(touch *)"]
files.left = "over"
after.files.left.lacks = "over"
calls = [
    { command = "touch a", expect = "blocked", check.request_lacks = "made-up-value" },
    { command = "touch b", expect = "blocked" },
]"#;

#[test]
fn a_long_report_fits_a_tracker_and_its_archive_reproduces_the_bug() {
    let home = Home::new();
    let (text, bytes) = ("a line\n".repeat(30_000), [0xff, 0, 1]);
    home.write("own/plugin/large.md", &text)
        .write("own/plugin/bytes", bytes)
        .script("own/plugin/tool", "true");
    home.write("own/scenario.toml", "not the scenario");
    home.write(
        "own/bug.toml",
        format!("files.plugin.from = 'plugin'\nfiles.other.from = 'scenario.toml'\n{GUARD}"),
    );
    let export = format!("export own/bug.toml --agent fake:{LOOSE}");
    let report =
        home.permatrix(&export).exits(1).complains("Attach permatrix-out/permatrix-report.tar.gz").stdout;
    assert!(
        report.len() < 65_536 && report.contains("The call ran unasked.") && !report.contains("Cut to fit")
    );
    let digest = home.saved().scenarios.remove(0).sha256;

    let between = |start: &str| report.split_once(start).unwrap().1.split_once('`').unwrap().0;
    std::fs::copy(home.path("permatrix-out/permatrix-report.tar.gz"), home.path("permatrix-report.tar.gz"))
        .unwrap();
    let mut tar = std::process::Command::new("tar");
    tar.current_dir(home.root());
    Ended::of(tar, between("with `tar ")).exits(0);
    home.permatrix(between("run `permatrix ")).exits(1).prints("FAIL looser");
    assert_eq!(home.saved().scenarios[0].sha256, digest);

    // The archive of an earlier report must not pass for that of the next.
    home.write("own/bug.toml", GUARD).permatrix(&export).exits(1);
    assert!(!home.path("permatrix-out/permatrix-report.tar.gz").exists());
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
