//! A listing as SARIF 2.1.0, which code scanning shows at the line of each item. What holds is left out.

use std::{collections::BTreeSet, path::Path};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Item, Listing, Weight};
use crate::escape;

const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub fn render(listing: &Listing) -> String {
    let with =
        |wanted: &'static [Weight]| listing.items.iter().filter(move |item| wanted.contains(&item.weight));
    let results = || with(&[Weight::Fails, Weight::Open]);
    let kinds: BTreeSet<_> = results().map(|item| &item.kind).collect();
    let rule = |kind: &&String| json!({"id": kind, "shortDescription": {"text": kind.replace('-', " ")}});
    let gaps: Vec<_> =
        with(&[Weight::NoAnswer]).map(|item| json!({"level": "error", "message": message(item)})).collect();
    escape::json(&json!({
        "version": "2.1.0",
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "runs": [{
            "tool": {"driver": {"name": "permatrix", "version": env!("CARGO_PKG_VERSION"), "rules": Vec::from_iter(kinds.iter().map(rule))}},
            "invocations": [{"executionSuccessful": gaps.is_empty(), "toolExecutionNotifications": gaps}],
            "results": Vec::from_iter(results().map(result)),
        }],
    }))
}

fn message(item: &Item) -> Value {
    // Brackets would make a link.
    let text = format!("{}\n{}", escape::line(&item.title), item.plain_details());
    json!({"text": text.trim_end().replace("](", "]\\(")})
}

fn result(item: &Item) -> Value {
    let identity = Sha256::digest(json!([item.kind, item.path, item.title]).to_string());
    let mut result = json!({
        "ruleId": item.kind,
        "level": if item.weight == Weight::Fails { "error" } else { "warning" },
        "message": message(item),
        "partialFingerprints": {"permatrix/v1": format!("{identity:x}")},
    });
    if let Some(path) = &item.path {
        let encoded = utf8_percent_encode(path.trim_start_matches('/'), ENCODED);
        let uri = format!("{}{encoded}", if Path::new(path).has_root() { "file:///" } else { "" });
        let region = json!({"startLine": item.line.unwrap_or(1)});
        result["locations"] =
            json!([{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}]);
    }
    if let Some(reason) = &item.accepted {
        result["suppressions"] = json!([{"kind": "external", "justification": reason}]);
    }
    result
}
