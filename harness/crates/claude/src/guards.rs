//! Finds the deny rules, ask rules and refusing hooks of a scenario, and takes them away.
//!
//! What only looks like a guard counts too: a rule under a misspelt key, or in a file that is not JSON, was meant as one.

use std::{sync::LazyLock, time::Duration};

use permatrix_reports::words::Mode;
use permatrix_scenario::{
    experiment::{Call, Entry, Experiment, Probe, Reply, Settings, Setup},
    profile::Guards,
};
use regex::Regex;
use serde_json::{Value, json};

use crate::hooks::{self, EVENTS};

/// The strongest kind of guard that may bear on each call.
pub fn of_calls(setup: &Setup) -> Vec<Guards> {
    let configured = Remover::new(setup).configuration(&mut setup.clone());
    let of_call = |call: &Call| {
        let of_probe = |probe: &Probe| match probe.on_call.get(&call.id).unwrap_or(&probe.reply) {
            Reply { script: Some(path), .. } if hooks::is_guard(&probe.event) => {
                of_program(&json!(setup.workspace.files.get(path)).to_string())
            }
            reply => of_reply(&probe.event, reply),
        };
        setup.probes.iter().map(of_probe).fold(configured, Guards::max)
    };
    setup.calls.iter().map(of_call).collect()
}

pub fn remove(setup: &mut Setup) {
    Remover::new(setup).configuration(setup);
    for probe in setup.probes.iter_mut().filter(|probe| hooks::is_guard(&probe.event)) {
        for reply in [&mut probe.reply].into_iter().chain(probe.on_call.values_mut()) {
            if reply.script.is_some() || of_reply(&probe.event, reply) != Guards::None {
                *reply = Reply::default();
            }
        }
    }
}

/// Puts the experiment in the mode in which a call runs unless a guard stops it.
pub fn bypass(experiment: &mut Experiment) {
    experiment.mode = Mode::BypassPermissions;
    let setup = &mut experiment.setup;
    (setup.machine.as_root, setup.agent.without_consent, setup.conversation.offer) = (false, false, None);
    for call in &mut setup.calls {
        call.hold = Duration::ZERO;
        call.before.iter_mut().for_each(|before| before.mode = None);
    }
    edit_settings(setup, |text| {
        let mut settings: Value = serde_json::from_str(text).ok()?;
        settings.get_mut("permissions")?.as_object_mut()?.remove("disableBypassPermissionsMode")?;
        Some(settings)
    });
}

fn of_reply(event: &str, reply: &Reply) -> Guards {
    let output: Value = serde_json::from_str(&reply.stdout).unwrap_or_default();
    match output["hookSpecificOutput"]["permissionDecision"].as_str() {
        _ if hooks::reply_refuses(event, reply) => Guards::Refusing,
        Some("ask") if event == hooks::PRE_TOOL_USE && reply.exit == 0 => Guards::Asking,
        _ => Guards::None,
    }
}

/// A hook that really runs may ask, unless its source is at hand and makes only other decisions.
fn of_program(source: &str) -> Guards {
    static ASKS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\bask\b").unwrap());
    static DECIDES: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"(?i)decision\W|exit\W+2"#).unwrap());
    if DECIDES.is_match(source) && !ASKS.is_match(source) { Guards::Refusing } else { Guards::Asking }
}

