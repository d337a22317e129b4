//! What a scenario expects in one mode and launch.

use permatrix_reports::record::CheckName;
use permatrix_reports::words::{Launch, Mode, Outcome, Vocabulary};
use serde_json::Value;
use toml::Spanned;

pub use super::file::{FileState, Table};
use super::{
    by_cell::{Checked, pick},
    file::{self, File, Varying},
    forms::{List, TextOr},
};
use crate::{
    claude::hooks,
    evidence::Start,
    experiment::{Channel, Setup},
    input::{Mistake, suggest},
};

#[derive(Debug)]
pub struct Expected {
    pub mode: Mode,
    pub launch: Launch,
    /// The mode that the agent must report, where the scenario is about that.
    pub reported_mode: Option<Mode>,
    pub start: Option<Start>,
    pub start_shows: Vec<String>,
    /// For each probe, whether it must fire. None where it may or may not.
    pub fires: Vec<Option<bool>>,
    /// For each probe, whether it tells the agent to refuse a call.
    pub refusing: Vec<bool>,
    pub calls: Vec<ExpectedCall>,
    /// One for each path of `Setup::read_after`.
    pub files: Vec<FileState>,
}

#[derive(Debug)]
pub struct ExpectedCall {
    /// None where the agent is not expected to start.
    pub outcome: Option<Outcome>,
    /// A guard is to block it, in a launch where a call is also refused because nobody can be asked.
    pub needs_guard: bool,
    pub claims: Vec<String>,
    pub checks: Vec<Check>,
}

#[derive(Clone, Debug)]
pub enum Check {
    Fact(Fact, bool),
    Text(Text, Vec<String>),
    Fired(Vec<String>),
    HookInput(Table),
    Status(TextOr<Table>),
}

/// The checks that are true or false.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fact {
    Offered,
    Reviewed,
    StillWaiting,
    TurnEnded,
    PromptBeforeHook,
}

/// The checks that look for text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Text {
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

impl Fact {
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

impl Text {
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
            Self::Fact(fact, _) => fact.name(),
            Self::Text(text, _) => text.name(),
            Self::Fired(_) => CheckName::Fired,
            Self::HookInput(_) => CheckName::HookInput,
            Self::Status(_) => CheckName::Status,
        }
    }

    /// Whether the launch has the thing that the check looks at: a prompt, a status or a stream.
    fn applies(&self, launch: Launch) -> bool {
        let terminal = matches!(launch, Launch::Pty | Launch::Bg);
        match self {
            Self::Fact(Fact::StillWaiting | Fact::PromptBeforeHook, _) | Self::Text(Text::PromptShows, _) => {
                launch != Launch::Print
            }
            Self::Status(_) => terminal,
            Self::Text(Text::EventsContain | Text::EventsLack, _) => !terminal,
            _ => true,
        }
    }
}

/// Picks from tables for one cell.
#[derive(Clone, Copy)]
struct Picker(Mode, Launch);

impl Picker {
    fn value<T: Clone>(self, table: &Varying<T>) -> Result<Option<T>, Mistake> {
        table.as_ref().map(|table| pick(table, self.0, self.1)).transpose()
    }

    fn check<T: Clone>(self, table: &Varying<Checked<T>>) -> Result<Option<T>, Mistake> {
        Ok(self.value(table)?.and_then(|checked| checked.0))
    }
}

