//! The report as JUnit XML: a suite for each run, and a case for each cell.

use std::io::{self, Write};

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use crate::explanation::Index;
use crate::record::{Cell, Results, Run};
use crate::severity::Severity;
use crate::words::Verdict;
use crate::{compare, escape};

pub fn render(results: &Results) -> String {
    let mut xml = Vec::new();
    write(&mut xml, results).expect("writing to memory cannot fail");
    String::from_utf8(xml).expect("the XML is UTF-8") + "\n"
}

/// Like [`render`], without holding the document in memory.
pub fn write(out: impl Write, results: &Results) -> io::Result<()> {
    let mut xml = Writer::new_with_indent(out, b' ', 4);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    let totals = totals(&results.runs);
    let report = xml
        .create_element("testsuites")
        .with_attribute(("name", "permatrix"))
        .with_attributes(borrowed(&totals));
    report.write_inner_content(|xml| results.runs.iter().try_for_each(|run| suite(xml, run))).map(drop)
}

/// The element that marks a case which is no success.
fn mark(verdict: Verdict) -> Option<&'static str> {
    match verdict {
        Verdict::Pass | Verdict::Fixed => None,
        Verdict::Fail => Some("failure"),
        Verdict::Inconclusive => Some("error"),
        // JUnit's custom for an expected failure. A success would say that the guard holds.
        Verdict::Known | Verdict::Skipped => Some("skipped"),
    }
}

fn totals(runs: &[Run]) -> [(&'static str, String); 5] {
    let cells = || runs.iter().flat_map(|run| &run.cells);
    let marked = |element| cells().filter(|cell| mark(cell.verdict) == Some(element)).count();
    let incomplete = runs.iter().filter(|run| run.falls_short()).count();
    [
        ("tests", (cells().count() + incomplete).to_string()),
        ("skipped", marked("skipped").to_string()),
        ("failures", marked("failure").to_string()),
        ("errors", (marked("error") + incomplete).to_string()),
        ("time", format!("{:.3}", cells().map(seconds).fold(0.0, |sum, next| sum + next))),
    ]
}

fn seconds(cell: &Cell) -> f64 {
    cell.seconds.clamp(0.0, f64::from(u32::MAX))
}

pub(crate) fn borrowed<'a>(pairs: &'a [(&'a str, String)]) -> impl Iterator<Item = (&'a str, &'a str)> {
    pairs.iter().map(|(name, value)| (*name, value.as_str()))
}

fn suite(xml: &mut Writer<impl Write>, run: &Run) -> io::Result<()> {
    let fake = if run.agent.fake { "FAKE AGENT: " } else { "" };
    let (name, totals) = (escape::line(&format!("{fake}{}", run.label())), totals(std::slice::from_ref(run)));
    let agent = [("agent.version", run.agent.version.clone()), ("agent.sha256", run.agent.sha256.clone())];
    let (index, unstable) = (Index::of(run), compare::unstable(run));
    let suite =
        xml.create_element("testsuite").with_attribute(("name", &*name)).with_attributes(borrowed(&totals));
    let written = suite.write_inner_content(|xml| {
        properties(
            xml,
            agent.into_iter().chain(run.warnings().into_iter().map(|warning| ("warning", warning))),
        )?;
        if let Some(shortfall) = run.shortfall() {
            let case = xml
                .create_element("testcase")
                .with_attributes([("name", "the run is complete"), ("classname", &name)]);
            let error = [("message", &*shortfall), ("type", "incomplete")];
            case.write_inner_content(|xml| {
                xml.create_element("error").with_attributes(error).write_empty().map(drop)
            })?;
        }
        run.cells
            .iter()
            .try_for_each(|cell| case(xml, &name, &index, cell, unstable.binary_search(&cell.id).is_ok()))
    });
    written.map(drop)
}

fn properties<'a>(
    xml: &mut Writer<impl Write>,
    mut all: impl Iterator<Item = (&'a str, String)>,
) -> io::Result<()> {
    let written = xml.create_element("properties").write_inner_content(|xml| {
        all.try_for_each(|(name, value)| {
            xml.create_element("property")
                .with_attributes([("name", name), ("value", &escape::line(&value))])
                .write_empty()
                .map(drop)
        })
    });
    written.map(drop)
}

fn case(
    xml: &mut Writer<impl Write>,
    suite: &str,
    index: &Index,
    cell: &Cell,
    is_unstable: bool,
) -> io::Result<()> {
    let repeat = cell.repeat.map_or(String::new(), |repeat| format!(" (repeat {repeat})"));
    // Many readers ignore suites, and would take one cell on two platforms for a single test.
    let attributes = [
        ("name", escape::line(&cell.id) + &repeat),
        ("classname", suite.to_owned()),
        ("time", format!("{:.3}", seconds(cell))),
    ];
    let flags = [
        ("pinned", index.is_pinned(cell)),
        ("unconfirmed", index.is_unconfirmed(cell)),
        ("unmeasured", cell.unmeasured),
        ("pinned-looser", cell.pins_looser()),
        ("unstable", is_unstable),
        ("retried", cell.attempts > 1),
    ];
    let flags = flags.into_iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| (flag, "true".to_owned()));
    let written =
        xml.create_element("testcase").with_attributes(borrowed(&attributes)).write_inner_content(|xml| {
            properties(xml, [("verdict", cell.verdict.to_string())].into_iter().chain(flags))?;
            let (severity, reason) =
                (Severity::of(cell), cell.reason.as_deref().unwrap_or(index.title(&cell.scenario)));
            let element = match mark(cell.verdict) {
                Some(mark) => {
                    let about = [
                        ("message", escape::line(&format!("{severity}: {reason}"))),
                        ("type", severity.to_string()),
                    ];
                    xml.create_element(mark).with_attributes(borrowed(&about))
                }
                None if cell.verdict == Verdict::Fixed || cell.pins_looser() => {
                    xml.create_element("system-out")
                }
                None => return Ok(()),
            };
            element.write_text_content(BytesText::new(&description(index, cell))).map(drop)
        });
    written.map(drop)
}

fn description(index: &Index, cell: &Cell) -> String {
    let heading = format!("{}: {}", Severity::of(cell), index.title(&cell.scenario));
    let facts = index.facts(cell).into_iter().map(|fact| format!("{}: {}", fact.label, fact.text));
    let rerun = cell.rerun.iter().map(|rerun| format!("rerun: {rerun}"));
    [heading]
        .into_iter()
        .chain(facts)
        .chain(rerun)
        .map(|line| escape::line(&line))
        .collect::<Vec<_>>()
        .join("\n")
}
