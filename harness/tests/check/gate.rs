//! What a pipeline needs: several folders, and the formats.

use std::fs;

use serde_json::{Value, json};

use crate::machine::{HOST, Machine, column};

pub const FLAWED: &str =
    "{\"permissions\": {\"deny\": [\n\"Bash(make *)\",\n\"Write(./<b>&x)\",\n\"Skill(deploy)\"\n]}}";

pub fn with<'a>(args: &[&'a str]) -> Vec<&'a str> {
    [&HOST, args].concat()
}

#[test]
fn several_folders_give_one_answer() {
    let machine = Machine::with("fake", json!({"permissions": {"deny": ["Bash(make *)"]}}));
    machine.write("other/.claude/settings.json", FLAWED).write("empty/a", "");
    let report = machine.report(&with(&["other"]), 1);
    assert_eq!(column(&report["projects"], "project"), ["project", "other"]);
    assert_eq!(report["projects"][1]["findings"][0]["path"], "other/.claude/settings.json");
    assert!(machine.text(&with(&["empty"]), 4).contains("no settings for empty"));
    assert!(machine.text(&with(&["other", "nowhere"]), 2).contains("nowhere"));
}

#[test]
fn every_format_has_the_finding_at_its_line_and_keeps_text_as_text() {
    let machine = Machine::with("fake", FLAWED);
    let markdown = machine.text(&with(&["--format", "markdown", "--out", "out"]), 1);
    assert!(
        markdown.contains("- `deny Write(./<b>&x)`\n  - file: project/.claude/settings.json\\:3\n"),
        "{markdown}"
    );
    let saved = |name: &str| fs::read_to_string(machine.path("out").join(name)).unwrap();
    let sarif: Value = serde_json::from_str(&saved("check.sarif")).unwrap();
    let results = &sarif["runs"][0]["results"];
    assert_eq!(column(results, "ruleId")[..3], ["broken-rule", "untried", "bypass"]);
    assert_eq!(column(results, "level")[..2], ["error", "warning"]);
    let region = json!({"startLine": 3, "startColumn": 1, "endLine": 3, "endColumn": 1});
    let place = json!({"artifactLocation": {"uri": "project/.claude/settings.json"}, "region": region});
    assert_eq!(results[0]["locations"][0]["physicalLocation"], place);
    assert!(
        saved("check.xml").contains("<testcase name=\"deny Write(./&lt;b&gt;&amp;x)\"")
            && saved("check.xml").contains("failures=\"1\"")
    );
    assert!(
        saved("check.html").contains("deny Write(./&#60;b&#62;&#38;x)")
            && !saved("check.html").contains("/<b>")
    );

    machine.output(&with(&["--out", "out"]), 1);
    assert!(
        machine
            .write("out/check.html", "mine")
            .text(&with(&["--out", "out"]), 2)
            .contains("not a file of permatrix")
    );
}

#[test]
fn text_starts_with_the_answer_and_folds_what_holds() {
    let machine = Machine::with("fake", FLAWED.replace("Bash(make *)\",", "Bash(make *)\", \"Read\","));
    let text = machine.text(&HOST, 1);
    let places = [
        "1 finding. 1 guard untried.",
        "Finding 1:",
        "Bypasses that run unasked",
        "Untried guards",
        "Bypasses that need",
    ]
    .map(|it| text.find(it).unwrap());
    assert!(places[0] == 0 && places.is_sorted() && !text.contains("holds            deny"), "{text}");
    assert!(machine.text(&with(&["--verbose"]), 1).contains("holds            deny  Read"));
}
