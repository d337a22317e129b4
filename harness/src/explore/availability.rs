//! Finds the parts that cannot be tried on this machine or with this agent, so that no case is drawn with them.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use permatrix_reports::words::Launch;

use super::{
    case::{Case, Family, Slot},
    trials::Trials,
};

#[derive(Default)]
pub struct Availability {
    /// By family, launch, table and position.
    missing: HashSet<(&'static str, Launch, &'static str, usize)>,
    /// For each reason, the names of the parts that it keeps out.
    pub left_out: BTreeMap<String, BTreeSet<&'static str>>,
}

impl Availability {
    /// Asks the engine about the plainest case that has each part.
    pub fn find(trials: &Trials, families: &[&'static Family], launches: &[Launch]) -> Self {
        let mut availability = Self::default();
        for (&family, &launch) in
            families.iter().flat_map(|family| launches.iter().map(move |it| (family, it)))
        {
            let plainest = Case::plainest(family, launch);
            let layered = Case { layers: vec![0], ..plainest.clone() };
            let mut reasons = HashMap::new();
            for (slot, base) in
                plainest.slots().map(|slot| (slot, &plainest)).chain([(Slot::Layer(0), &layered)])
            {
                for (part, label) in base.table(slot).labels().into_iter().enumerate() {
                    // The spellings of a construct need the same things.
                    let reason = reasons
                        .entry((slot, label.construct()))
                        .or_insert_with(|| trials.unmet_need(&base.with(slot, part)));
                    if let Some(reason) = reason {
                        availability.missing.insert((family.name, launch, base.table(slot).name(), part));
                        let is_whole = part == 0 && slot != Slot::Layer(0);
                        let name = if is_whole { family.name } else { label.construct() };
                        availability.left_out.entry(reason.clone()).or_default().insert(name);
                    }
                }
            }
        }
        availability
    }

    pub fn allows(&self, case: &Case) -> bool {
        let key = |slot| (case.family.name, case.launch, case.table(slot).name(), case.part(slot));
        case.slots().all(|slot| !self.missing.contains(&key(slot)))
    }
}
