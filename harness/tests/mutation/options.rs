//! What the environment asks of a run, and how the binary under test is started.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use regex::Regex;

pub const AGENT: &str = "2.1.358";

pub struct Options {
    /// `None` stands for all mutants.
    pub count: Option<usize>,
    pub seed: u64,
    pub filter: Option<Regex>,
    pub further_setups: Option<PathBuf>,
    pub truths: Option<PathBuf>,
    pub failures: Option<PathBuf>,
    binary: PathBuf,
    agents: PathBuf,
}

impl Options {
    /// Also clears away the failures of an earlier run.
    pub fn from_environment() -> Self {
        let text = |name| env::var(name).ok();
        let path = |name| env::var_os(name).map(|path| std::path::absolute(path).unwrap());
        let truths = path("MUTATION_FOLDER").map(|folder| folder.join("truths"));
        let failures = path("MUTATION_FOLDER").map(|folder| folder.join("failures"));
        if let Some(earlier) = failures.as_ref().filter(|folder| folder.exists()) {
            fs::remove_dir_all(earlier).unwrap();
        }
        Self {
            count: match text("MUTATION_COUNT").as_deref() {
                None => Some(20),
                Some("all") => None,
                Some(count) => Some(count.parse().expect("MUTATION_COUNT is a number or `all`")),
            },
            seed: text("MUTATION_SEED").map_or(1, |seed| seed.parse().expect("MUTATION_SEED is a number")),
            filter: text("MUTATION_FILTER")
                .map(|filter| Regex::new(&filter).expect("MUTATION_FILTER is a regular expression")),
            further_setups: path("MUTATION_SETUPS"),
            truths,
            failures,
            binary: path("MUTATION_PERMATRIX").unwrap_or_else(|| env!("CARGO_BIN_EXE_permatrix").into()),
            agents: path("PERMATRIX_CACHE").expect("PERMATRIX_CACHE names the agents' cache"),
        }
    }

    /// A subcommand on the real agent, started in `folder` with a throwaway home there.
    pub fn permatrix(&self, subcommand: &str, folder: &Path) -> Command {
        fs::create_dir_all(folder.join("home")).unwrap();
        let mut command = Command::new(&self.binary);
        command
            .current_dir(folder)
            .env_clear()
            .env("HOME", folder.join("home"))
            .env("PATH", "/usr/local/bin:/usr/bin:/bin")
            .env("PERMATRIX_CACHE", &self.agents)
            .args([subcommand, "--agent", AGENT, "--isolation", "namespaces", "--launch", "host"]);
        command
    }
}
