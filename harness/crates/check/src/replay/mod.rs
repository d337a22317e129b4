//! Decides the calls in a user's transcripts under today's set-up.

mod again;
pub(crate) mod decide;
pub(crate) mod groups;
pub mod past;
mod shape;
pub(crate) mod suggestions;
mod unused;

use std::{cmp::Reverse, collections::BTreeMap};

use indicatif::ProgressBar;
use permatrix_reports::{cause::CauseKind, text::count, words::Outcome};
use serde::Serialize;

use self::{
    again::NotReplayable,
    groups::CallGroup,
    past::{PastCall, PastCalls},
    suggestions::Suggestion,
};
use crate::{
    batches::Question,
    calls,
    config::{List, Rule},
    explain::hint::Hint,
    guards::bypasses::target::Target,
    report::WrittenRule,
    shell::{self, Part},
    survey::Survey,
    tester::Tester,
    trial::Trial,
};

#[derive(Clone, Debug, Serialize)]
pub struct ReplayReport {
    pub transcripts: usize,
    pub older_transcripts: usize,
    pub unreadable_lines: usize,
    /// All that were read.
    pub calls: usize,
    pub distinct: usize,
    /// Of the distinct ones.
    pub ran: usize,
    pub asked: usize,
    pub blocked: usize,
    pub not_replayed: usize,
    /// Those of `ran` that the scripted classifier approved.
    pub reviewed: usize,
    pub prompts: Vec<CallGroup>,
    pub suggestions: Vec<Suggestion>,
    pub unused: Vec<WrittenRule>,
    /// They ran then, and are blocked now.
    pub newly_blocked: Vec<CallGroup>,
    pub left_out: Vec<LeftOut>,
    #[serde(skip)]
    pub unanswered: Vec<String>,
}

/// Calls that were not replayed, for one reason.
#[derive(Clone, Debug, Serialize)]
pub struct LeftOut {
    pub why: String,
    pub distinct: usize,
    /// The most frequent first.
    pub tools: Vec<String>,
}

/// A past call, and how it ends today.
pub(crate) struct Replayed<'a> {
    past: &'a PastCall,
    question: &'a Question,
    hint: Hint,
    trial: Trial,
}

impl Replayed<'_> {
    /// The parts of its command for which the agent offered a rule, or else all of them.
    fn stopped_parts(&self) -> Vec<Part> {
        let all = calls::command(&self.question.call).map(shell::parts).unwrap_or_default();
        let offered = self.trial.origin.iter().flat_map(|origin| &origin.offered_rules);
        let offered = Vec::from_iter(offered.map(|text| Rule::unwritten(List::Allow, text)));
        let is_meant = |part: &&Part| {
            let starts = (0..part.words.len().min(4)).map(|skipped| part.words[skipped..].join(" "));
            starts.into_iter().any(|words| offered.iter().any(|rule| rule.may_match(&words)))
        };
        Some(Vec::from_iter(all.iter().filter(is_meant).cloned()))
            .filter(|meant| !meant.is_empty())
            .unwrap_or(all)
    }

    fn stopped_shape(&self) -> String {
        match calls::command(&self.question.call) {
            Some(_) => shape::of_parts(&self.stopped_parts()),
            None => self.trial.call.clone(),
        }
    }
}

pub(crate) async fn replay(
    tester: &Tester<'_>,
    survey: &Survey,
    past: &PastCalls,
    targets: &[Target],
    shows_calls: bool,
    progress: &ProgressBar,
) -> anyhow::Result<ReplayReport> {
    let (calls, questions): (Vec<_>, Vec<_>) =
        past.distinct.iter().filter_map(|call| Some((call, call.question.as_ref().ok()?))).unzip();
    let trials = decide::in_bulk(tester, &survey.as_started(), &questions, progress).await?;
    let replayed =
        Vec::from_iter(calls.into_iter().zip(questions).zip(trials).map(|((past, question), trial)| {
            Replayed { past, question, hint: Hint::of(&question.call, &tester.configuration.folders), trial }
        }));
    let ending = |outcome| replayed.iter().filter(move |call| call.trial.outcome() == Some(outcome));
    let once_ran = ending(Outcome::Blocked).filter(|call| call.past.ran > 0);
    let (prompts, newly_blocked, suggestions, unused) = tokio::try_join!(
        groups::by_cause(
            tester,
            survey,
            ending(Outcome::Asked).collect(),
            |call| call.past.count,
            shows_calls
        ),
        groups::by_cause(tester, survey, once_ran.collect(), |call| call.past.ran, shows_calls),
        suggestions::find(tester, survey, &replayed, targets, progress),
        unused::find(tester, survey, past, &replayed, progress),
    )?;

    let undecided = replayed.iter().filter(|call| call.trial.outcome().is_none()).map(|call| {
        (
            if call.trial.failure().is_some() { NotReplayable::NoAnswer } else { NotReplayable::NoWitness },
            &call.past.tool,
        )
    });
    let unfit = past.distinct.iter().filter_map(|call| Some((*call.question.as_ref().err()?, &call.tool)));
    let mut by_reason = BTreeMap::<_, BTreeMap<&String, usize>>::new();
    undecided
        .chain(unfit)
        .for_each(|(why, tool)| *by_reason.entry(why).or_default().entry(tool).or_default() += 1);
    let failed = by_reason
        .get(&NotReplayable::NoAnswer)
        .map(|tools| format!("the replay has no answer for {}", count(tools.values().sum(), "call")));
    let unread = past.unreadable_files.iter().map(|why| format!("a transcript cannot be read: {why}"));
    let left_out = Vec::from_iter(by_reason.into_iter().map(|(why, tools)| {
        let mut tools = Vec::from_iter(tools);
        tools.sort_by_key(|(_, count)| Reverse(*count));
        let distinct = tools.iter().map(|(_, count)| count).sum();
        LeftOut {
            why: why.to_string(),
            distinct,
            tools: tools.into_iter().map(|(tool, _)| tool.clone()).collect(),
        }
    }));
    Ok(ReplayReport {
        transcripts: past.transcripts,
        older_transcripts: past.older_transcripts,
        unreadable_lines: past.unreadable_lines,
        calls: past.distinct.iter().map(|call| call.count).sum(),
        distinct: past.distinct.len(),
        ran: ending(Outcome::Ran).count(),
        asked: ending(Outcome::Asked).count(),
        blocked: ending(Outcome::Blocked).count(),
        not_replayed: left_out.iter().map(|calls| calls.distinct).sum(),
        reviewed: ending(Outcome::Ran)
            .filter(|call| call.trial.cause_kind() == Some(CauseKind::Classifier))
            .count(),
        prompts,
        suggestions,
        // With no call, every rule would seem needless.
        unused: if replayed.is_empty() { Vec::new() } else { unused },
        newly_blocked,
        left_out,
        unanswered: failed.into_iter().chain(unread).collect(),
    })
}
