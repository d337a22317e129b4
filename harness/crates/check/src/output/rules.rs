//! Words what is said of rules beside their verdicts: clutter, secrets, the agent's warnings, and what a fix did.

use permatrix_reports::text::count;

use super::section::{Entry, Section};
use crate::{
    clutter::{Clutter, ClutterKind},
    fix::FixReport,
    report::{Report, WrittenRule},
};

/// The start of the first line. A rule or a command can be a whole script.
pub fn shortened(text: &str, length: usize) -> String {
    let start: String = text.lines().next().unwrap_or_default().chars().take(length).collect();
    if start.len() < text.len() { start + " …" } else { start }
}

fn short(rule: &str) -> String {
    shortened(rule, 80)
}

pub fn entry(rule: &WrittenRule) -> Entry {
    Entry { location: Some(rule.location.clone()), ..Entry::new(short(&rule.rule)) }
}

fn clutter_entry(Clutter { rule, kind, by, .. }: &Clutter) -> Entry {
    let other = by.as_ref().map(|by| {
        let file = if by.location.file == rule.location.file {
            String::new()
        } else {
            format!(" in {}", by.location.file)
        };
        let line = by.location.line.map(|line| format!(" on line {line}")).unwrap_or_default();
        if *kind == ClutterKind::Duplicate {
            format!("the rule{line}{file}")
        } else {
            format!("{}{file}", short(&by.rule))
        }
    });
    let other = other.unwrap_or_default();
    let note = match kind {
        ClutterKind::Duplicate => format!("repeats {other}"),
        ClutterKind::Covered => format!("is covered by {other}"),
        ClutterKind::Shadowed => format!("is shadowed by the guard {other}"),
        ClutterKind::Junk => "is a fragment of a command".into(),
    };
    Entry { note, ..entry(rule) }
}

pub fn sections(report: &Report) -> Vec<Section> {
    let mut clutter = Vec::from_iter(&report.clutter);
    clutter.sort_by_key(|clutter| clutter.kind);
    let kinds = Vec::from_iter(clutter.chunk_by(|a, b| a.kind == b.kind));
    let counts = Vec::from_iter(kinds.iter().map(|alike| format!("{} {}", alike.len(), alike[0].kind)));
    // The first of each kind come first, since the terminal shows only a few.
    let mut ranked = Vec::from_iter(kinds.iter().flat_map(|alike| alike.iter().enumerate()));
    ranked.sort_by_key(|(rank, _)| *rank);
    let advice = match report.fix {
        Some(_) => "A fix leaves those that only another file makes redundant, and those of a managed file.",
        None => "--diff shows how to remove them, and --fix does it.",
    };
    vec![
        Section::new("The agent warns", "warning", report.warnings.iter().map(Entry::new)).showing(3),
        Section::new(
            "Rules that seem to hold a secret",
            "secret",
            report.rules_with_secrets.iter().map(entry),
        )
        .showing(5)
        .advising("Remove each by hand, and replace the secret if the file was ever shared."),
        Section::new(
            format!("Allow rules that do nothing: {}", counts.join(", ")),
            "clutter",
            ranked.iter().map(|(_, clutter)| clutter_entry(clutter)),
        )
        .showing(8)
        .advising(advice),
    ]
}

/// What a fix did or would do, as sentences.
pub fn fix_summary(fix: &FixReport) -> String {
    if fix.files.is_empty() {
        return "There is nothing that --fix can change.".into();
    }
    let changes = if fix.written { "Changed" } else { "--fix would change" };
    let stricter = match fix.stricter.len() {
        0 => "all end the same".into(),
        stricter => format!("none is looser, and a mended guard stops {stricter}"),
    };
    let copies =
        fix.copies.iter().map(|folder| format!(" The files as they were are in {}.", folder.display()));
    format!(
        "{changes} {}: {} mended, {} removed. Of {} decided before and after, {stricter}.{}",
        fix.files.join(" and "),
        count(fix.fixed.len(), "finding"),
        count(fix.removed.len(), "allow rule"),
        count(fix.compared, "call"),
        copies.collect::<String>(),
    )
}

pub fn fix_sections(fix: &FixReport) -> Vec<Section> {
    vec![
        Section::new("Mended", "mended", fix.fixed.iter().map(Entry::new)),
        Section::new(
            "Calls that a mended guard stops",
            "stopped-by-fix",
            fix.stricter.iter().map(Entry::new),
        )
        .showing(5),
        Section::new(
            "Changes that were tried and left out",
            "fix-left-out",
            fix.left_out.iter().map(Entry::new),
        ),
    ]
}
