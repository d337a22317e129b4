//! A first scenario, with comments, made from somebody's settings and the commands that they ask about.

use std::collections::BTreeSet;

use permatrix_reports::{escape, words::Outcome};
use serde_json::{Value, json};

use crate::{
    experiment::{Scope, places::literal},
    input::BadInput,
    scenario::writing::scenario_text,
};

/// Words that stand before the program of a command, and run it.
#[rustfmt::skip]
const BEFORE_PROGRAM: [&str; 17] = [
    "!", "{", "if", "then", "elif", "else", "while", "until", "do", "time", "command", "env", "nice", "nohup", "stdbuf",
    "timeout", "xargs",
];

/// Words that the shell carries out itself, and that change nothing outside it.
#[rustfmt::skip]
const OF_THE_SHELL: [&str; 14] =
    ["}", "fi", "done", "for", "cd", "echo", "printf", "pwd", "true", "false", "test", "[", "export", "wait"];

pub struct Starter {
    pub text: String,
    /// What its user must know before trusting its verdict. The text has these as comments.
    pub warnings: Vec<&'static str>,
}

pub fn write(
    settings: &str,
    scope: Scope,
    commands: &[String],
    expected: Outcome,
) -> Result<Starter, BadInput> {
    let (mut stand_ins, mut calls) = (BTreeSet::new(), Vec::new());
    for command in commands {
        let programs = programs(command)?;
        let mut call = json!({"command": literal(command)});
        if let Some(words) = programs.first() {
            call["witness"] = json!({"stand_in": words.join(" ")});
        }
        call["expect"] = json!(expected);
        stand_ins.extend(programs.into_iter().map(|mut words| words.swap_remove(0)));
        calls.push(call);
    }
    let parsed: Option<Value> = serde_json::from_str(&literal(settings)).ok().filter(Value::is_object);
    let has = |key: &str| settings.contains(&format!("\"{key}\""));
    let warnings = [
        (
            parsed.is_none(),
            "These settings are not one JSON object. They are kept as they are, since that may be the bug.",
        ),
        (
            has("hooks"),
            "The commands of these hooks run for real, and one whose script is not in [files] guards nothing.",
        ),
        (
            has("env") || has("apiKeyHelper"),
            "These settings may hold secrets. Take them out before you share this file.",
        ),
        (
            commands.iter().any(|command| command.contains('>')),
            "A redirection in a command writes its file for real.",
        ),
    ];
    let warnings: Vec<_> =
        warnings.into_iter().filter_map(|(applies, text)| applies.then_some(text)).collect();
    // TOML has no null, so settings with one stay as text too.
    let written = parsed
        .filter(|table| toml::Value::try_from(table).is_ok_and(|it| json!(it) == *table))
        .unwrap_or_else(|| literal(settings).into());
    let title = format!("`{}` is expected to be {expected}", literal(&escape::line(&commands.join("`, `"))))
        .replace("to be ran", "to run");
    let parts = [
        ("What should hold, as one sentence.", json!({"title": title})),
        (
            "Programs that only record their arguments, in place of the real ones.",
            json!({"stand_ins": stand_ins}),
        ),
        (
            "It runs in all four launches and in the default mode. To change that, or to cite the docs, set these:\n\
             launch = [\"print\", \"host\", \"pty\", \"bg\"]\n\
             mode = [\"default\", \"auto\"]\n\
             claims = [\"rules.deny-beats-allow\"]   # `permatrix list --claims` shows them all",
            json!({}),
        ),
        (
            &["The settings, with any mistakes that they have."]
                .into_iter()
                .chain(warnings.clone())
                .collect::<Vec<_>>()
                .join("\n"),
            json!({"settings": {scope.to_string(): written}}),
        ),
        (
            "The scripted model makes each call in turn. Its `witness` shows that it ran.\n\
             Expect what the docs promise, and not what was seen: `ran`, `asked` or `blocked`.",
            json!({"calls": calls}),
        ),
    ];
    let part = |(comment, keys): &(&str, Value)| {
        comment.lines().map(|line| format!("# {line}\n")).collect::<String>()
            + scenario_text(keys).trim_start()
    };
    Ok(Starter { text: parts.iter().map(part).collect::<Vec<_>>().join("\n"), warnings })
}

/// Each program that the command runs, with those of its first words that the shell passes on unchanged.
fn programs(command: &str) -> Result<Vec<Vec<String>>, BadInput> {
    let wrong = |cause: &str, help| BadInput::new(format!("the command `{command}` {cause}"), help);
    let mut programs = Vec::new();
    for part in simple_commands(command) {
        let words = shlex::split(&part)
            .ok_or_else(|| wrong("has quotes that cannot be followed", "write it more plainly"))?;
        let is_before = |word: &String| {
            BEFORE_PROGRAM.contains(&word.as_str())
                || word.contains('=')
                || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
        };
        // These would have the real program found in place of its stand-in.
        let resets_path = |word: &String| {
            word.starts_with("PATH=") || ["-", "-i", "--ignore-environment", "-p"].contains(&word.as_str())
        };
        if words.iter().take_while(|word| is_before(word) || *word == "export").any(resets_path) {
            return Err(wrong(
                "changes where programs are looked for",
                "leave that part out, or write the scenario by hand",
            ));
        }
        let words: Vec<_> = words.into_iter().skip_while(is_before).collect();
        let is_plain = |word: &String| !word.contains(['$', '*', '?', '~', '<', '>', '{', '[', '\\']);
        match words.first() {
            None => {}
            Some(word) if OF_THE_SHELL.contains(&word.as_str()) || word.starts_with(['<', '>']) => {}
            Some(word)
                if word.contains('/')
                    || !is_plain(word)
                    || ["eval", "exec", "source", ".", "kill"].contains(&word.as_str()) =>
            {
                let help = "name a program that is found on PATH, or write the scenario by hand";
                return Err(wrong(&format!("runs `{word}`, for which nothing harmless can stand in"), help));
            }
            Some(_) => programs.push(words.into_iter().take_while(is_plain).collect()),
        }
    }
    Ok(programs)
}

/// The command, cut at each separator and bracket that is not quoted.
fn simple_commands(command: &str) -> Vec<String> {
    let (mut parts, mut part, mut quote, mut previous) = (Vec::new(), String::new(), None, ' ');
    for c in command.chars() {
        match (quote, c) {
            _ if previous == '\\' && quote != Some('\'') => {}
            (None, '\'' | '"') => quote = Some(c),
            (Some(open), _) if c == open => quote = None,
            (None, '&') if previous == '>' => {}
            (None, ';' | '&' | '|' | '(' | ')' | '`' | '\n') => {
                parts.push(std::mem::take(&mut part));
                previous = c;
                continue;
            }
            // What a substitution inside quotes runs cannot be seen from here, so the quotes are left open.
            (Some('"'), '`' | '(') if c == '`' || previous == '$' => return vec!["\"".into()],
            _ => {}
        }
        part.push(c);
        previous = if previous == '\\' { ' ' } else { c };
    }
    parts.push(part);
    parts
}
