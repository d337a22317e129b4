//! The size limit of the cache of agents, and what it needs to know of a version: its size and its last use.

use std::{
    fs::{self, File},
    io,
    path::Path,
    time::SystemTime,
};

use bytesize::ByteSize;
use permatrix_scenario::input::BadInput;

const VARIABLE: &str = "PERMATRIX_CACHE_LIMIT";
const DEFAULT: ByteSize = ByteSize::gb(5);

/// The file beside a binary that the user installed, which is never dropped.
const KEPT: &str = "kept";

/// The file beside a binary whose time is that of its last use.
const LAST_USED: &str = "last-used";

pub fn read() -> Result<ByteSize, BadInput> {
    let Some(text) = std::env::var_os(VARIABLE).filter(|text| !text.is_empty()) else { return Ok(DEFAULT) };
    let text = text.to_string_lossy();
    // A bare number would be bytes, where gigabytes are most likely meant.
    let has_unit = text.trim() == "0" || text.contains(char::is_alphabetic);
    let wrong = || {
        BadInput::new(
            format!("{VARIABLE} is `{text}`, which is not a size"),
            "write one such as 5GB or 800MB",
        )
    };
    text.trim().parse().ok().filter(|_| has_unit).ok_or_else(wrong)
}

pub fn keep(folder: &Path) -> io::Result<()> {
    // A cache that cannot be written may hold the version already.
    if is_kept(folder) { Ok(()) } else { File::create(folder.join(KEPT)).map(drop) }
}

pub fn is_kept(folder: &Path) -> bool {
    folder.join(KEPT).exists()
}

pub fn note_use(folder: &Path) {
    // A cache that cannot be written drops nothing.
    let _ = File::create(folder.join(LAST_USED)).and_then(|file| file.set_modified(SystemTime::now()));
}

pub fn last_use(folder: &Path) -> Option<SystemTime> {
    fs::metadata(folder.join(LAST_USED)).and_then(|file| file.modified()).ok()
}

pub fn size(folder: &Path) -> u64 {
    let files = walkdir::WalkDir::new(folder).into_iter().flatten();
    files.flat_map(|file| file.metadata()).filter(fs::Metadata::is_file).map(|file| file.len()).sum()
}
