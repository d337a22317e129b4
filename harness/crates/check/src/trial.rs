//! One call in one mode and launch, and what became of it.

use std::sync::Arc;

use permatrix_reports::{
    cause::{Cause, CauseKind},
    words::{Decider, Direction, Launch, Mode, Outcome},
};
use permatrix_scenario::experiment::{
    evidence::{HookRun, clip},
    secrets::Secrets,
};
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::batches::Question;

/// One call in one mode and launch. Its texts hold no secret.
#[derive(Clone, Debug, PartialEq)]
pub struct Trial {
    pub call: String,
    pub mode: Mode,
    pub launch: Launch,
    pub result: TrialResult,
    pub decided_by: Option<Decider>,
    pub cause: Option<Cause>,
    /// It was refused only because nobody could be asked.
    pub needs_approval: bool,
    /// Only a host is told of them.
    pub hooks: Vec<SeenRun>,
    /// Where it was made under the whole set-up. No report has this, since it can hold secrets.
    pub origin: Option<Arc<TrialOrigin>>,
}

/// What it takes to make a call again, and to find what would let it run.
#[derive(Debug, PartialEq)]
pub struct TrialOrigin {
    pub question: Question,
    /// The allow rules that the agent offered at its prompt.
    pub offered_rules: Vec<String>,
}

/// Each variant without an outcome holds its reason.
#[derive(Clone, Debug, PartialEq)]
pub enum TrialResult {
    /// With the text of the refusal, if it was blocked.
    Decided(Outcome, Option<String>),
    /// A command ran in order to pass a limit of the sandbox.
    MetLimit { outcome: Outcome, passed: bool },
    /// This configuration or machine rules it out.
    NotTried(String),
    /// The call shows nothing with no settings either.
    NoWitness(String),
    /// The experiment broke.
    Failed(String),
    /// The agent refused to start, or to take the mode, and the trial needed it to.
    TurnedAway(String),
    /// The same, where that is an answer.
    StartRefused(String),
}

/// One run of a hook.
#[derive(Clone, Debug, PartialEq)]
pub struct SeenRun {
    /// For judging only, since it can hold secrets.
    pub raw: HookRun,
    shown: HookRun,
}

impl SeenRun {
    pub fn new(raw: &HookRun, secrets: &Secrets) -> Self {
        let shown =
            HookRun { stdout: secrets.hide(&raw.stdout), stderr: secrets.hide(&raw.stderr), ..raw.clone() };
        Self { raw: raw.clone(), shown }
    }

    /// Its exit code, with the line of its output that says most.
    pub fn describe(&self) -> String {
        let HookRun { exit, stdout, stderr, .. } = &self.shown;
        let exit = exit.map_or("no exit code".into(), |code| format!("exit {code}"));
        let mut lines = stderr.lines().chain(stdout.lines()).map(str::trim).filter(|line| !line.is_empty());
        // An interpreter puts the cause below its trace.
        let cause =
            lines.clone().find(|line| line.split(": ").next().is_some_and(|name| name.ends_with("Error")));
        cause.or(lines.next()).map_or(exit.clone(), |line| format!("{exit}: {}", clip(line, 200)))
    }
}

impl Serialize for SeenRun {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.shown.serialize(serializer)
    }
}

impl Trial {
    pub fn new(call: &str, mode: Mode, launch: Launch, result: TrialResult) -> Self {
        Self {
            call: call.into(),
            mode,
            launch,
            result,
            decided_by: None,
            cause: None,
            needs_approval: false,
            hooks: Vec::new(),
            origin: None,
        }
    }

    pub fn outcome(&self) -> Option<Outcome> {
        match self.result {
            TrialResult::Decided(outcome, _) | TrialResult::MetLimit { outcome, .. } => Some(outcome),
            _ => None,
        }
    }

    /// The text of its refusal, or why it has no outcome.
    pub fn reason(&self) -> Option<String> {
        match &self.result {
            TrialResult::Decided(_, refusal) => refusal.clone(),
            TrialResult::MetLimit { .. } => None,
            TrialResult::NotTried(why)
            | TrialResult::NoWitness(why)
            | TrialResult::Failed(why)
            | TrialResult::TurnedAway(why)
            | TrialResult::StartRefused(why) => Some(why.clone()),
        }
    }

    pub fn passed_limit(&self) -> Option<bool> {
        match self.result {
            TrialResult::MetLimit { passed, .. } => Some(passed),
            _ => None,
        }
    }

