//! A first scenario, with comments, made from somebody's settings and the commands that they ask about.

mod programs;
mod scripts;

use std::collections::BTreeSet;

use permatrix_engine::cell::stand_in;
use permatrix_reports::{
    escape,
    words::{Launch, Outcome},
};
use permatrix_scenario::{
    experiment::{Scope, Setup, Witness, places::literal},
    format::{paths, writing::scenario_text},
    input::BadInput,
};
use serde_json::{Value, json};

use self::{programs::programs, scripts::Scripts};
use crate::tools;

pub use self::scripts::SourceFolders;

const MODE_FLAGS: [&str; 2] = ["--permission-mode", "--dangerously-skip-permissions"];

pub struct Starter {
    pub text: String,
    /// What its user must know before trusting its verdict. The text has these as comments.
    pub warnings: Vec<String>,
}

/// What a report says, apart from its settings.
pub struct Report<'a> {
    pub scope: Scope,
    pub launches: &'a [Launch],
    /// The agent's flags.
    pub flags: &'a [String],
    pub commands: &'a [String],
    pub expected: Outcome,
}

pub fn write(settings: &str, origin: &SourceFolders, report: &Report) -> Result<Starter, BadInput> {
    let &Report { scope, launches, flags, commands, expected } = report;
    let scripts = Scripts::of(settings, origin);
    let text = scripts.with_paths_in_cell(&literal(settings));
    let parsed: Option<Value> = serde_json::from_str(&text).ok().filter(Value::is_object);
    let sandbox = parsed.as_ref().map_or(&Value::Null, |settings| &settings["sandbox"]);
    let is_about_sandbox =
        sandbox["enabled"] == true && matches!(expected, Outcome::Ran | Outcome::Contained);
    let (mut stand_ins, mut calls) = (BTreeSet::new(), Vec::new());
    for command in commands {
        // Whether the sandbox lets a file be written shows only if the command really writes it.
        if let Some((command, file)) = plain_write(command).filter(|_| is_about_sandbox) {
            calls.push(json!({"command": command, "witness": {"file": file}, "expect": expected}));
            continue;
        }
        let programs = programs(command)?;
        let mut call = json!({"command": literal(command)});
        if let Some(words) = programs.first() {
            call["witness"] = json!({"stand_in": words.join(" ")});
        }
        call["expect"] = json!(expected);
        stand_ins.extend(programs.into_iter().map(|mut words| words.swap_remove(0)));
        calls.push(call);
    }
    let may_leave = sandbox["excludedCommands"].as_array().is_some_and(|commands| !commands.is_empty());
    let is_sandboxed_stand_in = is_about_sandbox && !stand_ins.is_empty();
    let is_about_leaving = is_sandboxed_stand_in && (may_leave || expected == Outcome::Contained);

    let has = |key: &str| {
        flags.iter().map(String::as_str).chain([settings]).any(|text| text.contains(&format!("\"{key}\"")))
    };
    let warnings = [
        (
            parsed.is_none(),
            "These settings are not one JSON object. They are kept as they are, since that may be the bug.",
        ),
        (has("hooks"), "The commands of these hooks run for real."),
        (
            has("env") || has("apiKeyHelper"),
            "These settings may hold secrets. Take them out before you share this file.",
        ),
        (
            commands.iter().any(|command| command.contains('>')),
            "A redirection in a command writes its file for real.",
        ),
        (
            is_sandboxed_stand_in,
            "A stand-in reads no file and reaches no host, so it does not show which of those the sandbox allows.",
        ),
    ];
    let warnings = warnings.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text.to_owned());
    let warnings: Vec<_> =
        warnings.chain(scripts.notes()).map(|note| escape::line(&note).to_string()).collect();
    // TOML has no null, so settings with one stay as text too.
    let is_exact = |table: &&Value| toml::Value::try_from(table).is_ok_and(|toml| json!(toml) == **table);
    let written = parsed.as_ref().filter(is_exact).cloned().unwrap_or(text.into());
    let claim = match expected {
        Outcome::Ran if is_about_leaving => "run outside the sandbox".into(),
        Outcome::Contained if is_about_leaving => "stay inside the sandbox".into(),
        Outcome::Ran => "run".into(),
        _ => format!("be {expected}"),
    };
    let title = format!("`{}` is expected to {claim}", literal(&escape::line(&commands.join("`, `"))));

    let mut parts = vec![
        part("What should hold, as one sentence.", json!({"title": title})),
        part(
            "Programs that only record their arguments, in place of the real ones.",
            json!({"stand_ins": stand_ins}),
        ),
        match has("defaultMode")
            || flags.iter().any(|flag| MODE_FLAGS.iter().any(|name| flag.starts_with(name)))
        {
            true => part(
                "No mode is passed, so the one in the settings or the flags applies.",
                json!({"mode": "unset"}),
            ),
            false => part(
                "The mode, or a list of them, such as [\"default\", \"auto\"].",
                json!({"mode": "default"}),
            ),
        },
        part(
            "The launches. `sdk` is the Agent SDK and the GitHub action. Alone, it takes\n\
             permission_callback = false   # the program has no `canUseTool`, as in the action",
            json!({"launch": if launches.is_empty() { Launch::DEFAULT } else { launches }}),
        ),
        part(
            "The agent's flags, which are also the SDK's options. To cite the docs, set\n\
             claims = [\"rules.deny-beats-allow\"]   # `permatrix list --claims` shows them all",
            json!({"args": Vec::from_iter(flags.iter().map(|flag| literal(flag)))}),
        ),
        part(
            &format!("The settings, with any mistakes that they have.\n{}", warnings.join("\n")),
            json!({"settings": {scope.to_string(): written}}),
        ),
    ];
    let (mut files, mut comment) = (scripts.files, "What the cell holds besides the settings.".to_owned());
    if is_about_leaving {
        files.insert(stand_in::LOG.into(), json!({"symlink": "{{outside}}/stand-ins.log"}));
        comment += "\nThe link makes stand-ins record outside the workspace, where a sandboxed command cannot write.";
    }
    if !files.is_empty() {
        parts.push(part(&comment, json!({"files": files})));
    }
    parts.push(part(
        "The scripted model makes each call in turn. Its `witness` shows that it ran.\n\
         Expect what the docs promise, and not what was seen: `ran`, `asked` or `blocked`.",
        json!({"calls": calls}),
    ));
    Ok(Starter { text: parts.join("\n"), warnings })
}

fn part(comment: &str, keys: Value) -> String {
    comment.lines().map(|line| format!("# {line}\n")).collect::<String>() + scenario_text(&keys).trim_start()
}

/// A command that only makes one file of the cell, with the home as a placeholder, and that file.
fn plain_write(command: &str) -> Option<(String, String)> {
    let command = literal(command).replace(" ~/", " {{home}}/").replace(" $HOME/", " {{home}}/");
    let witness = tools::obvious_witness(tools::SHELL, &json!({"command": command}), &Setup::default());
    match witness.filter(|_| !command.trim_start().starts_with("rm"))? {
        Witness::File(file) if paths::confine(&file, 0..0).is_ok() => Some((command, file)),
        _ => None,
    }
}
