//! Writes each experiment's evidence as it ends, and finds it again for `--resume`.
//!
//! Evidence is stored under a key that covers all that could change it, so a file from another agent, scenario or
//! build is never taken. Verdicts are not stored: they are computed again.

use std::{
    collections::HashMap,
    fs::File,
    io::BufReader,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use permatrix_scenario::experiment::{Experiment, evidence::Evidence};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::{
    agent::Agent,
    machine::Machine,
    out::{EvidenceFile, Out},
};

pub struct Store {
    out: Out,
    /// What all keys of this run share: the build of permatrix, the agent, the platform and the isolation.
    context: Sha256,
    /// The files that were there when the run began, by key. Empty without `--resume`.
    earlier: HashMap<String, PathBuf>,
    write_error: Mutex<Option<anyhow::Error>>,
}

/// An experiment to run, and the place of its evidence.
pub struct EvidenceRequest<'a> {
    pub scenario: &'a str,
    pub label: &'a str,
    pub experiment: &'a Experiment,
    pub attempt: u32,
    /// Its evidence serves every cell that needs the same experiment. Each repeat of a cell has its own.
    pub is_shared: bool,
}

#[derive(Clone)]
pub struct Measurement {
    pub evidence: Arc<Evidence>,
    pub seconds: f64,
    /// It came from an earlier run.
    pub is_reused: bool,
}

impl Measurement {
    pub fn new(mut evidence: Evidence, seconds: f64, is_reused: bool) -> Self {
        // The raw output is large, only people read it, and a secret in it can stand in pieces.
        evidence.output.clear();
        Self { evidence: Arc::new(evidence), seconds, is_reused }
    }
}

impl Store {
    /// `build` is a digest of permatrix itself.
    pub fn open(
        out: Out,
        build: &str,
        machine: &Machine,
        agent: &Agent,
        keep_transcripts: bool,
        resume: bool,
    ) -> anyhow::Result<Self> {
        let mut context = Sha256::new_with_prefix(build);
        serde_json::to_writer(&mut context, &(&agent.record, machine.record(), keep_transcripts))?;
        let keyed = |path: PathBuf| Some((read::<IgnoredAny>(&path)?.key?, path));
        let earlier = if resume { out.evidence_files().filter_map(keyed).collect() } else { HashMap::new() };
        Ok(Self { out, context, earlier, write_error: Mutex::default() })
    }

    pub fn load(&self, request: &EvidenceRequest) -> Option<Measurement> {
        let key = self.key(request);
        // This run may have written other evidence to the file since it was listed.
        let file = read(self.earlier.get(&key)?).filter(|file| file.key.as_ref() == Some(&key))?;
        Some(Measurement::new(file.permatrix_evidence, file.seconds?, true))
    }

    /// Takes the transcripts out of the evidence. A failure does not stop the run, and is reported at its end.
    pub fn save(&self, request: &EvidenceRequest, evidence: &mut Evidence, seconds: f64) {
        let label = format!("{}{}", request.label, if request.attempt > 1 { "-retry" } else { "" });
        let transcripts = std::mem::take(&mut evidence.transcripts);
        let file = EvidenceFile {
            permatrix_evidence: &*evidence,
            key: Some(self.key(request)),
            seconds: Some(seconds),
        };
        // The evidence comes last, so that a cell which has it has everything.
        let written = self
            .out
            .write_transcripts(request.scenario, &label, &transcripts)
            .and_then(|()| self.out.write_evidence(request.scenario, &label, &file));
        if let Err(error) = written {
            self.write_error.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(error);
        }
    }

    pub fn take_write_error(&self) -> Option<anyhow::Error> {
        self.write_error.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    fn key(&self, request: &EvidenceRequest) -> String {
        let owner = (!request.is_shared).then_some((request.scenario, request.label));
        let content = json!([request.experiment, request.attempt, owner]);
        format!("{:x}", self.context.clone().chain_update(content.to_string()).finalize())
    }
}

/// None for a file that was cut short, or is not ours. Its experiment then runs again.
fn read<E: DeserializeOwned>(path: &Path) -> Option<EvidenceFile<E>> {
    serde_json::from_reader(BufReader::new(File::open(path).ok()?)).ok()
}
