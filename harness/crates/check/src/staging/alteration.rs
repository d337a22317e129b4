//! How one session differs from the user's configuration as it stands.

use permatrix_scenario::experiment::Scope;
use serde_json::Value;

use crate::config::{
    Hook, List, Rule,
    lines::{child, nested},
};

/// How much of the configuration a cell starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Variant {
    Whole,
    WithoutHooks,
    /// The managed settings alone.
    Policy,
    /// No settings at all.
    Bare,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Alteration {
    /// Merges these settings into one of the user's files, which is then saved as plain JSON.
    InFile(usize, Value),
    /// Merges them into the strongest file of a scope.
    InScope(Scope, Value),
    /// Takes an entry out of the list at this pointer of one of the user's files.
    Without(usize, String, String),
    /// What the user says first.
    Prompt(String),
    /// Puts in this one hook and the user's variables, since the agent does not say which hook a run belongs to.
    OnlyHook(Hook),
    /// A file at this place, with this text.
    File(String, String),
    /// A file at this place that stands in for whatever the machine has there.
    Decoy(String),
    Arguments(Vec<String>),
    /// The machine's shell in place of the recording one. Only for fixed, harmless commands in namespaces.
    RealShell,
    /// The recording shell carries out the one command that enters a folder made for the purpose.
    EnterableFolder,
    /// That, where the folder leads on to this one. The session starts by entering it.
    InFolder(String),
    /// Each command asks to run outside the sandbox.
    Unsandboxed,
}

impl Alteration {
    pub fn add_rules(file: usize, list: List, rules: &[String]) -> Self {
        Self::InFile(file, nested(&child("/permissions", list), rules.into()))
    }

    pub fn remove_rule(rule: &Rule) -> Self {
        Self::Without(rule.file, child("/permissions", rule.list), rule.text.clone())
    }

    pub fn arguments(words: &[&str]) -> Self {
        Self::Arguments(words.iter().map(ToString::to_string).collect())
    }
}

/// Objects merge, lists grow, and any other value is replaced.
pub fn merge(into: &mut Value, more: &Value) {
    match (into, more) {
        (Value::Object(into), Value::Object(more)) => {
            more.iter().for_each(|(key, value)| merge(into.entry(key).or_insert(Value::Null), value));
        }
        (Value::Array(into), Value::Array(more)) => into.extend(more.iter().cloned()),
        (into, _) => *into = more.clone(),
    }
}
