//! The settings of all five scopes, with the rules from the command line.

use std::{collections::BTreeSet, env, fs, io, path::PathBuf};

use serde_json::{Value, json};

use crate::flags::Flags;

const MANAGED: &str = if cfg!(windows) {
    "C:/Program Files/ClaudeCode"
} else if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode"
} else {
    "/etc/claude-code"
};

/// The folder of the user's settings, transcripts and status files.
pub fn folder() -> PathBuf {
    env::var_os("CLAUDE_CONFIG_DIR")
        .map_or_else(|| env::home_dir().unwrap_or_default().join(".claude"), PathBuf::from)
}

pub struct Settings {
    /// Each source's name and content, from the weakest to the strongest.
    sources: Vec<(&'static str, Value)>,
    /// The files that were dropped.
    errors: Vec<Value>,
}

impl Settings {
    /// A file that is not JSON is dropped, unless it is a policy: then the agent does not start.
    pub fn load(flags: &Flags) -> io::Result<Self> {
        let files = [
            ("userSettings", folder().join("settings.json")),
            ("projectSettings", ".claude/settings.json".into()),
            ("localSettings", ".claude/settings.local.json".into()),
        ];
        let is_wanted = |name: &str| {
            flags
                .sources
                .as_ref()
                .is_none_or(|list| list.split(',').any(|source| name == format!("{source}Settings")))
        };
        let mut settings = Self { sources: Vec::new(), errors: Vec::new() };
        for (name, path) in files.into_iter().filter(|(name, _)| is_wanted(name)) {
            let Ok(text) = fs::read_to_string(&path) else { continue };
            match serde_json::from_str(&text) {
                Ok(content) => settings.sources.push((name, content)),
                Err(error) => settings
                    .errors
                    .push(json!({"file": std::path::absolute(path)?, "message": error.to_string()})),
            }
        }
        let flag = flags.settings.iter().map(|value| fs::read_to_string(value).unwrap_or(value.clone()));
        settings.sources.extend(
            flag.flat_map(|text| serde_json::from_str(&text)).map(|settings| ("flagSettings", settings)),
        );
        let drop_ins = fs::read_dir(format!("{MANAGED}/managed-settings.d")).into_iter().flatten().flatten();
        let drop_ins: BTreeSet<_> = drop_ins.map(|entry| entry.path()).collect();
        for path in [format!("{MANAGED}/managed-settings.json").into()].into_iter().chain(drop_ins) {
            let Ok(text) = fs::read_to_string(&path) else { continue };
            let content = serde_json::from_str(&text)
                .map_err(|error| io::Error::other(format!("{}: {error}", path.display())))?;
            settings.sources.push(("policySettings", content));
        }
        settings
            .sources
            .push(("arguments", json!({"permissions": {"allow": flags.allowed, "deny": flags.disallowed}})));
        Ok(settings)
    }

    /// What a host gets when it asks which settings are loaded.
    pub fn describe(&self) -> Value {
        let sources = self.sources.iter().map(|(name, content)| json!({"source": name, "settings": content}));
        let effective = json!({"disableAllHooks": self.value("/disableAllHooks")});
        json!({"sources": Vec::from_iter(sources), "errors": self.errors, "effective": effective})
    }

    /// The list at this JSON pointer, joined over all scopes.
    pub fn list(&self, pointer: &str) -> Vec<&Value> {
        self.sources.iter().filter_map(|(_, scope)| scope.pointer(pointer)?.as_array()).flatten().collect()
    }

    pub fn rules(&self, kind: &str) -> Vec<&str> {
        self.list(&format!("/permissions/{kind}")).into_iter().filter_map(Value::as_str).collect()
    }

    /// The value at this JSON pointer, from the strongest scope that has one.
    pub fn value(&self, pointer: &str) -> Option<&Value> {
        self.sources.iter().rev().find_map(|(_, scope)| scope.pointer(pointer))
    }
}
