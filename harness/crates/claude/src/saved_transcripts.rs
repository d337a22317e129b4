//! The agent's own files that `--keep-transcripts` takes out of a cell.

use std::{collections::BTreeMap, fs::File, io::Read, path::PathBuf};

use permatrix_engine::cell::layout::Layout;

use crate::{logs::Log, paths};

/// The most that is kept of one cell. The file that reaches the limit is cut there.
const MAX_BYTES: u64 = 16 << 20;
const MAX_FILES: usize = 200;

/// Each file's text, by its path in the agent's folder.
pub fn collect(layout: &Layout) -> BTreeMap<PathBuf, String> {
    let (folder, mut room) = (paths::folder(layout), MAX_BYTES);
    let paths = Log::Status.files(&folder).chain(Log::Transcript.files(&folder)).take(MAX_FILES);
    let read = |path: PathBuf| {
        let mut bytes = Vec::new();
        room -= File::open(&path).ok()?.take(room).read_to_end(&mut bytes).ok()? as u64;
        let name = path.strip_prefix(&folder).ok()?.to_str()?;
        (!bytes.is_empty()).then(|| (name.into(), String::from_utf8_lossy(&bytes).into_owned()))
    };
    paths.filter_map(read).collect()
}
