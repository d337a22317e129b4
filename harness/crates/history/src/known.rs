//! The built-in known differences. Their ranges come from the shipped history, and their notes from `known-notes.toml`.

use std::sync::LazyLock;

use permatrix_engine::plan::Cell;
use permatrix_reports::{
    record::CheckName,
    words::{Launch, Mode, Outcome},
};
use permatrix_scenario::{
    experiment::{cell_id, expected::Expected},
    format::{
        forms::List,
        known::{Entry, NOTES_FILE},
    },
    input::Source,
};
use semver::Version;
use serde::Deserialize;
use serde_json::json;

use crate::{behaviour::Unexpected, data::Track, file, labels};

const NO_NOTE: &str = "The history has this difference. Its cause has not been looked into.";

pub static NOTES: LazyLock<Vec<Note>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct File {
        note: Vec<Note>,
    }
    let file = Source::new(NOTES_FILE, permatrix_scenarios::KNOWN_NOTES).parse::<File>();
    file.unwrap_or_else(|error| panic!("{error}")).note
});

/// What a user would see of the differences that some scenarios have on one release. Other keys narrow it.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Note {
    pub scenario: List<String>,
    seen_on: Version,
    call: Option<List<String>>,
    check: Option<List<CheckName>>,
    mode: Option<List<Mode>>,
    launch: Option<List<Launch>>,
    pub text: String,
    pub issue: Option<String>,
}

impl Note {
    pub fn explains(&self, entry: &Entry, cell: &Expected) -> bool {
        fn admits<T: PartialEq>(list: &Option<List<T>>, value: Option<&T>) -> bool {
            list.as_ref().is_none_or(|list| value.is_some_and(|value| list.0.contains(value)))
        }
        self.scenario.0.contains(&entry.scenario)
            && entry.holds_for(&self.seen_on)
            && admits(&self.call, entry.call.as_ref())
            && admits(&self.check, Some(&entry.check))
            && admits(&self.mode, Some(&cell.mode))
            && admits(&self.launch, Some(&cell.launch))
    }
}

/// The differences that the cell is known to have on the release.
pub fn on_release(cell: &Cell, release: &Version) -> Vec<Entry> {
    let holding = ranges(cell).into_iter().filter(|entry| entry.holds_for(release));
    holding.map(|entry| with_note(entry, cell)).collect()
}

pub fn with_note(entry: Entry, cell: &Cell) -> Entry {
    match NOTES.iter().find(|note| note.explains(&entry, cell.expected())) {
        Some(note) => Entry { note: note.text.clone(), issue: note.issue.clone(), ..entry },
        None => Entry { note: note_from_ledger(&entry, cell).unwrap_or(entry.note), ..entry },
    }
}

/// The cause that ended the difference, or else the one that began it.
fn note_from_ledger(entry: &Entry, cell: &Cell) -> Option<String> {
    let heading = |release| labels::label(&cell.scenario, entry.call.as_ref(), release).heading;
    match &entry.fixed_in {
        Some(fix) => Some(format!("This holds only from {fix}: {}", heading(fix)?)),
        None => Some(format!("From {} on: {}", entry.since, heading(&entry.since)?)),
    }
}

/// An entry for each unbroken range of releases on which the cell differs from what its scenario expects.
pub fn ranges(cell: &Cell) -> Vec<Entry> {
    let mut entries = Vec::new();
    for (release, behaviour) in track(cell).map(|track| track.runs).unwrap_or_default() {
        extend(&mut entries, cell, &release, &behaviour.differences, behaviour.hole.is_none());
    }
    entries
}

/// The cell's shipped track. A cell that the history lacks is taken to do as the one in `host` does.
fn track(cell: &Cell) -> Option<Track> {
    let scenario = &cell.scenario;
    let in_host = || {
        let mut cells = scenario.cells.iter();
        let host = cells.find(|other| (other.mode, other.launch) == (cell.expected().mode, Launch::Host))?;
        let mut track = file::shipped_track(&cell_id(&scenario.name, host))?;
        if cell.expected().launch == Launch::Print {
            for behaviour in track.runs.values_mut() {
                behaviour.differences.retain_mut(|difference| remains_in_print(cell, difference));
            }
        }
        Some(track)
    };
    file::shipped_track(&cell.id()).or_else(in_host).filter(|track| track.is_of(scenario))
}

/// In `print`, a call that would prompt is refused, which is no difference where it was to stop.
fn remains_in_print(cell: &Cell, difference: &mut Unexpected) -> bool {
    let stops = [Outcome::Asked, Outcome::Blocked];
    if difference.check != CheckName::Outcome || !stops.iter().any(|stop| difference.seen == json!(stop)) {
        return true;
    }
    difference.seen = json!(Outcome::Blocked);
    let mut calls = cell.scenario.setup.calls.iter().zip(&cell.expected().calls);
    calls.any(|(call, expected)| {
        difference.call.as_ref() == Some(&call.id) && !stops.map(Some).contains(&expected.outcome)
    })
}

/// Takes in the next run. A difference is gone only with a whole answer, or where its check saw something else.
fn extend(entries: &mut Vec<Entry>, cell: &Cell, release: &Version, seen: &[Unexpected], is_whole: bool) {
    let is_about = |entry: &Entry, one: &Unexpected| (&entry.call, &entry.check) == (&one.call, &one.check);
    for one in seen {
        let is_open =
            |entry: &&mut Entry| entry.fixed_in.is_none() && is_about(entry, one) && entry.seen == one.seen;
        match entries.iter_mut().find(is_open) {
            Some(entry) => entry.last_seen = release.clone(),
            None => entries.push(Entry {
                scenario: cell.scenario.name.clone(),
                call: one.call.clone(),
                launches: Some(List(vec![cell.expected().launch])),
                modes: Some(List(vec![cell.expected().mode])),
                systems: None,
                check: one.check.clone(),
                seen: one.seen.clone(),
                since: release.clone(),
                last_seen: release.clone(),
                fixed_in: None,
                note: NO_NOTE.into(),
                issue: None,
            }),
        }
    }
    for entry in entries.iter_mut().filter(|entry| entry.last_seen < *release) {
        if is_whole || seen.iter().any(|one| is_about(entry, one)) {
            entry.fixed_in.get_or_insert_with(|| release.clone());
        }
    }
}
