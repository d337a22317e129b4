//! Puts a scenario's settings and hooks into words, for the record and for bug reports.

use std::path::Path;

use jsonc_parser::parse_to_ast;
use permatrix_reports::{
    escape,
    record::{ScenarioFile, SetupPart},
};
use serde_json::{Value, json};

use super::Scenario;
use crate::experiment::{Entry, Place, Probe, Reply, Settings, evidence::clip, secrets::Secrets};

/// The most that the record keeps of one part.
const MAX_PART: usize = 16 << 10;

/// The largest file of a scenario that the record keeps.
const MAX_FILE: usize = 64 << 10;

/// What the agent is configured with, as the scenario wrote it, and the scenario's own files. Neither has a secret.
pub fn redacted(scenario: &Scenario) -> (Vec<SetupPart>, Vec<ScenarioFile>) {
    let (setup, agent) = (&scenario.setup, &scenario.setup.agent);
    let first = (String::new(), &agent.settings, &setup.workspace.files);
    let changes = setup.calls.iter().filter_map(|call| {
        let before = call.before.as_ref()?;
        Some((format!(", from call {} on", call.id), &before.settings, &before.files))
    });
    let mut parts = Vec::new();
    for (when, scopes, files) in [first].into_iter().chain(changes) {
        parts.extend(
            scopes.iter().map(|(scope, written)| (format!("{scope} settings{when}"), settings(written))),
        );
        parts.extend(files.iter().filter_map(|(path, entry)| match entry {
            Entry::File { text, .. } if path.ends_with(".json") || text.contains("{{hook.") => {
                Some((format!("{path}{when}"), text.clone()))
            }
            _ => None,
        }));
    }
    parts.extend(setup.probes.iter().map(|hook| ("hook".to_owned(), probe(hook))));
    parts.extend((!agent.args.is_empty()).then(|| ("arguments".to_owned(), agent.args.join(" "))));
    parts.extend((!agent.env.is_empty()).then(|| ("variables".to_owned(), escape::json(&agent.env))));
    let host = &setup.host;
    parts.extend(
        (!host.initialize.is_empty()).then(|| ("initialize".to_owned(), escape::json(&host.initialize))),
    );
    parts.extend(
        host.lacks_permission_callback.then(|| ("permission callback".to_owned(), "none".to_owned())),
    );

    // Settings that are no JSON on purpose mostly differ only by a comment or a comma.
    let parse = |text| parse_to_ast(text, &Default::default(), &Default::default()).ok()?.value;
    let parsed = parts.iter().filter_map(|(_, text)| parse(text)).map(Value::from);
    let extras = setup.probes.iter().map(|probe| json!(probe.extra));
    let values: Vec<_> = parsed.chain(extras).chain([json!({"env": agent.env})]).collect();
    let files = own_files(scenario);
    let lines = files.iter().filter_map(|(_, text)| *text).flat_map(str::lines).map(str::to_owned);
    let secrets =
        Secrets::of(&Vec::from_iter(&values), parts.iter().map(|(_, text)| text.clone()).chain(lines));
    let part =
        |(name, text): (String, String)| SetupPart { name, text: clip(&secrets.hide(&text), MAX_PART) };
    let file = |(path, text): (String, Option<&str>)| {
        let hidden = text.map(|text| secrets.hide(text));
        ScenarioFile { path, redacted: hidden.as_deref() != text, text: hidden }
    };
    (parts.into_iter().map(part).collect(), files.into_iter().map(file).collect())
}

/// What is copied with `from` can be anything of its author's, so of that only the names are kept.
fn own_files(scenario: &Scenario) -> Vec<(String, Option<&str>)> {
    let Some(path) = &scenario.path else { return Vec::new() };
    let name = Path::new(path).file_name().unwrap_or_default().display().to_string();
    let scripts =
        Vec::from_iter(scenario.setup.probes.iter().filter_map(|probe| probe.reply.script.as_deref()));
    let named = scenario.attachments.iter().map(|(path, file)| {
        let is_script = scripts.iter().any(|script| script.strip_prefix("{{outside}}/") == Some(path));
        (path.clone(), str::from_utf8(&file.bytes).ok().filter(|_| is_script))
    });
    let all = [(name, Some(&*scenario.text))].into_iter().chain(named);
    all.map(|(path, text)| (path, text.filter(|text| text.len() <= MAX_FILE))).collect()
}

pub fn settings(settings: &Settings) -> String {
    match settings {
        Settings::Table(table) => escape::json(table),
        Settings::Verbatim(text) => text.clone(),
    }
}

pub fn probe(Probe { id, event, matcher, place, extra, reply, on_call }: &Probe) -> String {
    let kind = match place {
        Place::Host => "a callback of the host".to_owned(),
        Place::Http(scope) => format!("an HTTP hook in {scope} settings"),
        Place::Command(scope) => format!("a command in {scope} settings"),
        Place::Manual => format!("a command at {{{{hook.{id}}}}}"),
    };
    let parts = [
        Some(format!("{id}: {event}")),
        matcher.as_ref().map(|matcher| format!("matcher {matcher:?}")),
        Some(kind),
        (!extra.is_empty()).then(|| format!("with {}", Value::Object(extra.clone()))),
        Some(describe_reply(reply, *place)),
    ];
    let others =
        on_call.iter().map(|(call, reply)| format!("; for call {call}: {}", describe_reply(reply, *place)));
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ") + &others.collect::<String>()
}

fn describe_reply(reply: &Reply, place: Place) -> String {
    let (output, end) = match (&reply.script, place) {
        (Some(script), _) => (format!("runs {script}"), None),
        (None, _) if reply.throws => ("throws".into(), None),
        (None, place) => (
            if reply.stdout.is_empty() { "no output".into() } else { format!("output {}", reply.stdout) },
            match place {
                Place::Host | Place::Http(_) => reply.status.map(|status| format!("status {status}")),
                Place::Command(_) | Place::Manual => Some(format!("exit {}", reply.exit)),
            },
        ),
    };
    let parts = [
        (!reply.delay.is_zero()).then(|| format!("waits {}", humantime::format_duration(reply.delay))),
        Some(output),
        (!reply.stderr.is_empty()).then(|| format!("standard error {:?}", reply.stderr)),
        end,
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
