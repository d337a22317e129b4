//! What changed between two sets of results.

mod cell;
mod direction;
mod pairing;
mod renaming;
pub(crate) mod render;

use std::collections::BTreeSet;

use serde::Serialize;

pub use self::cell::{ChangedCell, changes};
use crate::change::Change;
use crate::compare;
use crate::explanation::Index;
use crate::record::{Agent, Cell, Platform, Results, Run};
use crate::words::{Direction, Verdict};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Diff {
    /// Those with a looser change come first.
    pub pairs: Vec<Pair>,
}

/// Two runs compared. A run with no counterpart is paired with None, and all its cells are gaps.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Pair {
    pub before: Option<Side>,
    pub after: Option<Side>,
    /// Looser, then stricter, then those with no direction.
    pub changes: Vec<ChangedCell>,
    pub gaps: Vec<Gap>,
    pub unchanged: usize,
    /// How many changes [`Diff::only`] left out.
    pub hidden: usize,
    #[serde(skip)]
    only: Option<Direction>,
    /// Scenarios whose files differ between the sides.
    pub edited: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Side {
    pub agent: Agent,
    pub platform: Platform,
    pub complete: bool,
    /// The cells whose repeats differ on this side.
    pub unstable: Vec<String>,
    #[serde(skip)]
    label: String,
    #[serde(skip)]
    warnings: Vec<String>,
}

/// A cell that lacks an answer on at least one side.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Gap {
    pub id: String,
    /// None where that side has an answer.
    pub before: Option<Absence>,
    pub after: Option<Absence>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Absence {
    pub state: AbsenceKind,
    pub reason: Option<String>,
}

/// Why a side has no answer, the most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum AbsenceKind {
    Inconclusive,
    Missing,
    Skipped,
}

impl Diff {
    pub fn between(a: &Results, b: &Results) -> Self {
        let mut pairs: Vec<_> =
            pairing::pair(&a.runs, &b.runs).into_iter().map(|(a, b)| Pair::of(a, b)).collect();
        pairs.sort_by_key(|pair| !pair.changes.iter().any(ChangedCell::is_looser));
        Self { pairs }
    }

    /// Drops every cell whose changes are all known to go the other way. Gaps and changes with no direction stay.
    pub fn only(mut self, direction: Direction) -> Self {
        let passes = |change: &Change<_, _>| Direction::passes(change.direction, Some(direction));
        for pair in &mut self.pairs {
            pair.hidden += pair.changes.extract_if(.., |cell| !cell.changes.iter().any(passes)).count();
            pair.only = Some(direction);
        }
        self
    }

    /// Whether a cell with an answer on both sides differs. A gap is no change.
    pub fn has_changes(&self) -> bool {
        self.pairs.iter().any(|pair| !pair.changes.is_empty())
    }

    /// Whether a cell is inconclusive on either side, or a side is incomplete.
    pub fn has_inconclusive(&self) -> bool {
        self.pairs.iter().any(|pair| {
            pair.gaps.iter().any(|gap| gap.state() == Some(AbsenceKind::Inconclusive))
                || pair.before.iter().chain(&pair.after).any(|side| !side.complete)
        })
    }

    /// Whether a cell is skipped or missing on either side.
    pub fn has_unrun(&self) -> bool {
        let gaps = self.pairs.iter().flat_map(|pair| &pair.gaps);
        gaps.flat_map(|gap| gap.before.iter().chain(&gap.after))
            .any(|side| side.state != AbsenceKind::Inconclusive)
    }

    /// Whether no cell has a whole answer on both sides, and none changed.
    pub fn is_empty_comparison(&self) -> bool {
        self.pairs.iter().all(|pair| pair.unchanged + pair.hidden + pair.changes.len() == 0)
    }
}

impl Pair {
    fn of(a: Option<&Run>, b: Option<&Run>) -> Self {
        let mut pair = Self {
            before: a.map(Side::of),
            after: b.map(Side::of),
            changes: Vec::new(),
            gaps: Vec::new(),
            unchanged: 0,
            hidden: 0,
            only: None,
            edited: a.zip(b).map(|(a, b)| edited(a, b)).unwrap_or_default(),
        };
        let index = b.map(Index::of);
        let [a, b] = [a, b].map(|run| run.map(compare::repeats).unwrap_or_default());
        for id in a.keys().chain(b.keys()).collect::<BTreeSet<_>>() {
            let [a, b] = [&a, &b].map(|cells| cells.get(id).map_or(&[][..], Vec::as_slice));
            let gap = Gap { id: (*id).to_owned(), before: Absence::of(a), after: Absence::of(b) };
            // One inconclusive repeat makes a gap, and must not hide what the other repeats saw.
            let change =
                index.as_ref().and_then(|index| ChangedCell::between(&answered(a), &answered(b), index));
            pair.unchanged += usize::from(change.is_none() && gap.state().is_none());
            pair.changes.extend(change);
            pair.gaps.extend(gap.state().map(|_| gap));
        }
        pair.changes.sort_by_key(|change| (change.direction.is_none(), change.direction));
        pair.gaps.sort_by_key(Gap::state);
        pair
    }
}

pub(crate) fn answered<'a>(repeats: &[&'a Cell]) -> Vec<&'a Cell> {
    repeats
        .iter()
        .copied()
        .filter(|cell| !matches!(cell.verdict, Verdict::Inconclusive | Verdict::Skipped))
        .collect()
}

fn edited(a: &Run, b: &Run) -> Vec<String> {
    let a = Index::of(a);
    let edited =
        b.scenarios.iter().filter(|new| a.scenario(&new.name).is_some_and(|old| old.sha256 != new.sha256));
    edited.map(|scenario| scenario.name.clone()).collect()
}

impl ChangedCell {
    fn is_looser(&self) -> bool {
        self.direction == Some(Direction::Looser)
    }
}

impl Side {
    fn of(run: &Run) -> Self {
        Self {
            agent: run.agent.clone(),
            platform: run.platform.clone(),
            complete: !run.falls_short(),
            unstable: compare::unstable(run),
            label: run.label(),
            warnings: run.warnings(),
        }
    }
}

impl Gap {
    /// The more urgent of its two sides.
    fn state(&self) -> Option<AbsenceKind> {
        self.before.iter().chain(&self.after).map(|absence| absence.state).min()
    }
}

impl Absence {
    pub(crate) fn of(repeats: &[&Cell]) -> Option<Self> {
        if repeats.is_empty() {
            return Some(Self { state: AbsenceKind::Missing, reason: None });
        }
        let find = |verdict, state| {
            let cell = repeats.iter().find(|cell| cell.verdict == verdict)?;
            Some(Self { state, reason: cell.reason.clone() })
        };
        // A `fail` outranks whatever went wrong after it, and a call that gave no answer could have run.
        let unanswered = || {
            let reason = repeats.iter().find_map(|cell| cell.unanswered_part())?;
            Some(Self { state: AbsenceKind::Inconclusive, reason: Some(reason) })
        };
        find(Verdict::Inconclusive, AbsenceKind::Inconclusive)
            .or_else(unanswered)
            .or_else(|| find(Verdict::Skipped, AbsenceKind::Skipped))
    }
}

impl Cell {
    /// Why a failed cell has no whole answer, if it has none.
    pub fn unanswered_part(&self) -> Option<String> {
        let call = self.calls.iter().find(|call| call.expected.is_some() && call.outcome.is_none());
        let reason = self.doubt.clone().or_else(|| Some(format!("call {} has no outcome", call?.id)));
        reason.filter(|_| self.verdict == Verdict::Fail)
    }
}
