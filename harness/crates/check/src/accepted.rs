//! The file of findings, untried guards and bypasses that a team has seen and chosen to live with.
//!
//! An entry excuses one subject, and only with the values that it lists under `seen`. Format 1 had no such list.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use permatrix_engine::{cell::layout::slashed, out::replace};
use permatrix_scenario::{
    experiment::secrets::REDACTED,
    input::{BadInput, Mistake, Source, read_text},
};
use serde::Deserialize;
use toml::Spanned;
use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Table, value};

use crate::{
    config::{Configuration, Location},
    report::{FindingKind, HookState, Report, Verdict},
};

/// Where a project keeps its own.
pub const OWN_FILE: &str = ".claude/permatrix-accepted.toml";

const FORMAT: i64 = 2;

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
    seen: Option<Vec<String>>,
    #[serde(default)]
    reason: String,
}

/// A finding, an untried guard or a bypass, as an entry knows it.
struct Problem<'a> {
    name: String,
    former_name: Option<String>,
    file: String,
    seen: Vec<String>,
    needs_seen: bool,
    accepted: &'a mut Option<String>,
}

impl Problem<'_> {
    fn names(&self) -> impl Iterator<Item = &String> {
        [&self.name].into_iter().chain(&self.former_name)
    }
}

/// What one run says about an entry, the strongest first.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Applies,
    /// It names a problem that has this value too.
    Outgrown(String),
    /// The run did not try its subject in full.
    Unknown,
    Gone,
}

pub struct Accepted {
    path: PathBuf,
    entries: Vec<Entry>,
    /// The file as it was written, with its comments.
    document: DocumentMut,
}

fn file_name(location: &Location) -> String {
    // A policy's folder may be elsewhere on the next machine.
    location.path.clone().filter(|_| Path::new(&location.file).is_absolute()).unwrap_or(location.file.clone())
}

fn problems(report: &mut Report) -> impl Iterator<Item = Problem<'_>> {
    let problem = |name, location: &Location, seen, accepted| Problem {
        name,
        former_name: None,
        file: file_name(location),
        seen,
        needs_seen: false,
        accepted,
    };
    // An agent that does not start has shown nothing, so that cannot be accepted.
    let findings = report.findings.iter_mut().filter(|finding| finding.kind != FindingKind::NoStart).map(
        move |finding| Problem {
            needs_seen: finding.needs_seen,
            former_name: finding.former_kind.map(|kind| format!("{kind}: {}", finding.subject)),
            ..problem(finding.name(), &finding.location, finding.seen.clone(), &mut finding.accepted)
        },
    );
    let untried = (report.untried.iter_mut()).map(move |untried| {
        problem(untried.name(), &untried.location, untried.seen.clone(), &mut untried.accepted)
    });
    let bypasses = report.bypasses.iter_mut().map(move |bypass| {
        let seen = bypass.trials.iter().map(|trial| format!("{} in {}", trial.word(), trial.mode)).collect();
        problem(bypass.name(), &bypass.location, seen, &mut bypass.accepted)
    });
    findings.chain(untried).chain(bypasses)
}

/// Each guard and case by its name, with its file and whether it was seen to work.
fn subjects(report: &Report) -> Vec<(String, String, bool)> {
    let rules = report
        .rules
        .iter()
        .map(|rule| (format!("{} {}", rule.list, rule.rule), &rule.location, rule.verdict == Verdict::Holds));
    let hooks = report.hooks.iter().map(|hook| {
        (hook.title.clone(), &hook.location, matches!(hook.state, HookState::Runs | HookState::Blocks))
    });
    let others = (report.locks.iter().chain(&report.limits))
        .map(|guard| (guard.subject.clone(), &guard.location, guard.verdict == Verdict::Holds));
    let cases =
        report.cases.iter().map(|case| (case.name.clone(), &case.location, case.verdict == Verdict::Holds));
    rules
        .chain(hooks)
        .chain(others)
        .chain(cases)
        .map(|(name, location, holds)| (name, file_name(location), holds))
        .collect()
}

impl Entry {
    /// A value of the problem that this entry does not excuse.
    fn lacks<'a>(&self, problem: &'a Problem) -> Option<&'a String> {
        match &self.seen {
            Some(seen) => problem.seen.iter().find(|value| !seen.contains(value)),
            None => problem.seen.first().filter(|_| problem.needs_seen),
        }
    }

    /// For an entry that names no problem of the report: whether the run would have seen one.
    fn was_tried(&self, report: &Report, subjects: &[(String, String, bool)]) -> bool {
        let (kind, subject) = self.name.split_once(": ").unwrap_or_default();
        let is_about = |name: &str| {
            [subject, subject.trim_start_matches("case ")].contains(&name)
                || subject.strip_prefix(name).is_some_and(|rest| rest.starts_with(", by "))
                || subject == "sandbox" && name.starts_with(subject)
        };
        let in_file = || subjects.iter().filter(|(_, file, _)| *file == self.file);
        let is_read = in_file().next().is_some() || report.files.iter().any(|file| file.file == self.file);
        let needs_launches = report.is_narrowed && ["broken-rule", "broken-case"].contains(&kind);
        report.is_complete()
            && is_read
            && in_file().filter(|(name, ..)| is_about(name)).all(|&(.., holds)| holds && !needs_launches)
    }
}

