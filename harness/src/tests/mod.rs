//! Unit tests that need several floors together.

mod judge;
mod manual;
mod plan;
mod script;
