//! The matrix, as the page's script reads it. `templates/report.js` declares the same shapes.
//!
//! Cells repeat each other's words, so each text is stored once and named by its number.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use crate::escape;
use crate::explanation::{Fact, Index, Label, probe_facts};
use crate::matrix::Entry;
use crate::record::Cell;
use crate::severity::Severity;
use crate::words::Verdict;

/// A place in [`Data::texts`].
type Text = usize;

#[derive(Serialize)]
struct Data {
    texts: Vec<String>,
    /// Those of the texts that may become links.
    links: BTreeSet<Text>,
    runs: Vec<Head>,
    columns: Vec<Column>,
    rows: Vec<Row>,
}

#[derive(Serialize)]
struct Head {
    version: Text,
    platform: Text,
    label: Text,
    warnings: Vec<Text>,
}

#[derive(Serialize)]
struct Column {
    run: usize,
    launch: Text,
}

#[derive(Serialize)]
struct Row {
    scenario: Text,
    mode: Text,
    title: Text,
    pinned: bool,
    unconfirmed: bool,
    claims: Vec<Text>,
    issues: Vec<Text>,
    entries: Vec<Place>,
}

#[derive(Serialize)]
struct Place {
    column: usize,
    severity: Severity,
    unstable: bool,
    unmeasured: bool,
    /// A list of [`Detail`], the worst first. As JSON it takes a third of the memory.
    repeats: Box<RawValue>,
}

type Facts = Vec<(Label, Text)>;

#[derive(Serialize)]
struct Detail {
    severity: Severity,
    repeat: Option<u32>,
    seconds: f64,
    mode: Option<Text>,
    explanation: Facts,
    probes: Facts,
    /// Each call, and its prompt's screen.
    calls: Vec<(Facts, Option<Text>)>,
    /// Milliseconds, call and text.
    timeline: Vec<(u64, Option<Text>, Text)>,
    rerun: Option<Text>,
}

#[derive(Default)]
struct Texts {
    numbers: HashMap<String, Text>,
    escaped: Vec<String>,
    links: BTreeSet<Text>,
}

impl Texts {
    fn add(&mut self, text: &str) -> Text {
        if let Some(number) = self.numbers.get(text) {
            return *number;
        }
        self.numbers.insert(text.to_owned(), self.escaped.len());
        self.escaped.push(escape::block(text));
        self.escaped.len() - 1
    }

    fn all(&mut self, texts: &[String]) -> Vec<Text> {
        texts.iter().map(|text| self.add(text)).collect()
    }

    fn facts(&mut self, facts: &[Fact]) -> Facts {
        let add = |fact: &Fact| {
            let number = self.add(&fact.text);
            if fact.label == Label::Source && !self.links.contains(&number) && escape::is_link(&fact.text) {
                self.links.insert(number);
            }
            (fact.label, number)
        };
        facts.iter().map(add).collect()
    }
}

/// JSON that can stand inside a `script` element.
pub(super) fn json(indexes: &[Index]) -> String {
    let mut texts = Texts::default();
    let (mut runs, mut columns, mut rows) = (Vec::new(), Vec::new(), BTreeMap::new());
    let isolations: BTreeSet<_> = indexes.iter().map(|index| &index.run.platform.isolation).collect();
    for (number, index) in indexes.iter().enumerate() {
        let run = index.run;
        let fake = if run.agent.fake { "FAKE " } else { "" };
        let isolation =
            if isolations.len() > 1 { format!(", {}", run.platform.isolation) } else { String::new() };
        runs.push(Head {
            version: texts.add(&format!("{fake}{}", run.agent.version)),
            platform: texts.add(&format!("{} {}{isolation}", run.platform.os, run.platform.arch)),
            label: texts.add(&run.label()),
            warnings: texts.all(&run.warnings()),
        });
        let mut launches = BTreeMap::<_, BTreeMap<_, Vec<&Cell>>>::new();
        for cell in &run.cells {
            launches
                .entry(&cell.launch)
                .or_default()
                .entry((&cell.scenario, &cell.mode))
                .or_default()
                .push(cell);
        }
        for (launch, places) in launches {
            for ((scenario, mode), mut repeats) in places {
                let Some(Entry { severity, unstable, unmeasured }) = Entry::of(&repeats) else { continue };
                let row = rows.entry((scenario, mode)).or_insert_with(|| Row {
                    scenario: texts.add(scenario),
                    mode: texts.add(&mode.to_string()),
                    title: texts.add(index.title(scenario)),
                    pinned: false,
                    unconfirmed: false,
                    claims: texts.all(index.cited(scenario)),
                    issues: texts.all(index.scenario(scenario).map_or(&[], |scenario| &scenario.issues)),
                    entries: Vec::new(),
                });
                row.pinned |= repeats.iter().any(|cell| index.is_pinned(cell));
                row.unconfirmed |= repeats.iter().any(|cell| index.is_unconfirmed(cell));
                repeats.sort_by_key(|cell| Severity::of(cell));
                let repeats: Vec<_> = repeats.iter().map(|cell| detail(index, cell, &mut texts)).collect();
                let repeats = to_raw_value(&repeats).expect("the data has a JSON form");
                row.entries.push(Place { column: columns.len(), severity, unstable, unmeasured, repeats });
            }
            columns.push(Column { run: number, launch: texts.add(&launch.to_string()) });
        }
    }
    let data =
        Data { texts: texts.escaped, links: texts.links, runs, columns, rows: rows.into_values().collect() };
    serde_json::to_string(&data).expect("the data has a JSON form").replace('<', "\\u003c")
}

fn detail(index: &Index, cell: &Cell, texts: &mut Texts) -> Detail {
    let mut explanation = index.facts(cell);
    if cell.verdict == Verdict::Pass && cell.calls.is_empty() {
        explanation.extend(index.grounds(index.cited(&cell.scenario)));
    }
    let calls = cell.calls.iter().map(|call| {
        let mut facts = index.call_facts(cell, call);
        facts.extend(probe_facts(&call.hooks, &call.checks));
        (texts.facts(&facts), call.screen.as_deref().map(|screen| texts.add(screen.trim_end())))
    });
    let calls = calls.collect();
    let timeline = cell.timeline.iter().map(|moment| {
        (
            (moment.at * 1000.0).round() as u64,
            moment.call.as_deref().map(|call| texts.add(call)),
            texts.add(&moment.text),
        )
    });
    Detail {
        timeline: timeline.collect(),
        severity: Severity::of(cell),
        repeat: cell.repeat,
        seconds: (cell.seconds * 10.0).round() / 10.0,
        mode: cell.mode_seen.as_ref().map(|mode| texts.add(&mode.to_string())),
        explanation: texts.facts(&explanation),
        probes: texts.facts(&probe_facts(&cell.hooks, &cell.checks)),
        calls,
        rerun: cell.rerun.as_deref().map(|rerun| texts.add(rerun)),
    }
}
