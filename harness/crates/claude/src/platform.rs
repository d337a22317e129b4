//! What differs about the agent between Linux, macOS and Windows.

use std::path::{Path, PathBuf};

use permatrix_engine::cell::layout::{Layout, shell_line};
use permatrix_isolation as isolation;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::paths;

/// Where the machine keeps managed settings.
pub const MANAGED_FOLDER: &str = if cfg!(windows) {
    r"C:\Program Files\ClaudeCode"
} else if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode"
} else {
    "/etc/claude-code"
};

/// At each start 2.1.358 searches this for its own path, to learn how it was installed. That takes as long as
/// the machine has packages, so a cell does not see it.
pub const PACKAGE_LISTS: &str = "/var/lib/dpkg/info";

/// Whether a cell names its configuration folder outright. On macOS that also changes the name of the
/// agent's keychain entry, which keeps the user's login out of reach.
fn names_its_folder(layout: &Layout) -> bool {
    !cfg!(target_os = "linux") || layout.agent_folder.is_some()
}

/// The variables that the agent needs on this system only.
pub fn variables(layout: &Layout) -> impl Iterator<Item = (String, String)> {
    let folder = names_its_folder(layout).then(|| ("CLAUDE_CONFIG_DIR", paths::folder(layout)));
    let bash = isolation::git_bash().map(|bash| ("CLAUDE_CODE_GIT_BASH_PATH", bash));
    // On macOS the agent's own temporary files ignore `TMPDIR`. On Linux they follow it, and this variable would make
    // 2.1.215 give sandboxed commands a temporary folder that they cannot write to.
    let temp = (!cfg!(target_os = "linux")).then(|| ("CLAUDE_CODE_TMPDIR", layout.temp.clone()));
    folder.into_iter().chain(bash).chain(temp).map(|(name, path)| (name.into(), path.display().to_string()))
}

/// The file of the agent's own state, which moves into a folder that is named outright.
pub fn state_file(layout: &Layout) -> PathBuf {
    if names_its_folder(layout) { paths::folder(layout) } else { layout.home.clone() }.join(".claude.json")
}

/// Where this home's background daemon keeps its sockets. That is outside the cell, whatever `TMPDIR` says.
pub fn daemon_folder(layout: &Layout) -> Option<PathBuf> {
    let digest = Sha256::digest(paths::folder(layout).as_os_str().as_encoded_bytes());
    isolation::user_id().map(|user| format!("/tmp/cc-daemon-{user}/{digest:.8x}").into())
}

/// A hook that runs these words. Which shell reads a line on Windows depends on what is installed,
/// so there the agent is given the program and its arguments.
pub fn command_hook(words: &[String]) -> Value {
    match words {
        [program, args @ ..] if cfg!(windows) => json!({"type": "command", "command": program, "args": args}),
        _ => json!({"type": "command", "command": shell_line(words.iter().map(String::as_str))}),
    }
}

/// Whether the agent has its Bash tool. Without it, a call would look blocked.
pub fn has_bash() -> bool {
    !cfg!(windows) || isolation::git_bash().is_some()
}

/// The machine's own policies, which reach a cell that has no namespaces.
pub fn machine_policies() -> Vec<String> {
    let files =
        ["managed-settings.json", "managed-settings.d"].map(|name| Path::new(MANAGED_FOLDER).join(name));
    let files = files.into_iter().filter(|path| path.exists()).map(|path| path.display().to_string());
    files.chain(pushed_policies()).collect()
}

/// Group Policy, for the machine and for the user.
#[cfg(windows)]
fn pushed_policies() -> Vec<String> {
    const KEY: &str = r"SOFTWARE\Policies\ClaudeCode";
    let hives = [("HKLM", windows_registry::LOCAL_MACHINE), ("HKCU", windows_registry::CURRENT_USER)];
    let set =
        hives.into_iter().filter(|(_, hive)| hive.open(KEY).and_then(|key| key.get_type("Settings")).is_ok());
    set.map(|(name, _)| format!(r"{name}\{KEY}")).collect()
}

/// Managed preferences, for the machine and for the user. The record is not to hold the user's name.
#[cfg(target_os = "macos")]
fn pushed_policies() -> Vec<String> {
    let file = |user: &str| {
        Path::new("/Library/Managed Preferences").join(user).join("com.anthropic.claudecode.plist")
    };
    let user =
        std::env::var("USER").ok().filter(|user| !user.is_empty()).map(|user| (file(&user), file("USER")));
    let present = [(file(""), file(""))].into_iter().chain(user).filter(|(path, _)| path.exists());
    present.map(|(_, shown)| shown.display().to_string()).collect()
}

#[cfg(target_os = "linux")]
fn pushed_policies() -> Vec<String> {
    Vec::new()
}
