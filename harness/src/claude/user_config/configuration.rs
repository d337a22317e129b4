//! A user's configuration as plain data: its files, and the rules and hooks in them.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use permatrix_reports::words::Outcome;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::calls;
use crate::{
    claude::wire::items,
    experiment::{Entry, Scope, places::Places},
};

/// All that the agent would load in one project.
pub struct Configuration {
    pub folders: Folders,
    pub files: Vec<File>,
    pub rules: Vec<Rule>,
    pub hooks: Vec<Hook>,
    pub stray_keys: Vec<StrayKey>,
    /// The names and values under every `env`.
    pub variables: Vec<(String, String)>,
    /// What the hooks need beside the settings.
    pub(super) copies: Copies,
}

/// A settings file, or a plugin.
pub struct File {
    /// As the user knows it.
    pub name: String,
    pub origin: Origin,
    /// Where it stands in a cell.
    pub(super) place: String,
    /// What its author meant, as far as a forgiving parser can tell.
    pub(super) content: Map<String, Value>,
    /// Why it is not JSON.
    pub syntax_error: Option<String>,
}

pub enum Origin {
    Settings(Scope, Entry),
    /// With its folder, where it is installed.
    Plugin(Option<PathBuf>),
}

/// A key that the agent passes over in silence, with all that is under it.
#[derive(Debug, PartialEq)]
pub struct StrayKey {
    pub file: usize,
    pub written: String,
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
            Origin::Plugin(_) => None,
        }
    }
}

impl Configuration {
    pub fn is_managed(&self) -> bool {
        self.files.iter().any(|file| file.scope() == Some(Scope::Managed))
    }

    /// Whether a cell could start a program of the user's. Nobody can say what a file that does not parse holds.
    pub fn may_run_programs(&self) -> bool {
        self.files.iter().any(|file| file.syntax_error.is_some() || file.content.contains_key("hooks"))
            || !self.hooks.is_empty()
            || !self.variables.is_empty()
    }
}

/// Where a configuration is on this machine.
#[derive(Clone)]
pub struct Folders {
    pub project: PathBuf,
    pub home: PathBuf,
    /// The agent's folder in the home, or wherever a variable has moved it.
    pub user: PathBuf,
    pub managed: PathBuf,
    /// Where the user's shell looks for programs.
    pub programs: Vec<PathBuf>,
}

pub struct Rule {
    pub file: usize,
    pub list: List,
    pub text: String,
    /// The mistyped key that it stands under.
    pub stray_key: Option<usize>,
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

pub struct Hook {
    pub file: usize,
    pub event: String,
    pub matcher: Option<String>,
    /// Its object in the settings.
    pub entry: Value,
    pub stray_key: Option<usize>,
}

impl Hook {
    /// Its command line, or what it is in place of one.
    pub fn command(&self) -> String {
        let field = |name: &str| self.entry[name].as_str();
        let arguments = items(&self.entry["args"]).iter().filter_map(Value::as_str);
        match field("command") {
            Some(command) => [command].into_iter().chain(arguments).collect::<Vec<_>>().join(" "),
            None => format!("({})", field("type").unwrap_or("no command")),
        }
    }
}

/// The files that a cell gets for the sake of the hooks.
#[derive(Default)]
pub struct Copies {
    pub entries: BTreeMap<String, Entry>,
    /// What cells read where it is.
    pub shown: BTreeSet<PathBuf>,
    /// How many bytes the copies take.
    pub(super) spent: u64,
}

impl Copies {
    /// Whether a copy or a link stands at this place, above it or below it.
    pub fn occupies(&self, place: &str) -> bool {
        self.entries.keys().any(|taken| calls::nested(taken, place))
    }
}
