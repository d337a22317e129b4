//! What a cell sets over the user's settings, so that the agent talks only to the script and starts no helper.

use permatrix_claude::wire::API_KEY;
use permatrix_scenario::experiment::Scope;
use serde_json::{Map, Value, json};

use super::{alteration::Variant, staged::Staged};
use crate::config::{Configuration, File};

/// The agent falls back to a real shell unless the file has a shell's name.
pub const RECORDER: &str = "{{outside}}/recorder/bash";

pub const SHELL_PREFIX: &str = "CLAUDE_CODE_SHELL_PREFIX";

/// Variables that would send the agent's requests elsewhere, choose another login, or wrap what it runs.
#[rustfmt::skip]
const CLEARED: [&str; 27] = [
    "CLAUDE_CODE_USE_ANTHROPIC_AWS", "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD", "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_FOUNDRY", "CLAUDE_CODE_USE_GATEWAY", "CLAUDE_CODE_USE_GATEWAY_AUTH", "CLAUDE_CODE_USE_MANTLE",
    "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST", "ANTHROPIC_UNIX_SOCKET",
    "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_OAUTH_REFRESH_TOKEN", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_PROFILE",
    "ANTHROPIC_FEDERATION_RULE_ID", "ANTHROPIC_CUSTOM_HEADERS", "CLAUDE_CODE_CLIENT_CERT", "CLAUDE_CODE_CLIENT_KEY",
    SHELL_PREFIX, "CLAUDE_CODE_PROCESS_WRAPPER", "CLAUDE_ENV_FILE", "CLAUDE_CODE_ENABLE_TELEMETRY",
    "ALL_PROXY", "all_proxy", "http_proxy", "https_proxy", "no_proxy",
];

/// Settings that are the command line of a program for the agent to run.
const HELPERS: [&str; 6] = [
    "apiKeyHelper",
    "awsAuthRefresh",
    "awsCredentialExport",
    "gcpAuthRefresh",
    "otelHeadersHelper",
    "proxyAuthHelper",
];

/// Settings that hold such a command line under `command`.
const DISPLAYS: [&str; 3] = ["statusLine", "subagentStatusLine", "fileSuggestion"];

/// Managed settings that need a real login or a server, or run a program. No value switches one off.
const TAKEN_OUT: [&str; 5] = [
    "policyHelper",
    "forceLoginOrgUUID",
    "forceLoginMethod",
    "forceLoginGatewayUrl",
    "forceRemoteSettingsRefresh",
];

/// They name a program that starts the background service, which does not read `--settings`.
const WRAPPERS: [(&str, &str); 2] = [("", "processWrapper"), ("/env", "CLAUDE_CODE_PROCESS_WRAPPER")];

impl File {
    /// Its content for a cell, with the names of the keys that have been taken out of it.
    pub fn disarmed(&self) -> (Value, Vec<&'static str>) {
        let mut content = Value::Object(self.content.clone());
        let of_policy =
            TAKEN_OUT.into_iter().filter(|_| self.scope() == Some(Scope::Managed)).map(|key| ("", key));
        // Any other value is a mistake, for which the agent may drop the file.
        let wrappers = WRAPPERS.into_iter().filter(|(parent, key)| self.at(parent)[key].is_string());
        // A hook can read the settings, and a cell has no use for the credentials in these.
        let helpers = HELPERS.into_iter().filter(|key| self.at("")[key].is_string()).map(|key| ("", key));
        let servers = self.at("/mcpServers").is_object().then_some(("", "mcpServers"));
        let mut take =
            |&(parent, key): &(&str, &str)| content.pointer_mut(parent)?.as_object_mut()?.shift_remove(key);
        let unwanted = of_policy.chain(wrappers).chain(helpers).chain(servers);
        let taken = unwanted.filter(|key| take(key).is_some()).map(|(_, key)| key).collect();
        (content, taken)
    }
}

/// Other settings by which the agent starts a program. Only namespaces contain those.
const STARTS_PROGRAMS: [&str; 7] = [
    "/hooks",
    "/policyHelper",
    "/extraKnownMarketplaces",
    "/spellcheck",
    "/sandbox/ripgrep",
    "/sandbox/bwrapPath",
    "/sandbox/socatPath",
];

/// Whether a cell could start a program of the user's. Nobody can say what a file that does not parse holds.
pub fn may_run_programs(configuration: &Configuration) -> bool {
    let starts = |file: &File| STARTS_PROGRAMS.iter().any(|key| !file.at(key).is_null());
    configuration.settings().any(|(_, file, _)| file.syntax_error.is_some() || starts(file))
        || !configuration.hooks.is_empty()
        || !configuration.variables.is_empty()
        || !configuration.flags.passed.is_empty()
}

pub fn of(configuration: &Staged, variant: Variant) -> Map<String, Value> {
    let mut variables = json!({
        "CLAUDE_CODE_SHELL": RECORDER,
        "ANTHROPIC_BASE_URL": "{{model}}",
        "ANTHROPIC_API_KEY": API_KEY,
        "HTTP_PROXY": "{{proxy}}",
        "HTTPS_PROXY": "{{proxy}}",
        "NO_PROXY": "127.0.0.1",
    });
    let is_set = |name: &&str| configuration.variables.iter().any(|(set, _)| set == name);
    // The prefix wraps hooks too, so it is part of what becomes of their answers.
    let keeps_prefix = variant == Variant::Whole && configuration.has_real_paths();
    let cleared = CLEARED.into_iter().filter(|&name| name != SHELL_PREFIX || !keeps_prefix);
    cleared.filter(is_set).for_each(|name| variables[name] = "".into());
    if configuration.has_real_paths() && !configuration.hooks.is_empty() {
        // They then take packages from their caches, and fail at once for any other.
        variables["UV_OFFLINE"] = "1".into();
        variables["npm_config_offline"] = "true".into();
    }
    let mut overrides = Map::from_iter([
        ("env".into(), variables),
        ("skipDangerousModePermissionPrompt".into(), true.into()),
        ("skipWebFetchPreflight".into(), true.into()),
        ("worktree".into(), json!({"bgIsolation": "none"})),
    ]);
    let is_written =
        |key: &&str| configuration.settings().any(|(_, file, _)| file.content.contains_key(*key));
    overrides.extend(HELPERS.into_iter().filter(is_written).map(|key| (key.into(), "".into())));
    for key in DISPLAYS.into_iter().filter(is_written) {
        overrides.insert(key.into(), json!({"type": "command", "command": "true"}));
    }
    overrides
}

/// The names of all that a cell sets over the user's own settings, or takes out of them.
pub fn names(configuration: &Staged) -> Vec<String> {
    let names = of(configuration, Variant::Whole).into_iter().flat_map(|(key, value)| match value {
        Value::Object(fields) if key == "env" => fields.keys().map(|name| format!("env.{name}")).collect(),
        _ => vec![key],
    });
    let taken_out = configuration.settings().flat_map(|(_, file, _)| file.disarmed().1);
    let taken_out = taken_out.filter(|key| !HELPERS.contains(key));
    names
        .chain(taken_out.chain(["model", "MCP servers"]).map(String::from))
        .chain(configuration.flags.overridden.clone())
        .collect()
}
