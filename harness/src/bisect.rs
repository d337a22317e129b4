//! `permatrix bisect`.

use std::{collections::BTreeMap, path::PathBuf};

use permatrix_claude::agent::Choice;
use permatrix_engine::{lock::FolderLock, plan::Plan};
use permatrix_history::bisect::{
    ends::Ends,
    search::{Likeness, Search},
    summary::{Summary, TriedVersion},
};
use permatrix_reports::{diff::Diff, escape};
use permatrix_scenario::notice::notice;
use semver::Version;

use crate::{
    exit::{Exit, Gist},
    options::{self, DEFAULT_OUT, Filters, Running},
    output::{PlainFormat, print},
    recorder::Recorder,
    releases::{Newest, between, newest},
    runner::Runner,
    signals::Signals,
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  permatrix bisect ./my-bug.toml --from 2.1.238 --to latest
  permatrix bisect bugs/88328-request-hook-in-print --launch print --from 2.1.238 --to 2.1.283")]
pub struct Args {
    /// Built-in scenarios by name, or files and folders
    #[arg(required = true, value_name = "NAME|PATH")]
    scenarios: Vec<String>,
    /// A version with the old behaviour
    #[arg(long, value_name = "VERSION")]
    from: Version,
    /// A later version with the new behaviour, or `latest`
    #[arg(long, value_name = "VERSION", value_parser = newest)]
    to: Newest,
    /// Run each cell N times, and step around a version whose repeats differ
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    repeat: Option<u32>,
    /// Where results.json and evidence go, in a folder for each version
    #[arg(long, default_value = DEFAULT_OUT, value_name = "DIR")]
    out: PathBuf,
    /// Run only the cells that an earlier run into --out did not finish, or left inconclusive
    #[arg(long)]
    resume: bool,
    /// What goes to standard output
    #[arg(long, default_value = "text")]
    format: PlainFormat,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    running: Running,
}

pub async fn main(args: Args, signals: &Signals) -> anyhow::Result<Exit> {
    let (claims, scenarios) = options::load(&args.scenarios)?;
    let mut plan = args.filters.plan(&scenarios, args.repeat)?;
    if plan.cells.is_empty() {
        notice("No cell was selected, so there is nothing to bisect.");
        return Ok(Exit::NothingRan);
    }
    let built_in = scenarios.iter().all(|scenario| scenario.path.is_none());
    let mut runner = Runner::new(&args.running, built_in, signals).await?;
    runner.resume = args.resume;
    let stop = &runner.machine.stop;
    let Some(versions) = stop.run_until_cancelled(between(&args.from, &args.to)).await.transpose()? else {
        return Ok(Exit::Interrupted);
    };
    let last = versions.len() - 1;
    let _lock = FolderLock::take(&args.out, stop).await?;
    let claim =
        async |at: usize, plan: &Plan| runner.claim(&args.out.join(versions[at].to_string()), plan).await;
    let agent = |at: usize| Choice::Version(versions[at].clone());

    let (old, new) = (claim(0, &plan).await?, claim(last, &plan).await?);
    let (old, new) =
        (Recorder::new(&runner, &agent(0), old).await?, Recorder::new(&runner, &agent(last), new).await?);
    notice(&format!("Checking both ends, {} and {}", versions[0], versions[last]));
    let (old, new) = (old.run(&plan, &claims).await?, new.run(&plan, &claims).await?);
    let mut summary = Summary::new(&versions, Diff::between(&old, &new));

    if let Some(ends) = Ends::of(old, new) {
        plan.cells.retain(|cell| ends.watches(&cell.id()));
        let mut seen = BTreeMap::from([(0, ends.old.clone()), (last, ends.new.clone())]);
        let mut search = Search::new(last);
        while let Some(at) = search.next() {
            let left = search.between().len();
            notice(&format!("Trying {} ({left} left between the bounds)", versions[at]));
            let (finding, reason) = match Recorder::new(&runner, &agent(at), claim(at, &plan).await?).await {
                Ok(recorder) => ends.place(seen.entry(at).or_insert(recorder.run(&plan, &claims).await?)),
                Err(error) => (Likeness::Unusable, format!("{error:#}").lines().next().map(str::to_owned)),
            };
            if stop.is_cancelled() {
                break;
            }
            let step = TriedVersion { version: versions[at].clone(), finding, reason };
            notice(&format!("  {}", escape::line(&summary.describe(&step))));
            summary.steps.push(step);
            search.record(at, finding);
        }
        let (before, after) = search.bounds();
        summary.conclude(&versions[before..=after], Diff::between(&seen[&before], &seen[&after]));
    }
    print(&match args.format {
        PlainFormat::Text => summary.text(),
        PlainFormat::Json => escape::json(&summary),
    })?;
    let is_empty = !summary.is_exact() && summary.compared_nothing();
    Ok(Exit::from(Gist { is_wrong: false, lacks_an_answer: !summary.is_exact() && !is_empty, is_empty }))
}
