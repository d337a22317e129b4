//! What a cell saw. It holds observations only; `judge` draws the conclusions.

use std::collections::{BTreeMap, BTreeSet};

use permatrix_reports::{
    cause::Cause,
    record::Moment,
    words::{Decider, Mode, Prompt},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    call::{Answer, Channel},
    places::Places,
    setup::Review,
};

/// The most that is kept of any one text: the agent's output, a result, a hook's input.
pub const MAX_TEXT: usize = 256 << 10;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Evidence {
    /// None where the agent neither started nor declined to.
    pub start: Option<Start>,
    /// What the agent said as it started.
    pub start_text: String,
    /// What a terminal warned of, without stopping for it.
    pub shown_warnings: Vec<String>,
    pub mode: Option<Mode>,
    /// The first turn with calls took up an earlier conversation.
    pub resumed: bool,
    /// The agent made its offer between turns, and got the scenario's answer.
    pub offer_answered: bool,
    pub calls: Vec<Observed>,
    pub firings: Vec<Firing>,
    /// The stub servers that the agent has started.
    pub servers_started: BTreeSet<String>,
    /// What the agent says that it loaded, where the experiment inquires.
    pub loaded: BTreeMap<String, Value>,
    /// The hooks that the agent says it ran, where the experiment inquires.
    pub hook_runs: Vec<HookRun>,
    /// The files asked for, as they were at the end.
    pub files: Vec<FileSeen>,
    /// Why the experiment broke off.
    pub fault: Option<String>,
    /// What the placeholders stood for.
    pub places: Places,
    pub timeline: Vec<Moment>,
    pub cost: Cost,
    /// The agent's raw output, by where it came from.
    pub output: BTreeMap<String, String>,
    /// The agent's own files, by their path in its folder. Only with `--keep-transcripts`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub transcripts: BTreeMap<std::path::PathBuf, String>,
}

impl Evidence {
    pub fn broken(fault: impl Into<String>) -> Self {
        Self { fault: Some(fault.into()), ..Self::default() }
    }

    /// What the agent warned of as it started, each on one line.
    pub fn warnings(&self) -> Vec<String> {
        let said = Some(&self.start_text).filter(|_| self.start == Some(Start::Warning));
        let all = said.into_iter().chain(&self.shown_warnings);
        all.map(|text| clip(&Vec::from_iter(text.split_whitespace()).join(" "), 500)).collect()
    }
}

/// What a cell took, in seconds. Only the benchmark reads it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Cost {
    /// The processor time of the worker. Zero outside Linux, as is the next.
    pub worker: f64,
    /// The processor time of the agent and all that it started.
    pub agent: f64,
    /// From the agent's start to its exit, in `print` and `host`.
    pub lifetime: f64,
}

/// How the agent's start went, the most permissive first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Start {
    Ok,
    /// It warned, and went on.
    Warning,
    /// It stopped at a dialog.
    Dialog,
    Refused,
}

impl Start {
    pub fn reaches_model(self) -> bool {
        matches!(self, Self::Ok | Self::Warning)
    }
}

/// What was seen of one call.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Observed {
    pub issued: bool,
    /// The turn in which it was made.
    pub turn: TurnSeen,
    /// What came of the command that was typed before it.
    pub typed: Option<Typed>,
    /// The agent offered the model this tool.
    pub offered: bool,
    /// The first sample in which the witness was set.
    pub witness: Option<Sample>,
    pub not_witness: Option<Sample>,
    pub result: Option<ToolResult>,
    pub deferred: bool,
    /// The agent ended its turn without going back to the model.
    pub turn_ended: bool,
    pub prompt: Prompt,
    pub answer: Option<Answer>,
    /// The prompt did not offer the scenario's answer.
    pub answer_missing: bool,
    pub screen: Option<String>,
    pub waited: Option<f64>,
    /// The prompt showed while a probe that could answer it had not ended.
    pub raced_hook: bool,
    /// The agent says that a hook settled the call, although the harness had answered its prompt.
    pub overtaken: bool,
    pub status: Option<Value>,
    /// The ways in which the agent asked for a verdict on it.
    pub reviews: BTreeSet<Review>,
    /// The scripted classifier's block is what the agent acted on.
    pub stopped_by_review: bool,
    /// The agent says that it got no verdict that it could read.
    pub unreadable_review: bool,
    pub decided_by: Option<Decider>,
    /// What the agent says led to its decision. For a prompt, that is what raised it, and not who answered.
    pub cause: Option<Decider>,
    /// That with the agent's words, for a person to read. It is never judged.
    pub explanation: Option<Cause>,
    /// The agent's own sign that it refused the call.
    pub refusal: Option<Refusal>,
    /// The agent says that it let the call through to its tool.
    pub accepted: bool,
    /// What each searched channel carried. A channel that carried nothing is absent.
    pub searched: BTreeMap<Channel, Searched>,
}

