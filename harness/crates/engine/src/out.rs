//! The folder that a run writes to. Only files that permatrix wrote are ever replaced.

use std::{
    collections::BTreeMap,
    fs,
    io::{BufWriter, Read, Write},
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use permatrix_reports::{
    Detail, ReadError, escape,
    record::{self, Results},
};
use permatrix_scenario::input::BadInput;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;

use crate::lock::FolderLock;

const RESULTS: &str = "results.json";

const EVIDENCE: &str = "evidence";

/// How each file of evidence begins.
const EVIDENCE_MARK: &str = "{\n  \"permatrix_evidence\"";

/// One file of evidence. Without a key, `--resume` does not take it.
#[derive(Serialize, Deserialize)]
pub struct EvidenceFile<E> {
    pub permatrix_evidence: E,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f64>,
}

#[derive(Clone)]
pub struct Out {
    folder: PathBuf,
    _lock: Arc<FolderLock>,
}

impl Out {
    /// Waits until no other run writes to the folder.
    pub async fn claim(folder: &Path, stop: &CancellationToken) -> anyhow::Result<Self> {
        let out = Self { folder: folder.to_owned(), _lock: Arc::new(FolderLock::take(folder, stop).await?) };
        let help = "move it away, or pass another --out";
        let is_ours = || out.results().is_file() && read_results(&out.results(), Detail::Brief).is_ok();
        if out.results().symlink_metadata().is_ok() && !is_ours() {
            return Err(BadInput::in_file(
                &out.results(),
                "this is not a results file that permatrix can replace",
                help,
            )
            .into());
        }

        Ok(out)
    }

    pub fn results(&self) -> PathBuf {
        results_in(&self.folder)
    }

    /// Puts the record of a run that has just begun in place of any earlier results, which must not pass for its own.
    pub fn begin(&self, results: &Results) -> anyhow::Result<()> {
        if !self.results().exists() {
            return Ok(());
        }
        self.write_results(results).or_else(|error| {
            // On a full disk, the earlier results have to make room.
            fs::remove_file(self.results()).map_err(|_| error)?;
            self.write_results(results)
        })
    }

    /// The files that may hold evidence.
    pub fn evidence_files(&self) -> impl Iterator<Item = PathBuf> {
        let entries = walkdir::WalkDir::new(self.folder.join(EVIDENCE)).into_iter().flatten();
        let files = entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path);
        files.filter(|path| path.extension().is_some_and(|extension| extension == "json"))
    }

    pub fn write_results(&self, results: &Results) -> anyhow::Result<()> {
        replace(&self.results(), |file| escape::write_json(&mut *file, results).and_then(|()| writeln!(file)))
    }

    /// Takes away the report that an earlier run wrote under this name, which must not pass for this run's.
    pub fn make_room_for(&self, name: &str) -> anyhow::Result<PathBuf> {
        let (path, mut start) = (self.folder.join(name), Vec::new());
        if let Ok(file) = fs::File::open(&path) {
            file.take(400)
                .read_to_end(&mut start)
                .with_context(|| format!("cannot read {}", path.display()))?;
            if !String::from_utf8_lossy(&start).contains("permatrix") {
                let help = "move it away, or pass another --out";
                return Err(BadInput::in_file(&path, "this is not a file of permatrix", help).into());
            }
            fs::remove_file(&path).with_context(|| format!("cannot replace {}", path.display()))?;
        }
        Ok(path)
    }

    pub fn write_evidence(
        &self,
        scenario: &str,
        label: &str,
        evidence: &EvidenceFile<impl Serialize>,
    ) -> anyhow::Result<()> {
        let path = evidence_in(&self.folder, scenario).join(format!("{label}.json"));
        let mut start = String::new();
        let read = fs::File::open(&path)
            .map(|file| file.take(EVIDENCE_MARK.len() as u64).read_to_string(&mut start));
        let ours = read.map_or(true, |read| read.is_ok() && EVIDENCE_MARK.starts_with(&start));
        ensure!(ours, "{} is not a file of permatrix; move it away, or pass another --out", path.display());
        let text = escape::json(evidence) + "\n";
        let written =
            fs::create_dir_all(evidence_in(&self.folder, scenario)).and_then(|()| fs::write(&path, text));
        written.with_context(|| format!("cannot write {}", path.display()))
    }

    /// Saves the agent's own files in `LABEL.agent`. They bear no mark of ours, so a later run takes a new folder.
    pub fn write_transcripts(
        &self,
        scenario: &str,
        label: &str,
        files: &BTreeMap<PathBuf, String>,
    ) -> anyhow::Result<()> {
        let beside = evidence_in(&self.folder, scenario);
        let mut folder = beside.join(format!("{label}.agent"));
        let mut number = 1;
        while folder.symlink_metadata().is_ok() {
            number += 1;
            folder = beside.join(format!("{label}.agent-{number}"));
        }
        for (name, text) in files {
            let path = folder.join(name);
            let inside = name.components().all(|part| matches!(part, Component::Normal(_)));
            ensure!(inside, "{} leaves the folder of evidence", path.display());
            let written =
                path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, text));
            written.with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    }
}

/// Writes a file so that an earlier one stays intact until the new one is whole and on disk.
pub fn replace(path: &Path, write: impl FnOnce(&mut dyn Write) -> std::io::Result<()>) -> anyhow::Result<()> {
    let replace = || -> anyhow::Result<()> {
        #[cfg_attr(windows, allow(unused_mut))]
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        let mut file = builder.tempfile_in(std::path::absolute(path)?.parent().unwrap_or(path))?;
        let mut buffer = BufWriter::new(&mut file);
        write(&mut buffer).and_then(|()| buffer.flush())?;
        drop(buffer);
        file.as_file().sync_all()?;
        Ok(file.persist(path).map(drop)?)
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}

pub fn results_in(folder: &Path) -> PathBuf {
    folder.join(RESULTS)
}

/// The folder of one scenario's evidence. A name that is no plain relative path is replaced by one.
pub fn evidence_in(folder: &Path, scenario: &str) -> PathBuf {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    let name = if scenario.split('/').all(|part| !part.is_empty() && part.chars().all(plain)) {
        scenario.to_owned()
    } else {
        let stem: String =
            scenario.rsplit('/').next().unwrap_or_default().chars().filter(|&c| plain(c)).take(60).collect();
        format!("{stem}-{:.8x}", Sha256::digest(scenario))
    };
    folder.join(EVIDENCE).join(name)
}

pub fn read_results(path: &Path, detail: Detail) -> Result<Results, BadInput> {
    let file = fs::File::open(path).and_then(|file| Ok((file.metadata()?.len(), file)));
    let (length, file) = file.map_err(|error| BadInput::in_file(path, error, "check the path"))?;
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
    let results =
        if length > record::MAX_BYTES { Err(ReadError::TooLarge) } else { Results::read(text, detail) };
    let help = "name a results.json that this release of permatrix, or an older one, wrote";
    results.map_err(|error| BadInput::in_file(path, error, help))
}
