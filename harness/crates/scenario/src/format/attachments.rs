//! The files beside a scenario that it names with `script` and `from`.
//!
//! Scenarios come from strangers, so nothing is read from outside the scenario's own folder.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::Read,
    ops::Range,
    path::{Path, PathBuf},
};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::paths;
use crate::{
    experiment::{Entry, places::literal},
    input::Mistake,
};

/// The most that one scenario's attachments may weigh together, and the most that there may be.
const MAX_BYTES: u64 = 8 << 20;
const MAX_FILES: usize = 500;

/// Where a scenario lies.
#[derive(Clone, Debug)]
pub enum Folder {
    /// It was made in memory.
    None,
    /// By its path in the built-in suite.
    BuiltIn(String),
    OnDisk(PathBuf),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Attachment {
    pub bytes: Vec<u8>,
    pub executable: bool,
}

impl Attachment {
    /// The file byte for byte: no placeholder expands in it.
    pub fn entry(&self, executable: bool) -> Entry {
        let executable = executable || self.executable;
        match str::from_utf8(&self.bytes) {
            Ok(text) => Entry::File { text: literal(text), executable },
            Err(_) => Entry::Bytes { base64: BASE64_STANDARD.encode(&self.bytes), executable },
        }
    }
}

#[derive(Debug)]
pub struct Attachments {
    folder: Folder,
    /// Those read so far, by their path from the folder.
    pub files: BTreeMap<String, Attachment>,
}

impl Attachments {
    pub fn in_folder(folder: Folder) -> Self {
        Self { folder, files: BTreeMap::new() }
    }

    /// The file at a path, or all files below it. Returns the plain path, and each file with the rest of its own.
    pub fn read(
        &mut self,
        written: &str,
        span: Range<usize>,
    ) -> Result<(String, Vec<(String, Attachment)>), Mistake> {
        let wrong = |cause: String| {
            Mistake::new(
                span.clone(),
                format!("`{written}` {cause}"),
                "put the file below the scenario's own folder, and name it from there",
            )
        };
        let confined = paths::confine(written, 0..0).ok().filter(|_| !written.contains("{{"));
        let path = confined
            .and_then(|path| Some(path.split_once('/')?.1.to_owned()))
            .ok_or_else(|| wrong(OUTSIDE.into()))?;
        let found = match &self.folder {
            Folder::None => Vec::new(),
            Folder::BuiltIn(folder) => built_in(&format!("{folder}/{path}")),
            Folder::OnDisk(folder) => on_disk(folder, &path).map_err(wrong)?,
        };
        if found.is_empty() {
            return Err(wrong("holds no file".into()));
        }
        self.files.extend(found.iter().map(|(rest, file)| (format!("{path}{rest}"), file.clone())));
        within_limits(self.files.values()).map_err(wrong)?;
        Ok((path, found))
    }
}

const OUTSIDE: &str = "is not below the scenario's own folder";

fn within_limits<'a>(files: impl ExactSizeIterator<Item = &'a Attachment>) -> Result<(), String> {
    let fits =
        files.len() <= MAX_FILES && files.map(|file| file.bytes.len() as u64).sum::<u64>() <= MAX_BYTES;
    fits.then_some(())
        .ok_or(format!("takes the scenario past its limit of {MAX_FILES} files and {} MiB", MAX_BYTES >> 20))
}

fn built_in(path: &str) -> Vec<(String, Attachment)> {
    let below = |(name, bytes): &(&str, &[u8])| {
        let rest = name.strip_prefix(path).filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
        Some((rest.to_owned(), Attachment { bytes: bytes.to_vec(), executable: false }))
    };
    permatrix_scenarios::ATTACHMENTS.iter().filter_map(below).collect()
}

fn on_disk(folder: &Path, path: &str) -> Result<Vec<(String, Attachment)>, String> {
    fn unreadable(error: impl std::fmt::Display) -> String {
        format!("cannot be read: {error}")
    }
    let folder = dunce::canonicalize(Path::new(".").join(folder)).map_err(unreadable)?;
    let (start, mut found) = (folder.join(path), Vec::new());
    for entry in walkdir::WalkDir::new(&start).follow_links(true).sort_by_file_name() {
        let reached =
            entry.map_err(|error| error.io_error().map_or(unreadable(&error), unreadable))?.into_path();
        let real = dunce::canonicalize(&reached).map_err(unreadable)?;
        if !real.starts_with(&folder) {
            return Err(format!("{OUTSIDE}, once links are resolved"));
        }
        let about = fs::metadata(&real).map_err(unreadable)?;
        if about.is_dir() {
            continue;
        } else if !about.is_file() {
            return Err("is not a regular file".into());
        }
        let mut bytes = Vec::new();
        File::open(&real)
            .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
            .map_err(unreadable)?;
        let parts = reached.strip_prefix(&start).into_iter().flatten();
        let rest = parts.map(|part| format!("/{}", part.to_string_lossy())).collect();
        found.push((rest, Attachment { bytes, executable: is_executable(&about) }));
        within_limits(found.iter().map(|(_, file)| file))?;
    }
    Ok(found)
}

#[cfg(unix)]
fn is_executable(file: &fs::Metadata) -> bool {
    std::os::unix::fs::PermissionsExt::mode(&file.permissions()) & 0o100 != 0
}

#[cfg(not(unix))]
fn is_executable(_: &fs::Metadata) -> bool {
    false
}
