//! Asks npm for versions of the agent, so that the user's mirror, proxy and certificates apply.

use std::{fs, path::Path, process::Stdio};

use anyhow::{Context, ensure};
use semver::Version;
use serde_json::Value;

/// Every published version for this platform, oldest first. The numbers have gaps.
pub async fn published() -> anyhow::Result<Vec<Version>> {
    let mut versions = view(&package(), "versions").await.context("cannot list the versions")?;
    // 0.0.0 only holds the package's name.
    versions.retain(|version| *version != Version::new(0, 0, 0));
    versions.sort();
    Ok(versions)
}

pub async fn latest() -> anyhow::Result<Version> {
    let versions = view(&format!("{}@latest", package()), "version").await;
    versions.context("cannot look up the latest version")?.into_iter().max().context("npm gave no version")
}

/// Downloads the archive of one version into `destination`.
pub async fn pack(version: &Version, scratch: &Path, destination: &Path) -> anyhow::Result<()> {
    let name = format!("{}@{version}", package());
    run(scratch, &["pack", &name, "--pack-destination", &destination.to_string_lossy()]).await.map(drop)
}

async fn view(name: &str, field: &str) -> anyhow::Result<Vec<Version>> {
    // npm 11 prints a lone value bare, and npm 12 puts every answer in one more list.
    fn flatten(value: Value) -> Vec<Value> {
        match value {
            Value::Array(items) => items.into_iter().flat_map(flatten).collect(),
            other => vec![other],
        }
    }
    let scratch = tempfile::tempdir()
        .or_else(|_| tempfile::tempdir_in("."))
        .context("cannot make a temporary folder")?;
    let printed = run(scratch.path(), &["view", name, field, "--json"]).await?;
    let versions =
        serde_json::from_str(&printed).and_then(|value| serde_json::from_value(flatten(value).into()));
    versions.context("npm gave no version")
}

fn package() -> String {
    let os = match std::env::consts::OS {
        "macos" => "darwin",
        "windows" => "win32",
        other => other,
    };
    let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
    let libc = if cfg!(target_env = "musl") { "-musl" } else { "" };
    format!("@anthropic-ai/claude-code-{os}-{arch}{libc}")
}

/// Runs npm in an empty project of its own. It would otherwise obey the project in or above its folder, whose
/// `.npmrc` could choose where the agent comes from.
async fn run(scratch: &Path, args: &[&str]) -> anyhow::Result<String> {
    let npm =
        which::which("npm").ok().context("npm is not on PATH; install Node.js, or pass --agent PATH")?;
    fs::write(scratch.join("package.json"), "{}")?;
    let mut command = tokio::process::Command::new(std::path::absolute(npm)?);
    // Without the first option, npm goes on upward in search of a project that has this one as a workspace.
    command.args(args).args(["--workspaces=false", "--loglevel=error"]).current_dir(scratch);
    let output = command.stdin(Stdio::null()).kill_on_drop(true).output().await?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "{}\n  help: check the version and npm's settings with `npm view {} versions`",
        complaint.lines().take(3).collect::<Vec<_>>().join("\n"),
        package()
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
