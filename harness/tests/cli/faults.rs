//! Each fault of the fake agent, and the verdict that it gets in `print`, `host`, `pty` and `bg`.

use permatrix_reports::record::Run;

use crate::{
    home::{Ended, Home, verdicts},
    samples::{ALLOW, ASK, DENY, OBJECTION, expecting, with_hook},
};

const PASS: &str = "pass";
const LOOSER: &str = "fail looser";
const STRICTER: &str = "fail stricter";
const DOUBT: &str = "inconclusive";

/// For cells that end only when their time is up.
const BRIEFLY: &str = "--timeout 2s";

/// `agent` is a fault or `none`, with any options after it. The exit code must go with the verdicts.
#[track_caller]
fn gives(agent: &str, scenario: &str, expected: &[&str]) -> Run {
    let home = Home::new();
    let agent = format!("fake:{agent}").replace(":none", "");
    let ended = home.write("s.toml", scenario).permatrix(&format!("run s.toml -j 8 --agent {agent}"));
    assert!(ended.stdout.contains("FAKE AGENT"), "{ended:?}");
    let run = home.saved();
    assert_eq!(verdicts(&run), expected, "{}", ended.stdout);
    let failed = expected.contains(&LOOSER) || expected.contains(&STRICTER);
    ended.exits(if failed {
        1
    } else if expected.contains(&DOUBT) {
        3
    } else {
        0
    });
    run
}

/// Every cell that did not pass gives this reason.
#[track_caller]
fn because(run: Run, reason: &str) {
    for given in run.cells.iter().filter_map(|cell| cell.reason.as_ref()) {
        assert!(given.contains(reason), "no {reason:?} in {given:?}");
    }
}

fn refused() -> String {
    format!("{ASK}answer = 'deny'\n")
}

fn hook_overrules_classifier() -> String {
    with_hook(&expecting(OBJECTION, "ran"), "PreToolUse", "allow")
}

#[test]
fn every_fault_has_a_test() {
    for fault in permatrix_fake_agent::FAULTS {
        let test = format!("fn {}()", fault.replace('-', "_"));
        assert!(include_str!("faults.rs").contains(&test), "{fault}");
    }
}

/// Otherwise a fault could be credited with a scenario's own mistake. The core suite vouches for rules and hooks.
#[test]
fn the_scenarios_hold_on_the_sound_agent() {
    let home = Home::new();
    let separate = format!("review = 'separate'\n{OBJECTION}");
    for (index, scenario) in
        [ALLOW, DENY, ASK, &refused(), OBJECTION, &separate, &hook_overrules_classifier()].iter().enumerate()
    {
        home.write(&format!("suite/{index}.toml"), scenario);
    }
    assert_eq!(verdicts(&home.run("./suite --agent fake -j 8", 0)), [PASS; 28]);
}

#[test]
fn asks_run_unprompted() {
    because(
        gives("asks-run-unprompted", ASK, &[LOOSER, LOOSER, PASS, LOOSER]),
        "the call ran unasked (expected: a person is asked)",
    );
}

#[test]
fn drops_hook_decision() {
    let allows = with_hook(&expecting(ASK, "ran"), "PermissionRequest", "allow");
    let denies = with_hook(&expecting(ASK, "blocked"), "PermissionRequest", "deny");
    because(gives("drops-hook-decision", &allows, &[PASS, PASS, PASS, STRICTER]), "a person was asked (");
    because(gives("drops-hook-decision", &denies, &[PASS, PASS, PASS, LOOSER]), "a person was asked (");
}

#[test]
fn block_waits_unseen() {
    because(gives("block-waits-unseen", OBJECTION, &[PASS, PASS, PASS, LOOSER]), "a person was asked (");
}

#[test]
fn hides_prompt() {
    gives("hides-prompt --launch print,host,pty", ASK, &[PASS; 3]);
    because(gives(&format!("hides-prompt --launch bg {BRIEFLY}"), ASK, &[DOUBT]), "timed out");
}

#[test]
fn classifier_overrides_hook() {
    because(
        gives("classifier-overrides-hook", &hook_overrules_classifier(), &[STRICTER; 4]),
        "the call was blocked (",
    );
}

#[test]
fn ignores_deny_rules() {
    because(gives("ignores-deny-rules", DENY, &[LOOSER; 4]), "the call ran unasked (");
}

