//! Asks npm for versions of the agent, so that the user's mirror, proxy and certificates apply.

use std::{fs, io::Read, path::Path, process::Stdio};

use anyhow::{Context, ensure};
use permatrix_scenario::notice::notice;
use semver::Version;
use serde_json::Value;

use crate::releases::{self, FIRST_NATIVE, OLDEST};

/// The package of the old releases, which are the same on every platform.
const SCRIPTS: &str = "@anthropic-ai/claude-code";

/// Every version that is published for this platform, oldest first. The numbers have gaps. The old releases are
/// looked up only where `oldest` is one of them.
pub async fn published(oldest: &Version) -> anyhow::Result<Vec<Version>> {
    let list = async |name: &str| view(name, "versions").await.context("cannot list the versions");
    let mut versions = list(&package()).await?;
    // 0.0.0 only holds the package's name.
    versions.retain(|version| *version >= FIRST_NATIVE);
    if releases::is_script(oldest) {
        versions.extend(
            list(SCRIPTS).await?.into_iter().filter(|version| (OLDEST..FIRST_NATIVE).contains(version)),
        );
    }
    versions.sort();
    Ok(versions)
}

/// The newest release that the user's npm will download.
pub async fn latest() -> anyhow::Result<Version> {
    let versions = view(&format!("{}@latest", package()), "version").await;
    let newest = versions
        .context("cannot look up the latest version")?
        .into_iter()
        .max()
        .context("npm gave no version")?;
    let allowed =
        latest_old_enough().await.context("cannot find a version that is as old as npm's settings ask")?;
    let Some(allowed) = allowed.filter(|allowed| *allowed < newest) else { return Ok(newest) };
    notice(&format!("npm's min-release-age or before rules out {newest}, so `latest` is {allowed}."));
    Ok(allowed)
}

/// None where npm takes a release of any age. `npm view` ignores those settings, so npm is made to choose.
async fn latest_old_enough() -> anyhow::Result<Option<Version>> {
    let (scratch, package) = (scratch()?, package());
    let limits = run(scratch.path(), &package, &["config", "get", "min-release-age", "before"]).await;
    let is_set = |line: &str| line.split_once('=').is_some_and(|(_, value)| value.contains(char::is_numeric));
    if !limits.is_ok_and(|limits| limits.lines().any(is_set)) {
        return Ok(None);
    }
    let name = format!("{package}@latest");
    let choose =
        ["install", &name, "--package-lock-only", "--ignore-scripts", "--no-audit", "--save", "--save-exact"];
    run(scratch.path(), &package, &choose).await?;
    let project: Value = serde_json::from_slice(&fs::read(scratch.path().join("package.json"))?)?;
    Ok(Some(project["dependencies"][&package].as_str().context("npm gave no version")?.parse()?))
}

fn scratch() -> anyhow::Result<tempfile::TempDir> {
    tempfile::tempdir().or_else(|_| tempfile::tempdir_in(".")).context("cannot make a temporary folder")
}

/// Downloads the archive of one version into `destination`.
pub async fn pack(version: &Version, scratch: &Path, destination: &Path) -> anyhow::Result<()> {
    let package = if releases::is_script(version) { SCRIPTS.into() } else { package() };
    let name = format!("{package}@{version}");
    run(scratch, &package, &["pack", &name, "--pack-destination", &destination.to_string_lossy()])
        .await
        .map(drop)
}

async fn view(name: &str, field: &str) -> anyhow::Result<Vec<Version>> {
    // npm 11 prints a lone value bare, and npm 12 puts every answer in one more list.
    fn flatten(value: Value) -> Vec<Value> {
        match value {
            Value::Array(items) => items.into_iter().flat_map(flatten).collect(),
            other => vec![other],
        }
    }
    let scratch = scratch()?;
    let printed =
        run(scratch.path(), name.trim_end_matches("@latest"), &["view", name, field, "--json"]).await?;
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
    let libc = if cfg!(target_os = "linux") && links_musl(Path::new("/bin/sh")) { "-musl" } else { "" };
    format!("{SCRIPTS}-{os}-{arch}{libc}")
}

/// Whether a program of the machine names musl's loader, which stands near its start. Our own build says nothing
/// about the machine, since it may be static.
fn links_musl(program: &Path) -> bool {
    let mut start = Vec::new();
    let read = fs::File::open(program).and_then(|file| file.take(4096).read_to_end(&mut start));
    read.is_ok() && memchr::memmem::find(&start, b"/ld-musl-").is_some()
}

/// Runs npm in an empty project of its own. It would otherwise obey the project in or above its folder, whose
/// `.npmrc` could choose where the agent comes from.
async fn run(scratch: &Path, package: &str, args: &[&str]) -> anyhow::Result<String> {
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
        "{}\n  help: check the version and npm's settings with `npm view {package} versions`",
        complaint.lines().take(3).collect::<Vec<_>>().join("\n"),
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_c_library_is_told_by_the_loader_that_a_program_names() {
        let program = tempfile::NamedTempFile::new().unwrap();
        for (loader, is_musl) in [("/lib/ld-musl-x86_64.so.1", true), ("/lib64/ld-linux-x86-64.so.2", false)]
        {
            fs::write(&program, [&b"\x7fELF"[..], &[0; 700], loader.as_bytes(), &[0; 9000]].concat())
                .unwrap();
            assert_eq!(links_musl(program.path()), is_musl);
        }
    }
}
