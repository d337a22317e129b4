//! A home, a project and a policy that a test writes, and `check` on them.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf, process::Output};

use serde_json::{Value, json};

pub const REAL: &str = "2.1.358";
pub const SETTINGS: &str = "project/.claude/settings.json";
pub const LOCAL: &str = "project/.claude/settings.local.json";
pub const USER: &str = "home/.claude/settings.json";

thread_local! {
    pub static IS_CONFINED: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

/// With `PERMATRIX_TEST_CONFINED` set, every test runs under confinement.
pub fn is_confined() -> bool {
    IS_CONFINED.get() || std::env::var_os("PERMATRIX_TEST_CONFINED").is_some()
}

/// A home, a project and a managed folder of their own.
pub struct Machine {
    pub folder: tempfile::TempDir,
    agent: &'static str,
    start: &'static str,
    pub variables: Vec<(&'static str, PathBuf)>,
}

impl Machine {
    pub fn with(agent: &'static str, settings: impl ToString) -> Self {
        let machine =
            Self { folder: tempfile::tempdir().unwrap(), agent, start: "project", variables: Vec::new() };
        machine
            .write(SETTINGS, settings)
            .write("home/.keep", "")
            .write("managed/managed-settings.json", "{}");
        machine
    }

    pub fn write(&self, name: &str, text: impl ToString) -> &Self {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text.to_string()).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        dunce::canonicalize(self.folder.path()).unwrap().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn link(&self, name: &str, target: &str) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(self.path(target), self.path(name)).unwrap();
        self
    }

    pub fn git(&self, args: &[&str]) -> &Self {
        let mut git = std::process::Command::new("git");
        git.current_dir(self.path("project")).env("HOME", self.path("home"));
        let output =
            git.args(["-c", "user.name=a", "-c", "user.email=a@a.invalid"]).args(args).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        self
    }

    /// The same machine, on which `check` is given this folder.
    pub fn starting_in(self, start: &'static str) -> Self {
        Self { start, ..self }
    }

    #[track_caller]
    pub fn text(&self, args: &[&str], code: i32) -> String {
        let output = self.output(args, code);
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    }

    #[track_caller]
    pub fn output(&self, args: &[&str], code: i32) -> Output {
        let cache = match self.agent {
            fake if fake.starts_with("fake") => self.folder.path().join("cache"),
            _ => std::env::var_os("PERMATRIX_CACHE").expect("PERMATRIX_CACHE names the agents' cache").into(),
        };
        let output = assert_cmd::Command::new(env!("CARGO_BIN_EXE_permatrix"))
            .current_dir(self.folder.path())
            .env_remove("CLAUDE_CONFIG_DIR")
            .env_remove("XDG_STATE_HOME")
            .env("HOME", self.folder.path().join("home"))
            .env("PERMATRIX_CACHE", std::path::absolute(cache).unwrap())
            .env(
                "PATH",
                format!(
                    "{0}/.local/bin:{0}/.cargo/bin:/usr/local/bin:/usr/bin:/bin",
                    self.path("home").display()
                ),
            )
            .envs(self.variables.clone())
            .args(["check", self.start, "--managed", "managed", "--agent", self.agent, "-j", "2"])
            .args((is_confined() && !args.contains(&"--isolation")).then_some("--isolation=confined"))
            .args(args)
            .output()
            .unwrap();
        let said = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        assert_eq!(output.status.code(), Some(code), "{}", said.concat());
        output
    }

    #[track_caller]
    pub fn report(&self, args: &[&str], code: i32) -> Value {
        serde_json::from_slice(&self.output(&[&["--format", "json"], args].concat(), code).stdout).unwrap()
    }

    /// Returns whether cells are confined. The sandbox of this set-up must then be untried, and no finding.
    #[track_caller]
    pub fn cannot_try_sandbox(&self) -> bool {
        if is_confined() {
            let report = self.report(&HOST, 3);
            assert!(column(&report["limits"], "verdict").contains(&"not tried"), "{report:#}");
        }
        is_confined()
    }

    /// The one finding of a check in `host`.
    #[track_caller]
    pub fn finding(&self) -> Value {
        let report = self.report(&["--launch", "host"], 1);
        assert_eq!(column(&report["findings"], "kind").len(), 1, "{report:#}");
        report["findings"][0].clone()
    }
}

pub fn column<'a>(rows: &'a Value, field: &str) -> Vec<&'a str> {
    rows.as_array().unwrap().iter().map(|row| row[field].as_str().unwrap_or("-")).collect()
}

pub fn hook(event: &str, matcher: &str, command: &str) -> Value {
    json!({event: [{"matcher": matcher, "hooks": [{"type": "command", "command": command}]}]})
}

/// Only `host`, in which every guard is tried.
pub const HOST: [&str; 2] = ["--launch", "host"];

/// A hook that refuses every force push.
pub const GUARD: &str = "#!/bin/sh\n! grep -q -e --force || exit 2\n";

/// The agent's record of the marketplace `team`.
pub fn known_marketplace(folder: &std::path::Path) -> Value {
    let source = json!({"source": "git", "url": "https://probe.invalid/team.git"});
    json!({"team": {"source": source, "installLocation": folder, "lastUpdated": "2026-01-01T00:00:00.000Z"}})
}

/// The list of that marketplace, whose one plugin `guard` has these further fields.
pub fn catalogue(mut plugin: Value) -> Value {
    (plugin["name"], plugin["source"]) = ("guard".into(), "./guard".into());
    json!({"name": "team", "owner": {"name": "team"}, "plugins": [plugin]})
}
