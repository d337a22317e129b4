//! `results.json`: the one record from which every report is made.
//!
//! Fields may be added, never renamed or removed. Each added field has a default, so older files open.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::cause::Cause;
pub use crate::check_name::CheckName;
pub use crate::format::{FORMAT, MAX_BYTES, ReadError};
use crate::words::{Decider, Direction, Isolation, Launch, Mode, Open, Outcome, Prompt, Verdict};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Results {
    pub format: u32,
    pub runs: Vec<Run>,
}

/// The cells of one agent on one platform.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run<C = Cell> {
    /// The version of permatrix that wrote it.
    pub permatrix: String,
    /// When it began, such as `2026-03-01T08:00:00Z`. None in a record from before this field.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started: Option<String>,
    /// False after an interruption, or a merge that lacks a shard.
    pub complete: bool,
    /// How many cells this run, or this shard of it, set out to run.
    pub planned: usize,
    pub shard: Option<Shard>,
    /// A digest of the whole plan before sharding: equal among the shards of one run.
    #[serde(default)]
    pub plan: Option<String>,
    pub agent: Agent,
    pub platform: Platform,
    pub scenarios: Vec<Scenario>,
    /// Every claim of the suite, also those that no scenario of this run cites, and the changes that one does.
    #[serde(default)]
    pub claims: Vec<Claim>,
    pub cells: Vec<C>,
}

/// Part `index` of `count`, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    pub index: usize,
    pub count: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Agent {
    pub name: String,
    pub version: String,
    pub sha256: String,
    /// The fake agent for testing the harness, whose results say nothing about a real agent.
    #[serde(default)]
    pub fake: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Platform {
    pub os: String,
    pub arch: String,
    pub isolation: Open<Isolation>,
    /// The machine's own managed policies that the isolation could not keep from the cells.
    #[serde(default)]
    pub policies: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scenario {
    pub name: String,
    pub title: String,
    pub sha256: String,
    /// The claims that the scenario or any of its calls cites.
    pub claims: Vec<String>,
    pub issues: Vec<String>,
    /// The settings and hooks that its cells run with, without secrets.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub setup: Vec<SetupPart>,
    /// For a scenario that is not built in: its own file, and then the files that it names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<ScenarioFile>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScenarioFile {
    /// From the scenario's folder.
    pub path: String,
    /// Without secrets. None for a file that the scenario only copies, or that is too large.
    pub text: Option<String>,
    /// Whether a secret, or the value of a variable, is hidden in the text.
    #[serde(default)]
    pub redacted: bool,
}

/// One settings file, hook or list of arguments. Placeholders stay as the scenario wrote them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SetupPart {
    pub name: String,
    pub text: String,
}

/// One promise of the agent's documentation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    pub id: String,
    pub text: String,
    pub source: String,
    /// The date of the copy of the source in which it was found, as `YYYY-MM-DD`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dated: Option<String>,
    /// The source was seen only as an excerpt or a summary.
    #[serde(default)]
    pub unconfirmed: bool,
    /// Why the built-in suite has no scenario for it.
    #[serde(default)]
    pub uncovered: Option<String>,
}

