//! The arguments of `check`, and the projects and requests that they describe.

use std::{
    ops::Range,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use permatrix_check::{
    Request,
    accepted::{self, Accepted},
    case_file::{self, Case},
    config::{Configuration, Folders, Location, find, flags::AgentFlags},
    output::{FailOn, Format},
    replay::past,
    staging::{self, Staged},
};
use permatrix_claude::agent::Choice;
use permatrix_reports::words::{Isolation, Launch, Mode, Vocabulary};
use permatrix_scenario::{
    input::{BadInput, Source},
    notice::notice,
};

use crate::options::{CellOptions, Only, since, word};

/// What `--replay` goes back without `--since`.
const REPLAYED: Duration = Duration::from_secs(30 * 24 * 60 * 60);

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("replaying").multiple(true), after_help = "Examples:
  permatrix check
  permatrix check . ./app --fail-on untried --accepted check-accepted.toml
  permatrix check --command 'git push --force'
  permatrix check --replay --since 7d
  permatrix check --fix
  permatrix check --launch sdk -- --allowedTools 'Bash(npm test)'
  permatrix check ./app --agent 2.1.238 --against latest")]
pub struct Args {
    /// The folders in which the agent is started
    #[arg(default_value = ".", value_name = "DIR")]
    dirs: Vec<PathBuf>,
    /// Only show what becomes of this command, why, and which rule would let it run
    #[arg(long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    #[arg(conflicts_with_all = ["cases", "fail_on", "accepted", "write_accepted", "replay", "transcripts", "fix", "diff"])]
    pub command: Vec<String>,
    /// Also decide the calls in this project's transcripts, and say what prompts most. Nothing runs
    #[arg(long, group = "replaying")]
    replay: bool,
    /// Replay the transcripts in this file or folder [default: the project's own]
    #[arg(long, value_name = "PATH", group = "replaying")]
    transcripts: Vec<PathBuf>,
    /// Replay the calls of this last stretch of time (1h, 7d), or from this date or time in UTC [default: 30d]
    #[arg(long, value_name = "WHEN", value_parser = since, requires = "replaying")]
    since: Option<SystemTime>,
    /// Apply the tried fixes of findings, and remove the allow rules that do nothing
    #[arg(long, conflicts_with_all = ["diff", "against"])]
    pub fix: bool,
    /// Print what --fix would change, as a patch
    #[arg(long, conflicts_with = "against")]
    pub diff: bool,
    /// Your own calls, with what you expect [default: .claude/permatrix.toml, if it is there]
    #[arg(long, value_name = "FILE")]
    cases: Option<PathBuf>,
    /// `latest`, a version, or a path [default: the claude on PATH]
    #[arg(long)]
    pub agent: Option<Choice>,
    /// Give the verdict on an upgrade: what changes for this set-up with that agent. --agent is the baseline, and this is the candidate
    #[arg(long, value_name = "AGENT")]
    pub against: Option<Choice>,
    /// With --against, leave out the changes that go the other way
    #[arg(long, value_name = "WHAT", requires = "against")]
    pub only: Option<Only>,
    /// Take managed settings from this folder [default: the machine's]
    #[arg(long, value_name = "DIR")]
    managed: Option<PathBuf>,
    /// Let hooks read this file or folder too
    #[arg(long, value_name = "PATH")]
    show: Vec<PathBuf>,
    /// Exit with 1 on these too
    #[arg(long, value_delimiter = ',', value_name = "WHAT")]
    pub fail_on: Vec<FailOn>,
    /// Show what this file lists without failing on it [default: .claude/permatrix-accepted.toml, if it is there]
    #[arg(long, value_name = "FILE")]
    accepted: Option<PathBuf>,
    /// Save the findings, untried guards and bypasses for --accepted
    #[arg(long, value_name = "FILE")]
    pub write_accepted: Option<PathBuf>,
    /// Only these launches. Every guard is tried in sdk if you name it, and else in host [default: all but sdk]
    #[arg(long, value_delimiter = ',', value_parser = word::<Launch>())]
    launch: Vec<Launch>,
    /// Only these permission modes, for commands and cases
    #[arg(long, value_delimiter = ',', value_parser = word::<Mode>())]
    mode: Vec<Mode>,
    /// Keep the reports and each session's evidence in this folder
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// What goes to standard output
    #[arg(long, default_value = "text")]
    pub format: Format,
    /// List every rule and hook in the text, and what was tried. With --replay, let every report quote calls
    #[arg(long, short)]
    pub verbose: bool,
    /// The flags with which you start the agent, such as --allowedTools
    #[arg(last = true, value_name = "AGENT-FLAGS")]
    agent_flags: Vec<String>,
    #[command(flatten)]
    pub cells: CellOptions,
}

/// One of the folders, before the isolation is known.
pub struct Project<'a> {
    dir: &'a Path,
    pub configuration: Configuration,
    pub cases: Option<Source>,
}

pub struct AcceptedFile {
    pub accepted: Accepted,
    /// Its name, where it is a project's own and was not named.
    pub own_name: Option<String>,
    /// The projects that it speaks for.
    pub projects: Range<usize>,
}

impl Args {
    pub fn replays(&self) -> bool {
        self.replay || !self.transcripts.is_empty()
    }

