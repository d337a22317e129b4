//! Answers `--command`: what becomes of it, why, and what would let it run.

use futures::future::try_join_all;
use permatrix_engine::cell::layout::shell_line;

use super::{remedy, trace};
use crate::{
    batches::Question,
    calls,
    guards::cases::grid,
    report::{CommandReport, Purpose},
    request::Request,
    survey::Survey,
    tester::{Conditions, Tester},
    trial::Trial,
};

pub async fn explain(
    tester: &Tester<'_>,
    survey: &Survey,
    request: &Request,
) -> anyhow::Result<Vec<CommandReport>> {
    let questions =
        Vec::from_iter(request.commands.iter().map(|command| Question::open(calls::shell(command))));
    let first = request.modes.first().filter(|_| !request.modes.contains(&survey.start_mode));
    let mode = first.copied().unwrap_or(survey.start_mode);
    // The grid has this same session, unless `--launch` leaves out `host`.
    let explained = async {
        let mut stated = tester.explain(&Conditions::new(Purpose::Merged, mode), &questions).await?;
        let mut traced = stated.clone();
        let parts = trace(tester, survey, &mut Vec::from_iter(&mut traced)).await?;
        let remedies =
            traced.iter().zip(&parts).map(|(trial, parts)| remedy::find(tester, survey, trial, parts));
        let remedies = try_join_all(remedies).await?;
        anyhow::Ok(Vec::from_iter(stated.drain(..).zip(traced).zip(parts).zip(remedies)))
    };
    let (explained, grid) =
        tokio::try_join!(explained, grid(tester, survey, request, &questions, |_, _, _| true))?;
    let mut reports = Vec::new();
    for ((command, mut trials), (((stated, explained), parts), remedy)) in
        request.commands.iter().zip(grid).zip(explained)
    {
        trials.sort_by_key(|trial| trial.mode != mode);
        let is_alike = |trial: &&mut Trial| {
            (trial.outcome(), &trial.cause) == (stated.outcome(), &stated.cause)
                && (trial.cause.is_some() || (trial.mode, trial.launch) == (mode, stated.launch))
        };
        trials.iter_mut().filter(is_alike).for_each(|trial| trial.cause = explained.cause.clone());
        reports.push(CommandReport {
            command: tester.secrets.quote(command),
            rerun: rerun(tester, request, command),
            explained,
            parts: parts.into_iter().map(|(_, alone)| alone).collect(),
            remedy,
            trials,
        });
    }
    Ok(reports)
}

fn rerun(tester: &Tester, request: &Request, command: &str) -> String {
    let quoted = tester.secrets.quote(command);
    // A value that starts with a dash must be joined to its flag.
    let last = if quoted.starts_with('-') {
        vec![format!("--command={quoted}")]
    } else {
        vec!["--command".into(), quoted.clone()]
    };
    let words = request.rerun.iter().map(String::as_str).chain(["--agent", &tester.engine.agent.argument]);
    let flags = Vec::from_iter(request.agent_flags.iter().map(|word| tester.secrets.quote(word)));
    let words = words.chain(last.iter().map(String::as_str)).chain(flags.first().map(|_| "--"));
    let line = shell_line(words.chain(flags.iter().map(String::as_str)));
    if quoted == command && flags == request.agent_flags {
        line
    } else {
        format!("# Not to be pasted: first put your secret back. {line}")
    }
}
