//! Reads a project's transcripts, outside any cell, and counts their distinct calls.

use std::{
    collections::{HashMap, HashSet},
    hash::{BuildHasher, RandomState},
    ops::ControlFlow,
    path::{Path, PathBuf},
    time::SystemTime,
};

use permatrix_audit::past_calls::{self, CallSink, RecordedCall};
use permatrix_claude::logs::{self, Log};
use permatrix_engine::cell::layout::slashed;
use permatrix_scenario::input::BadInput;

use super::again::{self, NotReplayable};
use crate::{batches::Question, staging::Staged};

#[derive(Default)]
pub struct PastCalls {
    pub distinct: Vec<PastCall>,
    /// Those that have a call.
    pub transcripts: usize,
    /// Those with calls from before `--since`, and those not changed since then.
    pub older_transcripts: usize,
    pub unreadable_lines: usize,
    pub unreadable_files: Vec<String>,
}

pub struct PastCall {
    pub tool: String,
    pub question: Result<Question, NotReplayable>,
    /// How often it was made, and how often it reached its tool.
    pub count: usize,
    pub ran: usize,
}

/// A file that is named counts as one, whatever its ending. An error is about a place that cannot be searched.
pub fn transcripts(root: &Path) -> Vec<Result<PathBuf, String>> {
    let found = logs::search(root).filter(|found| !matches!(found, Ok((_, Log::Status))));
    match root.is_file() {
        true => vec![Ok(root.into())],
        false => found
            .map(|found| {
                found.map(|(path, _)| path).map_err(|(path, error)| format!("{}: {error}", path.display()))
            })
            .collect(),
    }
}

/// With no path, reads those of the user's transcripts whose session started in the project.
pub fn read(configuration: &Staged, paths: &[PathBuf], since: SystemTime) -> Result<PastCalls, BadInput> {
    let project = slashed(&configuration.folders.project);
    let (all_projects, own_name) = logs::transcripts_of(&configuration.folders.user, &project);
    let mut reader = Reader {
        configuration,
        since,
        found: PastCalls::default(),
        numbers: HashMap::new(),
        seen: HashSet::new(),
        hasher: RandomState::new(),
        starts: HashMap::new(),
        file: OpenFile::default(),
    };
    let mut files = Vec::new();
    for root in paths.iter().chain(Some(&all_projects).filter(|folder| paths.is_empty() && folder.exists())) {
        root.metadata()
            .map_err(|error| BadInput::in_file(root, error, "name a transcript, or a folder above some"))?;
        for found in transcripts(root) {
            match found {
                Ok(path) => files.push(path),
                Err(why) => reader.found.unreadable_files.push(why),
            }
        }
    }
    // A subagent's transcript lies below its session's, which tells where that started.
    files.sort_by_cached_key(|path| {
        (
            path.components().count(),
            path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("agent-")),
        )
    });
    for path in files {
        let is_filed_here = !paths.is_empty() || path.starts_with(all_projects.join(&own_name));
        if path.metadata().and_then(|file| file.modified()).is_ok_and(|changed| changed < since) {
            reader.found.older_transcripts += usize::from(is_filed_here);
            continue;
        }
        reader.file = OpenFile { is_named: !paths.is_empty(), is_filed_here, ..OpenFile::default() };
        match past_calls::read(&path, &mut reader) {
            Ok(lines) if is_filed_here || reader.file.has_calls => reader.found.unreadable_lines += lines,
            Err(error) if is_filed_here => {
                reader.found.unreadable_files.push(format!("{}: {error}", path.display()))
            }
            _ => {}
        }
        reader.found.transcripts += usize::from(reader.file.has_calls);
        reader.found.older_transcripts += usize::from(reader.file.has_older_calls);
    }
    Ok(reader.found)
}

struct Reader<'a> {
    configuration: &'a Staged,
    since: SystemTime,
    found: PastCalls,
    /// The number of each distinct call, and the calls that were counted, by their digests.
    numbers: HashMap<u64, usize>,
    seen: HashSet<u64>,
    hasher: RandomState,
    /// The folder in which each session started.
    starts: HashMap<String, String>,
    file: OpenFile,
}

#[derive(Default)]
struct OpenFile {
    /// By `--transcripts`.
    is_named: bool,
    /// It lies where the agent keeps this project's transcripts.
    is_filed_here: bool,
    /// The folder in it that stands for the project.
    start: Option<String>,
    has_calls: bool,
    has_older_calls: bool,
}

impl Reader<'_> {
    /// The folder in which the session of this first call started. None where it is another project's.
    fn start_of(&mut self, call: &RecordedCall) -> Option<String> {
        let (folders, file) = (&self.configuration.folders, &self.file);
        let (project, cwd) = (slashed(&folders.project), call.cwd.clone());
        let start = match &call.session {
            Some(session) => {
                self.starts.entry(session.clone()).or_insert(cwd.unwrap_or(project.clone())).clone()
            }
            None => cwd.unwrap_or(project.clone()),
        };
        // Two paths that differ only in their punctuation share a folder of transcripts.
        let name = |path: &str| logs::transcripts_of(&folders.user, path).1;
        match Path::new(&start).starts_with(&project) {
            true => (file.is_filed_here || start == project && call.cwd.is_some()).then_some(project),
            false => (file.is_named || file.is_filed_here && name(&start) != name(&project)).then_some(start),
        }
    }
}

impl CallSink for Reader<'_> {
    fn call(&mut self, call: RecordedCall) -> ControlFlow<(), Option<usize>> {
        if self.file.start.is_none() {
            self.file.start = self.start_of(&call);
        }
        let Some(start) = &self.file.start else { return ControlFlow::Break(()) };
        let is_older = call.at.is_some_and(|at| at < self.since);
        self.file.has_older_calls |= is_older;
        let written = self.hasher.hash_one((&call.tool, format!("{:?}", call.input), &call.cwd, start));
        if is_older || !self.seen.insert(self.hasher.hash_one((&call.id, written))) {
            return ControlFlow::Continue(None);
        }
        self.file.has_calls = true;
        // Calls that are written differently can be replayed as one, such as two fetches from a host.
        let number = self.numbers.get(&written).copied().unwrap_or_else(|| {
            let question = again::question(&call, start, self.configuration);
            let replayed = question.as_ref().map_or(written, |question| self.hasher.hash_one(question.key()));
            *self.numbers.entry(replayed).or_insert_with(|| {
                self.found.distinct.push(PastCall { tool: call.tool.clone(), question, count: 0, ran: 0 });
                self.found.distinct.len() - 1
            })
        });
        self.numbers.insert(written, number);
        self.found.distinct[number].count += 1;
        ControlFlow::Continue(Some(number))
    }

    fn ran(&mut self, call: usize) {
        self.found.distinct[call].ran += 1;
    }
}
