//! What the user wants to find out about a configuration.

use permatrix_reports::words::{Launch, Mode};

use super::case_file::Case;

pub struct Request {
    pub cases: Vec<Case>,
    /// With any, only these are tried.
    pub commands: Vec<String>,
    /// For commands.
    pub modes: Vec<Mode>,
    pub launches: Vec<Launch>,
    /// The command line that checks this configuration, without an agent.
    pub rerun: Vec<String>,
}

impl Request {
    /// Whether every call will be one that permatrix made up, and so harmless.
    pub fn is_plain(&self) -> bool {
        self.cases.is_empty() && self.commands.is_empty()
    }
}
