//! The size limit of the cache of agents, and what it needs to know of a version: its size and its last use.

use std::{
    fs::{self, File},
    io,
    path::Path,
    time::SystemTime,
};

use bytesize::ByteSize;

use crate::input::BadInput;

const VARIABLE: &str = "PERMATRIX_CACHE_LIMIT";
const DEFAULT: ByteSize = ByteSize::gb(5);

/// The file beside a binary that lets it be dropped. Its time is that of the last use. A version that the user
/// installed has none, and neither has one from a release of permatrix that did not tell the two apart.
const DROPPABLE: &str = "last-used";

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

pub fn allow_dropping(folder: &Path) -> io::Result<()> {
    File::create(folder.join(DROPPABLE)).map(drop)
}

pub fn forbid_dropping(folder: &Path) -> io::Result<()> {
    if last_use(folder).is_some() { fs::remove_file(folder.join(DROPPABLE)) } else { Ok(()) }
}

pub fn note_use(folder: &Path) {
    // A version that stays for good has no such file, and a cache that cannot be written drops nothing.
    let _ = File::options()
        .write(true)
        .open(folder.join(DROPPABLE))
        .and_then(|it| it.set_modified(SystemTime::now()));
}

/// None for a version that must stay.
pub fn last_use(folder: &Path) -> Option<SystemTime> {
    fs::metadata(folder.join(DROPPABLE)).and_then(|file| file.modified()).ok()
}

pub fn size(folder: &Path) -> u64 {
    let files = walkdir::WalkDir::new(folder).into_iter().flatten();
    files.flat_map(|file| file.metadata()).filter(fs::Metadata::is_file).map(|file| file.len()).sum()
}
