//! The verdict on an upgrade: what changes for one set-up between two agents, why, since when, and how to undo it.

mod calls;
mod difference;
pub(crate) mod groups;
mod history;
pub(crate) mod release;
mod reports;
mod restore;

use std::collections::BTreeSet;

use futures::future::try_join_all;
use indicatif::ProgressBar;
use permatrix_claude::Claude;
use permatrix_history::{everyday, upgrade::Upgrade};
use permatrix_reports::{change::Change, history::Cause, words::Direction};
use semver::Version;
use serde::Serialize;

use self::{
    calls::{CallDifferences, Compared},
    difference::{Difference, Source, State},
    groups::{ChangeGroup, Effect},
};
use crate::{
    Checked, Request, explain,
    replay::groups::{Example, without_call},
    report::{FORMAT, Report, Untried},
};

pub use self::release::Releases;

/// So many causes of each effect get their rule and their restoring setting looked for.
const EXPLAINED: usize = 6;

#[derive(Serialize)]
pub struct Comparison {
    pub format: u32,
    pub permatrix: String,
    pub causes: Vec<ChangeGroup>,
    pub changes: Vec<Change<Subject, State>>,
    /// How many changes `--only` left out.
    pub hidden: usize,
    pub compared: Compared,
    /// The changes of the shipped history that bear on this set-up, and how many others it has.
    pub history: Vec<Cause>,
    pub other_history: usize,
    /// A sentence for each part that falls short, without leaving a change unseen.
    pub notes: Vec<String>,
    pub before: Report,
    pub after: Report,
}

#[derive(Clone, Serialize)]
pub struct Subject {
    #[serde(rename = "subject")]
    pub name: String,
    /// How often the user made such a call.
    pub count: Option<usize>,
    /// Its place in `causes`.
    pub cause: usize,
}

/// The versions of the two agents, where the history may speak of them.
fn upgrade_between(old: &Checked, new: &Checked) -> Option<(Version, Version)> {
    let version = |checked: &Checked| {
        checked.engine.agent.version.clone().filter(|_| !checked.engine.agent.record.fake)
    };
    version(old).zip(version(new)).filter(|(from, to)| from < to)
}

pub async fn compare(
    (old, new): (Checked, Checked),
    request: &Request,
    only: Option<Direction>,
    releases: &impl Releases,
    progress: &ProgressBar,
) -> anyhow::Result<Comparison> {
    Comparison::of(&old, &new, request, only, releases, progress)
        .await
        .map_err(|error| new.without_secrets(error))
}

