//! Settings files: where each scope lives, and what the harness adds to them.

use std::path::PathBuf;

use permatrix_engine::cell::stage::Stage;
use permatrix_reports::words::{Launch, Mode};
use permatrix_scenario::experiment::{Place, Scope, Settings, Setup};
use serde_json::{Map, Value, json};

use crate::{guards, platform, releases::AUTO_WITHOUT_CONSENT};

/// The scope's file, as a scenario would name it.
pub fn file(scope: Scope) -> &'static str {
    match scope {
        Scope::User => "{{home}}/.claude/settings.json",
        Scope::Project => "{{workspace}}/.claude/settings.json",
        Scope::Local => "{{workspace}}/.claude/settings.local.json",
        Scope::Flag => "{{outside}}/flag-settings.json",
        Scope::Managed => "{{managed}}/managed-settings.json",
    }
}

pub fn path(stage: &Stage, scope: Scope) -> PathBuf {
    stage.places.expand(file(scope)).into()
}

/// The form that an absolute path takes in a rule: `//home/a`, or `//c/Users/a` for a drive.
pub fn rule_path(path: &str) -> String {
    match path.split_once(":/") {
        Some((drive, rest)) if drive.len() == 1 => format!("//{}/{rest}", drive.to_lowercase()),
        _ => format!("/{path}"),
    }
}

/// Keeps credentials from what the agent starts. On Linux that puts every command in a sandbox.
pub const SCRUB: &str = "CLAUDE_CODE_SUBPROCESS_ENV_SCRUB";

/// Whether `env` gives that variable one of these values. The agent takes a number or a boolean for its text.
fn is_scrub_among(settings: &Value, words: &[&str]) -> bool {
    let value = &settings["env"][SCRUB];
    words.contains(&&*value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_lowercase()))
}

/// Whether the `env` of these settings has the agent scrub its subprocesses in a sandbox.
pub fn scrubs(settings: &Value) -> bool {
    cfg!(target_os = "linux") && is_scrub_among(settings, &["1", "true", "yes", "on"])
}

/// Whether the author of these settings counts on that, with a value that may not be one the agent takes.
pub fn means_to_scrub(settings: &Value) -> bool {
    !is_scrub_among(settings, &["null", "", "0", "false", "no", "off"])
}

/// The settings that the agent starts with: those of the scopes, and JSON on the command line.
fn tables(setup: &Setup) -> impl Iterator<Item = Value> {
    let inline = setup.agent.args.iter().filter(|arg| arg.starts_with('{'));
    let scopes = setup.agent.settings.values().filter_map(as_table).map(Value::Object);
    scopes.chain(inline.flat_map(|arg| serde_json::from_str(arg)))
}

pub fn scrubs_subprocesses(setup: &Setup) -> bool {
    tables(setup).chain([json!({"env": setup.agent.env})]).any(|settings| scrubs(&settings))
}

pub fn enables_sandbox(setup: &Setup) -> bool {
    scrubs_subprocesses(setup) || tables(setup).any(|settings| settings["sandbox"]["enabled"] == true)
}

pub fn disable_sandbox(setup: &mut Setup) {
    setup.agent.env.remove(SCRUB);
    guards::edit_settings(setup, |text| {
        let mut settings: Value = serde_json::from_str(text).ok()?;
        let scrub = settings.get_mut("env").and_then(|variables| variables.as_object_mut()?.remove(SCRUB));
        let enabled = settings.pointer_mut("/sandbox/enabled").map(|enabled| *enabled = false.into());
        (enabled.is_some() || scrub.is_some()).then_some(settings)
    });
}

/// Strips all but the sandbox, which decides whether commands work at all. Returns whether anything is left.
pub fn keep_sandbox(settings: &mut Settings) -> bool {
    let Settings::Table(table) = settings else { return false };
    table.retain(|key, _| key == "sandbox");
    !table.is_empty()
}

pub fn as_table(settings: &Settings) -> Option<Map<String, Value>> {
    match settings {
        Settings::Table(table) => Some(table.clone()),
        Settings::Verbatim(text) => serde_json::from_str(text).ok(),
    }
}