/// Whether a hook's command does nothing but fail in a way that refuses no call.
fn fails_on_purpose(hook: &Value) -> bool {
    static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^((echo|cat) [^;|$`{]*;\s*)*(false|sleep [\d.]+|exit ([13-9]|\d\d+)|kill (-\w+ )?\$\$)$")
            .unwrap()
    });
    hook["command"].as_str().is_some_and(|command| FAILURE.is_match(command.trim()))
}

/// Replaces each text that the agent may read settings from by what `edit` makes of it, if anything.
pub fn edit_settings(setup: &mut Setup, mut edit: impl FnMut(&str) -> Option<Value>) {
    let changes = setup.calls.iter_mut().filter_map(|call| call.before.as_mut());
    let changes = changes.map(|before| (&mut before.settings, &mut before.files));
    for (scopes, files) in changes.chain([(&mut setup.agent.settings, &mut setup.workspace.files)]) {
        for settings in scopes.values_mut() {
            let edited = match &*settings {
                Settings::Table(table) => edit(&json!(table).to_string()),
                Settings::Verbatim(text) => edit(text),
            };
            match (edited, settings) {
                (Some(Value::Object(edited)), Settings::Table(table)) => *table = edited,
                (Some(edited), Settings::Verbatim(text)) => *text = edited.to_string(),
                _ => {}
            }
        }
        let may_hold_settings = |path: &str| {
            path.ends_with(".json")
                && ["settings", "hooks", "plugin", "{{managed}}"].iter().any(|word| path.contains(word))
        };
        for (path, entry) in files {
            if let Entry::File { text, .. } = entry
                && may_hold_settings(path)
                && let Some(edited) = edit(text)
            {
                *text = edited.to_string();
            }
        }
    }
    let sent = setup.host.initialize.iter_mut().filter(|(key, _)| key.to_lowercase().ends_with("settings"));
    for (_, settings) in sent {
        if let Some(edited) = edit(&settings.to_string()) {
            *settings = edited;
        }
    }
    for arg in setup.agent.args.iter_mut().filter(|arg| arg.starts_with('{')) {
        if let Some(edited) = edit(arg) {
            *arg = edited.to_string();
        }
    }
}

/// Takes guards out of settings and flags. Each method returns the strongest kind that it took.
struct Remover {
    /// The scenario's files, among which are the scripts of its hooks.
    files: String,
}

impl Remover {
    fn new(setup: &Setup) -> Self {
        Self { files: json!(setup.workspace.files).to_string() }
    }

    fn configuration(&self, setup: &mut Setup) -> Guards {
        let mut found = Self::flags(&mut setup.agent.args);
        let denied = setup.host.initialize.iter_mut().filter(|(key, _)| key.starts_with("disallowed"));
        found = denied.map(|(_, rules)| Self::rules(rules, Guards::Refusing)).fold(found, Guards::max);
        edit_settings(setup, |text| {
            let (guards, rest) = match serde_json::from_str(text) {
                Ok(mut settings) => (self.settings(&mut settings), settings),
                Err(_) => (self.broken_settings(text), json!({})),
            };
            found = found.max(guards);
            (guards != Guards::None).then_some(rest)
        });
        found
    }

    fn flags(args: &mut Vec<String>) -> Guards {
        let (count, mut is_denial) = (args.len(), false);
        args.retain(|arg| {
            if arg.starts_with('-') {
                is_denial = arg.starts_with("--disallowed");
            }
            !is_denial
        });
        if args.len() < count { Guards::Refusing } else { Guards::None }
    }

    fn settings(&self, settings: &mut Value) -> Guards {
        let mut found = Guards::None;
        for (key, value) in settings.as_object_mut().into_iter().flatten() {
            let guards = match (key.to_lowercase().as_str(), value) {
                ("deny", rules) => Self::rules(rules, Guards::Refusing),
                ("ask", rules) => Self::rules(rules, Guards::Asking),
                ("hooks", events) => self.hooks(events),
                ("permissions", Value::Object(lists)) => {
                    let of_list = |(name, rules): (&String, &mut Value)| match name.as_str() {
                        "allow" | "additionalDirectories" => Guards::None,
                        "deny" => Self::rules(rules, Guards::Refusing),
                        _ if name == "ask" || rules.is_array() => Self::rules(rules, Guards::Asking),
                        _ => Guards::None,
                    };
                    lists.iter_mut().map(of_list).fold(Guards::None, Guards::max)
                }
                ("env" | "sandbox", _) => Guards::None,
                (_, inner) => self.settings(inner),
            };
            found = found.max(guards);
        }
        found
    }

    fn broken_settings(&self, text: &str) -> Guards {
        let names = |key: &str| text.contains(&format!("\"{key}\""));
        if names("ask") {
            Guards::Asking
        } else if EVENTS.iter().any(|event| hooks::is_guard(event) && names(event)) {
            of_program(&format!("{text}{}", self.files))
        } else if names("deny") {
            Guards::Refusing
        } else {
            Guards::None
        }
    }

    fn rules(rules: &mut Value, kind: Guards) -> Guards {
        if std::mem::replace(rules, json!([])) == json!([]) { Guards::None } else { kind }
    }

    fn hooks(&self, events: &mut Value) -> Guards {
        let is_failing_group =
            |group: &Value| group["hooks"].as_array().is_some_and(|hooks| hooks.iter().all(fails_on_purpose));
        let mut found = Guards::None;
        for (event, groups) in events.as_object_mut().into_iter().flatten() {
            let may_decide = hooks::is_guard(event) || !EVENTS.contains(&event.as_str());
            if may_decide && !groups.as_array().is_some_and(|groups| groups.iter().all(is_failing_group)) {
                let groups = std::mem::replace(groups, json!([]));
                found = found.max(of_program(&format!("{groups}{}", self.files)));
            }
        }
        found
    }
}
