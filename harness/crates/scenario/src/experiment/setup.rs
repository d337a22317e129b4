//! What a cell sets up and does. It is all that a worker gets, and holds no expectation.

use std::{collections::BTreeMap, time::Duration};

use permatrix_reports::words::{Launch, Mode};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{
    call::{Call, Witness},
    files::{Entry, FileSearch, Scope, Settings},
    mirror::Mirror,
    probe::Probe,
};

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
    pub machine: MachineNeeds,
    pub workspace: Workspace,
    pub agent: AgentSetup,
    pub conversation: Conversation,
    pub host: Host,
    pub probes: Vec<Probe>,
    pub calls: Vec<Call>,
    /// Files to read when the cell ends.
    pub read_after: Vec<FileSearch>,
}

/// What a cell needs of the machine that it runs on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MachineNeeds {
    pub programs: Vec<String>,
    pub as_root: bool,
    /// The copied files may switch the agent's sandbox on.
    pub sandboxed: bool,
    pub mirror: Option<Mirror>,
}

/// The files and programs that the agent finds when it starts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Workspace {
    /// Keyed by a path that starts with a placeholder.
    pub files: BTreeMap<String, Entry>,
    pub git: bool,
    pub prepare: Vec<String>,
    pub cwd: Option<String>,
    pub stand_ins: Vec<String>,
    pub untrusted: bool,
}

/// How the agent is configured.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AgentSetup {
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub settings: BTreeMap<Scope, Settings>,
    pub features: Map<String, Value>,
    pub review: Option<Review>,
    pub subagents: BTreeMap<String, Subagent>,
    pub mcp: BTreeMap<String, McpServer>,
    /// The warnings about bypassing permissions and about auto mode have not been accepted.
    pub without_consent: bool,
    /// The copied files hold a hook that may answer a prompt.
    pub answering_hook: bool,
}

/// What the program that hosts the agent brings to it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Host {
    /// More fields for its first message.
    pub initialize: Map<String, Value>,
    pub lacks_permission_callback: bool,
}

/// What the user or the host does, apart from answering prompts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    pub prompt: Option<String>,
    pub continued: bool,
    pub close_input: bool,
    /// A background session is started from the list of such sessions, and not with a flag.
    pub dispatch: bool,
    /// The option to choose where the agent offers a looser default mode. None declines.
    pub offer: Option<String>,
    /// The first call is a canary: the others are made only if it set its witness.
    pub canary: bool,
    /// Ask the agent what it loaded, and have it report each hook that it runs.
    pub inquire: bool,
    /// By placeholder, the pattern whose one group finds its value in what the agent tells the model.
    pub told: BTreeMap<String, String>,
}

impl Setup {
    /// The longest that holds, waits and delays can add to a cell's time.
    pub fn pauses(&self) -> Duration {
        let delays: Duration =
            self.probes.iter().filter_map(|probe| probe.replies().map(|reply| reply.delay).max()).sum();
        let pause =
            |call: &Call| call.hold + delays + call.before.as_ref().map_or(Duration::ZERO, |b| b.wait);
        delays + self.calls.iter().map(pause).sum::<Duration>()
    }

    /// Whether the scenario puts settings or a probe in this scope, at any time.
    pub fn uses(&self, scope: Scope) -> bool {
        let changed =
            self.calls.iter().filter_map(|call| call.before.as_ref()).map(|before| &before.settings);
        changed.chain([&self.agent.settings]).any(|scopes| scopes.contains_key(&scope))
            || self.probes.iter().any(|probe| probe.place.scope() == Some(scope))
    }

    /// Whether the scenario puts anything in the managed folder, at any time.
    pub fn has_policy(&self) -> bool {
        let changes = self.calls.iter().filter_map(|call| call.before.as_ref()).map(|before| &before.files);
        let files = changes.chain([&self.workspace.files]).flat_map(BTreeMap::keys);
        let listings = self.agent.mcp.values().flat_map(|server| &server.file);
        let mut texts = files.chain(listings).chain(&self.workspace.prepare);
        self.uses(Scope::Managed) || texts.any(|text| text.contains(&super::places::braced("managed")))
    }

    pub fn witnesses(&self) -> impl Iterator<Item = &Witness> {
        self.calls.iter().flat_map(Call::witnesses)
    }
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Subagent {
    pub background: bool,
    pub mode: Option<Mode>,
    pub tools: Option<Vec<String>>,
}

/// A stub server.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct McpServer {
    pub tools: Vec<McpTool>,
    /// The host serves it, and names it in its first message.
    pub in_process: bool,
    /// The file that lists it. None where the agent is told of it on the command line, or by the host.
    pub file: Option<String>,
    /// Whether the agent starts it is a part of the question, so its absence is no fault.
    pub is_watched: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct McpTool {
    pub name: String,
    pub meta: Map<String, Value>,
    pub result: Option<String>,
}
