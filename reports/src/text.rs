//! What a person sees in a terminal. The text is styled, and reads the same with the styles stripped.

pub use crate::run_summary::count;
use std::iter;

use crate::explanation::{Fact, Index, Label, probe_facts};
use crate::matrix::{Entry, Matrix};
use crate::record::{Cell, Results, Run};
use crate::severity::Severity;
use crate::terminal::{ALARM, BOLD, DIM, PLAIN, Page, style};
use crate::{compare, escape};

/// The matrix stays within this many columns. A name that leaves no room gets a line of its own.
const WIDTH: usize = 80;

/// For each run: its matrix, the explanation of each cell that needs one, and its totals.
pub fn summary(results: &Results) -> String {
    let mut page = Page::default();
    if results.runs.is_empty() {
        page.line(0, &[(BOLD, "No runs")]);
    }
    for run in &results.runs {
        let index = Index::of(run);
        page.gap();
        header(&mut page, run);
        page.gap();
        matrix(&mut page, &Matrix::of(&index));
        for explanation in index.explanations() {
            page.gap();
            page.line(
                0,
                &[
                    (style(explanation.severity), explanation.severity.heading().as_str()),
                    (BOLD, explanation.scenario),
                ],
            );
            page.line(2, &[(PLAIN, index.title(explanation.scenario))]);
            page.field(2, "in", &explanation.places());
            facts(&mut page, &explanation.facts_and_reruns());
        }
        let unstable = compare::unstable(run);
        if !unstable.is_empty() {
            page.gap();
            page.line(
                0,
                &[(style(Severity::Inconclusive), "UNSTABLE"), (BOLD, "these cells differ between repeats")],
            );
            unstable.iter().for_each(|id| page.line(2, &[(PLAIN, id)]));
        }
        page.gap();
        // The header has scrolled away by now.
        let worst = run.cells.iter().map(Severity::of).min();
        page.line(
            0,
            &[
                (worst.map_or(BOLD, style), run.totals().as_str()),
                (ALARM, if run.agent.fake { "[FAKE AGENT]" } else { "" }),
                (ALARM, if run.falls_short() { "[INCOMPLETE]" } else { "" }),
            ],
        );
    }
    page.finish()
}

/// One cell in full.
pub fn explain(run: &Run, cell: &Cell) -> String {
    let (index, severity) = (Index::of(run), Severity::of(cell));
    let mut page = Page::default();
    header(&mut page, run);
    page.gap();
    let repeat = cell.repeat.map_or(String::new(), |repeat| format!("(repeat {repeat})"));
    page.line(0, &[(style(severity), &severity.heading()), (BOLD, &cell.id), (PLAIN, &repeat)]);
    page.line(2, &[(PLAIN, index.title(&cell.scenario))]);
    let seen = cell.mode_seen.as_ref().map_or("none".to_owned(), ToString::to_string);
    page.field(2, "mode", &format!("{}, and the agent reported {seen}", cell.mode));
    page.field(2, "took", &format!("{:.1} s", cell.seconds));
    cell.reason.iter().for_each(|reason| page.field(2, Label::Reason, reason));
    facts(&mut page, index.facts(cell).iter().filter(|fact| fact.label != Label::Reason));

    page.gap();
    page.line(0, &[(BOLD, "Evidence")]);
    facts(&mut page, &probe_facts(&cell.hooks, &cell.checks));
    if cell.calls.is_empty() {
        facts(&mut page, &index.grounds(index.cited(&cell.scenario)));
    }
    for call in &cell.calls {
        page.gap();
        facts(&mut page, &index.call_facts(cell, call));
        facts(&mut page, &probe_facts(&call.hooks, &call.checks));
        call.waited.iter().for_each(|seconds| page.field(2, "prompt", &format!("stood for {seconds:.1} s")));
        for (n, line) in call.screen.iter().flat_map(|screen| screen.trim_end().lines()).enumerate() {
            page.field(2, if n == 0 { "screen" } else { "" }, format!("| {line}").trim_end());
        }
    }

    if !cell.timeline.is_empty() {
        page.gap();
        page.line(0, &[(BOLD, "Timeline")]);
    }
    for moment in &cell.timeline {
        let call = moment.call.as_ref().map_or(String::new(), |call| format!("call {call}:"));
        page.line(2, &[(DIM, &format!("{:>7.2} s", moment.at)), (BOLD, &call), (PLAIN, &moment.text)]);
    }
    if let Some(rerun) = &cell.rerun {
        page.gap();
        page.line(0, &[(BOLD, "Rerun")]);
        page.line(2, &[(PLAIN, rerun)]);
    }
    page.finish()
}

fn header(page: &mut Page, run: &Run) {
    page.line(0, &[(BOLD, run.label())]);
    run.warnings().iter().for_each(|warning| page.line(0, &[(ALARM, warning)]));
}

fn facts<'a>(page: &mut Page, facts: impl IntoIterator<Item = &'a Fact>) {
    facts.into_iter().for_each(|fact| page.field(2, fact.label, &fact.text));
}

fn matrix(page: &mut Page, matrix: &Matrix) {
    if matrix.rows.is_empty() {
        return;
    }
    let width = |text: &str| escape::line(text).chars().count();
    let word =
        |entry: &Option<Entry>| entry.as_ref().map_or("-".to_owned(), |entry| entry.word() + &entry.marks());
    let widths: Vec<_> = (matrix.launches.iter().enumerate())
        .map(|(column, launch)| {
            let words = matrix.rows.iter().map(|row| word(&row.entries[column]).len());
            words.fold(width(&launch.to_string()), usize::max)
        })
        .collect();
    let names: Vec<_> = matrix.rows.iter().map(|row| row.name() + row.marks()).collect();
    let room = WIDTH.saturating_sub(widths.iter().map(|width| width + 2).sum());
    let first = names
        .iter()
        .map(|name| width(name))
        .filter(|width| *width <= room)
        .fold("scenario".len(), usize::max);

    let mut line = |name: &str, name_style, entries: Vec<(_, String)>| {
        let fits = width(name) <= first;
        if !fits {
            page.line(0, &[(name_style, name)]);
        }
        let lead = if fits { name } else { "" };
        let pad = |text: &str, to: usize| format!("{text}{}", " ".repeat(to + 1 - width(text)));
        let entries = entries.into_iter().zip(&widths).map(|((style, text), to)| (style, pad(&text, *to)));
        let mut spans: Vec<_> = iter::once((name_style, pad(lead, first))).chain(entries).collect();
        if let Some((_, last)) = spans.last_mut() {
            last.truncate(last.trim_end().len());
        }
        page.line(0, &spans);
    };
    line("scenario", BOLD, matrix.launches.iter().map(|launch| (BOLD, launch.to_string())).collect());
    for (row, name) in matrix.rows.iter().zip(&names) {
        let entry =
            |entry: &Option<Entry>| (entry.as_ref().map_or(DIM, |entry| style(entry.severity)), word(entry));
        line(name, PLAIN, row.entries.iter().map(entry).collect());
    }
    matrix.legend().into_iter().for_each(|meaning| page.line(0, &[(DIM, meaning)]));
}
