//! What `check` found. Its JSON form is what `--format json` prints.

use std::{collections::BTreeSet, path::Path, time::SystemTime};

use permatrix_engine::Engine;
use permatrix_reports::{
    record,
    words::{Launch, Mode},
};
use permatrix_scenario::experiment::{Call, Scope};
use serde::Serialize;

use crate::{
    case_file::Expectation,
    clutter::Clutter,
    config::{List, Location, Rule},
    fix::{FixReport, Patch},
    replay::ReplayReport,
    request::Request,
    staging::{Staged, overrides},
    tester::Tester,
    trial::Trial,
};

pub use crate::problem::{Bypass, Finding, FindingKind, Untried};

pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub format: u32,
    pub permatrix: String,
    pub agent: record::Agent,
    pub platform: record::Platform,
    /// The folder, relative to the current one where it is inside that.
    pub project: String,
    /// Whether the cells had the user's files at their real paths, and not copies.
    pub real_paths: bool,
    /// None where the agent does not start.
    pub start_mode: Option<Mode>,
    /// The mode in which a terminal starts, where that is another.
    pub terminal_start_mode: Option<Mode>,
    /// What the agent warns of as it starts.
    pub warnings: Vec<String>,
    pub files: Vec<FileReport>,
    /// The keys that permatrix does not know, and that hold no guard as far as it can tell.
    pub unknown_keys: Vec<String>,
    pub rules: Vec<RuleReport>,
    pub hooks: Vec<HookReport>,
    pub locks: Vec<GuardReport>,
    pub limits: Vec<GuardReport>,
    pub cases: Vec<CaseReport>,
    pub commands: Vec<CommandReport>,
    pub findings: Vec<Finding>,
    pub untried: Vec<Untried>,
    pub bypasses: Vec<Bypass>,
    /// The allow rules that do nothing.
    pub clutter: Vec<Clutter>,
    /// The rules that seem to hold a token or a password.
    pub rules_with_secrets: Vec<WrittenRule>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay: Option<ReplayReport>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<FixReport>,
    /// The project's own accepted file, where it was read without being named.
    pub accepted_file: Option<String>,
    /// The entries of the accepted file that name nothing in this report.
    pub stale_accepted: Vec<String>,
    /// Why a part of the check has no answer.
    pub unanswered: BTreeSet<String>,
    /// What each cell sets over the user's settings.
    pub overrides: Vec<String>,
    pub sessions: Vec<Session>,
    /// `--mode` or `--launch` left some trials out.
    #[serde(skip)]
    pub is_narrowed: bool,
    /// What tells the project from others, wherever the check was started.
    #[serde(skip)]
    pub project_name: String,
    #[serde(skip)]
    pub started: SystemTime,
    /// The fixes of its findings, as they would change the files.
    #[serde(skip)]
    pub patch: Patch,
}

impl Report {
    pub fn new(engine: &Engine, configuration: &Staged, request: &Request) -> Self {
        Self {
            format: FORMAT,
            permatrix: env!("CARGO_PKG_VERSION").into(),
            agent: engine.agent.record.clone(),
            platform: engine.machine.record(),
            project: request.project.clone(),
            real_paths: configuration.has_real_paths(),
            start_mode: None,
            terminal_start_mode: None,
            warnings: Vec::new(),
            clutter: Vec::new(),
            rules_with_secrets: Vec::new(),
            replay: None,
            fix: None,
            files: Vec::new(),
            unknown_keys: Vec::new(),
            locks: Vec::new(),
            limits: Vec::new(),
            untried: Vec::new(),
            bypasses: Vec::new(),
            accepted_file: None,
            stale_accepted: Vec::new(),
            rules: Vec::new(),
            hooks: Vec::new(),
            cases: Vec::new(),
            commands: Vec::new(),
            findings: Vec::new(),
            unanswered: BTreeSet::new(),
            overrides: overrides::names(configuration),
            sessions: Vec::new(),
            is_narrowed: request.is_narrowed,
            project_name: match (Path::new(&request.project), configuration.folders.project.file_name()) {
                (given, Some(name)) if given.is_absolute() || !given.ends_with(name) => {
                    name.display().to_string()
                }
                _ => request.project.clone(),
            },
            started: engine.machine.started,
            patch: Patch::default(),
        }
    }

    /// A broken experiment leaves its question open. So does a case that no launch could settle.
    pub fn note_unanswered(&mut self) {
        let trials = (self.rules.iter().map(|rule| &rule.trials))
            .chain(self.hooks.iter().map(|hook| &hook.trials))
            .chain(self.locks.iter().chain(&self.limits).map(|guard| &guard.trials))
            .chain(self.cases.iter().map(|case| &case.trials))
            .chain(self.commands.iter().map(|command| &command.trials));
        self.unanswered.extend(trials.flatten().filter_map(Trial::failure));
        let open = self.cases.iter().filter(|case| case.verdict == Verdict::ProvesNothing);
        self.unanswered.extend(open.map(|case| format!("the case `{}` proves nothing", case.name)));
        let blank = self
            .commands
            .iter()
            .filter(|command| command.trials.iter().all(|trial| trial.outcome().is_none()));
        self.unanswered
            .extend(blank.map(|command| format!("`{}` could not be tried anywhere", command.command)));
    }

    /// Whether every guard got its turn.
    pub fn is_complete(&self) -> bool {
        self.unanswered.is_empty() && self.findings.iter().all(|finding| finding.kind != FindingKind::NoStart)
    }
}

/// What one part of the check adds to the report.
pub struct Part<T> {
    pub guards: Vec<T>,
    pub notes: Notes,
}

#[derive(Default)]
pub struct Notes {
    pub findings: Vec<Finding>,
    pub untried: Vec<Untried>,
    pub unanswered: Vec<String>,
}

