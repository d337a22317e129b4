//! `check`: whether a user's own rules and hooks do what they were written for.
//!
//! `survey` asks the agent what it loaded. `rules`, `hooks` and `cases` then choose calls, which the `tester` hands to
//! the engine, and each explains the judge's answers in its part of the `report`.

mod batches;
pub mod case_file;
mod cases;
pub mod compare;
mod hooks;
pub mod report;
mod request;
mod rules;
pub mod secrets;
mod sessions;
mod survey;
mod tester;
pub mod text;

use self::{report::Report, secrets::Secrets, sessions::Sessions, survey::Survey, tester::Tester};
use crate::{
    claude::user_config::Configuration,
    engine::{Engine, out::Out},
};

pub use self::request::Request;

pub async fn check(
    engine: &Engine,
    configuration: &Configuration,
    request: &Request,
    out: Option<&Out>,
) -> anyhow::Result<Report> {
    let secrets = Secrets::new(&configuration.variables);
    let tester =
        Tester::new(engine, configuration, Sessions::new(&secrets, out, &engine.agent.record.version));
    let report =
        fill(&tester, request).await.map_err(|error| anyhow::anyhow!(secrets.hide(&format!("{error:#}"))))?;
    secrets.scrub(&report)
}

async fn fill(tester: &Tester<'_>, request: &Request) -> anyhow::Result<Report> {
    let mut report = Report::new(tester.engine, tester.configuration.overridden());
    let survey = match Survey::take(tester).await? {
        Ok(survey) => survey,
        Err(refusal) => {
            return Ok(Report { findings: vec![refusal], sessions: tester.sessions.sorted(), ..report });
        }
    };
    survey.describe(tester.configuration, &mut report);
    if request.commands.is_empty() {
        let (rules, hooks, cases) = tokio::try_join!(
            rules::check(tester, &survey, request),
            hooks::check(tester, &survey),
            cases::check(tester, request),
        )?;
        rules::report(rules, tester.configuration, &mut report);
        (report.hooks, report.cases) = (hooks.0, cases.0);
        report.findings.extend(hooks.1.into_iter().chain(cases.1));
    } else {
        report.commands = cases::tabulate(tester, request).await?;
    }
    report.sessions = tester.sessions.sorted();
    report.note_unanswered();
    Ok(report)
}
