//! Audits what an agent already did, from the files that it left. It only reads.
//!
//! `past_sessions` and `status_file` read those files as events. `calls` and `waiting` draw the conclusions,
//! which `report` holds and `text` shows. `past_calls` gives the calls alone, to be replayed.

mod calls;
mod lines;
pub mod options;
pub mod past_calls;
mod past_sessions;
pub mod report;
mod status_file;
pub mod text;
mod transcript;
mod waiting;

use std::{
    collections::HashSet,
    fs, io,
    path::{Path, PathBuf},
};

use permatrix_claude::logs::{self, Log};
use permatrix_scenario::input::BadInput;

use crate::{
    options::AuditOptions,
    report::{AuditReport, ReportBuilder},
};

const PATH_HELP: &str = "name a transcript, a status file, or a folder above them";

/// With no path, audits the folder of the user's own agent.
pub fn audit(paths: &[PathBuf], options: &AuditOptions) -> Result<AuditReport, BadInput> {
    paths.iter().try_for_each(|path| check(path))?;
    let mut audit = Audit { options, tally: ReportBuilder::new(options.limit), visited: HashSet::new() };
    if paths.is_empty() {
        let folder =
            logs::user_folder().ok_or_else(|| BadInput::new("there is no home folder", PATH_HELP))?;
        audit.folder(&folder);
    }
    for path in paths {
        if path.is_dir() {
            audit.folder(path);
        } else if !audit.file(path, Log::named(path)) {
            return Err(BadInput::in_file(path, "this is not a transcript of the agent", PATH_HELP));
        }
    }
    Ok(audit.tally.finish(options.since))
}

fn check(path: &Path) -> Result<(), BadInput> {
    match fs::metadata(path) {
        Ok(found) if found.is_dir() || found.is_file() => Ok(()),
        Ok(_) => Err(BadInput::in_file(path, "this is neither a file nor a folder", PATH_HELP)),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(()),
        Err(error) => Err(BadInput::in_file(path, error, PATH_HELP)),
    }
}

struct Audit<'a> {
    options: &'a AuditOptions,
    tally: ReportBuilder,
    /// Paths can overlap, and links can lead to one file twice.
    visited: HashSet<PathBuf>,
}

impl Audit<'_> {
    fn folder(&mut self, folder: &Path) {
        let mut any = false;
        for found in logs::search(folder) {
            any |= match found {
                Ok((path, log)) => self.file(&path, log),
                Err((path, error)) => {
                    self.tally.unreadable(&path, None, error);
                    true
                }
            };
        }
        // A scheduled audit of the wrong folder must not pass for ever.
        if !any {
            self.tally.unreadable(folder, None, "there is no transcript or status file in this folder");
        }
    }

    /// Returns false where the file turns out to be something else.
    fn file(&mut self, path: &Path, log: Log) -> bool {
        if !self.visited.insert(dunce::canonicalize(path).unwrap_or_else(|_| path.to_owned())) {
            return true;
        }
        let read = match log {
            Log::Transcript => {
                transcript::audit(path, self.options, &mut self.tally).map_err(|error| error.to_string())
            }
            Log::Status => waiting::audit(path, self.options, &mut self.tally).map(|()| true),
        };
        read.unwrap_or_else(|cause| {
            self.tally.unreadable(path, None, cause);
            true
        })
    }
}
