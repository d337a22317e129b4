//! Keeps the ranges of versions in `known.toml` in step with the history.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Write,
    fs,
};

use permatrix_reports::{
    record::CheckName,
    words::{Launch, Mode, Outcome},
};
use semver::Version;
use serde_json::{Value, json};

use super::manual::{built_in, root};
use crate::{
    engine::plan::{Cell, Selection, plan},
    history::{data::History, file, state::Difference},
    scenario::known::Entry,
};

const HEAD: &str = "\
# Where versions of the agent are known to differ from the scenarios' expectations. docs/verdicts.md explains the keys.
# A test takes the ranges from history.jsonl, as far back as that goes.
# `since` is the oldest version that was tried and had it.
format = 1
";

const NO_NOTE: &str = "The history has this difference. Its cause has not been looked into.";

/// One difference, over an unbroken range of releases.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Range {
    last_seen: Version,
    fixed_in: Option<Version>,
    call: Option<String>,
    check: CheckName,
    /// As JSON.
    seen: String,
    since: Version,
}

type Places = BTreeSet<(Mode, Launch)>;

#[test]
fn known_toml_has_the_ranges_of_the_history() {
    let ((_, scenarios, entries), history) = (built_in(), file::built_in().unwrap());
    let cells = plan(&scenarios, &Selection::default()).cells;
    let mut text = HEAD.to_owned();
    for cells in cells.chunk_by(|a, b| a.scenario.name == b.scenario.name) {
        let name = &cells[0].scenario.name;
        let own: Vec<_> = entries.iter().filter(|entry| entry.scenario == *name).collect();
        let measured = ranges(cells, &history, &own).map(|ranges| {
            ranges
                .iter()
                .flat_map(|(range, places)| entries_for(range, places, cells, &own))
                .collect::<Vec<_>>()
        });
        // A scenario that is newer than the history keeps the entries that it has.
        let kept = || own.iter().map(|&entry| entry.clone()).collect();
        measured.unwrap_or_else(kept).iter().for_each(|entry| write(&mut text, entry).unwrap());
    }
    let path = root().join("scenarios/known.toml");
    if std::env::var_os("PERMATRIX_WRITE_KNOWN").is_some() {
        fs::write(&path, &text).unwrap();
    }
    let help =
        "known.toml is stale: run `PERMATRIX_WRITE_KNOWN=1 cargo test -p permatrix --lib known_ranges`";
    assert!(fs::read_to_string(path).unwrap() == text, "{help}");
}

fn place(cell: &Cell) -> (Mode, Launch) {
    (cell.expected().mode, cell.expected().launch)
}

/// The differences of one scenario. A cell that the history lacks is taken to do as the one in `host` does.
fn ranges(cells: &[Cell], history: &History, entries: &[&Entry]) -> Option<BTreeMap<Range, Places>> {
    let mut found = Vec::new();
    for cell in cells {
        let (mode, launch) = place(cell);
        let own = history.current(cell);
        let track =
            own.or_else(|| history.current(cells.iter().find(|it| place(it) == (mode, Launch::Host))?))?;
        let (oldest, first) = track.runs.first_key_value()?;
        // What the oldest release cannot run did not run before it either.
        let is_earlier = |it: &Entry| first.skipped.is_none() && it.since < *oldest;
        let earlier = entries.iter().filter(|it| it.applies_in(mode, launch) && is_earlier(it));
        let mut ranges = earlier.map(|entry| before(oldest, entry)).collect();
        for (release, state) in &track.runs {
            let differences = state.differences.iter().cloned();
            let differences =
                differences.filter_map(|it| if own.is_some() { Some(it) } else { as_seen_in(cell, it) });
            extend(&mut ranges, release, differences.collect(), state.hole.is_none());
        }
        found.extend(ranges.into_iter().map(|range| (range, place(cell), track)));
    }
    let mut ranges = BTreeMap::<_, Places>::new();
    for (range, place, track) in &found {
        // A launch that older releases lack shares the entry of those that they have.
        let is_new = track.runs.range(..&range.since).next_back().is_some_and(|(_, it)| it.skipped.is_some());
        let alike =
            found.iter().filter(|(it, ..)| Range { since: range.since.clone(), ..it.clone() } == *range);
        let since = alike.map(|(it, ..)| &it.since).min().filter(|_| is_new).unwrap_or(&range.since);
        ranges.entry(Range { since: since.clone(), ..range.clone() }).or_default().insert(*place);
    }
    Some(ranges)
}

/// What an entry says of the releases before the history begins. That part stays as it was written.
fn before(oldest: &Version, entry: &Entry) -> Range {
    Range {
        since: entry.since.clone(),
        last_seen: if entry.last_seen < *oldest { &entry.last_seen } else { &entry.since }.clone(),
        fixed_in: entry.fixed_in.clone().filter(|it| it <= oldest),
        call: entry.call.clone(),
        check: entry.check.clone(),
        seen: entry.seen.to_string(),
    }
}

