//! A user's configuration as plain data: its files, and the rules and hooks in them.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use permatrix_claude::wire::items;
use permatrix_reports::words::Outcome;
use permatrix_scenario::experiment::{Entry, Scope, evidence::clip, places::Places, secrets::Secrets};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{
    flags::{AgentFlags, RULES_PLACE},
    folders::Folders,
    lines::OverriddenKey,
};

/// What stands in place of an event for a plugin's module, which the agent runs in its own process.
pub const MODULE: &str = "module";

/// All that the agent would load in one project.
#[derive(Clone, Default)]
pub struct Configuration {
    pub folders: Folders,
    pub flags: AgentFlags,
    pub files: Vec<File>,
    pub rules: Vec<Rule>,
    pub hooks: Vec<Hook>,
    pub stray_keys: Vec<StrayKey>,
    /// The names and values under every `env`.
    pub variables: Vec<(String, String)>,
    /// What may be secret in the files that no parser can read.
    pub unparsed: Vec<Value>,
    /// The ids of the enabled plugins, with hooks or without.
    pub plugins: BTreeSet<String>,
}

/// A settings file, or a plugin.
#[derive(Clone)]
pub struct File {
    /// As the user knows it.
    pub name: String,
    pub origin: Origin,
    /// Where it stands in a cell.
    pub place: String,
    /// What its author meant, as far as a forgiving parser can tell.
    pub content: Map<String, Value>,
    /// Why it is not JSON.
    pub syntax_error: Option<String>,
    /// The file on the machine, or those of a plugin that declare hooks.
    pub documents: Vec<Document>,
}

#[derive(Clone)]
pub struct Document {
    pub path: PathBuf,
    /// What its author meant, as far as a forgiving parser can tell.
    pub value: Value,
    /// The line of each value, by its JSON pointer.
    pub lines: BTreeMap<String, usize>,
    pub overridden: Vec<OverriddenKey>,
    /// Why it is not JSON.
    pub syntax_error: Option<String>,
}

#[derive(Clone)]
pub enum Origin {
    Settings(Scope, Entry),
    /// A repository's shared settings, above the folder in which the agent starts.
    Above,
    /// With its folder, where it is installed.
    Plugin(Option<PathBuf>),
}

/// Where something is written.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Location {
    /// The settings file or the plugin, as the user knows it.
    pub file: String,
    /// Relative to the current folder, where the file is inside that.
    pub path: Option<String>,
    pub line: Option<usize>,
}

impl Location {
    pub fn at(file: &str, path: &Path, line: Option<usize>) -> Self {
        let current = std::env::current_dir().and_then(dunce::canonicalize).unwrap_or_default();
        let path = path.strip_prefix(current).unwrap_or(path);
        Self { file: file.into(), path: Some(permatrix_engine::cell::layout::slashed(path)), line }
    }
}

/// A key that the agent passes over in silence, with all that is under it.
#[derive(Clone, Debug, PartialEq)]
pub struct StrayKey {
    pub file: usize,
    pub pointer: String,
    /// The pointer that its author meant.
    pub meant: String,
}

impl File {
    /// Whether the agent's words name this file's copy.
    pub fn is_named_in(&self, text: &str, places: &Places) -> bool {
        text.contains(&places.expand(&self.place))
    }

    pub fn scope(&self) -> Option<Scope> {
        match self.origin {
            Origin::Settings(scope, _) => Some(scope),
            Origin::Above | Origin::Plugin(_) => None,
        }
    }

    /// The value at a JSON pointer in a settings file, or null.
    pub fn at(&self, pointer: &str) -> &Value {
        self.documents.first().and_then(|document| document.value.pointer(pointer)).unwrap_or(&Value::Null)
    }

    /// Whether it stands for `--allowedTools` and `--disallowedTools`, of which the agent gives no account.
    pub fn is_flag_rules(&self) -> bool {
        self.place == RULES_PLACE
    }

    pub fn overridden(&self) -> impl Iterator<Item = &OverriddenKey> {
        self.documents.iter().flat_map(|document| &document.overridden)
    }

    /// The empty pointer stands for the whole file.
    pub fn location(&self, pointer: &str) -> Location {
        self.location_in(0, pointer)
    }

