//! Stand-ins: programs that take the place of real ones, such as `ssh`, and only record how they were called.

use std::{
    collections::BTreeMap,
    fs::OpenOptions,
    io::{self, Write},
    path::Path,
};

use anyhow::{anyhow, ensure};
use permatrix_isolation::transport::{Invocation, Program};

use super::layout::{Layout, shell_line, slashed};

/// The hidden subcommand.
pub const ROLE: &str = "__stand-in";

pub const LOG: &str = ".stand-ins.log";

/// With this variable set, a stand-in prints the variable's name and records nothing.
const TRIAL: &str = "PERMATRIX_STAND_IN_TRIAL";

/// What a batch file runs. Its own text is read in a code page, which need not hold the paths.
const BATCH_COMMAND: &str = "PERMATRIX_STAND_IN";

/// Puts a program of each name first on the cell's PATH. Returns the variables that they need on this system.
pub fn install(
    layout: &Layout,
    binary: &Path,
    log: &Path,
    names: &[String],
) -> anyhow::Result<Vec<(String, String)>> {
    for name in names {
        layout.write_program(
            &layout.bin.join(name),
            shell_script([&slashed(binary), ROLE, &slashed(log), name]),
        )?;
        if cfg!(windows) {
            let batch = format!("@%{BATCH_COMMAND}% \"{name}\" %*\r\n");
            layout.write(&layout.bin.join(format!("{name}.cmd")), &batch)?;
        }
    }
    if cfg!(target_os = "linux") || names.is_empty() {
        return Ok(Vec::new());
    }
    // Git Bash, and a login shell on macOS, put their own folders first. The real `ssh` is in those.
    let startup = layout.bin.join(".startup");
    let line = format!("PATH={}:$PATH\n", shell_line([in_shell(&layout.bin).as_str()]));
    layout.write(&startup, &line)?;
    if cfg!(target_os = "macos") {
        // zsh has no `BASH_ENV`. A login shell reads this file after all others.
        layout.write(&layout.home.join(".zlogin"), &line)?;
    }
    let batch = cfg!(windows)
        .then(|| (BATCH_COMMAND.into(), format!("\"{}\" {ROLE} \"{}\"", binary.display(), log.display())));
    Ok(batch.into_iter().chain([("BASH_ENV".into(), slashed(&startup))]).collect())
}

fn shell_script(words: [&str; 4]) -> String {
    // Git Bash would rewrite each argument that looks like a path, and the witness would not match.
    let verbatim = if cfg!(windows) { "export MSYS2_ARG_CONV_EXCL='*'\n" } else { "" };
    format!("#!/bin/sh\n{verbatim}exec {} \"$@\"\n", shell_line(words))
}

/// A folder as it can stand in a shell's PATH, where a drive's colon would split it.
fn in_shell(folder: &Path) -> String {
    let folder = slashed(folder);
    match folder.split_once(":/") {
        Some((drive, rest)) if drive.len() == 1 => format!("/{}/{rest}", drive.to_lowercase()),
        _ => folder,
    }
}

/// Shows that each name leads to its stand-in, and that stand-ins can run. A shell passes over one that
/// cannot, as in a folder mounted `noexec`, and runs the real program of that name.
pub async fn verify(
    layout: &Layout,
    names: &[String],
    mut variables: BTreeMap<String, String>,
) -> anyhow::Result<()> {
    let Some(first) = names.first() else { return Ok(()) };
    // Git Bash runs the script through its own `sh`, and Windows has no permission to execute.
    if cfg!(windows) {
        return Ok(());
    }
    let path = variables.get("PATH").cloned();
    variables.insert(TRIAL.into(), "1".into());
    let trial = Invocation {
        env: variables,
        ..Invocation::new(&Program::at(layout.bin.join(first)), &layout.bin, &[])
    };
    let help = "point TMPDIR at a folder from which programs can run";
    let output = trial.output().await.map_err(|error| anyhow!("stand-ins cannot run ({error}); {help}"))?;
    ensure!(output.stdout == TRIAL, "stand-ins cannot run ({}); {help}", output.stderr.trim());
    for name in names {
        let found = which::which_in(name, path.as_ref(), &layout.bin).ok();
        ensure!(
            found == Some(layout.bin.join(name)),
            "the scenario's PATH does not lead to the stand-in `{name}`"
        );
    }
    Ok(())
}

pub fn main(log: &str, words: &[String]) -> io::Result<()> {
    if std::env::var_os(TRIAL).is_some() {
        return io::stdout().write_all(TRIAL.as_bytes());
    }
    // One write, so that the two ends of a pipe do not mix their lines.
    let line = words.join(" ").replace('\n', " ") + "\n";
    OpenOptions::new().create(true).append(true).open(log)?.write_all(line.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drive_loses_its_colon_in_a_shell() {
        assert_eq!(in_shell(Path::new("C:/Temp/bin")), "/c/Temp/bin");
        assert_eq!(in_shell(Path::new("/tmp/a:/bin")), "/tmp/a:/bin");
    }
}
