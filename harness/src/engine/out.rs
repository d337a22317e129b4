//! The folder that a run writes to. Nothing in it is ever deleted, and only our own files are replaced.

use std::{
    collections::BTreeMap,
    fs,
    io::{BufWriter, Read, Write},
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use permatrix_reports::{
    Detail, ReadError, escape,
    record::{self, Results},
};
use sha2::{Digest, Sha256};

use crate::{experiment::evidence::Evidence, input::BadInput};

const RESULTS: &str = "results.json";

/// How each file of evidence begins.
const EVIDENCE_MARK: &str = "{\n  \"permatrix_evidence\"";

#[derive(Clone)]
pub struct Out(PathBuf);

impl Out {
    pub fn claim(folder: &Path) -> anyhow::Result<Self> {
        let out = Self(folder.to_owned());
        let help = "move it away, or pass another --out";
        if folder.exists() && !folder.is_dir() {
            return Err(BadInput::in_file(folder, "this is not a folder", help).into());
        }
        let is_ours = || out.results().is_file() && read_results(&out.results(), Detail::Brief).is_ok();
        if out.results().symlink_metadata().is_ok() && !is_ours() {
            return Err(BadInput::in_file(
                &out.results(),
                "this is not a results file that permatrix can replace",
                help,
            )
            .into());
        }
        fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        Ok(out)
    }

    pub fn results(&self) -> PathBuf {
        results_in(&self.0)
    }

    /// Earlier results stay intact until the new ones are whole and on disk.
    pub fn write_results(&self, results: &Results) -> anyhow::Result<()> {
        let write = || -> anyhow::Result<()> {
            #[cfg_attr(windows, allow(unused_mut))]
            let mut builder = tempfile::Builder::new();
            #[cfg(unix)]
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
            let mut file = builder.tempfile_in(&self.0)?;
            let mut buffer = BufWriter::new(&mut file);
            escape::write_json(&mut buffer, results)
                .and_then(|()| writeln!(buffer))
                .and_then(|()| buffer.flush())?;
            drop(buffer);
            file.as_file().sync_all()?;
            Ok(file.persist(self.results()).map(drop)?)
        };
        write().with_context(|| format!("cannot write {}", self.results().display()))
    }

    pub fn write_evidence(&self, scenario: &str, label: &str, evidence: &Evidence) -> anyhow::Result<()> {
        let path = evidence_in(&self.0, scenario).join(format!("{label}.json"));
        let mut start = String::new();
        let read = fs::File::open(&path)
            .map(|file| file.take(EVIDENCE_MARK.len() as u64).read_to_string(&mut start));
        let ours = read.map_or(true, |read| read.is_ok() && EVIDENCE_MARK.starts_with(&start));
        ensure!(ours, "{} is not a file of permatrix; move it away, or pass another --out", path.display());
        let text = escape::json(&serde_json::json!({"permatrix_evidence": evidence})) + "\n";
        let written =
            fs::create_dir_all(evidence_in(&self.0, scenario)).and_then(|()| fs::write(&path, text));
        written.with_context(|| format!("cannot write {}", path.display()))
    }

    /// Saves the agent's own files in `LABEL.agent`. They bear no mark of ours, so a later run takes a new folder.
    pub fn write_kept(
        &self,
        scenario: &str,
        label: &str,
        files: &BTreeMap<PathBuf, String>,
    ) -> anyhow::Result<()> {
        let beside = evidence_in(&self.0, scenario);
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
    folder.join("evidence").join(name)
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
