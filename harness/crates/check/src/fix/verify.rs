//! Decides every call that a check has made under the files as they are and as a fix would leave them.

use indicatif::ProgressBar;
use permatrix_reports::{
    cause::CauseKind,
    words::{Direction, Mode},
};

use crate::{
    Checked, batches::Question, replay::decide::in_bulk, report::Purpose, tester::Conditions, trial::Trial,
};

pub enum Verification {
    /// With how many calls were decided under both, and those that a guard now stops.
    Sound {
        compared: usize,
        stricter: Vec<String>,
    },
    Unsound(String),
}

/// `calls` has those of one mode together.
pub async fn trials(
    checked: &Checked,
    calls: &[(Mode, Question)],
    progress: &ProgressBar,
) -> anyhow::Result<Vec<Trial>> {
    let tester = checked.tester();
    let in_mode = async |calls: &[(Mode, Question)]| {
        let questions = Vec::from_iter(calls.iter().map(|(_, question)| question));
        in_bulk(&tester, &Conditions::new(Purpose::Merged, calls[0].0), &questions, progress).await
    };
    Ok(futures::future::try_join_all(calls.chunk_by(|a, b| a.0 == b.0).map(in_mode)).await?.concat())
}

/// The fix of a finding may have a guard stop more. The removal of clutter may change nothing.
pub async fn compare(
    (old, before): (&Checked, &[Trial]),
    new: &Checked,
    calls: &[(Mode, Question)],
    may_tighten: bool,
    progress: &ProgressBar,
) -> anyhow::Result<Verification> {
    let unsound = |why: String| Ok(Verification::Unsound(why));
    let Some((was, is)) = old.survey.as_ref().zip(new.survey.as_ref()) else {
        return unsound("the agent would not start".into());
    };
    if is.start_mode != was.start_mode {
        return unsound(format!("the agent would start in {}", is.start_mode));
    }
    let (mut compared, mut stricter) = (0, Vec::new());
    for (before, after) in before.iter().zip(trials(new, calls, progress).await?) {
        let change =
            || format!("`{}` in {} goes from {} to {}", after.call, after.mode, before.word(), after.word());
        let is_guarded = matches!(after.cause_kind(), Some(CauseKind::Rule | CauseKind::Hook))
            || after.outcome().is_none();
        let direction =
            after.outcome().zip(before.outcome()).and_then(|(after, before)| after.against(before));
        match direction {
            _ if before.ends_like(&after) => compared += usize::from(after.outcome().is_some()),
            // A lock-down key closes a whole mode.
            _ if may_tighten
                && is_guarded
                && (direction == Some(Direction::Stricter)
                    || direction.is_none() && after.is_resisted() && after.outcome().is_none()) =>
            {
                compared += 1;
                stricter.push(change());
            }
            _ => return unsound(change()),
        }
    }
    Ok(Verification::Sound { compared, stricter })
}
