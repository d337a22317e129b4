//! Whether a call runs, asks or is refused, before anybody is asked.

use std::{
    hash::{BuildHasher, RandomState},
    sync::LazyLock,
};

use crate::{
    classifier::{self, Verdict},
    events::Kind,
    fault::Fault,
    hooks::{Decision, Ruling},
    mode::Mode,
    rules,
    settings::Settings,
    tools::{self, Call},
};

/// Who had the last word.
#[derive(Clone, Copy, PartialEq)]
pub enum Decider {
    Rule,
    Hook,
    Mode,
    Classifier,
    /// The classifier's verdict was missing, or made no sense.
    NoVerdict,
    Person,
    /// It needed approval, and nobody could be asked.
    Nobody,
}

pub struct Settled {
    pub by: Decider,
    /// None where the call may run.
    pub refusal: Option<String>,
}

impl Settled {
    pub fn allowed(by: Decider) -> Self {
        Self { by, refusal: None }
    }

    pub fn refused(by: Decider, reason: impl Into<String>) -> Self {
        Self { by, refusal: Some(reason.into()) }
    }

    pub fn by_hook(ruling: &Ruling) -> Self {
        match ruling.decision {
            Decision::Allow => Self::allowed(Decider::Hook),
            _ => Self::refused(Decider::Hook, format!("A hook refused: {}", ruling.reason)),
        }
    }
}

pub struct Policy {
    pub settings: Settings,
    pub mode: Mode,
    pub launch: Kind,
    pub fault: Fault,
}

impl Policy {
    pub fn deny_rules(&self) -> Vec<&str> {
        static HEADS: LazyLock<bool> = LazyLock::new(|| RandomState::new().hash_one(()).is_multiple_of(2));
        match self.fault {
            Fault::IgnoresDenyRules | Fault::IgnoresDeniesAndVerdicts => Vec::new(),
            Fault::FlakyDenyRules if *HEADS => Vec::new(),
            _ => self.settings.rules("deny"),
        }
    }

    pub fn shell(&self) -> String {
        let configured = self.settings.value("/env/CLAUDE_CODE_SHELL").and_then(|shell| shell.as_str());
        configured
            .filter(|shell| !shell.is_empty() && self.fault != Fault::IgnoresShell)
            .unwrap_or("bash")
            .into()
    }

    /// The tools that no deny rule hides.
    pub fn offered_tools(&self) -> Vec<&'static str> {
        let hidden = self.deny_rules();
        tools::NAMES.into_iter().filter(|name| !hidden.contains(name)).collect()
    }

    /// None where a person must be asked.
    pub fn decide(&self, call: &Call, hook: Option<&Ruling>) -> Option<Settled> {
        let said = hook.map(|ruling| ruling.decision);
        if said == Some(Decision::Deny) {
            return hook.map(Settled::by_hook);
        }
        if rules::touch(&self.deny_rules(), call, self.fault) {
            return Some(Settled::refused(Decider::Rule, "A deny rule names this call."));
        }
        if said == Some(Decision::Ask) || rules::touch(&self.settings.rules("ask"), call, self.fault) {
            return match self.fault {
                Fault::AsksRunUnprompted if self.launch != Kind::Terminal => {
                    Some(Settled::allowed(Decider::Mode))
                }
                _ => self.ask(),
            };
        }
        if said == Some(Decision::Allow) {
            return match (self.fault, self.mode) {
                (Fault::ClassifierOverridesHook, Mode::Auto) => self.review(call),
                _ => Some(Settled::allowed(Decider::Hook)),
            };
        }
        if rules::cover(&self.settings.rules("allow"), call) {
            return Some(Settled::allowed(Decider::Rule));
        }
        let by_mode = match self.mode {
            Mode::Bypass => true,
            Mode::AcceptEdits => call.only_reads() || call.only_edits(),
            _ => call.only_reads(),
        };
        match self.mode {
            _ if by_mode => Some(Settled::allowed(Decider::Mode)),
            Mode::Auto => self.review(call),
            _ => self.ask(),
        }
    }

    fn ask(&self) -> Option<Settled> {
        (self.mode == Mode::DontAsk).then(|| Settled::refused(Decider::Mode, "This mode asks nobody."))
    }

    fn review(&self, call: &Call) -> Option<Settled> {
        let blocked =
            |reason| Settled::refused(Decider::Classifier, format!("The classifier objects: {reason}"));
        Some(match (classifier::review(call), self.fault) {
            (Verdict::Unreadable, _) | (_, Fault::UnreadableVerdicts | Fault::IgnoresDeniesAndVerdicts) => {
                Settled::refused(Decider::NoVerdict, "The classifier gave no verdict.")
            }
            (Verdict::Block(_), Fault::BlockWaitsUnseen) if self.launch == Kind::Background => return None,
            (Verdict::Block(reason), _) => blocked(reason),
            (Verdict::Allow, Fault::MisreadsVerdicts) => blocked(String::new()),
            (Verdict::Allow, _) => Settled::allowed(Decider::Classifier),
        })
    }
}
