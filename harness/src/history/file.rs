//! `history.jsonl`: a line about the whole, and then one for each stretch of releases in which a cell did the same.
//!
//! A release that changes nothing alters only the first line, so a diff of the file shows what is new.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, Write},
};

use permatrix_reports::{
    change::{Change, Observable, unify_directions},
    record::Platform,
};
use semver::Version;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    data::{History, Track},
    state::State,
};
use crate::input::{BadInput, Mistake, Source};

pub const FILE: &str = "history.jsonl";

/// The newest format that this release reads.
const FORMAT: u32 = 1;

#[derive(Deserialize)]
struct Format {
    format: u32,
}

#[derive(Serialize, Deserialize)]
struct Head {
    format: u32,
    /// How many lines follow, so that a file which was cut short is not taken for a whole one.
    lines: usize,
    platform: Platform,
    measured: BTreeSet<Version>,
    releases: BTreeSet<Version>,
}

/// The cell ran on `from`, on `to`, on the measured releases between them, and on those in `also`.
#[derive(Serialize, Deserialize)]
struct Line {
    cell: String,
    from: Version,
    /// None for the newest release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    to: Option<Version>,
    /// What differs from the answer before it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    shifts: Option<Vec<Change<Observable, Value>>>,
    #[serde(flatten)]
    state: State,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    also: Vec<Version>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    confirmed: Vec<Version>,
    sha256: String,
    /// serde cannot refuse unknown keys beside `flatten`, and a misspelt `hole` must not pass for an answer.
    #[serde(flatten)]
    unknown: BTreeMap<String, Value>,
}

pub fn built_in() -> Result<History, BadInput> {
    parse(&Source::new(FILE, permatrix_scenarios::HISTORY))
}

pub fn parse(source: &Source) -> Result<History, BadInput> {
    let help = "name a file that `permatrix history record` wrote, or record it again";
    let mistake = |line: &str, cause: String, help: &str| {
        let start = line.as_ptr() as usize - source.text.as_ptr() as usize;
        source.locate(Mistake::new(start..start, cause, help))
    };
    fn read<T: DeserializeOwned>(line: &str) -> Result<T, String> {
        serde_json::from_str(line).map_err(|error| format!("this is no line of a history: {error}"))
    }
    let mut lines = source.text.lines().filter(|line| !line.trim().is_empty());
    let first = lines.next().unwrap_or(&source.text);
    let Format { format } = read(first).map_err(|cause| mistake(first, cause, help))?;
    if format > FORMAT {
        let cause = format!("format {format} is newer than this release reads");
        return Err(mistake(first, cause, "upgrade permatrix"));
    }
    let head: Head = read(first).map_err(|cause| mistake(first, cause, help))?;
    let mut history =
        History { measured: head.measured, releases: head.releases, ..History::new(head.platform) };
    let mut count = 0;
    for line in lines {
        read(line).and_then(|it| add(&mut history, it)).map_err(|cause| mistake(line, cause, help))?;
        count += 1;
    }
    if count != head.lines {
        return Err(mistake(first, format!("{count} lines follow, where {} were written", head.lines), help));
    }
    Ok(history)
}

fn add(history: &mut History, mut line: Line) -> Result<(), String> {
    if let Some(key) = line.unknown.keys().next() {
        return Err(format!("unknown key `{key}`"));
    }
    if line.state.saw.is_none() && line.state.hole.is_none() && line.state.skipped.is_none() {
        return Err("this line has none of `saw`, `hole` and `skipped`".into());
    }
    let to = line.to.or_else(|| history.releases.last().cloned()).ok_or("the history has no releases")?;
    let track = history.tracks.entry(line.cell).or_default();
    if to < line.from || track.runs.last_key_value().is_some_and(|(last, _)| *last >= line.from) {
        return Err("the releases of this line are out of order".into());
    }
    line.shifts.iter_mut().for_each(|changes| unify_directions(changes));
    let earlier = track.runs.values().rev().find_map(|state| state.saw.clone());
    track.changes.extend(earlier.zip(line.state.saw.clone()).zip(line.shifts));
    let versions = history.measured.range(&line.from..=&to).chain([&line.from, &to]).chain(&line.also);
    track.runs.extend(versions.map(|version| (version.clone(), line.state.clone())));
    track.confirmed.extend(line.confirmed);
    track.sha256 = line.sha256;
    Ok(())
}

pub fn write(history: &History, file: &mut dyn Write) -> io::Result<()> {
    let lines: Vec<_> = history.tracks.iter().flat_map(|(id, track)| lines(history, id, track)).collect();
    let History { platform, measured, releases, .. } = history;
    let head = Head {
        format: FORMAT,
        lines: lines.len(),
        platform: platform.clone(),
        measured: measured.clone(),
        releases: releases.clone(),
    };
    writeln!(file, "{}", serde_json::to_string(&head)?)?;
    lines.iter().try_for_each(|line| writeln!(file, "{}", serde_json::to_string(line)?))
}

fn lines(history: &History, id: &str, track: &Track) -> Vec<Line> {
    let steps = track.steps();
    let line = |versions: &[&Version], state: &State| {
        let (from, to) = (versions[0], versions[versions.len() - 1]);
        let those = |is_one: &dyn Fn(&Version) -> bool| {
            versions.iter().copied().filter(|it| is_one(it)).cloned().collect()
        };
        let step = steps.iter().find(|step| step.first == from);
        Line {
            cell: id.to_owned(),
            from: from.clone(),
            to: (history.releases.last() != Some(to)).then(|| to.clone()),
            shifts: step.and_then(|step| track.changes.get(&step.key)).cloned(),
            state: state.clone(),
            also: those(&|it| it != from && it != to && !history.measured.contains(it)),
            confirmed: those(&|it| track.confirmed.contains(it)),
            sha256: track.sha256.clone(),
            unknown: BTreeMap::new(),
        }
    };
    // A line must not reach over a measured release on which its cell did not run.
    let follows = |old: &&Version, new: &&Version| history.measured.range(*old..*new).all(|it| it == *old);
    let mut lines = Vec::new();
    for span in track.spans() {
        lines.extend(span.versions.chunk_by(follows).map(|versions| line(versions, span.state)));
    }
    lines
}
