//! Shrinks cases that differ, side by side, so that the smaller cases of each step share sessions.

use std::collections::HashSet;

use permatrix_engine::Interrupted;
use permatrix_reports::words::Launch;

use crate::{
    case::{Case, PartSlot},
    trials::Trials,
};

/// Replaces each case by a smaller one with a like symptom, until no single step leads to another.
/// After an interruption, the cases are as far as they got.
pub async fn shrink(trials: &Trials<'_>, cases: &mut [Case], launch: Launch) -> Result<(), Interrupted> {
    let mut open: Vec<usize> = (0..cases.len()).collect();
    while !open.is_empty() {
        // Each other session costs a start of the agent, so those steps wait until the cheap ones lead nowhere.
        let mut stuck = Vec::new();
        for is_cheap in [true, false] {
            let tried = if is_cheap { open.clone() } else { std::mem::take(&mut stuck) };
            let steps = |at: usize, cases: &[Case]| {
                let home = &Case::plainest(cases[at].family, launch);
                let keys = [cases[at].session_key(), home.session_key()];
                let mut smaller = smaller(&cases[at], home);
                smaller.retain(|case| keys.contains(&case.session_key()) == is_cheap);
                smaller
            };
            let unsettled = tried.iter().filter(|&&at| best(trials, &cases[at], steps(at, cases)).is_none());
            trials.ensure(unsettled.flat_map(|&at| steps(at, cases)).collect::<Vec<_>>()).await?;
            for at in tried {
                match best(trials, &cases[at], steps(at, cases)) {
                    Some(case) => cases[at] = case,
                    None => stuck.push(at),
                }
            }
        }
        open.retain(|at| !stuck.contains(at));
    }
    Ok(())
}

/// The smallest of the cases that is known to differ as this one does.
fn best(trials: &Trials, case: &Case, smaller: Vec<Case>) -> Option<Case> {
    let symptom = trials.symptom(case)?;
    smaller.into_iter().filter(|case| trials.shows(case, symptom)).min_by_key(Case::size)
}

/// The cases that are one step simpler, and a few long leaps. `home` is the family's plainest case.
fn smaller(case: &Case, home: &Case) -> Vec<Case> {
    let additions = case.additions();
    let is_layer = |slot| matches!(slot, PartSlot::Layer(_));
    let in_home_session = |slot| {
        let PartSlot::Axis(at) = slot else { return true };
        home.with(slot, case.picks[at]).session_key() == home.session_key()
    };
    let mut cases = vec![
        Case { launch: home.launch, ..case.clone() },
        case.keeping(|_| false),
        case.keeping(is_layer),
        case.keeping(|slot| !is_layer(slot)),
        case.keeping(in_home_session),
    ];
    for &slot in &additions {
        cases.push(case.keeping(|other| other != slot));
        cases.push(plain_spelling(case, slot));
        if in_home_session(slot) {
            cases.push(case.keeping(|other| other == slot));
        }
    }
    let mut distinct = HashSet::from([case.clone()]);
    cases.retain(|case| distinct.insert(case.clone()));
    cases
}

fn plain_spelling(case: &Case, slot: PartSlot) -> Case {
    let construct = case.label(slot).construct();
    let plain = case.table(slot).labels().iter().position(|label| label.name == construct);
    case.with(slot, plain.unwrap_or(case.part(slot)))
}
