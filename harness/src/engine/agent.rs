//! The agent under test: a program that has been found or downloaded.

use std::path::PathBuf;

use permatrix_reports::record;
use semver::Version;

use crate::transport::Program;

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
}
