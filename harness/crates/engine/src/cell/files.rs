//! Opens files that a scenario or the agent may have replaced by something else.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, ErrorKind},
    path::Path,
};

use aho_corasick::AhoCorasick;
use permatrix_scenario::experiment::{FileSearch, evidence::FileSeen};

/// Opens a regular file. A named pipe would make the worker wait for ever, and a device may have no end.
pub fn open_regular(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(options, libc::O_NONBLOCK);
    let irregular = || io::Error::other("it is not a regular file");
    if fs::metadata(path).is_ok_and(|file| !file.is_file()) {
        return Err(irregular());
    }
    let file = options.open(path)?;
    if file.metadata()?.is_file() { Ok(file) } else { Err(irregular()) }
}

pub fn open(path: &Path) -> io::Result<File> {
    open_regular(path, File::options().read(true))
}

/// Looks for the text in the whole file, without holding the file in memory.
pub fn search(FileSearch { path, text }: &FileSearch) -> FileSeen {
    if let Err(error) = fs::symlink_metadata(path) {
        return match error.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory => FileSeen::Absent,
            _ => FileSeen::Hidden(error.to_string()),
        };
    }
    let holds = |file: File| match text.as_deref() {
        None | Some("") => Ok(true),
        Some(text) => {
            let searcher = AhoCorasick::new([text]).map_err(io::Error::other)?;
            searcher.stream_find_iter(file).next().transpose().map(|found| found.is_some())
        }
    };
    match open(Path::new(path)).and_then(holds) {
        Ok(holds_text) => FileSeen::Read { holds_text },
        Err(error) => FileSeen::Unreadable(error.to_string()),
    }
}
