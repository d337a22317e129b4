//! `permatrix history record`, and `permatrix history --measure`.

use std::{
    cmp::Reverse,
    collections::HashSet,
    path::{Path, PathBuf},
};

use futures::{StreamExt, stream::FuturesUnordered};
use permatrix_claude::{agent::Choice, npm};
use permatrix_engine::{
    lock::FolderLock,
    out::{Out, replace},
    plan::{Cell, Plan},
};
use permatrix_history::{
    data::History,
    file,
    recording::{Order, Recording},
    scope,
};
use permatrix_reports::record::{Platform, Run};
use permatrix_scenario::{
    experiment::Experiment,
    format::{claims::Claims, known},
    input::BadInput,
    notice::notice,
};
use semver::Version;

use crate::{
    exit::Exit,
    options::{self, CellOptions, DEFAULT_OUT, Filters, Running},
    output::print,
    releases::{Newest, between, newest},
    runner::Runner,
    signals::Signals,
};

/// How many releases are in use at once. The few cells of one step of a bisection would leave cores idle.
const RELEASES_AT_ONCE: usize = 6;

const EVERY: u16 = 12;

/// Where `history --measure` keeps its runs, below the default folder for output.
const NEW_RELEASES: &str = "new-releases";

#[derive(clap::Args)]
#[command(after_help = "Example:\n  permatrix history record ./my-guards --from 2.1.283 --to latest")]
pub struct Args {
    /// Built-in scenarios by name, or files and folders [default: the built-in suite]
    #[arg(value_name = "NAME|PATH")]
    scenarios: Vec<String>,
    /// The oldest release
    #[arg(long, value_name = "VERSION")]
    from: Version,
    /// The newest release, or `latest`
    #[arg(long, value_name = "VERSION", value_parser = newest)]
    to: Newest,
    /// Run every cell on each Nth release
    #[arg(long, default_value_t = EVERY, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    every: u16,
    /// Where history.jsonl and the evidence go. What an earlier recording left there does not run again
    #[arg(long, default_value = DEFAULT_OUT, value_name = "DIR")]
    out: PathBuf,
    /// Start from this history too, such as the shipped one or that of a shard
    #[arg(long, value_name = "FILE")]
    with: Vec<PathBuf>,
    /// Run again the cells that gave no answer
    #[arg(long)]
    retry_holes: bool,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    running: Running,
}

pub enum Recorded {
    Whole(History),
    /// It was interrupted, or had nothing to run.
    Not(Exit),
}

pub async fn main(args: Args, signals: &Signals) -> anyhow::Result<Exit> {
    if let Recorded::Not(exit) = record(&args, None, signals).await? {
        return Ok(exit);
    }
    print(&format!("The history is in {}.", args.out.join(file::FILE).display()))?;
    Ok(Exit::Ok)
}

/// The history, with the releases of this range that are newer than it.
pub async fn extend(
    history: History,
    scenarios: &[String],
    from: Option<&Version>,
    to: &Newest,
    cells: CellOptions,
    signals: &Signals,
) -> anyhow::Result<Recorded> {
    let to = match to {
        Newest::Latest => npm::latest().await?,
        Newest::Version(version) => version.clone(),
    };
    let Some(from) = history.releases.last().max(from).filter(|from| **from < to).cloned() else {
        return Ok(Recorded::Whole(history));
    };
    let args = Args {
        scenarios: scenarios.to_vec(),
        from,
        to: Newest::Version(to),
        every: EVERY,
        out: Path::new(DEFAULT_OUT).join(NEW_RELEASES),
        with: Vec::new(),
        retry_holes: true,
        filters: Filters::default(),
        running: Running { cells, known: Vec::new() },
    };
    record(&args, Some(history), signals).await
}