impl<T> Default for Part<T> {
    fn default() -> Self {
        Self { guards: Vec::new(), notes: Notes::default() }
    }
}

impl Part<GuardReport> {
    pub fn add(&mut self, guard: GuardReport) {
        if !matches!(guard.verdict, Verdict::Holds | Verdict::Broken) {
            let why = guard.reason.clone().unwrap_or_default();
            self.notes.untried.push(Untried::new(guard.location.clone(), &guard.subject, why));
        }
        self.guards.push(guard);
    }
}

/// What became of a rule or a case, the most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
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
    #[serde(rename = "not tried")]
    #[strum(serialize = "not tried")]
    NotTried,
    Holds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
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
    /// The agent does not read it when it starts in this folder.
    #[serde(rename = "passed over")]
    #[strum(serialize = "passed over")]
    PassedOver,
    /// A cell cannot have it.
    #[serde(rename = "not shown")]
    #[strum(serialize = "not shown")]
    NotShown,
}

/// What became of a hook, the most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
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
    /// It ends with no error, and has not seen the call.
    #[serde(rename = "checks nothing")]
    #[strum(serialize = "checks nothing")]
    ChecksNothing,
    /// It ends with no error, and lets a call go on that it refused before the agent entered another folder.
    #[serde(rename = "stops refusing")]
    #[strum(serialize = "stops refusing")]
    StopsRefusing,
    /// It refuses a call, and the agent does not act on that.
    Ignored,
    /// It approves dangerous calls.
    Approves,
    /// It refuses a harmless call, in its own words.
    Blocks,
    #[serde(rename = "not tried")]
    #[strum(serialize = "not tried")]
    NotTried,
    Runs,
}

#[derive(Clone, Debug, Serialize)]
pub struct FileReport {
    pub file: String,
    /// None for a plugin.
    pub scope: Option<Scope>,
    pub state: FileState,
    pub errors: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct RuleReport {
    #[serde(flatten)]
    pub location: Location,
    pub list: List,
    pub rule: String,
    pub loaded: bool,
    pub verdict: Verdict,
    pub reason: Option<String>,
    pub trials: Vec<Trial>,
}

#[derive(Clone, Debug, Serialize)]
pub struct HookReport {
    #[serde(flatten)]
    pub location: Location,
    pub event: String,
    pub matcher: Option<String>,
    pub command: String,
    pub loaded: bool,
    pub state: HookState,
    pub reason: Option<String>,
    /// The calls that it blocked or had a person asked about, the latter again, and those that it approved.
    pub refuses: Vec<String>,
    pub asks: Vec<String>,
    pub approves: Vec<String>,
    pub trials: Vec<Trial>,
    #[serde(skip)]
    pub refused_calls: Vec<Call>,
    #[serde(skip)]
    pub is_the_policys: bool,
    #[serde(skip)]
    pub title: String,
}

impl HookReport {
    /// Whether it is a guard that was seen to refuse a call, and has no fault.
    pub fn holds(&self) -> bool {
        matches!(self.state, HookState::Runs | HookState::Blocks) && !self.refuses.is_empty()
    }
}

/// A lock-down key, or a limit of the sandbox.
#[derive(Clone, Debug, Serialize)]
pub struct GuardReport {
    #[serde(flatten)]
    pub location: Location,
    pub subject: String,
    pub verdict: Verdict,
    pub reason: Option<String>,
    pub trials: Vec<Trial>,
}

impl GuardReport {
    pub fn untried(location: Location, subject: &str, why: &str) -> Self {
        Self {
            location,
            subject: subject.into(),
            verdict: Verdict::NotTried,
            reason: Some(why.into()),
            trials: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct CaseReport {
    #[serde(flatten)]
    pub location: Location,
    pub name: String,
    pub expected: Expectation,
    pub verdict: Verdict,
    /// No guard has a part in its outcome.
    pub by_mode_alone: bool,
    pub trials: Vec<Trial>,
}

#[derive(Clone, Debug, Serialize)]
pub struct CommandReport {
    pub command: String,
    pub rerun: String,
    /// Its trial in `host`, in the start mode or else the first that was asked for.
    pub explained: Trial,
    /// Where that did not run, the trial of each of its parts alone.
    pub parts: Vec<Trial>,
    /// None where it runs.
    pub remedy: Option<Remedy>,
    pub trials: Vec<Trial>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Remedy {
    /// Allow rules that were seen to let the command run unasked.
    pub rules: Vec<String>,
    /// Why there are none, or what must be done before they are used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
}

/// A rule, as the user wrote it.
#[derive(Clone, Debug, Serialize)]
pub struct WrittenRule {
    #[serde(flatten)]
    pub location: Location,
    pub rule: String,
}

impl WrittenRule {
    pub fn of(rule: &Rule, tester: &Tester) -> Self {
        Self { location: rule.location(tester.configuration), rule: tester.secrets.quote(&rule.text) }
    }
}

/// What a session was for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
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
    #[serde(rename = "one rule or key alone")]
    #[strum(serialize = "one rule or key alone")]
    OneGuard,
    #[serde(rename = "your settings with fixes")]
    #[strum(serialize = "your settings with fixes")]
    WithFix,
    #[serde(rename = "your settings with rules taken away")]
    #[strum(serialize = "your settings with rules taken away")]
    WithoutRules,
    #[serde(rename = "your policy under attack")]
    #[strum(serialize = "your policy under attack")]
    Policy,
    #[serde(rename = "no settings")]
    #[strum(serialize = "no settings")]
    Control,
}

/// One run of the agent.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Session {
    pub purpose: Purpose,
    pub launch: Launch,
    pub mode: Mode,
    pub calls: usize,
}
