//! Unit tests that need several floors together.

mod history;
mod judge;
mod ledger;
mod manual;
mod plan;
mod script;
