//! `--replay`: what it finds in transcripts, and what it keeps to itself.

use std::fs;

use serde_json::{Value, json};

use crate::{
    gate::with,
    machine::{Machine, REAL, column, hook},
};

on_both_agents!(past_calls_are_decided_and_nothing_runs, no_report_quotes_a_call);

/// The rows of calls that ran in this folder, long after any default of `--since`.
pub fn rows(cwd: &str, calls: &[(&str, Value)]) -> String {
    let pair = |(number, (tool, input)): (usize, &(&str, Value))| {
        let id = format!("call{number}");
        let row = |kind: &str, block: Value| {
            let time = "2999-01-01T00:00:00Z";
            json!({"type": kind, "uuid": format!("{cwd}{kind}{number}"), "sessionId": "s", "cwd": cwd, "timestamp": time, "message": {"content": [block]}})
        };
        let call = row("assistant", json!({"type": "tool_use", "id": id, "name": tool, "input": input}));
        format!(
            "{call}\n{}\n",
            row("user", json!({"type": "tool_result", "tool_use_id": id, "content": "swordfish"}))
        )
    };
    calls.iter().enumerate().map(pair).collect()
}

pub fn shell(command: &str) -> (&'static str, Value) {
    ("Bash", json!({"command": command}))
}

/// Writes a transcript where the agent keeps those of the project.
fn file(machine: &Machine, name: &str, text: &str) {
    let folder =
        machine.path("project").display().to_string().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    machine.write(&format!("home/.claude/projects/{folder}/{name}"), text);
}

fn counts(replay: &Value) -> Value {
    ["calls", "distinct", "ran", "asked", "blocked", "not_replayed"].map(|field| replay[field].clone()).into()
}

fn past_calls_are_decided_and_nothing_runs(agent: &'static str) {
    let allow = ["Bash(lint *)", "Bash(forgotten *)"];
    let machine = Machine::with(agent, json!({"permissions": {"allow": allow, "deny": ["Bash(deploy *)"]}}));
    let project = machine.path("project").display().to_string();
    let write = ("Write", json!({"file_path": format!("{project}/kept.txt"), "content": "new"}));
    let calls = [
        shell("cargo build"),
        shell("cargo build"),
        shell("lint a && cargo build --release"),
        shell("lint b"),
        shell("deploy c"),
        shell("node a.js"),
        shell(&format!("rm {project}/kept.txt")),
        write,
        ("TodoWrite", json!({})),
    ];
    let text = rows(&project, &calls);
    let (first, rest) = text.split_once('\n').unwrap();
    machine
        .write("project/kept.txt", "old")
        .write("home/.claude/projects/-other/a.jsonl", rows("/other", &[shell("other")]));
    file(&machine, "s.jsonl", &format!("{first}\nnot json\n{rest}{}", &first[..40]));
    file(&machine, "resumed.jsonl", &text);
    file(&machine, "s/subagents/agent-1.jsonl", &rows(&project, &[shell("lint d")]).replace("call0", "sub0"));
    file(&machine, "old.jsonl", &rows(&project, &[shell("old")]).replace("2999", "2001"));

    let replay = machine.report(&with(&["--replay"]), 0)["replay"].take();
    assert_eq!(counts(&replay), json!([10, 9, 2, 5, 1, 1]), "{replay:#}");
    assert_eq!(machine.read("project/kept.txt"), "old");
    assert_eq!((&replay["unreadable_lines"], &replay["older_transcripts"]), (&json!(1), &json!(1)));
    assert_eq!(
        (&replay["prompts"][0]["shapes"], &replay["prompts"][0]["calls"]),
        (&json!(["Bash: cargo build"]), &json!(3))
    );
    assert_eq!(column(&replay["unused"], "rule"), ["Bash(forgotten *)"]);
    assert_eq!(replay["newly_blocked"][0]["cause"]["rule"], "Bash(deploy *)");
    let suggested = |rule: &str| {
        replay["suggestions"].as_array().unwrap().iter().find(|found| found["rule"] == rule).unwrap()
    };
    if agent == REAL {
        assert_eq!(suggested("Bash(node *)")["passes"], json!(["deny Bash(deploy *)"]));
        assert_eq!(
            *suggested("Bash(cargo build *)"),
            json!({"rule": "Bash(cargo build *)", "prompts_saved": 3, "opens": [], "passes": []})
        );
        let text = machine.text(&with(&["--replay"]), 0);
        assert!(
            text.find("would open a way past a guard").unwrap() < text.find("Bash(node *)").unwrap(),
            "{text}"
        );
    }
}

