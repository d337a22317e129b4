//! The accepted file excuses what a team has seen, and nothing that came later.

use std::fs;

use serde_json::json;

use crate::{
    gate::{FLAWED, with},
    machine::{HOST, Machine, SETTINGS, hook},
};

const FILE: &str = "accepted.toml";
const CASES: &str = "project/.claude/permatrix.toml";

#[test]
fn what_is_accepted_shows_and_does_not_fail() {
    let machine = Machine::with("fake", FLAWED);
    let gate = with(&["--fail-on", "untried,bypasses", "--accepted", "accepted.toml"]);
    assert!(machine.text(&gate, 2).contains("accepted.toml"));
    machine.output(&with(&["--write-accepted", "accepted.toml"]), 1);
    let read = || fs::read_to_string(machine.path("accepted.toml")).unwrap();
    let explained = read().replacen("reason = \"\"", "reason = \"It is harmless.\" # Ask the team.", 1);
    let text = machine.write("accepted.toml", &explained).text(&gate, 0);
    assert!(
        text.starts_with("0 findings. 0 guards untried. 0 bypasses.") && text.contains("It is harmless."),
        "{text}"
    );

    machine.write(SETTINGS, FLAWED.replace("deploy", "release"));
    let report = machine.report(&gate, 1);
    assert_eq!(report["stale_accepted"], json!(["untried: deny Skill(deploy) (.claude/settings.json)"]));
    machine.output(&with(&["--write-accepted", "accepted.toml"]), 1);
    assert!(read().contains("# Ask the team.") && !read().contains("deploy"));
    assert_eq!(machine.report(&gate, 0)["stale_accepted"], json!([]));

    for (text, cause) in [
        ("format = 3", "reads formats 1 to 2"),
        ("format = 1\n[[accepted]]\nnmae = 'a'", "did you mean `name`"),
    ] {
        machine.write("accepted.toml", text);
        assert!(machine.text(&with(&["--write-accepted", "accepted.toml"]), 2).contains(cause));
        assert_eq!(read(), text);
    }
}

#[test]
fn a_quiet_hook_that_was_accepted_as_a_crash_stays_accepted() {
    let guard = hook("PreToolUse", "Bash", "case $CLAUDE_TOOL_INPUT in *rm*) exit 2;; esac");
    let machine = Machine::with("fake", json!({ "hooks": guard }));
    let report = machine.report(&HOST, 1);
    assert_eq!(report["findings"][0]["kind"], "silent-hook");
    assert_eq!(report["hooks"][0]["state"], "checks nothing");
    accept(&machine, 1);
    let today = saved(&machine);
    machine.write(FILE, today.replace("silent-hook", "crashed-hook"));
    assert_ne!(saved(&machine), today);
    gate(&machine, 0);
    machine.output(&with(&["--write-accepted", FILE, "--accepted", FILE]), 0);
    assert!(saved(&machine).contains("Agreed.") && saved(&machine).matches("[[accepted]]").count() == 1);
}

/// Accepts all that a check with this exit code shows, with a reason.
#[track_caller]
fn accept(machine: &Machine, code: i32) {
    machine.output(&with(&["--write-accepted", FILE]), code);
    machine.write(FILE, saved(machine).replace("reason = \"\"", "reason = \"Agreed.\""));
    gate(machine, 0);
}

#[track_caller]
fn gate(machine: &Machine, code: i32) -> String {
    machine.text(&with(&["--accepted", FILE]), code)
}

fn saved(machine: &Machine) -> String {
    fs::read_to_string(machine.path(FILE)).unwrap()
}

fn format_1(entries: &[(&str, &str)]) -> String {
    let entry = |(name, file): &(&str, &str)| {
        format!(
            "[[accepted]]\nname = '{name}'\nproject = 'project'\nfile = '{file}'\nreason = 'Agreed.' # Why.\n"
        )
    };
    format!("format = 1\n{}", entries.iter().map(entry).collect::<String>())
}

#[test]
fn a_case_that_was_accepted_as_blocked_fails_once_it_runs() {
    let old = format_1(&[("broken-case: Bash: make", CASES)]);
    for is_old in [false, true] {
        let machine = Machine::with("fake", json!({"permissions": {"deny": ["Bash(make)"]}}));
        accept(machine.write(CASES, "[[cases]]\ncommand = 'make'\nexpect = 'asked'\n"), 1);
        if is_old {
            gate(machine.write(FILE, &old), 0);
        }
        machine.write(SETTINGS, json!({"permissions": {"allow": ["Bash(make)"]}}));
        assert!(gate(&machine, 1).contains("does not list: Bash: make: ran in default/host"));
        accept(&machine, 1);
        assert_eq!(saved(&machine).matches("broken-case").count(), 1);
    }
}

