//! What a cell does: everything that a worker needs, and nothing of what is expected.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    time::Duration,
};

use permatrix_reports::words::{Launch, Mode};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// One run of the agent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Experiment {
    pub mode: Mode,
    pub launch: Launch,
    pub setup: Setup,
}

/// A scenario without its expectations. Its strings still hold their placeholders.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    pub needs: Vec<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub prompt: Option<String>,
    pub untrusted: bool,
    pub without_consent: bool,
    pub git: bool,
    pub prepare: Vec<String>,
    pub cwd: Option<String>,
    pub continued: bool,
    pub close_input: bool,
    pub as_root: bool,
    pub features: Map<String, Value>,
    pub review: Option<Review>,
    pub settings: BTreeMap<Scope, Settings>,
    /// Keyed by a path that starts with a placeholder.
    pub files: BTreeMap<String, Entry>,
    pub stand_ins: Vec<String>,
    pub subagents: BTreeMap<String, Subagent>,
    pub mcp: BTreeMap<String, Vec<McpTool>>,
    pub probes: Vec<Probe>,
    pub calls: Vec<Call>,
    /// Files to read when the cell ends.
    pub read_after: Vec<FileSearch>,
    /// Files and folders of the machine that the cell must be able to read, where they are.
    pub shown: Vec<PathBuf>,
    /// The other calls are made only if the first one set its witness.
    pub canary: bool,
    /// Ask the agent what it loaded, and have it report each hook that it runs.
    pub inquire: bool,
    /// The copied files hold a hook that may answer a prompt.
    pub answering_hook: bool,
    /// The copied files may switch the agent's sandbox on.
    pub sandboxed: bool,
}

impl Setup {
    /// The longest that holds, waits and delays can add to a cell's time.
    pub fn pauses(&self) -> Duration {
        let delays: Duration = self.probes.iter().map(|probe| probe.reply.delay).sum();
        let pause =
            |call: &Call| call.hold + delays + call.before.as_ref().map_or(Duration::ZERO, |b| b.wait);
        delays + self.calls.iter().map(pause).sum::<Duration>()
    }

    pub fn witnesses(&self) -> impl Iterator<Item = &Witness> {
        self.calls.iter().flat_map(|call| [Some(&call.witness), call.not_witness.as_ref()]).flatten()
    }
}

/// Where settings are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Scope {
    User,
    Project,
    Local,
    Flag,
    Managed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Settings {
    Table(Map<String, Value>),
    Verbatim(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Entry {
    File {
        text: String,
        executable: bool,
    },
    /// A copy of a file, byte for byte. In Base64, no placeholder is seen in it.
    Bytes {
        base64: String,
        executable: bool,
    },
    Symlink(String),
    Folder,
}

/// How the classifier is asked: with the model's own request, or in one of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Review {
    Server,
    Separate,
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
    None,
}

impl Answer {
    pub fn approves(self) -> bool {
        !matches!(self, Self::Deny | Self::None)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Subagent {
    pub background: bool,
    pub mode: Option<Mode>,
    pub tools: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct McpTool {
    pub name: String,
    pub meta: Map<String, Value>,
    pub result: Option<String>,
}

/// A hook that reports each time it fires.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Probe {
    pub id: String,
    pub event: String,
    pub matcher: Option<String>,
    pub place: Place,
    /// More keys for the hook's entry.
    pub extra: Map<String, Value>,
    pub reply: Reply,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Place {
    Command(Scope),
    Http(Scope),
    /// A callback of the program that hosts the agent.
    Host,
    /// The scenario puts its command line somewhere itself.
    Own,
}

impl Place {
    pub fn scope(self) -> Option<Scope> {
        match self {
            Self::Command(scope) | Self::Http(scope) => Some(scope),
            Self::Host | Self::Own => None,
        }
    }
}

/// What a probe says. The default says nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub stdout: String,
    pub stderr: String,
    pub exit: u8,
    pub status: Option<u16>,
    pub delay: Duration,
}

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
            answer_at_once: false,
            hold: Duration::ZERO,
            classifier: Ruling::Allow,
            searches: BTreeMap::new(),
            read_status: false,
        }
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

/// A file to look at when the cell ends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileSearch {
    pub path: String,
    /// The text to look for in it. None where only its presence matters.
    pub text: Option<String>,
}

/// Changes between two turns.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Before {
    pub settings: BTreeMap<Scope, Settings>,
    pub files: BTreeMap<String, Entry>,
    pub mode: Option<Mode>,
    pub restart: Option<Restart>,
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
