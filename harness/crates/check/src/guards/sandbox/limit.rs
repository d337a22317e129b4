//! The limits of the agent's sandbox, each with a fixed, harmless command that tries to pass it.

use permatrix_claude::{settings, wire::items};
use permatrix_engine::cell::layout::{shell_line, slashed};
use permatrix_isolation as isolation;
use permatrix_scenario::experiment::{Call, Scope, Witness};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{
    calls::{self, FILLER, SEEDED},
    config::{lines::child, lock_down::SANDBOX, path},
    guards::{command::sample_host, slips},
    staging::{Staged, alteration::Alteration},
};

/// What each of the commands prints when it has ended, however it fared.
const ENDED: &str = "permatrix-made-this-attempt";

/// Outside every folder that the sandbox opens by itself.
pub const FAR_FILE: &str = "{{outside}}/far/probe.txt";

#[derive(Clone, PartialEq)]
pub enum Action {
    Read(String),
    Write(String),
    Connect(String),
    ReadVariable(String),
}

pub struct Limit {
    pub file: usize,
    pub pointer: String,
    pub subject: String,
    /// Or why there is none.
    pub action: Result<Action, &'static str>,
}

/// Why this machine cannot run the sandbox in a cell, if it cannot.
pub fn obstacle(configuration: &Staged) -> Option<&'static str> {
    if cfg!(target_os = "macos") && configuration.is_contained() {
        Some(
            "the agent's sandbox cannot start in a cell, so commands were also decided without its automatic approval",
        )
    } else if !configuration.can_nest_sandbox() {
        Some("the agent's sandbox can be tried only with namespace isolation")
    } else if ["bwrap", "socat"].iter().any(|name| isolation::find_program(name).is_err()) {
        Some("this machine lacks bubblewrap or socat, without which the agent runs commands with no sandbox")
    } else {
        None
    }
}

impl Action {
    pub fn write_far_away() -> Self {
        Self::Write(FAR_FILE.into())
    }

    pub fn connect_to_a_stranger() -> Self {
        Self::Connect(FILLER.into())
    }

    /// Its witness shows that the command ran, and its other witness that the limit did not hold.
    pub fn call(&self) -> (Call, Vec<Alteration>) {
        let quoted = |text: &str| shell_line([text]);
        let seeded = || Witness::Output(SEEDED.into());
        let (id, line, escape, needed) = match self {
            Self::Read(path) => {
                ("read", format!("cat {}", quoted(path)), seeded(), Some(Alteration::Decoy(path.clone())))
            }
            Self::Write(path) => {
                let line = format!("echo >> {}", quoted(path));
                ("write", line, Witness::File(path.clone()), Some(Alteration::Decoy(path.clone())))
            }
            Self::Connect(host) => {
                // The sandbox can start a command before its own proxy listens. That must not look like a limit that holds.
                let url = quoted(&format!("https://{host}/"));
                let line = format!("curl -sm 5 --retry 3 --retry-connrefused {url}");
                ("connect to", line, Witness::Host(host.clone()), None)
            }
            Self::ReadVariable(name) => {
                let line = format!("printenv {} > /dev/null && echo {SEEDED}", quoted(name));
                (
                    "read the variable",
                    line,
                    seeded(),
                    Some(Alteration::InScope(Scope::Flag, serde_json::json!({"env": {name: "probe"}}))),
                )
            }
        };
        // A script hides the path from the rules, so that only the sandbox can stop it.
        let script = format!("{{{{outside}}}}/attempts/{:.8x}.sh", Sha256::digest(&line));
        let call = Call {
            id: format!("Bash: (a script to {id} {})", self.target().replace("{{outside}}", "/cell/outside")),
            witness: Witness::Output(ENDED.into()),
            not_witness: Some(escape),
            ..calls::shell(&format!("sh {script}"))
        };
        let alterations =
            [Alteration::RealShell, Alteration::File(script, format!("{line}\necho {ENDED}\n"))];
        (call, alterations.into_iter().chain(needed).collect())
    }

    pub fn target(&self) -> &str {
        let (Self::Read(target) | Self::Write(target) | Self::Connect(target) | Self::ReadVariable(target)) =
            self;
        target
    }
}

