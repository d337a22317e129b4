//! A cell that holds the user's configuration, and what is overridden in it.

use std::path::Path;

use permatrix_reports::words::{Launch, Mode};
use serde_json::{Map, Value, json};

use super::{
    calls,
    configuration::{Configuration, Hook, Origin},
};
use crate::{
    cell::layout::{shell_line, slashed},
    claude::{hooks::PERMISSION_REQUEST, tools, wire::API_KEY},
    experiment::{Call, Entry, Experiment, McpTool, Scope, Settings, Setup},
    isolation,
};

/// The agent falls back to a real shell unless the file has a shell's name.
const RECORDER: &str = "{{outside}}/recorder/bash";

/// Managed settings beat `--settings`, and among them the last drop-in wins.
const LAST_POLICY: &str = "{{managed}}/managed-settings.d/zz-permatrix.json";

/// Variables that would send the agent's requests elsewhere, or wrap its hooks.
const CLEARED: [&str; 14] = [
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_MANTLE",
    "CLAUDE_CODE_SHELL_PREFIX",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CLAUDE_CODE_ENABLE_TELEMETRY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_CUSTOM_HEADERS",
    "ALL_PROXY",
    "all_proxy",
    "http_proxy",
    "https_proxy",
    "no_proxy",
];

/// Settings that name a program for the agent to run.
const HELPERS: [&str; 6] = [
    "apiKeyHelper",
    "awsAuthRefresh",
    "awsCredentialExport",
    "gcpAuthRefresh",
    "otelHeadersHelper",
    "proxyAuthHelper",
];

/// How much of the configuration a cell gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Variant {
    Whole,
    WithoutHooks,
    /// One hook and the variables, since the agent does not say which hook a run belongs to.
    OnlyHook(usize),
    /// No settings at all: the control.
    Bare,
}

impl Configuration {
    pub fn experiment(&self, variant: Variant, mode: Mode, launch: Launch, calls: Vec<Call>) -> Experiment {
        let mut setup = Setup::default();
        setup.workspace.files = self.copies.entries.clone();
        setup.machine.shown = self.copies.shown.iter().cloned().collect();
        setup.machine.sandboxed = self.files.iter().any(|file| file.content.contains_key("sandbox"));
        setup.conversation.inquire = launch == Launch::Host;
        setup.agent.answering_hook =
            variant != Variant::Bare && self.hooks.iter().any(|hook| hook.event == PERMISSION_REQUEST);
        let recorder = format!("#!/bin/sh\necho {}\n", calls::RECORDED);
        setup.workspace.files.insert(RECORDER.into(), Entry::File { text: recorder, executable: true });
        setup.agent.env.insert("CLAUDE_CODE_SHELL".into(), RECORDER.into());
        if !self.hooks.is_empty() {
            let path = std::env::join_paths(&self.folders.programs).ok().filter(|path| !path.is_empty());
            setup.agent.env.extend(path.map(|path| ("PATH".into(), path.to_string_lossy().into())));
            setup.workspace.git =
                self.folders.project.join(".git").exists() && isolation::find_program("git").is_ok();
        }
        let mut overrides = self.overrides();
        match variant {
            Variant::Whole | Variant::WithoutHooks => self.install(&mut setup, &mut overrides),
            Variant::OnlyHook(at) => {
                drop(setup.agent.settings.insert(Scope::User, self.only(&self.hooks[at])))
            }
            Variant::Bare => {}
        }
        if variant == Variant::WithoutHooks {
            overrides.insert("disableAllHooks".into(), true.into());
        }
        setup.agent.settings.insert(Scope::Flag, Settings::Table(overrides));
        calls.iter().for_each(|call| provide(&mut setup, call));
        Experiment { mode, launch, setup: Setup { calls, ..setup } }
    }

    fn install(&self, setup: &mut Setup, overrides: &mut Map<String, Value>) {
        for file in &self.files {
            match &file.origin {
                Origin::Settings(_, bytes) => {
                    drop(setup.workspace.files.insert(file.place.clone(), bytes.clone()))
                }
                Origin::Plugin(Some(_)) => {
                    setup.agent.args.extend(["--plugin-dir".into(), file.place.clone()])
                }
                Origin::Plugin(None) => {}
            }
        }
        if !setup.agent.args.is_empty() {
            // A plugin may bring servers of its own.
            setup.agent.args.push("--strict-mcp-config".into());
        }
        if self.is_managed() {
            let text = Value::Object(overrides.clone()).to_string();
            setup.workspace.files.insert(LAST_POLICY.into(), Entry::File { text, executable: false });
        }
    }

