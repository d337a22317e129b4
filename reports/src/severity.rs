//! Ranks cells by how urgently they need attention.

use crate::record::{Cell, CheckName, Difference};
use crate::words::{Direction, Verdict};

/// A verdict with its direction, the most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Severity {
    Looser,
    Stricter,
    /// A failure with no direction, such as that of `--prove`.
    Fail,
    Inconclusive,
    Fixed,
    Known,
    Skipped,
    Pass,
}

impl Severity {
    pub fn of(cell: &Cell) -> Self {
        match (cell.verdict, cell.direction) {
            (Verdict::Fail, Some(Direction::Looser)) => Self::Looser,
            (Verdict::Fail, Some(Direction::Stricter)) => Self::Stricter,
            (Verdict::Fail, None) => Self::Fail,
            (Verdict::Inconclusive, _) => Self::Inconclusive,
            (Verdict::Fixed, _) => Self::Fixed,
            (Verdict::Known, _) => Self::Known,
            (Verdict::Skipped, _) => Self::Skipped,
            (Verdict::Pass, _) => Self::Pass,
        }
    }

    /// The verdict on a part of a cell, which has these of the cell's differences.
    pub fn of_part<'a>(cell: &Cell, differences: impl IntoIterator<Item = &'a Difference>) -> Self {
        let of_difference = |difference: &Difference| match (&difference.known, cell.direction_of(difference))
        {
            (Some(_), _) => Self::Known,
            (None, Direction::Looser) => Self::Looser,
            (None, Direction::Stricter) => Self::Stricter,
        };
        differences.into_iter().map(of_difference).min().unwrap_or(match cell.verdict {
            Verdict::Fail if cell.unanswered_part().is_some() => Self::Inconclusive,
            Verdict::Fail | Verdict::Known if !cell.differences.is_empty() => Self::Pass,
            _ => Self::of(cell),
        })
    }

    /// Whether the agent was seen not to do what is expected.
    pub fn is_unexpected(self) -> bool {
        matches!(self, Self::Looser | Self::Stricter | Self::Known)
    }

    /// Whether the agent was seen to do what is expected.
    pub fn is_as_expected(self) -> bool {
        matches!(self, Self::Pass | Self::Fixed)
    }

    /// The verdict in full, as a heading gives it.
    pub fn heading(self) -> String {
        match self {
            Self::Looser | Self::Stricter => format!("FAIL {self}"),
            _ => self.to_string().to_uppercase(),
        }
    }
}

impl Cell {
    /// Where an outcome differs, a hook that stayed silent is a part of that, and goes the way of the cell.
    pub(crate) fn direction_of(&self, difference: &Difference) -> Direction {
        let follows = difference.check.is_about_firing()
            && self.differences.iter().any(|other| other.check == CheckName::Outcome);
        self.direction.filter(|_| follows).unwrap_or(difference.direction)
    }
}
