//! permatrix starts the real Claude Code against a scripted model, and compares what its permission rules and hooks do
//! with what its documentation promises.
//!
//! This crate is the command line, and the one place where errors become exit codes. `docs/dev/architecture.md` shows the rest.

mod agent;
mod audit;
mod bisect;
mod check;
mod diff;
mod doctor;
mod exit;
mod explain;
mod explore;
mod export;
mod history;
mod history_record;
mod list;
mod narrow;
mod new;
mod options;
mod output;
mod recorder;
mod releases;
mod report;
mod results_files;
mod roles;
mod run;
mod runner;
mod signals;
#[cfg(test)]
mod tests;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use permatrix_isolation as isolation;
use permatrix_reports::escape;
use permatrix_scenario::{format::schema::schema, input::BadInput, notice::notice};

use crate::{exit::Exit, output::print, signals::Signals};

/// Tests Claude Code's permission rules and hooks against the real agent, in each way that it can be started.
#[derive(Parser)]
#[command(name = "permatrix", version, after_help = "Example:\n  permatrix check --agent latest")]
enum Command {
    /// Test your own settings and hooks against the real agent
    Check(check::Args),

    /// Look through past transcripts for guards that did not hold, and for agents stuck at a prompt
    Audit(audit::Args),

    /// Generate cases that nobody wrote, and save those that differ as scenarios
    Explore(explore::Args),

    /// Show what changed in which release, from data that ships with permatrix
    History(history::Args),

    /// Show what changed between two agents, or two results files
    Diff(diff::Args),

    /// Find the release that changed a scenario's behaviour
    Bisect(bisect::Args),

    /// Run scenarios, and compare what happens with what is expected
    Run(run::Args),

    /// Show the scenarios, or how they cover the documented claims and the changelog
    List(list::Args),

    /// Write a commented scenario from a settings file and a command
    New(new::Args),

    /// Show one cell's timeline, from the last run
    Explain(explain::Args),

    /// Merge the results of shards, platforms and versions, and show them in any format
    Report(report::Args),

    /// Run one scenario, and write a bug report that is ready to file
    Export(export::Args),

    /// Download, list and remove versions of the agent
    #[command(subcommand)]
    Agent(agent::Command),

    /// Try what a run needs on this machine, and say how to fix what is missing
    Doctor(doctor::Args),

    /// Print the JSON Schema of scenario files, for editors
    #[command(after_help = "Example:\n  permatrix schema > scenario.schema.json")]
    Schema,

    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(permatrix completions bash)")]
    Completions { shell: clap_complete::Shell },
}

/// The command with which each group of `--help` starts, and the group's heading.
const HEADINGS: [(&str, &str); 4] = [
    ("check", "Test your guards"),
    ("history", "Upgrade the agent"),
    ("run", "Run scenarios, and reproduce a bug"),
    ("agent", "Set up"),
];

impl Command {
    /// clap can group options under headings, but not commands, so the list is written here.
    fn with_grouped_help() -> clap::Command {
        let command = Self::command();
        let (header, literal) = (*command.get_styles().get_header(), *command.get_styles().get_literal());
        let mut list = String::new();
        for subcommand in command.get_subcommands() {
            let (name, about) = (subcommand.get_name(), subcommand.get_about().cloned().unwrap_or_default());
            if let Some((_, heading)) = HEADINGS.iter().find(|(first, _)| *first == name) {
                list += &format!("\n{header}{heading}:{header:#}\n");
            }
            list += &format!("  {literal}{name:<13}{literal:#}{about}\n");
        }
        command.help_template(format!(
            "{{about}}\n\n{{usage-heading}} {{usage}}\n{list}\n{header}Options:{header:#}\n{{options}}{{after-help}}"
        ))
    }

    async fn perform(self, signals: &Signals) -> anyhow::Result<Exit> {
        match self {
            Self::Run(args) => run::main(args, signals).await,
            Self::List(args) => list::main(args),
            Self::New(args) => new::main(args),
            Self::Explain(args) => explain::main(args),
            Self::Report(args) => report::main(args, signals).await,
            Self::Diff(args) => diff::main(args, signals).await,
            Self::Bisect(args) => bisect::main(args, signals).await,
            Self::History(args) => history::main(args, signals).await,
            Self::Export(args) => export::main(args, signals).await,
            Self::Check(args) => check::main(args, signals).await,
            Self::Explore(args) => explore::main(args, signals).await,
            Self::Audit(args) => audit::main(args),
            Self::Agent(command) => agent::main(command, signals).await,
            Self::Doctor(args) => doctor::main(args, signals).await,
            Self::Schema => Ok(print(&escape::json(&schema())).map(|()| Exit::Ok)?),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "permatrix", &mut script);
                Ok(print(&String::from_utf8_lossy(&script)).map(|()| Exit::Ok)?)
            }
        }
    }
}

fn main() -> ExitCode {
    roles::dispatch().unwrap_or_else(command_line)
}

fn command_line() -> ExitCode {
    let matches = Command::with_grouped_help().get_matches();
    let command = Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    ExitCode::from(perform(command).unwrap_or_else(|error| complain(&error)) as u8)
}

fn perform(command: Command) -> anyhow::Result<Exit> {
    let signals = Signals::listen()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let exit = runtime.block_on(command.perform(&signals)).unwrap_or_else(|error| complain(&error));
    runtime.shutdown_background();
    Ok(signals.received().unwrap_or(exit))
}

fn complain(error: &anyhow::Error) -> Exit {
    let text = format!("{error:#}");
    if let Some(advised) = isolation::with_open_files_help(&text) {
        notice(&format!("error: {advised}"));
        return Exit::NoAnswer;
    }
    notice(&format!("error: {text}"));
    if error.is::<BadInput>() { Exit::BadInput } else { Exit::NoAnswer }
}
