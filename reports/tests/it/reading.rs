//! Reading results files, sound and damaged.

use permatrix_reports::record::{ReadError, Results};
use permatrix_reports::words::{Open, Verdict};
use permatrix_reports::{Detail, junit, markdown, text};
use serde_json::Value;

use crate::sample::FIXTURE;

/// Only the fields that every writer of format 1 must give.
const LEAST: &str = r#"{"format": 1, "runs": [{
  "permatrix": "0.1.0", "complete": true, "planned": 1, "shard": null,
  "agent": {"name": "claude-code", "version": "2.1.358", "sha256": "…"},
  "platform": {"os": "linux", "arch": "x86_64", "isolation": "namespaces"},
  "scenarios": [{"name": "rules/x", "title": "…", "sha256": "…", "claims": [], "issues": []}],
  "cells": [{"id": "rules/x@auto/bg", "scenario": "rules/x", "mode": "auto", "launch": "bg", "mode_seen": "auto",
    "verdict": "pass", "direction": null, "reason": null, "attempts": 1, "seconds": 1.2,
    "calls": [{"id": "1", "tool": "Bash", "input": {"command": "ssh nas true"},
      "expected": "asked", "outcome": "asked", "ran": true, "prompt": "answered", "decided_by": "person",
      "hooks": [{"id": "1", "event": "PreToolUse", "fired": true, "exit": 0}],
      "checks": [{"name": "reviewed", "expected": false, "seen": false}]}]}]}]}"#;

fn assert_holds(new: &Value, old: &Value, path: &str) {
    match old {
        Value::Object(fields) => {
            fields.iter().for_each(|(key, old)| assert_holds(&new[key], old, &format!("{path}.{key}")))
        }
        Value::Array(items) => items.iter().enumerate().for_each(|(n, old)| assert_holds(&new[n], old, path)),
        _ => assert_eq!(new, old, "{path}"),
    }
}

#[test]
fn files_of_format_1_open_whole() {
    for file in [FIXTURE, LEAST] {
        let rewritten = serde_json::to_value(Results::parse(file).unwrap()).unwrap();
        assert_holds(&rewritten, &serde_json::from_str(file).unwrap(), "");
    }
}

#[test]
fn later_fields_are_ignored_and_later_words_are_kept() {
    let later = LEAST.replace(r#""launch": "bg""#, r#""launch": "cloud", "colour": [1]"#);
    let results = Results::parse(&later).unwrap();
    assert_eq!(results.runs[0].cells[0].launch, Open::Other("cloud".to_owned()));
    assert!(text::summary(&results).contains("cloud"));
}

#[test]
fn a_file_cut_anywhere_is_truncated() {
    for (end, _) in LEAST.char_indices().skip(1) {
        let error = Results::parse(&LEAST[..end]).unwrap_err();
        assert!(matches!(error, ReadError::Truncated { .. }), "cut at {end}: {error}");
    }
}

#[test]
fn a_bad_file_names_its_cause() {
    let deep = LEAST.replace(r#""ssh nas true""#, &("[".repeat(9999) + &"]".repeat(9999)));
    let cases = [
        (" \r\n", "is empty"),
        ("<testsuites/>", "not JSON"),
        ("{}\n{}", "not a permatrix results file"),
        (r#"{"name": "x"}"#, "no `format` number"),
        (r#"{"format": "sarif"}"#, "no `format` number"),
        ("null", "no `format` number"),
        (r#"{"runs": "of another shape", "format": 2}"#, "newer format 2"),
        (r#"{"format": 1}"#, "missing field `runs`"),
        (&LEAST.replace(r#""pass""#, r#""\u001b[2J""#), r"unknown variant `\u{1b}[2J`"),
        (&deep, "recursion limit"),
    ];
    for (file, cause) in cases {
        let error = Results::parse(file).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

/// The fixture, and a copy whose verdicts contradict it, each read whole and with this detail.
fn whole_and(detail: Detail) -> [[Results; 2]; 2] {
    let mut edited = Results::parse(FIXTURE).unwrap();
    edited.runs[0].cells.iter_mut().for_each(|cell| cell.verdict = Verdict::Pass);
    [FIXTURE.to_owned(), serde_json::to_string(&edited).unwrap()].map(|file| {
        [Detail::Whole, detail].map(|detail| {
            let mut results = Results::read(file.as_bytes(), detail).unwrap();
            results.correct_verdicts();
            results
        })
    })
}

#[test]
fn a_summary_is_the_same_without_the_detail_that_it_does_not_show() {
    for [whole, summary] in whole_and(Detail::Summary) {
        assert_ne!(whole, summary);
        for render in [text::summary, markdown::render, junit::render] {
            assert_eq!(render(&whole), render(&summary));
        }
    }
}

#[test]
fn what_is_spooled_comes_back_in_json_and_on_the_page() {
    for [whole, spooled] in whole_and(Detail::Spooled) {
        assert!(whole.runs[0].cells.iter().any(|cell| !cell.timeline.is_empty()));
        assert!(spooled.runs[0].cells.iter().all(|cell| cell.timeline.is_empty()));
        for render in [permatrix_reports::html::render, permatrix_reports::escape::json] {
            assert_eq!(render(&whole), render(&spooled));
        }
    }
}
