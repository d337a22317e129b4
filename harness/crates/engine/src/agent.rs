//! The agent under test: a program that has been found or downloaded.

use std::{fs::File, path::PathBuf, sync::Arc};

use permatrix_isolation::transport::Program;
use permatrix_reports::record;
use permatrix_scenario::experiment::Experiment;
use semver::Version;

use crate::cell::message::Task;

#[derive(Clone, Debug)]
pub struct Agent {
    pub program: Program,
    /// What a cell must be able to read in order to run it.
    pub files: Vec<PathBuf>,
    /// None where the program does not say.
    pub version: Option<Version>,
    pub record: record::Agent,
    /// The value of `--agent` that gives this agent again.
    pub argument: String,
    /// A lock that keeps a downloaded program from being deleted while it is in use.
    pub _hold: Option<Arc<File>>,
}

impl Agent {
    /// The order for a worker to run the experiment with this agent.
    pub fn task(&self, experiment: Experiment) -> Task {
        Task::Run {
            agent: self.program.clone(),
            version: self.version.clone(),
            experiment: experiment.into(),
        }
    }
}
