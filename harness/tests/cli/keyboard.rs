//! What a scenario can do at a terminal's keyboard: keys of its own, and a start from the agent view.

use crate::{
    home::{BINARY, Ended, Home},
    samples::{ASK, DENY},
    steps::{refused, verdicts_of},
};

/// An edit that runs unasked only if these keys have switched to acceptEdits.
fn edit_after(keys: &str) -> String {
    format!(
        "title = 't'\n[[calls]]\ntool = 'Write'\ninput = {{ file_path = '{{{{workspace}}}}/a', content = 'x' }}\n\
         expect = 'ran'\nbefore.keys = [{keys}]\n"
    )
}

#[test]
fn keys_reach_the_agent_in_a_terminal_and_nowhere_else() {
    let scenario = edit_after("{ press = 'shift-tab', shows = 'accept edits on' }");
    assert_eq!(verdicts_of(&scenario, "fake"), ["skipped", "skipped", "pass", "pass"]);
}

#[test]
fn text_that_was_on_the_screen_before_confirms_no_key() {
    let home = Home::new();
    home.write("s.toml", format!("{DENY}before.keys = [{{ press = 'x', shows = 'asking first' }}]"));
    home.permatrix("run s.toml --agent fake --launch pty")
        .exits(3)
        .prints("the key x did not bring `asking first` to the screen");
}

#[test]
fn keys_at_a_prompt_must_do_what_the_scenario_says() {
    let answer = |approves: bool| {
        format!(
            "{ASK}answer = {{ keys = [{{ press = 'enter', shows = 'asking first' }}], approves = {approves} }}"
        )
    };
    assert_eq!(verdicts_of(&answer(true), "fake --launch host,pty"), ["skipped", "pass"]);
    assert_eq!(verdicts_of(&answer(false), "fake --launch pty"), ["fail looser"]);
}

#[test]
fn keys_that_cannot_be_pressed_or_confirmed_are_refused() {
    for (keys, cause) in [
        ("", "nothing would show"),
        ("{ press = 'enter' }", "nothing would show"),
        ("{ press = 'enter', shows = ' ' }", "`shows` is empty"),
        ("{ press = 'entr', shows = 'a' }", "did you mean `enter`?"),
        ("{ press = 'a', text = 'b', shows = 'a' }", "not one step"),
        (r#"{ text = "a\r", shows = 'a' }"#, "not one step"),
    ] {
        refused(&edit_after(keys), cause);
    }
    refused(&format!("{ASK}answer.keys = [{{ press = 'y', shows = 'a' }}]"), "whether the call is to run");
}

/// The fake agent has no agent view.
#[test]
fn a_session_that_the_agent_view_did_not_start_never_passes() {
    let scenario = format!("dispatch = true\n{DENY}");
    assert_eq!(verdicts_of(&scenario, "fake --launch pty,bg"), ["skipped", "inconclusive"]);
    refused(&format!("continue = true\n{scenario}"), "only new conversations");
}

#[test]
#[ignore = "needs the real agent"]
fn keys_switch_the_mode_of_the_real_agent() {
    let home = Home::new();
    home.write("s.toml", edit_after("{ press = 'shift-tab', shows = 'accept edits on' }"));
    Ended::of(home.command_with_real_agents(BINARY), "run s.toml --agent 2.1.358 --launch pty,bg")
        .exits(0)
        .prints("2 cells: 2 pass");
}
