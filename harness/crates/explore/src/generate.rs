//! Draws cases. What is drawn depends on the seed, the number of cases and the available parts, and on nothing else.

use std::collections::HashSet;

use fastrand::Rng;
use permatrix_reports::words::Launch;
use permatrix_routes::table::{Axis, PartLabel, Varies};

use crate::case::{Case, Family, PartSlot};

/// How many layers a case gets. Each is as likely as the others.
const DEPTHS: [usize; 10] = [0, 1, 1, 1, 2, 2, 2, 3, 3, 4];

/// A family's cases are spread over at least this many sets of calls, so that a short run meets several settings.
const MIN_BLOCKS: usize = 3;

/// After this many draws in a row that give nothing new, there is taken to be nothing left.
const PATIENCE: usize = 200;

/// How many settings are drawn for each session of a block. Most do not suit all of its calls.
const SETTINGS_TRIED: usize = 8;

/// Cases that share their settings.
pub struct CaseGroup {
    pub cases: Vec<Case>,
    /// A case that came up before is run again, since the same calls share a control. It counts only once.
    pub is_new: Vec<bool>,
}

impl CaseGroup {
    pub fn new_cases(&self) -> usize {
        self.is_new.iter().filter(|&&is_new| is_new).count()
    }
}

/// Yields the cases of one session after another.
pub struct Generator<F> {
    rng: Rng,
    launches: Vec<Launch>,
    accounts: Vec<Account>,
    left: usize,
    drawn: HashSet<Case>,
    /// Whether a case is valid, and can be tried here.
    is_wanted: F,
}

struct Account {
    family: &'static Family,
    /// The most calls in one of its sessions.
    calls: usize,
    /// How many cases its first block may have.
    opening: usize,
    cases: usize,
    empty_blocks: usize,
}

impl<F: Fn(&Case) -> bool> Generator<F> {
    pub fn new(
        families: &[&'static Family],
        launches: &[Launch],
        seed: u64,
        cases: usize,
        is_wanted: F,
    ) -> Self {
        let shares: usize = families.iter().map(|family| family.share).sum();
        let account = |&family: &&'static Family| {
            let own = cases.saturating_mul(family.share) / shares;
            let calls = (own / family.sessions / MIN_BLOCKS).clamp(1, family.batch);
            Account { family, calls, opening: own / 2, cases: 0, empty_blocks: 0 }
        };
        Self {
            rng: Rng::with_seed(seed),
            launches: launches.to_vec(),
            accounts: families.iter().map(account).collect(),
            left: cases,
            drawn: HashSet::new(),
            is_wanted,
        }
    }

    /// Sessions that make the same calls under different settings. None when the cases are used up.
    pub fn next_block(&mut self) -> Option<Vec<CaseGroup>> {
        while self.left > 0 {
            let open =
                self.accounts.iter().enumerate().filter(|(_, account)| account.empty_blocks < PATIENCE);
            let (at, account) =
                open.min_by_key(|(_, account)| account.cases * 1000 / account.family.share)?;
            let (family, calls) = (account.family, account.calls);
            let block = match std::mem::take(&mut self.accounts[at].opening) {
                0 => self.block(family, calls),
                limit => vec![self.each_part_once(family, limit)],
            };
            let (account, count) =
                (&mut self.accounts[at], block.iter().map(CaseGroup::new_cases).sum::<usize>());
            account.cases += count;
            account.empty_blocks = if count == 0 { account.empty_blocks + 1 } else { 0 };
            if count > 0 {
                return Some(block);
            }
        }
        None
    }

    /// The plainest case with each part that needs no session of its own, so that no seed misses a hole in one part.
    fn each_part_once(&mut self, family: &'static Family, limit: usize) -> CaseGroup {
        let slots = Case::plainest_by_slot(family, self.launches[0]);
        let mut cases = Vec::new();
        for (slot, base) in slots.filter(|(slot, base)| base.table(*slot).varies() == Varies::ByCall) {
            let labels = base.table(slot).labels().into_iter().enumerate();
            cases.extend(
                labels.map(|(part, label)| (!label.is_plain(), completed(base.with(slot, part), slot))),
            );
        }
        // Where they do not all fit, the plain spellings go first.
        cases.sort_by_cached_key(|&(is_respelled, _)| (is_respelled, self.rng.u64(..)));
        let is_new = |case: &Case| (self.is_wanted)(case) && self.take(case);
        let cases: Vec<_> = cases.into_iter().map(|(_, case)| case).filter(is_new).take(limit).collect();
        CaseGroup { is_new: vec![true; cases.len()], cases }
    }

