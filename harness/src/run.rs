//! `permatrix run`.

use std::path::PathBuf;

use permatrix_claude::agent::Choice;

use crate::{
    exit::{Exit, FailOn, Gist},
    history,
    options::{self, DEFAULT_OUT, Filters, Running},
    output::Format,
    recorder::Recorder,
    runner::Runner,
    signals::Signals,
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  permatrix run --agent latest --tag core
  permatrix run rules pre-tool-use --agent 2.1.358 --launch print,bg
  permatrix run ./my-bug.toml --agent 2.1.238 --format json")]
pub struct Args {
    /// Built-in scenarios by name, or files and folders [default: the built-in suite]
    #[arg(value_name = "NAME|PATH")]
    scenarios: Vec<String>,
    /// `latest`, a version, a path, or `fake[:FAULT]` [default: the claude on PATH]
    #[arg(long)]
    agent: Option<Choice>,
    /// Run each cell N times, and report those that differ between repeats
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    repeat: Option<u32>,
    /// Also check that each scenario changes when its guards are taken away
    #[arg(long)]
    prove: bool,
    /// Save each cell's transcripts and status files beside its evidence. They hold the agent's prompts
    #[arg(long)]
    keep_transcripts: bool,
    /// Exit with 1 for these too
    #[arg(long, value_delimiter = ',', value_name = "WHAT")]
    fail_on: Vec<FailOn>,
    /// Where results.json and each cell's evidence go
    #[arg(long, default_value = DEFAULT_OUT, value_name = "DIR")]
    out: PathBuf,
    /// Run only the cells that an earlier run into --out did not finish, or left inconclusive
    #[arg(long)]
    resume: bool,
    /// What goes to standard output
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    running: Running,
}

pub async fn main(args: Args, signals: &Signals) -> anyhow::Result<Exit> {
    let (claims, scenarios) = options::load(&args.scenarios)?;
    let plan = args.filters.plan(&scenarios, args.repeat)?;
    if plan.total == 0 {
        return Ok(options::nothing_selected());
    }
    let built_in = scenarios.iter().all(|scenario| scenario.path.is_none());
    let mut runner = Runner::new(&args.running, built_in, signals).await?;
    runner.prove = args.prove;
    runner.keep_transcripts = args.keep_transcripts;
    runner.resume = args.resume;
    let out = runner.claim(&args.out, &plan).await?;
    let recorder = Recorder::new(&runner, &args.agent.unwrap_or_default(), out).await?;
    let results = recorder.perform(&plan, &claims).await;
    // The verdicts are shown even where they cannot be saved.
    let saved = recorder.save(&results);
    args.format.print(&results)?;
    history::mention_fixes(recorder.agent());
    saved?;
    Ok(if plan.cells.is_empty() { Exit::Ok } else { Gist::of(&results, &args.fail_on).into() })
}
