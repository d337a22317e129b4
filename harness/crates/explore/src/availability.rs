//! Finds the parts that cannot be tried on this machine or with this agent, so that no case is drawn with them.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use permatrix_reports::words::Launch;

use crate::{
    case::{Case, Family, PartSlot},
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
            families.iter().flat_map(|family| launches.iter().map(move |launch| (family, launch)))
        {
            for (slot, base) in Case::plainest_by_slot(family, launch) {
                let labels = base.table(slot).labels();
                let reasons: Vec<_> =
                    (0..labels.len()).map(|part| trials.unmet_need(&base.with(slot, part))).collect();
                for (part, (label, reason)) in labels.iter().zip(&reasons).enumerate() {
                    let Some(reason) = reason else { continue };
                    availability.missing.insert((family.name, launch, base.table(slot).name(), part));
                    let is_construct_missing = (labels.iter().zip(&reasons))
                        .all(|(other, reason)| other.construct() != label.construct() || reason.is_some());
                    let name = match part {
                        0 if slot != PartSlot::Layer(0) => family.name,
                        _ if is_construct_missing => label.construct(),
                        _ => label.name,
                    };
                    availability.left_out.entry(reason.clone()).or_default().insert(name);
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