/// Whether a name of format 1 is this one. That format hid every word that equalled a password.
fn is_same(old: &str, name: &str) -> bool {
    let pattern = Vec::from_iter(old.split(REDACTED).map(regex::escape)).join(r"\S+");
    regex::Regex::new(&format!("^{pattern}$")).is_ok_and(|pattern| pattern.is_match(name))
}

impl Accepted {
    /// For a file that is yet to be written.
    pub fn empty(path: &Path) -> Self {
        Self { path: path.into(), entries: Vec::new(), document: DocumentMut::new() }
    }

    pub fn read(path: &Path) -> Result<Self, BadInput> {
        let source = Source::new(path.display().to_string(), &read_text(path, MAX_BYTES)?);
        let Written { format, accepted } = source.parse()?;
        if !(1..=FORMAT).contains(format.get_ref()) {
            let cause = format!("this release of permatrix reads formats 1 to {FORMAT}");
            return Err(source.locate(Mistake::new(
                format.span(),
                cause,
                "use the release that wrote the file",
            )));
        }
        let document =
            source.text.parse().map_err(|error| BadInput::in_file(path, error, "correct the file"))?;
        Ok(Self { path: path.into(), entries: accepted, document })
    }

    /// Spells the names of format 1 as reports now do. That format hid the value of every variable, and fewer passwords.
    pub fn respell(&mut self, configuration: &Configuration) {
        let secrets = configuration.secrets(std::iter::empty());
        for entry in self.entries.iter_mut().filter(|entry| entry.seen.is_none()) {
            for (name, value) in &configuration.variables {
                let mark = format!("[env.{name}]");
                (entry.name, entry.file) =
                    (entry.name.replace(&mark, value), entry.file.replace(&mark, value));
            }
            entry.name = secrets.quote(&entry.name);
        }
    }

    /// A project's own file names folders from that project on, and any other file from the current folder.
    fn project_name(&self, report: &Report) -> String {
        let real = |path: &Path| dunce::canonicalize(Path::new(".").join(path)).ok();
        let owner = self.path.ancestors().nth(2).filter(|_| self.path.ends_with(OWN_FILE)).and_then(real);
        let inside = owner
            .zip(real(Path::new(&report.project)))
            .and_then(|(owner, project)| pathdiff::diff_paths(project, owner));
        match inside.as_deref().map(slashed) {
            Some(name) if name.is_empty() => ".".into(),
            name => name.unwrap_or(report.project.clone()),
        }
    }

    /// The numbers of the entries that are about this project.
    fn concerning(&self, report: &Report) -> Vec<usize> {
        let names = [self.project_name(report), report.project.clone()];
        let concerns =
            |&at: &usize| self.entries[at].project.as_ref().is_none_or(|project| names.contains(project));
        (0..self.entries.len()).filter(concerns).collect()
    }

    /// For each problem of the report, the entries that have its name.
    fn naming(&self, report: &mut Report) -> Vec<Vec<usize>> {
        let (mut by_name, mut loose) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for at in self.concerning(report) {
            let entry = &self.entries[at];
            by_name.entry((entry.name.clone(), entry.file.clone())).or_default().push(at);
            loose.extend((entry.seen.is_none() && entry.name.contains(REDACTED)).then_some((at, entry)));
        }
        let exactly = |problem: &Problem| {
            problem.names().find_map(|name| by_name.get(&(name.clone(), problem.file.clone())))
        };
        let naming = |problem: Problem| match exactly(&problem) {
            Some(numbers) => numbers.clone(),
            None if !problem.name.contains(REDACTED) => Vec::new(),
            None => (loose.iter().filter(|(_, entry)| {
                entry.file == problem.file && problem.names().any(|name| is_same(&entry.name, name))
            }))
            .map(|&(at, _)| at)
            .collect(),
        };
        problems(report).map(naming).collect()
    }

