//! `permatrix report`.

use std::path::PathBuf;

use permatrix_engine::out::Out;
use permatrix_reports::Detail;

use crate::{
    exit::{Exit, FailOn, Gist},
    output::Format,
    results_files::ResultsFiles,
    signals::Signals,
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  permatrix report permatrix-out --format html > report.html
  permatrix report shards/ --out merged --format markdown
  permatrix report linux.json macos.json --fail-on known,skipped")]
pub struct Args {
    /// Results files, or folders that hold them at any depth
    #[arg(required = true, value_name = "RESULTS")]
    results: Vec<PathBuf>,
    /// Exit with 1 for these too
    #[arg(long, value_delimiter = ',', value_name = "WHAT")]
    fail_on: Vec<FailOn>,
    /// Also save the merged results.json in this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// What goes to standard output
    #[arg(long, default_value = "text")]
    format: Format,
}

pub async fn main(args: Args, signals: &Signals) -> anyhow::Result<Exit> {
    let files = ResultsFiles::find(&args.results)?;
    args.out.iter().try_for_each(|folder| files.keep_from(folder))?;
    let results = files.merged(if args.out.is_some() { Detail::Spooled } else { args.format.detail() })?;
    if let Some(folder) = &args.out {
        let out = Out::claim(folder, &signals.defer()).await?;
        out.write_results(&results)?;
    }
    args.format.print(&results)?;
    Ok(Gist::of(&results, &args.fail_on).into())
}
