//! The file in which an interactive session publishes what it is doing.

use std::{collections::BTreeSet, fs, io::BufReader, time::Instant};

use permatrix_engine::cell::{files, layout::Layout};
use permatrix_isolation as isolation;
use permatrix_scenario::experiment::evidence::clip;
use serde_json::Value;

use crate::{logs::Log, paths, status_file};

/// The newest readable state. It is a hint: it can come late, or be left from the call before.
pub struct Status {
    pub fields: Value,
    /// When this state was first seen.
    pub since: Instant,
}

impl Status {
    pub fn new() -> Self {
        Self { fields: Value::Null, since: Instant::now() }
    }

    /// `job` picks a background session from among its daemon's spare ones.
    pub fn refresh(&mut self, layout: &Layout, job: Option<&str>) {
        let files = Log::Status.files(&paths::folder(layout));
        // A file that is being written does not parse, and the last state stands.
        let states = files.filter_map(|path| serde_json::from_slice::<Value>(&fs::read(path).ok()?).ok());
        // A job's session may have died before it was first seen. In `pty`, a dead one is an earlier start's.
        let ours =
            |state: &Value| job.map_or_else(|| is_alive(state), |job| status_file::job(state) == Some(job));
        if let Some(fields) = states.filter(ours).max_by_key(is_alive) {
            if ["status", "waitingFor", "statusUpdatedAt"].iter().any(|key| fields[key] != self.fields[key]) {
                self.since = Instant::now();
            }
            self.fields = fields;
        }
    }

    pub fn is_waiting(&self) -> bool {
        status_file::is_waiting(&self.fields)
    }

    pub fn is_idle(&self) -> bool {
        self.fields["status"].as_str().is_some_and(|status| !matches!(status, "busy" | "waiting"))
    }

    /// Whether the session has work that it has not got round to. On a busy machine, time alone does not tell.
    pub fn is_computing(&self) -> bool {
        // Work can pass from one thread to another during a single look.
        status_file::pid(&self.fields)
            .is_some_and(|pid| isolation::is_running(pid) || isolation::is_running(pid))
    }

    /// How a job's session ended, if it has. One that fails at its start leaves only the daemon's word.
    pub fn ending(&self, layout: &Layout, job: &str) -> Option<String> {
        if !self.fields.is_null() {
            return (!is_alive(&self.fields)).then(|| "ended in the background".into());
        }
        let file = paths::jobs(layout).join(job).join("state.json");
        let state: Value = serde_json::from_reader(BufReader::new(files::open(&file).ok()?)).ok()?;
        let detail = clip(state["detail"].as_str().unwrap_or_default(), 1000);
        (state["state"] == "failed").then(|| format!("failed in the background: {detail}"))
    }
}

/// The jobs whose state has been written.
pub fn job_ids(layout: &Layout) -> BTreeSet<String> {
    let folders = fs::read_dir(paths::jobs(layout)).into_iter().flatten().flatten();
    let written = folders.filter(|folder| folder.path().join("state.json").exists());
    written.filter_map(|folder| folder.file_name().into_string().ok()).collect()
}

fn is_alive(state: &Value) -> bool {
    status_file::pid(state).is_some_and(isolation::is_alive)
}
