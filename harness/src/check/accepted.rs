//! The file of findings, untried guards and bypasses that a team has seen and chosen to live with.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use serde::Deserialize;
use toml::Spanned;
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, value};

use super::report::{Kind, Report};
use crate::{
    claude::user_config::Spot,
    engine::out::replace,
    input::{BadInput, Mistake, Source, read_text},
};

const FORMAT: i64 = 1;

/// Each rule can have several bypasses, so this file can outgrow the settings.
const MAX_BYTES: u64 = 16 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    format: Spanned<i64>,
    #[serde(default)]
    accepted: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    name: String,
    file: String,
    /// None for an entry that applies to every project.
    project: Option<String>,
    #[serde(default)]
    reason: String,
}

impl Entry {
    fn concerns(&self, report: &Report) -> bool {
        self.project.as_ref().is_none_or(|project| *project == report.project)
    }
}

#[derive(Default)]
pub struct Accepted {
    entries: Vec<Entry>,
    /// The file as it was written, with its comments.
    document: DocumentMut,
}

/// The name and the file by which an entry knows each item, and the item's mark.
fn items(report: &mut Report) -> impl Iterator<Item = ((String, String), &mut Option<String>)> {
    // A policy's folder may be elsewhere on the next machine.
    let file = |spot: &Spot| {
        spot.path.clone().filter(|_| Path::new(&spot.file).is_absolute()).unwrap_or(spot.file.clone())
    };
    // An agent that does not start has shown nothing, so that cannot be accepted.
    let findings = report
        .findings
        .iter_mut()
        .filter(|it| it.kind != Kind::NoStart)
        .map(move |it| ((it.name(), file(&it.spot)), &mut it.accepted));
    let untried = report.untried.iter_mut().map(move |it| ((it.name(), file(&it.spot)), &mut it.accepted));
    let bypasses = report.bypasses.iter_mut().map(move |it| ((it.name(), file(&it.spot)), &mut it.accepted));
    findings.chain(untried).chain(bypasses)
}

impl Accepted {
    pub fn read(path: &Path) -> Result<Self, BadInput> {
        let source = Source::new(path.display().to_string(), &read_text(path, MAX_BYTES)?);
        let Written { format, accepted } = source.parse()?;
        if *format.get_ref() != FORMAT {
            let cause = format!("this release of permatrix reads format {FORMAT}");
            return Err(source.locate(Mistake::new(
                format.span(),
                cause,
                "use the release that wrote the file",
            )));
        }
        let document =
            source.text.parse().map_err(|error| BadInput::in_file(path, error, "correct the file"))?;
        Ok(Self { entries: accepted, document })
    }

    /// Marks what the entries name in the reports of one run. Returns whether each entry still applies, or may.
    fn apply(&self, reports: &mut [Report]) -> Vec<bool> {
        let is_unknown = |entry: &Entry| {
            let mut concerned = reports.iter().filter(|report| entry.concerns(report)).peekable();
            concerned.peek().is_none() || concerned.any(|report| !report.is_complete())
        };
        let mut applies: Vec<_> = self.entries.iter().map(is_unknown).collect();
        for report in reports {
            let entries = self.entries.iter().enumerate().filter(|(_, entry)| entry.concerns(report));
            let by_key: BTreeMap<_, _> =
                entries.map(|(at, it)| ((it.name.clone(), it.file.clone()), at)).collect();
            for (at, mark) in items(report).filter_map(|(key, mark)| Some((*by_key.get(&key)?, mark))) {
                (applies[at], *mark) = (true, Some(self.entries[at].reason.clone()));
            }
        }
        applies
    }

    /// Marks what is accepted, and names the entries that no longer apply in the first report that they concern.
    pub fn mark(&self, reports: &mut [Report]) {
        let applies = self.apply(reports);
        for (entry, _) in self.entries.iter().zip(applies).filter(|(_, applies)| !applies) {
            let report = reports.iter_mut().find(|report| entry.concerns(report));
            report
                .into_iter()
                .for_each(|report| report.stale_accepted.push(format!("{} ({})", entry.name, entry.file)));
        }
    }

    /// Saves all that the reports hold. Entries that still apply keep their reasons and their comments.
    pub fn write(mut self, path: &Path, mut reports: Vec<Report>) -> anyhow::Result<()> {
        reports.iter_mut().flat_map(items).for_each(|(_, mark)| *mark = None);
        let mut applies = self.apply(&mut reports).into_iter();
        self.document["format"] = value(FORMAT);
        let tables = self.document.remove("accepted").and_then(|item| item.into_array_of_tables().ok());
        let mut tables: ArrayOfTables = tables.unwrap_or_default();
        tables.retain(|_| applies.next() == Some(true));
        for report in &mut reports {
            let (project, mut written) = (report.project.clone(), BTreeSet::new());
            for ((name, file), _) in
                items(report).filter(|(key, mark)| mark.is_none() && written.insert(key.clone()))
            {
                let fields =
                    [("name", name), ("project", project.clone()), ("file", file), ("reason", String::new())];
                tables.push(Table::from_iter(fields));
            }
        }
        self.document["accepted"] = Item::ArrayOfTables(tables);
        replace(path, |file| write!(file, "{}", self.document))
    }
}
