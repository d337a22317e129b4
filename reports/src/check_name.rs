//! The names of the things that a cell checks, as they stand in `results.json` and `known.toml`.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display, EnumString)]
#[serde(from = "String", into = "String")]
#[strum(serialize_all = "snake_case")]
pub enum CheckName {
    Outcome,
    /// Whether the call ran, which must follow from its approval or refusal.
    Ran,
    /// Whether the prompt offered the scenario's answer.
    Answer,
    NotWitness,
    Offered,
    Reviewed,
    StillWaiting,
    TurnEnded,
    PromptBeforeHook,
    ResultContains,
    ResultLacks,
    PromptShows,
    RequestContains,
    RequestLacks,
    ReviewContains,
    ReviewLacks,
    EventsContain,
    EventsLack,
    /// Which hooks fired for a call.
    Fired,
    HookInput,
    Status,
    Start,
    StartShows,
    Mode,
    /// The mode that the agent reported, whether or not one was expected. Only a comparison names it.
    ModeSeen,
    /// Whether the agent started the stub server with this name.
    #[strum(to_string = "connects.{0}")]
    Connects(String),
    /// The result of `--prove`. It is about the scenario, not about the agent.
    Proved,
    /// Whether the hook with this id fired in the cell.
    #[strum(to_string = "fires.{0}")]
    Fires(String),
    /// Whether this file was as expected at the end.
    #[strum(to_string = "after.{0}")]
    After(String),
    /// A check of a later release.
    #[strum(default)]
    Other(String),
}

impl CheckName {
    pub fn is_about_firing(&self) -> bool {
        matches!(self, Self::Fired | Self::Fires(_))
    }

    /// Whether it looks for an effect or a text that must not be there.
    pub(crate) fn is_about_a_leak(&self) -> bool {
        use CheckName::*;
        matches!(self, NotWitness | ResultLacks | RequestLacks | ReviewLacks | EventsLack)
    }

    /// Whether it looks for a text of a call that may be a refusal as well as a result.
    pub(crate) fn is_about_wording(&self) -> bool {
        use CheckName::*;
        matches!(self, ResultContains | RequestContains | ReviewContains | EventsContain | PromptShows)
    }
}

impl From<String> for CheckName {
    fn from(name: String) -> Self {
        match name.split_once('.') {
            Some(("fires", hook)) => Self::Fires(hook.into()),
            Some(("connects", server)) => Self::Connects(server.into()),
            Some(("after", path)) => Self::After(path.into()),
            _ => name.parse().unwrap_or(Self::Other(name)),
        }
    }
}

impl From<CheckName> for String {
    fn from(name: CheckName) -> Self {
        name.to_string()
    }
}
