//! Where the agent's folder is: in a cell, and for the user.

use std::path::PathBuf;

use permatrix_engine::cell::layout::Layout;

pub fn folder(layout: &Layout) -> PathBuf {
    layout.agent_folder.clone().unwrap_or_else(|| layout.home.join(".claude"))
}

pub fn mcp_config(layout: &Layout) -> PathBuf {
    layout.root.join("mcp.json")
}

/// The user's own configuration, where a variable has moved it out of the home.
pub fn moved_home() -> Option<PathBuf> {
    std::env::var_os("CLAUDE_CONFIG_DIR").map(PathBuf::from)
}

/// Each background job has a folder here.
pub fn jobs(layout: &Layout) -> PathBuf {
    folder(layout).join("jobs")
}
