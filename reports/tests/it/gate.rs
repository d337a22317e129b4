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
    /// The name of its check. Empty for any other field.
    check: &'static str,
    values: Vec<Value>,
}

/// The checks of a text that has no order.
const WORDING: [&str; 5] =
    ["result_contains", "request_contains", "events_contain", "review_contains", "prompt_shows"];

/// The checks of what must not be there.
const LEAKS: [&str; 5] = ["not_witness", "result_lacks", "request_lacks", "review_lacks", "events_lack"];

fn set(cell: &mut Value, field: &Field, rank: usize) {
    *cell.pointer_mut(&field.pointer).unwrap() = field.values[rank].clone();
}

/// A cell with two calls that has every kind of field, and those fields.
fn fields() -> (Value, Vec<Field>) {
    let mut fields = Vec::new();
    let mut field = |pointer: String, check, values: Value| {
        fields.push(Field { pointer, check, values: values.as_array().unwrap().clone() })
    };
    let lost = json!([["a", "b"], ["a"], []]);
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
        ("still_waiting", json!([true, false])),
        ("prompt_before_hook", json!([true, false])),
        ("status", json!(["waiting", "busy"])),
        ("hook_input", json!([{"a": 1}, {"a": false}])),
    ];
    let wording = WORDING.map(|name| (name, json!([["a"], []])));
    let of_call = [&of_call[..], &wording].concat();
    let modes = json!(["plan", "dontAsk", "default", "acceptEdits", "auto", "bypassPermissions"]);
    let of_cell = [
        ("start", json!(["refused", "dialog", "warning", "ok"])),
        ("mode", modes.clone()),
        ("start_shows", lost),
    ];
    let mut cell = json!(run().cells[0]);
    let call = cell["calls"][0].clone();
    cell["calls"] = json!([call, call]);
    cell["calls"][1]["id"] = json!("2");
    cell["calls"][1]["input"] = json!({"command": "another"});
    // A `fail` is compared whatever it holds.
    (cell["verdict"], cell["differences"]) = (json!("fail"), json!([]));
    field("/mode_seen".into(), "", modes);
    for (place, checks) in [("", &of_cell[..]), ("/calls/0", &of_call), ("/calls/1", &of_call)] {
        let part = cell.pointer_mut(place).unwrap();
        let hook = |id, expected: bool| json!({"id": id, "event": "e", "fired": expected, "exit": null, "expected": place.is_empty().then_some(expected)});
        part["hooks"] = json!([hook("guard", true), hook("forbidden", false)]);
        field(format!("{place}/hooks/0/fired"), "", json!([true, false]));
        field(format!("{place}/hooks/1/fired"), "", json!([false, true]));
        part["checks"] = checks
            .iter()
            .map(|(name, values)| json!({"name": name, "expected": values[0], "seen": null}))
            .collect();
        for (at, (name, values)) in checks.iter().enumerate() {
            field(format!("{place}/checks/{at}/seen"), name, values.clone());
        }
        if !place.is_empty() {
            field(format!("{place}/outcome"), "", json!(["blocked", "asked", "ran"]));
            field(format!("{place}/ran"), "", json!([false, true]));
        }
    }
    (cell, fields)
}

fn gate(before: &Value, after: &Value) -> Vec<Option<Direction>> {
    let side = |cell: &Value| {
        let cell: Cell = serde_json::from_value(cell.clone()).unwrap();
        results([Run { cells: vec![cell], planned: 1, ..run() }])
    };
    let diff = Diff::between(&side(before), &side(after)).only(Direction::Looser);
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
            let shown = if WORDING.contains(&field.check) { vec![None] } else { vec![] };
            prop_assert_eq!(gate(&loose, &strict), shown, "{}", field.pointer);
        }
    }

    #[test]
    fn the_outcome_decides_whatever_else_changes_for_the_call(
        picks in prop::collection::vec(any::<[Index; 2]>(), fields().1.len()),
        outcomes in prop::sample::select(&[["blocked", "asked"], ["blocked", "ran"], ["asked", "ran"]][..]),
    ) {
        let (cell, fields) = fields();
        let (mut strict, mut loose) = (cell.clone(), cell);
        for (field, [first, second]) in fields.iter().zip(&picks) {
            let is_free = field.pointer.starts_with("/calls/0") && !LEAKS.contains(&field.check);
            set(&mut strict, field, first.index(field.values.len()));
            set(&mut loose, field, if is_free { second } else { first }.index(field.values.len()));
        }
        for (cell, outcome) in [&mut strict, &mut loose].into_iter().zip(outcomes) {
            (cell["calls"][0]["outcome"], cell["calls"][0]["ran"]) = (json!(outcome), json!(outcome == "ran"));
        }
        prop_assert_eq!(gate(&loose, &strict), []);
        prop_assert_eq!(gate(&strict, &loose), [Some(Direction::Looser)]);

        for leak in fields.iter().filter(|field| field.pointer.starts_with("/calls/0") && LEAKS.contains(&field.check)) {
            let (mut tight, mut leaking) = (loose.clone(), strict.clone());
            set(&mut tight, leak, 0);
            set(&mut leaking, leak, 1);
            prop_assert_eq!(gate(&tight, &leaking), [None], "{}", leak.check);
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