#[test]
fn a_second_hook_with_the_same_start_is_not_accepted_with_the_first() {
    let entry = |end: &str| json!({"type": "command", "command": format!("cat >/dev/null # {}{end}", "-".repeat(100))});
    let settings = |entries: &[_]| json!({"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": entries}]}});
    let machine = Machine::with("fake", settings(&[entry("a")]));
    accept(&machine, 3);
    gate(machine.write(SETTINGS, settings(&[entry("a"), entry("b")])), 3);
    accept(&machine, 3);
    assert_eq!(saved(&machine).matches("[[accepted]]").count(), 2);
}

#[test]
fn a_new_guard_in_a_part_that_was_accepted_as_lost_fails() {
    for settings in [
        r#"{"permissions": {"deny": [RULES],}}"#,
        r#"{"permissions": {"deny": [RULES] "#,
        r#"{"permissions": {"Deny": [RULES]}}"#,
        r#"{"permissions": {"deny": [RULES], "deny": []}}"#,
    ] {
        let machine = Machine::with("fake", settings.replace("RULES", r#""Bash(make)""#));
        accept(&machine, 1);
        gate(machine.write(SETTINGS, settings.replace("RULES", r#""Bash(make)", "Bash(just)""#)), 1);
    }
}

#[test]
fn a_bypass_fails_once_it_runs_in_the_everyday_mode_too() {
    let settings =
        |allow: &[&str]| json!({"permissions": {"deny": ["Bash(git push --force *)"], "allow": allow}});
    let machine = Machine::with("fake", settings(&[]));
    accept(&machine, 0);
    let strictly = with(&["--accepted", FILE, "--fail-on", "bypasses"]);
    machine.output(&strictly, 0);
    machine.write(SETTINGS, settings(&["Bash(git *)"])).output(&strictly, 1);
}

#[test]
fn writing_keeps_the_entries_whose_subject_was_not_tried() {
    let machine = Machine::with("fake", "{}");
    let case = |mode: &str| {
        format!("[[cases]]\nname = '{mode}'\ncommand = 'make'\nexpect = 'asked'\nmode = '{mode}'\n")
    };
    accept(machine.write(CASES, case("default") + &case("bypassPermissions")), 1);
    machine.write("other.toml", case("default"));
    for (flags, code) in [(["--mode", "default"], 3), (["--cases", "other.toml"], 0)] {
        machine.output(&with(&[&["--write-accepted", FILE], &flags[..]].concat()), code);
        assert!(gate(&machine, 0).contains("broken-case: bypassPermissions Agreed."));
    }
    machine.write(CASES, case("default")).output(&with(&["--write-accepted", FILE]), 0);
    assert!(!saved(&machine).contains("[[accepted]]"));
}

#[test]
fn a_file_of_format_1_still_excuses_and_keeps_every_reason() {
    let deny = ["Write(./test/**)", "Skill(mysql -pmadeup1)", "Skill(PGPASSWORD=postgres psql -U postgres)"];
    let hooks = hook("PreToolUse", "Bash", "cat >/dev/null");
    let machine = Machine::with(
        "fake",
        json!({"env": {"NODE_ENV": "test"}, "permissions": {"deny": deny}, "hooks": hooks}),
    );
    let names = [
        "broken-rule: deny Write(./[env.NODE_ENV]/**)",
        "untried: deny Skill(mysql -pmadeup1)",
        "untried: deny Skill(PGPASSWORD=[redacted] psql -U [redacted])",
        "untried: PreToolUse hook on Bash: cat >/dev/null",
    ];
    gate(machine.write(FILE, format_1(&names.map(|name| (name, ".claude/settings.json")))), 0);
    machine.output(&["--write-accepted", FILE], 1);
    let text = saved(&machine);
    assert!(text.starts_with("format = 2") && !text.contains("madeup"), "{text}");
    assert_eq!([text.matches("'Agreed.' # Why.").count(), text.matches("seen = ").count()], [4, 4], "{text}");
    gate(&machine, 0);
}

#[test]
fn the_first_line_names_the_accepted_file_of_the_project() {
    let (machine, own) = (Machine::with("fake", FLAWED), "project/.claude/permatrix-accepted.toml");
    machine.output(&with(&["--write-accepted", own]), 1);
    assert!(fs::read_to_string(machine.path(own)).unwrap().contains("project = \".\""));
    let text = machine.text(&HOST, 0);
    assert!(text.lines().next().unwrap().ends_with(&format!(" accepted by {own}.")), "{text}");
    machine.write("other/.claude/settings.json", FLAWED).output(&with(&["other"]), 1);
}