impl Expected {
    pub(super) fn read(file: &File, setup: &Setup, mode: Mode, launch: Launch) -> Result<Self, Mistake> {
        let picker = Picker(mode, launch);
        let start = picker.value(&file.expect_start)?;
        let starts = start.is_none_or(Start::reaches_model);
        let fires = |hook: &Spanned<file::Hook>| {
            Ok(picker.value(&hook.get_ref().fires)?.map_or(starts.then_some(true), |checked| checked.0))
        };
        let call = |spanned: &Spanned<file::Call>| {
            let call = spanned.get_ref();
            let claims = file.claims.iter().chain(&call.claims).map(|id| id.get_ref().clone()).collect();
            if !starts {
                return Ok(ExpectedCall { outcome: None, needs_guard: false, claims, checks: Vec::new() });
            }
            let outcome = picker.value(&call.expect)?.ok_or_else(|| {
                Mistake::new(
                    spanned.span(),
                    "the call has no `expect`",
                    "add `expect = \"ran\"`, `asked` or `blocked`",
                )
            })?;
            let asks =
                |&other: &Launch| matches!(Picker(mode, other).value(&call.expect), Ok(Some(Outcome::Asked)));
            let needs_guard = (launch, outcome) == (Launch::Print, Outcome::Blocked)
                && !file.baseline
                && !Launch::ALL.iter().any(asks);
            Ok(ExpectedCall {
                outcome: Some(outcome),
                needs_guard,
                claims,
                checks: checks(spanned, setup, picker)?,
            })
        };
        Ok(Self {
            mode,
            launch,
            start,
            reported_mode: picker.value(&file.expect_mode)?,
            start_shows: picker.check(&file.start_shows)?.map(|list| list.0).unwrap_or_default(),
            fires: file.hooks.iter().map(fires).collect::<Result<_, _>>()?,
            refusing: setup.probes.iter().map(hooks::refuses).collect(),
            calls: file.calls.iter().map(call).collect::<Result<_, _>>()?,
            files: file.after.files.values().cloned().collect(),
        })
    }
}

pub(super) fn fact_checks(written: &file::Checks) -> [(Fact, &Varying<Checked<bool>>); 5] {
    [
        (Fact::Offered, &written.offered),
        (Fact::Reviewed, &written.reviewed),
        (Fact::StillWaiting, &written.still_waiting),
        (Fact::TurnEnded, &written.turn_ended),
        (Fact::PromptBeforeHook, &written.prompt_before_hook),
    ]
}

pub(super) fn text_checks(written: &file::Checks) -> [(Text, &Varying<Checked<List<String>>>); 9] {
    [
        (Text::ResultContains, &written.result_contains),
        (Text::ResultLacks, &written.result_lacks),
        (Text::PromptShows, &written.prompt_shows),
        (Text::RequestContains, &written.request_contains),
        (Text::RequestLacks, &written.request_lacks),
        (Text::ReviewContains, &written.review_contains),
        (Text::ReviewLacks, &written.review_lacks),
        (Text::EventsContain, &written.events_contain),
        (Text::EventsLack, &written.events_lack),
    ]
}

fn checks(call: &Spanned<file::Call>, setup: &Setup, picker: Picker) -> Result<Vec<Check>, Mistake> {
    let written = &call.get_ref().check;
    let mut checks = Vec::new();
    for (fact, table) in fact_checks(written) {
        checks.extend(picker.check(table)?.map(|value| Check::Fact(fact, value)));
    }
    for (text, table) in text_checks(written) {
        checks.extend(picker.check(table)?.map(|list| Check::Text(text, list.0)));
    }
    checks.extend(picker.check(&written.fired)?.map(|list| Check::Fired(list.0)));
    checks.extend(picker.check(&written.hook_input)?.map(Check::HookInput));
    checks.extend(picker.check(&written.status)?.map(Check::Status));

    let ids = || setup.probes.iter().map(|probe| probe.id.as_str());
    for check in &checks {
        let (named, empty): (Vec<&str>, _) = match check {
            Check::Fired(named) => (named.iter().map(String::as_str).collect(), false),
            Check::HookInput(fields) => {
                (fields.keys().filter_map(|key| hook_field(key).0).collect(), fields.is_empty())
            }
            Check::Text(_, texts) => {
                (Vec::new(), texts.is_empty() || texts.iter().any(|text| text.trim().is_empty()))
            }
            Check::Status(status) => (Vec::new(), *status == TextOr::Table(Table::new())),
            Check::Fact(..) => continue,
        };
        if empty {
            return Err(Mistake::new(call.span(), "an empty check cannot fail", "fill it in, or remove it"));
        }
        if let Some(id) = named.into_iter().find(|id| !ids().any(|known| known == *id)) {
            return Err(Mistake::new(call.span(), format!("no hook has the id `{id}`"), suggest(id, ids())));
        }
    }
    checks.retain(|check| check.applies(picker.1));
    Ok(checks)
}

/// Splits a key of `hook_input` into the probe that it names, if any, and a dotted path.
pub fn hook_field(key: &str) -> (Option<&str>, &str) {
    key.split_once(':').map_or((None, key), |(id, path)| (Some(id), path))
}

/// The value at a dotted path.
pub fn field<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    value.pointer(&format!("/{}", path.replace('.', "/")))
}