    /// Marks what the entries excuse in the reports of one run. None for an entry about another project.
    fn apply(&self, reports: &mut [Report]) -> Vec<Option<Status>> {
        let mut statuses = vec![None::<Status>; self.entries.len()];
        let mut note =
            |at: usize, status: Status| statuses[at] = statuses[at].take().into_iter().chain([status]).min();
        for report in reports {
            let subjects = subjects(report);
            for at in self.concerning(report) {
                note(
                    at,
                    if self.entries[at].was_tried(report, &subjects) {
                        Status::Gone
                    } else {
                        Status::Unknown
                    },
                );
            }
            for (numbers, problem) in self.naming(report).into_iter().zip(problems(report)) {
                *problem.accepted = None;
                for at in numbers {
                    let lacking = self.entries[at].lacks(&problem).cloned();
                    if lacking.is_none() {
                        *problem.accepted = Some(self.entries[at].reason.clone());
                    }
                    note(at, lacking.map_or(Status::Applies, Status::Outgrown));
                }
            }
        }
        statuses
    }

    /// Marks what is accepted, and names the entries that no longer apply in the first report that they concern.
    pub fn mark(&self, reports: &mut [Report]) {
        let mut statuses = self.apply(reports);
        for report in reports {
            for at in self.concerning(report) {
                let Entry { name, file, .. } = &self.entries[at];
                report.stale_accepted.extend(match statuses[at].take() {
                    Some(Status::Gone) => Some(format!("{name} ({file})")),
                    Some(Status::Outgrown(value)) => Some(format!("{name} ({file}) does not list: {value}")),
                    _ => None,
                });
            }
        }
    }

    /// Saves all that the reports hold. An entry keeps its reason and its comments unless its problem was seen to be gone.
    pub fn write(mut self, mut reports: Vec<Report>) -> anyhow::Result<()> {
        let statuses = self.apply(&mut reports);
        let mut updated = BTreeMap::new();
        for report in &mut reports {
            let (project, is_narrowed) = (self.project_name(report), report.is_narrowed);
            for (numbers, problem) in self.naming(report).into_iter().zip(problems(report)) {
                let excusing = numbers.iter().find(|&&at| self.entries[at].lacks(&problem).is_none());
                let outgrown = numbers
                    .iter()
                    .find(|&&at| statuses[at] != Some(Status::Applies) && !updated.contains_key(&at));
                let at = excusing.or(outgrown).copied().unwrap_or(self.entries.len());
                let old = self.entries.get(at);
                // A narrowed run may not have seen all that the entry excuses.
                if is_narrowed && excusing.is_some() {
                    updated.entry(at).or_insert(None);
                    continue;
                }
                let kept =
                    old.and_then(|entry| entry.seen.clone()).filter(|_| is_narrowed).unwrap_or_default();
                let (_, _, seen) = updated.entry(at).or_insert(None).get_or_insert((
                    problem.name.clone(),
                    problem.file.clone(),
                    kept,
                ));
                seen.extend(Vec::from_iter(
                    problem.seen.iter().filter(|value| !seen.contains(value)).cloned(),
                ));
                if old.is_none() {
                    let Problem { name, file, seen, .. } = problem;
                    self.entries.push(Entry {
                        name,
                        file,
                        project: Some(project.clone()),
                        seen: Some(seen),
                        reason: String::new(),
                    });
                }
            }
        }
        let mut tables = self.tables();
        for (at, entry) in self.entries.iter().enumerate() {
            if at == tables.len() {
                let fields = [
                    ("name", Some(&entry.name)),
                    ("project", entry.project.as_ref()),
                    ("file", Some(&entry.file)),
                    ("reason", Some(&entry.reason)),
                ];
                tables
                    .push(Table::from_iter(fields.into_iter().filter_map(|(key, text)| Some((key, text?)))));
            }
            if let Some((table, Some((name, file, seen)))) = tables.get_mut(at).zip(updated.get(&at)) {
                set(table, "name", name.into());
                set(table, "file", file.into());
                set(table, "seen", list(seen).into());
            }
        }
        let mut is_kept =
            (0..).map(|at| updated.contains_key(&at) || matches!(statuses[at], None | Some(Status::Unknown)));
        tables.retain(|_| is_kept.next() == Some(true));
        set(self.document.as_table_mut(), "format", FORMAT.into());
        self.document["accepted"] = Item::ArrayOfTables(tables);
        replace(&self.path, |file| write!(file, "{}", self.document))
    }

    /// Takes the entries out of the document, however they are written there.
    fn tables(&mut self) -> ArrayOfTables {
        self.document.remove("accepted").and_then(|item| item.into_array_of_tables().ok()).unwrap_or_default()
    }
}

/// Keeps the comment behind the value.
fn set(table: &mut Table, key: &str, mut new: toml_edit::Value) {
    if let Some(old) = table.get(key).and_then(Item::as_value) {
        *new.decor_mut() = old.decor().clone();
    }
    table[key] = value(new);
}

/// One value to a line, so that a new one shows in a diff.
fn list(values: &[String]) -> Array {
    let mut list = Array::from_iter(values);
    if values.len() > 1 {
        list.iter_mut().for_each(|value| value.decor_mut().set_prefix("\n    "));
        list.set_trailing_comma(true);
        list.set_trailing("\n");
    }
    list
}
