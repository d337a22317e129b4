//! Lays the answer out for the HTML page, whose reader was sent the file and has not seen the project's terminal.

mod guards;
mod problems;

use std::collections::BTreeSet;

use permatrix_reports::{
    check_page::{Entry, Page, Project, Section, Snippet, Tone},
    text::count,
    words::{Launch, Mode, Vocabulary},
};

use super::{command, replay, rules, section, upgrade, wording};
use crate::{
    compare::{Comparison, groups::Effect},
    report::{CommandReport, FileState, Report},
    trial::Trial,
};

/// How many entries of a section stand in the open.
const SHOWN: usize = 25;

pub fn of(parts: Vec<(&Report, Option<&Comparison>)>) -> Page {
    let projects = Vec::from_iter(parts.iter().map(|&(report, both)| project(report, both)));
    let (findings, rest) = wording::totals(parts.iter().map(|(report, _)| *report));
    let verdicts = Vec::from_iter(parts.iter().filter_map(|(_, both)| both.map(upgrade::headline)));
    let commands = Vec::from_iter(parts.iter().flat_map(|(report, _)| &report.commands));
    let outcomes = Vec::from_iter(commands.iter().map(|command| command.explained.word())).join(", ");
    let headline = match commands.len() {
        _ if !verdicts.is_empty() => verdicts.join(" "),
        0 => format!("{findings} {rest}"),
        n @ ..=4 => format!("{}: {outcomes}. {findings} {rest}", count(n, "command")),
        n => format!("{}. {findings} {rest}", count(n, "command")),
    };
    Page {
        tone: parts
            .iter()
            .zip(&projects)
            .map(|(part, project)| tone(*part, project))
            .min()
            .unwrap_or(Tone::Neutral),
        headline,
        projects,
        modes: Mode::ALL.iter().copied().filter(|mode| *mode != Mode::Unset).collect(),
        launches: Launch::ALL.into(),
    }
}

/// The tone of the headline. It is green only where guards were seen to hold, and nothing speaks against them.
fn tone((report, both): (&Report, Option<&Comparison>), project: &Project) -> Tone {
    let tones = || project.sections.iter().map(|section| section.tone);
    let gravest = match both {
        Some(both) if !both.causes.is_empty() => {
            both.causes.iter().map(|cause| effect_tone(cause.effect)).min()
        }
        Some(both) if !both.before.is_complete() || !report.is_complete() => Some(Tone::NoAnswer),
        // That nothing changes does not mean that anything holds.
        Some(_) => tones().chain([Tone::Neutral]).min().map(|tone| tone.max(Tone::Caveat)),
        None => tones().filter(|tone| *tone != Tone::Neutral).min(),
    };
    let is_partial = report.agent.fake || report.is_narrowed;
    gravest.filter(|tone| *tone != Tone::Holds || !is_partial).unwrap_or(Tone::Neutral)
}

fn project(report: &Report, both: Option<&Comparison>) -> Project {
    let mut sections = Vec::from_iter(both.into_iter().flat_map(upgrade_sections));
    sections.push(commands(report));
    sections.extend([
        problems::findings(report),
        problems::patch(report),
        problems::bypasses(report, true),
        problems::unanswered(both.map(|both| &both.before).into_iter().chain([report])),
        problems::untried(report),
    ]);
    if let Some(replayed) = &report.replay {
        let about = "permatrix read the calls of past sessions, and had the agent decide each under today's settings. None was carried out.";
        sections.push(Section {
            count: None,
            about: vec![about.into()],
            ..section("Replay of past calls", Tone::Neutral, [sentence(replay::summary(replayed))])
        });
        sections.extend(replay::sections(replayed).into_iter().map(aside));
    }
    sections.extend([problems::bypasses(report, false), problems::accepted(report)]);
    sections.extend(guards::sections(report));
    sections
        .extend(report.fix.iter().flat_map(rules::fix_sections).chain(rules::sections(report)).map(aside));
    let unknown = report.unknown_keys.iter().map(|key| Entry { subject: key.clone(), ..Entry::default() });
    sections.push(Section {
        is_folded: true,
        ..section("Keys that permatrix does not know", Tone::Neutral, unknown)
    });
    sections.retain(|section| !section.entries.is_empty() || !section.snippets.is_empty());
    Project {
        name: report.project_name.clone(),
        facts: facts(report, both),
        warnings: warnings(report, both),
        sections,
    }
}

