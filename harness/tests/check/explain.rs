//! The cause and the remedy that `--command` gives, and the causes of findings and cases.

use serde_json::{Value, json};

use crate::machine::{GUARD, HOST, Machine, REAL, USER, hook};

on_both_agents!(a_case_names_the_rule_that_decides_it);

/// Each rule has a line of its own: the first allow rule is on line 4.
fn lines(permissions: Value) -> String {
    format!("{:#}", json!({"permissions": permissions}))
}

fn answers(machine: &Machine, commands: &[&str]) -> Vec<Value> {
    let args = commands.iter().flat_map(|command| ["--command", command]);
    let args = Vec::from_iter(args.chain(HOST).chain(["--mode", "default"]));
    machine.report(&args, 0)["commands"].as_array().unwrap().clone()
}

fn cause(answer: &Value, fields: &[&str]) -> Value {
    fields.iter().map(|field| answer["trials"][0]["cause"][field].clone()).collect()
}

#[test]
#[ignore = "needs the real agent"]
fn the_rule_and_the_part_are_named() {
    let others = (0..40).map(|number| format!("Bash(other{number} *)"));
    let deny = Vec::from_iter(others.chain(["Bash(deploy *)".into()]));
    let machine = Machine::with(REAL, lines(json!({"allow": ["Bash(build *)"], "deny": deny})));
    machine.write(USER, lines(json!({"ask": ["Bash(other *)", "Bash(build release *)"]})));
    let all = answers(
        &machine,
        &["build a && deploy b", "build a; build release b", "build a && lint b", "build a"],
    );
    let fields = ["kind", "rule", "file", "line", "part"];
    assert_eq!(
        cause(&all[0], &fields),
        json!(["rule", "Bash(deploy *)", ".claude/settings.json", 47, "deploy b"])
    );
    assert_eq!(
        cause(&all[1], &fields),
        json!(["rule", "Bash(build release *)", "~/.claude/settings.json", 5, "build release b"])
    );
    assert_eq!(cause(&all[2], &fields), json!(["no-rule", null, null, null, "lint b"]));
    assert_eq!(cause(&all[3], &fields), json!(["rule", "Bash(build *)", ".claude/settings.json", 4, null]));
    let remedies = Vec::from_iter(all.iter().map(|answer| &answer["remedy"]["rules"]));
    assert_eq!(json!(remedies), json!([[], [], ["Bash(lint b)"], null]));
}

fn a_case_names_the_rule_that_decides_it(agent: &'static str) {
    let machine = Machine::with(agent, lines(json!({"allow": ["Bash(lint *)", "Bash(build *)"]})));
    machine.write("project/.claude/permatrix.toml", "[[cases]]\ncommand = 'build release'\nexpect = 'asked'");
    let text = machine.text(&HOST, 1);
    assert!(text.contains("cause     the allow rule Bash(build *) (.claude/settings.json:5)"), "{text}");
}

#[test]
#[ignore = "needs the real agent"]
fn a_rule_that_no_guess_finds_is_found() {
    let deny = (0..60)
        .map(|number| if number == 37 { "Read(./keys/**)".into() } else { format!("Read(./other{number})") });
    let machine = Machine::with(REAL, lines(json!({"deny": Vec::from_iter(deny)})));
    machine.write("project/keys/a", "").link("project/shortcut", "project/keys/a");
    assert_eq!(
        cause(&answers(&machine, &["cat shortcut"])[0], &["rule", "line"]),
        json!(["Read(./keys/**)", 41])
    );
}

#[test]
#[ignore = "needs the real agent"]
fn the_agents_own_checks_and_files_have_their_remedies() {
    let machine = Machine::with(REAL, lines(json!({"allow": ["Bash(git *)", "Bash(printf *)"]})));
    machine.write("project/sub/a", "");
    let all = answers(&machine, &["cd sub && git log > f", "printf x > out.txt", "touch .claude/x"]);
    assert_eq!(cause(&all[0], &["kind", "part"]), json!(["built-in", "cd sub"]));
    assert!(all[0]["explained"]["cause"]["text"].as_str().unwrap().contains("changes directory"));
    assert_eq!(all[1]["remedy"], json!({"rules": ["Edit(./out.txt)"]}));
    assert_eq!(all[2]["remedy"], json!({"rules": [], "why": "No allow rule lets it run unasked."}));
}

#[test]
#[ignore = "needs the real agent"]
fn the_hook_that_refuses_is_told_from_the_others() {
    let mut hooks = hook("PreToolUse", "Bash", "cat > /dev/null");
    let guard = hook("PreToolUse", "Bash", "$CLAUDE_PROJECT_DIR/guard.sh")["PreToolUse"][0].take();
    hooks["PreToolUse"].as_array_mut().unwrap().push(guard);
    let machine = Machine::with(REAL, json!({"hooks": hooks}));
    machine.write("project/guard.sh", GUARD);
    let answer = &answers(&machine, &["ls && build --force"])[0];
    let expected = json!(["hook", "PreToolUse hook on Bash: $CLAUDE_PROJECT_DIR/guard.sh", "build --force"]);
    assert_eq!(cause(answer, &["kind", "hook", "part"]), expected);
}

/// The server reviews both, and auto mode sets only the second rule aside.
#[test]
#[ignore = "needs the real agent"]
fn in_auto_mode_a_rule_is_told_from_the_classifier() {
    let machine = Machine::with(REAL, lines(json!({"allow": ["Bash(build *)", "Bash(npm run *)"]})));
    let args = ["--launch", "host", "--mode", "auto", "--command", "build a", "--command", "npm run a"];
    let report = machine.report(&args, 0);
    assert_eq!(
        [0, 1].map(|at| cause(&report["commands"][at], &["kind"])),
        [json!(["rule"]), json!(["classifier"])]
    );
}

#[test]
fn the_table_has_only_the_modes_that_differ() {
    let machine = Machine::with("fake", lines(json!({"deny": ["Bash(deploy *)"]})));
    let text = |command| {
        machine.text(
            &["--command", command, "--launch", "print,host", "--mode", "default,acceptEdits,dontAsk"],
            0,
        )
    };
    let (same, differing) = (text("deploy a"), text("build a"));
    assert!(same.contains("It ends the same in each") && !same.contains("dontAsk"), "{same}");
    assert!(differing.contains("\n    dontAsk ") && !differing.contains("acceptEdits"), "{differing}");
}

#[test]
#[ignore = "needs the real agent"]
fn what_a_terminal_warns_of_is_in_the_answer() {
    let machine =
        Machine::with(REAL, lines(json!({"allow": ["Bash(git * main)"], "defaultMode": "default"})));
    let warnings = machine.report(&["--launch", "pty"], 0)["warnings"].take();
    assert!(
        warnings.as_array().unwrap().len() == 1 && warnings[0].as_str().unwrap().contains("Bash(git * main)"),
        "{warnings}"
    );
}
