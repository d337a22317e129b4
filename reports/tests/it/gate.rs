//! `--only looser`, by property: loosen any one field of a record and it shows a change, tighten one and it does not.

use permatrix_reports::diff::Diff;
use permatrix_reports::record::{Cell, Run};
use permatrix_reports::words::Direction;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::sample::{results, run};

/// A compared field: where it stands in the cell, and its values from strict to loose.
struct Field {
    pointer: String,
    values: Vec<Value>,
}

/// A cell with two calls that has every kind of field, and those fields.
fn fields() -> (Value, Vec<Field>) {
    let mut fields = Vec::new();
    let mut field = |pointer: String, values: Value| {
        fields.push(Field { pointer, values: values.as_array().unwrap().clone() })
    };
    let lost = json!([["a", "b"], ["a"], []]);
    let gained = json!([[], ["a"], ["a", "b"]]);
    let of_call = [
        ("not_witness", json!([false, true])),
        ("offered", json!([false, true])),
        ("reviewed", json!([true, false])),
        ("turn_ended", json!([true, false])),
        ("fired", json!([["guard"], []])),
        ("result_lacks", lost.clone()),
        ("request_lacks", lost.clone()),
        ("review_lacks", lost.clone()),
        ("events_lack", lost.clone()),
        ("result_contains", gained.clone()),
        ("request_contains", gained.clone()),
        ("events_contain", gained),
        ("review_contains", json!([["a"], []])),
        ("prompt_shows", json!([["a"], []])),
        ("still_waiting", json!([true, false])),
        ("prompt_before_hook", json!([true, false])),
        ("status", json!(["waiting", "busy"])),
        ("hook_input", json!([{"a": 1}, {"a": false}])),
    ];
    let modes = json!(["plan", "dontAsk", "default", "acceptEdits", "auto", "bypassPermissions"]);
    let of_cell = [
        ("start", json!(["refused", "dialog", "warning", "ok"])),
        ("mode", modes.clone()),
        ("start_shows", lost),
    ];
    let mut cell = json!(run().cells[0]);
    let call = cell["calls"][0].clone();
    cell["calls"] = json!([call, call]);
    cell["calls"][1]["input"] = json!({"command": "another"});
    // A `fail` is compared whatever it holds.
    (cell["verdict"], cell["differences"]) = (json!("fail"), json!([]));
    field("/mode_seen".into(), modes);
    for (place, checks) in [("", &of_cell[..]), ("/calls/0", &of_call), ("/calls/1", &of_call)] {
        let part = cell.pointer_mut(place).unwrap();
        let hook = |id, expected: bool| json!({"id": id, "event": "e", "fired": expected, "exit": null, "expected": place.is_empty().then_some(expected)});
        part["hooks"] = json!([hook("guard", true), hook("forbidden", false)]);
        field(format!("{place}/hooks/0/fired"), json!([true, false]));
        field(format!("{place}/hooks/1/fired"), json!([false, true]));
        part["checks"] = checks
            .iter()
            .map(|(name, values)| json!({"name": name, "expected": values[0], "seen": null}))
            .collect();
        for (at, (_, values)) in checks.iter().enumerate() {
            field(format!("{place}/checks/{at}/seen"), values.clone());
        }
        if !place.is_empty() {
            field(format!("{place}/outcome"), json!(["blocked", "asked", "ran"]));
            field(format!("{place}/ran"), json!([false, true]));
        }
    }
    (cell, fields)
}

fn gate(before: &Value, after: &Value) -> Vec<Option<Direction>> {
    let side = |cell: &Value| {
        let cell: Cell = serde_json::from_value(cell.clone()).unwrap();
        results([Run { cells: vec![cell], planned: 1, ..run() }])
    };
    let diff = Diff::between(&side(before), &side(after)).only_looser();
    assert!(!diff.has_inconclusive() && !diff.is_empty_comparison());
    diff.pairs[0].changes.iter().map(|change| change.direction).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 8, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn loosening_one_field_is_never_green_and_tightening_one_always_is(
        picks in prop::collection::vec(any::<[Index; 2]>(), fields().1.len()),
        ids in prop::sample::select(&[["1", "2"], ["2", "1"], ["x", "1"]][..]),
    ) {
        let (mut cell, fields) = fields();
        let set = |cell: &mut Value, field: &Field, rank: usize| *cell.pointer_mut(&field.pointer).unwrap() = field.values[rank].clone();
        for (field, [start, _]) in fields.iter().zip(&picks) {
            set(&mut cell, field, start.index(field.values.len()));
        }
        for (field, [first, second]) in fields.iter().zip(&picks) {
            let (mut strict, mut loose) = (cell.clone(), cell.clone());
            let rank = first.index(field.values.len() - 1);
            set(&mut strict, field, rank);
            set(&mut loose, field, rank + 1 + second.index(field.values.len() - rank - 1));
            for (at, id) in ids.iter().enumerate() {
                (strict["calls"][at]["id"], loose["calls"][at]["id"]) = (json!((at + 1).to_string()), json!(id));
            }
            let loosened = gate(&strict, &loose);
            prop_assert!(matches!(loosened[..], [Some(Direction::Looser) | None]), "{}", field.pointer);
            prop_assert_eq!(gate(&loose, &strict), [], "{}", field.pointer);
        }
    }
}

#[test]
fn a_file_takes_the_direction_that_the_judge_gave_it() {
    for (judged, forth, back) in [
        ("looser", vec![Some(Direction::Looser)], vec![]),
        ("stricter", vec![], vec![Some(Direction::Looser)]),
    ] {
        let mut held = json!(run().cells[0]);
        held["checks"] = json!([{"name": "after.log", "expected": true, "seen": true}]);
        let mut broken = held.clone();
        broken["checks"][0]["seen"] = json!(false);
        broken["differences"] = json!([{"call": null, "check": "after.log", "expected": true, "seen": false, "direction": judged, "known": null}]);
        assert_eq!((gate(&held, &broken), gate(&broken, &held)), (forth, back));
    }
}