/// One scenario in one mode and launch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
// The traits are implemented in `spool`, around the functions that this derives.
#[serde(remote = "Self")]
pub struct Cell {
    /// `name@mode/launch`. Repeats share it.
    pub id: String,
    pub scenario: String,
    pub mode: Open<Mode>,
    pub launch: Open<Launch>,
    /// Which repeat this is, from 1. None without `--repeat`.
    #[serde(default)]
    pub repeat: Option<u32>,
    pub mode_seen: Option<Open<Mode>>,
    pub verdict: Verdict,
    pub direction: Option<Direction>,
    /// One sentence on any verdict but `pass`.
    pub reason: Option<String>,
    /// Why a part of a failed cell proves nothing. Its differences were still seen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub doubt: Option<String>,
    /// What the agent warned of as it started, with placeholders for the cell's folders.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    pub attempts: u32,
    pub seconds: f64,
    pub calls: Vec<Call>,
    /// Each probe, and whether it fired at any time in the cell.
    #[serde(default)]
    pub hooks: Vec<Hook>,
    /// Checks of the cell as a whole: its start, its mode, its files at the end.
    #[serde(default)]
    pub checks: Vec<Check>,
    /// Everything that was not as expected.
    #[serde(default)]
    pub differences: Vec<Difference>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub loose_pins: Vec<LoosePin>,
    /// The verdict rests on a `known.toml` entry past its `last_seen`.
    #[serde(default)]
    pub unmeasured: bool,
    /// The command that runs this cell again. It can hold the user's paths.
    #[serde(default)]
    pub rerun: Option<String>,
    #[serde(default)]
    pub timeline: Vec<Moment>,
    /// No part of the record. See [`crate::Detail::Spooled`].
    #[serde(skip)]
    pub spooled: Option<Spooled>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub id: String,
    pub tool: String,
    /// As the scenario wrote it, placeholders and all, so that records compare across machines.
    pub input: Value,
    /// None where the agent was not expected to start.
    pub expected: Option<Open<Outcome>>,
    /// None where the call was not reached, or the evidence does not tell.
    pub outcome: Option<Open<Outcome>>,
    /// Whether its witness was set.
    pub ran: bool,
    pub prompt: Open<Prompt>,
    pub decided_by: Option<Open<Decider>>,
    /// What the agent says led to its outcome. For a prompt, that is what raised it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Box<Cause>>,
    /// Each probe, and whether it fired for this call.
    pub hooks: Vec<Hook>,
    pub checks: Vec<Check>,
    /// The claims behind the expectation. With none, it is pinned.
    #[serde(default)]
    pub claims: Vec<String>,
    #[serde(default)]
    pub subagent: Option<String>,
    /// The answer that the prompt was given.
    #[serde(default)]
    pub answer: Option<String>,
    /// For how many seconds the prompt stood.
    #[serde(default)]
    pub waited: Option<f64>,
    /// The prompt as it stood on the screen, or as the host received it. Raw agent output.
    #[serde(default)]
    pub screen: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hook {
    pub id: String,
    pub event: String,
    pub fired: bool,
    /// None where it did not fire, or was stopped before it ended.
    pub exit: Option<i32>,
    /// Whether it had to fire. None where it may or may not, and on the hooks of a call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expected: Option<bool>,
    /// What the scenario's own script printed. None for a hook that runs none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<Box<HookOutput>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HookOutput {
    pub stdout: String,
    pub stderr: String,
}

/// An expectation that no claim is behind, and that is looser than the scenario's for another launch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoosePin {
    /// None where it is about the agent's start, or the mode that it starts in.
    pub call: Option<String>,
    pub expected: String,
    /// The other launch, and what is expected there.
    pub launch: Open<Launch>,
    pub expected_there: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub name: CheckName,
    pub expected: Value,
    pub seen: Value,
    /// For `after.PATH`, what the scenario wants of the file: `contains` or `lacks` with a text, or `absent`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<Value>,
}

/// One thing that was not as expected. A `known.toml` entry names it by `call`, `check` and `seen`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    /// None where it is about the cell as a whole.
    pub call: Option<String>,
    pub check: CheckName,
    pub expected: Value,
    pub seen: Value,
    pub direction: Direction,
    /// The `known.toml` entry that records it.
    pub known: Option<Note>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    pub note: String,
    pub issue: Option<String>,
}

/// One line of a cell's timeline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Moment {
    /// Seconds since the cell started.
    pub at: f64,
    pub call: Option<String>,
    /// It can quote raw agent output.
    pub text: String,
}

/// Where the parts of one cell are in the temporary file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spooled {
    pub(crate) start: u64,
    pub(crate) length: usize,
}
