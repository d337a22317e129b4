//! Everything that knows Claude Code: its flags, files, wire formats, dialogs and version differences.

pub mod agent;
pub mod cache;
mod cache_limit;
mod calibration;
pub mod cause;
pub mod checkup;
mod classifier;
pub mod editors;
mod guards;
mod home;
pub mod hooks;
mod invocation;
mod launch;
pub mod logs;
mod model;
mod needs;
pub mod npm;
pub mod paths;
pub mod platform;
mod profile;
pub mod releases;
mod saved_transcripts;
pub mod settings;
mod shim;
pub mod starter;
pub mod status_file;
pub mod tools;
pub mod transcript;
mod typed;
pub mod wire;

pub use profile::Claude;
