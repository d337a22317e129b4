//! What the agent says that it loaded: its answer to `get_settings`, and its first event.

use std::{collections::BTreeMap, path::PathBuf};

use permatrix_claude::{tools::SHELL, wire::items};
use permatrix_scenario::experiment::{Scope, evidence::Evidence, places::Places};
use serde_json::Value;

use crate::config::{
    Configuration, File, Hook, Origin, Rule,
    lock_down::{Lock, SANDBOX},
};

pub struct Loaded {
    settings: Value,
    init: Value,
    places: Places,
}

impl Loaded {
    /// None where the agent did not answer.
    pub fn of(evidence: &Evidence) -> Option<Self> {
        let settings = evidence.loaded.get("settings").filter(|answer| answer["sources"].is_array())?.clone();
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

    /// What the agent finds wrong with any file or plugin.
    pub fn all_errors(&self) -> impl Iterator<Item = String> {
        items(&self.settings["errors"]).iter().chain(items(&self.init["plugin_errors"])).map(Value::to_string)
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
        let of_plugin =
            items(&self.init["plugin_errors"]).iter().filter(|error| error["plugin"] == file.name);
        let of_settings = items(&self.settings["errors"]).iter().filter(|error| error["file"] == place);
        of_settings.chain(of_plugin).map(describe).collect()
    }

    /// The folder of each plugin that the agent has loaded, by its id.
    pub fn plugins(&self) -> BTreeMap<String, PathBuf> {
        let located =
            |plugin: &Value| Some((plugin["source"].as_str()?.into(), plugin["path"].as_str()?.into()));
        items(&self.init["plugins"]).iter().filter_map(located).collect()
    }

    pub fn has_file(&self, file: &File) -> bool {
        let scope = match file.origin {
            _ if file.is_flag_rules() => return true,
            Origin::Settings(scope, _) => scope,
            Origin::Above => {
                return !file.content.is_empty()
                    && self.source(Scope::Project)["permissions"] == *file.at("/permissions")
                    && self.source(Scope::Project)["hooks"] == *file.at("/hooks");
            }
            Origin::Plugin(_) => {
                let place = self.places.expand(&file.place);
                return items(&self.init["plugins"]).iter().any(|plugin| plugin["path"] == place);
            }
        };
        let is_empty = || file.disarmed().0 == serde_json::json!({});
        let sound = file.syntax_error.is_none() && self.errors(file).is_empty();
        match scope {
            // The files of these scopes are one source together.
            Scope::Managed | Scope::Local => {
                sound && (scope == Scope::Managed || !self.source(scope).is_null() || is_empty())
                    || file.syntax_error.is_none() && shares_a_value(file.at(""), self.source(scope))
            }
            _ => !self.source(scope).is_null() || sound && is_empty(),
        }
    }

    /// The value that the agent goes by, after all scopes.
    pub fn effective(&self, pointer: &str) -> &Value {
        self.settings["effective"].pointer(pointer).unwrap_or(&Value::Null)
    }

    /// The value that a stronger file has put in place of the key's own, if it switches the key off.
    pub fn overrules(&self, lock: &Lock) -> Option<&Value> {
        Some(self.effective(lock.pointer))
            .filter(|value| value.is_boolean() && lock.value.is_boolean() && **value != lock.value)
    }

    pub fn has_sandbox(&self) -> bool {
        *self.effective(SANDBOX) == true
    }

    /// Whether the agent starts sessions in the background.
    pub fn has_background(&self, within: &Configuration) -> bool {
        let is_set = |(name, value): &(String, String)| {
            name == "CLAUDE_CODE_DISABLE_AGENT_VIEW" && ["1", "true"].contains(&&**value)
        };
        *self.effective("/disableAgentView") != true && !within.variables.iter().any(is_set)
    }

    /// The key of each error that the agent reports.
    pub fn faulted_keys(&self) -> impl Iterator<Item = &str> {
        items(&self.settings["errors"]).iter().filter_map(|error| error["path"].as_str())
    }

    /// Whether the agent has kept this field of some hook or group of hooks of an event.
    pub fn has_hook_field(&self, event: &str, field: &str) -> bool {
        let groups = items(&self.settings["effective"]["hooks"][event]).iter();
        groups
            .flat_map(|group| items(&group["hooks"]).iter().chain([group]))
            .any(|entry| entry.get(field).is_some())
    }

    pub fn has_rule(&self, rule: &Rule, within: &Configuration) -> bool {
        let listed = |scope| items(&self.source(scope)["permissions"][rule.list.to_string()]);
        let file = &within.files[rule.file];
        file.is_flag_rules()
            || file.scope().is_some_and(|scope| listed(scope).iter().any(|text| *text == rule.text))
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
        (file.scope() != Some(Scope::Managed)
            && !file.is_flag_rules()
            && self.source(Scope::Managed)[key] == true)
            .then_some(key)
    }

    /// The setting that switches this file's hooks off.
    pub fn voids_hooks(&self, file: &File) -> Option<&'static str> {
        let (policy, managed) = (self.source(Scope::Managed), file.scope() == Some(Scope::Managed));
        // A plugin that the policy enables counts as the policy's own.
        let managed = managed || policy["enabledPlugins"][&file.name] == true;
        let deciding = if managed { policy } else { &self.settings["effective"] };
        let plugins_only = &policy["strictPluginOnlyCustomization"];
        let plugins_only = *plugins_only == true || items(plugins_only).iter().any(|kind| kind == "hooks");
        [
            ("disableAllHooks", deciding["disableAllHooks"] == true),
            ("allowManagedHooksOnly", !managed && policy["allowManagedHooksOnly"] == true),
            ("strictPluginOnlyCustomization", !managed && file.scope().is_some() && plugins_only),
        ]
        .into_iter()
        .find_map(|(key, applies)| applies.then_some(key))
    }

    pub fn offers(&self, tool: &str) -> bool {
        items(&self.init["tools"]).iter().any(|offered| offered == tool)
    }

    pub fn offers_shell(&self) -> bool {
        self.offers(SHELL)
    }
}

/// Whether some plain value of the first stands at the same place in the second.
fn shares_a_value(written: &Value, loaded: &Value) -> bool {
    match written {
        Value::Object(fields) => {
            fields.iter().any(|(key, value)| loaded.get(key).is_some_and(|read| shares_a_value(value, read)))
        }
        Value::Array(values) => {
            values.iter().any(|value| items(loaded).iter().any(|read| shares_a_value(value, read)))
        }
        _ => written == loaded,
    }
}
