//! Reads scenario files, the claims that they cite, and the lists of known differences.

mod by_cell;
mod calls;
pub mod claims;
mod control;
mod expected;
mod file;
mod files;
pub mod forms;
mod hooks;
pub mod known;
mod parsed;
pub mod paths;
pub mod schema;
mod setup;
pub mod suite;
mod untested;

pub use self::parsed::Scenario;
