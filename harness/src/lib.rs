//! permatrix starts the real Claude Code against a scripted model, and compares what its permission
//! rules and hooks do with what its documentation promises.
//!
//! The modules stand in floors, which `docs/architecture.md` shows. Nothing below `claude` knows the agent.
//!
//! The command line, the scenario format and `results.json` are stable. This Rust API is not.

mod agent;
mod audit;
mod cell;
mod check;
mod claude;
mod cli;
mod engine;
mod experiment;
mod explore;
mod history;
mod input;
mod isolation;
mod judge;
mod notice;
mod routes;
mod scenario;
#[cfg(test)]
mod tests;
mod transport;

/// What `cargo xtask` needs in order to read the built-in suite.
pub mod built_in {
    pub use crate::{
        claude::Claude,
        engine::plan::{Selection, plan},
        experiment::expected::Expected,
        history::known,
        scenario::{Scenario, claims::Claims, known::Entry, suite},
    };
}

/// Runs the program with this process's arguments.
pub fn main() -> std::process::ExitCode {
    cli::roles::dispatch().unwrap_or_else(cli::main)
}
