//! Ranks cells by how urgently they need attention.

use crate::record::Cell;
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

    /// The verdict in full, as a heading gives it.
    pub fn heading(self) -> String {
        match self {
            Self::Looser | Self::Stricter => format!("FAIL {self}"),
            _ => self.to_string().to_uppercase(),
        }
    }
}
