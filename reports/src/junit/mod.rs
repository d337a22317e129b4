//! The report as JUnit XML: a suite for each run, and a case for each cell.

pub(crate) mod xml;

use std::io::{self, Write};

use self::xml::{Details, Mark, TestCase, TestSuite};
use crate::compare;
use crate::explanation::Index;
use crate::record::{Cell, Results, Run};
use crate::severity::Severity;
use crate::words::Verdict;

pub fn render(results: &Results) -> String {
    with_suites(results, xml::render) + "\n"
}

/// Like [`render`], without holding the document in memory.
pub fn write(out: impl Write, results: &Results) -> io::Result<()> {
    with_suites(results, |suites| xml::write(out, suites))
}

fn with_suites<T>(results: &Results, write: impl FnOnce(&[TestSuite]) -> T) -> T {
    let indexes: Vec<_> = results.runs.iter().map(Index::of).collect();
    write(&Vec::from_iter(results.runs.iter().zip(&indexes).map(|(run, index)| suite(run, index))))
}

fn suite<'a>(run: &'a Run, index: &'a Index) -> TestSuite<'a> {
    let name = format!("{}{}", if run.agent.fake { "FAKE AGENT: " } else { "" }, run.label());
    let incomplete = run.shortfall().map(|shortfall| TestCase {
        name: "the run is complete".into(),
        class: name.clone(),
        seconds: 0.0,
        mark: Some(Mark::Error),
        details: Box::new(move || Details {
            kind: "incomplete".into(),
            message: shortfall.clone(),
            ..Details::default()
        }),
    });
    let unstable = compare::unstable(run);
    let case = |cell: &'a Cell| {
        let is_unstable = unstable.binary_search(&cell.id).is_ok();
        TestCase {
            name: cell.id.clone()
                + &cell.repeat.map_or(String::new(), |repeat| format!(" (repeat {repeat})")),
            // Many readers ignore suites, and would take one cell on two platforms for a single test.
            class: name.clone(),
            seconds: cell.seconds.clamp(0.0, f64::from(u32::MAX)),
            mark: mark(cell.verdict),
            details: Box::new(move || details(index, cell, is_unstable)),
        }
    };
    let cases = incomplete.into_iter().chain(run.cells.iter().map(case)).collect();
    let mut properties =
        vec![("agent.version", run.agent.version.clone()), ("agent.sha256", run.agent.sha256.clone())];
    properties.extend(run.warnings().into_iter().map(|warning| ("warning", warning)));
    TestSuite { name, properties, cases }
}

fn mark(verdict: Verdict) -> Option<Mark> {
    match verdict {
        Verdict::Pass | Verdict::Fixed => None,
        Verdict::Fail => Some(Mark::Failure),
        Verdict::Inconclusive => Some(Mark::Error),
        // JUnit's custom for an expected failure. A success would say that the guard holds.
        Verdict::Known | Verdict::Skipped => Some(Mark::Skipped),
    }
}

fn details(index: &Index, cell: &Cell, is_unstable: bool) -> Details {
    let (severity, title) = (Severity::of(cell), index.title(&cell.scenario));
    let flags = [
        ("pinned", index.is_pinned(cell)),
        ("unconfirmed", index.is_unconfirmed(cell)),
        ("unmeasured", cell.unmeasured),
        ("pinned-looser", cell.pins_looser()),
        ("unstable", is_unstable),
        ("retried", cell.attempts > 1),
    ];
    let mut output = vec![format!("verdict: {}", cell.verdict)];
    output.extend(flags.into_iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| format!("{flag}: true")));
    let mut body = Vec::new();
    if cell.verdict != Verdict::Pass || cell.pins_looser() {
        let lines = if mark(cell.verdict).is_some() { &mut body } else { &mut output };
        lines.push(format!("{severity}: {title}"));
        lines.extend(index.facts(cell).into_iter().map(|fact| format!("{}: {}", fact.label, fact.text)));
        lines.extend(cell.rerun.iter().map(|rerun| format!("rerun: {rerun}")));
    }
    let message = format!("{severity}: {}", cell.reason.as_deref().unwrap_or(title));
    Details { kind: severity.to_string(), message, body, output }
}