/// Each scenario with one list of rules taken out, and that list's name.
pub fn without_each_rule_list(setup: &Setup) -> Vec<(String, Setup)> {
    let mut variants = Vec::new();
    for (&scope, settings) in &setup.agent.settings {
        for list in ["allow", "ask", "deny"] {
            let Some(mut table) = as_table(settings) else { continue };
            if table
                .get_mut("permissions")
                .and_then(Value::as_object_mut)
                .and_then(|rules| rules.remove(list))
                .is_some()
            {
                let mut variant = setup.clone();
                variant.agent.settings.insert(scope, Settings::Table(table));
                variants.push((format!("{scope}-{list}"), variant));
            }
        }
    }
    variants
}

/// Writes one scope: the scenario's settings, with its probes and what the harness needs.
pub fn write(stage: &Stage, scope: Scope, settings: Option<&Settings>) -> anyhow::Result<()> {
    let path = path(stage, scope);
    let mut table = match settings {
        Some(Settings::Verbatim(text)) => return stage.layout.write(&path, text),
        Some(Settings::Table(table)) => Value::Object(table.clone()),
        // [files] may hold this file.
        None if !stage.setup().uses(scope) && (scope != Scope::User || path.exists()) => return Ok(()),
        None => json!({}),
    };
    if scope == Scope::User {
        add(&mut table, defaults(stage));
    }
    for (index, probe) in stage.setup().probes.iter().enumerate() {
        let mut hook = match probe.place {
            Place::Command(at) if at == scope => platform::command_hook(&stage.probe_commands[index]),
            Place::Http(at) if at == scope => {
                json!({"type": "http", "url": format!("{}/hook/{index}", stage.model.uri())})
            }
            _ => continue,
        };
        probe.extra.iter().for_each(|(key, value)| hook[key] = value.clone());
        let mut entry = json!({"hooks": [hook]});
        probe.matcher.iter().for_each(|matcher| entry["matcher"] = matcher.as_str().into());
        add(&mut table, json!({"hooks": {&probe.event: [entry]}}));
    }
    stage.layout.write(&path, &serde_json::to_string_pretty(&table)?)
}

fn defaults(stage: &Stage) -> Value {
    let mut defaults = json!({});
    if !stage.setup().agent.without_consent {
        defaults["skipDangerousModePermissionPrompt"] = true.into();
    }
    if needs_consent_to_auto(stage) {
        defaults["skipAutoPermissionPrompt"] = true.into();
    }
    if stage.proxy.is_some() {
        // The check would ask the vendor's server about each domain.
        defaults["skipWebFetchPreflight"] = true.into();
    }
    if stage.setup().workspace.git && stage.experiment.launch == Launch::Bg {
        // A background agent would otherwise have to move to a worktree before it edits.
        defaults["worktree"] = json!({"bgIsolation": "none"});
    }
    defaults
}

/// Whether to record consent to auto mode, for which a terminal asks only in older releases.
pub fn needs_consent_to_auto(stage: &Stage) -> bool {
    !stage.setup().agent.without_consent
        && stage.experiment.launch.has_terminal()
        && stage.version.as_ref().is_some_and(|version| *version < AUTO_WITHOUT_CONSENT)
}

/// Whether consent to bypassing must be recorded elsewhere, since the harness cannot add to the user's settings.
pub fn needs_legacy_consent(stage: &Stage) -> bool {
    let setup = stage.setup();
    !setup.agent.without_consent
        && stage.experiment.mode == Mode::BypassPermissions
        && (matches!(setup.agent.settings.get(&Scope::User), Some(Settings::Verbatim(_)))
            || path(stage, Scope::User).exists())
}

/// Adds what is missing, and appends to lists. What the scenario wrote always stays.
fn add(into: &mut Value, more: Value) {
    match (into, more) {
        (Value::Object(into), Value::Object(more)) => {
            for (key, value) in more {
                match into.get_mut(&key) {
                    Some(existing) => add(existing, value),
                    None => drop(into.insert(key, value)),
                }
            }
        }
        (Value::Array(into), Value::Array(more)) => into.extend(more),
        _ => {}
    }
}
