//! What to try and what it shows: the scenario format, the experiment and the judge. Nothing here starts a process.

pub mod experiment;
pub mod format;
pub mod input;
pub mod judge;
pub mod notice;
pub mod profile;
