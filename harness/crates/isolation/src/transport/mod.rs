//! Starting a program on pipes or on a terminal. Nothing here knows which program.

pub mod stdio;
pub mod terminal;

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
    process::{ExitStatus, Stdio},
};

use permatrix_scenario::experiment::evidence::MAX_TEXT;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt};

/// A program, with the arguments that always come first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Program {
    pub path: PathBuf,
    pub args: Vec<String>,
    /// Where it is known. It can decide which arguments the program takes.
    pub version: Option<semver::Version>,
}

impl Program {
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), args: Vec::new(), version: None }
    }
}

/// One start of a program, in an environment that holds nothing but `env`.
#[derive(Clone, Debug)]
pub struct Invocation {
    pub program: PathBuf,
    pub args: Vec<String>,
    pub cwd: PathBuf,
    pub env: BTreeMap<String, String>,
}

pub struct Output {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Invocation {
    pub fn new(program: &Program, cwd: &Path, args: &[&str]) -> Self {
        let args = program.args.iter().cloned().chain(args.iter().map(|arg| arg.to_string())).collect();
        Self { program: program.path.clone(), args, cwd: cwd.to_owned(), env: BTreeMap::new() }
    }

    fn command(&self) -> tokio::process::Command {
        let mut command = tokio::process::Command::new(&self.program);
        command.args(&self.args).current_dir(&self.cwd).env_clear().envs(&self.env);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        command
    }

    /// Runs it to its end.
    pub async fn output(&self) -> io::Result<Output> {
        let mut child = self.command().spawn()?;
        let (stdout, stderr) = (head(child.stdout.take()), head(child.stderr.take()));
        let (stdout, stderr, status) = tokio::try_join!(stdout, stderr, child.wait())?;
        Ok(Output { status, stdout, stderr })
    }
}

/// Reads a pipe to its end, and keeps the start.
async fn head(pipe: Option<impl AsyncRead + Unpin>) -> io::Result<String> {
    let mut bytes = Vec::new();
    if let Some(mut pipe) = pipe {
        (&mut pipe).take(MAX_TEXT as u64).read_to_end(&mut bytes).await?;
        tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await?;
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
