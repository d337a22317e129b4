//! `permatrix history`.

use std::path::PathBuf;

use permatrix_engine::{
    agent::Agent,
    plan::{Selection, plan},
};
use permatrix_history::{file, fixes, query::Query};
use permatrix_reports::{escape, history::Filter};
use permatrix_scenario::{input::BadInput, notice::notice};
use semver::Version;

use crate::{
    exit::{Exit, Gist},
    history_record::{self, Recorded},
    options::{self, CellOptions, Only},
    output::print,
    releases::{Newest, newest},
    signals::Signals,
};

#[derive(clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    after_help = "Examples:
  permatrix history --from 2.1.238 --to latest --only looser   # exit 1: it lists changes
  permatrix history --from 2.1.283 --search autoAllowBashIfSandboxed   # exit 1
  permatrix history rules sandbox --format html > history.html   # exit 1"
)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// Built-in scenarios by name, or files and folders [default: the built-in suite]
    #[arg(value_name = "NAME")]
    scenarios: Vec<String>,
    /// The release that you have. What is undone again by --to is then left out [default: the oldest on which the whole suite ran]
    #[arg(long, value_name = "VERSION")]
    from: Option<Version>,
    /// The release that you want. `latest` is the newest in the data, and with --measure the newest published
    #[arg(long, value_name = "VERSION", value_parser = newest, default_value = "latest")]
    to: Newest,
    /// Leave out the changes that are known to go the other way
    #[arg(long, value_name = "WHAT")]
    only: Option<Only>,
    /// Only the causes that have all these words, such as a settings key or the number of an upstream report
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    search: Option<String>,
    /// Also list the changes that are undone again by --to, and those that undo them
    #[arg(long)]
    all: bool,
    /// First run the scenarios on the releases that are newer than the data
    #[arg(long)]
    measure: bool,
    /// A history.jsonl that `history record` wrote, in place of the one that permatrix ships with
    #[arg(long, value_name = "FILE")]
    data: Option<PathBuf>,
    /// What goes to standard output
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    cells: CellOptions,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Measure a history: run the suite on some releases, and bisect what differs between them
    Record(Box<history_record::Args>),
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
    Html,
}

pub async fn main(args: Args, signals: &Signals) -> anyhow::Result<Exit> {
    if let Some(Command::Record(args)) = args.command {
        return history_record::main(*args, signals).await;
    }
    let (claims, scenarios) = options::load(&args.scenarios)?;
    let mut history = match &args.data {
        Some(path) => file::open(path)?,
        None => file::shipped(),
    };
    if args.measure {
        let (from, to) = (args.from.as_ref(), &args.to);
        history =
            match history_record::extend(history, &args.scenarios, from, to, args.cells, signals).await? {
                Recorded::Whole(history) => history,
                Recorded::Not(exit) => return Ok(exit),
            };
    }
    let oldest = history.measured.first().or(history.releases.first());
    let (oldest, newest) = (oldest.zip(history.releases.last()))
        .ok_or_else(|| BadInput::new("the history has no releases", "record it again"))?;
    let (from, to) = match (&args.from, &args.to) {
        (Some(from), Newest::Version(to)) if from > to => {
            let cause = format!("--from {from} is newer than --to {to}");
            return Err(BadInput::new(cause, "give the older release as --from").into());
        }
        (from, Newest::Version(to)) => (from.as_ref().unwrap_or(oldest.min(to)), to),
        (from, Newest::Latest) => (from.as_ref().unwrap_or(oldest), from.iter().fold(newest, Ord::max)),
    };
    let filter = Filter {
        is_net: args.from.is_some() && !args.all,
        only: args.only.map(Into::into),
        search: args.search.unwrap_or_default(),
    };
    let data = args.data.iter().flat_map(|path| ["--data".into(), path.display().to_string()]);
    let arguments = Vec::from_iter(args.scenarios.into_iter().chain(data));
    let query = Query { history: &history, from, to, filter, arguments: &arguments };
    let answer = query.answer(&plan(&scenarios, &Selection::default()).cells, &claims);
    print(&match args.format {
        Format::Text => answer.text(),
        Format::Json => escape::json(&answer),
        Format::Markdown => answer.markdown(),
        Format::Html => answer.html(),
    })?;
    Ok(Exit::from(Gist {
        is_wrong: !answer.found.changes.is_empty(),
        lacks_an_answer: !answer.is_whole(),
        is_empty: false,
    }))
}

/// Tells of the guards that a later release of this agent has fixed.
pub fn mention_fixes(agent: &Agent) {
    if let Some(line) = agent.version.as_ref().filter(|_| !agent.record.fake).and_then(fixes::mention) {
        notice(&line);
    }
}
