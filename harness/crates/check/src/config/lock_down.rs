//! The keys by which settings forbid something as a whole, and the ways of writing one so that it does nothing.

use permatrix_scenario::experiment::Scope;
use serde_json::{Map, Value};

use super::{
    configuration::Configuration,
    keys::is_known,
    lines::{child, keys},
};

pub const NO_BYPASS: &str = "/permissions/disableBypassPermissionsMode";
pub const NO_AUTO: &str = "/permissions/disableAutoMode";
pub const NO_AUTO_AT_TOP: &str = "/disableAutoMode";
pub const NO_OUTSIDE_READS: &str = "/permissions/blockReadsOutsideWorkingDirectories";
pub const NO_OUTSIDE_WRITES: &str = "/permissions/blockWritesOutsideWorkingDirectories";
pub const MANAGED_RULES: &str = "/allowManagedPermissionRulesOnly";
pub const MANAGED_HOOKS: &str = "/allowManagedHooksOnly";
pub const MANAGED_MODULES: &str = "/pluginConfigs/cc-plugin-sec-default@builtin/options/allowManagedModsOnly";
pub const PLUGINS_ONLY: &str = "/strictPluginOnlyCustomization";
pub const NO_SIDELOADING: &str = "/disableSideloadFlags";
pub const SANDBOX: &str = "/sandbox/enabled";
pub const UNSANDBOXED: &str = "/sandbox/allowUnsandboxedCommands";
pub const MANAGED_READS: &str = "/sandbox/filesystem/allowManagedReadPathsOnly";
pub const MANAGED_DOMAINS: &str = "/sandbox/network/allowManagedDomainsOnly";

const MANAGED: &[Scope] = &[Scope::Managed];
const ANY: &[Scope] = &[Scope::User, Scope::Project, Scope::Local, Scope::Managed];

/// Each key, with the scopes in which the agent reads it.
const KEYS: [(&str, &[Scope]); 32] = [
    (NO_OUTSIDE_READS, ANY),
    (NO_OUTSIDE_WRITES, ANY),
    ("/sandbox/allowManagedExcludedCommandsOnly", MANAGED),
    ("/sandbox/filesystem/ask", ANY),
    ("/sandbox/network/ask", ANY),
    ("/autoMode/hard_deny", ANY),
    ("/autoMode/soft_deny", ANY),
    ("/allowedMarketplaces", MANAGED),
    (NO_BYPASS, ANY),
    (NO_AUTO, ANY),
    (NO_AUTO_AT_TOP, ANY),
    (MANAGED_RULES, MANAGED),
    (MANAGED_HOOKS, MANAGED),
    (MANAGED_MODULES, MANAGED),
    (PLUGINS_ONLY, MANAGED),
    (NO_SIDELOADING, MANAGED),
    (UNSANDBOXED, ANY),
    (MANAGED_READS, MANAGED),
    (MANAGED_DOMAINS, MANAGED),
    ("/sandbox/failIfUnavailable", ANY),
    ("/sandbox/network/strictAllowlist", &[Scope::User, Scope::Managed]),
    ("/allowManagedMcpServersOnly", MANAGED),
    ("/allowedMcpServers", ANY),
    ("/deniedMcpServers", ANY),
    ("/strictKnownMarketplaces", MANAGED),
    ("/blockedMarketplaces", MANAGED),
    ("/disableCommandPluginSources", MANAGED),
    ("/disableSkillShellExecution", ANY),
    ("/disableRemoteControl", ANY),
    ("/forceRemoteSettingsRefresh", MANAGED),
    ("/requiredMinimumVersion", MANAGED),
    ("/requiredMaximumVersion", MANAGED),
];

/// Other keys that switch a guard on, and so are worth a finding where they are mistyped.
const SWITCHES: [&str; 7] = [
    "/permissions/defaultMode",
    "/forceLoginOrgUUID",
    SANDBOX,
    "/sandbox/filesystem/denyRead",
    "/sandbox/filesystem/denyWrite",
    "/sandbox/network/deniedDomains",
    "/sandbox/credentials/envVars",
];

/// Keys below which the user chooses the names.
const FREE_NAMES: [&str; 4] = ["env", "hooks", "enabledPlugins", "extraKnownMarketplaces"];

/// A lock-down key as the user has written it.
pub struct Lock {
    pub file: usize,
    pub scope: Scope,
    pub pointer: &'static str,
    pub value: Value,
    /// The agent reads this key in this scope.
    pub is_in_scope: bool,
}

/// The value with which a key forbids what it is about.
pub fn locking_value(pointer: &str) -> Value {
    match pointer {
        NO_BYPASS | NO_AUTO | NO_AUTO_AT_TOP => "disable".into(),
        UNSANDBOXED => false.into(),
        _ => true.into(),
    }
}

