//! `permatrix diff`.

use std::path::{Path, PathBuf};

use permatrix_claude::agent::Choice;
use permatrix_engine::{
    lock::FolderLock,
    out::Out,
    plan::{Plan, plan},
};
use permatrix_reports::{diff::Diff, escape, record::Results};
use permatrix_scenario::{format::claims::Claims, input::BadInput};

use crate::{
    exit::{Exit, Gist},
    narrow,
    options::{self, DEFAULT_OUT, Filters, Only, Running},
    output::print,
    recorder::Recorder,
    results_files::{ResultsFiles, is_json},
    runner::Runner,
    signals::Signals,
};

/// The folders of the two sides, within `--out`.
const BEFORE: &str = "before";
const AFTER: &str = "after";

#[derive(clap::Args)]
#[command(after_help = "Examples:
  permatrix diff 2.1.283 latest --skip-tag slow --only looser
  permatrix diff approved.json latest rules ./my-guards
  permatrix diff old/results.json new/results.json --format markdown")]
pub struct Args {
    /// Before: an agent (`latest`, a version, a path, `fake[:FAULT]`), or a results file or folder
    a: String,
    /// After: the same
    b: String,
    /// Scenarios by name, or files and folders [default: the built-in suite, and all that a results file holds]
    #[arg(value_name = "NAME|PATH")]
    scenarios: Vec<String>,
    /// Leave out the changes that are known to go the other way
    #[arg(long, value_name = "WHAT")]
    only: Option<Only>,
    /// Run each cell N times, and compare all that the repeats saw
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    repeat: Option<u32>,
    /// Exit with 1 also for a cell that is skipped or missing on either side
    #[arg(long, value_name = "WHAT")]
    fail_on: Option<FailOn>,
    /// Where an agent's results.json and evidence go, in before/ and after/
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

#[derive(Clone, Copy, clap::ValueEnum)]
enum FailOn {
    Skipped,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
}

/// One side. Its agent is first a choice, then has a folder, and then is ready to run.
enum Side<A> {
    Agent(A),
    Recorded(ResultsFiles, Results),
}

impl Side<Choice> {
    fn read(text: &str) -> Result<Self, BadInput> {
        let path = Path::new(text);
        let is_program = || std::path::absolute(path).is_ok_and(|path| which::which(path).is_ok());
        match text.parse() {
            Ok(Choice::Path(_)) | Err(_) if is_json(path) || path.exists() && !is_program() => {
                let files = ResultsFiles::find(&[path])?;
                files.read().map(|results| Self::Recorded(files, results))
            }
            choice => choice.map(Self::Agent),
        }
    }

    async fn claim(self, runner: &Runner, folder: &Path, plan: &Plan) -> anyhow::Result<Side<(Choice, Out)>> {
        Ok(match self {
            Self::Agent(choice) => Side::Agent((choice, runner.claim(folder, plan).await?)),
            Self::Recorded(files, results) => Side::Recorded(files, results),
        })
    }
}

impl Side<(Choice, Out)> {
    async fn obtain(self, runner: &Runner) -> anyhow::Result<Side<Recorder<'_>>> {
        Ok(match self {
            Self::Agent((choice, out)) => Side::Agent(Recorder::new(runner, &choice, out).await?),
            Self::Recorded(files, results) => Side::Recorded(files, results),
        })
    }
}

impl Side<Recorder<'_>> {
    async fn results(self, plan: &Plan, claims: &Claims) -> anyhow::Result<Results> {
        match self {
            Self::Agent(recorder) => recorder.run(plan, claims).await,
            Self::Recorded(_, results) => Ok(results),
        }
    }
}

pub async fn main(args: Args, signals: &Signals) -> anyhow::Result<Exit> {
    let mut sides = [Side::read(&args.a)?, Side::read(&args.b)?];
    let (claims, scenarios) = match &sides {
        [Side::Recorded(_, a), Side::Recorded(_, b)] => {
            let claims = Claims::built_in()?;
            let scenarios = narrow::scenarios_of(&args.scenarios, &[a, b], &claims)?;
            (claims, scenarios)
        }
        _ => options::load(&args.scenarios)?,
    };
    let mut has_unknown_tags = false;
    for side in &mut sides {
        if let Side::Recorded(_, results) = side {
            has_unknown_tags |= narrow::narrow(results, &args.scenarios, &scenarios, &args.filters);
        }
    }
    let plan = match &sides {
        // A tag that looks mistyped may be one of a scenario that only the records know.
        [Side::Recorded(..), Side::Recorded(..)] if has_unknown_tags => {
            plan(&scenarios, &args.filters.selection(args.repeat))
        }
        _ => args.filters.plan(&scenarios, args.repeat)?,
    };
    let (before, after) = match sides {
        [Side::Recorded(_, a), Side::Recorded(_, b)] => (a, b),
        _ if plan.total == 0 => {
            return Ok(options::nothing_selected());
        }
        [a, b] => {
            match (&a, &b) {
                (Side::Recorded(files, _), _) => files.keep_from(&args.out.join(AFTER))?,
                (_, Side::Recorded(files, _)) => files.keep_from(&args.out.join(BEFORE))?,
                _ => {}
            }
            let built_in = scenarios.iter().all(|scenario| scenario.path.is_none());
            let mut runner = Runner::new(&args.running, built_in, signals).await?;
            runner.resume = args.resume;
            let _lock = FolderLock::take(&args.out, &runner.machine.stop).await?;
            let a = a.claim(&runner, &args.out.join(BEFORE), &plan).await?;
            let b = b.claim(&runner, &args.out.join(AFTER), &plan).await?;
            // Both are fetched first, so that a version that cannot be had wastes no run.
            let (a, b) = (a.obtain(&runner).await?, b.obtain(&runner).await?);
            (a.results(&plan, &claims).await?, b.results(&plan, &claims).await?)
        }
    };
    let diff = match args.only {
        Some(only) => Diff::between(&before, &after).only(only.into()),
        None => Diff::between(&before, &after),
    };
    print(&match args.format {
        Format::Text => diff.text(),
        Format::Json => escape::json(&diff),
        Format::Markdown => diff.markdown(),
    })?;
    let is_empty_shard = plan.cells.is_empty() && plan.total > 0 && args.filters.shard.is_some();
    Ok(Exit::from(Gist {
        is_wrong: diff.has_changes() || args.fail_on.is_some() && diff.has_unrun(),
        lacks_an_answer: diff.has_inconclusive(),
        is_empty: diff.is_empty_comparison() && (!is_empty_shard || diff.has_unrun()),
    }))
}
