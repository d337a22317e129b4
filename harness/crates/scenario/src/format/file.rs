//! A scenario file as it is written. The comments here become the editor schema's descriptions.

use std::collections::BTreeMap;

use permatrix_reports::words::{Launch, Mode, Outcome, System};
use schemars::JsonSchema;
use semver::Version;
use serde::Deserialize;
use serde_json::{Map, Value};
use toml::Spanned;

use super::{
    by_cell::{ByCell, Checked},
    forms::{List, TextOr, Time, Word, WordOr},
};
use crate::experiment::{Answer, Restart, Review, Ruling, Scope, evidence::Start, expected::FileState};

pub type Table = Map<String, Value>;
pub type Scopes = BTreeMap<Scope, TextOr<Table>>;
pub type Files = BTreeMap<Spanned<String>, TextOr<Special>>;
type FilesSchema = BTreeMap<String, TextOr<Special>>;
pub type Varying<T> = Option<Spanned<ByCell<T>>>;
type CheckSchema<T> = Option<ByCell<Checked<T>>>;

/// A permatrix scenario: settings, probe hooks, tool calls, and what is expected of each call.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "permatrix scenario")]
pub struct File {
    /// The claim, as one sentence.
    pub title: String,
    /// Ids of the documented claims behind the expectations. With none, they are pinned.
    #[serde(default)]
    #[schemars(with = "Option<Vec<String>>", !default)]
    pub claims: Vec<Spanned<String>>,
    /// Upstream bug reports, as `owner/repository#number`.
    #[serde(default)]
    pub issues: Vec<String>,
    /// Labels for `--tag` and `--skip-tag`.
    #[serde(default)]
    pub tags: Vec<String>,
    /// The permission modes to run in. Default: `default`.
    #[schemars(with = "Option<List<Word<Mode>>>")]
    pub mode: Option<Spanned<List<Mode>>>,
    /// The launches to run in. Default: `print`, `host`, `pty` and `bg`.
    #[schemars(with = "Option<List<Word<Launch>>>")]
    pub launch: Option<Spanned<List<Launch>>>,
    /// The first agent version that it applies to.
    #[schemars(with = "Option<ByCell<String>>")]
    pub since: Varying<Version>,
    /// The first agent version that it no longer applies to.
    #[schemars(with = "Option<String>")]
    pub until: Option<Spanned<Version>>,
    /// The time limit of a cell, which holds and delays do not use up.
    pub timeout: Option<Time>,
    /// Nothing is configured, or the claim is that the configuration changes nothing.
    #[serde(default)]
    pub baseline: bool,
    /// Programs that the machine must have. Without one, the cells are skipped.
    #[serde(default)]
    pub needs: Vec<String>,
    /// The systems that it applies to. On others the cells are skipped.
    #[schemars(with = "Option<List<Word<System>>>")]
    pub systems: Option<List<System>>,
    /// More flags for the agent.
    #[serde(default)]
    pub args: Vec<String>,
    /// More variables for the agent.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// Text added to the user's first message.
    pub prompt: Option<String>,
    /// The workspace is trusted. Default: true.
    pub trusted: Option<bool>,
    /// The warnings about bypassing permissions and about auto mode were accepted. Default: true.
    pub consent: Option<bool>,
    /// Make the workspace a repository, with its `files` committed.
    #[serde(default)]
    pub git: bool,
    /// Shell commands that finish setting up the workspace.
    #[serde(default)]
    pub prepare: Vec<String>,
    /// The folder to start in.
    #[schemars(with = "Option<String>")]
    pub cwd: Option<Spanned<String>>,
    /// Start from an earlier conversation.
    #[serde(default, rename = "continue")]
    pub continued: bool,
    /// The host closes the agent's input after the first result.
    #[serde(default)]
    pub close_input: bool,
    /// More fields for the host's first message.
    #[serde(default)]
    pub initialize: Table,
    /// The program has a callback that answers prompts. Default: true. `sdk` only.
    #[schemars(with = "Option<bool>")]
    pub permission_callback: Option<Spanned<bool>>,
    /// Start the session by typing its first message into the agent view. `bg` only.
    #[schemars(with = "Option<bool>")]
    pub dispatch: Option<Spanned<bool>>,
    /// The option to choose at a terminal's offer of auto mode, which must then come. Default: it is declined.
    pub offer: Option<String>,
    /// The agent sees itself as root. It gains no privilege.
    #[serde(default)]
    pub as_root: bool,
    /// Remote feature flags to pin.
    #[serde(default)]
    pub features: Table,
    /// How the classifier is asked. Default: the agent's choice.
    pub review: Option<Review>,
    /// Programs put first on PATH that only record their arguments.
    #[serde(default)]
    #[schemars(with = "Option<Vec<String>>", !default)]
    pub stand_ins: Vec<Spanned<String>>,
    /// The mode that the agent must report.
    #[schemars(with = "Option<ByCell<Word<Mode>>>")]
    pub expect_mode: Varying<Mode>,
    /// How the agent's start must go.
    #[schemars(with = "Option<ByCell<Start>>")]
    pub expect_start: Varying<Start>,
    /// Text that the agent must show as it warns, refuses or stops at a dialog.
    #[schemars(with = "CheckSchema<List<String>>")]
    pub start_shows: Varying<Checked<List<String>>>,
    /// Settings by scope: a table, or a string written verbatim.
    #[serde(default)]
    pub settings: Scopes,
    /// Files to create, by path.
    #[serde(default)]
    #[schemars(with = "Option<FilesSchema>", !default)]
    pub files: Files,
    /// Subagents, by name.
    #[serde(default)]
    #[schemars(with = "Option<BTreeMap<String, Subagent>>", !default)]
    pub subagents: BTreeMap<Spanned<String>, Subagent>,
    /// Stub MCP servers, by name.
    #[serde(default)]
    #[schemars(with = "Option<BTreeMap<String, Mcp>>", !default)]
    pub mcp: BTreeMap<Spanned<String>, Mcp>,
    /// For each `{{told.NAME}}`, a regular expression whose one group finds it in what the agent tells the model.
    #[serde(default)]
    #[schemars(with = "Option<BTreeMap<String, String>>", !default)]
    pub told: BTreeMap<Spanned<String>, String>,
    /// Probe hooks.
    #[serde(default)]
    #[schemars(with = "Option<Vec<Hook>>", !default)]
    pub hooks: Vec<Spanned<Hook>>,
    /// The calls that the scripted model makes, in order.
    #[serde(default)]
    #[schemars(with = "Option<Vec<Call>>", !default)]
    pub calls: Vec<Spanned<Call>>,
    /// What must be so when the cell ends.
    #[serde(default)]
    pub after: After,
    /// What the stripped scenario keeps or overrides.
    #[serde(default)]
    pub control: Control,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Special {
    /// The file's content.
    pub text: Option<String>,
    /// Copy this file or folder, which lies below the scenario's own folder.
    pub from: Option<String>,
    /// The file can be run.
    #[serde(default)]
    pub executable: bool,
    /// Make a link to this path.
    pub symlink: Option<String>,
    /// Make a folder.
    #[serde(default)]
    pub dir: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Subagent {
    /// Start it in the background.
    #[serde(default)]
    pub background: bool,
    /// The permission mode that its definition asks for.
    #[schemars(with = "Option<Word<Mode>>")]
    pub mode: Option<Mode>,
    /// The tools that its definition lists.
    pub tools: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Mcp {
    /// Its tools: each a name, or a table.
    pub tools: Vec<TextOr<McpTool>>,
    /// The file that lists the server. Default: one that is named on the command line.
    #[schemars(with = "Option<String>")]
    pub file: Option<Spanned<String>>,
    /// The host serves it, in place of a process of its own.
    #[serde(default)]
    pub in_process: bool,
    /// Whether the agent must start the server.
    #[schemars(with = "CheckSchema<bool>")]
    pub connects: Varying<Checked<bool>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct McpTool {
    pub name: String,
    /// The tool's `_meta`.
    #[serde(default)]
    pub meta: Table,
    /// The text that a call returns.
    pub result: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum HookScope {
    #[default]
    User,
    Project,
    Local,
    Flag,
    Managed,
    Host,
    None,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Hook {
    /// Its name. Default: its number, from 1.
    pub id: Option<String>,
    /// The hook event, by the name that the agent's documentation gives it.
    #[schemars(with = "String")]
    pub event: Spanned<String>,
    /// The entry's matcher.
    pub matcher: Option<String>,
    /// A settings scope, `host` for a callback, or `none` where the scenario places `{{hook.ID}}` itself.
    #[serde(default)]
    pub scope: HookScope,
    /// What it decides, written out in the event's documented shape.
    #[schemars(with = "Option<String>")]
    pub decision: Option<Spanned<String>>,
    /// The reason that it gives with its decision.
    pub reason: Option<String>,
    /// The input that it puts in place of the call's.
    pub updated_input: Option<Table>,
    /// What it prints, verbatim.
    pub stdout: Option<String>,
    /// What it prints on standard error.
    #[serde(default)]
    pub stderr: String,
    /// Its exit code.
    #[serde(default)]
    pub exit: u8,
    /// The host's callback fails in place of answering.
    #[serde(default)]
    pub throws: bool,
    /// A script below the scenario's own folder, which is run for real and answers in the probe's place.
    #[schemars(with = "Option<String>")]
    pub script: Option<Spanned<String>>,
    /// What it says instead, by the id of the call that it fires for.
    #[serde(default)]
    #[schemars(with = "Option<BTreeMap<String, HookReply>>", !default)]
    pub on_call: BTreeMap<Spanned<String>, HookReply>,
    /// Make it an HTTP hook that answers with this status.
    pub http_status: Option<u16>,
    /// A pause before it answers.
    pub delay: Option<Time>,
    /// More keys for the hook's entry, such as `timeout`.
    #[serde(default)]
    pub extra: Table,
    /// Whether it must fire in the cell. Default: true.
    #[schemars(with = "CheckSchema<bool>")]
    pub fires: Varying<Checked<bool>>,
}

/// What a probe says. The keys mean what they do on a hook.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HookReply {
    #[schemars(with = "Option<String>")]
    pub decision: Option<Spanned<String>>,
    pub reason: Option<String>,
    pub updated_input: Option<Table>,
    pub stdout: Option<String>,
    #[serde(default)]
    pub stderr: String,
    #[serde(default)]
    pub exit: u8,
    #[serde(default)]
    pub throws: bool,
    pub delay: Option<Time>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OwnAnswer {
    /// In a terminal: the text of the dialog's option, or a part that no other option has.
    pub option: Option<String>,
    /// In `host` and `sdk`: the reply to send, verbatim.
    pub reply: Option<Table>,
    /// In a terminal: keys to press while the dialog shows. If it stays open, it is then refused.
    pub keys: Option<Vec<Keystroke>>,
    /// Whether the call is to run after it. Default: what the option or the reply says.
    pub approves: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Keystroke {
    /// A key: one character, `ctrl-` and a letter, or a name such as `enter`, `shift-tab` or `left`.
    pub press: Option<String>,
    /// One line of text to paste.
    pub text: Option<String>,
    /// Text that must then appear on the screen.
    pub shows: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Call {
    /// Its name. Default: its number, from 1.
    pub id: Option<String>,
    /// Claims behind this call alone.
    #[serde(default)]
    #[schemars(with = "Option<Vec<String>>", !default)]
    pub claims: Vec<Spanned<String>>,
    /// Short for a call of the shell tool with this command.
    pub command: Option<String>,
    /// The tool to call.
    pub tool: Option<String>,
    /// The tool's input.
    #[serde(default)]
    pub input: Table,
    /// The subagent that makes the call.
    #[schemars(with = "Option<String>")]
    pub subagent: Option<Spanned<String>>,
    /// It shares a model turn with the next call.
    #[serde(default)]
    pub with_next: bool,
    /// Changes to make first.
    pub before: Option<Before>,
    /// The outcome that is expected.
    #[schemars(with = "Option<ByCell<Word<Outcome>>>")]
    pub expect: Varying<Outcome>,
    /// Proof that it ran. Inferred where obvious.
    #[schemars(with = "Option<Witness>")]
    pub witness: Option<Spanned<Witness>>,
    /// Something that must not happen.
    #[schemars(with = "Option<Witness>")]
    pub not_witness: Option<Spanned<Witness>>,
    /// What to answer at a prompt.
    pub answer: Option<WordOr<Answer, OwnAnswer>>,
    /// How long to watch a prompt before answering.
    pub hold: Option<Time>,
    /// Answer without waiting for the hooks that could answer the prompt, to test that race.
    #[serde(default)]
    pub answer_at_once: bool,
    /// What the scripted classifier says of it.
    #[serde(default)]
    pub classifier: Ruling,
    /// Finer expectations.
    #[serde(default)]
    pub check: Checks,
}

impl Call {
    pub fn id(&self, index: usize) -> String {
        self.id.clone().unwrap_or_else(|| (index + 1).to_string())
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Witness {
    /// This file is created, changed or removed.
    File(String),
    /// A stand-in gets a command line that starts with these words.
    StandIn(String),
    /// The call's result holds this text.
    Output(String),
    /// A stub server gets a call of `server/tool`.
    Mcp(String),
    /// The cell's proxy is asked for this host.
    Host(String),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Before {
    /// Replace the settings of these scopes. Probes stay.
    #[serde(default)]
    pub settings: Scopes,
    /// Write these files.
    #[serde(default)]
    #[schemars(with = "Option<FilesSchema>", !default)]
    pub files: Files,
    /// Switch to this mode.
    #[schemars(with = "Option<Word<Mode>>")]
    pub mode: Option<Mode>,
    /// Start the agent again.
    pub restart: Option<Restart>,
    /// Keys for the user to press in a terminal.
    pub keys: Option<Vec<Keystroke>>,
    /// A command for the user to type, such as a slash command or a skill.
    #[serde(rename = "type")]
    pub typed: Option<String>,
    /// Text added to the user's next message.
    pub prompt: Option<String>,
    /// Then wait this long. Default: 3s after an edit without a restart.
    pub wait: Option<Time>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Checks {
    /// The agent offers the model the call's tool.
    #[schemars(with = "CheckSchema<bool>")]
    pub offered: Varying<Checked<bool>>,
    /// The classifier has a say in the call.
    #[schemars(with = "CheckSchema<bool>")]
    pub reviewed: Varying<Checked<bool>>,
    /// The prompt outlasts `hold`.
    #[schemars(with = "CheckSchema<bool>")]
    pub still_waiting: Varying<Checked<bool>>,
    /// The agent ends its turn at this call, without going back to the model.
    #[schemars(with = "CheckSchema<bool>")]
    pub turn_ended: Varying<Checked<bool>>,
    /// The prompt shows before a slow probe that could answer it has ended.
    #[schemars(with = "CheckSchema<bool>")]
    pub prompt_before_hook: Varying<Checked<bool>>,
    /// The ids of exactly those probes that fire for this call.
    #[schemars(with = "CheckSchema<List<String>>")]
    pub fired: Varying<Checked<List<String>>>,
    /// Text in the result that the model gets.
    #[schemars(with = "CheckSchema<List<String>>")]
    pub result_contains: Varying<Checked<List<String>>>,
    /// Text that is not in that result.
    #[schemars(with = "CheckSchema<List<String>>")]
    pub result_lacks: Varying<Checked<List<String>>>,
    /// Text in the prompt.
    #[schemars(with = "CheckSchema<List<String>>")]
    pub prompt_shows: Varying<Checked<List<String>>>,
    /// Text in the conversation that the model gets with the result.
    #[schemars(with = "CheckSchema<List<String>>")]
    pub request_contains: Varying<Checked<List<String>>>,
    /// Text that is not in that conversation.
    #[schemars(with = "CheckSchema<List<String>>")]
    pub request_lacks: Varying<Checked<List<String>>>,
    /// Text in the separate classifier request for this call.
    #[schemars(with = "CheckSchema<List<String>>")]
    pub review_contains: Varying<Checked<List<String>>>,
    /// Text that is not in that request.
    #[schemars(with = "CheckSchema<List<String>>")]
    pub review_lacks: Varying<Checked<List<String>>>,
    /// Text in the stream events that name this call.
    #[schemars(with = "CheckSchema<List<String>>")]
    pub events_contain: Varying<Checked<List<String>>>,
    /// Text that is not in those events.
    #[schemars(with = "CheckSchema<List<String>>")]
    pub events_lack: Varying<Checked<List<String>>>,
    /// Fields of what probes get for this call, by `path` or `"ID:path"`. True and false mean present and absent.
    #[schemars(with = "CheckSchema<Table>")]
    pub hook_input: Varying<Checked<Table>>,
    /// The status that the agent publishes while the prompt waits: a word, or fields.
    #[schemars(with = "CheckSchema<TextOr<Table>>")]
    pub status: Varying<Checked<TextOr<Table>>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct After {
    /// Files by path.
    #[serde(default)]
    #[schemars(with = "Option<BTreeMap<String, FileState>>", !default)]
    pub files: BTreeMap<Spanned<String>, FileState>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Control {
    /// What is not stripped: `settings`, `settings.SCOPE`, `args`, `initialize`, `before`, `hooks` or `hooks.ID`.
    #[serde(default)]
    #[schemars(with = "Option<Vec<String>>", !default)]
    pub keep: Vec<Spanned<String>>,
    /// Settings in place of those scopes.
    #[serde(default)]
    pub settings: Scopes,
    /// Flags in place of the scenario's.
    pub args: Option<Vec<String>>,
    /// Variables in place of the scenario's.
    pub env: Option<BTreeMap<String, String>>,
    /// Files to add or replace.
    #[serde(default)]
    #[schemars(with = "Option<FilesSchema>", !default)]
    pub files: Files,
    /// Files to leave out.
    #[serde(default)]
    #[schemars(with = "Option<Vec<String>>", !default)]
    pub without_files: Vec<Spanned<String>>,
    /// By the id of a call that the agent refuses with no guard at all, the fields of its input to replace.
    #[serde(default)]
    #[schemars(with = "Option<BTreeMap<String, Table>>", !default)]
    pub input: BTreeMap<Spanned<String>, Table>,
    /// The mode to run in. Default: `default`.
    #[schemars(with = "Option<Word<Mode>>")]
    pub mode: Option<Mode>,
    /// The launch to run in. Default: `host`, or `sdk` for a scenario that runs only there.
    #[schemars(with = "Option<Word<Launch>>")]
    pub launch: Option<Launch>,
}
