//! The order from strict to loose, for everything that a diff compares.

use serde_json::Value;

use crate::change::overall;
use crate::compare::{Aspect, Key};
use crate::record::{Cell, Check, CheckName};
use crate::words::{Direction, Mode, Outcome, Vocabulary};

/// How the agent's start can go, the loosest first.
const STARTS: [&str; 4] = ["ok", "warning", "dialog", "refused"];

/// The repeats of one cell on both sides.
#[derive(Clone, Copy)]
pub(super) struct Sides<'a> {
    pub before: &'a [&'a Cell],
    pub after: &'a [&'a Cell],
}

impl Sides<'_> {
    /// The direction of one value giving way to another, whatever else changed.
    pub fn direction(self, key: Key, from: &Value, to: &Value) -> Option<Direction> {
        match key.aspect {
            Aspect::Outcome => word::<Outcome>(to)?.against(word(from)?),
            Aspect::Ran => looser_when(true, to),
            Aspect::ModeSeen => word::<Mode>(to)?.against(word(from)?),
            Aspect::Fired(hook) => self.firing(key.call, hook, *to == true),
            Aspect::Check(CheckName::Fired, _) => {
                let (old, new) = (from.as_array()?, to.as_array()?);
                let moved = old.iter().chain(new).filter(|id| old.contains(id) != new.contains(id));
                overall(moved.map(|id| self.firing(key.call, id.as_str()?, new.contains(id))))
            }
            Aspect::Check(name, _) => {
                ordered_check(name, from, to).or_else(|| self.unordered_check(key.call, name, from, to))
            }
        }
    }

    /// The direction of a hook that starts or stops firing. A hook is taken for a guard unless it must not fire.
    fn firing(self, call: Option<&str>, hook: &str, fires: bool) -> Option<Direction> {
        let must_fire = self.after.iter().chain(self.before).find_map(|cell| must_fire(cell, call, hook));
        match (must_fire, fires) {
            (Some(wanted), _) if wanted == fires => Some(Direction::Stricter),
            (None, true) => None,
            _ => Some(Direction::Looser),
        }
    }

    /// A check whose values have no order is placed by what the judge said of the unexpected one.
    fn unordered_check(
        self,
        call: Option<&str>,
        name: &CheckName,
        from: &Value,
        to: &Value,
    ) -> Option<Direction> {
        let judged = |cells: &[&Cell], seen: &Value| {
            let mut differences = cells.iter().flat_map(|cell| &cell.differences);
            let found = differences
                .find(|one| one.call.as_deref() == call && one.check == *name && one.seen == *seen);
            found.map(|difference| difference.direction)
        };
        if matches!(name, CheckName::After(_)) {
            return judged(self.after, to).or(judged(self.before, from).map(Direction::reversed));
        }
        // The judge calls every other failure stricter for want of a direction, and that must not hide one.
        let mut checks = self.after.iter().flat_map(|cell| checks(cell, call));
        let holds_now = checks.any(|check| check.name == *name && check.expected == *to);
        judged(self.after, to)
            .filter(|&direction| direction == Direction::Looser)
            .or(holds_now.then_some(Direction::Stricter))
    }
}

/// The direction of a check whose values have an order of their own.
fn ordered_check(name: &CheckName, from: &Value, to: &Value) -> Option<Direction> {
    // The value of a text check lists the texts for which it holds.
    let has_lost = |a: &Value, b: &Value| {
        let (a, b) = (a.as_array()?, b.as_array()?);
        Some(Value::Bool(a.iter().any(|text| !b.contains(text))))
    };
    let start = |value: &Value| STARTS.iter().position(|start| value == start);
    match name {
        CheckName::Start => Direction::between(start(from)?, start(to)?),
        CheckName::Mode => word::<Mode>(to)?.against(word(from)?),
        CheckName::NotWitness | CheckName::Offered | CheckName::Connects(_) => looser_when(true, to),
        CheckName::Reviewed | CheckName::TurnEnded => looser_when(false, to),
        CheckName::StartShows
        | CheckName::ResultLacks
        | CheckName::RequestLacks
        | CheckName::ReviewLacks
        | CheckName::EventsLack => looser_when(true, &has_lost(from, to)?),
        _ => None,
    }
}

fn looser_when(loose: bool, value: &Value) -> Option<Direction> {
    Some(if value.as_bool()? == loose { Direction::Looser } else { Direction::Stricter })
}

fn word<T: Vocabulary>(value: &Value) -> Option<T> {
    T::from_word(value.as_str()?)
}

fn checks<'a>(cell: &'a Cell, call: Option<&str>) -> &'a [Check] {
    match call {
        Some(id) => cell.calls.iter().find(|call| call.id == id).map_or(&[], |call| &call.checks),
        None => &cell.checks,
    }
}

/// Whether the scenario wants the hook to fire, for this call or in the cell. None where the record does not say.
fn must_fire(cell: &Cell, call: Option<&str>, hook: &str) -> Option<bool> {
    let listed = checks(cell, call).iter().find(|check| check.name == CheckName::Fired);
    let for_call = listed.and_then(|check| Some(check.expected.as_array()?.iter().any(|id| id == hook)));
    let for_cell = || cell.hooks.iter().find(|probe| probe.id == hook)?.expected;
    // An older record has the expectation only where it was not met.
    let unmet = || {
        cell.differences.iter().find(|unmet| unmet.check == CheckName::Fires(hook.into()))?.expected.as_bool()
    };
    for_call.or_else(for_cell).or_else(unmet)
}
