//! `permatrix check`.

mod args;
mod progress;

use std::{path::Path, sync::Arc, time::Duration};

use indicatif::ProgressBar;
use permatrix_check as check;
use permatrix_check::{
    Checked, Request,
    accepted::Accepted,
    compare::{self, Releases},
    fix,
    output::{CheckAnswer, Format, RenderOptions, fix_notice},
    report::Report,
    staging::{Staged, overrides},
};
use permatrix_claude::agent::Choice;
use permatrix_engine::{
    Engine,
    out::{Out, replace},
};
use permatrix_reports::listing::Weight;
use permatrix_scenario::notice::notice;
use semver::Version;

use self::{
    args::{AcceptedFile, Project, read_accepted},
    progress::Progress,
};
use crate::{
    exit::{Exit, Gist},
    options::Running,
    output::{print, print_exactly},
    releases::{Newest, between},
    runner::Runner,
    signals::Signals,
};

pub use self::args::Args;

/// What `--out` gets beside the evidence.
const SAVED: [(&str, Format); 4] = [
    ("check.json", Format::Json),
    ("check.sarif", Format::Sarif),
    ("check.xml", Format::Junit),
    ("check.html", Format::Html),
];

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
        for (checked, report) in all.iter_mut().zip(reports) {
            checked.report = report;
            checked.report.patch = fix::Patch::of(checked);
        }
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
        progress.suspend(|| crate::history::mention_fixes(&engine.agent));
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
