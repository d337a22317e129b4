//! Reads a status file that an agent of the user's has left, or is still writing.

use std::{
    fs::{self, File},
    io::Read,
    path::Path,
    time::{Duration, SystemTime},
};

use permatrix_claude::{
    logs::{self, Log},
    status_file::{is_waiting, job, pid},
};
use permatrix_engine::cell::layout::shell_line;
use permatrix_scenario::experiment::evidence::clip;
use serde_json::Value;

use crate::past_sessions::event::{Activity, Front, Process, Published, SessionOrigin};

/// A real one has under a thousand.
const MAX_BYTES: u64 = 1 << 20;

pub enum UnreadStatus {
    /// The agent rewrites the file in place.
    HalfWritten,
    Broken(String),
}

pub fn read(path: &Path) -> Result<Published, UnreadStatus> {
    let state = parse(path)?;
    let pid = pid(&state)
        .ok_or_else(|| UnreadStatus::Broken("this is not a status file: it names no process".into()))?;
    let text = |key: &str| state[key].as_str().map(|text| clip(text, 500));
    let time = |key: &str| SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(state[key].as_u64()?));
    let changed = time("statusUpdatedAt").or(time("updatedAt"));
    let activity = match &state["status"] {
        _ if is_waiting(&state) => Activity::Waiting { since: changed, reason: text("waitingFor") },
        // 2.1.215 publishes none when a host program started it.
        Value::Null => Activity::Unpublished,
        _ => Activity::NotWaiting,
    };
    let front = match state["entrypoint"].as_str() {
        _ if state["kind"] == "bg" || job(&state).is_some() => Front::Background,
        Some("cli") | None => Front::Terminal,
        Some(_) => Front::Host,
    };
    let process = Process {
        pid,
        seen: time("startedAt").or(changed),
        start_ticks: state["procStart"].as_str().and_then(|ticks| ticks.parse().ok()),
        foreign: state["pidDomain"].as_str().is_some_and(is_foreign),
    };
    Ok(Published {
        process,
        origin: SessionOrigin {
            session: text("sessionId"),
            subagent: None,
            version: text("version"),
            cwd: text("cwd"),
        },
        name: text("name"),
        activity,
        front,
        attach: job(&state).and_then(|job| attach(job, path)),
        file: path.to_owned(),
    })
}

fn parse(path: &Path) -> Result<Value, UnreadStatus> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|error| UnreadStatus::Broken(error.to_string()))? as u64 > MAX_BYTES {
        return Err(UnreadStatus::Broken(format!(
            "this is not a status file: it is larger than {} MiB",
            MAX_BYTES >> 20
        )));
    }
    serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0).map_err(|error| match error {
        _ if bytes.contains(&0) => UnreadStatus::Broken(
            "the file holds NUL bytes, as after a crash or in UTF-16 without a BOM".into(),
        ),
        error if error.is_eof() => UnreadStatus::HalfWritten,
        error => UnreadStatus::Broken(format!("this is not a status file: {error}")),
    })
}

/// On Linux 2.1.358 writes `linux:MACHINE-ID:pid:[NAMESPACE]`. 2.1.215 writes no domain.
fn is_foreign(domain: &str) -> bool {
    let Some((machine, namespace)) = domain.strip_prefix("linux:").and_then(|rest| rest.split_once(':'))
    else {
        return cfg!(target_os = "linux") && !domain.starts_with("linux");
    };
    let other_machine = fs::read_to_string("/etc/machine-id").is_ok_and(|ours| ours.trim() != machine);
    other_machine || !fs::read_link("/proc/self/ns/pid").is_ok_and(|ours| ours == Path::new(namespace))
}

/// None for an id that could pass for an option, or needs more than quoting to be safe in every shell.
fn attach(job: &str, file: &Path) -> Option<String> {
    let plain = job.starts_with(|c: char| c.is_ascii_alphanumeric())
        && job.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    // Each folder has its own background daemon, and the reader's shell may not name this one.
    let file = std::path::absolute(file).ok()?;
    let folder = Log::Status.agent_folder(&file).filter(|&folder| !logs::is_usual_folder(folder));
    let variable =
        folder.map(|folder| format!("CLAUDE_CONFIG_DIR={} ", shell_line([&*folder.to_string_lossy()])));
    (plain && job.len() <= 100).then(|| format!("{}claude attach {job}", variable.unwrap_or_default()))
}
