//! `permatrix check`.

use std::{
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use indicatif::{ProgressBar, ProgressStyle};
use permatrix_check as check;
use permatrix_check::{
    Checked, Request,
    accepted::{self, Accepted},
    case_file::{self, Case},
    compare::{self, Releases},
    config::{Configuration, Folders, Location, find, flags::AgentFlags},
    fix,
    output::{CheckAnswer, FailOn, Format, RenderOptions, fix_notice},
    replay::past,
    report::Report,
    staging::{self, Staged, overrides},
};
use permatrix_claude::agent::Choice;
use permatrix_engine::{
    Engine,
    out::{Out, replace},
};
use permatrix_reports::{
    listing::Weight,
    words::{Isolation, Launch, Mode, Vocabulary},
};
use permatrix_scenario::{
    input::{BadInput, Source},
    notice::notice,
};
use semver::Version;

use crate::{
    exit::{Exit, Gist},
    options::{CellOptions, Only, Running, since, word},
    output::{print, print_exactly},
    releases::{Newest, between},
    runner::Runner,
    signals::Signals,
};

/// What `--out` gets beside the evidence.
const SAVED: [(&str, Format); 4] = [
    ("check.json", Format::Json),
    ("check.sarif", Format::Sarif),
    ("check.xml", Format::Junit),
    ("check.html", Format::Html),
];

/// What `--replay` goes back without `--since`.
const REPLAYED: Duration = Duration::from_secs(30 * 24 * 60 * 60);

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("replaying").multiple(true), after_help = "Examples:
  permatrix check
  permatrix check . ./app --fail-on untried --accepted check-accepted.toml
  permatrix check --command 'git push --force'
  permatrix check --replay --since 7d
  permatrix check --fix
  permatrix check -- --allowedTools 'Bash(npm test)'
  permatrix check ./app --agent 2.1.238 --against latest")]
pub struct Args {
    /// The folders in which the agent is started
    #[arg(default_value = ".", value_name = "DIR")]
    dirs: Vec<PathBuf>,
    /// Only show what becomes of this command, why, and which rule would let it run
    #[arg(long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    #[arg(conflicts_with_all = ["cases", "fail_on", "accepted", "write_accepted", "replay", "transcripts", "fix", "diff"])]
    command: Vec<String>,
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
    fix: bool,
    /// Print what --fix would change, as a patch
    #[arg(long, conflicts_with = "against")]
    diff: bool,
    /// Your own calls, with what you expect [default: .claude/permatrix.toml, if it is there]
    #[arg(long, value_name = "FILE")]
    cases: Option<PathBuf>,
    /// `latest`, a version, or a path [default: the claude on PATH]
    #[arg(long)]
    agent: Option<Choice>,
    /// Give the verdict on an upgrade: what changes for this set-up with that agent. --agent is the baseline, and this is the candidate
    #[arg(long, value_name = "AGENT")]
    against: Option<Choice>,
    /// With --against, leave out the changes that go the other way
    #[arg(long, value_name = "WHAT", requires = "against")]
    only: Option<Only>,
    /// Take managed settings from this folder [default: the machine's]
    #[arg(long, value_name = "DIR")]
    managed: Option<PathBuf>,
    /// Let hooks read this file or folder too
    #[arg(long, value_name = "PATH")]
    show: Vec<PathBuf>,
    /// Exit with 1 on these too
    #[arg(long, value_delimiter = ',', value_name = "WHAT")]
    fail_on: Vec<FailOn>,
    /// Show what this file lists without failing on it [default: .claude/permatrix-accepted.toml, if it is there]
    #[arg(long, value_name = "FILE")]
    accepted: Option<PathBuf>,
    /// Save the findings, untried guards and bypasses for --accepted
    #[arg(long, value_name = "FILE")]
    write_accepted: Option<PathBuf>,
    /// Only these launches. Rules and hooks are always tried in host
    #[arg(long, value_delimiter = ',', value_parser = word::<Launch>())]
    launch: Vec<Launch>,
    /// Only these permission modes, for commands and cases
    #[arg(long, value_delimiter = ',', value_parser = word::<Mode>())]
    mode: Vec<Mode>,
    /// Keep the reports and each session's evidence in this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// What goes to standard output
    #[arg(long, default_value = "text")]
    format: Format,
    /// List every rule and hook in the text, and what was tried. With --replay, let every report quote calls
    #[arg(long, short)]
    verbose: bool,
    /// The flags with which you start the agent, such as --allowedTools
    #[arg(last = true, value_name = "AGENT-FLAGS")]
    agent_flags: Vec<String>,
    #[command(flatten)]
    cells: CellOptions,
}

/// One of the folders, before the isolation is known.
struct Project<'a> {
    dir: &'a Path,
    configuration: Configuration,
    cases: Option<Source>,
}

