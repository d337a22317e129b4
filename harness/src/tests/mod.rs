//! Unit tests that need several crates together.

mod history;
mod judge;
mod ledger;
mod manual;
mod plan;
mod script;