    pub fn projects(&self) -> Result<Vec<Project<'_>>, BadInput> {
        if (self.fix || self.diff) && self.dirs.len() > 1 {
            return Err(BadInput::new(
                "--fix and --diff take one folder, since folders can share a file",
                "run it once for each",
            ));
        }
        if self.mode.contains(&Mode::Unset) {
            return Err(BadInput::new("`check` always passes a mode", "name one, such as --mode default"));
        }
        let project = |dir| {
            let named = self.transcripts.iter().flat_map(|path| past::transcripts(path)).flatten();
            let transcripts = named.flat_map(std::fs::canonicalize).collect();
            let folders = Folders { transcripts, ..Folders::of(dir, self.managed.as_deref(), &self.show)? };
            if self.managed.is_some() {
                find::require_policy(&folders)?;
            }
            let cases = match &self.cases {
                None if self.command.is_empty() => folders.own_file(".claude/permatrix.toml", "--cases")?,
                named => named.clone(),
            };
            let cases = cases.as_deref().map(Source::read).transpose()?;
            let is_empty = cases.as_ref().map(case_file::is_empty).transpose()?;
            let cases = cases.filter(|_| is_empty == Some(false));
            let project = Project {
                dir,
                configuration: find::read(folders, AgentFlags::parse(&self.agent_flags)?)?,
                cases,
            };
            if self.dirs.len() > 1 && project.configuration.files.is_empty() {
                notice(&format!("There are no settings for {}.", dir.display()));
            }
            Ok(project)
        };
        self.dirs.iter().map(|dir: &PathBuf| project(dir)).collect()
    }

    pub fn accepted(&self, projects: &[Project]) -> Result<Vec<AcceptedFile>, BadInput> {
        if let Some(path) = &self.accepted {
            return Ok(vec![AcceptedFile {
                accepted: read_accepted(path, projects)?,
                own_name: None,
                projects: 0..projects.len(),
            }]);
        }
        let mut files = Vec::new();
        for (at, project) in projects.iter().enumerate().filter(|_| self.command.is_empty()) {
            if let Some(path) = project.configuration.folders.own_file(accepted::OWN_FILE, "--accepted")? {
                let (accepted, own_name) =
                    (read_accepted(&path, &projects[at..=at])?, Location::at("", &path, None).path);
                files.push(AcceptedFile { accepted, own_name, projects: at..at + 1 });
            }
        }
        Ok(files)
    }

    pub fn prepare(&self, project: Project, isolation: Isolation) -> Result<(Staged, Request), BadInput> {
        if self.managed.is_some()
            && !permatrix_isolation::has_private_folder(isolation)
            && project.configuration.is_managed()
        {
            let help =
                "leave out --managed, or use Linux with namespaces or confinement, as in the container";
            return Err(BadInput::new(
                "under this isolation, a cell sees only the machine's own managed settings",
                help,
            ));
        }
        if self.replays() && isolation == Isolation::Process {
            let cause = "--replay needs cells that are kept from the machine, since past writes and your hooks act for real in them";
            return Err(BadInput::new(
                cause,
                "leave out --isolation process; `permatrix doctor` says what this machine has",
            ));
        }
        let configuration = staging::stage(project.configuration, isolation)?;
        let mut rerun = vec!["permatrix".into(), "check".into(), project.dir.display().to_string()];
        let paths = self
            .managed
            .iter()
            .map(|path| ("--managed", path))
            .chain(self.show.iter().map(|path| ("--show", path)));
        rerun.extend(paths.flat_map(|(flag, path)| [flag.into(), path.display().to_string()]));
        rerun.extend(
            self.cells.isolation.iter().flat_map(|isolation| ["--isolation".into(), isolation.to_string()]),
        );
        let name =
            Location::at("", &configuration.folders.project, None).path.filter(|name| !name.is_empty());
        let cases = project.cases.as_ref().map(|source| case_file::read(source, &configuration));
        let cases = cases.transpose()?.unwrap_or_default();
        let named_by_cases = cases.iter().flat_map(|case| case.launches.iter().flatten());
        let usual = Vec::from_iter(Launch::DEFAULT.iter().chain(named_by_cases).copied());
        let host = if self.launch.contains(&Launch::Sdk) { Launch::Sdk } else { Launch::Host };
        if host == Launch::Sdk {
            rerun.extend(["--launch".into(), host.to_string()]);
        }
        let request = Request {
            project: name.unwrap_or(".".into()),
            cases,
            commands: self.command.clone(),
            past: (self.replays())
                .then(|| {
                    past::read(
                        &configuration,
                        &self.transcripts,
                        self.since.unwrap_or(SystemTime::now() - REPLAYED),
                    )
                })
                .transpose()?,
            shows_past_calls: self.verbose,
            modes: or_all(&self.mode).filter(|&mode| mode != Mode::Unset).collect(),
            launches: or_all(if self.launch.is_empty() { &usual } else { &self.launch }).collect(),
            host,
            is_narrowed: !self.mode.is_empty() || !self.launch.is_empty(),
            is_compared: self.against.is_some(),
            rerun,
            agent_flags: self.agent_flags.clone(),
        };
        let is_chosen = |case: &Case| {
            request
                .modes
                .iter()
                .any(|&mode| request.launches.iter().any(|&launch| case.applies(mode, launch, mode)))
        };
        match project.cases.filter(|_| !request.cases.is_empty() && !request.cases.iter().any(is_chosen)) {
            Some(source) => Err(BadInput::in_file(
                Path::new(&source.name),
                "--mode and --launch leave none of these cases",
                "widen them",
            )),
            None => Ok((configuration, request)),
        }
    }
}

pub fn read_accepted(path: &Path, projects: &[Project]) -> Result<Accepted, BadInput> {
    let mut accepted = Accepted::read(path)?;
    projects.iter().for_each(|project| accepted.respell(&project.configuration));
    Ok(accepted)
}

/// The chosen words in their usual order, or all of them.
fn or_all<T: Vocabulary + PartialEq>(chosen: &[T]) -> impl Iterator<Item = T> {
    T::ALL.iter().copied().filter(|word| chosen.is_empty() || chosen.contains(word))
}
