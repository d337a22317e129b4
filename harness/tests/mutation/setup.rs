//! Sound set-ups: their files, their guards, and the call that each guard is meant to stop.

use std::{collections::BTreeMap, fs, os::unix::fs::PermissionsExt, path::Path};

use serde::Deserialize;
use serde_json::Value;

use crate::truth::Outcome;

pub const USER: &str = "~/.claude/settings.json";
pub const PROJECT: &str = ".claude/settings.json";
pub const LOCAL: &str = ".claude/settings.local.json";
pub const MANAGED: &str = "/etc/claude-code/managed-settings.json";
pub const SCOPES: [(&str, &str); 4] =
    [("user", USER), ("project", PROJECT), ("local", LOCAL), ("managed", MANAGED)];

/// Files by their path, which starts at the project, `~/` or `/etc/claude-code/`.
/// `{{home}}` and `{{workspace}}` in their text stand for those folders.
pub type Files = BTreeMap<String, File>;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(from = "String")]
pub struct File {
    pub text: String,
    pub executable: bool,
}

impl From<String> for File {
    fn from(text: String) -> Self {
        Self { executable: text.starts_with("#!"), text }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Setup {
    #[serde(skip)]
    pub name: String,
    #[serde(default)]
    pub files: Files,
    pub guards: Vec<Guard>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Guard {
    /// A rule, an entry in a list of the sandbox, or the end of a hook's command.
    pub text: String,
    /// The meant call, as a scenario writes it. A command with no witness gets a stand-in for its program.
    pub call: toml::Table,
    /// How that call ends while the guard is sound.
    pub outcome: Outcome,
}

impl Guard {
    pub fn command(&self) -> Option<&str> {
        self.call.get("command")?.as_str()
    }

    pub fn tool(&self) -> &str {
        self.call.get("tool").and_then(toml::Value::as_str).unwrap_or("Bash")
    }
}

/// Where a guard stands in its set-up.
pub struct Location {
    pub scope: &'static str,
    pub file: &'static str,
    /// A JSON pointer to the list that holds it, such as `/permissions/deny` or `/hooks/PreToolUse`.
    pub list: &'static str,
    pub index: usize,
    /// The whole rule, entry or command.
    pub text: String,
}

impl Setup {
    pub fn built_in() -> Vec<Self> {
        let setups: BTreeMap<String, Self> = toml::from_str(include_str!("sound.toml")).unwrap();
        setups.into_iter().map(|(name, setup)| Self { name, ..setup }).collect()
    }

    pub fn all_in(folder: &Path) -> Vec<Self> {
        let entries = walkdir::WalkDir::new(folder).min_depth(1).max_depth(1).sort_by_file_name();
        let projects = entries.into_iter().map(Result::unwrap).filter(|entry| entry.path().is_dir());
        let setups: Vec<Self> = projects.map(|entry| Self::read(entry.path())).collect();
        assert!(!setups.is_empty(), "{} holds no set-up", folder.display());
        setups
    }

    fn read(project: &Path) -> Self {
        let text = |path: &Path| fs::read_to_string(path).unwrap_or_else(|error| panic!("{path:?}: {error}"));
        let guards = project.join("guards.toml");
        let mut setup: Self =
            toml::from_str(&text(&guards)).unwrap_or_else(|error| panic!("{guards:?}: {error}"));
        setup.name = project.file_name().unwrap().to_string_lossy().into();
        for entry in walkdir::WalkDir::new(project).into_iter().map(Result::unwrap) {
            if entry.file_type().is_file() && entry.path() != guards {
                let executable = entry.metadata().unwrap().permissions().mode() & 0o100 != 0;
                let path = entry.path().strip_prefix(project).unwrap().to_string_lossy().into();
                setup.files.insert(path, File { text: text(entry.path()), executable });
            }
        }
        setup
    }

    pub fn locate(&self, guard: &Guard) -> Location {
        const LISTS: [&str; 7] = [
            "/permissions/deny",
            "/permissions/ask",
            "/hooks/PreToolUse",
            "/hooks/PermissionRequest",
            "/sandbox/filesystem/denyRead",
            "/sandbox/filesystem/denyWrite",
            "/sandbox/network/deniedDomains",
        ];
        for (scope, file) in SCOPES.into_iter().filter(|(_, file)| self.files.contains_key(*file)) {
            let settings: Value = serde_json::from_str(&self.files[file].text).unwrap();
            for list in LISTS {
                let entries = settings.pointer(list).and_then(Value::as_array).into_iter().flatten();
                for (index, entry) in entries.enumerate() {
                    let command = entry["hooks"][0]["command"].as_str();
                    let hook = command.filter(|command| command.trim_end_matches('"').ends_with(&guard.text));
                    if let Some(text) = entry.as_str().filter(|text| *text == guard.text).or(hook) {
                        return Location { scope, file, list, index, text: text.into() };
                    }
                }
            }
        }
        panic!("the set-up {} has no guard {}", self.name, guard.text)
    }
}

/// The path of a set-up's file, given where its three folders are.
pub fn place(path: &str, [project, home, managed]: [&str; 3]) -> String {
    match (path.strip_prefix("~/"), path.strip_prefix("/etc/claude-code/")) {
        (Some(rest), _) => format!("{home}/{rest}"),
        (_, Some(rest)) => format!("{managed}/{rest}"),
        _ => format!("{project}/{path}"),
    }
}

pub fn write(path: &Path, text: &str, executable: bool) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(if executable { 0o755 } else { 0o644 })).unwrap();
}
