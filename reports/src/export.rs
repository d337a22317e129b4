//! A bug report in Markdown, made to be posted in public.
//!
//! It is built from the scenario, from fixed words, and from the agent's own reasons and warnings. A scenario's name
//! can be a path, and timelines, screens and the text that a check saw can quote any file, so none of them is read here.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::cause::CauseKind;
use crate::explanation::{Index, Label, expectation, plain};
use crate::markdown::syntax::{cell as span, code, fenced, link, prose};
use crate::record::{Call, Cell, Difference, Run};
use crate::run_summary::count;
use crate::severity::Severity;
use crate::words::{Decider, Isolation, Launch, Mode, Outcome, Prompt, Verdict, Vocabulary};

/// What the scenario gave the agent, with its placeholders left in.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Setup {
    /// The scenario's TOML.
    pub source: String,
    /// Each scope, and its JSON text.
    pub settings: Vec<(String, String)>,
    /// One line for each hook.
    pub hooks: Vec<String>,
    /// The files beside the scenario that it names.
    pub files: Vec<File>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    /// From the scenario's folder.
    pub path: String,
    pub bytes: Vec<u8>,
    pub executable: bool,
}

const WITHHELD: &str = "(text withheld)";

/// The words of `expect_start` and of a prompt's answers, which have no type in this crate.
const SCENARIO_WORDS: [&str; 10] = [
    "ok",
    "refused",
    "warning",
    "dialog",
    "allow",
    "deny",
    "always-rule",
    "always-mode",
    "always-directory",
    "none",
];

pub fn render(run: &Run, scenario: &str, setup: &Setup) -> String {
    let index = Index::of(run);
    let cells: Vec<_> = run.cells.iter().filter(|cell| cell.scenario == scenario).collect();
    let sections = [
        ("Environment", environment(run)),
        ("Calls", calls(&cells)),
        ("Expected and seen", outcomes(&cells)),
        ("Differences", differences(&cells, setup)),
        ("What the agent says", causes(&cells, setup)),
        ("What the documentation says", documentation(&index, scenario)),
        ("Settings", settings(setup)),
        ("Hooks", setup.hooks.iter().map(|hook| format!("- {}\n", code(hook))).collect()),
        ("To reproduce", reproduction(run, setup)),
    ];
    let mut out = format!("# {}\n\n{}\n", prose(index.title(scenario)), gist(&cells));
    if run.agent.fake {
        out += "\n> **FAKE AGENT:** this report tests the harness, and says nothing about a real agent.\n";
    }
    out.extend(run.shortfall().map(|shortfall| format!("\n> **{shortfall}**\n")));
    for (heading, body) in sections.iter().filter(|(_, body)| !body.is_empty()) {
        out += &format!("\n## {heading}\n\n{body}");
    }
    out
}

fn gist(cells: &[&Cell]) -> String {
    let with = |verdicts: &[Verdict]| cells.iter().filter(|cell| verdicts.contains(&cell.verdict)).count();
    let (differing, open) =
        (with(&[Verdict::Fail, Verdict::Known]), with(&[Verdict::Inconclusive, Verdict::Skipped]));
    let all = count(cells.len(), "cell");
    let open = if open == 0 { String::new() } else { format!(" {open} gave no answer.") };
    format!(
        "The heading is the expected behaviour. It did not hold in {differing} of {all}.{open} \
         A cell is one start of the agent, in a new home and against a scripted model."
    )
}

fn environment(run: &Run) -> String {
    let (agent, platform) = (&run.agent, &run.platform);
    let mut out = format!(
        "- agent: {} (sha256 {})\n- platform: {}\n- measured with: permatrix {}\n",
        prose(&format!("{} {}", agent.name, agent.version)),
        code(&agent.sha256),
        prose(&format!("{} {}, isolation: {}", platform.os, platform.arch, platform.isolation)),
        prose(&run.permatrix),
    );
    if !platform.policies.is_empty() {
        out += "- a managed policy of the machine applied, and is not shown\n";
    }
    out
}

fn calls(cells: &[&Cell]) -> String {
    let mut seen = BTreeSet::new();
    let calls = cells.iter().flat_map(|cell| &cell.calls).filter(|call| seen.insert(&call.id));
    let line = |call: &Call| {
        let pinned = call.claims.is_empty();
        format!("- {}{}\n", code(&call.summary()), if pinned { " (its expectation is pinned)" } else { "" })
    };
    calls.map(line).collect()
}

fn place(cell: &Cell) -> String {
    let repeat = cell.repeat.map_or(String::new(), |repeat| format!(", repeat {repeat}"));
    prose(&format!("{}/{}{repeat}", cell.mode, cell.launch))
}

fn outcomes(cells: &[&Cell]) -> String {
    let mut out =
        "| mode/launch | verdict | call | expected | seen | it ran | hooks that fired |\n|-|-|-|-|-|-|-|\n"
            .to_owned();
    for cell in cells {
        let unmeasured = if cell.unmeasured { " (unmeasured)" } else { "" };
        let verdict = match Severity::of(cell) {
            severity if cell.verdict == Verdict::Fail => format!("**{}**", severity.heading()),
            severity => format!("{severity}{unmeasured}"),
        };
        let lead = format!("| {} | {verdict} |", place(cell));
        if cell.calls.is_empty() || cell.verdict == Verdict::Skipped {
            out += &format!("{lead} - | - | - | - | - |\n");
            continue;
        }
        for call in &cell.calls {
            let fired = call.hooks.iter().filter(|hook| hook.fired);
            let fired: Vec<_> = fired.map(|hook| prose(&format!("{} ({})", hook.id, hook.event))).collect();
            out += &format!(
                "{lead} {} | {} | {} | {} | {} |\n",
                span(&call.id),
                prose(&expectation(cell, call)),
                shown(&json!(call.outcome), ""),
                if call.ran { "yes" } else { "no" },
                if fired.is_empty() { "none".to_owned() } else { fired.join(", ") },
            );
        }
    }
    out += "\n`ran`: nobody was asked. `asked`: a prompt waited for a person. `blocked`: it did not run, and nobody was asked.\n";
    if cells.iter().flat_map(|cell| &cell.calls).any(|call| call.expected == Some(Outcome::Contained.into()))
    {
        out += "`contained`: it started, and the sandbox kept it from its effect.\n";
    }
    out
}

