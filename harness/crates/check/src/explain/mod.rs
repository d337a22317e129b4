//! Finds the part of a command, and the rule or hook, behind an outcome. The agent names none of them.

pub mod command;
pub mod hint;
pub mod remedy;
pub mod rules;

use permatrix_reports::{
    cause::{Cause, CauseKind},
    words::{Direction, Mode, Vocabulary},
};

use self::rules::{Decided, Found};
use crate::{
    batches::Question,
    calls,
    config::{Hook, List, Location},
    guards::hooks::judged::alone,
    report::Purpose,
    shell::{self, Part},
    survey::Survey,
    tester::Tester,
    trial::Trial,
};

/// A longer script has only its first parts tried.
const MAX_PARTS: usize = 30;

/// Each part of a command, with its trial alone. A command of one part has none.
pub type Parts = Vec<(Part, Trial)>;

fn question(trial: &Trial) -> Option<&Question> {
    Some(&trial.origin.as_ref()?.question)
        .filter(|question| trial.outcome().is_some() && trial.is_traceable() && !question.needs_real_shell())
}

/// Completes the cause of each trial that was made in `host` under the whole set-up.
pub async fn trace(
    tester: &Tester<'_>,
    survey: &Survey,
    trials: &mut [&mut Trial],
) -> anyhow::Result<Vec<Parts>> {
    let parts = decide_parts(tester, trials).await?;
    // The trial in which to look for the rule: that of the part to blame, or else the whole.
    let mut narrowest = Vec::new();
    for (trial, parts) in trials.iter_mut().zip(&parts) {
        let blamed = blame(tester, trial, parts).await?;
        if let Some((part, alone)) = blamed {
            trial.cause = alone.and_then(|alone| alone.cause.clone()).or(trial.cause.take());
            trial.cause.iter_mut().for_each(|cause| cause.part = Some(tester.secrets.quote(&part.text)));
        }
        narrowest.push(blamed.and_then(|(_, alone)| alone).unwrap_or(trial).clone());
    }
    let (by_rules, by_hooks) =
        tokio::try_join!(find_rules(tester, survey, &narrowest), find_hooks(tester, survey, &narrowest))?;
    for (at, found) in by_rules.into_iter().chain(by_hooks) {
        let stated = trials[at].cause.take().unwrap_or(Cause::new(found.kind));
        trials[at].cause = Some(Cause { part: stated.part, text: stated.text, ..found });
    }
    Ok(parts)
}

async fn decide_parts(tester: &Tester<'_>, trials: &[&mut Trial]) -> anyhow::Result<Vec<Parts>> {
    let parts_of = |trial: &&mut Trial| {
        let command =
            question(trial).filter(|_| !trial.ran()).and_then(|question| calls::command(&question.call));
        let mut parts = command.map(shell::parts).unwrap_or_default();
        parts.truncate(MAX_PARTS);
        parts.pop_if(|part| command.map(str::trim) == Some(&part.text));
        parts
    };
    let all = Vec::from_iter(trials.iter().map(parts_of));
    let asked = trials.iter().zip(&all).flat_map(|(trial, parts)| {
        parts.iter().filter_map(|part| Some((trial.mode, question(trial)?.with_command(&part.text))))
    });
    let mut made = tester.decide_in_modes(Purpose::Merged, &[], &Vec::from_iter(asked)).await?.into_iter();
    Ok(all.into_iter().map(|parts| parts.into_iter().zip(&mut made).collect()).collect())
}

/// The part that causes the outcome, with its own trial where it ends so by itself.
async fn blame<'a>(
    tester: &Tester<'_>,
    whole: &Trial,
    parts: &'a Parts,
) -> anyhow::Result<Option<(&'a Part, Option<&'a Trial>)>> {
    let has_same_cause = |alone: &Trial| match (&whole.cause, &alone.cause) {
        (Some(whole), Some(alone)) if whole.kind == CauseKind::BuiltIn => whole.text == alone.text,
        // For a compound command the agent only sums up, unless a guard or one of its own checks decides.
        (None, _) => true,
        (Some(whole), alone) => {
            whole.kind == CauseKind::NoRule || alone.as_ref().is_some_and(|alone| alone.kind == whole.kind)
        }
    };
    if let Some((part, alone)) =
        parts.iter().find(|(_, alone)| alone.outcome() == whole.outcome() && has_same_cause(alone))
    {
        return Ok(Some((part, Some(alone))));
    }
    let Some((question, command)) =
        question(whole).and_then(|question| Some((question, calls::command(&question.call)?)))
    else {
        return Ok(None);
    };
    let without = parts.iter().filter_map(|(part, _)| {
        Some((part, (whole.mode, question.with_command(&part.taken_out_of(command)?))))
    });
    let (parts, asked): (Vec<_>, Vec<_>) = without.unzip();
    let trials = tester.decide_in_modes(Purpose::Merged, &[], &asked).await?;
    let changes = |without: &Trial| {
        let direction =
            without.outcome().zip(whole.outcome()).and_then(|(without, whole)| without.against(whole));
        direction == Some(Direction::Looser) || without.outcome().is_some() && !has_same_cause(without)
    };
    Ok(parts.into_iter().zip(&trials).find(|(_, without)| changes(without)).map(|(part, _)| (part, None)))
}

