//! Unit tests that need several floors together.

mod history;
mod judge;
mod known_ranges;
mod ledger;
mod manual;
mod plan;
mod script;
