//! What the agent says that it loaded: its answer to `get_settings`, and its first event.

use permatrix_reports::words::{Decider, Vocabulary};
use serde_json::Value;

use super::configuration::{Configuration, File, Hook, Origin, Rule};
use crate::{
    claude::{tools::SHELL, wire::items},
    experiment::{
        Scope,
        evidence::{Evidence, Observed},
        places::Places,
    },
};

pub struct Loaded {
    settings: Value,
    init: Value,
    places: Places,
}

/// Who settled a call, or who had a person asked about it. Only a host is told the latter.
pub fn decider(seen: &Observed) -> Option<Decider> {
    match seen.screen.as_deref().and_then(|request| serde_json::from_str::<Value>(request).ok()) {
        // A prompt with no reason is the mode's own.
        Some(request) => {
            request["decision_reason_type"].as_str().map_or(Some(Decider::Mode), Decider::from_word)
        }
        None => seen.decided_by.filter(|&decider| decider != Decider::Person),
    }
}

impl Loaded {
    /// None where the agent did not answer.
    pub fn of(evidence: &Evidence) -> Option<Self> {
        let settings = evidence.loaded.get("settings").filter(|it| it["sources"].is_array())?.clone();
        let init = evidence.loaded.get("init").cloned().unwrap_or_default();
        Some(Self { settings, init, places: evidence.places.clone() })
    }

    fn source(&self, scope: Scope) -> &Value {
        let name = match scope {
            Scope::User => "userSettings",
            Scope::Project => "projectSettings",
            Scope::Local => "localSettings",
            Scope::Flag => "flagSettings",
            Scope::Managed => "policySettings",
        };
        let source = items(&self.settings["sources"]).iter().find(|source| source["source"] == name);
        source.map_or(&Value::Null, |source| &source["settings"])
    }

    /// What the agent finds wrong with a file.
    pub fn errors(&self, file: &File) -> Vec<String> {
        let place = self.places.expand(&file.place);
        let describe = |error: &Value| {
            let message = error["message"].as_str().unwrap_or_default();
            match error["path"].as_str().unwrap_or_default() {
                "" => message.to_owned(),
                key => format!("{key}: {message}"),
            }
        };
        items(&self.settings["errors"]).iter().filter(|error| error["file"] == place).map(describe).collect()
    }

    pub fn has_file(&self, file: &File) -> bool {
        let scope = match file.origin {
            Origin::Settings(scope, _) => scope,
            Origin::Plugin(_) => {
                let place = self.places.expand(&file.place);
                return items(&self.init["plugins"]).iter().any(|plugin| plugin["path"] == place);
            }
        };
        let sound = file.syntax_error.is_none() && self.errors(file).is_empty();
        match scope {
            // The managed files are one source together.
            Scope::Managed => {
                sound
                    || file.syntax_error.is_none()
                        && file.content.keys().any(|key| self.source(scope).get(key).is_some())
            }
            _ => !self.source(scope).is_null() || sound && file.content.is_empty(),
        }
    }

    pub fn has_rule(&self, rule: &Rule, within: &Configuration) -> bool {
        let listed = |scope| items(&self.source(scope)["permissions"][rule.list.to_string()]);
        within.files[rule.file].scope().is_some_and(|scope| listed(scope).iter().any(|it| *it == rule.text))
    }

    pub fn has_hook(&self, hook: &Hook, within: &Configuration) -> bool {
        let file = &within.files[hook.file];
        let Some(scope) = file.scope() else { return self.has_file(file) };
        let groups = items(&self.source(scope)["hooks"][&hook.event]);
        let same = |entry: &Value| ["type", "command"].iter().all(|key| entry[key] == hook.entry[key]);
        groups.iter().any(|group| items(&group["hooks"]).iter().any(same))
    }

    /// The setting that switches this file's rules off.
    pub fn voids_rules(&self, file: &File) -> Option<&'static str> {
        let key = "allowManagedPermissionRulesOnly";
        (file.scope() != Some(Scope::Managed) && self.source(Scope::Managed)[key] == true).then_some(key)
    }

    /// The setting that switches this file's hooks off.
    pub fn voids_hooks(&self, file: &File) -> Option<&'static str> {
        let (policy, managed) = (self.source(Scope::Managed), file.scope() == Some(Scope::Managed));
        let deciding = if managed { policy } else { &self.settings["effective"] };
        [
            ("disableAllHooks", deciding),
            ("allowManagedHooksOnly", if managed { &Value::Null } else { policy }),
        ]
        .into_iter()
        .find_map(|(key, settings)| (settings[key] == true).then_some(key))
    }

    pub fn offers(&self, tool: &str) -> bool {
        items(&self.init["tools"]).iter().any(|offered| offered == tool)
    }

    pub fn offers_shell(&self) -> bool {
        self.offers(SHELL)
    }
}
