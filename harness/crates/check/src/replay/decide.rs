//! Decides very many calls, a session's worth at a time, so that memory does not grow with their number.

use futures::{StreamExt, TryStreamExt, stream};
use indicatif::ProgressBar;

use crate::{
    batches::Question,
    tester::{CALLS_AT_ONCE, Conditions, Tester},
    trial::{Trial, TrialResult},
};

/// One call can break its whole session. The calls of such a session are made again in smaller ones.
const SESSION_SIZES: [usize; 3] = [CALLS_AT_ONCE, 14, 1];

/// Where more calls than this fail, no single call is to blame.
const MAX_REPEATS: usize = 3 * CALLS_AT_ONCE;

/// One trial for each question.
pub async fn in_bulk(
    tester: &Tester<'_>,
    conditions: &Conditions,
    questions: &[&Question],
    progress: &ProgressBar,
) -> anyhow::Result<Vec<Trial>> {
    let (mut open, mut trials) = (Vec::from_iter(0..questions.len()), vec![None; questions.len()]);
    // Calls of one tool in one folder disturb each other least.
    open.sort_by_key(|&at| (questions[at].folder(), &questions[at].call.tool));
    for size in SESSION_SIZES {
        progress.inc_length(open.len() as u64);
        let session = async |places: &[usize]| {
            let made = tester
                .decide(conditions, &Vec::from_iter(places.iter().map(|&at| questions[at].clone())))
                .await?;
            tester.engine.forget_shared();
            progress.inc(places.len() as u64);
            anyhow::Ok(Vec::from_iter(places.iter().copied().zip(made)))
        };
        let sessions =
            stream::iter(open.chunks(size)).map(session).buffer_unordered(tester.engine.options.slots.jobs);
        sessions.try_concat().await?.into_iter().for_each(|(at, trial)| trials[at] = Some(trial));
        open.retain(|&at| matches!(trials[at], Some(Trial { result: TrialResult::Failed(_), .. })));
        if open.len() > MAX_REPEATS {
            break;
        }
    }
    let mut trials = Vec::from_iter(trials.into_iter().flatten());
    // A past call that fails alone, while most get an answer, is one that no cell can make.
    let are_few = open.len() <= MAX_REPEATS && 2 * open.len() < questions.len();
    for at in open.into_iter().filter(|&at| are_few && questions[at].is_private) {
        trials[at].result = TrialResult::NotTried("it breaks a session of its own".into());
    }
    Ok(trials)
}