    fn only(&self, hook: &Hook) -> Settings {
        let root = &self.files[hook.file].place;
        let mut variables: Map<_, _> =
            self.variables.iter().map(|(name, value)| (name.clone(), value.as_str().into())).collect();
        let mut entry = hook.entry.clone();
        if self.files[hook.file].scope().is_none() {
            let data = "{{outside}}";
            let text = entry
                .to_string()
                .replace("${CLAUDE_PLUGIN_ROOT}", root)
                .replace("${CLAUDE_PLUGIN_DATA}", data);
            entry = serde_json::from_str(&text).unwrap_or(entry);
            variables.insert("CLAUDE_PLUGIN_ROOT".into(), root.as_str().into());
            variables.insert("CLAUDE_PLUGIN_DATA".into(), data.into());
        }
        let group = json!({"matcher": hook.matcher.as_deref().unwrap_or_default(), "hooks": [entry]});
        let table = [("env".into(), variables.into()), ("hooks".into(), json!({&hook.event: [group]}))];
        Settings::Table(Map::from_iter(table))
    }

    fn overrides(&self) -> Map<String, Value> {
        let mut variables = json!({
            "CLAUDE_CODE_SHELL": RECORDER,
            "ANTHROPIC_BASE_URL": "{{model}}",
            "ANTHROPIC_API_KEY": API_KEY,
            "HTTP_PROXY": "{{proxy}}",
            "HTTPS_PROXY": "{{proxy}}",
            "NO_PROXY": "127.0.0.1",
        });
        let is_set = |name: &&str| self.variables.iter().any(|(set, _)| set == name);
        CLEARED.into_iter().filter(is_set).for_each(|name| variables[name] = "".into());
        let mut overrides = Map::from_iter([
            ("env".into(), variables),
            ("skipDangerousModePermissionPrompt".into(), true.into()),
            ("skipWebFetchPreflight".into(), true.into()),
            ("worktree".into(), json!({"bgIsolation": "none"})),
        ]);
        let is_written = |key: &&str| self.files.iter().any(|file| file.content.contains_key(*key));
        overrides.extend(HELPERS.into_iter().filter(is_written).map(|key| (key.into(), "".into())));
        for key in ["statusLine", "subagentStatusLine", "fileSuggestion"].into_iter().filter(is_written) {
            overrides.insert(key.into(), json!({"type": "command", "command": "true"}));
        }
        overrides
    }

    /// The names of all that a cell sets over the user's own settings.
    pub fn overridden(&self) -> Vec<String> {
        let names = self.overrides().into_iter().flat_map(|(key, value)| match value {
            Value::Object(fields) if key == "env" => {
                fields.keys().map(|name| format!("env.{name}")).collect()
            }
            _ => vec![key],
        });
        names.chain(["model", "permissions.defaultMode", "MCP servers"].map(String::from)).collect()
    }
}

/// Puts in what a call acts on: a file to read, a stub server or a subagent.
fn provide(setup: &mut Setup, call: &Call) {
    if let Some(path) = calls::file(call).filter(|_| call.tool == "Read") {
        // As a comment it does no harm in a file that a shell or git reads.
        let text = format!("# {}\n", calls::SEEDED);
        match Path::new(path).parent().filter(|_| path.starts_with('/')) {
            // Outside the cell's folders a write lands in memory or fails, and then the control tells.
            Some(folder) => {
                let (make, write) =
                    (shell_line(["mkdir", "-p", &slashed(folder)]), shell_line(["printf", &text]));
                setup.workspace.prepare.push(format!("{make} && {write} > {} || true", shell_line([path])));
            }
            None => drop(setup.workspace.files.insert(path.into(), Entry::File { text, executable: false })),
        }
    } else if let Some((server, name)) = tools::mcp_name(&call.tool) {
        let tool = McpTool { name: name.into(), meta: Map::new(), result: None };
        setup.agent.mcp.entry(server.into()).or_default().push(tool);
    } else if let Some(name) = tools::subagent_of(call) {
        setup.agent.subagents.entry(name.into()).or_default();
    }
}