    fn block(&mut self, family: &'static Family, calls: usize) -> Vec<CaseGroup> {
        let launch = self.launches[below(&mut self.rng, self.launches.len())];
        let plainest = Case::plainest(family, launch);
        let first = self.redraw(&plainest, Varies::BySession);
        let cases = self.calls(&first, calls);
        let mut block = vec![CaseGroup { is_new: vec![true; cases.len()], cases: cases.clone() }];
        for _ in 0..(family.sessions - 1) * SETTINGS_TRIED {
            let other = self.redraw(&plainest, Varies::BySession);
            let moved = |case: &Case| {
                let axes = (0..family.axes.len()).filter(|&at| family.axes[at].varies() == Varies::BySession);
                axes.fold(case.clone(), |case, at| case.with(PartSlot::Axis(at), other.picks[at]))
            };
            let cases: Vec<_> = cases.iter().map(moved).collect();
            let new = cases.iter().filter(|case| !self.drawn.contains(case)).count();
            let fits = block.len() < family.sessions && new * 2 > cases.len() && new <= self.left;
            if fits && cases.iter().all(&self.is_wanted) {
                block.push(CaseGroup { is_new: cases.iter().map(|case| self.take(case)).collect(), cases });
            }
        }
        block
    }

    /// New cases with the settings of this one.
    fn calls(&mut self, settings: &Case, count: usize) -> Vec<Case> {
        let (mut cases, mut misses) = (Vec::new(), 0);
        while cases.len() < count && misses < PATIENCE {
            let mut case = self.redraw(settings, Varies::ByCall);
            case.layers = self.layers(case.family.layers);
            // Most orders of several layers do not nest, and dropping them all would leave few deep cases.
            for _ in 1..case.layers.len() * 2 {
                if !case.is_valid() {
                    let other = below(&mut self.rng, case.layers.len());
                    case.layers.swap(0, other);
                }
            }
            misses = if (self.is_wanted)(&case) && self.take(&case) { 0 } else { misses + 1 };
            cases.extend((misses == 0).then_some(case));
        }
        cases
    }

    /// Counts a case, unless it has been drawn before or there are enough.
    fn take(&mut self, case: &Case) -> bool {
        let is_taken = self.left > 0 && self.drawn.insert(case.clone());
        self.left -= usize::from(is_taken);
        is_taken
    }

    /// The case with a new part in each axis of this kind. A third of them are the plainest.
    fn redraw(&mut self, case: &Case, varies: Varies) -> Case {
        let mut case = case.clone();
        for (pick, axis) in
            case.picks.iter_mut().zip(case.family.axes).filter(|(_, axis)| axis.varies() == varies)
        {
            *pick = if below(&mut self.rng, 3) == 0 { 0 } else { self.part(&axis.labels()) };
        }
        case
    }

    fn layers(&mut self, table: &dyn Axis) -> Vec<usize> {
        let labels = table.labels();
        let depth = if labels.is_empty() { 0 } else { DEPTHS[below(&mut self.rng, DEPTHS.len())] };
        (0..depth).map(|_| self.part(&labels)).collect()
    }

    /// A construct with many spellings is drawn more often, and a third of the time in its plain one.
    fn part(&mut self, labels: &[PartLabel]) -> usize {
        let part = below(&mut self.rng, labels.len());
        let plain = labels.iter().position(|label| label.name == labels[part].construct());
        plain.filter(|_| below(&mut self.rng, 3) == 0).unwrap_or(part)
    }
}

/// The case, with one more part where the one in `slot` cannot stand alone: `$HOME` needs a file in that folder.
fn completed(case: Case, slot: PartSlot) -> Case {
    let others = case.slots().filter(|&other| other != slot && case.table(other).varies() == Varies::ByCall);
    let with_each = |other| (0..case.table(other).labels().len()).map(move |part| (other, part));
    let pairs = others.flat_map(with_each).map(|(other, part)| case.with(other, part));
    let found = std::iter::once(case.clone()).chain(pairs).find(Case::is_valid);
    found.unwrap_or(case)
}

/// The same on every platform, which a draw of `usize` is not.
fn below(rng: &mut Rng, limit: usize) -> usize {
    rng.u64(..limit as u64) as usize
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::families::FAMILIES;

    #[test]
    fn the_first_session_has_every_part_that_varies_by_call() {
        let files = *FAMILIES.iter().find(|family| family.name == "files").unwrap();
        let mut generator = Generator::new(&[files], &[Launch::Host], 1, 2000, Case::is_valid);
        let cases = generator.next_block().unwrap().remove(0).cases;
        let names = cases.iter().flat_map(|case| case.slots().map(|slot| case.label(slot).name));
        let tried: HashSet<_> = names.collect();
        let axes = files.axes.iter().filter(|axis| axis.varies() == Varies::ByCall);
        let parts = axes.flat_map(|axis| axis.labels()).map(|label| label.name);
        assert_eq!(parts.filter(|name| !tried.contains(name)).collect::<Vec<_>>(), [""; 0]);
    }
}