/// Takes in the next run. A difference is gone only with a whole answer, or where its check saw something else.
fn extend(ranges: &mut Vec<Range>, release: &Version, differences: Vec<Difference>, is_whole: bool) {
    for Difference { call, check, seen, .. } in differences.iter().cloned() {
        let (seen, since, last_seen) = (seen.to_string(), release.clone(), release.clone());
        let is_same = |it: &&mut Range| {
            it.fixed_in.is_none() && (&it.call, &it.check, &it.seen) == (&call, &check, &seen)
        };
        match ranges.iter_mut().find(is_same) {
            Some(range) => range.last_seen = last_seen,
            None => ranges.push(Range { call, check, seen, since, last_seen, fixed_in: None }),
        }
    }
    let is_answered = |range: &Range| {
        is_whole || differences.iter().any(|it| (&it.call, &it.check) == (&range.call, &range.check))
    };
    for range in ranges.iter_mut().filter(|it| is_answered(it) && it.last_seen < *release) {
        range.fixed_in.get_or_insert_with(|| release.clone());
    }
}

/// What a difference in `host` comes to in another launch. In `print`, a call that would prompt is refused.
fn as_seen_in(cell: &Cell, difference: Difference) -> Option<Difference> {
    let is_stopped = [Outcome::Asked, Outcome::Blocked].iter().any(|it| difference.seen == json!(it));
    if cell.expected().launch != Launch::Print || difference.check != CheckName::Outcome || !is_stopped {
        return Some(difference);
    }
    let at = cell.scenario.setup.calls.iter().position(|call| Some(&call.id) == difference.call.as_ref())?;
    let is_to_stop = matches!(cell.expected().calls[at].outcome, Some(Outcome::Asked | Outcome::Blocked));
    (!is_to_stop).then(|| Difference { seen: json!(Outcome::Blocked), ..difference })
}

/// As few entries as name exactly these places, with the note of the nearest entry that there is.
fn entries_for(range: &Range, places: &Places, cells: &[Cell], earlier: &[&Entry]) -> Vec<Entry> {
    let mut modes = BTreeMap::<Vec<Launch>, Vec<Mode>>::new();
    for places in Vec::from_iter(places).chunk_by(|a, b| a.0 == b.0) {
        modes.entry(places.iter().map(|(_, launch)| *launch).collect()).or_default().push(places[0].0);
    }
    let entry = |(launches, modes): (Vec<Launch>, Vec<Mode>)| {
        let likeness = |it: &Entry| {
            let is_same_check = (&it.call, &it.check) == (&range.call, &range.check);
            let overlaps = it.since <= range.last_seen && range.since <= it.last_seen;
            let is_same_value =
                is_same_check && it.seen == serde_json::from_str::<Value>(&range.seen).unwrap();
            let is_here = it.applies_in(modes[0], launches[0]);
            let ends_alike = it.fixed_in == range.fixed_in;
            // Another check that ends in the same release is taken to have the same cause.
            (overlaps && (is_same_value || ends_alike)).then_some((is_same_value, is_here, ends_alike))
        };
        let nearest = earlier.iter().filter(|it| likeness(it).is_some()).max_by_key(|it| likeness(it));
        let entry = json!({
            "scenario": cells[0].scenario.name,
            "call": range.call,
            "launches": cells.iter().any(|it| !launches.contains(&place(it).1)).then_some(&launches),
            "modes": cells.iter().any(|it| !modes.contains(&place(it).0)).then_some(&modes),
            "check": range.check,
            "seen": serde_json::from_str::<Value>(&range.seen).unwrap(),
            "since": range.since,
            "last_seen": range.last_seen,
            "fixed_in": range.fixed_in,
            "note": nearest.map_or(NO_NOTE, |it| &it.note),
            "issue": nearest.and_then(|it| it.issue.as_ref()),
        });
        serde_json::from_value(entry).unwrap()
    };
    modes.into_iter().map(entry).collect()
}

fn write(text: &mut String, entry: &Entry) -> std::fmt::Result {
    let fields = [
        ("scenario", json!(entry.scenario)),
        ("call", json!(entry.call)),
        ("launches", json!(entry.launches.as_ref().map(|list| &list.0))),
        ("modes", json!(entry.modes.as_ref().map(|list| &list.0))),
        ("check", json!(entry.check)),
        ("seen", entry.seen.clone()),
        ("since", json!(entry.since)),
        ("last_seen", json!(entry.last_seen)),
        ("fixed_in", json!(entry.fixed_in)),
        ("note", json!(entry.note)),
        ("issue", json!(entry.issue)),
    ];
    text.push_str("\n[[known]]\n");
    // TOML has no null, so a difference in which nothing was seen cannot be written.
    let mut present = fields.iter().filter(|(key, value)| *key == "seen" || !value.is_null());
    present.try_for_each(|(key, value)| writeln!(text, "{key} = {}", toml::Value::try_from(value).unwrap()))
}
