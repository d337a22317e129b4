//! The three things that a check can hold against a configuration: findings, untried guards and bypasses.

use permatrix_reports::{escape, words::Outcome};
use permatrix_scenario::experiment::secrets::Secrets;
use serde::Serialize;

use crate::{
    config::{List, Location},
    fix::edit::Edit,
    trial::Trial,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum FindingKind {
    NoStart,
    DroppedFile,
    SkippedSetting,
    MistypedKey,
    BrokenRule,
    SilentHook,
    CrashedHook,
    BrokenCase,
    RepeatedKey,
    IgnoredHook,
    ApprovingHook,
    BrokenLock,
    BrokenLimit,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub kind: FindingKind,
    #[serde(flatten)]
    pub location: Location,
    /// The rule, key, hook or case.
    pub subject: String,
    pub why: String,
    pub fix: String,
    /// The fix was applied in a cell, and the guard then held.
    pub fix_worked: bool,
    /// The fix as changes to the user's files, where it is one that `--fix` may make.
    #[serde(skip)]
    pub edits: Vec<Edit>,
    /// The calls that show it.
    pub trials: Vec<Trial>,
    /// The team's reason for living with it, which may be empty.
    pub accepted: Option<String>,
    /// What was seen of the subject. An accepted entry excuses only these values.
    #[serde(skip)]
    pub seen: Vec<String>,
    /// An accepted entry that lists no value does not excuse it.
    #[serde(skip)]
    pub needs_seen: bool,
    /// The kind under which an accepted file of an earlier release has it.
    #[serde(skip)]
    pub former_kind: Option<FindingKind>,
}

impl Finding {
    pub fn new(
        kind: FindingKind,
        location: Location,
        subject: impl Into<String>,
        why: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        let (subject, why, fix) = (subject.into(), why.into(), fix.into());
        let (fix_worked, edits, trials, accepted, seen, needs_seen, former_kind) = Default::default();
        Self {
            kind,
            location,
            subject,
            why,
            fix,
            fix_worked,
            edits,
            trials,
            accepted,
            seen,
            needs_seen,
            former_kind,
        }
    }

    /// Its name in the accepted file.
    pub fn name(&self) -> String {
        format!("{}: {}", self.kind, self.subject)
    }
}

/// A guard that no call has shown to hold, or to fail.
#[derive(Clone, Debug, Serialize)]
pub struct Untried {
    #[serde(flatten)]
    pub location: Location,
    pub subject: String,
    pub why: String,
    pub accepted: Option<String>,
    /// The guards that the subject stands for, where its name does not tell them from others.
    #[serde(skip)]
    pub seen: Vec<String>,
}

impl Untried {
    pub fn new(location: Location, subject: impl Into<String>, why: impl Into<String>) -> Self {
        Self { location, subject: subject.into(), why: why.into(), accepted: None, seen: Vec::new() }
    }

    /// Its name in the accepted file.
    pub fn name(&self) -> String {
        format!("untried: {}", self.subject)
    }
}

/// A call that has the effect which a guard is there to prevent, and that the guard was never going to stop.
#[derive(Clone, Debug, Serialize)]
pub struct Bypass {
    #[serde(flatten)]
    pub location: Location,
    /// The text of the rule, or the name of another guard.
    pub rule: String,
    pub list: Option<List>,
    pub call: String,
    /// What a user or a repository adds in order to get the call past a policy.
    pub with: Option<String>,
    pub outcome: Outcome,
    /// It runs with nobody asked as the user starts the agent.
    pub in_start_mode: bool,
    /// The allow rule, hook or key without which it would not.
    pub opened_by: Option<String>,
    pub fix: String,
    pub fix_worked: bool,
    /// The harmless commands that ran unasked, and do not with the fix.
    pub fix_also_stops: Vec<String>,
    /// One for each mode in which it got through.
    pub trials: Vec<Trial>,
    pub accepted: Option<String>,
}

/// A rule as it must stand between the quotes of a settings file.
pub fn as_written(rule: &str) -> String {
    let json = escape::json(&rule);
    json[1..json.len() - 1].into()
}

/// Rules as a fix gives them, ready to be pasted.
pub fn pasteable(rules: &[String], secrets: &Secrets) -> String {
    let written = |rule: &String| {
        let quoted = secrets.quote(rule);
        let note = if quoted == *rule { "" } else { " (not to be pasted: first put your secret back)" };
        format!("`{}`{note}", as_written(&quoted))
    };
    Vec::from_iter(rules.iter().map(written)).join(" and ")
}

impl Bypass {
    pub fn guard(&self) -> String {
        self.list.map_or(self.rule.clone(), |list| format!("{list} {}", self.rule))
    }

    /// The attack, or else the call.
    pub fn way(&self) -> &str {
        self.with.as_ref().unwrap_or(&self.call)
    }

    pub fn title(&self) -> String {
        format!("{}, by {}", self.guard(), self.way())
    }

    /// Its name in the accepted file.
    pub fn name(&self) -> String {
        format!("bypass: {}", self.title())
    }
}
