//! One place for each kind of guard. Each chooses calls, gets their trials from the tester, and explains them.

pub mod bypasses;
pub mod cases;
pub mod command;
pub mod files;
mod hook_run;
pub mod hooks;
pub mod policy;
pub mod rules;
pub mod sandbox;
mod slips;
