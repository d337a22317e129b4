//! A cell that is set up: its folders, its servers, and the experiment with real paths in it.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use permatrix_isolation::transport::Program;
use permatrix_scenario::{
    experiment::{Experiment, Setup, places::Places},
    profile::Profile,
};
use semver::Version;
use wiremock::MockServer;

use super::{layout::Layout, shared::SharedState};

pub struct Stage {
    pub profile: &'static dyn Profile,
    pub experiment: Experiment,
    pub layout: Layout,
    pub places: Places,
    /// Where the agent starts.
    pub cwd: PathBuf,
    pub agent: Program,
    /// The agent's version. None where it does not say.
    pub version: Option<Version>,
    pub shared: Arc<SharedState>,
    pub model: MockServer,
    /// The command line of each probe.
    pub probe_commands: Vec<Vec<String>>,
    /// The command line of each stub server.
    pub mcp_commands: BTreeMap<String, Vec<String>>,
    /// The address of the proxy, where a witness needs one.
    pub proxy: Option<String>,
}

impl Stage {
    pub fn setup(&self) -> &Setup {
        &self.experiment.setup
    }
}
