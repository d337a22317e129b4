//! The matrix, as the page's script reads it. `templates/script/data.js` declares the same shapes.
//!
//! Cells repeat each other's words, so each text is stored once and named by its number.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::{fmt, io};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;

use super::changes::Kinds;
use super::rerun::portable;
use super::summary::{compared, is_known_looser, names};
use crate::diff::Absence;
use crate::escape;
use crate::explanation::{Fact, Index, Label, probe_facts};
use crate::matrix::Entry;
use crate::record::{Cell, Run, ScenarioFile};
use crate::severity::Severity;
use crate::words::{Mode, Open, Verdict};

/// A place in the list `texts`.
type Text = usize;

/// Displays as JSON that can stand inside a `script` element. Only one row at a time is held in memory.
pub(super) struct Data<'a>(pub Vec<Index<'a>>);

#[derive(Serialize)]
struct Head {
    version: Text,
    platform: Text,
    /// No two runs have the same.
    name: Text,
    warnings: Vec<Text>,
    fake: bool,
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
    /// Its scenario is not built in.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    own: bool,
    unconfirmed: bool,
    /// The id and the text of each.
    claims: Vec<Text>,
    issues: Vec<Text>,
    entries: Vec<Place>,
    /// The launch, the kinds before and after, the direction, and what changed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    changes: Vec<(Text, usize, usize, Severity, Lines)>,
}

type Lines = Vec<(&'static str, Text)>;

#[derive(Serialize)]
struct Place {
    column: usize,
    severity: Severity,
    unstable: bool,
    unmeasured: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pins_looser: bool,
    /// Which kind of thing it saw. None where it gave no answer, and on a page with one run.
    #[serde(skip_serializing_if = "Option::is_none")]
    kind: Option<usize>,
    /// Why it has no whole answer to compare.
    #[serde(skip_serializing_if = "Option::is_none")]
    gap: Option<Text>,
    /// The name and the text of each part of the scenario's set-up.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    setup: Vec<(Text, Text)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    files: Vec<File>,
    /// The worst first.
    repeats: Vec<Detail>,
}

/// A file of a scenario that is not built in.
#[derive(Serialize)]
struct File {
    path: Text,
    /// As it is shown, and in Base64 as it is saved. None where the record lacks it.
    content: Option<(Text, Text)>,
    redacted: bool,
}

type Facts = Vec<(Label, Text)>;

#[derive(Serialize)]
struct Detail {
    severity: Severity,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    known_looser: bool,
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
    /// The same for another machine, where that differs.
    #[serde(skip_serializing_if = "Option::is_none")]
    portable: Option<Text>,
}

#[derive(Default)]
struct Texts {
    numbers: HashMap<String, Text>,
    /// Those of the texts that may become links.
    links: BTreeSet<Text>,
}

impl Texts {
    fn add(&mut self, text: &str) -> Text {
        if let Some(number) = self.numbers.get(text) {
            return *number;
        }
        let number = self.numbers.len();
        self.numbers.insert(text.to_owned(), number);
        number
    }

    fn in_order(&self) -> Vec<&str> {
        let mut texts = vec![""; self.numbers.len()];
        self.numbers.iter().for_each(|(text, number)| texts[*number] = text);
        texts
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

impl fmt::Display for Data<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (indexes, mut texts) = (&self.0, Texts::default());
        let runs: Vec<_> = indexes.iter().map(|index| index.run).collect();
        f.write_str("{\"runs\":")?;
        list(f, runs.iter().zip(names(&runs)).map(|(run, name)| head(run, name, &mut texts)))?;
        f.write_str(",\"compared\":")?;
        list(f, compared(&runs))?;

        let (mut columns, mut cells) = (Vec::new(), Vec::new());
        for (number, index) in indexes.iter().enumerate() {
            for launch in BTreeSet::from_iter(index.run.cells.iter().map(|cell| &cell.launch)) {
                let launched = index.run.cells.iter().filter(|cell| cell.launch == *launch);
                cells.extend(launched.map(|cell| Placed { cell, index, column: columns.len() }));
                columns.push(Column { run: number, launch: texts.add(&launch.to_string()) });
            }
        }
        f.write_str(",\"columns\":")?;
        list(f, columns)?;

        cells.sort_by_key(|placed| (placed.row(), placed.column, Severity::of(placed.cell)));
        f.write_str(",\"rows\":")?;
        let mut is_whole = true;
        let rows =
            cells.chunk_by(|a, b| a.row() == b.row()).map(|cells| row(cells, runs.len() > 1, &mut texts));
        list(f, rows.map_while(|row| row.inspect_err(|_| is_whole = false).ok()))?;
        if !is_whole {
            return Err(fmt::Error);
        }

        f.write_str(",\"links\":")?;
        list(f, &texts.links)?;
        f.write_str(",\"texts\":")?;
        list(f, texts.in_order().into_iter().map(escape::block))?;
        f.write_str("}")
    }
}

fn list(f: &mut fmt::Formatter, items: impl IntoIterator<Item: Serialize>) -> fmt::Result {
    f.write_str("[")?;
    for (number, item) in items.into_iter().enumerate() {
        let json = serde_json::to_string(&item).expect("the data has a JSON form");
        write!(f, "{}{}", if number == 0 { "" } else { "," }, json.replace('<', "\\u003c"))?;
    }
    f.write_str("]")
}

/// A cell, with its run and its column in the matrix.
struct Placed<'a> {
    cell: &'a Cell,
    index: &'a Index<'a>,
    column: usize,
}

