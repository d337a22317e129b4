//! `check`: whether a user's own guards do what they were written for.
//!
//! `config` reads a set-up, and `staging` puts it in cells. `survey` asks the agent what it loaded. Each part of
//! `guards` then chooses calls, which the `tester` hands to the engine, and explains the answers in the `report`.
//! `explain` finds the rule behind an outcome, `clutter` the rules that do nothing, and `replay` decides past calls.
//! `fix` changes the user's files, and `compare` gives the verdict on an upgrade.

pub mod accepted;
mod batches;
mod calls;
pub mod case_file;
mod clutter;
pub mod compare;
pub mod config;
mod explain;
pub mod fix;
mod guards;
mod loaded;
pub mod output;
mod problem;
pub mod replay;
pub mod report;
mod request;
mod sessions;
mod shell;
pub mod staging;
mod survey;
mod tester;
mod trial;

use std::sync::Arc;

use indicatif::ProgressBar;
use permatrix_engine::{Engine, out::Out};

use crate::{
    guards::{
        bypasses, cases, files, hooks,
        policy::{self, locks},
        rules, sandbox,
    },
    report::{Report, Verdict},
    sessions::Sessions,
    staging::Staged,
    survey::{Survey, Surveyed},
    tester::Tester,
};

pub use crate::request::Request;

/// Among more cases than this, those that hold keep the agent's own account of their cause.
const TRACED_CASES: usize = 200;

/// One set-up on one agent, which has been checked and can be given more calls.
pub struct Checked {
    pub report: Report,
    engine: Arc<Engine>,
    configuration: Staged,
    sessions: Sessions,
    /// None where the agent does not start.
    survey: Option<Survey>,
}

/// With `out` comes the name of the folder in it for this project's evidence.
pub async fn check(
    engine: &Arc<Engine>,
    configuration: &Staged,
    request: &Request,
    out: Option<(Out, String)>,
    progress: &ProgressBar,
) -> anyhow::Result<Checked> {
    let mut checked = Checked::new(engine, configuration.clone(), request, out);
    let filled = async {
        checked.survey(request).await?;
        checked.report = checked.fill(request, progress).await?;
        anyhow::Ok(())
    };
    filled.await.map_err(|error| checked.without_secrets(error))?;
    Ok(checked)
}

impl Checked {
    fn new(
        engine: &Arc<Engine>,
        configuration: Staged,
        request: &Request,
        out: Option<(Out, String)>,
    ) -> Self {
        let commands: Vec<_> = request.commands.iter().map(|command| command.as_str().into()).collect();
        let secrets =
            configuration.secrets(request.cases.iter().map(|case| &case.call.input).chain(&commands));
        let report = Report::new(engine, &configuration, request);
        Self {
            report,
            engine: engine.clone(),
            configuration,
            sessions: Sessions::new(secrets, request.host, out),
            survey: None,
        }
    }

    fn tester(&self) -> Tester<'_> {
        Tester::new(&self.engine, &self.configuration, &self.sessions)
    }

    fn without_secrets(&self, error: anyhow::Error) -> anyhow::Error {
        anyhow::anyhow!(self.sessions.secrets.hide(&format!("{error:#}")))
    }

    async fn survey(&mut self, request: &Request) -> anyhow::Result<()> {
        match Survey::take(&self.tester(), request).await? {
            Surveyed::Starts(survey) => {
                self.configuration = self.configuration.with_plugins(&survey.loaded.plugins())?;
                self.survey = Some(*survey);
            }
            Surveyed::DoesNotStart(refusal) => self.report.findings.push(*refusal),
        }
        Ok(())
    }

    async fn fill(&self, request: &Request, progress: &ProgressBar) -> anyhow::Result<Report> {
        let (tester, mut report) = (&self.tester(), self.report.clone());
        if let Some(survey) = &self.survey {
            report.start_mode = Some(survey.start_mode);
            files::describe(tester, survey, &mut report).await?;
            if request.commands.is_empty() {
                check_guards(tester, survey, request, progress, &mut report).await?;
            } else {
                (report.commands, report.terminal_start_mode) = tokio::try_join!(
                    explain::command::explain(tester, survey, request),
                    survey.terminal_mode(tester)
                )?;
                report.untried.clear();
            }
            report.warnings = self.sessions.warnings.take().into_iter().collect();
            report.note_unanswered();
        }
        Ok(Report { sessions: self.sessions.sorted(), ..report })
    }
}

async fn check_guards(
    tester: &Tester<'_>,
    survey: &Survey,
    request: &Request,
    progress: &ProgressBar,
    report: &mut Report,
) -> anyhow::Result<()> {
    let (terminal_mode, rules, hooks, locks, limits, cases, clutter) = tokio::try_join!(
        survey.terminal_mode(tester),
        rules::check(tester, survey, request),
        hooks::check(tester, survey, request),
        locks::check(tester, survey),
        sandbox::check(tester, survey),
        cases::check(tester, survey, request),
        clutter::find(tester, survey, None),
    )?;
    let targets = bypasses::target::all(tester, &rules, &hooks.guards, &limits.guards);
    let (spellings, defeats) = tokio::try_join!(
        bypasses::search(tester, survey, request, &targets, &hooks.guards),
        policy::attack(tester, survey, &rules, &hooks.guards),
    )?;
    report.terminal_start_mode = terminal_mode;
    (report.clutter, report.rules_with_secrets) = (clutter, clutter::with_secrets(tester));
    rules::report(rules, tester, report);
    (report.hooks, report.locks, report.limits, report.cases) =
        (hooks.guards, locks.guards, limits.guards, cases.guards);
    report.bypasses = spellings.guards.into_iter().chain(defeats.guards).collect();
    for notes in [hooks.notes, locks.notes, limits.notes, cases.notes, spellings.notes, defeats.notes] {
        report.findings.extend(notes.findings);
        report.untried.extend(notes.untried);
        report.unanswered.extend(notes.unanswered);
    }

    // Which allow rule lets a call run is worth its sessions only where that is wrong.
    let has_few_cases = report.cases.len() <= TRACED_CASES;
    let of_cases = report.cases.iter_mut().flat_map(|case| {
        let is_broken = case.verdict == Verdict::Broken;
        case.trials.iter_mut().filter(move |trial| is_broken || has_few_cases && !trial.ran())
    });
    let trials = report.findings.iter_mut().flat_map(|finding| &mut finding.trials).chain(of_cases);
    let mut trials = Vec::from_iter(trials.filter(|trial| trial.is_traceable()).take(2 * TRACED_CASES));
    explain::trace(tester, survey, &mut trials).await?;

    if let Some(past) = request.past.as_ref().filter(|_| !request.is_compared) {
        let replay =
            replay::replay(tester, survey, past, &targets, request.shows_past_calls, progress).await?;
        report.unanswered.extend(replay.unanswered.clone());
        report.replay = Some(replay);
    }
    Ok(())
}