struct AcceptedFile {
    accepted: Accepted,
    /// Its name, where it is a project's own and was not named.
    own_name: Option<String>,
    /// The projects that it speaks for.
    projects: Range<usize>,
}

pub async fn main(args: Args, signals: &Signals) -> anyhow::Result<Exit> {
    let projects = args.projects()?;
    let accepted = args.accepted(&projects)?;
    let open =
        |path: &Path| if path.exists() { read_accepted(path, &projects) } else { Ok(Accepted::empty(path)) };
    let to_rewrite = args.write_accepted.as_deref().map(open).transpose()?;
    let is_plain = |project: &Project| project.cases.is_none() && args.command.is_empty() && !args.replays();
    let is_empty = |project: &Project| project.configuration.files.is_empty() && is_plain(project);
    if projects.iter().all(is_empty) {
        notice("There are no settings to check: not in the project, the home or the managed folder.");
        return Ok(Exit::NothingRan);
    }
    let is_trusted = projects
        .iter()
        .all(|project| is_plain(project) && !overrides::may_run_programs(&project.configuration));
    let runner =
        Runner::new(&Running { cells: args.cells.clone(), known: Vec::new() }, is_trusted, signals).await?;
    let has_empty = projects.iter().any(is_empty);
    let projects = projects.into_iter().map(|project| args.prepare(project, runner.machine.isolation));
    let projects = projects.collect::<Result<Vec<_>, _>>()?;
    let out = match &args.out {
        Some(folder) => Some(Out::claim(folder, &runner.machine.stop).await?),
        None => None,
    };
    let saved =
        out.iter().flat_map(|out| SAVED.map(|(name, format)| anyhow::Ok((out.make_room_for(name)?, format))));
    let saved = saved.collect::<Result<Vec<_>, _>>()?;

    let mark = |reports: &mut [Report]| {
        for AcceptedFile { accepted, own_name, projects } in &accepted {
            accepted.mark(&mut reports[projects.clone()]);
            reports[projects.start].accepted_file = own_name.clone();
        }
    };
    let progress = Progress::new();
    let check_with = async |agent: &Choice| -> anyhow::Result<Vec<Checked>> {
        let mut all = check_all(&runner, agent, &projects, out.as_ref(), &progress.0).await?;
        let mut reports = Vec::from_iter(all.iter().map(|checked| checked.report.clone()));
        mark(&mut reports);
        all.iter_mut().zip(reports).for_each(|(checked, report)| checked.report = report);
        Ok(all)
    };
    let mut first = check_with(&args.agent.clone().unwrap_or_default()).await?;
    let answer = match (&args.against, first.pop_if(|_| args.fix || args.diff)) {
        (Some(other), _) => {
            let mut comparisons = Vec::new();
            for (pair, (_, request)) in first.into_iter().zip(check_with(other).await?).zip(&projects) {
                let ends = [&pair.0, &pair.1].map(|checked| checked.report.agent.version.clone());
                let (releases, only) = (Published { runner: &runner, ends }, args.only.map(Into::into));
                comparisons.push(compare::compare(pair, request, only, &releases, &progress.0).await?);
            }
            CheckAnswer::Comparisons(comparisons)
        }
        (None, Some(only)) => {
            progress.0.set_message("trying the changes");
            let mark = |report: &mut Report| mark(std::slice::from_mut(report));
            CheckAnswer::Reports(vec![fix::fix(only, &projects[0].1, mark, args.fix, &progress.0).await?])
        }
        (None, None) => CheckAnswer::Reports(first.into_iter().map(|checked| checked.report).collect()),
    };
    drop(progress);
    let options = RenderOptions { fail_on: &args.fail_on, is_verbose: args.verbose };
    match answer
        .reports()
        .find_map(|report| report.fix.as_ref())
        .filter(|_| args.diff && args.format == Format::Text)
    {
        Some(fix) => {
            print_exactly(&fix.patch)?;
            notice(&fix_notice(fix));
        }
        None => print(&answer.render(args.format, &options))?,
    }
    let checked = Vec::from_iter(answer.reports().map(|report| report.agent.version.clone()));
    if args.against.is_none() {
        permatrix_claude::editors::others_than(&checked).for_each(|line| notice(&line));
    }
    for (path, format) in saved {
        replace(&path, |file| writeln!(file, "{}", answer.render(format, &options)))?;
    }
    if let Some(accepted) = to_rewrite {
        accepted.write(answer.reports().cloned().collect())?;
    }
    let gravest = answer.gravest(&args.fail_on);
    Ok(Exit::from(Gist {
        is_wrong: gravest == Some(Weight::Fails),
        lacks_an_answer: matches!(gravest, Some(Weight::NoAnswer | Weight::Untried)),
        is_empty: has_empty || answer.has_nothing_to_replay(),
    }))
}