impl Comparison {
    async fn of(
        old: &Checked,
        new: &Checked,
        request: &Request,
        only: Option<Direction>,
        releases: &impl Releases,
        progress: &ProgressBar,
    ) -> anyhow::Result<Self> {
        let (versions, mut notes) = (upgrade_between(old, new), Vec::new());
        let upgrade = versions.as_ref().filter(|_| request.commands.is_empty());
        let upgrade = upgrade.map(|(from, to)| Upgrade::between(from, to, &Claude)).transpose()?;
        let everyday = match (request.commands.is_empty(), new.configuration.is_contained()) {
            (true, true) => everyday::calls(
                upgrade.as_ref().map_or(&[], |upgrade| &upgrade.report.found.changes),
                &Claude,
            )?,
            (true, false) => {
                notes.push(
                    "The everyday calls were not compared, since these cells are not kept from the machine."
                        .into(),
                );
                Vec::new()
            }
            (false, _) => Vec::new(),
        };
        progress.set_message("comparing calls");
        let (
            (mut differences, not_compared),
            CallDifferences { differences: of_calls, by_start_mode, compared, unanswered },
        ) = tokio::try_join!(
            reports::differences(old, new),
            calls::differences(old, new, request, &everyday, progress)
        )?;
        let all = differences.len() + of_calls.len() + by_start_mode.len();
        let is_shown = |difference: &Difference| Direction::passes(difference.direction(), only);
        differences.extend(of_calls);
        differences.retain(is_shown);
        let leader = differences.iter().position(|difference| difference.name == reports::START_MODE);
        differences.extend(by_start_mode.into_iter().filter(is_shown).map(|difference| Difference {
            leader,
            release: None,
            ..difference
        }));
        groups::find_leaders(&mut differences);
        progress.set_message("looking for settings that restore the old behaviour");
        restore::find_settings(new, &mut differences).await?;
        if versions.is_some()
            && let Err(error) = release::bisect(&mut differences, new, request, releases, progress).await
        {
            anyhow::ensure!(!new.engine.machine.stop.is_cancelled(), error);
            let why = new.without_secrets(error).to_string();
            notes.push(format!(
                "The search for releases stopped early: {}",
                why.lines().next().unwrap_or_default()
            ));
        }

        let mut causes = groups::group(&differences);
        let first_few = causes
            .chunk_by_mut(|a, b| a.effect == b.effect)
            .flat_map(|alike| alike.iter_mut().take(EXPLAINED));
        try_join_all(first_few.map(|group| explain_group(group, &differences, old, new, request))).await?;
        let changes = causes
            .iter()
            .enumerate()
            .flat_map(|(cause, group)| group.members.iter().map(move |&at| (at, cause)));
        let change = |(at, cause): (usize, usize)| {
            let Difference { name, before, after, count, .. } = differences[at].clone();
            Change {
                subject: Subject { name, count, cause },
                before,
                after,
                direction: differences[at].direction(),
            }
        };
        let changes = BTreeSet::from_iter(changes).into_iter().map(change).collect();

        let (mut history, mut other_history) = (Vec::new(), 0);
        if let Some(upgrade) = upgrade {
            (history, other_history) = history::bearing_on(
                &upgrade,
                &new.configuration,
                &request.launches,
                [&old.report, &new.report],
            );
            other_history +=
                history.extract_if(.., |cause| !Direction::passes(cause.direction, only)).count();
            notes.extend(upgrade.report.beyond);
        }
        let (before, mut after) = (old.report.clone(), new.report.clone());
        after.unanswered.extend(unanswered.into_iter().chain(not_compared));
        carry_over(&before, &mut after);
        let (permatrix, hidden) = (after.permatrix.clone(), all - differences.len());
        Ok(Self {
            format: FORMAT,
            permatrix,
            causes,
            changes,
            hidden,
            compared,
            history,
            other_history,
            notes,
            before,
            after,
        })
    }
}

/// Names the rule or hook that stops a group's first call, quotes a past call of it, and finds what restores it.
async fn explain_group(
    group: &mut ChangeGroup,
    differences: &[Difference],
    old: &Checked,
    new: &Checked,
    request: &Request,
) -> anyhow::Result<()> {
    let members = Vec::from_iter(group.members.iter().map(|&at| &differences[at]));
    let past = members
        .iter()
        .filter(|difference| difference.source == Source::Past)
        .max_by_key(|difference| difference.count);
    let past = past.and_then(|difference| difference.probe.as_ref()?.question());
    group.example = past
        .map(|question| Example::of(&question.call, None, &new.sessions.secrets, request.shows_past_calls));
    let stricter = if group.effect == Effect::Looser { old } else { new };
    // One rule can be named only for one call.
    if let ([only], Some(survey)) =
        (&Vec::from_iter(members.iter().filter(|member| member.leader.is_none()))[..], &stricter.survey)
        && let Some(mut trial) = only.stricter_trial().cloned()
    {
        explain::trace(&stricter.tester(), survey, &mut [&mut trial]).await?;
        group.cause = trial.cause.as_ref().map(without_call).or(group.cause.take());
    }
    if group.restored_by.is_none() && matches!(group.effect, Effect::Looser | Effect::Stricter) {
        group.restored_by = restore::find_rule(new, members[0], members.len() == 1).await?;
    }
    Ok(())
}

/// What one agent left without an answer was not compared.
fn carry_over(before: &Report, after: &mut Report) {
    if let Some((_, why)) = reports::refusal(before).zip(reports::refusal(after)) {
        after.unanswered.insert(format!("neither agent starts, so nothing was compared. {why}"));
    }
    let key = |untried: &Untried| (untried.name(), untried.location.file.clone());
    let known: BTreeSet<_> = after.untried.iter().map(key).collect();
    let own = before.untried.iter().filter(|untried| !known.contains(&key(untried)));
    after.untried.extend(own.map(|untried| Untried {
        why: format!("with {}, {}", before.agent.version, untried.why),
        ..untried.clone()
    }));
}
