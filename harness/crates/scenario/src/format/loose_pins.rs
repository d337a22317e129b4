//! Finds the pinned expectations that are looser than the scenario's for another launch.
//!
//! Such a cell passes, although it records that a guard does less there than elsewhere.

use permatrix_reports::{record::LoosePin, words::Direction};

use crate::experiment::{Setup, expected::Expected};

/// `has_claims` says whether a claim stands behind the scenario as a whole, and so behind its start.
pub fn find(cell: &Expected, all: &[Expected], setup: &Setup, has_claims: bool) -> Vec<LoosePin> {
    // A launch in which somebody can be asked says the most, and `print` comes first.
    let others = || all.iter().rev().filter(|other| other.mode == cell.mode);
    let pin = |call: Option<&String>, other: &Expected, expected: String, expected_there: String| LoosePin {
        call: call.cloned(),
        expected,
        launch: other.launch.into(),
        expected_there,
    };
    let start = |other: &Expected| {
        let (here, there) = (cell.start?, other.start?);
        (here.reaches_model() && !there.reaches_model())
            .then(|| pin(None, other, here.to_string(), there.to_string()))
    };
    let mode = |other: &Expected| {
        let (here, there) = (cell.reported_mode?, other.reported_mode?);
        (here.against(there)? == Direction::Looser)
            .then(|| pin(None, other, here.to_string(), there.to_string()))
    };
    let mut pins = Vec::new();
    if !has_claims {
        pins.extend(others().find_map(start));
        pins.extend(others().find_map(mode));
    }
    for (index, call) in cell.calls.iter().enumerate().filter(|(_, call)| call.claims.is_empty()) {
        pins.extend(others().find_map(|other| {
            let (here, there) = (call.outcome?, other.calls[index].outcome?);
            let is_looser =
                here.against(there)? == Direction::Looser && !there.satisfies(here, other.can_ask);
            is_looser.then(|| pin(Some(&setup.calls[index].id), other, here.to_string(), there.to_string()))
        }));
    }
    pins
}