    pub fn location_in(&self, document: usize, pointer: &str) -> Location {
        match self.documents.get(document).filter(|found| found.path != Path::new("")) {
            Some(found) => Location::at(&self.name, &found.path, found.lines.get(pointer).copied()),
            None => Location { file: self.name.clone(), ..Location::default() },
        }
    }
}

impl Configuration {
    pub fn is_managed(&self) -> bool {
        self.files.iter().any(|file| file.scope() == Some(Scope::Managed))
    }

    /// The settings files, each with its number and its scope.
    pub fn settings(&self) -> impl Iterator<Item = (usize, &File, Scope)> {
        self.files.iter().enumerate().filter_map(|(at, file)| Some((at, file, file.scope()?)))
    }

    /// Whether the managed settings hold the hook, or enable its plugin.
    pub fn is_the_policys(&self, hook: &Hook) -> bool {
        let own = &self.files[hook.file];
        let enables = |file: &File| file.at("/enabledPlugins")[&own.name] == true;
        own.scope() == Some(Scope::Managed)
            || self.settings().any(|(_, file, scope)| scope == Scope::Managed && enables(file))
    }

    /// All that the settings and the hooks of plugins hold, with those of these further calls.
    pub fn secrets<'a>(&'a self, inputs: impl Iterator<Item = &'a Value>) -> Secrets {
        let (settings, hooks) = (self.settings().map(|(_, file, _)| file.at("")), self.hooks.iter());
        let documents = settings.chain(&self.unparsed).chain(hooks.map(|hook| &hook.entry)).chain(inputs);
        Secrets::of(&Vec::from_iter(documents), std::iter::empty())
    }
}

#[derive(Clone, Debug)]
pub struct Rule {
    pub file: usize,
    pub list: List,
    pub text: String,
    pub pointer: String,
    /// The mistyped key that it stands under.
    pub stray_key: Option<usize>,
}

impl Rule {
    pub fn title(&self) -> String {
        format!("{} {}", self.list, self.text)
    }

    /// One that is written in no file.
    pub fn unwritten(list: List, text: &str) -> Self {
        Self { file: 0, list, text: text.into(), pointer: String::new(), stray_key: None }
    }

    pub fn location(&self, within: &Configuration) -> Location {
        within.files[self.file].location(&self.pointer)
    }
}

/// A list of rules under `permissions`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum List {
    Deny,
    Ask,
    Allow,
}

impl List {
    pub fn promises(self) -> Outcome {
        match self {
            Self::Deny => Outcome::Blocked,
            Self::Ask => Outcome::Asked,
            Self::Allow => Outcome::Ran,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Hook {
    pub file: usize,
    pub event: String,
    pub matcher: Option<String>,
    /// Its object in the settings, or the path of a module.
    pub entry: Value,
    /// The number of its document in its file, and its pointer there.
    pub written_at: (usize, String),
    pub stray_key: Option<usize>,
}

impl Hook {
    /// Its command line, or what it is in place of one.
    pub fn command(&self) -> String {
        let field = |name: &str| self.entry[name].as_str();
        let arguments = items(&self.entry["args"]).iter().filter_map(Value::as_str);
        match field("command").or(self.entry.as_str()) {
            Some(command) => [command].into_iter().chain(arguments).collect::<Vec<_>>().join(" "),
            None => format!("({})", field("type").unwrap_or("no command")),
        }
    }

    pub fn title(&self) -> String {
        let matcher = self.matcher.iter().filter(|matcher| !matcher.is_empty());
        let matcher: String = matcher.map(|matcher| format!(" on {matcher}")).collect();
        format!("{} hook{matcher}: {}", self.event, clip(&self.command(), 100))
    }

    /// All that tells it from another hook with the same event and matcher.
    pub fn identity(&self) -> String {
        let details = ["url", "prompt", "server", "tool", "if"].into_iter();
        let details = details.filter_map(|key| Some(format!(", {key} {}", self.entry[key].as_str()?)));
        self.command() + &details.collect::<String>()
    }

    pub fn location(&self, within: &Configuration) -> Location {
        within.files[self.file].location_in(self.written_at.0, &self.written_at.1)
    }
}
