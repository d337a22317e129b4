//! The crates below `claude` do not name the agent. Cargo sees to it that they use none of its code.

use std::{fs, path::Path};

/// Names of the agent, its tools, its flags and its files.
const AGENT_WORDS: [&str; 14] = [
    "claude",
    "Claude",
    "CLAUDE",
    "ANTHROPIC",
    "Bash",
    "WebFetch",
    "NotebookEdit",
    "mcp__",
    "PreToolUse",
    "PermissionRequest",
    "settings.json",
    "--permission-mode",
    "tool_use",
    "\"permissions\"",
];

#[test]
fn the_crates_below_claude_do_not_name_the_agent() {
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).join("crates");
    let folders = ["scenario", "isolation", "engine"].map(|name| crates.join(name).join("src"));
    let files = folders.iter().flat_map(walkdir::WalkDir::new).map(|entry| entry.unwrap().into_path());
    let mut found = Vec::new();
    for file in files.filter(|file| file.is_file()) {
        // Git Bash is a program of the machine.
        let text = fs::read_to_string(&file).unwrap().replace('\r', "").replace("Git Bash", "");
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let named = AGENT_WORDS.iter().filter(|word| code.contains(**word));
        found.extend(named.map(|word| format!("{} holds {word}", file.display())));
    }
    assert_eq!(found, [""; 0]);
}
