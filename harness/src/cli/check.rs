//! `permatrix check`.

use std::{path::PathBuf, time::Duration};

use indicatif::ProgressBar;
use permatrix_reports::{
    escape,
    words::{Isolation, Launch, Mode, Vocabulary},
};

use super::{
    exit::Exit,
    options::{Running, word},
    output::{PlainFormat, print},
    runner::Runner,
    signals::Signals,
};
use crate::{
    check::{self, Request, case_file, compare::Comparison, report::Report, text},
    claude::{
        agent::Choice,
        user_config::{Configuration, Folders},
    },
    engine::out::Out,
    input::BadInput,
    notice::notice,
};

#[derive(clap::Args)]
#[command(mut_arg("known", |known| known.hide(true)), after_help = "Examples:
  permatrix check
  permatrix check --command 'git push --force'
  permatrix check ./app --agent 2.1.238 --against latest")]
pub struct Args {
    /// The project's folder
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Only show what becomes of this command, in each mode and launch
    #[arg(long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    command: Vec<String>,
    /// Your own calls, with what you expect [default: .claude/permatrix.toml, if it is there]
    #[arg(long, value_name = "FILE", conflicts_with = "command")]
    cases: Option<PathBuf>,
    /// `latest`, a version, or a path [default: the claude on PATH]
    #[arg(long)]
    agent: Option<Choice>,
    /// Check with this agent too, and show only what changes
    #[arg(long, value_name = "AGENT")]
    against: Option<Choice>,
    /// Take managed settings from this folder [default: the machine's]
    #[arg(long, value_name = "DIR")]
    managed: Option<PathBuf>,
    /// Only these launches. Rules and hooks are always tried in host
    #[arg(long, value_delimiter = ',', value_parser = word::<Launch>())]
    launch: Vec<Launch>,
    /// Only these permission modes, for commands and cases
    #[arg(long, value_delimiter = ',', value_parser = word::<Mode>())]
    mode: Vec<Mode>,
    /// Keep each session's evidence in this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// What goes to standard output
    #[arg(long, default_value = "text")]
    format: PlainFormat,
    #[command(flatten)]
    running: Running,
}

pub async fn main(args: Args, signals: &Signals) -> anyhow::Result<Exit> {
    let configuration = Configuration::read(Folders::of(&args.dir, args.managed.as_deref())?)?;
    let request = args.request(&configuration)?;
    if configuration.files.is_empty() && request.commands.is_empty() && request.cases.is_empty() {
        notice("There are no settings to check: not in the project, the home or the managed folder.");
        return Ok(Exit::NothingRan);
    }
    let runner =
        Runner::new(&args.running, !configuration.may_run_programs() && request.is_plain(), signals).await?;
    if args.managed.is_some() && runner.machine.isolation == Isolation::Process && configuration.is_managed()
    {
        let help = "leave out --managed, or use namespaces";
        return Err(BadInput::new(
            "without namespaces, a cell sees only the machine's own managed settings",
            help,
        )
        .into());
    }
    let out = match &args.out {
        Some(folder) => Some(Out::claim(folder, &runner.machine.stop).await?),
        None => None,
    };
    let check_with = async |agent: &Choice| -> anyhow::Result<Report> {
        let engine = runner.engine(agent, None).await?;
        let spinner =
            ProgressBar::new_spinner().with_message(format!("checking with {}", engine.agent.record.version));
        spinner.enable_steady_tick(Duration::from_millis(200));
        let report = check::check(&engine, &configuration, &request, out.as_ref()).await;
        spinner.finish_and_clear();
        report
    };
    let report = check_with(&args.agent.unwrap_or_default()).await?;
    let json = args.format == PlainFormat::Json;
    let (found, answered) = if let Some(other) = &args.against {
        let both = Comparison::of(report, check_with(other).await?);
        print(&if json { escape::json(&both) } else { text::comparison(&both) })?;
        (!both.changes.is_empty(), both.before.unanswered.is_empty() && both.after.unanswered.is_empty())
    } else {
        print(&if json { escape::json(&report) } else { text::report(&report) })?;
        (!report.findings.is_empty(), report.unanswered.is_empty())
    };
    Ok(match (found, answered) {
        (true, _) => Exit::Failed,
        (false, false) => Exit::NoAnswer,
        (false, true) => Exit::Ok,
    })
}

impl Args {
    fn request(&self, configuration: &Configuration) -> Result<Request, BadInput> {
        if self.mode.contains(&Mode::Unset) {
            return Err(BadInput::new("`check` always passes a mode", "name one, such as --mode default"));
        }
        let usual =
            Some(configuration.folders.cases()).filter(|path| path.exists() && self.command.is_empty());
        let mut rerun = vec!["permatrix".into(), "check".into(), self.dir.display().to_string()];
        rerun.extend(
            self.managed.iter().flat_map(|folder| ["--managed".into(), folder.display().to_string()]),
        );
        rerun.extend(self.running.isolation.iter().flat_map(|it| ["--isolation".into(), it.to_string()]));
        Ok(Request {
            cases: self
                .cases
                .clone()
                .or(usual)
                .map(|path| case_file::read(&path, configuration))
                .transpose()?
                .unwrap_or_default(),
            commands: self.command.clone(),
            modes: or_all(&self.mode).filter(|&mode| mode != Mode::Unset).collect(),
            launches: or_all(&self.launch).collect(),
            rerun,
        })
    }
}

/// The chosen words in their usual order, or all of them.
fn or_all<T: Vocabulary + PartialEq>(chosen: &[T]) -> impl Iterator<Item = T> {
    T::ALL.iter().copied().filter(|word| chosen.is_empty() || chosen.contains(word))
}