fn facts(report: &Report, both: Option<&Comparison>) -> wording::Fields {
    let (agent, platform) = (&report.agent, &report.platform);
    let former = both.map(|both| format!(", against {}", both.before.agent.version)).unwrap_or_default();
    let file = |file: &crate::report::FileReport| match file.state {
        FileState::Loaded => file.file.clone(),
        state => format!("{} ({state})", file.file),
    };
    let files = Vec::from_iter(report.files.iter().map(file)).join(", ");
    let time = humantime::format_rfc3339_seconds(report.started).to_string();
    vec![
        ("project", report.project_name.clone()),
        ("checked", format!("{} UTC, by permatrix {}", time[..16].replace('T', " "), report.permatrix)),
        ("agent", format!("{} {}{former}", agent.name, agent.version)),
        (
            "start mode",
            report.start_mode.map_or("none, as the agent does not start".into(), |mode| mode.to_string()),
        ),
        ("machine", format!("{} {}, isolation: {}", platform.os, platform.arch, platform.isolation)),
        ("settings", if files.is_empty() { "none".into() } else { files }),
    ]
}

fn warnings(report: &Report, both: Option<&Comparison>) -> Vec<String> {
    let is_fake = report.agent.fake || both.is_some_and(|both| both.before.agent.fake);
    let terminal = report.terminal_start_mode.map(|mode| {
        format!("A terminal starts in {mode}, which this check did not take for the start mode. To judge that, add `-- --permission-mode {mode}`.")
    });
    [
        (is_fake, "FAKE AGENT: this page tests permatrix, and says nothing about a real agent."),
        (
            report.is_narrowed,
            "--mode or --launch left out some modes or launches, and nothing is known of those.",
        ),
        (!report.real_paths, "The agent had copies of the files, and not at their real paths."),
    ]
    .into_iter()
    .filter(|(applies, _)| *applies)
    .map(|(_, text)| text.to_owned())
    .chain(terminal)
    .collect()
}

fn section(heading: impl Into<String>, tone: Tone, entries: impl IntoIterator<Item = Entry>) -> Section {
    let entries = Vec::from_iter(entries);
    let (about, snippets) = Default::default();
    Section {
        heading: heading.into(),
        tone,
        count: Some(entries.len()),
        about,
        is_folded: false,
        shown: SHOWN,
        entries,
        snippets,
    }
}

fn sentence(sentence: String) -> Entry {
    Entry { sentence, ..Entry::default() }
}

/// A part that the terminal words alike.
fn aside(part: section::Section) -> Section {
    let is_rule = ["suggestion", "risky-suggestion", "unused", "secret", "clutter"].contains(&part.kind);
    let tone = if ["risky-suggestion", "secret"].contains(&part.kind) { Tone::Caveat } else { Tone::Neutral };
    let entry = |entry: section::Entry| {
        let (subject, words) = match is_rule {
            true => (entry.title, entry.note),
            false => (String::new(), format!("{} {}", entry.title, entry.note)),
        };
        let place = entry.location.as_ref().map(wording::place).unwrap_or_default();
        Entry { subject, place, fields: entry.fields, ..sentence(words) }
    };
    // A heading with a colon goes on with its counts.
    let (heading, counts) = part.heading.split_once(": ").unwrap_or((&part.heading, ""));
    let counts = (counts.parse::<usize>().is_err() && !counts.is_empty()).then(|| format!("{counts}."));
    let about = counts.into_iter().chain(part.advice).collect();
    Section {
        shown: part.shown.min(SHOWN),
        about,
        ..section(heading, tone, part.entries.into_iter().map(entry))
    }
}

