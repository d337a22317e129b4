//! Options that mean the same on every command that has a use for them.

use std::{
    collections::BTreeSet,
    path::PathBuf,
    sync::Arc,
    time::{Duration, SystemTime},
};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use permatrix_claude::Claude;
use permatrix_engine::plan::{Cell, Plan, Selection, plan};
use permatrix_reports::{
    record::Shard,
    words::{Direction, Isolation, Launch, Mode, Vocabulary},
};
use permatrix_scenario::{
    format::{Scenario, claims::Claims, forms::Time, suite},
    input::{BadInput, suggest},
    notice::notice,
};

use crate::exit::Exit;

pub const DEFAULT_OUT: &str = "permatrix-out";

/// Parses one word of a vocabulary, and lists them all in the help.
pub fn word<T: Vocabulary + Send + Sync>() -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(T::ALL.iter().map(|value| value.word()))
        .try_map(|word| T::from_word(&word).ok_or("unknown"))
}

/// Which cells of the chosen scenarios to take.
#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Selecting cells")]
pub struct Filters {
    /// Only these launches
    #[arg(long, value_delimiter = ',', value_parser = word::<Launch>())]
    pub launch: Vec<Launch>,
    /// Only these permission modes
    #[arg(long, value_delimiter = ',', value_parser = word::<Mode>())]
    pub mode: Vec<Mode>,
    /// Only scenarios with one of these tags
    #[arg(long, value_delimiter = ',')]
    pub tag: Vec<String>,
    /// No scenario with one of these tags
    #[arg(long, value_delimiter = ',', value_name = "TAG")]
    pub skip_tag: Vec<String>,
    /// Only part I of N, such as 2/3
    #[arg(long, value_name = "I/N", value_parser = shard)]
    pub shard: Option<Shard>,
}

impl Filters {
    pub fn selection(&self, repeat: Option<u32>) -> Selection {
        let Self { launch, mode, tag, skip_tag, shard } = self.clone();
        Selection { launches: launch, modes: mode, tags: tag, skip_tags: skip_tag, repeat, shard }
    }

    /// The cells that these options take of the scenarios.
    pub fn plan(&self, scenarios: &[Arc<Scenario>], repeat: Option<u32>) -> Result<Plan, BadInput> {
        let plan = plan(scenarios, &self.selection(repeat));
        // Selecting nothing at all has an exit code of its own.
        match self.check_tags(scenarios) {
            Err(error) if plan.total > 0 => return Err(error),
            Err(error) => notice(&error.to_string()),
            Ok(()) => {}
        }
        Ok(plan)
    }

    /// Refuses a tag that neither these scenarios nor the built-in ones have. Its scenarios would be missed.
    fn check_tags(&self, scenarios: &[Arc<Scenario>]) -> Result<(), BadInput> {
        let has =
            |scenarios: &[Arc<Scenario>], tag| scenarios.iter().any(|scenario| scenario.tags.contains(tag));
        for tag in self.tag.iter().filter(|tag| !has(scenarios, tag)) {
            let (_, built_in) = load(&[])?;
            if !has(&built_in, tag) {
                let tags: BTreeSet<_> =
                    scenarios.iter().chain(&built_in).flat_map(|scenario| &scenario.tags).collect();
                let help = suggest(tag, tags.into_iter().map(String::as_str));
                return Err(BadInput::new(format!("no scenario has the tag `{tag}`"), help));
            }
        }
        Ok(())
    }
}

fn shard(text: &str) -> Result<Shard, &'static str> {
    let numbers = text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
    let shard = numbers.map(|(index, count)| Shard { index, count });
    shard.filter(|shard| (1..=shard.count).contains(&shard.index)).ok_or("write I/N, with I from 1 to N")
}

/// Which changes to show.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Only {
    Looser,
    Stricter,
}

impl From<Only> for Direction {
    fn from(only: Only) -> Self {
        match only {
            Only::Looser => Self::Looser,
            Only::Stricter => Self::Stricter,
        }
    }
}

/// How cells are run.
#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Running cells")]
pub struct CellOptions {
    /// How many cells compute at once [default: twice the cores]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub jobs: Option<u16>,
    /// The time limit of a cell, which holds and delays do not use up
    #[arg(long, default_value = "60s", value_name = "TIME", value_parser = Time::parse)]
    pub timeout: Duration,
    /// How cells are kept from the machine [default: the first of these that works]
    #[arg(long, value_parser = word::<Isolation>())]
    pub isolation: Option<Isolation>,
}

/// How cells are run, and which differences of theirs are excused.
#[derive(clap::Args, Clone)]
pub struct Running {
    #[command(flatten)]
    pub cells: CellOptions,
    /// Your own list of known differences
    #[arg(long, value_name = "FILE")]
    pub known: Vec<PathBuf>,
}

/// The claims, and the scenarios that the names and paths select.
pub fn load(selectors: &[String]) -> Result<(Claims, Vec<Arc<Scenario>>), BadInput> {
    let claims = Claims::built_in()?;
    suite::load(selectors, &claims, &Claude).map(|scenarios| (claims, scenarios))
}

/// Every cell of the built-in suite.
pub fn built_in_cells() -> Result<Vec<Cell>, BadInput> {
    Ok(plan(&load(&[])?.1, &Selection::default()).cells)
}

/// Says that the filters left no cell, and gives the exit code for that.
pub fn nothing_selected() -> Exit {
    notice(
        "No cell was selected. `permatrix list` shows the scenarios, with their tags. A scenario runs in sdk only if it has `launch = \"sdk\"`.",
    );
    Exit::NothingRan
}

/// Reads `--since`.
pub fn since(text: &str) -> Result<SystemTime, &'static str> {
    let now = SystemTime::now();
    let ago = |time| now.checked_sub(time).unwrap_or(SystemTime::UNIX_EPOCH);
    let time = humantime::parse_duration(text)
        .map(ago)
        .or_else(|_| humantime::parse_rfc3339_weak(text))
        .or_else(|_| humantime::parse_rfc3339(&format!("{text}T00:00:00Z")))
        .map_err(|_| "write a time such as 90m or 7d, a date such as 2026-03-01, or 2026-03-01T08:00:00Z")?;
    if time > now { Err("that is in the future; times are in UTC") } else { Ok(time) }
}
