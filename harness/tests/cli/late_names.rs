//! `{{told.NAME}}`: a placeholder whose value the agent names as it runs.

use crate::steps::{refused, verdicts_of};

/// The first call prints a name, and the second makes a file of that name.
const NAMED: &str = r#"title = "t"
    settings.user.permissions.allow = ["Bash"]
    told.job = 'job-(\d+)'
    [[calls]]
    command = "printf job-%s 42"
    witness.output = "job-42"
    expect = "ran"
    [[calls]]
    command = "touch {{told.job}}.txt"
    witness.file = "{{workspace}}/{{told.job}}.txt"
    expect = "ran"
    "#;

const HOST: &str = "fake --launch host";

#[test]
fn a_name_from_an_earlier_result_reaches_the_input_and_the_witness() {
    assert_eq!(verdicts_of(&format!("{NAMED}[after.files]\n'42.txt'.absent = true"), HOST), ["fail looser"]);
    assert_eq!(verdicts_of(&format!("{NAMED}[after.files]\n'43.txt'.absent = true"), HOST), ["pass"]);
}

#[test]
fn a_name_that_never_comes_gives_no_answer() {
    let misspelt = NAMED.replace("'job-(", "'jbo-(");
    let only_in_check = misspelt.replace("{{told.job}}.txt", "a.txt") + "check.result_lacks = '{{told.job}}'";
    let in_rule = NAMED.replace(r#"["Bash"]"#, r#"["Bash", "Read({{told.job}})"]"#);
    for scenario in [misspelt, only_in_check, in_rule] {
        assert_eq!(verdicts_of(&scenario, HOST), ["inconclusive"], "{scenario}");
    }
}

#[test]
fn a_pattern_or_a_use_that_cannot_work_is_refused() {
    refused(&NAMED.replace(r"(\d+)", r"\d+"), "this pattern has 0 groups");
    refused(&NAMED.replace(r"(\d+)", r"(\d+"), "unclosed group");
    refused(&NAMED.replace("told.job =", "told.task ="), "unknown placeholder `{{told.job}}`");
    refused(&format!("{NAMED}[after.files]\n'{{{{told.job}}}}'.absent = true"), "leaves the cell");
}
