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

/// Where Windows keeps a policy, in the value `Settings`.
#[cfg(not(target_os = "macos"))]
const REGISTRY_KEY: &str = r"SOFTWARE\Policies\ClaudeCode";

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
    let hives = [("HKLM", windows_registry::LOCAL_MACHINE), ("HKCU", windows_registry::CURRENT_USER)];
    let set = hives
        .into_iter()
        .filter(|(_, hive)| hive.open(REGISTRY_KEY).and_then(|key| key.get_type("Settings")).is_ok());
    set.map(|(name, _)| format!(r"{name}\{REGISTRY_KEY}")).collect()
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

/// Under WSL, the policies of Windows, where an administrator's one says that WSL inherits them.
#[cfg(target_os = "linux")]
fn pushed_policies() -> Vec<String> {
    use std::{fs, process::Command};
    let is_wsl = std::env::var_os("WSL_DISTRO_NAME").is_some()
        || fs::read_to_string("/proc/sys/kernel/osrelease")
            .is_ok_and(|name| name.to_lowercase().contains("microsoft"));
    if !is_wsl {
        return Vec::new();
    }
    let in_registry = |hive: &str| {
        let key = format!(r"{hive}\{REGISTRY_KEY}");
        let output =
            Command::new("/mnt/c/Windows/System32/reg.exe").args(["query", &key, "/v", "Settings"]).output();
        output.ok().filter(|output| output.status.success()).map(|output| (key, output.stdout))
    };
    let folder = Path::new("/mnt/c/Program Files/ClaudeCode");
    let drop_ins = fs::read_dir(folder.join("managed-settings.d")).into_iter().flatten().flatten();
    let files = drop_ins.map(|entry| entry.path()).chain([folder.join("managed-settings.json")]);
    let files = files.filter_map(|path| Some((path.display().to_string(), fs::read(path).ok()?)));
    let of_administrator: std::collections::BTreeMap<_, _> = files.chain(in_registry("HKLM")).collect();
    let passes_on = |bytes: &Vec<u8>| {
        // Without its zeroes, UTF-16 reads as ASCII.
        let text = String::from_utf8_lossy(bytes).replace(['\0', ' ', '\t', '\r', '\n'], "");
        text.contains(r#""wslInheritsWindowsSettings":true"#)
    };
    match of_administrator.values().any(passes_on) {
        true => of_administrator.into_keys().chain(in_registry("HKCU").map(|(key, _)| key)).collect(),
        false => Vec::new(),
    }
}
