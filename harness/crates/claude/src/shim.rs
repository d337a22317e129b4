//! Finds the agent behind the launcher that a package or version manager puts on PATH.
//!
//! Such a launcher picks a version by the user's home and folder, which a cell does not have, and the record
//! would hold the launcher's digest in place of the agent's.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::Context;

/// Each version manager, with the name of its launcher program and the words by which its scripts call it.
const MANAGERS: [(&str, &str, &[&str]); 4] = [
    ("mise", "mise", &["mise x ", "mise exec "]),
    ("asdf", "asdf", &["asdf exec ", "# asdf-plugin:"]),
    ("volta", "volta-shim", &[]),
    ("nodenv", "nodenv", &["nodenv\" exec "]),
];

/// The real path of the program that `found` starts.
pub async fn resolve(found: &Path) -> anyhow::Result<PathBuf> {
    let real = dunce::canonicalize(found)?;
    let Some(manager) = manager_of(&real) else { return Ok(behind_batch_file(real)) };
    ask(manager, found, &real).await.with_context(|| {
        format!(
            "{} is a shim of {manager}, which does not say what it stands for\n  \
             help: pass the agent's own path, or --agent latest to download one",
            found.display()
        )
    })
}

fn manager_of(program: &Path) -> Option<&'static str> {
    let mut start = Vec::new();
    File::open(program).and_then(|file| file.take(4096).read_to_end(&mut start)).ok()?;
    let script =
        Some(String::from_utf8_lossy(&start)).filter(|text| text.starts_with("#!")).unwrap_or_default();
    // A user's own wrapper may call a manager too, and is then the agent under test.
    let is_among_shims = program.parent().is_some_and(|folder| folder.ends_with("shims"));
    let is_its_shim = |(_, launcher, marks): &&(&str, &str, &[&str])| {
        program.file_stem().is_some_and(|name| name == *launcher)
            || marks.iter().any(|mark| script.contains(mark) && (is_among_shims || mark.starts_with('#')))
    };
    MANAGERS.iter().find(is_its_shim).map(|(manager, ..)| *manager)
}

/// Runs `MANAGER which NAME`, which starts no agent.
async fn ask(manager: &str, found: &Path, real: &Path) -> Option<PathBuf> {
    let program = which::which(real.with_file_name(manager)).or_else(|_| which::which(manager)).ok()?;
    let mut command = tokio::process::Command::new(program);
    command.arg("which").arg(found.file_stem()?).stdin(Stdio::null()).kill_on_drop(true);
    let output = command.output().await.ok().filter(|output| output.status.success())?;
    let target = dunce::canonicalize(String::from_utf8(output.stdout).ok()?.trim_end()).ok()?;
    (target.is_file() && manager_of(&target).is_none()).then(|| behind_batch_file(target))
}

/// On Windows npm installs a batch file, and cmd.exe would garble the agent's arguments.
fn behind_batch_file(program: PathBuf) -> PathBuf {
    let agent = program.with_file_name(r"node_modules\@anthropic-ai\claude-code\bin\claude.exe");
    let is_shim = program.file_name().is_some_and(|name| name.eq_ignore_ascii_case("claude.cmd"));
    if is_shim && agent.is_file() { agent } else { program }
}
