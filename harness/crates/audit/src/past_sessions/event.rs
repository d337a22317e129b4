//! The events and states that an audit works with, as read from transcripts and status files.

use std::{path::PathBuf, time::SystemTime};

use serde::Serialize;

use crate::past_calls::CallInput;

/// What one row of a transcript says.
#[derive(Debug, Default)]
pub struct TranscriptRow {
    /// Stays the same where a resumed session copies the row.
    pub id: Option<String>,
    pub at: Option<SystemTime>,
    pub origin: SessionOrigin,
    /// What hooks said is missing from this part of the transcript.
    pub omits_hooks: bool,
    /// Each with the id of its call.
    pub events: Vec<(String, CallEvent)>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct SessionOrigin {
    pub session: Option<String>,
    pub subagent: Option<String>,
    pub version: Option<String>,
    pub cwd: Option<String>,
}

#[derive(Debug)]
pub enum CallEvent {
    Call {
        tool: String,
        subject: Option<String>,
        /// Only from a reader that keeps inputs.
        input: Option<Box<CallInput>>,
    },
    Hook(HookDecision),
    /// A hook that can refuse calls failed, and so did not check this one.
    Crash(Crash),
    /// A hook said yes to the call's prompt, in a person's place.
    HookApproval,
    End(End),
}

/// The most permissive first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Decision {
    Allow,
    Ask,
    Deny,
}

#[derive(Clone, Debug, Serialize)]
pub struct HookDecision {
    pub decision: Decision,
    pub command: Option<String>,
    /// The decision was not in a form that the agent accepts.
    pub malformed: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Crash {
    pub command: Option<String>,
    pub exit: Option<i64>,
    pub error: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct End {
    pub fate: Fate,
    /// Why the call was stopped, or brought to a prompt.
    pub cause: StopCause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Ran(Approval),
    Stopped,
    /// An error that could have come before the call started, or after.
    Unclear,
}

/// Who said yes at a prompt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Approval {
    Person,
    Hook,
    Nobody,
    /// The transcript would look the same either way.
    Unrecorded,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopCause {
    Classifier,
    /// The classifier gave no verdict that the agent could use.
    NoVerdict,
    /// Anything else, or nothing at all.
    Other,
    Unrecorded,
}

/// What a process last published about itself.
#[derive(Debug)]
pub struct Published {
    pub process: Process,
    pub origin: SessionOrigin,
    pub name: Option<String>,
    pub activity: Activity,
    pub front: Front,
    /// The command line that brings its prompt to a terminal.
    pub attach: Option<String>,
    pub file: PathBuf,
}

/// A process, with what tells it from a later one that got the same number.
#[derive(Debug)]
pub struct Process {
    pub pid: u32,
    /// The earliest time at which it is known to have run.
    pub seen: Option<SystemTime>,
    /// Linux's count of clock ticks from boot to its start.
    pub start_ticks: Option<u64>,
    /// Its number belongs to another machine or container.
    pub foreign: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Activity {
    Waiting { since: Option<SystemTime>, reason: Option<String> },
    NotWaiting,
    Unpublished,
}

/// Where a session's prompts show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Front {
    Background,
    Terminal,
    /// In the program that started it.
    Host,
}