/// The releases between two versions.
struct Published<'a> {
    runner: &'a Runner,
    ends: [String; 2],
}

impl Releases for Published<'_> {
    async fn versions(&self) -> anyhow::Result<Vec<Version>> {
        between(&self.ends[0].parse()?, &Newest::Version(self.ends[1].parse()?)).await
    }

    async fn engine(&self, version: &Version) -> anyhow::Result<Arc<Engine>> {
        self.runner.engine(&Choice::Version(version.clone()), None).await
    }
}

/// A spinner, which becomes a bar once there are many calls to decide. It is gone when this is.
struct Progress(ProgressBar);

impl Progress {
    fn new() -> Self {
        let bar = |state: &indicatif::ProgressState, line: &mut dyn std::fmt::Write| {
            if let Some(calls) = state.len().filter(|&calls| calls > 0) {
                _ = write!(
                    line,
                    "[{:<30}] {}/{calls} calls",
                    "=".repeat((state.fraction() * 30.0) as usize),
                    state.pos()
                );
            }
        };
        let style = ProgressStyle::with_template("{spinner} {msg} {calls}").expect("the template is valid");
        Self(ProgressBar::new(0).with_style(style.with_key("calls", bar)))
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}

async fn check_all(
    runner: &Runner,
    agent: &Choice,
    projects: &[(Staged, Request)],
    out: Option<&Out>,
    progress: &ProgressBar,
) -> anyhow::Result<Vec<Checked>> {
    let engine = runner.engine(agent, None).await?;
    let (version, mut all) = (&engine.agent.record.version, Vec::new());
    if projects.iter().all(|(_, request)| !request.is_compared) {
        progress.suspend(|| super::history::mention_fixes(&engine.agent));
    }
    progress.set_message(format!("checking with {version}"));
    progress.enable_steady_tick(Duration::from_millis(200));
    for (number, (configuration, request)) in (1..).zip(projects) {
        let own = if projects.len() > 1 { format!("/{number}") } else { String::new() };
        let evidence = out.map(|out| (out.clone(), format!("check/{}{own}", version.replace('.', "-"))));
        all.push(check::check(&engine, configuration, request, evidence, progress).await?);
    }
    Ok(all)
}

impl Args {
    fn replays(&self) -> bool {
        self.replay || !self.transcripts.is_empty()
    }

    fn projects(&self) -> Result<Vec<Project<'_>>, BadInput> {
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

    fn accepted(&self, projects: &[Project]) -> Result<Vec<AcceptedFile>, BadInput> {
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

    fn prepare(&self, project: Project, isolation: Isolation) -> Result<(Staged, Request), BadInput> {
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
        let request = Request {
            project: name.unwrap_or(".".into()),
            cases: project
                .cases
                .as_ref()
                .map(|source| case_file::read(source, &configuration))
                .transpose()?
                .unwrap_or_default(),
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
            launches: or_all(&self.launch).collect(),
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

fn read_accepted(path: &Path, projects: &[Project]) -> Result<Accepted, BadInput> {
    let mut accepted = Accepted::read(path)?;
    projects.iter().for_each(|project| accepted.respell(&project.configuration));
    Ok(accepted)
}

/// The chosen words in their usual order, or all of them.
fn or_all<T: Vocabulary + PartialEq>(chosen: &[T]) -> impl Iterator<Item = T> {
    T::ALL.iter().copied().filter(|word| chosen.is_empty() || chosen.contains(word))
}
