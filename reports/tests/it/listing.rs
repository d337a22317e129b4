//! What GitHub and Jenkins require of the files that they read.

use std::collections::BTreeSet;

use permatrix_reports::listing::{Item, Listing, Weight, junit, sarif};
use quick_xml::events::Event;
use serde_json::Value;

use crate::sample::{results, run};

fn item(path: Option<&str>, line: Option<usize>) -> Item {
    Item {
        group: "Findings".into(),
        kind: "broken-rule".into(),
        weight: Weight::Fails,
        title: "deny Bash(a)".into(),
        path: path.map(Into::into),
        line,
        project_file: "app/.claude/settings.json".into(),
        fields: Vec::new(),
        accepted: None,
    }
}

fn listing(items: Vec<Item>) -> Listing {
    Listing { headline: String::new(), notes: Vec::new(), items }
}

fn sarif_run(item: Item) -> Value {
    serde_json::from_str::<Value>(&sarif::render(&listing(vec![item]))).unwrap()["runs"][0].take()
}

#[test]
fn every_sarif_result_is_at_a_file_of_the_repository() {
    for (path, line, uri, start) in [
        (Some("a b/settings.json"), Some(7), "a%20b/settings.json", 7),
        (Some("/home/a/.claude/settings.json"), Some(7), "app/.claude/settings.json", 1),
        (Some("plugins/guard"), None, "app/.claude/settings.json", 1),
        (Some("."), None, "app/.claude/settings.json", 1),
        (Some(""), None, "app/.claude/settings.json", 1),
        (None, None, "app/.claude/settings.json", 1),
    ] {
        let result = &sarif_run(item(path, line))["results"][0];
        let place = &result["locations"][0]["physicalLocation"];
        assert_eq!(
            (&place["artifactLocation"]["uri"], &place["region"]["startLine"]),
            (&uri.into(), &start.into())
        );
        assert!(result["message"]["text"].as_str().unwrap().contains(path.unwrap_or("deny")));
    }
}

#[test]
fn an_accepted_entry_is_no_sarif_result() {
    let run = sarif_run(Item { weight: Weight::Open, accepted: Some(String::new()), ..item(None, None) });
    assert_eq!(run["results"], Value::Array(Vec::new()));
}

#[test]
fn junit_has_only_what_the_schema_of_jenkins_allows() {
    let allowed = [
        ("testsuites", "name tests failures errors time"),
        ("testsuites/testsuite", "name tests failures errors time skipped"),
        ("testsuite/properties", ""),
        ("properties/property", "name value"),
        ("testsuite/testcase", "name classname time"),
        ("testcase/failure", "message type"),
        ("testcase/error", "message type"),
        ("testcase/skipped", "message type"),
        ("testcase/system-out", ""),
    ];
    for xml in
        [permatrix_reports::junit::render(&results([run()])), junit::render(&listing(vec![item(None, None)]))]
    {
        let (mut reader, mut open) = (quick_xml::Reader::from_str(&xml), Vec::new());
        reader.config_mut().expand_empty_elements = true;
        loop {
            match reader.read_event().unwrap() {
                Event::Start(tag) => {
                    open.push(String::from_utf8_lossy(tag.name().0).into_owned());
                    let place = open[open.len().saturating_sub(2)..].join("/");
                    let (_, names) = allowed.iter().find(|(known, _)| *known == place).expect(&place);
                    let seen: BTreeSet<_> =
                        tag.attributes().map(|attribute| attribute.unwrap().key.0).collect();
                    assert_eq!(seen, names.split_whitespace().map(str::as_bytes).collect(), "{place}");
                }
                Event::End(_) => drop(open.pop()),
                Event::Eof => break,
                _ => {}
            }
        }
    }
}
