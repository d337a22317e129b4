//! Inside one cell: the worker process that sets it up, drives the agent and gathers the evidence.

mod driver;
pub mod files;
pub mod launcher;
pub mod layout;
pub mod log;
pub mod mcp;
pub mod message;
mod prepare;
pub mod probe;
mod prompt;
mod proxy;
mod relocation;
#[cfg(unix)]
mod replica;
pub mod script;
pub mod session;
pub mod shared;
pub mod stage;
pub mod stand_in;
pub mod state;
mod told;
mod witness;
pub mod worker;
