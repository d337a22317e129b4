//! A throwaway home, and permatrix started in it with none of the tester's environment.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{self, Output},
};

use permatrix_reports::record::{Cell, Results, Run};
use serde_json::json;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_permatrix");

/// It is `HOME` and the working directory. It holds the agent cache, and `bin`, which is all of `PATH`:
/// an agent or an npm that the machine has is never found.
pub struct Home(TempDir);

impl Home {
    pub fn new() -> Self {
        Self::within(&std::env::temp_dir())
    }

    pub fn within(folder: &Path) -> Self {
        let home = Self(tempfile::Builder::new().prefix("pmx").tempdir_in(folder).unwrap());
        fs::create_dir(home.path("tmp")).unwrap();
        home
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// Writes a shell script, which can use the system's programs.
    pub fn script(&self, name: &str, body: &str) -> &Self {
        let draft = format!("{name}.draft");
        self.write(&draft, format!("#!/bin/sh\nPATH=$PATH:/usr/bin:/bin:/usr/sbin:/sbin\n{body}\n"));
        fs::set_permissions(self.path(&draft), fs::Permissions::from_mode(0o755)).unwrap();
        // A file that this process wrote may still be open in another test's fork, and so too busy to run.
        assert!(
            process::Command::new("cp")
                .args([self.path(&draft), self.path(name)])
                .status()
                .unwrap()
                .success()
        );
        fs::remove_file(self.path(&draft)).unwrap();
        self
    }

    /// The line of a wrapper that runs the fake agent. A cell hides homes and temporary folders, where the
    /// checkout may lie, and shows a wrapper the cache of agents. So the wrapper runs a copy in that cache.
    pub fn fake_agent(&self, fault: &str) -> String {
        format!("exec '{}' __fake-agent {fault} \"$@\"", self.copy_of_binary("cache/agents/fake").display())
    }

    pub fn copy_of_binary(&self, name: &str) -> PathBuf {
        let path = self.root().canonicalize().unwrap().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        if !path.exists() && fs::hard_link(BINARY, &path).is_err() {
            assert!(process::Command::new("cp").arg(BINARY).arg(&path).status().unwrap().success());
        }
        path
    }

    /// Any program, started in this home.
    pub fn command(&self, program: impl AsRef<Path>) -> process::Command {
        let mut command = process::Command::new(program.as_ref());
        command.env_clear().current_dir(self.root()).env("HOME", self.root());
        command.envs(
            [("PATH", "bin"), ("TMPDIR", "tmp"), ("PERMATRIX_CACHE", "cache")]
                .map(|(name, folder)| (name, self.path(folder))),
        );
        command
    }

    /// Like `command`, but with the real agents that `PERMATRIX_CACHE` holds.
    pub fn command_with_real_agents(&self, program: impl AsRef<Path>) -> process::Command {
        let cache = std::path::absolute(std::env::var_os("PERMATRIX_CACHE").unwrap()).unwrap();
        let mut command = self.command(program);
        command.env("PERMATRIX_CACHE", cache);
        command
    }

    /// Runs permatrix with these arguments, which are split as a shell would.
    pub fn permatrix(&self, args: &str) -> Ended {
        Ended::of(self.command(BINARY), args)
    }

    /// Runs `permatrix run`, expects this exit code, and returns what was saved.
    #[track_caller]
    pub fn run(&self, args: &str, code: i32) -> Run {
        self.permatrix(&format!("run {args}")).exits(code);
        self.saved()
    }

    /// The run in the default `--out`.
    pub fn saved(&self) -> Run {
        Results::parse(&self.read("permatrix-out/results.json")).unwrap().runs.remove(0)
    }
}

#[derive(Debug)]
pub struct Ended {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ended {
    pub fn of(mut command: process::Command, args: &str) -> Self {
        command.args(shlex::split(args).unwrap());
        assert_cmd::Command::from_std(command).output().unwrap().into()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} in:\n{}", self.stdout);
        self
    }

    #[track_caller]
    pub fn complains(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in:\n{}", self.stderr);
        self
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

impl From<Output> for Ended {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

/// Each cell's verdict, with its direction where it has one: `pass`, `fail looser`.
pub fn verdicts(run: &Run) -> Vec<String> {
    let words = |cell: &Cell| [json!(cell.verdict), json!(cell.direction)];
    run.cells
        .iter()
        .map(|cell| words(cell).iter().filter_map(|word| word.as_str()).collect::<Vec<_>>().join(" "))
        .collect()
}
