//! `permatrix explore`.

use std::{
    fs::File,
    io::{self, BufWriter, IsTerminal, Write},
    path::PathBuf,
    time::Duration,
};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use indicatif::{ProgressBar, ProgressStyle};
use permatrix_claude::agent::Choice;
use permatrix_engine::lock::FolderLock;
use permatrix_explore::{
    case::Family,
    families::FAMILIES,
    report::SearchReport,
    search::{SearchOptions, SearchProgress, search},
    trials::Trials,
};
use permatrix_reports::{escape, words::Launch};
use permatrix_scenario::{format::claims::Claims, input::BadInput, notice::notice};
use serde_json::json;

use crate::{
    exit::{Exit, Gist},
    options::{DEFAULT_OUT, Running, word},
    output::{PlainFormat, print},
    runner::Runner,
    signals::Signals,
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  permatrix explore --list
  permatrix explore commands --agent latest --seed 1 --cases 200
  permatrix explore files --agent latest --against 2.1.238 --cases 200")]
pub struct Args {
    /// The families to draw cases from [default: all]
    #[arg(value_name = "FAMILY", value_parser = family())]
    families: Vec<&'static Family>,
    /// Show the families and the claims that they test, and run nothing
    #[arg(long)]
    list: bool,
    /// `latest`, a version, a path, or `fake[:FAULT]` [default: the claude on PATH]
    #[arg(long)]
    agent: Option<Choice>,
    /// Run every case with this agent too, and report where the two differ. This is the baseline, and --agent is the candidate
    #[arg(long, value_name = "AGENT")]
    against: Option<Choice>,
    /// The same seed and --cases give the same cases [default: a random one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How many cases to generate
    #[arg(long, value_name = "N", default_value_t = 2000, value_parser = clap::value_parser!(u32).range(1..))]
    cases: u32,
    /// The launches that cases run in [default: host, and all for the family `launches`]
    #[arg(long, value_delimiter = ',', value_parser = word::<Launch>())]
    launch: Vec<Launch>,
    /// Run at most N cases in one session. With 1, each case runs alone
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    batch: Option<u32>,
    /// Findings are saved in its folder `found`
    #[arg(long, default_value = DEFAULT_OUT, value_name = "DIR")]
    out: PathBuf,
    /// Write each case and its outcome to this new file, as lines of JSON
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// What goes to standard output
    #[arg(long, default_value = "text")]
    format: PlainFormat,
    #[command(flatten)]
    running: Running,
}

fn family() -> impl TypedValueParser<Value = &'static Family> {
    PossibleValuesParser::new(FAMILIES.iter().map(|family| family.name))
        .try_map(|name| FAMILIES.iter().copied().find(|family| family.name == name).ok_or("unknown"))
}

pub async fn main(mut args: Args, signals: &Signals) -> anyhow::Result<Exit> {
    // The order in which they are named must not change the cases.
    let is_named = |family: &&Family| args.families.is_empty() || args.families.contains(family);
    let families: Vec<_> = FAMILIES.iter().copied().filter(is_named).collect();
    args.launch.sort_by_key(|&launch| (launch != Launch::Host, launch));
    args.launch.dedup();
    if args.list {
        return Ok(print(&list(&families, args.format)).map(|()| Exit::Ok)?);
    }
    let runner = Runner::new(&args.running, true, signals).await?;
    let _lock = FolderLock::take(&args.out, &runner.machine.stop).await?;
    let engine = runner.engine(&args.agent.unwrap_or_default(), None).await?;
    let against = match &args.against {
        Some(choice) => Some(runner.engine(choice, None).await?),
        None => None,
    };
    let mut log: Box<dyn Write> = match &args.log {
        Some(path) => Box::new(BufWriter::new(
            File::create_new(path)
                .map_err(|error| BadInput::in_file(path, error, "name a new file for --log"))?,
        )),
        None => Box::new(io::sink()),
    };
    let claims = Claims::built_in()?;
    let trials = Trials::new(&engine, against.as_deref(), &claims, args.batch.map(|size| size as usize))?;
    let (seed, folder) = (args.seed.unwrap_or_else(|| fastrand::u32(..).into()), args.out.join("found"));
    notice(&format!("Exploring {} with --seed {seed} --cases {}", engine.agent.record.version, args.cases));
    let request = SearchOptions {
        families: &families,
        launches: &args.launch,
        seed,
        cases: args.cases as usize,
        folder: &folder,
    };
    let bar = ProgressBar::new(args.cases.into());
    bar.set_style(ProgressStyle::with_template("{wide_bar} {pos}/{len} cases, {elapsed} {msg}")?);
    bar.enable_steady_tick(Duration::from_millis(500));
    let report = search(&trials, request, &mut log, |progress| show(&bar, progress)).await;
    bar.finish_and_clear();
    let report = report?;
    print(&match args.format {
        PlainFormat::Text => report.text(),
        PlainFormat::Json => escape::json(&report),
    })?;
    Ok(exit(&report))
}

/// A log has no bar, so it gets a line for each round.
fn show(bar: &ProgressBar, progress: SearchProgress) {
    match progress {
        SearchProgress::Ran(count) => bar.inc(count as u64),
        SearchProgress::Shrinking(left) => bar.set_message(format!("(shrinking {left} that differ)")),
        SearchProgress::Found(count) if io::stderr().is_terminal() => {
            bar.set_message(format!("({count} found)"))
        }
        SearchProgress::Found(count) => notice(&format!("Cases run: {}. Findings: {count}.", bar.position())),
    }
}

fn exit(report: &SearchReport) -> Exit {
    Exit::from(Gist {
        is_wrong: report.findings.iter().any(|finding| finding.confirmed && !finding.known),
        lacks_an_answer: report.inconclusive > 0 || report.findings.iter().any(|finding| !finding.confirmed),
        is_empty: report.cases == 0,
    })
}

fn list(families: &[&Family], format: PlainFormat) -> String {
    let entry = |family: &&Family| {
        let claims = Vec::from_iter(family.claims()).join(", ");
        format!("{}\n  {}\n  claims: {claims}\n", family.name, family.property)
    };
    let object = |family: &&Family| json!({"name": family.name, "property": family.property, "claims": family.claims()});
    match format {
        PlainFormat::Text => families.iter().map(entry).collect::<Vec<_>>().join("\n"),
        PlainFormat::Json => escape::json(&families.iter().map(object).collect::<Vec<_>>()),
    }
}
