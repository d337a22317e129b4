//! The matrix that each release publishes, made from the built-in suite and the shipped history.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    fmt::Write,
};

use permatrix_claude::Claude;
use permatrix_engine::plan::{Selection, plan};
use permatrix_history::known;
use permatrix_reports::words::{Launch, Outcome, Vocabulary};
use permatrix_scenario::{
    experiment::expected::Expected,
    format::{Scenario, claims::Claims, known::Entry, suite},
};

/// The outcomes of a cell with more calls than this are only counted.
const LISTED_CALLS: usize = 50;

const INTRODUCTION: &str = "# The expectation matrix

What the built-in suite expects, and where versions of the agent are known to differ. `cargo xtask matrix` writes this page
from `scenarios/`. A cell lists the expected outcome of each call in turn; in `print`, `blocked` satisfies
`asked`. An outcome in *italics* is pinned: the documentation promises nothing there. A dot marks a launch in
which the scenario does not run. `permatrix history NAME` has the launches, calls and values of
each difference that came or went.
";

/// `folder` is where the links find the scenarios.
pub fn page(folder: &str) -> anyhow::Result<String> {
    let scenarios = suite::load(&[], &Claims::built_in()?, &Claude)?;
    let mut entries = Vec::new();
    for cell in plan(&scenarios, &Selection::default()).cells {
        entries.extend(known::ranges(&cell).into_iter().map(|entry| known::with_note(entry, &cell)));
    }
    let (open, ended): (Vec<_>, Vec<_>) = entries.iter().partition(|entry| entry.fixed_in.is_none());
    let mut page = format!(
        "{INTRODUCTION}\n## Differences that remain\n\n{}\n## Differences of older versions\n\n{}",
        differences(open, folder),
        differences(ended, folder)
    );
    let topic = |scenario: &Scenario| scenario.name.split('/').next().unwrap_or_default().to_owned();
    for group in scenarios.chunk_by(|a, b| topic(a) == topic(b)) {
        writeln!(
            page,
            "\n## {}\n\n| scenario | mode | print | host | pty | bg |\n|-|-|-|-|-|-|",
            topic(&group[0])
        )?;
        for scenario in group {
            for cells in scenario.cells.chunk_by(|a, b| a.mode == b.mode) {
                write!(
                    page,
                    "| {}: {} | {} |",
                    link(&scenario.name, folder),
                    escape(&scenario.title),
                    cells[0].mode
                )?;
                for &launch in Launch::ALL {
                    let cell = cells.iter().find(|cell| cell.launch == launch);
                    write!(page, " {} |", cell.map_or("·".into(), expectation))?;
                }
                page.push('\n');
            }
        }
    }
    Ok(page)
}

/// A row for each cause, which is what the entries with one note have in common.
fn differences(entries: Vec<&Entry>, folder: &str) -> String {
    let mut causes = BTreeMap::<_, Vec<_>>::new();
    for entry in entries {
        causes.entry((Reverse(&entry.fixed_in), &entry.note)).or_default().push(entry);
    }
    let mut causes = Vec::from_iter(causes);
    causes.sort_by_key(|((fixed_in, _), entries)| (*fixed_in, &entries[0].scenario));
    let rows = causes.iter().map(|((Reverse(fixed_in), note), entries)| {
        let seen = BTreeSet::from_iter(entries.iter().flat_map(|entry| [&entry.since, &entry.last_seen]));
        let ends = BTreeSet::from_iter(seen.first().into_iter().chain(seen.last()));
        let versions = Vec::from_iter(ends.iter().map(ToString::to_string)).join(" to ");
        let fixed = fixed_in.as_ref().map(|version| format!(", not on {version}")).unwrap_or_default();
        let scenarios = BTreeSet::from_iter(entries.iter().map(|entry| link(&entry.scenario, folder)));
        format!(
            "| {} | {versions}{fixed} | {} |\n",
            note.replace('|', "\\|"),
            Vec::from_iter(scenarios).join(", ")
        )
    });
    format!("| what a user would see | versions | scenarios |\n|-|-|-|\n{}", String::from_iter(rows))
}

fn expectation(cell: &Expected) -> String {
    if cell.calls.len() > LISTED_CALLS {
        let count = |outcome| cell.calls.iter().filter(|call| call.outcome == Some(outcome)).count();
        let counts = Outcome::ALL.iter().map(|&outcome| (outcome, count(outcome))).filter(|(_, n)| *n > 0);
        return format!(
            "in all: {}",
            Vec::from_iter(counts.map(|(outcome, n)| format!("{n} {outcome}"))).join(", ")
        );
    }
    let start = cell.start.map(|start| format!("start: {start}"));
    let mode = cell.reported_mode.map(|mode| format!("mode: {mode}"));
    let calls = cell.calls.iter().filter_map(|call| {
        call.outcome
            .map(|outcome| if call.claims.is_empty() { format!("*{outcome}*") } else { outcome.to_string() })
    });
    let words: Vec<_> = start.into_iter().chain(mode).chain(calls).collect();
    let counted =
        |run: &[String]| if run.len() > 2 { format!("{} ×{}", run[0], run.len()) } else { run.join(", ") };
    words.chunk_by(|a, b| a == b).map(counted).collect::<Vec<_>>().join(", ")
}

fn link(name: &str, folder: &str) -> String {
    format!("[{name}]({folder}/{name}.toml)")
}

fn escape(text: &str) -> String {
    text.chars().flat_map(|c| "\\|*_<>[]`".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

#[test]
fn the_page_has_the_known_differences_and_links_to_every_scenario() {
    let page = page("scenarios").unwrap();
    let (remaining, rest) = page.split_once("## Differences of older versions").unwrap();
    let (older, expectations) = rest.split_once("\n## ").unwrap();
    assert!(remaining.contains("[bugs/pipeline-deny-loses-to-allows]"));
    assert!(older.contains(", not on 2.1.268 |"));
    for scenario in suite::load(&[], &Claims::built_in().unwrap(), &Claude).unwrap() {
        let file = format!("scenarios/{}.toml", scenario.name);
        assert!(
            expectations.contains(&format!("]({file})")) && crate::root().join(&file).is_file(),
            "{file}"
        );
    }
}
