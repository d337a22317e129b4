//! The results files that the user named, one by one or by their folder.

use std::path::{Path, PathBuf};

use permatrix_engine::out;
use permatrix_reports::{Detail, escape, merge, record::Results};
use permatrix_scenario::{input::BadInput, notice::notice};
use walkdir::{DirEntry, WalkDir};

pub struct ResultsFiles(Vec<PathBuf>);

impl ResultsFiles {
    pub fn find(paths: &[impl AsRef<Path>]) -> Result<Self, BadInput> {
        let mut files = Vec::new();
        for path in paths.iter().map(AsRef::as_ref) {
            files.extend(if path.is_dir() { within(path)? } else { vec![path.to_owned()] });
        }
        Ok(Self(files))
    }

    /// Refuses an output folder whose results.json is among the inputs.
    pub fn keep_from(&self, folder: &Path) -> Result<(), BadInput> {
        let Ok(target) = out::results_in(folder).canonicalize() else { return Ok(()) };
        match self.0.iter().find(|file| file.canonicalize().is_ok_and(|file| file == target)) {
            Some(file) => {
                Err(BadInput::in_file(file, "this input would be overwritten", "pass another --out"))
            }
            None => Ok(()),
        }
    }

    /// Joins them, and says on standard error why a run is not whole.
    pub fn merged(&self, detail: Detail) -> Result<Results, BadInput> {
        let named = |file: &PathBuf| Ok((file.display().to_string(), read(file, detail)?));
        let merged = merge::merge(self.0.iter().map(named).collect::<Result<_, BadInput>>()?);
        for problem in &merged.problems {
            notice(&format!("incomplete: {problem}"));
        }
        Ok(merged.results)
    }

    /// Like [`Self::merged`], but a single file is taken as it is, so that one shard can be compared with another.
    pub fn read(&self) -> Result<Results, BadInput> {
        match self.0.as_slice() {
            [file] => read(file, Detail::Brief),
            _ => self.merged(Detail::Brief),
        }
    }
}

/// Reads one file, and says on standard error which of its verdicts it contradicts.
pub fn read(file: &Path, detail: Detail) -> Result<Results, BadInput> {
    let mut results = out::read_results(file, detail)?;
    for contradiction in results.correct_verdicts() {
        notice(&escape::line(&format!("contradiction: {}: {contradiction}", file.display())));
    }
    Ok(results)
}

/// Every JSON file below the folder, but for evidence and what is hidden.
fn within(folder: &Path) -> Result<Vec<PathBuf>, BadInput> {
    let wanted = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || name == "evidence")
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(wanted)
    {
        let entry = entry.map_err(|error| BadInput::in_file(folder, error, "check the folder"))?;
        if entry.file_type().is_file() && is_json(entry.path()) {
            files.push(entry.into_path());
        }
    }
    if files.is_empty() {
        let help = "name the --out folder of a run, or a folder above it";
        return Err(BadInput::in_file(folder, "this folder holds no results file", help));
    }
    Ok(files)
}

pub fn is_json(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
}