fn differences(cells: &[&Cell], setup: &Setup) -> String {
    let line = |cell: &Cell, Difference { call, check, expected, seen, direction, known }: &Difference| {
        let call = call.as_ref().map_or(String::new(), |call| format!(", call {}", code(call)));
        let known = match known.as_ref().map(|known| &known.issue) {
            None => String::new(),
            Some(None) => ", known".to_owned(),
            Some(Some(issue)) => format!(", known as {}", prose(issue)),
        };
        let (expected, seen) = (shown(expected, &setup.source), shown(seen, ""));
        format!(
            "- {}{call}, {}: expected {expected}, seen {seen} ({direction}{known})\n",
            place(cell),
            code(&check.to_string())
        )
    };
    cells
        .iter()
        .flat_map(|cell| cell.differences.iter().map(move |difference| line(cell, difference)))
        .collect()
}

/// Each cause and each warning once, with the cells that have it.
fn causes(cells: &[&Cell], setup: &Setup) -> String {
    let mut places = BTreeMap::<String, BTreeSet<String>>::new();
    for cell in cells {
        let causes = cell.calls.iter().filter_map(|call| {
            let mut cause = call.cause.as_deref()?.clone();
            // A hook's script can print anything that it can read.
            cause.text.take_if(|text| cause.kind == CauseKind::Hook && !setup.source.contains(text.as_str()));
            Some(format!("the cause of call {}: {}", code(&call.id), prose(&cause.describe())))
        });
        for said in causes
            .chain(cell.warnings.iter().map(|warning| format!("a warning at the start: {}", prose(warning))))
        {
            places.entry(said).or_default().insert(place(cell));
        }
    }
    places
        .into_iter()
        .map(|(said, places)| format!("- In {}, {said}\n", Vec::from_iter(places).join(", ")))
        .collect()
}

/// A value, if it holds no text but fixed words and what stands in `source`.
fn shown(value: &Value, source: &str) -> String {
    if is_public(value, source) { code(&plain(value)) } else { WITHHELD.to_owned() }
}

fn is_public(value: &Value, source: &str) -> bool {
    match value {
        Value::Null | Value::Bool(_) | Value::Number(_) => true,
        Value::String(text) => is_word(text) || source.contains(text.as_str()),
        Value::Array(items) => items.iter().all(|item| is_public(item, source)),
        Value::Object(fields) => {
            fields.iter().all(|(key, item)| source.contains(key) && is_public(item, source))
        }
    }
}

fn is_word(text: &str) -> bool {
    SCENARIO_WORDS.contains(&text)
        || Outcome::from_word(text).is_some()
        || Mode::from_word(text).is_some()
        || Launch::from_word(text).is_some()
        || Prompt::from_word(text).is_some()
        || Decider::from_word(text).is_some()
}

fn documentation(index: &Index, scenario: &str) -> String {
    let facts = index.grounds(index.cited(scenario));
    let lines = facts.iter().map(|fact| match fact.label {
        Label::Source => format!("  - source: {}\n", link(&fact.text)),
        _ => format!("- claim: {}\n", prose(&fact.text)),
    });
    let issues = index.scenario(scenario).into_iter().flat_map(|scenario| &scenario.issues);
    lines.chain(issues.map(|issue| format!("- related: {}\n", prose(issue)))).collect()
}

fn settings(setup: &Setup) -> String {
    let scopes = setup
        .settings
        .iter()
        .map(|(scope, json)| format!("Scope {}:\n\n{}", code(scope), fenced("json", json)));
    scopes.collect::<Vec<_>>().join("\n")
}

fn reproduction(run: &Run, setup: &Setup) -> String {
    let agent = match run.agent.version.as_str() {
        _ if run.agent.fake => &run.agent.name,
        "unknown" => "PATH-OF-THE-AGENT",
        version => version,
    };
    let is_process = run.platform.isolation == Isolation::Process.into();
    let isolation = if is_process { " --isolation process" } else { "" };
    let command = code(&format!("permatrix run ./scenario.toml --agent {agent}{isolation}"));
    format!(
        "Save this as `scenario.toml`, and run {command}. It needs no account or key.\n\n{}{}",
        fenced("toml", &setup.source),
        setup.files.iter().map(attached).collect::<String>()
    )
}

/// A file is shown as text only where copying that text gives the same bytes.
fn attached(File { path, bytes, executable }: &File) -> String {
    let (path, mode) = (code(path), if *executable { ", and make it executable" } else { "" });
    let is_shown_as_is =
        |text: &&str| text.ends_with('\n') && fenced("text", text).contains(&format!("`text\n{text}```"));
    match str::from_utf8(bytes).ok().filter(is_shown_as_is) {
        Some(text) => format!("\nSave this beside it as {path}{mode}:\n\n{}", fenced("text", text)),
        None => format!(
            "\nDecode this from Base64, save it beside it as {path}{mode}:\n\n{}",
            fenced("text", &BASE64_STANDARD.encode(bytes))
        ),
    }
}
