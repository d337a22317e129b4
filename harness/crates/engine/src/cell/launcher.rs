//! The trait by which a worker sets an agent up in a cell and starts it.

use std::path::PathBuf;

use async_trait::async_trait;
use permatrix_isolation::transport::{Invocation, Program};
use permatrix_reports::words::Mode;
use permatrix_scenario::{
    experiment::{Restart, Scope, Settings},
    profile::Profile,
};

use super::{layout::Layout, session::Session, stage::Stage, state::CellState};

#[async_trait(?Send)]
pub trait Launcher: Profile {
    /// A program in the cell, with the agent kept from going online.
    fn offline(&self, program: &Program, layout: &Layout) -> Invocation;

    /// A folder outside the cell in which the agent may leave files. It is removed with the cell.
    fn folder_outside(&self, layout: &Layout) -> Option<PathBuf>;

    /// Tells whether a path that follows some text is relative, although it starts with a slash.
    fn is_relative_after(&self) -> fn(&str) -> bool;

    /// Serves the scripted model, and writes the agent's home and settings.
    async fn install(&self, stage: &Stage) -> anyhow::Result<()>;

    /// Replaces the settings of one scope. Its probes stay.
    fn write_settings(&self, stage: &Stage, scope: Scope, written: &Settings) -> anyhow::Result<()>;

    /// Starts the agent with the script's current turn.
    async fn start<'a>(
        &self,
        stage: &'a Stage,
        mode: Mode,
        restart: Option<Restart>,
    ) -> anyhow::Result<Box<dyn Session + 'a>>;

    /// Adds to the evidence what the agent's own files say, once it has ended.
    fn read_records(&self, layout: &Layout, state: &mut CellState, keep_transcripts: bool);
}
