//! The jobs of permatrix's maintainers: `cargo xtask --help` lists them.

mod matrix;

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, ensure};
use clap::Parser;

const HISTORY: &str = "scenarios/history.jsonl";

/// The widest gap between the releases on which the whole suite has run. With less, it would run on many more.
const SPACING: &str = "13";

/// The jobs of permatrix's maintainers.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Job {
    /// Run steps of CI, or all of them. `ci --help` lists the steps
    #[command(disable_help_flag = true)]
    Ci {
        #[arg(value_name = "STEP", allow_hyphen_values = true)]
        steps: Vec<String>,
    },
    /// Print, as Markdown, what each scenario expects and where versions are known to differ
    Matrix {
        /// The folder or address of `scenarios/`, for the links
        #[arg(long, value_name = "PLACE", default_value = "scenarios")]
        scenarios: String,
    },
    /// Record what the shipped history lacks, which is new or edited scenarios and new releases
    RecordHistory {
        /// The newest release, or `latest` [default: the newest in the history]
        #[arg(long, value_name = "VERSION")]
        to: Option<String>,
        /// Names of scenarios, and more options of `permatrix history record`
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        more: Vec<String>,
    },
}

fn main() -> anyhow::Result<()> {
    let job = Job::parse();
    std::env::set_current_dir(root())?;
    match job {
        Job::Ci { steps } => run(Command::new("bash").arg(".ci/run").args(steps)),
        Job::Matrix { scenarios } => Ok(io::stdout().write_all(matrix::page(&scenarios)?.as_bytes())?),
        Job::RecordHistory { to, more } => record_history(to, &more),
    }
}

fn record_history(to: Option<String>, more: &[String]) -> anyhow::Result<()> {
    let history = fs::read_to_string(HISTORY)?;
    let header: serde_json::Value = serde_json::from_str(history.lines().next().unwrap_or_default())?;
    let releases =
        |key: &str| header[key].as_array().into_iter().flatten().filter_map(|release| release.as_str());
    // On releases older than these, only `core` was recorded.
    let oldest = releases("measured").next().context("the history names no release")?;
    let newest = releases("releases").next_back().unwrap_or(oldest);
    // An interrupted recording goes on from this folder.
    let out = Path::new("target/recorded-history");
    let range = ["--from", oldest, "--to", to.as_deref().unwrap_or(newest), "--every", SPACING];
    run(cargo("run --package permatrix -- history record --isolation namespaces")
        .args(range)
        .args(["--with", HISTORY, "--out"])
        .arg(out)
        .args(more))?;
    fs::copy(out.join("history.jsonl"), HISTORY)?;
    Ok(fs::remove_dir_all(out)?)
}

fn cargo(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.args(arguments.split(' '));
    command
}

fn run(command: &mut Command) -> anyhow::Result<()> {
    let status = command.status().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(status.success(), "{command:?} ended with {status}");
    Ok(())
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../..")
}
