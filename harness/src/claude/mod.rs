//! Everything that knows Claude Code: its flags, files, wire formats, dialogs and version differences.

pub mod agent;
pub mod cache;
pub mod calibration;
pub mod checkup;
mod classifier;
pub mod home;
pub mod hooks;
pub mod invocation;
pub mod launch;
pub mod logs;
pub mod model;
pub mod needs;
pub mod npm;
pub mod past_sessions;
pub mod paths;
pub mod platform;
pub mod saved_transcripts;
pub mod settings;
mod shim;
pub mod status_file;
pub mod tools;
pub mod transcript;
pub mod user_config;
mod wire;
