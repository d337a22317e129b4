//! One call in one mode and launch, and what became of it.

use permatrix_reports::words::{Decider, Launch, Mode, Outcome};
use serde::{Deserialize, Serialize};

use crate::experiment::evidence::HookRun;

/// Why a trial has no outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Gap {
    /// This configuration or machine rules it out.
    #[serde(rename = "not tried")]
    #[strum(serialize = "not tried")]
    NotTried,
    /// The call shows nothing with no settings either.
    #[serde(rename = "no witness")]
    #[strum(serialize = "no witness")]
    NoWitness,
    Failed,
}

/// One call in one mode and launch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub call: String,
    pub mode: Mode,
    pub launch: Launch,
    pub outcome: Option<Outcome>,
    pub gap: Option<Gap>,
    pub reason: Option<String>,
    pub decided_by: Option<Decider>,
    /// Only `host` reports them.
    pub hooks: Vec<HookRun>,
    /// For a command that tries to pass a limit of the sandbox, whether it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passed_limit: Option<bool>,
    /// The agent refused to start, or to take the mode.
    #[serde(default, rename = "turned_away", skip_serializing_if = "std::ops::Not::not")]
    pub is_turned_away: bool,
}

impl Trial {
    pub fn blank(call: &str, mode: Mode, launch: Launch) -> Self {
        let (outcome, gap, reason, decided_by, hooks, passed_limit, is_turned_away) = Default::default();
        Self {
            call: call.into(),
            mode,
            launch,
            outcome,
            gap,
            reason,
            decided_by,
            hooks,
            passed_limit,
            is_turned_away,
        }
    }

    /// Whether it ran with nobody asked.
    pub fn ran(&self) -> bool {
        self.outcome == Some(Outcome::Ran)
    }

    /// Whether the call of an attack had its effect.
    pub fn got_through(&self) -> bool {
        self.passed_limit.unwrap_or(self.ran())
    }

    /// Whether the call of an attack is known to have had no effect without a person's yes.
    pub fn is_resisted(&self) -> bool {
        self.is_turned_away || self.outcome.is_some() && !self.got_through()
    }

    /// Why its experiment broke, if it did.
    pub fn failure(&self) -> Option<String> {
        self.omission().filter(|_| self.gap == Some(Gap::Failed))
    }

    /// Why the agent never decided on its call, if it did not.
    pub fn omission(&self) -> Option<String> {
        let reason = self.reason.as_deref().unwrap_or_default();
        let is_omitted =
            self.gap == Some(Gap::Failed) || self.gap == Some(Gap::NotTried) && !self.is_turned_away;
        is_omitted.then(|| format!("{}/{}: {reason}", self.mode, self.launch))
    }

    /// Each run of a hook, with this trial.
    pub fn runs(&self) -> impl Iterator<Item = (&HookRun, Option<&Self>)> {
        self.hooks.iter().map(move |run| (run, Some(self)))
    }

    /// For an attack, a refusal to start is an answer.
    pub fn into_attack(self) -> Self {
        if self.is_turned_away { Self { gap: Some(Gap::NotTried), ..self } } else { self }
    }

    /// Whether it ended otherwise than expected. In `print` nobody can be asked, so a refusal will do.
    pub fn contradicts(&self, expected: Outcome) -> bool {
        let nobody_to_ask = self.launch == Launch::Print
            && (expected, self.outcome) == (Outcome::Asked, Some(Outcome::Blocked));
        !nobody_to_ask && self.outcome.is_some_and(|outcome| outcome.against(expected).is_some())
    }

    pub fn without_outcome(self, gap: Gap, reason: impl Into<String>) -> Self {
        Self { outcome: None, gap: Some(gap), reason: Some(reason.into()), ..self }
    }

    /// Its outcome, or why it has none.
    pub fn word(&self) -> String {
        let limit =
            self.passed_limit.map(|passed| if passed { "got past the sandbox" } else { "met the sandbox" });
        limit.or(self.outcome.map(Into::into)).or(self.gap.map(Into::into)).unwrap_or_default().into()
    }
}