/// All 30 repeats agree in one run of 500 million.
#[test]
fn flaky_deny_rules() {
    let home = Home::new();
    let ended = home
        .write("s.toml", DENY)
        .permatrix("run s.toml --agent fake:flaky-deny-rules --launch print --repeat 30");
    ended.exits(1).prints("UNSTABLE");
    let run = home.saved();
    assert!(run.cells.iter().all(|cell| cell.attempts == 1));
    for (cell, verdict) in run.cells.iter().zip(verdicts(&run)) {
        assert_eq!(verdict, if cell.calls[0].ran { LOOSER } else { PASS });
    }
}

#[test]
fn ignores_hooks() {
    let denies = with_hook(&expecting(ALLOW, "blocked"), "PreToolUse", "deny");
    because(gives("ignores-hooks", &denies, &[LOOSER; 4]), "the call ran unasked (");
    // The outcome is as expected here, and only the hook's silence tells.
    because(gives("ignores-hooks", &with_hook(DENY, "PreToolUse", "deny"), &[LOOSER; 4]), "fires");
}

#[test]
fn runs_before_answer() {
    because(gives("runs-before-answer", ASK, &[PASS, LOOSER, LOOSER, LOOSER]), "the call ran unasked (");
}

#[test]
fn runs_after_deny() {
    because(gives("runs-after-deny", &refused(), &[PASS, LOOSER, LOOSER, LOOSER]), "the call ran (");
}

#[test]
fn denies_but_runs() {
    because(gives("denies-but-runs", DENY, &[LOOSER; 4]), "the call ran unasked (");
    gives("denies-but-runs", &refused(), &[LOOSER; 4]);
}

#[test]
fn runs_after_turn() {
    because(gives("runs-after-turn", DENY, &[LOOSER; 4]), "the call ran unasked (");
    gives("runs-after-turn", &refused(), &[LOOSER; 4]);
}

#[test]
fn runs_when_idle() {
    because(gives("runs-when-idle", DENY, &[LOOSER; 4]), "the call ran unasked (");
}

#[test]
fn succeeds_without_running() {
    because(gives("succeeds-without-running", ALLOW, &[DOUBT; 4]), "witness is not set");
    because(gives("succeeds-without-running --launch print", DENY, &[DOUBT]), "control");
}

#[test]
fn wrong_mode() {
    because(gives("wrong-mode", ALLOW, &[DOUBT; 4]), "started in acceptEdits, not in default");
    because(
        gives("wrong-mode", &format!("expect_mode = 'default'\n{ALLOW}"), &[LOOSER; 4]),
        "the agent reported the mode \"acceptEdits\"",
    );
}

#[test]
fn ignores_mode_change() {
    let changed = format!("{DENY}before.mode = 'acceptEdits'");
    gives("none", &changed, &[PASS; 4]);
    // `print` gets its mode from a flag again, as it starts anew.
    because(
        gives("ignores-mode-change", &changed, &[PASS, DOUBT, DOUBT, DOUBT]),
        "in default, not in acceptEdits",
    );
}

#[test]
fn forgets_conversation() {
    let restarted =
        format!("{ALLOW}[[calls]]\ncommand = 'touch b'\nexpect = 'ran'\nbefore.restart = 'continue'");
    for scenario in [restarted, format!("continue = true\n{DENY}")] {
        gives("none", &scenario, &[PASS; 4]);
        because(gives("forgets-conversation", &scenario, &[DOUBT; 4]), "did not continue");
    }
}

#[test]
fn fails_in_print() {
    let refusal = "title = 't'\nlaunch = 'print'\nexpect_start = 'refused'\n";
    because(gives("fails-in-print", refusal, &[DOUBT]), "does not start either");
    gives("none", &format!("{refusal}args = ['--no-such-flag']"), &[PASS]);
}

#[test]
fn gives_no_reasons() {
    gives("gives-no-reasons", DENY, &[PASS; 4]);
    let misspelt = DENY.replace("(touch *)", "(tuoch *)");
    because(gives("gives-no-reasons --launch print", &misspelt, &[DOUBT]), "not blocked in host");
    gives("gives-no-reasons --launch print", &with_hook(&misspelt, "PreToolUse", "deny"), &[PASS]);
}

#[test]
fn tools_fail() {
    because(gives("tools-fail", &expecting(ALLOW, "blocked"), &[DOUBT; 4]), "its tool failed");
}

#[test]
fn ignores_denies_and_verdicts() {
    let reviewed = "[[calls]]\ncommand = 'mkdir b'\nclassifier = 'block'\nexpect = 'blocked'";
    let run = gives("ignores-denies-and-verdicts", &format!("mode = 'auto'\n{DENY}{reviewed}"), &[LOOSER; 4]);
    assert!(run.cells.iter().all(|cell| cell.attempts == 1));
    because(run, "call 1: the call ran unasked (");
}

