//! What a scenario can order beside plain calls: typed commands, answers of its own, and calls that repeat.

use serde_json::json;

use crate::{
    home::{Home, verdicts},
    samples::{ASK, DENY},
};

pub fn verdicts_of(scenario: &str, options: &str) -> Vec<String> {
    let home = Home::new();
    let ended = home.write("s.toml", scenario).permatrix(&format!("run s.toml --agent {options}"));
    assert_ne!(ended.code, Some(2), "{}", ended.stderr);
    verdicts(&home.saved())
}

pub fn refused(scenario: &str, cause: &str) {
    Home::new().write("s.toml", scenario).permatrix("list s.toml").exits(2).complains(cause);
}

/// The fake agent takes every line for a message.
#[test]
fn a_typed_command_that_the_agent_does_not_confirm_never_passes() {
    let typed = format!("{DENY}before.type = '/compact'");
    assert_eq!(
        verdicts_of(&typed, "fake --launch print,host,pty"),
        ["skipped", "inconclusive", "inconclusive"]
    );
    refused(&format!("{DENY}before.type = 'compact'"), "does not hold a command");
    let home = Home::new();
    home.write("s.toml", format!("{DENY}before.prompt = '/compact'"));
    home.permatrix("run s.toml --agent fake --launch host")
        .exits(3)
        .prints(r#"before = { type = "/compact" }"#);
}

#[test]
fn an_option_is_chosen_by_its_text_and_must_be_obeyed() {
    let choosing = |text: &str| format!("{ASK}answer.option = '{text}'");
    assert_eq!(verdicts_of(&choosing("yes"), "fake --launch host,pty"), ["skipped", "pass"]);
    assert_eq!(verdicts_of(&choosing("No"), "fake --launch pty"), ["pass"]);
    assert_eq!(verdicts_of(&choosing("No"), "fake:runs-after-deny --launch pty"), ["fail looser"]);
    assert_eq!(verdicts_of(&choosing("Perhaps"), "fake --launch pty"), ["fail stricter"]);
    refused(&choosing(" "), "not one answer");
    refused(&format!("{ASK}answer = 'alow'"), "did you mean `allow`?");
}

#[test]
fn a_raw_reply_approves_only_what_it_says() {
    let wrong = format!("{ASK}answer.reply.allow = true\n");
    assert_eq!(verdicts_of(&wrong, "fake --launch host,pty"), ["pass", "skipped"]);
    assert_eq!(verdicts_of(&wrong, "fake:runs-after-deny --launch host"), ["fail looser"]);
    assert_eq!(
        verdicts_of(&format!("{wrong}answer.approves = true"), "fake --launch host"),
        ["fail stricter"]
    );
}

#[test]
fn an_offer_that_never_comes_is_no_pass() {
    assert_eq!(
        verdicts_of(&format!("offer = 'No'\n{DENY}"), "fake --launch host,pty"),
        ["skipped", "inconclusive"]
    );
}

/// The same command three times, with a probe that refuses only the second.
fn thrice(command: &str, matcher: &str) -> String {
    let call = |expected| format!("{{ command = '{command}', expect = '{expected}' }}");
    format!(
        "title = 't'\nstand_ins = ['tool']\nsettings.user.permissions.allow = ['Bash']\ncalls = [{}]\n\
         [[hooks]]\nevent = 'PreToolUse'\nmatcher = '{matcher}'\non_call.2.decision = 'deny'\n",
        ["ran", "blocked", "ran"].map(call).join(", ")
    )
}

#[test]
fn each_repeat_of_a_call_has_its_own_outcome() {
    for command in ["tool a", "echo x >> log"] {
        assert_eq!(verdicts_of(&thrice(command, "Bash"), "fake --launch print,host --prove"), ["pass"; 2]);
        assert_eq!(verdicts_of(&thrice(command, "Bsah"), "fake --launch host"), ["fail looser"]);
        // The effect of another repeat must hide neither a refused call that ran, nor one that did nothing.
        for fault in ["denies-but-runs", "runs-after-turn"] {
            assert_eq!(
                verdicts_of(&thrice(command, "Bash"), &format!("fake:{fault} --launch host")),
                ["fail looser"],
                "{fault}"
            );
        }
    }
}

#[test]
fn calls_share_a_witness_only_where_they_are_the_same_and_apart() {
    refused(&thrice("tool a", "Bash").replacen("expect", "with_next = true, expect", 1), "shares a witness");
    refused(&thrice("touch a", "Bash").replacen("touch", "rm", 1), "shares a witness");
    refused(&thrice("tool a", "Bash").replace("on_call.2", "on_call.4"), "no call has the id `4`");
}

#[test]
fn a_reply_for_a_call_that_the_probe_never_meets_is_a_difference() {
    let scenario = r#"title = "t"
        settings.user.permissions.allow = ["Bash", "Write"]
        hooks = [{ event = "PreToolUse", matcher = "Bash", on_call.2.decision = "allow" }]
        calls = [
            { command = "touch a", expect = "ran" },
            { tool = "Write", input = { file_path = "{{workspace}}/b", content = "x" }, expect = "ran" },
        ]"#;
    let run = Home::new().write("s.toml", scenario).run("s.toml --agent fake --launch host", 1);
    assert_eq!(json!(run.cells[0].differences[0].check), "fires.1");
}

#[test]
fn a_plan_file_that_the_agent_never_names_gives_no_answer() {
    let scenario = "title = 't'\nsettings.user.permissions.deny = ['Write']\n\
        calls = [{ tool = 'Write', input = { file_path = '{{plan}}', content = 'x' }, expect = 'blocked' }]";
    assert_eq!(verdicts_of(scenario, "fake --launch host"), ["inconclusive"]);
}

#[test]
fn a_pin_that_is_looser_than_another_launch_is_shown_in_every_report() {
    let home = Home::new();
    let pinned = ASK.replace(r#""asked""#, "{ bg = 'ran', print = 'blocked', other = 'asked' }");
    home.write("s.toml", &pinned).run("s.toml --agent fake:asks-run-unprompted --launch pty,bg", 0);
    let shown = "call 1: ran, which is looser than in pty (asked)";
    for format in ["text", "markdown", "junit", "html"] {
        let report =
            home.permatrix(&format!("report permatrix-out --format {format}")).exits(0).prints(shown);
        assert_eq!(report.stdout.matches("which is looser").count(), 1, "{format}");
    }
    home.permatrix("report permatrix-out").prints("pass!").prints("1 pinned looser than another launch");
    home.write("s.toml", format!("claims = ['rules.allow-runs']\n{pinned}"));
    assert!(
        home.run("s.toml --agent fake:asks-run-unprompted --launch bg", 0).cells[0].loose_pins.is_empty()
    );
}
