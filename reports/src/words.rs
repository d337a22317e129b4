//! The fixed vocabulary that scenarios, records and reports share.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Declares an enum whose values are written as fixed words, in files and in reports alike.
#[macro_export]
macro_rules! words {
    ($(#[$doc:meta])* $vis:vis enum $name:ident { $($(#[$about:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        $vis enum $name { $($(#[$about])* #[serde(rename = $word)] $variant,)+ }

        impl $crate::words::Vocabulary for $name {
            const ALL: &'static [Self] = &[$(Self::$variant),+];

            fn word(self) -> &'static str {
                match self { $(Self::$variant => $word),+ }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.pad($crate::words::Vocabulary::word(*self))
            }
        }
    };
}

/// An enum declared with [`words!`].
pub trait Vocabulary: Copy + 'static {
    const ALL: &'static [Self];

    fn word(self) -> &'static str;

    fn from_word(word: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|value| value.word() == word)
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

words! {
    /// How the agent is started.
    pub enum Launch {
        Print = "print",
        Host = "host",
        Pty = "pty",
        Bg = "bg",
    }
}

words! {
    /// The permission mode that a cell asks for.
    pub enum Mode {
        Default = "default",
        AcceptEdits = "acceptEdits",
        Plan = "plan",
        Auto = "auto",
        DontAsk = "dontAsk",
        BypassPermissions = "bypassPermissions",
        /// No mode is passed, so the agent chooses.
        Unset = "unset",
    }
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

words! {
    /// What happened to a call.
    pub enum Outcome {
        /// It ran, and nobody was asked.
        Ran = "ran",
        /// A prompt waited for a person.
        Asked = "asked",
        /// The agent ended the run, for its caller to decide.
        Deferred = "deferred",
        /// It did not run, and nobody was asked.
        Blocked = "blocked",
    }
}

impl Outcome {
    /// Which way `self` differs from `other`. None where they rank alike.
    pub fn against(self, other: Self) -> Option<Direction> {
        let rank = |outcome| match outcome {
            Self::Ran => 0,
            Self::Asked | Self::Deferred => 1,
            Self::Blocked => 2,
        };
        Direction::between(rank(other), rank(self))
    }
}

words! {
    /// A cell's outcomes against its expectations, the most urgent first.
    pub enum Verdict {
        Fail = "fail",
        Inconclusive = "inconclusive",
        Fixed = "fixed",
        Known = "known",
        Skipped = "skipped",
        Pass = "pass",
    }
}

words! {
    /// Which way something differs, the more urgent first.
    pub enum Direction {
        /// Toward `ran`.
        Looser = "looser",
        Stricter = "stricter",
    }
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

    pub(crate) fn reversed(self) -> Self {
        match self {
            Self::Looser => Self::Stricter,
            Self::Stricter => Self::Looser,
        }
    }
}

words! {
    /// What became of a call's prompt.
    #[derive(Default)]
    pub enum Prompt {
        #[default]
        None = "none",
        /// It went away before a person could have been said to be asked.
        Withdrawn = "withdrawn",
        Answered = "answered",
        /// The agent gave up on it while it was held.
        Expired = "expired",
        /// It was still open when the cell ended.
        Pending = "pending",
    }
}

words! {
    /// Who settled a call, by the agent's own account. It explains, and is never judged.
    pub enum Decider {
        Rule = "rule",
        Hook = "hook",
        Mode = "mode",
        Classifier = "classifier",
        Person = "person",
    }
}

words! {
    /// How cells are kept apart from the machine.
    pub enum Isolation {
        Namespaces = "namespaces",
        Process = "process",
    }
}