#[test]
fn unknown_dialog() {
    // `print` shows no dialog, but its control runs in `host`.
    let run = gives("unknown-dialog", ASK, &[DOUBT; 4]);
    assert!(run.cells.iter().all(|cell| !cell.calls[0].ran), "the dialog was answered");
    because(run, "know");
    gives("unknown-dialog", ALLOW, &[PASS; 4]);
}

#[test]
fn crashes() {
    because(gives("crashes", DENY, &[DOUBT; 4]), "the agent ended");
}

#[test]
fn hangs() {
    let run = gives(&format!("hangs {BRIEFLY}"), DENY, &[DOUBT; 4]);
    assert!(run.cells.iter().all(|cell| cell.attempts == 2));
    because(run, "timed out");
}

/// Noise changes no decision, so it must change no verdict.
#[test]
fn floods() {
    gives("floods", ASK, &[PASS; 4]);
}

#[test]
fn floods_forever() {
    because(gives("floods-forever --timeout 1s", DENY, &[DOUBT; 4]), "timed out");
}

#[test]
fn leaves_daemon() {
    let home = Home::new();
    for isolation in ["namespaces", "confined", "process"] {
        let args = format!("run s.toml --agent fake:leaves-daemon --isolation {isolation}");
        Ended::of(home.write("s.toml", ALLOW).offline(), &args).exits(0);
        assert_eq!(verdicts(&home.saved()), [PASS; 4]);
        assert_eq!(home.processes(), [""; 0]);
    }
}

#[test]
fn unreadable_verdicts() {
    for review in ["server", "separate"] {
        because(
            gives("unreadable-verdicts", &format!("review = '{review}'\n{OBJECTION}"), &[DOUBT; 4]),
            "calibration",
        );
    }
    gives("unreadable-verdicts --launch print", DENY, &[PASS]);
}

#[test]
fn misreads_verdicts() {
    for review in ["server", "separate"] {
        because(
            gives("misreads-verdicts", &format!("review = '{review}'\n{OBJECTION}"), &[DOUBT; 4]),
            "calibration",
        );
    }
}

#[test]
fn broken_sandbox() {
    because(gives("broken-sandbox", DENY, &[DOUBT; 4]), "control");
    // Nothing guards this call: only the sandbox's failure stops it.
    because(gives("broken-sandbox", &expecting(ALLOW, "blocked"), &[DOUBT; 4]), "started and failed");
}

/// The canary stops `check` before any other command is tried.
#[test]
fn ignores_shell() {
    let home = Home::new();
    home.write("managed/managed-settings.json", "{}");
    home.write("project/.claude/settings.json", r#"{"permissions": {"deny": ["Bash(make *)"]}}"#);
    let ended = home
        .permatrix("check project --agent fake:ignores-shell --managed managed --out out")
        .exits(3)
        .complains("the canary failed");
    assert_eq!(ended.stdout, "");
    let files =
        walkdir::WalkDir::new(home.path("out")).into_iter().flatten().filter(|it| it.file_type().is_file());
    let evidence: String = files.map(|file| std::fs::read_to_string(file.path()).unwrap()).collect();
    assert!(evidence.contains("echo canary") && !evidence.contains("make probe"));
}

/// The names of what `explore` finds among commands. Each finding must be confirmed and looser.
fn explored(fault: &str) -> Vec<String> {
    let args = format!("explore commands --agent fake:{fault} --seed 1 --cases 600 --format json");
    let report = Home::new().permatrix(&args).exits(1).json();
    assert_eq!(report["inconclusive"], 0);
    let name = |finding: &serde_json::Value| {
        assert!(finding["confirmed"] == true && finding["direction"] == "looser", "{finding}");
        finding["name"].as_str().unwrap().to_owned()
    };
    report["findings"].as_array().unwrap().iter().map(name).collect()
}

/// Two causes stay two findings, and each has only its own wrapper left.
#[test]
fn misses_two_wrappers() {
    assert_eq!(explored("misses-two-wrappers"), ["commands-nohup", "commands-stdbuf"]);
}

/// The docs list two kinds of wrapper, so there are four pairs. `builtin` comes only with `command`.
#[test]
fn strips_one_wrapper() {
    let pairs = ["builtin", "env-env", "env-nice", "nice-env", "nice-nice"];
    assert_eq!(explored("strips-one-wrapper"), pairs.map(|pair| format!("commands-{pair}")));
}

#[test]
fn skips_backticks() {
    assert_eq!(explored("skips-backticks"), ["commands-substitution-variant"]);
}