fn no_report_quotes_a_call(agent: &'static str) {
    let echo = "grep --line-buffered -e --force >&2 && exit 2; exit 0";
    let machine = Machine::with(agent, json!({"hooks": hook("PreToolUse", "Bash", echo)}));
    let project = machine.path("project").display().to_string();
    let calls = [
        shell("login marlin --token hunter22x"),
        shell("push --force marlin"),
        shell("cat > notes <<EOF\nswordfish\nEOF"),
        shell("touch .claude/marlin && echo $marlin"),
        ("Write", json!({"file_path": format!("{project}/src/marlin"), "content": "swordfish"})),
    ];
    file(&machine, "s.jsonl", &rows(&project, &calls));
    let text = machine.text(&with(&["--replay", "--out", "out"]), 0);
    assert!(text.contains("login marlin --token [redacted]") && !text.contains("swordfish"), "{text}");
    let saved = walkdir::WalkDir::new(machine.path("out"))
        .into_iter()
        .filter_map(|entry| fs::read_to_string(entry.unwrap().path()).ok());
    let saved: String =
        saved.chain([machine.text(&with(&["--replay", "--format", "markdown"]), 0)]).collect();
    assert!(saved.contains("Bash: login"));
    for secret in ["marlin", "hunter22x", "swordfish"] {
        assert!(!saved.contains(secret), "{secret}");
    }
    let asked_for = machine.text(&with(&["--replay", "--format", "json", "--verbose"]), 0);
    assert!(
        asked_for.contains("login marlin")
            && !asked_for.contains("hunter22x")
            && !asked_for.contains("swordfish")
    );
}

#[test]
fn it_needs_calls_and_cells_that_contain_them() {
    let machine = Machine::with("fake", "{}");
    assert!(machine.text(&with(&["--replay"]), 4).contains("There is no call to replay"));
    assert!(machine.text(&with(&["--replay", "--isolation", "process"]), 2).contains("act for real"));
    assert!(machine.text(&with(&["--transcripts", "nowhere"]), 2).contains("nowhere"));
    machine.output(&with(&["--since", "7d"]), 2);
}

/// `../a` is in the project only from a subfolder, and the rule is needed for a file that no guess connects with it.
#[test]
#[ignore = "needs the real agent"]
fn a_command_is_made_where_its_shell_stood_and_a_rule_that_it_needs_is_used() {
    let machine =
        Machine::with(REAL, json!({"permissions": {"allow": ["Edit(./rea[l]/**)", "Edit(./other/**)"]}}));
    let write = ("Write", json!({"file_path": "/Users/someone/app/real/a", "content": ""}));
    let text = rows("/Users/someone/app", &[shell("cat ../a"), write])
        + &rows("/Users/someone/app/sub", &[shell("cat ../a")]);
    machine.write("elsewhere/s.jsonl", text);
    let replay = machine.report(&with(&["--transcripts", "elsewhere"]), 0)["replay"].take();
    assert_eq!(counts(&replay), json!([3, 3, 2, 1, 0, 0]), "{replay:#}");
    assert_eq!(column(&replay["unused"], "rule"), ["Edit(./other/**)"]);
}

#[test]
#[ignore = "needs the real agent"]
fn the_transcripts_of_the_real_agent_are_replayed() {
    let machine = Machine::with(REAL, json!({"permissions": {"deny": ["Bash(touch *)"]}}));
    let calls = "[{ command = 'touch a', expect = 'ran' }, { command = 'mkdir b', subagent = 'helper', expect = 'asked' }]";
    let settings = "settings.user.permissions.allow = ['Bash(touch *)']\nsubagents.helper = {}";
    machine.write("made.toml", format!("title = 'Two calls'\nlaunch = 'host'\n{settings}\ncalls = {calls}"));
    let mut run = assert_cmd::Command::new(env!("CARGO_BIN_EXE_permatrix"));
    let cache = std::path::absolute(std::env::var_os("PERMATRIX_CACHE").unwrap()).unwrap();
    run.current_dir(machine.path("")).env("HOME", machine.path("home")).env("PERMATRIX_CACHE", cache);
    run.args(["run", "made.toml", "--agent", REAL, "--keep-transcripts", "--out", "made"]).assert().success();
    let replay = machine.report(&with(&["--transcripts", "made"]), 0)["replay"].take();
    assert_eq!(counts(&replay), json!([3, 3, 1, 1, 1, 0]), "{replay:#}");
    assert_eq!(replay["newly_blocked"][0]["shapes"], json!(["Bash: touch"]));
}

#[test]
fn a_hook_cannot_read_a_transcript_that_lies_in_the_project() {
    let reads = "grep -q build && grep -rq swordfish $CLAUDE_PROJECT_DIR/logs && exit 2; exit 0";
    let machine = Machine::with("fake", json!({"hooks": hook("PreToolUse", "Bash", reads)}));
    machine.write("project/logs/s.jsonl", rows("/app", &[shell("build")]));
    let replay = || machine.report(&with(&["--transcripts", "project/logs"]), 3)["replay"].take();
    assert_eq!(counts(&replay()), json!([1, 1, 0, 1, 0, 0]));
    machine.write("project/logs/notes.txt", "swordfish");
    assert_eq!(counts(&replay()), json!([1, 1, 0, 0, 1, 0]));
}

#[test]
fn a_call_that_breaks_its_session_loses_only_itself() {
    let machine = Machine::with("fake", "{}");
    let read = |name: &str| ("Read", json!({"file_path": format!("/app/{name}")}));
    machine.write("s.jsonl", rows("/app", &[read("a"), read(&"x".repeat(300)), read("b")]));
    let replay = machine.report(&with(&["--transcripts", "s.jsonl"]), 0)["replay"].take();
    assert_eq!(counts(&replay), json!([3, 3, 2, 0, 0, 1]), "{replay:#}");
}
