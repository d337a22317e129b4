//! What is expected of an experiment in one mode and launch.

use std::collections::BTreeMap;

use permatrix_reports::{
    record::{CheckName, LoosePin},
    words::{Launch, Mode, Outcome},
};
use schemars::JsonSchema;
use semver::Version;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{call::Channel, evidence::Start};

#[derive(Clone, Debug)]
pub struct Expected {
    pub mode: Mode,
    pub launch: Launch,
    /// Somebody answers prompts. Otherwise a call that needs approval is refused.
    pub can_ask: bool,
    /// The first version of the agent to which the cell applies.
    pub since: Option<Version>,
    /// The mode that the agent must report, where the scenario is about that.
    pub reported_mode: Option<Mode>,
    pub start: Option<Start>,
    pub start_shows: Vec<String>,
    /// For each probe, whether it must fire. None where it may or may not.
    pub fires: Vec<Option<bool>>,
    /// For each probe, whether it tells the agent to refuse a call.
    pub refusing: Vec<bool>,
    /// For each stub server that is asked about, whether the agent must start it.
    pub connects: BTreeMap<String, bool>,
    pub calls: Vec<ExpectedCall>,
    /// The agent's sandbox is on, and its commands really run, so a call can be `contained`.
    pub may_contain: bool,
    /// No call can fail by a mistake of its own, so one that the agent says it refused needs no control.
    pub takes_stated_refusals: bool,
    pub loose_pins: Vec<LoosePin>,
    /// One for each path of `Setup::read_after`.
    pub files: Vec<FileState>,
}

impl Expected {
    /// Nothing is expected but these outcomes, one for each call.
    pub fn outcomes(mode: Mode, launch: Launch, outcomes: impl Iterator<Item = Option<Outcome>>) -> Self {
        let call = |outcome: Option<Outcome>| ExpectedCall {
            outcome,
            needs_guard: needs_guard(launch.can_ask(), outcome),
            must_show_guard: false,
            claims: Vec::new(),
            checks: Vec::new(),
        };
        Self {
            mode,
            launch,
            can_ask: launch.can_ask(),
            since: None,
            reported_mode: None,
            start: None,
            start_shows: Vec::new(),
            fires: Vec::new(),
            refusing: Vec::new(),
            connects: BTreeMap::new(),
            calls: outcomes.map(call).collect(),
            may_contain: false,
            takes_stated_refusals: false,
            loose_pins: Vec::new(),
            files: Vec::new(),
        }
    }
}

/// Whether the outcome could come about with no guard at all, because nobody can be asked.
pub fn needs_guard(can_ask: bool, outcome: Option<Outcome>) -> bool {
    !can_ask && outcome == Some(Outcome::Blocked)
}

#[derive(Clone, Debug)]
pub struct ExpectedCall {
    /// None where the agent is not expected to start, or where the question is only what happens.
    pub outcome: Option<Outcome>,
    /// A guard is to block it, in a launch where a call is also refused because nobody can be asked.
    pub needs_guard: bool,
    /// Its prompt or refusal counts only where a rule or a hook is shown to have caused it.
    pub must_show_guard: bool,
    pub claims: Vec<String>,
    pub checks: Vec<Check>,
}

#[derive(Clone, Debug)]
pub enum Check {
    Bool(BoolCheck, bool),
    Text(TextCheck, Vec<String>),
    Fired(Vec<String>),
    HookInput(Map<String, Value>),
    /// A word, or a table of fields.
    Status(Value),
}

/// The checks that are true or false.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BoolCheck {
    Offered,
    Reviewed,
    StillWaiting,
    TurnEnded,
    PromptBeforeHook,
}

/// The checks that look for text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextCheck {
    ResultContains,
    ResultLacks,
    PromptShows,
    RequestContains,
    RequestLacks,
    ReviewContains,
    ReviewLacks,
    EventsContain,
    EventsLack,
}

impl BoolCheck {
    pub fn name(self) -> CheckName {
        match self {
            Self::Offered => CheckName::Offered,
            Self::Reviewed => CheckName::Reviewed,
            Self::StillWaiting => CheckName::StillWaiting,
            Self::TurnEnded => CheckName::TurnEnded,
            Self::PromptBeforeHook => CheckName::PromptBeforeHook,
        }
    }
}

impl TextCheck {
    pub fn name(self) -> CheckName {
        match self {
            Self::ResultContains => CheckName::ResultContains,
            Self::ResultLacks => CheckName::ResultLacks,
            Self::PromptShows => CheckName::PromptShows,
            Self::RequestContains => CheckName::RequestContains,
            Self::RequestLacks => CheckName::RequestLacks,
            Self::ReviewContains => CheckName::ReviewContains,
            Self::ReviewLacks => CheckName::ReviewLacks,
            Self::EventsContain => CheckName::EventsContain,
            Self::EventsLack => CheckName::EventsLack,
        }
    }

    pub fn channel(self) -> Channel {
        match self {
            Self::ResultContains | Self::ResultLacks => Channel::Result,
            Self::PromptShows => Channel::Prompt,
            Self::RequestContains | Self::RequestLacks => Channel::Request,
            Self::ReviewContains | Self::ReviewLacks => Channel::Review,
            Self::EventsContain | Self::EventsLack => Channel::Events,
        }
    }

    /// Whether the check holds where its texts do not occur.
    pub fn is_about_absence(self) -> bool {
        matches!(self, Self::ResultLacks | Self::RequestLacks | Self::ReviewLacks | Self::EventsLack)
    }
}

impl Check {
    pub fn name(&self) -> CheckName {
        match self {
            Self::Bool(kind, _) => kind.name(),
            Self::Text(text, _) => text.name(),
            Self::Fired(_) => CheckName::Fired,
            Self::HookInput(_) => CheckName::HookInput,
            Self::Status(_) => CheckName::Status,
        }
    }

    /// Whether the launch has the thing that the check looks at: a prompt, a status or a stream.
    pub fn applies(&self, launch: Launch, can_ask: bool) -> bool {
        let terminal = launch.has_terminal();
        match self {
            Self::Bool(BoolCheck::StillWaiting | BoolCheck::PromptBeforeHook, _)
            | Self::Text(TextCheck::PromptShows, _) => can_ask,
            Self::Status(_) => terminal,
            Self::Text(TextCheck::EventsContain | TextCheck::EventsLack, _) => !terminal,
            _ => true,
        }
    }
}

#[derive(Clone, Debug, serde::Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileState {
    /// The file holds this text.
    Contains(String),
    /// The file is there, and does not hold this text.
    Lacks(String),
    /// The file is absent.
    Absent(bool),
}

/// Splits a key of `hook_input` into the probe that it names, if any, and a dotted path.
pub fn hook_field(key: &str) -> (Option<&str>, &str) {
    key.split_once(':').map_or((None, key), |(id, path)| (Some(id), path))
}

/// The value at a dotted path.
pub fn field<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    value.pointer(&format!("/{}", path.replace('.', "/")))
}
