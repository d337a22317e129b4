//! `history.jsonl`: a line about the whole, and then one for each stretch of releases in which a cell did the same.
//!
//! A release that changes nothing alters only the first line, so a diff of the file shows what is new.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    io::{self, Write},
    path::Path,
    sync::LazyLock,
};

use permatrix_reports::{
    change::{Change, Observable, unify_directions},
    record::Platform,
};
use permatrix_scenario::input::{BadInput, Mistake, Source, read_text};
use semver::Version;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    behaviour::Behaviour,
    data::{History, Track},
};

pub const FILE: &str = "history.jsonl";

/// The newest format that this release reads.
const FORMAT: u32 = 1;

const MAX_BYTES: u64 = 64 << 20;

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
    /// What differs from the answer before at.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    shifts: Option<Vec<Change<Observable, Value>>>,
    #[serde(flatten)]
    behaviour: Behaviour,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    also: Vec<Version>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    confirmed: Vec<Version>,
    sha256: String,
    /// serde cannot refuse unknown keys beside `flatten`, and a misspelt `hole` must not pass for an answer.
    #[serde(flatten)]
    unknown: BTreeMap<String, Value>,
}

/// The first line of the shipped history, and the others as text, so that a run parses only those of its cells.
static SHIPPED: LazyLock<(History, Vec<&str>)> = LazyLock::new(|| {
    let mut lines = permatrix_scenarios::HISTORY.lines();
    let head: Head = read(lines.next().unwrap_or_default()).expect(TESTED);
    (head.into(), lines.collect())
});

const TESTED: &str = "a test has read the shipped history";

impl From<Head> for History {
    fn from(head: Head) -> Self {
        Self { measured: head.measured, releases: head.releases, ..Self::new(head.platform) }
    }
}

pub fn shipped() -> History {
    parse(&Source::new(FILE, permatrix_scenarios::HISTORY)).expect(TESTED)
}

pub fn shipped_releases() -> &'static BTreeSet<Version> {
    &SHIPPED.0.releases
}

pub fn shipped_track(cell: &str) -> Option<Track> {
    let ((head, lines), start) = (&*SHIPPED, format!("{{\"cell\":{},", Value::from(cell)));
    let mut track = None;
    for line in lines.iter().filter(|line| line.starts_with(&start)) {
        read(line).and_then(|line| add(track.get_or_insert_default(), head, line)).expect(TESTED);
    }
    track
}

/// Reads a history that a user recorded.
pub fn open(path: &Path) -> Result<History, BadInput> {
    let mut history = parse(&Source::new(path.display().to_string(), &read_text(path, MAX_BYTES)?))?;
    let renewed = permatrix_scenarios::DIGESTS_0_1.lines().filter_map(|line| line.split_once(' '));
    let renewed = HashMap::<_, _>::from_iter(renewed);
    for track in history.tracks.values_mut() {
        if let Some(digest) = renewed.get(track.sha256.as_str()) {
            track.sha256 = digest.to_string();
        }
    }
    Ok(history)
}

fn read<T: DeserializeOwned>(line: &str) -> Result<T, String> {
    serde_json::from_str(line).map_err(|error| format!("this is no line of a history: {error}"))
}

pub fn parse(source: &Source) -> Result<History, BadInput> {
    let help = "name a file that `permatrix history record` wrote, or record at again";
    let mistake = |line: &str, cause: String, help: &str| {
        let start = line.as_ptr() as usize - source.text.as_ptr() as usize;
        source.locate(Mistake::new(start..start, cause, help))
    };
    let mut lines = source.text.lines().filter(|line| !line.trim().is_empty());
    let first = lines.next().unwrap_or(&source.text);
    let Format { format } = read(first).map_err(|cause| mistake(first, cause, help))?;
    if format > FORMAT {
        let cause = format!("format {format} is newer than this release reads");
        return Err(mistake(first, cause, "upgrade permatrix"));
    }
    let head: Head = read(first).map_err(|cause| mistake(first, cause, help))?;
    let (written, history) = (head.lines, History::from(head));
    let (mut count, mut tracks) = (0, BTreeMap::new());
    for text in lines {
        let add = |line: Line| add(tracks.entry(line.cell.clone()).or_default(), &history, line);
        read(text).and_then(add).map_err(|cause| mistake(text, cause, help))?;
        count += 1;
    }
    if count != written {
        return Err(mistake(first, format!("{count} lines follow, where {written} were written"), help));
    }
    Ok(History { tracks, ..history })
}

fn add(track: &mut Track, history: &History, mut line: Line) -> Result<(), String> {
    if let Some(key) = line.unknown.keys().next() {
        return Err(format!("unknown key `{key}`"));
    }
    if line.behaviour.saw.is_none() && line.behaviour.hole.is_none() && line.behaviour.skipped.is_none() {
        return Err("this line has none of `saw`, `hole` and `skipped`".into());
    }
    let to = line.to.or_else(|| history.releases.last().cloned()).ok_or("the history has no releases")?;
    if to < line.from || track.runs.last_key_value().is_some_and(|(last, _)| *last >= line.from) {
        return Err("the releases of this line are out of order".into());
    }
    line.shifts.iter_mut().for_each(|changes| unify_directions(changes));
    let earlier = track.runs.values().rev().find_map(|behaviour| behaviour.saw.clone());
    track.changes.extend(earlier.zip(line.behaviour.saw.clone()).zip(line.shifts));
    let versions = history.measured.range(&line.from..=&to).chain([&line.from, &to]).chain(&line.also);
    track.runs.extend(versions.map(|version| (version.clone(), line.behaviour.clone())));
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
    let transitions = track.transitions();
    let line = |versions: &[&Version], behaviour: &Behaviour| {
        let (from, to) = (versions[0], versions[versions.len() - 1]);
        let those = |is_one: &dyn Fn(&Version) -> bool| {
            versions.iter().copied().filter(|at| is_one(at)).cloned().collect()
        };
        let transition = transitions.iter().find(|transition| transition.first == from);
        Line {
            cell: id.to_owned(),
            from: from.clone(),
            to: (history.releases.last() != Some(to)).then(|| to.clone()),
            shifts: transition.and_then(|transition| track.changes.get(&transition.key)).cloned(),
            behaviour: behaviour.clone(),
            also: those(&|at| at != from && at != to && !history.measured.contains(at)),
            confirmed: those(&|at| track.confirmed.contains(at)),
            sha256: track.sha256.clone(),
            unknown: BTreeMap::new(),
        }
    };
    // A line must not reach over a measured release on which its cell did not run.
    let follows = |old: &&Version, new: &&Version| history.measured.range(*old..*new).all(|at| at == *old);
    let mut lines = Vec::new();
    for span in track.spans() {
        lines.extend(span.versions.chunk_by(follows).map(|versions| line(versions, span.behaviour)));
    }
    lines
}
