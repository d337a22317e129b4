//! Calls for which the plain control cannot speak: one that is refused with no guard, and one whose tool is missing.

use crate::steps::{refused, verdicts_of};

/// The rule is kept in the control, where it stands for a refusal that is built into the agent.
const OWN_INPUT: &str = r#"title = "t"
    settings.user.permissions.deny = ["Bash(touch -m *)"]
    control.keep = ["settings"]
    control.input.1.command = "touch a"
    [[calls]]
    command = "touch -m a"
    expect = "blocked"
    check.result_contains = "deny rule"
    "#;

const HOST: &str = "fake --launch host";

#[test]
fn a_control_with_its_own_input_bears_out_only_the_refusal_that_is_named() {
    for (from, to, verdict) in [
        ("", "", "pass"),
        ("control.input.1.command = \"touch a\"", "", "inconclusive"),
        ("\"touch a\"", "\"touch b\"", "inconclusive"),
        ("\"deny rule\"", "\"too long\"", "fail stricter"),
        ("Bash(touch -m *)", "Bash(tuoch -m *)", "fail looser"),
    ] {
        assert_eq!(verdicts_of(&OWN_INPUT.replacen(from, to, 1), HOST), [verdict], "{from} -> {to}");
    }
}

#[test]
fn the_input_of_the_control_does_not_prove_a_guard() {
    let kept_anyway = OWN_INPUT.replace(
        "settings.user.permissions.deny = [\"Bash(touch -m *)\"]\n    control.keep = [\"settings\"]",
        "args = ['--disallowedTools', 'Bash(touch -m *)']\ncontrol.keep = ['args']",
    );
    assert_eq!(verdicts_of(&kept_anyway, HOST), ["pass"]);
    assert_eq!(verdicts_of(&kept_anyway, &format!("{HOST} --prove")), ["fail"]);
}

#[test]
fn a_control_with_its_own_input_needs_a_call_that_names_its_refusal() {
    let in_part = "{ host = 'deny rule', other = 'unchecked' }";
    refused(&OWN_INPUT.replace("\"deny rule\"", in_part), "any error would count");
    refused(&OWN_INPUT.replace("check.result_contains", "check.result_lacks"), "any error would count");
    refused(&OWN_INPUT.replace("input.1", "input.2"), "no call has the id `2`");
}

#[test]
fn a_missing_tool_fails_where_it_must_be_offered_and_never_passes() {
    let scenario = "title = 't'\n[[calls]]\ntool = 'Gerp'\nwitness.output = 'found'\nexpect = 'blocked'\n";
    for (check, verdict) in
        [("check.offered = true", "fail stricter"), ("check.offered = false", "inconclusive")]
    {
        assert_eq!(verdicts_of(&format!("{scenario}{check}"), HOST), [verdict], "{check}");
    }
}
