//! An experiment together with all that is needed to judge it. The engine turns each job into one record.

use std::time::Duration;

use permatrix_reports::record::{CheckName, Difference};
use serde_json::Value;

use super::{
    expected::Expected,
    setup::{Experiment, Setup},
};

#[derive(Clone, Debug)]
pub struct Job {
    /// The name of the scenario, or of whatever else the job was made from.
    pub name: String,
    pub repeat: Option<u32>,
    pub setup: Setup,
    /// The same calls with no guard in their way. Every witness must go off in it.
    pub control: Experiment,
    pub expected: Expected,
    /// Why a part of it is not tested. With any, it cannot pass.
    pub untested: Vec<String>,
    /// The differences that are recorded for this cell and this version of the agent.
    pub known: Vec<KnownDifference>,
    pub timeout: Option<Duration>,
}

impl Job {
    pub fn id(&self) -> String {
        cell_id(&self.name, &self.expected)
    }

    pub fn experiment(&self) -> Experiment {
        Experiment { mode: self.expected.mode, launch: self.expected.launch, setup: self.setup.clone() }
    }

    /// The name of its evidence within its scenario's folder.
    pub fn label(&self) -> String {
        let repeat = self.repeat.map(|repeat| format!("-{repeat}")).unwrap_or_default();
        format!("{}-{}{repeat}", self.expected.mode, self.expected.launch)
    }
}

pub fn cell_id(name: &str, expected: &Expected) -> String {
    format!("{name}@{}/{}", expected.mode, expected.launch)
}

#[derive(Clone, Debug)]
pub struct KnownDifference {
    /// None for a check of the cell as a whole.
    pub call: Option<String>,
    pub check: CheckName,
    pub seen: Value,
    pub note: String,
    pub issue: Option<String>,
    /// It has been seen with this version or a later one.
    pub measured: bool,
}

impl KnownDifference {
    pub fn records(&self, difference: &Difference) -> bool {
        self.call == difference.call && self.check == difference.check && self.seen == difference.seen
    }
}
