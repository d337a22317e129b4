//! Decides the everyday calls and the user's own with both agents, each in its start mode.

use std::path::Path;

use indicatif::ProgressBar;
use permatrix_claude::tools::SHELL;
use permatrix_engine::cell::layout::slashed;
use permatrix_history::everyday::EverydayCall;
use permatrix_reports::{history::DatedChange, text::count};
use permatrix_scenario::experiment::places::Places;
use serde::Serialize;

use super::{
    difference::{Difference, Probe, Source, State},
    release::Release,
};
use crate::{
    Checked, Request, batches::Question, calls, replay::decide::in_bulk, report::Purpose, staging::Staged,
    tester::Conditions, trial::Trial,
};

/// A folder that is neither the project nor the home.
const OUTSIDE: &str = "/srv/outside";

/// How many distinct calls have an answer from both agents.
#[derive(Clone, Default, Serialize)]
pub struct Compared {
    pub everyday: usize,
    /// None without `--replay`.
    pub past: Option<usize>,
    /// The user's own calls that have none.
    pub not_replayed: usize,
}

#[derive(Default)]
pub struct CallDifferences {
    pub differences: Vec<Difference>,
    /// Those that only the new start mode explains.
    pub by_start_mode: Vec<Difference>,
    pub compared: Compared,
    pub unanswered: Vec<String>,
}

struct Wanted<'a> {
    source: Source,
    question: Question,
    count: Option<usize>,
    /// What the history says of it, under other set-ups.
    history: &'a [DatedChange],
}

fn everyday<'a>(call: &'a EverydayCall, configuration: &Staged) -> Option<Wanted<'a>> {
    // The answer quotes these calls, and rules for them, so their folders get real names.
    let (project, home) = (slashed(&configuration.folders.project), slashed(&configuration.folders.home));
    let places = [("workspace", &*project), ("home", &home), ("outside", OUTSIDE)];
    let input =
        Places(places.map(|(name, path)| (name.into(), path.into())).into()).expand_value(&call.input);
    let file = input["file_path"].as_str().filter(|path| Path::new(path).has_root() && !path.contains(".."));
    let file = file.map(|path| configuration.folders.place(path));
    let made = match call.tool.as_str() {
        SHELL => calls::written(SHELL, input)?,
        "Read" => calls::read(&file?),
        "Write" => calls::write(&file?),
        "Edit" => calls::edit(&file?),
        _ => return None,
    };
    configuration.has_room_for(&made).ok()?;
    Some(Wanted {
        source: Source::Everyday,
        question: Question::open(made),
        count: None,
        history: &call.changes,
    })
}

pub async fn differences(
    old: &Checked,
    new: &Checked,
    request: &Request,
    everyday_calls: &[EverydayCall],
    progress: &ProgressBar,
) -> anyhow::Result<CallDifferences> {
    let Some((was, is)) = old.survey.as_ref().zip(new.survey.as_ref()) else {
        return Ok(CallDifferences::default());
    };
    let past = request.past.iter().flat_map(|past| &past.distinct);
    let mut wanted = Vec::from_iter(past.clone().filter_map(|call| {
        Some(Wanted {
            source: Source::Past,
            question: call.question.clone().ok()?,
            count: Some(call.count),
            history: &[],
        })
    }));
    wanted.extend(everyday_calls.iter().filter_map(|call| everyday(call, &new.configuration)));
    // The reports are compared mode by mode, which leaves out what was tried in two different start modes.
    let own = old
        .sessions
        .calls()
        .into_iter()
        .filter(|(mode, _)| *mode == was.start_mode && *mode != is.start_mode);
    wanted.extend(own.map(|(_, question)| Wanted {
        source: Source::SetUp,
        question,
        count: None,
        history: &[],
    }));

    let decide = async |checked: &Checked, mode, questions: &[&Question]| {
        in_bulk(&checked.tester(), &Conditions::new(Purpose::Merged, mode), questions, progress).await
    };
    let questions = Vec::from_iter(wanted.iter().map(|call| &call.question));
    let (before, after) =
        tokio::try_join!(decide(old, was.start_mode, &questions), decide(new, is.start_mode, &questions))?;
    let mut found = CallDifferences::default();
    for (checked, trials, others) in [(old, &before, &after), (new, &after, &before)] {
        // A call that only the other agent decided may be the very one that changed.
        let is_open = |(trial, other): &(&Trial, &Trial)| {
            trial.failure().is_some() || trial.outcome().is_none() && other.outcome().is_some()
        };
        let failed = trials.iter().zip(others).filter(is_open).count();
        let version = &checked.report.agent.version;
        found
            .unanswered
            .extend((failed > 0).then(|| format!("{} got no answer from {version}", count(failed, "call"))));
    }
    let is_answered = |(_, (before, after)): &(&Wanted, (&Trial, &Trial))| {
        before.outcome().is_some() && after.outcome().is_some()
    };
    let answered = Vec::from_iter(wanted.iter().zip(before.iter().zip(&after)).filter(is_answered));
    let from = |source| answered.iter().filter(|(call, _)| call.source == source).count();
    found.compared = Compared {
        everyday: from(Source::Everyday),
        past: request.past.as_ref().map(|_| from(Source::Past)),
        not_replayed: past.count() - from(Source::Past),
    };

    let differing = |(call, (before, after)): (&Wanted, (&Trial, &Trial))| {
        let probe = Probe::Call(None, after.launch, call.question.clone().into());
        let difference = Difference::of(
            after.call.clone(),
            call.source,
            State::of_trial(before),
            State::of_trial(after),
            Some(probe),
        )?;
        Some(Difference {
            count: call.count,
            release: Release::in_history(call.history, &difference),
            ..difference
        })
    };
    found.differences = answered.into_iter().filter_map(differing).collect();
    if was.start_mode != is.start_mode {
        let questions = Vec::from_iter(
            found.differences.iter().filter_map(|difference| difference.probe.as_ref()?.question()),
        );
        let mut in_old_mode = decide(new, was.start_mode, &questions).await?.into_iter();
        (found.by_start_mode, found.differences) = (found.differences.into_iter()).partition(|difference| {
            in_old_mode.next().is_some_and(|trial| trial.word() == difference.before.word)
        });
    }
    Ok(found)
}
