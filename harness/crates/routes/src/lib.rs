//! The ways to write one command and to reach one file, each with the claims that promise that a guard sees through it.

pub mod files;
pub mod runners;
pub mod shell;
pub mod table;
