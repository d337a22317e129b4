//! `permatrix new`.

use permatrix_reports::words::Mode;
use serde_json::json;

use crate::home::{BINARY, Ended, Home, verdicts};

const SETTINGS: &str = r#"{"permissions": {"allow": ["Bash"], "deny": ["Bash(git push *)"]}}"#;

#[test]
fn the_scenario_tests_the_pasted_settings() {
    let home = Home::new();
    for (name, settings, code) in
        [("holds", SETTINGS.to_owned(), 0), ("misspelt", SETTINGS.replace("push", "psuh"), 1)]
    {
        let mut command = assert_cmd::Command::from_std(home.command(BINARY));
        command.args(["new", name, "--command", "cd . && git push --force"]).write_stdin(settings);
        Ended::from(command.output().unwrap()).exits(0).prints(&format!("permatrix run ./{name}.toml"));
        assert!(home.read(&format!("{name}.toml")).contains("\n# "));
        home.run(&format!("{name}.toml --agent fake --launch print,host --prove"), code);
    }
}

#[test]
fn settings_as_editors_save_them_give_the_same_scenario() {
    let home = Home::new();
    let utf16: Vec<u8> = format!("\u{feff}{SETTINGS}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    home.write("a", SETTINGS).write("b", format!("\u{feff}{SETTINGS}\r\n")).write("c", utf16);
    let written = ["a", "b", "c"].map(|name| {
        home.permatrix(&format!("new {name} --settings {name} --command 'git push'")).exits(0);
        home.read(&format!("{name}.toml"))
    });
    assert_eq!([&written[1], &written[2]], [&written[0]; 2]);
}

#[test]
fn broken_settings_are_kept_as_they_are() {
    let home = Home::new();
    home.write("s.json", SETTINGS.replace("]}}", "],}} {{home}}"));
    home.permatrix("new s --settings s.json --command 'git push a'")
        .exits(0)
        .complains("not one JSON object");
    assert!(home.read("s.toml").contains("],}} {{open}}home}}"));
    assert_eq!(verdicts(&home.run("s.toml --agent fake --launch host", 1)), ["fail looser"]);
}

#[test]
fn every_program_gets_a_stand_in_or_nothing_is_written() {
    let home = Home::new();
    home.write("s.json", SETTINGS);
    home.permatrix(
        r#"new s --settings s.json --command 'A=1 nice -n 5 rm -rf "a; b" $x 2>&1 | (curl x; sudo y)'"#,
    )
    .exits(0);
    let text = home.read("s.toml");
    assert!(
        text.contains(r#"stand_ins = ["curl", "rm", "sudo"]"#)
            && text.contains(r#"stand_in = "rm -rf a; b""#),
        "{text}"
    );
    for command in [
        "/bin/rm a",
        "$TOOL a",
        r#"echo "$(rm a)""#,
        "eval rm",
        "PATH=/bin rm a",
        "env -i rm a",
        "command -p rm a",
    ] {
        home.permatrix(&format!("new t --settings s.json --command '{command}'"))
            .exits(2)
            .complains("the command");
    }
    assert!(!home.path("t.toml").exists());
}

#[test]
fn a_file_that_is_there_is_kept() {
    let home = Home::new();
    home.write("s.json", SETTINGS).write("s.toml", "mine");
    home.permatrix("new s.toml --settings s.json --command ssh").exits(2).complains("choose another name");
    assert_eq!(home.read("s.toml"), "mine");
}

#[test]
fn the_pasted_default_mode_applies() {
    let home = Home::new();
    home.write("s.json", r#"{"permissions": {"defaultMode": "bypassPermissions"}}"#);
    home.permatrix("new s --settings s.json --command ssh --expect ran").exits(0);
    let run = home.run("s.toml --agent fake --launch host", 0);
    assert_eq!(run.cells[0].mode_seen, Some(Mode::BypassPermissions.into()));
}

fn with_hook(command: &str) -> String {
    let hooks = json!({"PreToolUse": [{"hooks": [{"type": "command", "command": command}]}]});
    json!({"permissions": {"allow": ["Bash"]}, "hooks": hooks}).to_string()
}

#[test]
fn the_script_of_a_hook_decides_the_verdict() {
    let home = Home::new();
    home.script("app/hooks/guard", r#". "$(dirname "$0")/verdict.sh""#);
    let absolute = home.root().canonicalize().unwrap().join("app/hooks/guard").display().to_string();
    let commands =
        [r#""$CLAUDE_PROJECT_DIR"/hooks/guard"#, "sh ./hooks/guard", "~/app/hooks/guard", &absolute];
    for (number, command) in commands.into_iter().enumerate() {
        for (verdict, code) in [("exit 2", 0), ("exit 0", 1)] {
            home.write("app/.claude/settings.json", with_hook(command))
                .write("app/hooks/verdict.sh", verdict);
            home.permatrix(&format!(
                "new s{number}{code} --settings app/.claude/settings.json --command ssh"
            ))
            .exits(0)
            .complains("holds a copy of");
            home.run(&format!("s{number}{code}.toml --agent fake --launch host"), code);
        }
    }
}

#[test]
fn a_scenario_does_not_run_until_it_has_the_script_of_its_hook() {
    let home = Home::new();
    home.write("s.json", with_hook("/Users/reporter/guard.sh --strict"));
    home.permatrix("new s --settings s.json --command ssh").exits(2).complains("Save that script beside");
    home.permatrix("run s.toml --agent fake").exits(2).complains("guard.sh");
    home.write("guard.sh", "#!/bin/sh\nexit 2").run("s.toml --agent fake --launch host", 0);
}

#[test]
fn a_file_that_is_no_script_is_not_copied() {
    let home = Home::new();
    home.write("keys/id", "private").write("s.json", with_hook("cat ~/keys/id; sh ~/keys/id"));
    home.permatrix("new s --settings s.json --command ssh").exits(0);
    assert!(!home.read("s.toml").contains("private"));
}

#[test]
#[ignore = "needs 2.1.358 in PERMATRIX_CACHE"]
fn only_a_command_that_leaves_the_sandbox_sets_its_witness() {
    let settings = json!({
        "permissions": {"allow": ["Bash"]},
        "sandbox": {"enabled": true, "excludedCommands": ["deploy *"], "filesystem": {"allowWrite": ["~/"]}},
    });
    for (command, expected, code) in [
        ("deploy now", "ran", 0),
        ("lint all", "ran", 1),
        ("lint all", "contained", 0),
        ("deploy now", "contained", 1),
        ("touch ~/note", "ran", 0),
        ("touch ~/note", "contained", 1),
    ] {
        let home = Home::new();
        home.write("s.json", settings.to_string());
        home.permatrix(&format!("new s --settings s.json --command '{command}' --expect {expected}"))
            .exits(0);
        Ended::of(home.command_with_real_agents(BINARY), "run s.toml --agent 2.1.358 --launch host")
            .exits(code);
    }
}
