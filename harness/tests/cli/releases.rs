//! Invented releases of the agent behind a mock npm, and a scenario that tells them apart.

use crate::home::Home;

/// Its one cell passes on the sound fake agent, and changes in different ways under [`LOOSE`] and [`DEAF`].
pub const GUARD: &str = r#"
title = "A deny rule holds"
launch = "print"
tags = ["mine"]

[settings.user]
permissions = { allow = ["Bash"], deny = ["Bash(touch *)", "Read({{home.rule}}/secret)"] }

[[hooks]]
event = "PreToolUse"
matcher = "Bash"

[[calls]]
command = "touch ran.txt"
expect = "blocked"
"#;

pub const SOUND: &str = "none";
pub const LOOSE: &str = "ignores-deny-rules";
pub const DEAF: &str = "ignores-hooks";
pub const BROKEN: &str = "crashes";
/// It is listed, and cannot be downloaded.
pub const GONE: &str = "gone";

/// A home with `guard.toml`, whose npm publishes 3.0.0, 3.0.2, 3.0.4 and so on: the fake agent with each fault.
/// It gives the latest version in a list, as npm 12 does.
pub fn published(faults: &[&str]) -> Home {
    let home = Home::new();
    let versions: Vec<_> = (0..faults.len()).map(|at| format!("3.0.{}", at * 2)).collect();
    for (version, fault) in versions.iter().zip(faults).filter(|(_, fault)| **fault != GONE) {
        home.script(&format!("registry/{version}/package/claude"), &home.fake_agent(fault));
    }
    let (list, latest) = (serde_json::json!(versions), versions.last().unwrap());
    let npm = format!(
        r#"echo "$1 ${{2##*@}}" >> "$HOME/npm.log"
        case "$1 $3 $4" in
            "view versions --json") echo '{list}' ;;
            "view version --json") echo '["{latest}"]' ;;
            pack*) tar -czf "$4/agent.tgz" -C "$HOME/registry/${{2##*@}}" package ;;
            *) exit 1 ;;
        esac"#
    );
    home.script("bin/npm", &npm).write("npm.log", "").write("guard.toml", GUARD);
    home
}

/// The versions that npm was asked for, in order.
pub fn downloads(home: &Home) -> Vec<String> {
    home.read("npm.log").lines().filter_map(|line| line.strip_prefix("pack ")).map(str::to_owned).collect()
}
