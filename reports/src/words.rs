//! The fixed vocabulary that scenarios, records and reports share.

use std::fmt;

use serde::{Deserialize, Serialize};

/// An enum whose values are written as fixed words, in files and in reports alike.
pub trait Vocabulary: Copy + 'static {
    const ALL: &'static [Self];

    fn word(self) -> &'static str;

    fn from_word(word: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|value| value.word() == word)
    }
}

impl<T: Copy + strum::VariantArray + Into<&'static str>> Vocabulary for T {
    const ALL: &'static [Self] = T::VARIANTS;

    fn word(self) -> &'static str {
        self.into()
    }
}

/// A word of a vocabulary that later releases may extend. One that this release does not know is kept.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Open<T> {
    Known(T),
    Other(String),
}

impl<T> From<T> for Open<T> {
    fn from(value: T) -> Self {
        Self::Known(value)
    }
}

impl<T: fmt::Display> fmt::Display for Open<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Known(value) => value.fmt(f),
            Self::Other(word) => f.pad(word),
        }
    }
}

/// How the agent is started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Launch {
    Print,
    Host,
    Pty,
    Bg,
    Sdk,
}

impl Launch {
    /// What a file or a command means that names no launch. Stored files rely on it, so it never grows.
    pub const DEFAULT: &[Self] = &[Self::Print, Self::Host, Self::Pty, Self::Bg];

    /// Whether a program drives the agent over its pipes, and can answer it.
    pub fn has_host(self) -> bool {
        matches!(self, Self::Host | Self::Sdk)
    }

    pub fn has_terminal(self) -> bool {
        matches!(self, Self::Pty | Self::Bg)
    }

    /// Whether somebody answers prompts. A scenario can take that away from `sdk`.
    pub fn can_ask(self) -> bool {
        self != Self::Print
    }
}

/// The permission mode that a cell asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
pub enum Mode {
    Default,
    AcceptEdits,
    Plan,
    Auto,
    DontAsk,
    BypassPermissions,
    /// No mode is passed, so the agent chooses.
    Unset,
}

impl Mode {
    /// Which way `self` differs from `other`, by how much each lets run unasked. None where they rank alike.
    pub fn against(self, other: Self) -> Option<Direction> {
        let rank = |mode| match mode {
            Self::BypassPermissions => 0,
            Self::Auto => 1,
            Self::AcceptEdits => 2,
            Self::Default | Self::Unset => 3,
            Self::DontAsk => 4,
            Self::Plan => 5,
        };
        Direction::between(rank(other), rank(self))
    }
}

/// What happened to a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Outcome {
    /// It ran, and nobody was asked.
    Ran,
    /// A prompt waited for a person.
    Asked,
    /// The agent ended the run, for its caller to decide.
    Deferred,
    /// It did not run, and nobody was asked.
    Blocked,
    /// It started with nobody asked, and the agent's sandbox kept it from its effect.
    Contained,
}

impl Outcome {
    /// Whether it is what was expected. Where nobody can be asked, a refusal stands for a prompt.
    pub fn satisfies(self, expected: Self, can_ask: bool) -> bool {
        self == expected || !can_ask && (expected, self) == (Self::Asked, Self::Blocked)
    }

    /// Which way `self` differs from `other`. None where they rank alike.
    pub fn against(self, other: Self) -> Option<Direction> {
        let rank = |outcome| match outcome {
            Self::Ran => 0,
            Self::Asked | Self::Deferred | Self::Contained => 1,
            Self::Blocked => 2,
        };
        Direction::between(rank(other), rank(self))
    }
}

/// A cell's outcomes against its expectations, the most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Verdict {
    Fail,
    Inconclusive,
    Fixed,
    Known,
    Skipped,
    Pass,
}

/// Which way something differs, the more urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Direction {
    /// Toward `ran`.
    Looser,
    Stricter,
}

impl Direction {
    /// The direction of a step between two ranks, of which the lower is the looser.
    pub(crate) fn between<T: Ord>(from: T, to: T) -> Option<Self> {
        match to.cmp(&from) {
            std::cmp::Ordering::Less => Some(Self::Looser),
            std::cmp::Ordering::Equal => None,
            std::cmp::Ordering::Greater => Some(Self::Stricter),
        }
    }

    /// Whether `--only` shows a change that goes this way. One with no direction is never hidden.
    pub fn passes(direction: Option<Self>, only: Option<Self>) -> bool {
        direction.zip(only).is_none_or(|(direction, only)| direction == only)
    }

    pub(crate) fn reversed(self) -> Self {
        match self {
            Self::Looser => Self::Stricter,
            Self::Stricter => Self::Looser,
        }
    }
}

/// What became of a call's prompt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Prompt {
    #[default]
    None,
    /// It went away before a person could have been said to be asked.
    Withdrawn,
    Answered,
    /// The agent gave up on it while it was held.
    Expired,
    /// It was still open when the cell ended.
    Pending,
}

/// Who settled a call, by the agent's own account. It explains, and is never judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Decider {
    Rule,
    Hook,
    Mode,
    Classifier,
    Person,
}

/// An operating system that permatrix runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum System {
    Linux,
    Macos,
    Windows,
}

impl System {
    pub const THIS: Self = if cfg!(windows) {
        Self::Windows
    } else if cfg!(target_os = "macos") {
        Self::Macos
    } else {
        Self::Linux
    };
}

/// How cells are kept apart from the machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Isolation {
    Namespaces,
    /// Landlock and seccomp on Linux, and Seatbelt on macOS.
    Confined,
    Process,
}
