//! `permatrix explain`.

use std::path::PathBuf;

use permatrix_engine::out;
use permatrix_reports::{Detail, escape, text};
use permatrix_scenario::input::{BadInput, suggest};

use crate::{
    exit::Exit,
    options::DEFAULT_OUT,
    output::{PlainFormat, print},
};

#[derive(clap::Args)]
#[command(after_help = "Example:
  permatrix explain rules/deny-beats-allow@default/pty")]
pub struct Args {
    /// The cell's id, `name@mode/launch`, or a scenario's name for all its cells
    cell: String,
    /// The folder that the run wrote
    #[arg(long, default_value = DEFAULT_OUT, value_name = "DIR")]
    out: PathBuf,
    /// What goes to standard output
    #[arg(long, default_value = "text")]
    format: PlainFormat,
}

pub fn main(args: Args) -> anyhow::Result<Exit> {
    let path = out::results_in(&args.out);
    if !path.exists() {
        return Err(BadInput::in_file(
            &path,
            "there are no results",
            "use `permatrix run` first, or pass its --out",
        )
        .into());
    }
    let results = super::results_files::read(&path, Detail::Whole)?;
    let all = || results.runs.iter().flat_map(|run| run.cells.iter().map(move |cell| (run, cell)));
    let found: Vec<_> =
        all().filter(|(_, cell)| cell.id == args.cell || cell.scenario == args.cell).collect();
    let Some((_, first)) = found.first() else {
        let help = suggest(&args.cell, all().map(|(_, cell)| cell.id.as_str()));
        return Err(
            BadInput::in_file(&path, format!("the last run has no cell `{}`", args.cell), help).into()
        );
    };
    print(&match args.format {
        PlainFormat::Json => escape::json(&found.iter().map(|(_, cell)| cell).collect::<Vec<_>>()),
        PlainFormat::Text => {
            let explanations: Vec<_> = found.iter().map(|(run, cell)| text::explain(run, cell)).collect();
            let evidence = out::evidence_in(&args.out, &first.scenario);
            format!(
                "{}\nEvidence: {}",
                explanations.join("\n"),
                escape::line(&evidence.display().to_string())
            )
        }
    })?;
    Ok(Exit::Ok)
}
