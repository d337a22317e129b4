//! `permatrix audit`.

use std::{
    path::PathBuf,
    time::{Duration, SystemTime},
};

use permatrix_audit as audit;
use permatrix_audit::{options::AuditOptions, text};
use permatrix_reports::escape;

use crate::{
    exit::{Exit, Gist},
    options::since,
    output::{PlainFormat, print},
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  permatrix audit
  permatrix audit --since 1h --waiting 15m --quiet
  permatrix audit ./session.jsonl --format json")]
pub struct Args {
    /// Transcripts, status files, or folders above them [default: $CLAUDE_CONFIG_DIR, or ~/.claude]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Only calls that ended in this last stretch of time (1h, 7d), or from this date or time in UTC
    #[arg(long, value_name = "WHEN", value_parser = since)]
    since: Option<SystemTime>,
    /// Report a live agent that has waited at a prompt this long
    #[arg(long, default_value = "10m", value_name = "TIME", value_parser = humantime::parse_duration)]
    waiting: Duration,
    /// Report this many classifier blocks in a row, or more
    #[arg(long, default_value_t = 3, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    blocks: u32,
    /// List the newest N of each kind, and count the rest
    #[arg(long, default_value_t = 50, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
    /// Exit with 3 where the files cannot tell
    #[arg(long)]
    strict: bool,
    /// Print nothing when the exit code is 0
    #[arg(long)]
    quiet: bool,
    /// What goes to standard output
    #[arg(long, default_value = "text")]
    format: PlainFormat,
}

pub fn main(args: Args) -> anyhow::Result<Exit> {
    let Args { paths, since, waiting, blocks, limit, strict, quiet, format } = args;
    let options = AuditOptions { now: SystemTime::now(), since, waiting, blocks, limit: limit as usize };
    let report = audit::audit(&paths, &options)?;
    let exit = Exit::from(Gist {
        is_wrong: !report.findings.is_empty(),
        lacks_an_answer: !report.unreadable.is_empty() || strict && !report.undecided.is_empty(),
        is_empty: false,
    });
    if !quiet || exit != Exit::Ok {
        print(&match format {
            PlainFormat::Text => text::render(&report),
            PlainFormat::Json => escape::json(&report),
        })?;
    }
    Ok(exit)
}
