//! Tests that keep the built-in suite consistent, and the manual true to it.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    fmt::Write,
    fs,
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use permatrix_reports::words::{Launch, Vocabulary};
use serde_json::Value;

use crate::{
    claude::Claude,
    engine::plan::{Selection, plan},
    history,
    input::Source,
    scenario::{
        Scenario,
        claims::Claims,
        known::{self, Entry},
        schema::schema,
        suite,
    },
};

pub fn root() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("..")
}

pub fn built_in() -> (Claims, Vec<Arc<Scenario>>) {
    let claims = Claims::built_in().unwrap();
    let scenarios = suite::load(&[], &claims, &Claude).unwrap_or_else(|error| panic!("{error}"));
    (claims, scenarios)
}

/// Each fenced block of this language in the manual, with its page.
fn blocks(language: &str) -> Vec<(String, String)> {
    let pages = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages =
        pages.chain([root().join("README.md")]).filter(|page| page.extension().is_some_and(|it| it == "md"));
    let of_page = |page: PathBuf| {
        let text = fs::read_to_string(&page).unwrap();
        let fenced = text
            .split("\n```")
            .skip(1)
            .step_by(2)
            .filter_map(|block| block.strip_prefix(&format!("{language}\n")));
        fenced.map(|block| (page.display().to_string(), block.to_owned())).collect::<Vec<_>>()
    };
    pages.flat_map(of_page).collect()
}

#[test]
fn each_claim_has_either_a_scenario_or_a_reason() {
    let (claims, scenarios) = built_in();
    let covered = |id| scenarios.iter().any(|scenario| scenario.claims.contains(id));
    let wrong = claims.all.iter().filter(|claim| covered(&claim.id) == claim.uncovered.is_some());
    assert_eq!(wrong.map(|claim| claim.id.as_str()).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn each_claim_has_a_date() {
    for claim in Claims::built_in().unwrap().all {
        let midnight = format!("{}T00:00:00Z", claim.dated.unwrap_or_default());
        assert!(humantime::parse_rfc3339(&midnight).is_ok(), "{}", claim.id);
    }
}

#[test]
fn long_holds_are_tagged_slow() {
    for scenario in built_in().1 {
        let long = scenario.setup.calls.iter().any(|call| call.hold > Duration::from_secs(30));
        assert!(!long || scenario.tags.contains(&"slow".into()), "{}", scenario.name);
    }
}

#[test]
fn the_reference_names_every_key() {
    let reference = fs::read_to_string(root().join("docs/scenario-format.md")).unwrap();
    let mut pending = vec![schema().to_value()];
    let mut keys = Vec::new();
    while let Some(value) = pending.pop() {
        keys.extend(value["properties"].as_object().into_iter().flat_map(|fields| fields.keys().cloned()));
        match value {
            Value::Object(fields) => pending.extend(fields.into_iter().map(|(_, value)| value)),
            Value::Array(items) => pending.extend(items),
            _ => {}
        }
    }
    assert!(keys.contains(&"with_next".into()), "the schema was not walked");
    keys.retain(|key| {
        ![format!("`{key}`"), format!("`{key} ")].iter().any(|quoted| reference.contains(quoted))
    });
    assert_eq!(keys, [""; 0]);
}

#[test]
fn the_examples_in_the_manual_parse() {
    let claims = Claims::built_in().unwrap();
    let mut parsed = 0;
    for (page, text) in blocks("toml") {
        let source = Source::new(page, &text);
        let outcome = match () {
            () if text.contains("[[known]]") => known::parse(&source).map(drop),
            () if text.starts_with("title") => Scenario::parse("example", source, &claims, &Claude).map(drop),
            () => continue,
        };
        outcome.unwrap_or_else(|error| panic!("{error}"));
        parsed += 1;
    }
    assert!(parsed >= 3);
}

#[test]
fn the_matrix_is_current() {
    let (path, page) = (root().join("docs/matrix.md"), matrix().unwrap());
    if std::env::var_os("PERMATRIX_WRITE_MATRIX").is_some() {
        fs::write(&path, &page).unwrap();
    }
    let help = "docs/matrix.md is stale: run `PERMATRIX_WRITE_MATRIX=1 cargo test -p permatrix --lib matrix`";
    assert!(fs::read_to_string(path).unwrap_or_default() == page, "{help}");
}

const INTRODUCTION: &str = "# The expectation matrix

What the built-in suite expects, and where versions of the agent are known to differ. A test writes this page
from `scenarios/`. A cell lists the expected outcome of each call in turn; in `print`, `blocked` satisfies
`asked`. An outcome in *italics* is pinned: the documentation promises nothing there. A dot marks a launch in
which the scenario does not run. `permatrix history NAME` has the launches, calls and values of
each difference that came or went.
";

fn matrix() -> Result<String, std::fmt::Error> {
    let (_, scenarios) = built_in();
    let mut entries = Vec::new();
    for cell in plan(&scenarios, &Selection::default()).cells {
        entries.extend(
            history::known::ranges(&cell).into_iter().map(|entry| history::known::with_note(entry, &cell)),
        );
    }
    let (open, ended): (Vec<_>, Vec<_>) = entries.iter().partition(|entry| entry.fixed_in.is_none());
    let mut page = format!(
        "{INTRODUCTION}\n## Differences that remain\n\n{}\n## Differences of older versions\n\n{}",
        differences(open),
        differences(ended)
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
                    link(&scenario.name),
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
fn differences(entries: Vec<&Entry>) -> String {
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
        let scenarios = BTreeSet::from_iter(entries.iter().map(|entry| link(&entry.scenario)));
        format!(
            "| {} | {versions}{fixed} | {} |\n",
            note.replace('|', "\\|"),
            Vec::from_iter(scenarios).join(", ")
        )
    });
    format!("| what a user would see | versions | scenarios |\n|-|-|-|\n{}", String::from_iter(rows))
}

fn expectation(cell: &crate::experiment::expected::Expected) -> String {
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

fn link(name: &str) -> String {
    format!("[{name}](../scenarios/{name}.toml)")
}

fn escape(text: &str) -> String {
    text.chars().flat_map(|c| "\\|*_<>[]`".contains(c).then_some('\\').into_iter().chain([c])).collect()
}