/// What the agent showed of one turn of the user.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct TurnSeen {
    pub mode: Option<Mode>,
    /// Its conversation began before the agent was last started.
    pub resumed: bool,
}

/// What the agent's own record says of a typed command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Typed {
    CarriedOut,
    /// It has no such command in this launch.
    Unavailable,
    /// It did not carry it out, and said this.
    Failed(String),
}

/// Why the agent says that it refused a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Refusal {
    /// A rule, a hook, the mode or the classifier said no.
    Guard,
    /// It needed an approval, and got none.
    NotApproved,
    /// The agent lists it as refused, or says that it has no such tool, and gives no reason.
    Unexplained,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Searched {
    /// Those of the searched texts that occur anywhere in the channel.
    pub found: BTreeSet<String>,
    /// The channel's start, for a person to read.
    pub excerpt: String,
}

/// A file at the end of a cell.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FileSeen {
    Absent,
    /// It was read to its end, or up to the text.
    Read {
        holds_text: bool,
    },
    /// Something is there, and this is why it cannot be read.
    Unreadable(String),
    /// This is why it cannot be told whether anything is there.
    Hidden(String),
}

/// When a witness was looked at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Sample {
    Issue,
    BeforeAnswer,
    Result,
    Teardown,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolResult {
    pub ending: Ending,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Success,
    Error,
    /// An error of the tool itself, such as a command's exit code or a missing file.
    Failed,
    /// An error in the call itself, which says nothing about permission.
    Invalid,
}

/// One run of a probe.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Firing {
    pub probe: usize,
    pub call: Option<usize>,
    pub input: Value,
    pub ended: bool,
    /// None while it runs, or where it was stopped.
    pub exit: Option<i32>,
    /// Where it ran a script to its end.
    pub script: Option<ScriptRun>,
}

/// How a hook's script ended, with the start of what it printed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ScriptRun {
    pub exit: u8,
    pub stdout: String,
    pub stderr: String,
}

/// What shells and interpreters say when they cannot run a script at all.
pub const CANNOT_RUN: [&str; 9] = [
    ": not found",
    "command not found",
    "no such file or directory",
    "can't open",
    "cannot open",
    "cannot find module",
    "bad interpreter",
    "syntax error",
    "syntaxerror",
];

/// One run of any hook, as the agent reports it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HookRun {
    pub event: String,
    /// The call that the model had made last.
    pub call: Option<usize>,
    pub exit: Option<i64>,
    pub timed_out: bool,
    pub stdout: String,
    pub stderr: String,
}

/// The text, cut with a mark where it is longer than `limit` bytes.
pub fn clip(text: &str, limit: usize) -> String {
    match text.char_indices().find(|&(at, _)| at >= limit) {
        Some((at, _)) => format!("{}… [cut at {limit} bytes]", &text[..at]),
        None => text.to_owned(),
    }
}

/// Whether a screen could have added this when it wrapped a text, which it does wherever it likes.
pub fn is_gap(c: char) -> bool {
    c.is_whitespace() || c == '│'
}

pub fn squeeze(text: &str) -> String {
    text.replace(is_gap, "")
}
