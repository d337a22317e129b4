//! A generated case: one part from each of its family's tables, and layers around the call.

use std::{
    collections::BTreeSet,
    hash::{Hash, Hasher},
};

use permatrix_reports::words::Launch;
use permatrix_routes::table::{Axis, Basis, PartLabel, PartTable, Varies};

use crate::draft::Draft;

/// A generator, and the property that its cases must have.
pub struct Family {
    pub name: &'static str,
    /// The property, as a sentence.
    pub property: &'static str,
    /// Its weight when cases are shared out. One whose cases need sessions of their own has little.
    pub share: usize,
    pub axes: &'static [&'static dyn Axis],
    /// Parts of which a case has any number, in an order.
    pub layers: &'static dyn Axis,
    /// The most cases that share a session.
    pub batch: usize,
    /// How many different sessions make the same calls. They share one control.
    pub sessions: usize,
    /// Writes a case down. The number keeps its names apart from those of other cases in the session.
    /// None where the parts do not go together, or the documentation excludes them.
    pub draft: fn(&Case, usize) -> Option<Draft>,
}

impl Family {
    pub fn tables(&self) -> impl Iterator<Item = &'static dyn Axis> {
        self.axes.iter().copied().chain([self.layers])
    }

    pub fn claims(&self) -> BTreeSet<&'static str> {
        self.tables().flat_map(Axis::labels).flat_map(claims_of).collect()
    }
}

impl PartialEq for Family {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Family {}

impl Hash for Family {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Case {
    pub family: &'static Family,
    pub launch: Launch,
    /// A position in each of the family's axes.
    pub picks: Vec<usize>,
    /// Positions in the family's layers, the outermost first.
    pub layers: Vec<usize>,
}

/// A place in a case that holds one part.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum PartSlot {
    Axis(usize),
    Layer(usize),
}

/// Equal among the cases that may share a session.
pub type SessionKey = (&'static str, Launch, Vec<usize>);

impl Case {
    /// The family's case with the first part of every axis, and no layer.
    pub fn plainest(family: &'static Family, launch: Launch) -> Self {
        Self { family, launch, picks: vec![0; family.axes.len()], layers: Vec::new() }
    }

    /// Each axis and the first layer, with the plainest case that has that slot.
    pub fn plainest_by_slot(
        family: &'static Family,
        launch: Launch,
    ) -> impl Iterator<Item = (PartSlot, Self)> {
        let plainest = Self::plainest(family, launch);
        let layered = Self { layers: vec![0], ..plainest.clone() };
        plainest.slots().map(move |slot| (slot, plainest.clone())).chain([(PartSlot::Layer(0), layered)])
    }

    /// The position of the part that it has from this table. A table that its family lacks gives its first.
    pub fn position<T>(&self, table: &PartTable<T>) -> usize {
        self.family.axes.iter().position(|axis| axis.name() == table.name).map_or(0, |at| self.picks[at])
    }

    pub fn pick<T>(&self, table: &PartTable<T>) -> &'static T {
        table.value(self.position(table))
    }

    pub fn layer_values<T>(&self, table: &PartTable<T>) -> impl DoubleEndedIterator<Item = &'static T> {
        self.layers.iter().map(|&part| table.value(part))
    }

    pub fn draft(&self, number: usize) -> Option<Draft> {
        (self.family.draft)(self, number)
    }

    pub fn is_valid(&self) -> bool {
        self.draft(1).is_some()
    }

    pub fn session_key(&self) -> SessionKey {
        let picks = self.family.axes.iter().zip(&self.picks);
        let shared = picks.filter(|(axis, _)| axis.varies() == Varies::BySession).map(|(_, &part)| part);
        (self.family.name, self.launch, shared.collect())
    }

    pub fn slots(&self) -> impl Iterator<Item = PartSlot> + use<> {
        (0..self.picks.len()).map(PartSlot::Axis).chain((0..self.layers.len()).map(PartSlot::Layer))
    }

    /// The slots in which it differs from the plainest case.
    pub fn additions(&self) -> Vec<PartSlot> {
        self.slots().filter(|&slot| matches!(slot, PartSlot::Layer(_)) || self.part(slot) != 0).collect()
    }

    pub fn table(&self, slot: PartSlot) -> &'static dyn Axis {
        match slot {
            PartSlot::Axis(at) => self.family.axes[at],
            PartSlot::Layer(_) => self.family.layers,
        }
    }

    pub fn part(&self, slot: PartSlot) -> usize {
        match slot {
            PartSlot::Axis(at) => self.picks[at],
            PartSlot::Layer(at) => self.layers[at],
        }
    }

    pub fn label(&self, slot: PartSlot) -> PartLabel {
        self.table(slot).labels()[self.part(slot)]
    }

    pub fn with(&self, slot: PartSlot, part: usize) -> Self {
        let mut case = self.clone();
        match slot {
            PartSlot::Axis(at) => case.picks[at] = part,
            PartSlot::Layer(at) => case.layers[at] = part,
        }
        case
    }

    /// The case with only these of its additions.
    pub fn keeping(&self, is_kept: impl Fn(PartSlot) -> bool) -> Self {
        let pick = |(at, &part): (usize, &usize)| if is_kept(PartSlot::Axis(at)) { part } else { 0 };
        let layers = self.layers.iter().enumerate().filter(|&(at, _)| is_kept(PartSlot::Layer(at)));
        Self {
            picks: self.picks.iter().enumerate().map(pick).collect(),
            layers: layers.map(|(_, &part)| part).collect(),
            ..*self
        }
    }

    /// Orders cases from the simplest. No two cases of one family and launch rank alike.
    pub fn size(&self) -> impl Ord + use<> {
        let additions = self.additions();
        let spellings = additions.iter().filter(|&&slot| !self.label(slot).is_plain()).count();
        (additions.len(), spellings, self.picks.clone(), self.layers.clone())
    }

    /// The names of its additions.
    pub fn parts(&self) -> Vec<&'static str> {
        self.additions().into_iter().map(|slot| self.label(slot).name).collect()
    }

    /// The claims that together promise its outcome. None where the documentation is silent on one of its parts.
    pub fn claims(&self) -> Option<BTreeSet<&'static str>> {
        let labels: Vec<_> = self.slots().map(|slot| self.label(slot)).collect();
        let is_promised = labels.iter().all(|label| label.basis != Basis::Pinned);
        is_promised.then(|| labels.into_iter().flat_map(claims_of).collect())
    }
}

fn claims_of(label: PartLabel) -> impl Iterator<Item = &'static str> {
    match label.basis {
        Basis::Claims(claims) => claims.iter().copied(),
        Basis::Pinned => [].iter().copied(),
    }
}
