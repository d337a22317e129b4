//! `check`: whether a user's own rules and hooks do what they were written for.
//!
//! `survey` asks the agent what it loaded. `rules`, `hooks` and `cases` then make calls through the `bench`,
//! and each fills its part of the `report`.

mod bench;
pub mod cases;
pub mod compare;
mod hooks;
pub mod report;
mod rules;
pub mod secrets;
mod survey;
pub mod text;

use permatrix_reports::words::{Launch, Mode};

use self::{bench::Bench, cases::Case, report::Report, secrets::Secrets, survey::Survey};
use crate::{
    claude::user_config::Configuration,
    engine::{Engine, out::Out},
};

/// What to find out about a configuration.
pub struct Request {
    pub cases: Vec<Case>,
    /// With any, only these are tried.
    pub commands: Vec<String>,
    /// For commands.
    pub modes: Vec<Mode>,
    pub launches: Vec<Launch>,
    /// The command line that checks this configuration, without an agent.
    pub rerun: Vec<String>,
}

impl Request {
    /// Whether every call will be one that permatrix made up, and so harmless.
    pub fn is_plain(&self) -> bool {
        self.cases.is_empty() && self.commands.is_empty()
    }
}

pub async fn check(
    engine: &Engine,
    configuration: &Configuration,
    request: &Request,
    out: Option<&Out>,
) -> anyhow::Result<Report> {
    let secrets = Secrets::new(&configuration.variables);
    let bench = Bench::new(engine, configuration, &secrets, out);
    let report =
        fill(&bench, request).await.map_err(|error| anyhow::anyhow!(secrets.hide(&format!("{error:#}"))))?;
    secrets.scrub(&report)
}

async fn fill(bench: &Bench<'_>, request: &Request) -> anyhow::Result<Report> {
    let mut report = Report::new(bench.engine, bench.configuration.overridden());
    let survey = match Survey::take(bench).await? {
        Ok(survey) => survey,
        Err(refusal) => return Ok(Report { findings: vec![refusal], sessions: bench.sessions(), ..report }),
    };
    survey.describe(bench.configuration, &mut report);
    if request.commands.is_empty() {
        let (rules, hooks, cases) = tokio::try_join!(
            rules::check(bench, &survey, request),
            hooks::check(bench, &survey),
            cases::check(bench, request),
        )?;
        rules::report(rules, bench.configuration, &mut report);
        (report.hooks, report.cases) = (hooks.0, cases.0);
        report.findings.extend(hooks.1.into_iter().chain(cases.1));
    } else {
        report.commands = cases::tabulate(bench, request).await?;
    }
    report.sessions = bench.sessions();
    report.note_unanswered();
    Ok(report)
}
