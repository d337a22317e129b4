//! Finds the release that changed a scenario's behaviour.

pub mod ends;
pub mod search;
pub mod summary;
