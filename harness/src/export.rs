//! `permatrix export`.

use std::path::PathBuf;

use anyhow::Context;
use permatrix_claude::agent::Choice;
use permatrix_engine::out::replace;
use permatrix_explore::report::PRIVATE_CHANNEL;
use permatrix_reports::{escape, export, words::Direction};
use permatrix_scenario::{
    format::{Scenario, description},
    input::BadInput,
    notice::notice,
};

use crate::{
    exit::{Exit, Gist},
    options::{self, DEFAULT_OUT, Filters, Running},
    output::print,
    recorder::Recorder,
    runner::Runner,
    signals::Signals,
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  permatrix export ./my-bug.toml --agent latest > report.md
  permatrix export permission-request/allow-runs --agent 2.1.238 --launch print,host")]
pub struct Args {
    /// One built-in scenario by name, or a file
    #[arg(value_name = "NAME|PATH")]
    scenario: String,
    /// `latest`, a version, a path, or `fake[:FAULT]` [default: the claude on PATH]
    #[arg(long)]
    agent: Option<Choice>,
    /// Run each cell N times, and say in how many each thing was seen
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    repeat: Option<u32>,
    /// Where results.json and each cell's evidence go, and the rest of a report that is too long for a tracker
    #[arg(long, default_value = DEFAULT_OUT, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    running: Running,
}

pub async fn main(args: Args, signals: &Signals) -> anyhow::Result<Exit> {
    let (claims, scenarios) = options::load(std::slice::from_ref(&args.scenario))?;
    let [scenario] = scenarios.as_slice() else {
        let cause =
            format!("`{}` names {} scenarios, and a bug report is about one", args.scenario, scenarios.len());
        let example = scenarios.first().map_or("./my-bug.toml".into(), |scenario| scenario.selector());
        return Err(BadInput::new(cause, format!("name one in full, such as `{example}`")).into());
    };
    let plan = args.filters.plan(&scenarios, args.repeat)?;
    if plan.cells.is_empty() {
        notice("No cell of this scenario was selected.");
        return Ok(Exit::NothingRan);
    }
    let runner = Runner::new(&args.running, scenario.path.is_none(), signals).await?;
    let out = runner.claim(&args.out, &plan).await?;
    let archive_path = out.make_room_for(export::ARCHIVE)?;
    let recorder = Recorder::new(&runner, &args.agent.unwrap_or_default(), out).await?;
    let results = recorder.run(&plan, &claims).await?;
    let run = results.runs.first().context("the run left no record")?;
    let setup = setup(scenario);
    let export::Export { report, archive } = export::render(run, &scenario.name, &setup);
    if let Some(archive) = archive {
        replace(&archive_path, |file| archive.write(file))?;
        notice(&format!(
            "The whole report is too long for a tracker. Attach {}, which has the rest.",
            escape::line(&archive_path.display().to_string())
        ));
    }
    print(&report)?;
    // A reason can quote the agent, so it is for the user and not for the report.
    for (cell, reason) in run.cells.iter().filter_map(|cell| Some((cell, cell.reason.as_ref()?))) {
        notice(&escape::line(&format!("{}/{}: {}: {reason}", cell.mode, cell.launch, cell.verdict)));
    }
    if run.cells.iter().any(|cell| cell.direction == Some(Direction::Looser)) {
        notice(PRIVATE_CHANNEL);
    }
    Ok(Gist::of(&results, &[]).into())
}

/// As the scenario wrote it: placeholders stay, so no path of this machine gets in.
fn setup(scenario: &Scenario) -> export::Setup {
    let scopes = scenario.setup.agent.settings.iter();
    export::Setup {
        source: scenario.text.clone(),
        settings: scopes
            .map(|(scope, settings)| (scope.to_string(), description::settings(settings)))
            .collect(),
        hooks: scenario.setup.probes.iter().map(description::probe).collect(),
        files: scenario
            .attachments
            .iter()
            .map(|(path, file)| export::File {
                path: path.clone(),
                bytes: file.bytes.clone(),
                executable: file.executable,
            })
            .collect(),
    }
}
