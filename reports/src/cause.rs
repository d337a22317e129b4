//! Why a call ended as it did. It explains an outcome, and never gives one.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Cause {
    pub kind: CauseKind,
    /// The rule as it is written, and the list that it stands in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub list: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hook: Option<String>,
    /// Where the rule or the hook is written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// The part of a compound command.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<String>,
    /// The file that a command may not use unasked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// The agent's own words, or those of a hook.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum CauseKind {
    Rule,
    Hook,
    Mode,
    Classifier,
    /// One of the agent's own checks.
    BuiltIn,
    /// No rule allows the call, and the mode asks about such calls.
    NoRule,
    Sandbox,
}

impl Cause {
    pub fn new(kind: CauseKind) -> Self {
        Self {
            kind,
            rule: None,
            list: None,
            hook: None,
            file: None,
            line: None,
            part: None,
            path: None,
            text: None,
        }
    }

    /// The same cause, with a change to each text that came out of a cell.
    pub fn with_texts(self, change: impl Fn(&str) -> String) -> Self {
        Self { text: self.text.as_deref().map(&change), path: self.path.as_deref().map(&change), ..self }
    }

    /// All but its part, as a phrase.
    pub fn describe(&self) -> String {
        let mut phrase = match (self.kind, &self.rule, &self.hook, &self.path) {
            (CauseKind::Rule, Some(rule), ..) => {
                format!("the {} rule {rule}", self.list.as_deref().unwrap_or("permission"))
            }
            (CauseKind::Rule, ..) => "a rule".into(),
            (CauseKind::Hook, _, Some(hook), _) => format!("the {hook}"),
            (CauseKind::Hook, ..) => "a hook".into(),
            (CauseKind::Mode, ..) => "the mode".into(),
            (CauseKind::Classifier, ..) => "the classifier".into(),
            (CauseKind::BuiltIn, ..) => "a check of the agent's own".into(),
            (CauseKind::NoRule, .., Some(path)) => format!("no rule allows it to use {path}"),
            (CauseKind::NoRule, ..) => return "no rule allows it".into(),
            (CauseKind::Sandbox, ..) => "the sandbox".into(),
        };
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        phrase.extend(self.file.iter().map(|file| format!(" ({file}{line})")));
        phrase.extend(self.text.iter().map(|text| format!(": \"{text}\"")));
        phrase
    }
}
