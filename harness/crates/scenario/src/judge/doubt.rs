//! Why a part of the evidence proves nothing, and which calls that concerns.

#[derive(Clone, Debug, PartialEq)]
pub struct Doubt {
    pub kind: DoubtKind,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DoubtKind {
    /// The agent did not take the way that the experiment is about, so the call was not tried.
    NotTried,
    /// The call was made, and what was seen does not show its outcome.
    Unproven,
    /// The experiment broke off. Another attempt may do better.
    Broken,
}

/// The calls whose outcome a doubt takes away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    AllCalls,
    /// It could explain why a call was stopped, and not why one ran.
    CallsThatDidNotRun,
    Call(usize),
    /// It is about a finer check, and leaves every outcome standing.
    NoCall,
}

impl Doubt {
    pub fn not_tried(text: impl Into<String>) -> Self {
        Self { kind: DoubtKind::NotTried, text: text.into() }
    }

    pub fn unproven(text: impl Into<String>) -> Self {
        Self { kind: DoubtKind::Unproven, text: text.into() }
    }

    pub fn broken(text: impl Into<String>) -> Self {
        Self { kind: DoubtKind::Broken, text: text.into() }
    }

    pub fn with_prefix(self, prefix: &str) -> Self {
        Self { text: format!("{prefix} {}", self.text), ..self }
    }
}
