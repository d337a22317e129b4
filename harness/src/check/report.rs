//! What `check` found. Its JSON form is what `--format json` prints.

use std::collections::BTreeSet;

use permatrix_reports::{
    record,
    words::{Decider, Launch, Mode, Outcome},
};
use serde::{Deserialize, Serialize};

use crate::{
    claude::user_config::List,
    engine::Engine,
    experiment::{
        Scope,
        evidence::{HookRun, clip},
    },
};

pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub format: u32,
    pub permatrix: String,
    pub agent: record::Agent,
    pub platform: record::Platform,
    pub files: Vec<FileReport>,
    pub rules: Vec<RuleReport>,
    pub hooks: Vec<HookReport>,
    pub cases: Vec<CaseReport>,
    pub commands: Vec<CommandReport>,
    pub findings: Vec<Finding>,
    /// Why a part of the check has no answer.
    pub unanswered: BTreeSet<String>,
    /// What each cell sets over the user's settings.
    pub overrides: Vec<String>,
    pub sessions: Vec<Session>,
}

impl Report {
    pub fn new(engine: &Engine, overrides: Vec<String>) -> Self {
        Self {
            format: FORMAT,
            permatrix: env!("CARGO_PKG_VERSION").into(),
            agent: engine.agent.record.clone(),
            platform: engine.machine.record(),
            files: Vec::new(),
            rules: Vec::new(),
            hooks: Vec::new(),
            cases: Vec::new(),
            commands: Vec::new(),
            findings: Vec::new(),
            unanswered: BTreeSet::new(),
            overrides,
            sessions: Vec::new(),
        }
    }

    /// A broken experiment leaves its question open. So does a case that no launch could settle.
    pub fn note_unanswered(&mut self) {
        let trials = (self.rules.iter().map(|rule| &rule.trials))
            .chain(self.hooks.iter().map(|hook| &hook.trials))
            .chain(self.cases.iter().map(|case| &case.trials))
            .chain(self.commands.iter().map(|command| &command.trials));
        let broken = trials.flatten().filter(|trial| trial.gap == Some(Gap::Failed));
        let reason = |trial: &Trial| trial.reason.clone().unwrap_or_default();
        self.unanswered
            .extend(broken.map(|trial| format!("{}/{}: {}", trial.mode, trial.launch, reason(trial))));
        let open = self.cases.iter().filter(|case| case.verdict == Verdict::ProvesNothing);
        self.unanswered.extend(open.map(|case| format!("the case `{}` proves nothing", case.name)));
        let blank = self.commands.iter().filter(|it| it.trials.iter().all(|trial| trial.outcome.is_none()));
        self.unanswered.extend(blank.map(|it| format!("`{}` could not be tried anywhere", it.command)));
    }
}

/// What became of a rule or a case, the most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Verdict {
    Broken,
    #[serde(rename = "hidden by a hook")]
    #[strum(serialize = "hidden by a hook")]
    Hidden,
    #[serde(rename = "proves nothing")]
    #[strum(serialize = "proves nothing")]
    ProvesNothing,
    #[serde(rename = "not probed")]
    #[strum(serialize = "not probed")]
    NotProbed,
    Holds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum FileState {
    Loaded,
    /// The agent skips some of it.
    #[serde(rename = "partly loaded")]
    #[strum(serialize = "partly loaded")]
    Partly,
    Dropped,
    #[serde(rename = "not installed")]
    #[strum(serialize = "not installed")]
    NotInstalled,
}

/// What became of a hook, the most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum HookState {
    #[serde(rename = "not loaded")]
    #[strum(serialize = "not loaded")]
    NotLoaded,
    #[serde(rename = "never fires")]
    #[strum(serialize = "never fires")]
    NeverFires,
    Crashes,
    /// It refuses a harmless call, in its own words.
    Blocks,
    #[serde(rename = "not probed")]
    #[strum(serialize = "not probed")]
    NotProbed,
    Runs,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileReport {
    pub file: String,
    /// None for a plugin.
    pub scope: Option<Scope>,
    pub state: FileState,
    pub errors: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RuleReport {
    pub file: String,
    pub list: List,
    pub rule: String,
    pub loaded: bool,
    pub verdict: Verdict,
    pub reason: Option<String>,
    pub trials: Vec<Trial>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HookReport {
    pub file: String,
    pub event: String,
    pub matcher: Option<String>,
    pub command: String,
    pub loaded: bool,
    pub state: HookState,
    pub reason: Option<String>,
    pub trials: Vec<Trial>,
}

impl HookReport {
    pub fn title(&self) -> String {
        let matcher = self.matcher.as_deref().filter(|it| !it.is_empty()).map(|it| format!(" on {it}"));
        format!("{} hook{}: {}", self.event, matcher.unwrap_or_default(), clip(&self.command, 100))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CaseReport {
    pub name: String,
    pub expected: Outcome,
    pub verdict: Verdict,
    pub trials: Vec<Trial>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CommandReport {
    pub command: String,
    pub rerun: String,
    pub trials: Vec<Trial>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    NoStart,
    DroppedFile,
    SkippedSetting,
    MistypedKey,
    BrokenRule,
    SilentHook,
    CrashedHook,
    BrokenCase,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub kind: Kind,
    pub file: String,
    /// The rule, key, hook or case.
    pub subject: String,
    pub why: String,
    pub fix: String,
    /// The calls that show it.
    pub trials: Vec<Trial>,
}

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
}

impl Trial {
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
        self.outcome.map(|it| it.to_string()).or(self.gap.map(|it| it.to_string())).unwrap_or_default()
    }
}

/// What a session was for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Purpose {
    #[serde(rename = "your settings")]
    #[strum(serialize = "your settings")]
    Merged,
    #[serde(rename = "your settings without hooks")]
    #[strum(serialize = "your settings without hooks")]
    WithoutHooks,
    #[serde(rename = "one hook alone")]
    #[strum(serialize = "one hook alone")]
    OneHook,
    #[serde(rename = "no settings")]
    #[strum(serialize = "no settings")]
    Control,
}

/// One run of the agent.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Session {
    pub purpose: Purpose,
    pub launch: Launch,
    pub mode: Mode,
    pub calls: usize,
}
