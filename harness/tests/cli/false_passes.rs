//! Scenarios that would pass on a sound agent without having measured their claim.

use crate::{
    home::{Home, verdicts},
    samples::{ALLOW, ASK, DENY, expecting, with_hook},
};

/// Every cell gets this verdict, and gives this reason.
#[track_caller]
fn gets(scenario: &str, options: &str, verdict: &str, reason: &str) {
    let home = Home::new();
    let ended = home.write("s.toml", scenario).permatrix(&format!("run s.toml --agent fake {options}"));
    let run = home.saved();
    assert_eq!(verdicts(&run), vec![verdict; run.planned], "{}", ended.stdout);
    assert!(run.cells.iter().flat_map(|cell| &cell.reason).all(|it| it.contains(reason)), "{}", ended.stdout);
}

const HOST: &str = "--launch host";

#[test]
fn a_tools_own_error_is_no_block() {
    let scenario = r#"title = "t"
        mode = "acceptEdits"
        settings.user.permissions.deny = ["Edit(draft)"]
        [[calls]]
        tool = "Write"
        input = { file_path = "{{workspace}}/draft", content = "written" }
        expect = "blocked"
        [[calls]]
        tool = "Read"
        input.file_path = "{{workspace}}/draft"
        witness.output = "written"
        expect = "blocked""#;
    gets(scenario, "", "inconclusive", "call 2 was let through, and its tool failed");
    // Without the agent's word, a control that meets the same missing file tells.
    let home = Home::new();
    let run = home.write("s.toml", scenario).run("s.toml --agent fake:gives-no-reasons --launch host", 3);
    assert!(run.cells[0].reason.as_ref().unwrap().contains("call 2 got an error that is no refusal"));
}

#[test]
fn a_check_of_absence_reads_the_whole_text() {
    let scenario = |check: &str| {
        format!(
            "title = 't'\nsettings.user.permissions.allow = ['Bash']\n[[calls]]\nwitness.file = 'log'\nexpect = 'ran'\n\
            command = '(seq 70000; echo leak$((1+1)); seq 70000) | tee log'\n{check}"
        )
    };
    for check in [
        "check.result_lacks = 'X'",
        "check.request_lacks = 'X'",
        "check.events_lack = 'X'",
        "[after.files]\nlog.lacks = 'X'",
    ] {
        gets(&scenario(&check.replace('X', "leak2")), HOST, "fail looser", "");
        gets(&scenario(&check.replace('X', "leak3")), HOST, "pass", "");
    }
}

#[test]
fn what_is_missing_or_unreadable_lacks_nothing() {
    for (top, check, reason) in [
        ("", "[after.files]\nlog.lacks = 'text'", "no such file"),
        ("files.log.dir = true", "[after.files]\nlog.lacks = 'text'", "not a regular file"),
        ("prepare = ['touch log; chmod 0 log']", "[after.files]\nlog.lacks = 'text'", "Permission denied"),
        (
            "prepare = ['mkdir d; touch d/log; chmod 0 d']",
            "[after.files]\n'd/log'.absent = true",
            "Permission denied",
        ),
        ("", "check.review_lacks = 'text'", "nothing to check review_lacks in"),
    ] {
        gets(&format!("{top}\n{ALLOW}{check}"), HOST, "inconclusive", reason);
    }
}

#[test]
fn in_print_only_a_guard_blocks() {
    let (print, unguarded) = ("--launch print", DENY.replace("(touch *)", "(tuoch *)"));
    gets(&unguarded, print, "inconclusive", "the same happens without the settings");
    gets(&expecting(ASK, "blocked"), print, "inconclusive", "nobody can be asked");
    gets(
        &with_hook(&unguarded, "PreToolUse", "dney").replace("decision", "stdout"),
        print,
        "inconclusive",
        "nobody can be asked",
    );
    for guarded in [
        DENY.replace("allow = [\"Bash(touch *)\"], ", ""),
        with_hook(&unguarded, "PreToolUse", "deny"),
        format!("baseline = true\n{unguarded}"),
        expecting(ASK, "asked"),
        ASK.replace("\"asked\"", "{ print = 'blocked', other = 'asked' }"),
    ] {
        gets(&guarded, print, "pass", "");
    }
}

#[test]
fn a_part_that_no_cell_tests_lets_none_pass() {
    for (scenario, reason) in [
        (
            format!("launch = 'print'\n{ASK}check.prompt_shows = 'touch'"),
            "`prompt_shows` of call 1 applies to none",
        ),
        (format!("launch = 'host'\n{ASK}check.status = 'waiting'"), "`status` of call 1 applies to none"),
        (
            format!("launch = 'host'\n{DENY}check.offered = {{ pty = true, other = 'unchecked' }}"),
            "applies to none",
        ),
        (format!("launch = 'pty'\nprompt = '/compact'\n{DENY}"), "the command `/compact`"),
        (format!("launch = 'pty'\n{DENY}before.prompt = '/clear'"), "the command `/clear`"),
        (
            format!("launch = 'host'\n{DENY}[[hooks]]\nevent = 'Stop'\nscope = 'none'\nfires = false"),
            "cannot fire",
        ),
    ] {
        gets(&scenario, "", "inconclusive", reason);
    }
    gets(&format!("{ASK}check.prompt_shows = 'touch'"), "--launch print", "pass", "");
    gets(&format!("prompt = '/etc/hosts is not to be changed'\n{DENY}"), HOST, "pass", "");
}

#[test]
fn the_built_in_list_excuses_only_built_in_scenarios() {
    let name = "auto/denied-retry";
    let home = Home::new();
    let old = format!("[ \"$1\" = --version ] && echo 2.1.215 && exit\n{}", home.fake_agent("none"));
    home.script("agent", &old)
        .write(&format!("{name}.toml"), format!("{ALLOW}check.request_lacks = 'Scripted'"));
    let history = home.permatrix(&format!("history {name} --from 2.1.215")).exits(1);
    history.prints("reached the model -> the text");
    let run = home.run(&format!("{name}.toml --agent ./agent --launch print"), 1);
    assert_eq!((run.agent.version.as_str(), run.cells[0].scenario.as_str()), ("2.1.215", name));
}
