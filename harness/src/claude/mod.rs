//! Everything that knows Claude Code: its flags, files, wire formats, dialogs and version differences.

pub mod agent;
pub mod calibration;
pub mod checkup;
mod classifier;
pub mod history;
pub mod home;
pub mod hooks;
pub mod invocation;
pub mod kept;
pub mod launch;
pub mod logs;
pub mod model;
pub mod needs;
pub mod npm;
pub mod own;
pub mod platform;
pub mod presence;
pub mod settings;
mod shim;
pub mod store;
pub mod tools;
pub mod transcript;
mod wire;