/// `base` is a history to extend, which may come from another machine of this platform.
async fn record(args: &Args, base: Option<History>, signals: &Signals) -> anyhow::Result<Recorded> {
    let (claims, scenarios) = options::load(&args.scenarios)?;
    let known = known::read(&args.running.known)?;
    let selected = args.filters.plan(&scenarios, None)?;
    if selected.total == 0 {
        return Ok(Recorded::Not(options::nothing_selected()));
    }

    let built_in = scenarios.iter().all(|scenario| scenario.path.is_none());
    let mut runner = Runner::new(&args.running, built_in, signals).await?;
    (runner.resume, runner.expects_known) = (true, false);
    let stop = &runner.machine.stop;
    let _lock = FolderLock::take(&args.out, stop).await?;
    let path = args.out.join(file::FILE);
    let files = args.with.iter().chain(path.exists().then_some(&path));
    let mut history = earlier(files, &selected.cells, runner.machine.record())?;
    let is_extension = base.is_some();
    if let Some(mut base) = base {
        if base.platform != history.platform {
            let help = format!("compare the two releases here, with `permatrix diff {} VERSION`", args.from);
            return Err(BadInput::new(of_another_platform(&base), help).into());
        }
        base.update_digests(&selected.cells);
        history.absorb(base);
    }
    let mut suite = options::built_in_cells()?;
    if args.scenarios.is_empty() {
        let ids = HashSet::<_>::from_iter(suite.iter().map(Cell::id));
        history.tracks.retain(|id, _| ids.contains(id));
    }
    let mut cells = selected.cells;
    cells.retain(|cell| !args.filters.launch.is_empty() || scope::includes(cell, &history));
    suite.retain(|cell| scope::includes(cell, &history));
    let Some(releases) = stop.run_until_cancelled(between(&args.from, &args.to)).await.transpose()? else {
        return Ok(Recorded::Not(Exit::Interrupted));
    };
    let samples = scope::samples(&releases, &history.measured, args.every.into());
    notice(&format!("Recording {} cells on {} of {} releases", cells.len(), samples.len(), releases.len()));
    let skips = |cell: &Cell, experiment: &Experiment, at: &Version| {
        runner.machine.reason_to_skip(cell, experiment, Some(at)).is_some()
    };
    let hints = |cell: &Cell| {
        let experiment = cell.job(&[], None).experiment();
        scope::hints(cell, &releases, &known, |at| skips(cell, &experiment, at))
    };
    let cannot_run =
        |cell: &&Cell| is_extension && skips(cell, &cell.job(&[], None).experiment(), &args.from);
    let cannot_run = Vec::from_iter(cells.iter().filter(cannot_run).map(Cell::id));
    let mut recording = Recording::new(history, releases.clone(), samples, cells, hints);
    if args.retry_holes {
        recording.forget_holes();
    }
    let save = |recording: &mut Recording| {
        recording.mark_measured(&suite);
        replace(&path, |out| file::write(&recording.history, out))
    };
    save(&mut recording)?;
    let (mut runs, mut in_use) = (FuturesUnordered::new(), HashSet::new());
    loop {
        // Each run that ends can make more work, which does not wait for a cell that pauses for minutes.
        let mut orders = Vec::from_iter(recording.next());
        orders.sort_by_key(|(_, cells)| Reverse(cells.len()));
        for (order, cells) in orders {
            if in_use.len() < RELEASES_AT_ONCE && in_use.insert(order.release.clone()) {
                runs.push(run(&runner, &args.out, order, cells, &claims));
            }
        }
        let Some(ended) = runs.next().await else { break };
        if stop.is_cancelled() {
            return Ok(Recorded::Not(Exit::Interrupted));
        }
        let (release, run) = ended?;
        anyhow::ensure!(run.complete, "the run on {release} did not end");
        notice(&format!("{release}: {} of the cells ran", run.cells.len()));
        run.cells.into_iter().for_each(|cell| recording.take(&release, cell));
        in_use.remove(&release);
        save(&mut recording)?;
    }
    let mut history = recording.history;
    for (_, track) in history.tracks.iter_mut().filter(|(id, _)| cannot_run.contains(id)) {
        track.doubt_skips_after(&args.from);
    }
    Ok(Recorded::Whole(history))
}

fn of_another_platform(history: &History) -> String {
    let Platform { os, arch, isolation, .. } = &history.platform;
    format!("this history is of another platform: {os} on {arch}, in {isolation} isolation")
}

/// What these files hold, of which a later one wins.
fn earlier<'a>(
    files: impl Iterator<Item = &'a PathBuf>,
    cells: &[Cell],
    platform: Platform,
) -> Result<History, BadInput> {
    let mut history = History::new(platform);
    for path in files {
        let mut part = file::open(path)?;
        if part.platform != history.platform {
            return Err(BadInput::in_file(
                path,
                of_another_platform(&part),
                "keep one history for each platform",
            ));
        }
        part.update_digests(cells);
        history.absorb(part);
    }
    Ok(history)
}

async fn run(
    runner: &Runner,
    folder: &Path,
    Order { release, is_repeat }: Order,
    cells: Vec<Cell>,
    claims: &Claims,
) -> anyhow::Result<(Version, Run)> {
    let out = match is_repeat {
        true => None,
        false => Some(Out::claim(&folder.join(release.to_string()), &runner.machine.stop).await?),
    };
    let engine = runner.engine(&Choice::Version(release.clone()), out).await?;
    let run = engine.run(&Plan::of(cells), claims, |_| {}).await;
    engine.take_write_error().map_or(Ok((release, run)), Err)
}