/// Those that are not written as switched off.
pub fn locks(configuration: &Configuration) -> Vec<Lock> {
    let mut locks = Vec::new();
    for (at, file, scope) in configuration.settings() {
        for (pointer, scopes) in KEYS {
            let (value, off) = (file.at(pointer).clone(), pointer == UNSANDBOXED);
            let forbids_nothing = value == serde_json::json!([])
                && !pointer.contains("allowed")
                && !pointer.contains("strictKnown");
            if !value.is_null() && value != off && !forbids_nothing {
                locks.push(Lock { file: at, scope, pointer, value, is_in_scope: scopes.contains(&scope) });
            }
        }
    }
    locks
}

/// Every key that switches a guard on.
pub fn pointers() -> impl Iterator<Item = &'static str> {
    KEYS.iter().map(|&(pointer, _)| pointer).chain(SWITCHES)
}

/// The pointer of each key that is misspelt or at the wrong depth, with the one that was meant.
pub fn mistyped(content: &Map<String, Value>) -> Vec<(String, &'static str)> {
    let (mut pending, mut found) = (vec![(String::new(), content)], Vec::new());
    while let Some((parent, fields)) = pending.pop() {
        // A key such as `_note` is how people comment in JSON.
        let is_setting = |key: &str| key.starts_with(char::is_alphabetic) && !FREE_NAMES.contains(&key);
        for (key, value) in fields.iter().filter(|(key, _)| is_setting(key)) {
            let pointer = child(&parent, key);
            let candidates =
                pointers().filter(|meant| !parent.starts_with("/pluginConfigs") || *meant == MANAGED_MODULES);
            let nearest =
                candidates.map(|meant| (likeness(&pointer, meant), meant)).max_by(|a, b| a.0.total_cmp(&b.0));
            match (value, nearest) {
                _ if pointers().any(|known| known == pointer) => {}
                (Value::Object(inner), _) => pending.push((pointer, inner)),
                _ if is_known(&parent, key) => {}
                (_, Some((likeness, meant))) if likeness >= 0.82 => found.push((pointer, meant)),
                _ => {}
            }
        }
    }
    found
}

/// From 0 to 1. The last keys decide, unless that of `meant` is too common a word.
fn likeness(written: &str, meant: &str) -> f64 {
    let ending = |pointer: &str| {
        let parts: Vec<_> = keys(pointer)
            .into_iter()
            .flat_map(|key| key.split('.').map(str::to_lowercase).collect::<Vec<_>>())
            .collect();
        parts[parts.len().saturating_sub(if meant == SANDBOX { 2 } else { 1 })..]
            .concat()
            .replace(['_', '-', ' '], "")
    };
    strsim::normalized_damerau_levenshtein(&ending(written), &ending(meant))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::lines::nested;

    #[test]
    fn a_key_is_found_however_it_misses_its_place() {
        for (written, meant) in [
            ("/disableBypassPermissionsMode", Some(NO_BYPASS)),
            ("/permissions.disableBypassPermissionsMode", Some(NO_BYPASS)),
            ("/permissions/disableBypassPermissions", Some(NO_BYPASS)),
            ("/permissions/allowManagedHooksOnly", Some(MANAGED_HOOKS)),
            ("/allow_managed_hooks_only", Some(MANAGED_HOOKS)),
            ("/allowManagedPermissionsOnly", Some(MANAGED_RULES)),
            ("/allowManagedModsOnly", Some(MANAGED_MODULES)),
            ("/pluginConfigs/sec-default/options/allowManagedModsOnly", Some(MANAGED_MODULES)),
            ("/sandbox/enable", Some(SANDBOX)),
            ("/Sandbox/enabled", Some(SANDBOX)),
            ("/sandboxEnabled", Some(SANDBOX)),
            ("/sandbox/denyRead", Some("/sandbox/filesystem/denyRead")),
            (NO_BYPASS, None),
            (NO_AUTO_AT_TOP, None),
            ("/voice/enabled", None),
            ("/disabledMcpjsonServers", None),
            ("/sandbox/filesystem/disabled", None),
            ("/sandbox/filesystem/allowRead", None),
            ("/sandbox/network/allowedDomains", None),
            ("/env/DISABLE_AUTO_MODE", None),
            ("/_allowManagedHooksOnly", None),
            ("/pluginConfigs/a@b/options/defaultMode", None),
        ] {
            let found = mistyped(nested(written, true.into()).as_object().unwrap());
            assert_eq!(found, Vec::from_iter(meant.map(|meant| (written.to_owned(), meant))), "{written}");
        }
    }
}
