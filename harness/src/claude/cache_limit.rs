//! Keeps the cache of agents under a size, by dropping the versions that were used least recently.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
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

/// Offers the folders to `try_to_drop`, the least recently used first, until the rest fit.
pub fn trim(mut folders: Vec<PathBuf>, limit: ByteSize, try_to_drop: impl Fn(&Path) -> bool) {
    let size = |folder: &Path| {
        let files = fs::read_dir(folder).into_iter().flatten().flatten();
        files.flat_map(|file| file.metadata()).map(|file| file.len()).sum::<u64>()
    };
    let mut total: u64 = folders.iter().map(|folder| size(folder)).sum();
    folders.sort_by_cached_key(|folder| last_use(folder));
    for folder in folders {
        let own = size(&folder);
        if total > limit.as_u64() && try_to_drop(&folder) {
            total = total.saturating_sub(own);
        }
    }
}
