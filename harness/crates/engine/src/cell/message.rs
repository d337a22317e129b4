//! What the engine and a worker say to each other, as lines of JSON on the worker's input and output.

use std::{
    io::{self, Write},
    path::PathBuf,
    time::Duration,
};

use permatrix_isolation::{Boundary, transport::Program};
use permatrix_scenario::experiment::{Experiment, evidence::Evidence};
use semver::Version;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct WorkerInput {
    pub boundary: Boundary,
    /// permatrix itself, for probes and stand-ins.
    pub binary: PathBuf,
    pub timeout: Duration,
    pub task: Task,
    pub keep_transcripts: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Task {
    /// Only set up the isolation, to learn whether this machine allows it.
    Trial,
    /// Run a program, and give what it prints as the output `stdout`.
    Print(Program),
    Run {
        agent: Program,
        version: Option<Version>,
        experiment: Box<Experiment>,
    },
}

#[derive(Serialize, Deserialize)]
pub enum WorkerMessage {
    /// The cell pauses, and needs no processor for this long.
    Waiting(Duration),
    Done(Box<Evidence>),
}

impl WorkerMessage {
    pub fn send(&self) {
        // With the engine gone there is nobody to tell, and the lifeline ends the cell.
        if let Ok(line) = serde_json::to_string(self) {
            let _ = writeln!(io::stdout(), "{line}");
        }
    }
}
