//! Tries the calls that the user wrote: cases, which get a verdict, and commands, which get a table.

use futures::future::try_join_all;
use permatrix_reports::words::{Launch, Mode};

use super::{
    batches::Question,
    report::{CaseReport, CommandReport, Finding, Kind, Trial, Verdict},
    request::Request,
    tester::Tester,
};
use crate::{
    cell::layout::shell_line,
    claude::user_config::{calls, cell::Variant},
};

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
        anyhow::Ok(places.into_iter().zip(tester.trials(Variant::Whole, mode, launch, &chosen).await?))
    };
    let mut trials = vec![Vec::new(); questions.len()];
    try_join_all(cells.map(cell)).await?.into_iter().flatten().for_each(|(at, trial)| trials[at].push(trial));
    Ok(trials)
}

fn cells(request: &Request) -> impl Iterator<Item = (Mode, Launch)> {
    request.modes.iter().flat_map(|&mode| request.launches.iter().map(move |&launch| (mode, launch)))
}

pub async fn check(
    tester: &Tester<'_>,
    request: &Request,
) -> anyhow::Result<(Vec<CaseReport>, Vec<Finding>)> {
    let cases = &request.cases;
    let wanted = |at: usize, mode, launch| {
        cases[at].modes.contains(&mode) && cases[at].launches.as_ref().is_none_or(|it| it.contains(&launch))
    };
    let questions: Vec<_> = cases
        .iter()
        .map(|case| Question { call: case.call.clone(), expected: Some(case.expected) })
        .collect();
    let (mut reports, mut findings) = (Vec::new(), Vec::new());
    for (case, trials) in cases.iter().zip(grid(tester, &questions, cells(request), wanted).await?) {
        let settled = |mode: &Mode| {
            let mut in_mode = trials.iter().filter(|trial| trial.mode == *mode).peekable();
            in_mode.peek().is_none() || in_mode.any(|trial| trial.outcome.is_some())
        };
        let verdict = match trials.iter().find(|trial| trial.contradicts(case.expected)) {
            Some(trial) => {
                findings.push(Finding {
                    kind: Kind::BrokenCase,
                    file: case.file.clone(),
                    subject: case.name.clone(),
                    why: format!("The case expects `{}`, and got `{}`.", case.expected, trial.word()),
                    fix: "Change the rule or hook that should decide this call, or else the case.".into(),
                    trials: trials.clone(),
                });
                Verdict::Broken
            }
            None if trials.is_empty() => Verdict::NotProbed,
            None if case.modes.iter().all(settled) => Verdict::Holds,
            None => Verdict::ProvesNothing,
        };
        reports.push(CaseReport { name: case.name.clone(), expected: case.expected, verdict, trials });
    }
    Ok((reports, findings))
}

pub async fn tabulate(tester: &Tester<'_>, request: &Request) -> anyhow::Result<Vec<CommandReport>> {
    let questions: Vec<_> =
        request.commands.iter().map(|command| Question::open(calls::shell(command))).collect();
    let trials = grid(tester, &questions, cells(request), |_, _, _| true).await?;
    let report = |(command, trials): (&String, _)| {
        let more = ["--agent", &tester.engine.agent.argument, "--command", command];
        let rerun = shell_line(request.rerun.iter().map(String::as_str).chain(more));
        CommandReport { command: command.clone(), rerun, trials }
    };
    Ok(request.commands.iter().zip(trials).map(report).collect())
}
