//! Tests that keep the built-in suite consistent, and the manual true to it.

use std::{fs, path::PathBuf, sync::Arc, time::Duration};

use permatrix_claude::Claude;
use permatrix_scenario::{
    format::{Scenario, claims::Claims, known, schema::schema, suite},
    input::Source,
};
use serde_json::Value;

pub fn root() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("..")
}

pub fn built_in() -> (Claims, Vec<Arc<Scenario>>) {
    let claims = Claims::built_in().unwrap();
    let scenarios = suite::load(&[], &claims, &Claude).unwrap_or_else(|error| panic!("{error}"));
    (claims, scenarios)
}

/// Each fenced block of this language in the manual, with its page.
fn blocks(language: &str) -> Vec<(String, String)> {
    let pages = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages =
        pages.chain([root().join("README.md")]).filter(|page| page.extension().is_some_and(|it| it == "md"));
    let of_page = |page: PathBuf| {
        let text = fs::read_to_string(&page).unwrap();
        let fenced = text
            .split("\n```")
            .skip(1)
            .step_by(2)
            .filter_map(|block| block.strip_prefix(&format!("{language}\n")));
        fenced.map(|block| (page.display().to_string(), block.to_owned())).collect::<Vec<_>>()
    };
    pages.flat_map(of_page).collect()
}

#[test]
fn each_claim_has_either_a_scenario_or_a_reason() {
    let (claims, scenarios) = built_in();
    let covered = |id| scenarios.iter().any(|scenario| scenario.claims.contains(id));
    let wrong = claims.all.iter().filter(|claim| covered(&claim.id) == claim.uncovered.is_some());
    assert_eq!(wrong.map(|claim| claim.id.as_str()).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn each_claim_has_a_date() {
    for claim in Claims::built_in().unwrap().all {
        let midnight = format!("{}T00:00:00Z", claim.dated.unwrap_or_default());
        assert!(humantime::parse_rfc3339(&midnight).is_ok(), "{}", claim.id);
    }
}

#[test]
fn long_holds_are_tagged_slow() {
    for scenario in built_in().1 {
        let long = scenario.setup.calls.iter().any(|call| call.hold > Duration::from_secs(30));
        assert!(!long || scenario.tags.contains(&"slow".into()), "{}", scenario.name);
    }
}

#[test]
fn the_reference_names_every_key() {
    let reference = fs::read_to_string(root().join("docs/scenario-format.md")).unwrap();
    let mut pending = vec![schema().to_value()];
    let mut keys = Vec::new();
    while let Some(value) = pending.pop() {
        keys.extend(value["properties"].as_object().into_iter().flat_map(|fields| fields.keys().cloned()));
        match value {
            Value::Object(fields) => pending.extend(fields.into_iter().map(|(_, value)| value)),
            Value::Array(items) => pending.extend(items),
            _ => {}
        }
    }
    assert!(keys.contains(&"with_next".into()), "the schema was not walked");
    keys.retain(|key| {
        ![format!("`{key}`"), format!("`{key} ")].iter().any(|quoted| reference.contains(quoted))
    });
    assert_eq!(keys, [""; 0]);
}

#[test]
fn the_examples_in_the_manual_parse() {
    let claims = Claims::built_in().unwrap();
    let mut parsed = 0;
    for (page, text) in blocks("toml") {
        let source = Source::new(page, &text);
        let outcome = match () {
            () if text.contains("[[known]]") => known::parse(&source).map(drop),
            () if text.starts_with("title") => Scenario::parse("example", source, &claims, &Claude).map(drop),
            () => continue,
        };
        outcome.unwrap_or_else(|error| panic!("{error}"));
        parsed += 1;
    }
    assert!(parsed >= 3);
}
