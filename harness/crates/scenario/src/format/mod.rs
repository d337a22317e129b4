//! Reads scenario files, the claims and changes that they cite, and the lists of known differences.

pub mod attachments;
mod by_cell;
mod calls;
pub mod claims;
mod control;
pub mod description;
mod expected;
mod file;
mod files;
pub mod forms;
mod hooks;
mod host;
mod keys;
pub mod known;
pub mod ledger;
mod loose_pins;
mod parsed;
pub mod paths;
pub mod schema;
mod setup;
pub mod suite;
mod untested;
pub mod writing;

pub use self::parsed::Scenario;