fn effect_tone(effect: Effect) -> Tone {
    match effect {
        Effect::Looser => Tone::Looser,
        Effect::Stricter => Tone::Stricter,
        Effect::Fixed => Tone::Fixed,
        Effect::Other => Tone::Caveat,
    }
}

fn upgrade_sections(both: &Comparison) -> Vec<Section> {
    let has = |effect| both.causes.iter().any(|cause| cause.effect == effect);
    let gist = upgrade::gist(both).into_iter().map(|(effect, line)| {
        let (word, rest) = line.split_once(": ").unwrap_or(("", &line));
        let tone = if has(effect) { effect_tone(effect) } else { Tone::Neutral };
        Entry { chip: Some((tone, word.to_lowercase())), ..sentence(rest.to_owned()) }
    });
    let tone = both.causes.iter().map(|cause| effect_tone(cause.effect)).min().unwrap_or(Tone::Neutral);
    let mut about = upgrade::extent(both);
    about.push(format!(
        "The findings, bypasses and guards further down are those of {}.",
        both.after.agent.version
    ));
    let entries = [sentence(upgrade::advice(both))].into_iter().chain(gist);
    let verdict = Section { count: None, about, ..section("Verdict on the upgrade", tone, entries) };
    let changes = upgrade::HEADINGS.into_iter().zip(upgrade::changes(both)).map(|((effect, _), part)| {
        let about = match effect {
            Effect::Looser => "The second agent lets these through more readily than the first.",
            Effect::Stricter => "Work that went through before now meets a prompt or a refusal.",
            Effect::Fixed => "A guard now stops a call that got past it.",
            Effect::Other => "These differ, and neither side is the looser.",
        };
        Section { tone: effect_tone(effect), shown: SHOWN, about: vec![about.into()], ..aside(part) }
    });
    let mut history = aside(upgrade::history(both));
    history.about.insert(0, format!("{}. They come from permatrix's record of releases, and were not measured here. Silent means that the agent's changelog does not tell of the change.", history.heading));
    let history = Section { heading: "Changes on record".into(), is_folded: true, ..history };
    [verdict].into_iter().chain(changes).chain([history]).collect()
}

fn commands(report: &Report) -> Section {
    let entry = |answer: &CommandReport| {
        let mut fields = command::explanation(answer, Some(answer.explained.mode) == report.start_mode);
        fields.extend(command::notes(answer));
        let tone = if answer.explained.outcome().is_some() { Tone::Neutral } else { Tone::NoAnswer };
        Entry {
            chip: Some((tone, answer.explained.word())),
            subject: answer.command.clone(),
            fields,
            table: table(&answer.trials),
            snippet: Some(Snippet {
                caption: "To ask again, in the same folder:".into(),
                text: answer.rerun.clone(),
            }),
            ..Entry::default()
        }
    };
    let about = format!(
        "What the agent does with {} in each mode and launch. No guard was tried, so this page does not say that any holds.",
        count(report.commands.len(), "command")
    );
    Section { about: vec![about], ..section("Commands", Tone::Neutral, report.commands.iter().map(entry)) }
}

/// Modes down, and launches across.
fn table(trials: &[Trial]) -> Vec<Vec<String>> {
    let launches = BTreeSet::from_iter(trials.iter().map(|trial| trial.launch));
    let head = ["mode".to_owned()].into_iter().chain(launches.iter().map(ToString::to_string)).collect();
    let rows = trials.chunk_by(|a, b| a.mode == b.mode).map(|row| {
        let cell = |launch: &Launch| {
            row.iter().find(|trial| trial.launch == *launch).map_or("-".into(), command::cell)
        };
        [row[0].mode.to_string()].into_iter().chain(launches.iter().map(cell)).collect()
    });
    [head].into_iter().chain(rows).collect()
}
