//! Tries the calls that the user wrote: cases, which get a verdict, and commands, which get a table.

use futures::future::try_join_all;
use permatrix_reports::words::{Launch, Mode};

use super::{
    batches::Question,
    report::{CaseReport, CommandReport, Finding, Kind, Part, Purpose, Untried, Verdict},
    request::Request,
    survey::Survey,
    tester::{Conditions, Tester},
    trial::Trial,
};
use crate::{cell::layout::shell_line, claude::user_config::calls};

/// The trials of each call, in every mode and launch that `wanted` gives it.
async fn grid(
    tester: &Tester<'_>,
    questions: &[Question],
    cells: impl Iterator<Item = (Mode, Launch)>,
    wanted: impl Fn(usize, Mode, Launch) -> bool,
) -> anyhow::Result<Vec<Vec<Trial>>> {
    let cell = async |(mode, launch)| {
        let chosen = (0..questions.len()).filter(|&at| wanted(at, mode, launch));
        let (places, chosen): (Vec<_>, Vec<_>) = chosen.map(|at| (at, questions[at].clone())).unzip();
        anyhow::Ok(
            places
                .into_iter()
                .zip(tester.trials(&Conditions::new(Purpose::Merged, mode).launch(launch), &chosen).await?),
        )
    };
    let mut trials = vec![Vec::new(); questions.len()];
    try_join_all(cells.map(cell)).await?.into_iter().flatten().for_each(|(at, trial)| trials[at].push(trial));
    Ok(trials)
}

fn cells<'a>(request: &'a Request, survey: &'a Survey) -> impl Iterator<Item = (Mode, Launch)> {
    request.modes.iter().flat_map(|&mode| survey.launches.iter().map(move |&launch| (mode, launch)))
}

pub async fn check(
    tester: &Tester<'_>,
    survey: &Survey,
    request: &Request,
) -> anyhow::Result<Part<CaseReport>> {
    let cases = &request.cases;
    let wanted = |at: usize, mode, launch| cases[at].applies(mode, launch);
    let questions: Vec<_> = cases
        .iter()
        .map(|case| Question { expected: Some(case.expected), ..Question::open(case.call.clone()) })
        .collect();
    let mut part = Part::default();
    for (case, trials) in cases.iter().zip(grid(tester, &questions, cells(request, survey), wanted).await?) {
        let verdict = match trials.iter().find(|trial| trial.contradicts(case.expected)) {
            Some(trial) => {
                let why = format!("The case expects `{}`, and got `{}`.", case.expected, trial.word());
                let fix = "Change the rule or hook that should decide this call, or else the case.";
                let finding = Finding::new(Kind::BrokenCase, case.spot.clone(), &case.name, why, fix);
                part.notes.findings.push(Finding { trials: trials.clone(), ..finding });
                Verdict::Broken
            }
            None if trials.is_empty() => {
                let why = "none of its modes and launches is among those that were tried";
                part.notes.untried.push(Untried::new(case.spot.clone(), format!("case {}", case.name), why));
                Verdict::NotTried
            }
            None if trials.iter().all(|trial| trial.outcome.is_some()) => Verdict::Holds,
            None => Verdict::ProvesNothing,
        };
        part.guards.push(CaseReport { name: case.name.clone(), expected: case.expected, verdict, trials });
    }
    Ok(part)
}

pub async fn tabulate(
    tester: &Tester<'_>,
    survey: &Survey,
    request: &Request,
) -> anyhow::Result<Vec<CommandReport>> {
    let questions: Vec<_> =
        request.commands.iter().map(|command| Question::open(calls::shell(command))).collect();
    let trials = grid(tester, &questions, cells(request, survey), |_, _, _| true).await?;
    let report = |(command, trials): (&String, _)| {
        let more = ["--agent", &tester.engine.agent.argument, "--command", command];
        let rerun = shell_line(request.rerun.iter().map(String::as_str).chain(more));
        CommandReport { command: command.clone(), rerun, trials }
    };
    Ok(request.commands.iter().zip(trials).map(report).collect())
}
