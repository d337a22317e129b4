//! `check`: whether a user's own guards do what they were written for.
//!
//! `config` reads a set-up, and `staging` puts it in cells. `survey` asks the agent what it loaded. Each part of
//! `guards` then chooses calls, which the `tester` hands to the engine, and explains the answers in the `report`.

pub mod accepted;
mod batches;
mod calls;
pub mod case_file;
mod cause;
pub mod compare;
pub mod config;
mod guards;
mod loaded;
pub mod output;
mod problem;
pub mod report;
mod request;
mod sessions;
pub mod staging;
mod survey;
mod tester;
mod trial;

use permatrix_engine::{Engine, out::Out};

use crate::{
    guards::{
        bypasses, cases, files, hooks,
        policy::{self, locks},
        rules, sandbox,
    },
    report::Report,
    sessions::Sessions,
    staging::Staged,
    survey::{Survey, Surveyed},
    tester::Tester,
};

pub use crate::request::Request;

/// With `out` comes the name of the folder in it for this project's evidence.
pub async fn check(
    engine: &Engine,
    configuration: &Staged,
    request: &Request,
    out: Option<(&Out, String)>,
) -> anyhow::Result<Report> {
    let commands: Vec<_> = request.commands.iter().map(|command| command.as_str().into()).collect();
    let secrets = configuration.secrets(request.cases.iter().map(|case| &case.call.input).chain(&commands));
    let sessions = Sessions::new(&secrets, out);
    let report = fill(Tester::new(engine, configuration, &sessions), request).await;
    let mut report = report.map_err(|error| anyhow::anyhow!(secrets.hide(&format!("{error:#}"))))?;
    report.sessions = sessions.sorted();
    Ok(report)
}

async fn fill(tester: Tester<'_>, request: &Request) -> anyhow::Result<Report> {
    let mut report = Report::new(tester.engine, tester.configuration, request);
    let survey = match Survey::take(&tester, request).await? {
        Surveyed::Starts(survey) => *survey,
        Surveyed::DoesNotStart(refusal) => return Ok(Report { findings: vec![*refusal], ..report }),
    };
    let configuration = &tester.configuration.with_plugins(&survey.loaded.plugins())?;
    let (tester, survey) = (&Tester { configuration, ..tester }, &survey);
    report.start_mode = Some(survey.start_mode);
    files::describe(tester, survey, &mut report).await?;
    if !request.commands.is_empty() {
        report.commands = cases::tabulate(tester, survey, request).await?;
        report.untried.clear();
    } else {
        let (terminal_mode, rules, hooks, locks, limits, cases) = tokio::try_join!(
            survey.terminal_mode(tester),
            rules::check(tester, survey, request),
            hooks::check(tester, survey, request),
            locks::check(tester, survey),
            sandbox::check(tester, survey),
            cases::check(tester, survey, request),
        )?;
        let (spellings, defeats) = tokio::try_join!(
            bypasses::search(tester, survey, request, &rules, &hooks.guards, &limits.guards),
            policy::attack(tester, survey, &rules, &hooks.guards),
        )?;
        report.terminal_start_mode = terminal_mode;
        rules::report(rules, tester, &mut report);
        (report.hooks, report.locks, report.limits, report.cases) =
            (hooks.guards, locks.guards, limits.guards, cases.guards);
        report.bypasses = spellings.guards.into_iter().chain(defeats.guards).collect();
        for notes in [hooks.notes, locks.notes, limits.notes, cases.notes, spellings.notes, defeats.notes] {
            report.findings.extend(notes.findings);
            report.untried.extend(notes.untried);
            report.unanswered.extend(notes.unanswered);
        }
    }
    report.note_unanswered();
    Ok(report)
}