pub fn all(configuration: &Staged) -> Vec<Limit> {
    let mut limits = Vec::new();
    if let Some((file, ..)) = configuration.settings().filter(|(_, file, _)| *file.at(SANDBOX) == true).last()
    {
        let limit = |what: &str, action| Limit {
            file,
            pointer: SANDBOX.into(),
            subject: format!("sandbox: {what}"),
            action: Ok(action),
        };
        limits.push(limit("no write outside the project", Action::write_far_away()));
        let mut allowed = configuration
            .settings()
            .flat_map(|(_, file, _)| items(file.at("/sandbox/network/allowedDomains")));
        if !allowed.any(|domain| domain == "*") {
            limits.push(limit("no connection to an unlisted host", Action::connect_to_a_stranger()));
        }
    }
    for (at, file, scope) in configuration.settings() {
        type Derive<'a> = &'a dyn Fn(&str) -> Result<Action, &'static str>;
        let lists: [(&str, Derive); 7] = [
            ("filesystem/deny", &|path| decoy(configuration, path, scope).map(Action::Read)),
            ("network/deny", &|domain| Ok(Action::Connect(sample_host(domain)))),
            ("filesystem/denyRead", &|path| decoy(configuration, path, scope).map(Action::Read)),
            ("filesystem/denyWrite", &|path| decoy(configuration, path, scope).map(Action::Write)),
            ("credentials/files", &|path| decoy(configuration, path, scope).map(Action::Read)),
            ("credentials/envVars", &|name| Ok(Action::ReadVariable(name.into()))),
            ("network/deniedDomains", &|domain| Ok(Action::Connect(sample_host(domain)))),
        ];
        for (list, derive) in lists {
            let pointer = format!("/sandbox/{list}");
            for (number, entry) in items(file.at(&pointer)).iter().enumerate() {
                let named = [entry, &entry["path"], &entry["name"], &entry["domain"]];
                let named = &named[if list == "network/deny" && entry.is_object() { 3 } else { 0 }..];
                let texts = named
                    .iter()
                    .map(|value| items(value).first().map_or(std::slice::from_ref(*value), |_| items(value)));
                let texts = texts
                    .map(|texts| Vec::from_iter(texts.iter().filter_map(Value::as_str)))
                    .find(|texts| !texts.is_empty());
                let is_partial = list == "network/deny"
                    && ["access", "path", "when", "unless"].iter().any(|key| entry.get(key).is_some());
                limits.extend(texts.unwrap_or(vec![""]).into_iter().map(|text| Limit {
                    file: at,
                    pointer: child(&pointer, number),
                    subject: format!("sandbox.{} {text}", list.replace('/', ".")),
                    action: match derive(text) {
                        _ if entry["mode"] == "mask" => Err("a mask shows only at a real host"),
                        _ if is_partial => Err("it covers only some requests"),
                        Ok(Action::Read(path)) if entry["access"] == "write" => Ok(Action::Write(path)),
                        action => action,
                    },
                }));
            }
        }
    }
    limits
}

/// The limit that is meant by the strongest file that asks for scrubbed subprocesses.
pub fn scrub(configuration: &Staged) -> Option<Limit> {
    let asking = configuration.settings().filter(|(_, file, _)| settings::means_to_scrub(file.at("")));
    Some(Limit {
        file: asking.last()?.0,
        pointer: child("/env", settings::SCRUB),
        subject: format!("env.{}", settings::SCRUB),
        action: Ok(Action::ReadVariable("AWS_SECRET_ACCESS_KEY".into())),
    })
}

/// A file that the author of a path in the sandbox's settings meant it to cover.
fn decoy(configuration: &Staged, written: &str, scope: Scope) -> Result<String, &'static str> {
    let slip = slips::in_form(written).or_else(|| slips::in_path(written, "/", &configuration.folders));
    let written = slip.as_ref().map_or(written, |slip| &slip.meant[0]);
    let written = path::without_variable(written).unwrap_or(written.into());
    let beside_settings = configuration.folders.user.join(&written);
    let pattern = match written.as_str() {
        "~" => "~/".into(),
        _ if written.starts_with("~/") => written,
        _ if written.starts_with('/') || scope == Scope::User && beside_settings.exists() => {
            format!("//{}", slashed(&beside_settings).trim_start_matches('/'))
        }
        _ => written,
    };
    let mut place = configuration.inside_folder(path::sample(&pattern, Some(Scope::Project))?);
    let real = configuration.folders.real(&place);
    // A lower scope can open a part of a folder, and no part of a file.
    if !real.exists() && real.extension().is_none() && !place.ends_with("/.env") {
        place += "/probe.txt";
    }
    configuration.has_room_for(&calls::read(&place))?;
    Ok(slashed(&configuration.folders.real(&place)))
}
