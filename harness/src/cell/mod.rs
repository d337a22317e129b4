//! Inside one cell: the worker process that sets it up, drives the agent and gathers the evidence.

mod driver;
pub mod files;
pub mod journal;
pub mod layout;
pub mod mcp;
pub mod message;
pub mod probe;
mod prompt;
mod proxy;
pub mod script;
pub mod stage;
pub mod stand_in;
mod witness;
pub mod worker;
