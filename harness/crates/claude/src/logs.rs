//! Finds the transcripts and status files that the agent writes.

use std::{
    io,
    path::{Path, PathBuf},
};

use walkdir::{DirEntry, WalkDir};

use crate::paths;

const USUAL_FOLDER: &str = ".claude";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Log {
    /// What one session or subagent said and did, a JSON row to a line.
    Transcript,
    /// What one process is doing now.
    Status,
}

impl Log {
    fn folder(self) -> &'static str {
        match self {
            Self::Transcript => "projects",
            Self::Status => "sessions",
        }
    }

    fn extension(self) -> &'static str {
        match self {
            Self::Transcript => "jsonl",
            Self::Status => "json",
        }
    }

    /// The files of this kind in the agent's folder.
    pub fn files(self, folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
        let entries = WalkDir::new(folder.join(self.folder())).into_iter().flatten();
        let paths = entries.filter(|entry| entry.file_type().is_file()).map(DirEntry::into_path);
        paths.filter(move |path| self.is_extension_of(path))
    }

    /// What a file that the user named is taken for.
    pub fn named(path: &Path) -> Self {
        if Self::Status.is_extension_of(path) { Self::Status } else { Self::Transcript }
    }

    /// The agent's folder, for a file that lies directly in this kind's part of it.
    pub fn agent_folder(self, file: &Path) -> Option<&Path> {
        file.parent().filter(|parent| parent.ends_with(self.folder()))?.parent()
    }

    fn is_extension_of(self, path: &Path) -> bool {
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(self.extension()))
    }

    /// What a file that a search came upon may be.
    fn found(path: &Path) -> Option<Self> {
        let is_pid = || {
            path.file_stem().and_then(|stem| stem.to_str()).is_some_and(|stem| stem.parse::<u32>().is_ok())
        };
        let is_placed =
            || std::path::absolute(path).is_ok_and(|path| Self::Status.agent_folder(&path).is_some());
        if Self::Status.is_extension_of(path) && is_pid() && is_placed() {
            return Some(Self::Status);
        }
        Self::Transcript.is_extension_of(path).then_some(Self::Transcript)
    }
}

/// The folder that holds the transcripts of all projects, and the name of this project's folder in it.
pub fn transcripts_of(agent_folder: &Path, project: &str) -> (PathBuf, String) {
    (agent_folder.join(Log::Transcript.folder()), project.replace(|c: char| !c.is_ascii_alphanumeric(), "-"))
}

/// The folder of the user's own agent.
pub fn user_folder() -> Option<PathBuf> {
    paths::moved_home().filter(|folder| !folder.as_os_str().is_empty()).or_else(usual_folder)
}

fn usual_folder() -> Option<PathBuf> {
    Some(dirs::home_dir()?.join(USUAL_FOLDER))
}

/// Whether the agent finds this folder without being told.
pub fn is_usual_folder(folder: &Path) -> bool {
    let real = |folder: &Path| dunce::canonicalize(folder).ok();
    usual_folder().is_some_and(|usual| real(&usual) == real(folder))
}

/// Every file under `root` that may be a log, and every place that could not be searched.
pub fn search(root: &Path) -> impl Iterator<Item = Result<(PathBuf, Log), (PathBuf, io::Error)>> {
    // The rest of the agent's folder holds credentials, and plugins with files of every kind.
    let agent_folder = user_folder();
    let is_wanted = move |path: &Path| {
        let in_agent_folder = path
            .parent()
            .is_some_and(|parent| parent.ends_with(USUAL_FOLDER) || agent_folder.as_deref() == Some(parent));
        !in_agent_folder || [Log::Transcript, Log::Status].iter().any(|log| path.ends_with(log.folder()))
    };
    let walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
    let is_entered = is_wanted.clone();
    walk.filter_entry(move |entry| entry.depth() == 0 || is_entered(entry.path())).filter_map(move |entry| {
        match entry {
            Ok(entry) => {
                let log = Log::found(entry.path()).filter(|_| entry.file_type().is_file())?;
                Some(Ok((entry.into_path(), log)))
            }
            Err(error) => {
                let (path, is_root) = (error.path().unwrap_or(root).to_owned(), error.depth() == 0);
                // Neither a loop of links, which has no such error, nor a file that is gone hides anything.
                let error = error.into_io_error()?;
                (is_root || error.kind() != io::ErrorKind::NotFound && is_wanted(&path))
                    .then_some(Err((path, error)))
            }
        }
    })
}
