//! One whole search: draws cases, runs them, and groups those that differ into findings, round after round.

use std::{io::Write, path::Path, time::Instant};

use futures::{StreamExt, stream::FuturesOrdered};
use permatrix_reports::words::Launch;
use serde_json::json;

use crate::{
    availability::Availability,
    case::{Case, Family},
    finding::describe,
    generate::{CaseGroup, Generator},
    grouping::Grouping,
    report::SearchReport,
    trials::{CaseResult, Rigor, Trials},
};

/// Findings are saved, and evidence is dropped, after about this many cases.
const ROUND: usize = 5000;

pub struct SearchOptions<'a> {
    pub families: &'a [&'static Family],
    /// The launches that the user named. With none, cases run in `host`, which is held against all others.
    pub launches: &'a [Launch],
    pub seed: u64,
    pub cases: usize,
    /// Where findings are saved.
    pub folder: &'a Path,
}

pub enum SearchProgress {
    /// This many more cases have been run.
    Ran(usize),
    /// This many cases that differ are still to be explained.
    Shrinking(usize),
    /// A round has ended, with this many findings in all.
    Found(usize),
}

/// `log` gets a line of JSON for each generated case.
pub async fn search(
    trials: &Trials<'_>,
    request: SearchOptions<'_>,
    log: &mut dyn Write,
    progress: impl Fn(SearchProgress),
) -> anyhow::Result<SearchReport> {
    let SearchOptions { families, launches, seed, cases, folder } = request;
    let (started, stop) = (Instant::now(), &trials.engine.machine.stop);
    let is_compared = |launch| launches.is_empty() || launches.contains(&launch);
    let launches = if launches.is_empty() { &[Launch::Host] } else { launches };
    let availability = Availability::find(trials, families, launches);
    let is_wanted = |case: &Case| {
        availability.allows(case)
            && case.draft(1).is_some_and(|draft| draft.property.compared_launch().is_none_or(is_compared))
    };
    let mut generator = Generator::new(families, launches, seed, cases, is_wanted);
    let mut grouping = Grouping::new(trials, launches[0], folder);
    let mut report = SearchReport::new(trials, seed, availability.left_out.clone());
    while !stop.is_cancelled() {
        let mut sessions: Vec<CaseGroup> = Vec::new();
        while sessions.iter().map(CaseGroup::new_cases).sum::<usize>() < ROUND
            && let Some(block) = generator.next_block()
        {
            sessions.extend(block);
        }
        if sessions.is_empty() {
            break;
        }
        let before = trials.processor_seconds();
        let mut running: FuturesOrdered<_> =
            sessions.iter().map(|session| run(trials, session, &progress)).collect();
        while let Some(answers) = running.next().await {
            for (answer, case) in answers {
                writeln!(log, "{}", logged(case, &answer))?;
                report.count(case, &answer);
                grouping.suspects.extend(matches!(answer, CaseResult::Differs(_)).then(|| case.clone()));
            }
        }
        report.processor_seconds.search += trials.processor_seconds() - before;
        grouping.explain(|left| progress(SearchProgress::Shrinking(left))).await?;
        progress(SearchProgress::Found(grouping.findings.len()));
        trials.forget_evidence();
    }
    grouping.save_unshrunk()?;
    log.flush()?;
    report.processor_seconds.shrinking = trials.processor_seconds() - report.processor_seconds.search;
    report.seconds = started.elapsed().as_millis() as f64 / 1000.0;
    (report.complete, report.findings) = (!stop.is_cancelled(), grouping.findings);
    report.sort();
    Ok(report)
}

/// The session's new cases with their answers. After an interruption there are none.
async fn run<'a>(
    trials: &Trials<'_>,
    session: &'a CaseGroup,
    progress: &impl Fn(SearchProgress),
) -> Vec<(CaseResult, &'a Case)> {
    let answers = trials.session(&session.cases, Rigor::Full).await.into_iter().flatten().zip(&session.cases);
    let new: Vec<_> =
        answers.zip(&session.is_new).filter(|(_, is_new)| **is_new).map(|(answer, _)| answer).collect();
    progress(SearchProgress::Ran(new.len()));
    new
}

fn logged(case: &Case, answer: &CaseResult) -> serde_json::Value {
    let (verdict, outcome, reason) = match answer {
        CaseResult::Holds(outcome) => ("holds", Some(*outcome), None),
        CaseResult::Differs(symptom) => ("differs", Some(symptom.after), None),
        CaseResult::Inconclusive(reason) => ("inconclusive", None, Some(reason)),
    };
    json!({
        "family": case.family.name,
        "launch": case.launch,
        "parts": case.parts(),
        "call": case.draft(1).as_ref().map(describe),
        "answer": verdict,
        "outcome": outcome,
        "reason": reason,
    })
}