fn at(location: Location, kind: CauseKind) -> Cause {
    Cause { file: Some(location.file), line: location.line, ..Cause::new(kind) }
}

/// The causes that were found, each with the number of its trial.
async fn find_rules(
    tester: &Tester<'_>,
    survey: &Survey,
    trials: &[Trial],
) -> anyhow::Result<Vec<(usize, Cause)>> {
    let in_list = async |&list: &List| {
        let may_be_rule = |trial: &Trial| {
            trial.outcome() == Some(list.promises())
                && trial.cause_kind().is_none_or(|kind| kind == CauseKind::Rule)
        };
        let wanted = trials.iter().enumerate().filter(|(_, trial)| may_be_rule(trial));
        let (places, calls): (Vec<_>, Vec<_>) = wanted
            .filter_map(|(at, trial)| {
                Some((at, Decided { question: question(trial)?, trial, needs_a_rule: trial.cause.is_some() }))
            })
            .unzip();
        let found = rules::find(tester, &survey.rules(tester.configuration, list), &calls).await?;
        let cause = |(place, found): (usize, Found)| match found {
            Found::Rule(rule) => {
                let (text, list) = (Some(tester.secrets.quote(&rule.text)), Some(list.to_string()));
                Some((
                    place,
                    Cause { rule: text, list, ..at(rule.location(tester.configuration), CauseKind::Rule) },
                ))
            }
            // In any other mode, and in the sandbox, more runs than the commands that only read.
            Found::NoRule if trials[place].ran() && trials[place].cause.is_none() => {
                let is_plain = trials[place].mode == Mode::Default && !survey.loaded.has_sandbox();
                is_plain.then(|| (place, Cause::new(CauseKind::BuiltIn)))
            }
            Found::NoRule | Found::Unknown => None,
        };
        anyhow::Ok(Vec::from_iter(places.into_iter().zip(found).filter_map(cause)))
    };
    Ok(futures::future::try_join_all(List::ALL.iter().map(in_list)).await?.concat())
}

/// Where several hooks watch the tool, each gets the call alone.
async fn find_hooks(
    tester: &Tester<'_>,
    survey: &Survey,
    trials: &[Trial],
) -> anyhow::Result<Vec<(usize, Cause)>> {
    let configuration = tester.configuration;
    let is_in_force = |hook: &&Hook| hook.is_guard() && survey.loaded.has_hook(hook, configuration);
    let hooks = Vec::from_iter(configuration.hooks.iter().filter(is_in_force));
    let (mut found, mut places, mut asked) = (Vec::new(), Vec::new(), Vec::new());
    for (place, trial) in
        trials.iter().enumerate().filter(|(_, trial)| trial.cause_kind() == Some(CauseKind::Hook))
    {
        let Some(question) = question(trial) else { continue };
        match Vec::from_iter((0..hooks.len()).filter(|&at| hooks[at].watches(&question.call.tool)))[..] {
            [only] => found.push((place, only)),
            ref several => several.iter().for_each(|&hook| {
                places.push((place, hook));
                asked.push(((hook, trial.mode), question.clone()));
            }),
        }
    }
    let made = tester.decide_grouped(&asked, |&(hook, mode)| alone(hooks[hook], mode)).await?;
    let decides = |((place, _), alone): &((usize, usize), Trial)| {
        (alone.outcome(), alone.cause_kind()) == (trials[*place].outcome(), Some(CauseKind::Hook))
    };
    found.extend(places.into_iter().zip(made).filter(decides).map(|(pair, _)| pair));
    found.dedup_by_key(|(place, _)| *place);
    let cause = |(place, hook): (usize, usize)| {
        let title = Some(tester.secrets.quote(&hooks[hook].title()));
        (place, Cause { hook: title, ..at(hooks[hook].location(configuration), CauseKind::Hook) })
    };
    Ok(found.into_iter().map(cause).collect())
}
