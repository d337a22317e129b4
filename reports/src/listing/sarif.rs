//! A listing as SARIF 2.1.0, which code scanning shows at the line of each item.
//!
//! What holds is left out. So is what was accepted, since GitHub ignores `suppressions` and would raise an alert.

use std::{collections::BTreeSet, path::Path};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Item, Listing, Weight};
use crate::escape;

const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub fn render(listing: &Listing) -> String {
    let is_alert = |item: &&Item| {
        matches!(item.weight, Weight::Fails | Weight::Untried | Weight::Open) && item.accepted.is_none()
    };
    let results = || listing.items.iter().filter(is_alert);
    let kinds: BTreeSet<_> = results().map(|item| item.kind.as_str()).collect();
    let gaps = listing.items.iter().filter(|item| item.weight == Weight::NoAnswer);
    let gaps: Vec<_> = gaps.map(|item| json!({"level": "error", "message": message(item)})).collect();
    escape::json(&json!({
        "version": "2.1.0",
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "runs": [{
            "tool": {"driver": {"name": "permatrix", "version": env!("CARGO_PKG_VERSION"), "rules": Vec::from_iter(kinds.into_iter().map(rule))}},
            "invocations": [{"executionSuccessful": gaps.is_empty(), "toolExecutionNotifications": gaps}],
            "results": Vec::from_iter(results().map(result)),
        }],
    }))
}

/// GitHub requires all three texts.
fn rule(kind: &str) -> Value {
    let name = kind.replace('-', " ");
    json!({
        "id": kind,
        "shortDescription": {"text": name},
        "fullDescription": {"text": format!("permatrix tried the agent's settings and hooks, and reports: {name}.")},
        "help": {"text": "The message says what was seen. Fix that, or accept it with `permatrix check --write-accepted`."},
    })
}

fn message(item: &Item) -> Value {
    let lines: Vec<_> =
        [&item.title].into_iter().chain(&item.detail_lines()).map(|line| escape::line(line)).collect();
    // Brackets would make a link.
    json!({"text": lines.join("\n").replace("](", "]\\(")})
}

fn result(item: &Item) -> Value {
    let identity = format!("{:x}", Sha256::digest(json!([item.kind, item.path, item.title]).to_string()));
    json!({
        "ruleId": item.kind,
        "level": if item.weight == Weight::Fails { "error" } else { "warning" },
        "message": message(item),
        // GitHub reads only the first. One made from the line alone would be the same for all bypasses of a rule.
        "partialFingerprints": {"primaryLocationLineHash": format!("{}:1", &identity[..16]), "permatrix/v1": identity},
        "locations": [{"physicalLocation": location(item)}],
    })
}

/// One result without a location makes GitHub reject the whole upload. An item with no file in the repository
/// stands at the top of its project's file, and its message names its own.
fn location(item: &Item) -> Value {
    let is_absolute = |path: &str| Path::new(path).has_root();
    let is_file = |path: &str| item.line.is_some() || Path::new(path).extension().is_some();
    let (path, line) = match item.path.as_deref() {
        Some(path) if is_file(path) && (!is_absolute(path) || is_absolute(&item.project_file)) => {
            (path, item.line.unwrap_or(1))
        }
        _ => (item.project_file.as_str(), 1),
    };
    let encoded = utf8_percent_encode(path.trim_start_matches('/'), ENCODED);
    json!({
        "artifactLocation": {"uri": format!("{}{encoded}", if is_absolute(path) { "file:///" } else { "" })},
        "region": {"startLine": line, "startColumn": 1, "endLine": line, "endColumn": 1},
    })
}
