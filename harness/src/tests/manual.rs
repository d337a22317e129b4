//! Tests that keep the built-in suite consistent, and the manual true to it.

use std::{fs, path::PathBuf, sync::Arc, time::Duration};

use permatrix_claude::Claude;
use permatrix_scenario::format::{Scenario, claims::Claims, schema::schema, suite};
use serde_json::Value;

pub fn root() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("..")
}

pub fn built_in() -> (Claims, Vec<Arc<Scenario>>) {
    let claims = Claims::built_in().unwrap();
    let scenarios = suite::load(&[], &claims, &Claude).unwrap_or_else(|error| panic!("{error}"));
    (claims, scenarios)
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
    let reference = fs::read_to_string(root().join("docs/reference/scenarios.md")).unwrap();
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
