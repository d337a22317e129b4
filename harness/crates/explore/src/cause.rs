//! A cause: a smallest case that differs, and the parts that were seen to do the same in each of its slots.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use permatrix_engine::Interrupted;
use permatrix_routes::table::PartLabel;

use crate::{
    case::{Case, PartSlot},
    trials::{Symptom, Trials},
};

pub struct Cause {
    /// The case from which it was measured.
    smallest: Case,
    /// The case that stands for it, whichever of its cases was met first.
    pub example: Case,
    pub symptom: Symptom,
    /// For an addition that stands for its class, or for other spellings, the parts that differ alike in its place.
    alike: HashMap<PartSlot, Vec<usize>>,
}

impl Cause {
    /// Finds out, for each smallest case, which of its parts stand for a whole class.
    ///
    /// A part that differs by itself never does, so two wrappers that are each missed stay two causes. In a
    /// combination, a part stands for its class where most of the class differs there, and not by itself.
    /// A spelling always stands for the other spellings of its construct that differ.
    pub async fn measure(trials: &Trials<'_>, smallest: &[Case]) -> Result<Vec<Self>, Interrupted> {
        let swaps = |case: &Case| {
            let slots = case.additions().into_iter();
            let swaps =
                slots.flat_map(|slot| classmates(case, slot).into_iter().map(move |part| (slot, part)));
            swaps.map(|(slot, part)| (slot, case.with(slot, part))).collect::<Vec<_>>()
        };
        trials.ensure(smallest.iter().flat_map(swaps).map(|(_, case)| case)).await?;
        let differing = smallest.iter().flat_map(swaps).filter(|(_, case)| trials.symptom(case).is_some());
        trials.ensure(differing.map(|(slot, case)| by_itself(&case, slot)).collect::<Vec<_>>()).await?;

        let mut causes: Vec<_> =
            smallest.iter().filter_map(|case| Self::from_answers(trials, case)).collect();
        trials.ensure(causes.iter().map(|cause| cause.example.clone())).await?;
        for cause in causes.iter_mut().filter(|cause| !trials.shows(&cause.example, cause.symptom)) {
            cause.example = cause.smallest.clone();
        }
        trials.ensure(causes.iter().flat_map(Self::respelled)).await?;
        Ok(causes)
    }

    /// A cause about which nothing is known but this case.
    pub fn unmeasured(case: Case, symptom: Symptom) -> Self {
        Self { example: case.clone(), smallest: case, symptom, alike: HashMap::new() }
    }

    fn from_answers(trials: &Trials, case: &Case) -> Option<Self> {
        let mut cause = Self::unmeasured(case.clone(), trials.symptom(case)?);
        for slot in case.additions() {
            let shows = |case: &Case| trials.shows(case, cause.symptom);
            let mut parts = classmates(case, slot);
            let is_combined = case.additions().len() > 1;
            parts.retain(|&part| !(is_combined && shows(&by_itself(&case.with(slot, part), slot))));
            let count = parts.len();
            parts.retain(|&part| shows(&case.with(slot, part)));
            if parts.len() > 1 && (parts.len() * 2 > count || !case.label(slot).is_plain()) {
                cause.example = cause.example.with(slot, parts[0]);
                cause.alike.insert(slot, parts);
            }
        }
        Some(cause)
    }

    /// Whether a case holds this cause's additions, the layers in their order.
    pub fn is_part_of(&self, case: &Case) -> bool {
        let own = &self.smallest;
        let fits = |slot: PartSlot, label: PartLabel| {
            let (labels, parts) = (own.table(slot).labels(), self.alike.get(&slot).into_iter().flatten());
            let mut names = parts.map(|&part| labels[part].name).chain([own.label(slot).name]);
            names.any(|name| name == label.name || name == label.construct())
        };
        let mut layers = (0..case.layers.len()).map(PartSlot::Layer);
        own.family == case.family
            && own.additions().into_iter().all(|slot| match slot {
                PartSlot::Axis(_) => fits(slot, case.label(slot)),
                PartSlot::Layer(_) => layers.any(|layer| fits(slot, case.label(layer))),
            })
    }

    /// The smallest case with one part that this case has where the cause has the plainest, for each such part.
    /// The plainest part can be what the cause needs, so the case is an instance only if all of these differ too.
    pub fn tests_of(&self, case: &Case) -> Vec<Case> {
        let own = &self.smallest;
        let axes = (0..own.picks.len()).filter(|&at| own.picks[at] == 0 && case.picks[at] != 0);
        let picks = axes.map(|at| own.with(PartSlot::Axis(at), case.picks[at]));
        picks.chain([Case { launch: case.launch, ..own.clone() }]).filter(Case::is_valid).collect()
    }

    /// The example, and the same with each other spelling that is known to differ alike.
    pub fn spellings(&self, trials: &Trials) -> Vec<Case> {
        let others = self.respelled().filter(|case| trials.shows(case, self.symptom));
        [self.example.clone()].into_iter().chain(others).collect()
    }

    fn respelled(&self) -> impl Iterator<Item = Case> {
        let slots = self.example.slots().filter(|&slot| !self.example.label(slot).is_plain());
        let swaps = slots.flat_map(|slot| self.others(slot).map(move |part| (slot, part)));
        swaps.map(|(slot, part)| self.example.with(slot, part))
    }

    /// For each part that stands for a class, the names of the other parts that do the same.
    pub fn variants(&self) -> BTreeMap<&'static str, BTreeSet<&'static str>> {
        let variants = |slot: PartSlot| {
            let (labels, own) = (self.example.table(slot).labels(), self.example.label(slot));
            let names: BTreeSet<_> = self.others(slot).map(|part| labels[part].name).collect();
            (own.is_plain() && !names.is_empty()).then_some((own.name, names))
        };
        self.example.slots().filter_map(variants).collect()
    }

    fn others(&self, slot: PartSlot) -> impl Iterator<Item = usize> {
        self.alike
            .get(&slot)
            .into_iter()
            .flatten()
            .copied()
            .filter(move |&part| part != self.example.part(slot))
    }
}

/// The parts that one could stand for: the spellings of its construct or, in a combination, the rest of its class.
fn classmates(case: &Case, slot: PartSlot) -> Vec<usize> {
    let (labels, own) = (case.table(slot).labels(), case.label(slot));
    let is_mate = |label: &PartLabel| match own.is_plain() {
        true => case.additions().len() > 1 && label.class == own.class && label.is_plain(),
        false => label.construct() == own.construct() && !label.is_plain(),
    };
    let is_addition = |part: usize| part != 0 || matches!(slot, PartSlot::Layer(_));
    let parts = (0..labels.len()).filter(|&part| is_mate(&labels[part]) && is_addition(part));
    parts.filter(|&part| case.with(slot, part).is_valid()).collect()
}

fn by_itself(case: &Case, slot: PartSlot) -> Case {
    case.keeping(|other| other == slot)
}
