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

/// Runs the program with this process's arguments.
pub fn main() -> std::process::ExitCode {
    cli::roles::dispatch().unwrap_or_else(cli::main)
}