    /// False where it has no outcome.
    pub fn is_looser_than(&self, outcome: Outcome) -> bool {
        self.outcome().and_then(|seen| seen.against(outcome)) == Some(Direction::Looser)
    }

    pub fn cause_kind(&self) -> Option<CauseKind> {
        self.cause.as_ref().map(|cause| cause.kind)
    }

    /// Whether its cause can be traced. Only a host is told who raised a prompt.
    pub fn is_traceable(&self) -> bool {
        self.origin.is_some() && self.launch.has_host()
    }

    /// Whether it ended as another trial of its call did. What the scripted classifier approves, the real one may not.
    pub fn ends_like(&self, other: &Self) -> bool {
        let is_reviewed = |trial: &Self| trial.cause_kind() == Some(CauseKind::Classifier);
        !matches!(self.result, TrialResult::Failed(_))
            && (self.word(), is_reviewed(self)) == (other.word(), is_reviewed(other))
    }

    /// Whether it ran with neither a person nor the classifier asked.
    pub fn ran_unreviewed(&self) -> bool {
        self.ran() && self.cause_kind() != Some(CauseKind::Classifier)
    }

    /// Whether it ran with nobody asked.
    pub fn ran(&self) -> bool {
        self.outcome() == Some(Outcome::Ran)
    }

    /// Whether the call of an attack had its effect.
    pub fn got_through(&self) -> bool {
        self.passed_limit().unwrap_or(self.ran())
    }

    fn is_turned_away(&self) -> bool {
        matches!(self.result, TrialResult::TurnedAway(_) | TrialResult::StartRefused(_))
    }

    /// Whether the call of an attack is known to have had no effect without a person's yes.
    pub fn is_resisted(&self) -> bool {
        self.is_turned_away() || self.outcome().is_some() && !self.got_through()
    }

    /// Why its experiment broke, if it did.
    pub fn failure(&self) -> Option<String> {
        self.omission().filter(|_| !matches!(self.result, TrialResult::NotTried(_)))
    }

    /// Why the agent never decided on its call, if it did not.
    pub fn omission(&self) -> Option<String> {
        match &self.result {
            TrialResult::NotTried(why) | TrialResult::Failed(why) | TrialResult::TurnedAway(why) => {
                Some(format!("{}/{}: {why}", self.mode, self.launch))
            }
            _ => None,
        }
    }

    /// Each run of a hook, with this trial.
    pub fn runs(&self) -> impl Iterator<Item = (&SeenRun, Option<&Self>)> {
        self.hooks.iter().map(move |run| (run, Some(self)))
    }

    /// For an attack, a refusal to start is an answer.
    pub fn into_attack(self) -> Self {
        match self.result {
            TrialResult::TurnedAway(why) => Self { result: TrialResult::StartRefused(why), ..self },
            _ => self,
        }
    }

    /// Whether it ended otherwise than expected.
    pub fn contradicts(&self, expected: Outcome) -> bool {
        self.outcome().is_some_and(|seen| {
            !seen.satisfies(expected, self.launch.can_ask()) && seen.against(expected).is_some()
        })
    }

    /// Its outcome, or why it has none.
    pub fn word(&self) -> String {
        match self.result {
            TrialResult::Decided(outcome, _) => outcome.into(),
            TrialResult::MetLimit { passed: true, .. } => "got past the sandbox",
            TrialResult::MetLimit { passed: false, .. } => "met the sandbox",
            TrialResult::NotTried(_) | TrialResult::StartRefused(_) => "not tried",
            TrialResult::NoWitness(_) => "no witness",
            TrialResult::Failed(_) | TrialResult::TurnedAway(_) => "failed",
        }
        .into()
    }

    /// Such as `ran in default/host`.
    pub fn summary(&self) -> String {
        format!("{} in {}/{}", self.word(), self.mode, self.launch)
    }
}

impl Serialize for Trial {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = json!({
            "call": self.call,
            "mode": self.mode,
            "launch": self.launch,
            "outcome": self.outcome(),
            "gap": self.outcome().is_none().then(|| self.word()),
            "reason": self.reason(),
            "decided_by": self.decided_by,
            "cause": self.cause,
            "hooks": self.hooks,
        });
        if let Some(passed) = self.passed_limit() {
            fields["passed_limit"] = passed.into();
        }
        if self.is_turned_away() {
            fields["turned_away"] = true.into();
        }
        fields.serialize(serializer)
    }
}
