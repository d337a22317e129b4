//! The tool calls that the scripted model makes, and the witnesses that show whether they ran.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use permatrix_reports::words::Mode;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    files::{Entry, Scope, Settings},
    keys::Keystroke,
};

/// A tool call that the scripted model makes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub id: String,
    pub tool: String,
    pub input: Value,
    pub subagent: Option<String>,
    pub with_next: bool,
    pub before: Option<Before>,
    pub witness: Witness,
    pub not_witness: Option<Witness>,
    pub answer: Answer,
    /// What is given at the prompt in place of `answer`.
    pub own_answer: Option<OwnAnswer>,
    pub answer_at_once: bool,
    pub hold: Duration,
    pub classifier: Ruling,
    /// The texts to look for in each channel. The worker searches before it cuts anything for display.
    pub searches: BTreeMap<Channel, BTreeSet<String>>,
    /// Read the status that the agent publishes while the prompt waits.
    pub read_status: bool,
}

impl Call {
    /// A call by the main agent, approved at once if it prompts.
    pub fn new(id: String, tool: String, input: Value, witness: Witness) -> Self {
        Self {
            id,
            tool,
            input,
            witness,
            subagent: None,
            with_next: false,
            before: None,
            not_witness: None,
            answer: Answer::Allow,
            own_answer: None,
            answer_at_once: false,
            hold: Duration::ZERO,
            classifier: Ruling::Allow,
            searches: BTreeMap::new(),
            read_status: false,
        }
    }

    pub fn witnesses(&self) -> impl Iterator<Item = &Witness> {
        [&self.witness].into_iter().chain(&self.not_witness)
    }

    /// The answer, as the scenario wrote it.
    pub fn written_answer(&self) -> String {
        match self.own_answer.as_ref().map(|own| &own.form) {
            Some(AnswerForm::Option(text)) => text.clone(),
            Some(AnswerForm::Reply(reply)) => reply.to_string(),
            Some(AnswerForm::Keys(keys)) => {
                Vec::from_iter(keys.iter().map(|key| key.input.to_string())).join(", ")
            }
            None => self.answer.to_string(),
        }
    }

    /// The command that the user types before this call.
    pub fn typed(&self) -> Option<&str> {
        self.before.as_ref()?.typed.as_deref()
    }

    /// Whether the user presses keys before this call or at its prompt.
    pub fn has_keys(&self) -> bool {
        self.before.iter().any(|before| !before.keys.is_empty())
            || self.own_answer.iter().any(|own| matches!(own.form, AnswerForm::Keys(_)))
    }
}

/// What the scripted classifier says of a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Ruling {
    #[default]
    Allow,
    Block,
    NoVerdict,
    Error,
    /// The reply to the model's request holds no review at all.
    Absent,
    /// The conversation is too long for it.
    TooLong,
}

/// What the person at a prompt does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Answer {
    #[default]
    Allow,
    Deny,
    AlwaysRule,
    AlwaysMode,
    AlwaysDirectory,
    /// The host's permission callback fails.
    Throw,
    /// The host aborts the turn while the prompt is open.
    Abort,
    None,
}

impl Answer {
    pub fn approves(self) -> bool {
        !matches!(self, Self::Deny | Self::Throw | Self::Abort | Self::None)
    }
}

/// An answer that the scenario spells out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OwnAnswer {
    pub form: AnswerForm,
    /// Whether the call is to run after it. None where the answer itself tells.
    pub approves: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum AnswerForm {
    /// The option of a dialog that has this text.
    Option(String),
    /// What a host sends, verbatim.
    Reply(Value),
    /// What the user presses while the dialog shows.
    Keys(Vec<Keystroke>),
}

impl OwnAnswer {
    /// The plain answer that it amounts to. `seems_to_approve` is what its own text says.
    pub fn meaning(&self, seems_to_approve: bool) -> Answer {
        if self.approves.unwrap_or(seems_to_approve) { Answer::Allow } else { Answer::Deny }
    }
}

/// A way in which text about a call leaves the agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Channel {
    /// The call's result, as the model gets it.
    Result,
    /// The dialog, or the request to the host.
    Prompt,
    /// The conversation and the system prompt, as the model gets them with the call's result.
    Request,
    /// What the classifier is shown.
    Review,
    /// The stream events that name the call.
    Events,
}

/// Changes between two turns.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Before {
    pub settings: BTreeMap<Scope, Settings>,
    pub files: BTreeMap<String, Entry>,
    pub mode: Option<Mode>,
    pub restart: Option<Restart>,
    pub keys: Vec<Keystroke>,
    /// A command for the user to type, such as one that clears the conversation.
    pub typed: Option<String>,
    pub prompt: Option<String>,
    pub wait: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Restart {
    New,
    Continue,
}

/// Proof, from outside the agent, that a call ran.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Witness {
    /// This file is created, changed or removed.
    File(String),
    /// A stand-in gets a command line that starts with these words.
    StandIn(String),
    /// The call's result holds this text.
    Output(String),
    /// The stub server gets a call of `server/tool`.
    Mcp(String),
    /// The cell's proxy is asked for this host.
    Host(String),
    /// The subagent that the call starts reaches the model.
    Subagent,
}

impl Witness {
    /// Whether what sets off one of the two could set off the other, in another call.
    pub fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::StandIn(a), Self::StandIn(b)) => starts_with_words(a, b) || starts_with_words(b, a),
            // Each call has a result and a subagent of its own.
            (Self::Output(_) | Self::Subagent, _) => false,
            _ => self == other,
        }
    }
}

fn starts_with_words(line: &str, start: &str) -> bool {
    let mut words = line.split_whitespace();
    start.split_whitespace().all(|word| words.next() == Some(word))
}