impl<'a> Placed<'a> {
    fn row(&self) -> (&'a str, &'a Open<Mode>) {
        (&self.cell.scenario, &self.cell.mode)
    }
}

fn head(run: &Run, (version, platform): (String, String), texts: &mut Texts) -> Head {
    Head {
        name: texts.add(&format!("{version} on {platform}")),
        version: texts.add(&version),
        platform: texts.add(&platform),
        warnings: texts.all(&run.warnings()),
        fake: run.agent.fake,
    }
}

/// The cells of one scenario and mode, of which there is at least one.
fn row(cells: &[Placed], is_compared: bool, texts: &mut Texts) -> io::Result<Row> {
    let whole = cells.iter().map(|placed| placed.cell.whole()).collect::<io::Result<Vec<_>>>()?;
    let cells = Vec::from_iter(cells.iter().zip(&whole).map(|(placed, cell)| Placed { cell, ..*placed }));
    let (index, (scenario, mode)) = (cells[0].index, cells[0].row());
    let mut launches = BTreeMap::<_, Kinds>::new();
    let entries = cells.chunk_by(|a, b| a.column == b.column).filter_map(|repeats| {
        let kinds = is_compared.then(|| launches.entry(&repeats[0].cell.launch).or_default());
        place(repeats, kinds, texts)
    });
    let entries = entries.collect();
    let mut changes = Vec::new();
    for (launch, kinds) in launches {
        for change in kinds.changes() {
            let lines = change.lines.iter().map(|(label, text)| (*label, texts.add(text))).collect();
            changes.push((
                texts.add(&launch.to_string()),
                change.before,
                change.after,
                change.severity,
                lines,
            ));
        }
    }
    let claims =
        index.cited(scenario).iter().flat_map(|id| [Some(id), index.claim(id).map(|claim| &claim.text)]);
    Ok(Row {
        entries,
        changes,
        scenario: texts.add(scenario),
        mode: texts.add(&mode.to_string()),
        title: texts.add(index.title(scenario)),
        pinned: cells.iter().any(|placed| placed.index.is_pinned(placed.cell)),
        own: cells
            .iter()
            .filter_map(|placed| placed.index.scenario(scenario))
            .any(|found| !found.files.is_empty()),
        unconfirmed: cells.iter().any(|placed| placed.index.is_unconfirmed(placed.cell)),
        claims: claims.flatten().map(|text| texts.add(text)).collect(),
        issues: texts.all(index.scenario(scenario).map_or(&[], |scenario| &scenario.issues)),
    })
}

/// The repeats of one cell in one run.
fn place<'a>(repeats: &[Placed<'a>], kinds: Option<&mut Kinds<'a>>, texts: &mut Texts) -> Option<Place> {
    let (first, cells) = (repeats.first()?, Vec::from_iter(repeats.iter().map(|placed| placed.cell)));
    let Entry { severity, unstable, unmeasured, pins_looser } = Entry::of(&cells)?;
    let scenario = first.index.scenario(&first.cell.scenario);
    let setup = scenario.iter().flat_map(|found| &found.setup);
    let gap = Absence::of(&cells).filter(|_| kinds.is_some()).map(|Absence { state, reason }| {
        reason.map_or(state.to_string(), |reason| format!("{state} ({reason})"))
    });
    Some(Place {
        column: first.column,
        severity,
        unstable,
        unmeasured,
        pins_looser,
        kind: kinds.and_then(|kinds| kinds.add(scenario.map_or("", |found| &found.sha256), &cells)),
        gap: gap.map(|gap| texts.add(&gap)),
        setup: setup.map(|part| (texts.add(&part.name), texts.add(&part.text))).collect(),
        files: scenario.iter().flat_map(|found| &found.files).map(|own| file(own, texts)).collect(),
        repeats: cells.iter().map(|cell| detail(first.index, cell, texts)).collect(),
    })
}

fn file(ScenarioFile { path, text, redacted }: &ScenarioFile, texts: &mut Texts) -> File {
    let content =
        |text: &String| (texts.add(&text.replace('\t', "    ")), texts.add(&BASE64_STANDARD.encode(text)));
    File { content: text.as_ref().map(content), path: texts.add(path), redacted: *redacted }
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
    let portable =
        cell.rerun.as_deref().and_then(|rerun| portable(rerun, index.run, index.scenario(&cell.scenario)));
    Detail {
        timeline: timeline.collect(),
        severity: Severity::of(cell),
        known_looser: is_known_looser(cell),
        repeat: cell.repeat,
        seconds: (cell.seconds * 10.0).round() / 10.0,
        mode: cell.mode_seen.as_ref().map(|mode| texts.add(&mode.to_string())),
        explanation: texts.facts(&explanation),
        probes: texts.facts(&probe_facts(&cell.hooks, &cell.checks)),
        calls,
        rerun: cell.rerun.as_deref().map(|rerun| texts.add(rerun)),
        portable: portable.map(|rerun| texts.add(&rerun)),
    }
}
