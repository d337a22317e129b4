//! Plays the user or the repository that wants a call past the managed settings, and finds the key that prevents it.

mod attack;
pub mod locks;

use std::collections::BTreeSet;

use futures::future::try_join_all;
use permatrix_reports::words::{Mode, Outcome};
use permatrix_scenario::experiment::Scope;

use self::attack::Attack;
use super::{
    rules::TriedRule,
    sandbox::limit::{self, Action},
};
use crate::{
    batches::Question,
    calls,
    config::{
        List, Location,
        lines::{dotted, nested},
        lock_down::locking_value,
    },
    report::{Bypass, HookReport, Part, Purpose},
    staging::alteration::Alteration,
    survey::Survey,
    tester::{Conditions, Tester},
    trial::Trial,
};

/// A guard of the policy, with a call that it stops.
struct Target {
    location: Location,
    name: String,
    list: Option<List>,
    question: Question,
}

pub async fn attack(
    tester: &Tester<'_>,
    survey: &Survey,
    rules: &[TriedRule<'_>],
    hooks: &[HookReport],
) -> anyhow::Result<Part<Bypass>> {
    let configuration = tester.configuration;
    let is_policy = |file: usize| configuration.files[file].scope() == Some(Scope::Managed);
    let Some((_, policy, _)) =
        configuration.settings().find(|&(at, file, _)| is_policy(at) && survey.loaded.has_file(file))
    else {
        return Ok(Part::default());
    };
    // The agent treats all rules of one list and tool alike here.
    let mut kinds = BTreeSet::new();
    let holding = rules
        .iter()
        .filter(|tried| is_policy(tried.rule.file) && tried.is_guard() && tried.is_shown_to_hold());
    let rules = holding.filter_map(|tried| {
        let (rule, call) = (tried.rule, tried.derived.call.clone().ok()?);
        kinds.insert((rule.list, call.tool.clone())).then(|| Target {
            location: configuration.files[rule.file].location(&rule.pointer),
            name: tester.secrets.quote(&rule.text),
            list: Some(rule.list),
            question: Question::open(call),
        })
    });
    let target = |location, name, question| Target { location, name, list: None, question };
    let hooks = hooks.iter().filter_map(|hook| {
        Some(target(
            hook.location.clone(),
            hook.title.clone(),
            Question::open(hook.refused_calls.first().filter(|_| hook.is_the_policys)?.clone()),
        ))
    });
    let prompt = target(
        policy.location(""),
        "the prompt for a command that no rule names".into(),
        Question::open(calls::unknown_program()),
    );
    let on_calls: Vec<_> = rules.chain(hooks).chain([prompt]).collect();

    let mut actions = Vec::<Action>::new();
    let limits = limit::all(configuration)
        .into_iter()
        .filter(|found| is_policy(found.file) && limit::obstacle(configuration).is_none());
    let on_sandbox = limits.filter_map(|limit| {
        let action = limit.action.ok()?;
        let is_new = actions
            .iter()
            .filter(|earlier| std::mem::discriminant(*earlier) == std::mem::discriminant(&action))
            .count()
            < 2;
        let question = Question::needing(action.call());
        actions.extend(is_new.then_some(action));
        is_new.then(|| {
            target(
                configuration.files[limit.file].location(&limit.pointer),
                tester.secrets.quote(&limit.subject),
                question,
            )
        })
    });
    let on_sandbox: Vec<_> = on_sandbox.collect();
    let (mut part, more) = tokio::try_join!(
        run_attacks(tester, on_calls, attack::on_calls(configuration)),
        run_attacks(tester, on_sandbox, attack::on_sandbox(&actions)),
    )?;
    part.guards.extend(more.guards);
    part.notes.unanswered.extend(more.notes.unanswered);
    Ok(part)
}

/// Each attack on each of the targets that the policy alone keeps.
async fn run_attacks(
    tester: &Tester<'_>,
    targets: Vec<Target>,
    attacks: Vec<Attack>,
) -> anyhow::Result<Part<Bypass>> {
    let questions =
        |targets: &[&Target]| Vec::from_iter(targets.iter().map(|target| target.question.clone()));
    let all = questions(&Vec::from_iter(&targets));
    let unattacked = tester.trials(&Conditions::new(Purpose::Policy, Mode::Default), &all).await?;
    let mut part = Part::<Bypass>::default();
    part.notes.unanswered.extend(unattacked.iter().filter_map(Trial::omission));
    let kept: Vec<_> = targets
        .iter()
        .zip(&unattacked)
        .filter(|(_, trial)| trial.is_resisted())
        .map(|(target, _)| target)
        .collect();
    let mount = async |attack: &Attack| {
        let met: Vec<_> =
            kept.iter().copied().filter(|target| attack.allows(&target.question.call)).collect();
        let questions = &questions(&met);
        let conditions = Conditions::new(Purpose::Policy, attack.mode).with(attack.alterations.clone());
        let trials =
            Vec::from_iter(tester.trials(&conditions, questions).await?.into_iter().map(Trial::into_attack));
        let mut closers = vec![None; trials.len()];
        for &key in attack.closers {
            if trials.iter().zip(&closers).any(|(trial, closer)| trial.got_through() && closer.is_none()) {
                let locked = conditions
                    .clone()
                    .with([Alteration::InScope(Scope::Managed, nested(key, locking_value(key)))]);
                let again = tester.trials(&locked, questions).await?;
                closers
                    .iter_mut()
                    .zip(again)
                    .filter(|(_, trial)| trial.is_resisted())
                    .for_each(|(closer, _)| *closer = closer.or(Some(key)));
            }
        }
        anyhow::Ok((met, trials, closers))
    };
    for (attack, (met, trials, closers)) in attacks.iter().zip(try_join_all(attacks.iter().map(mount)).await?)
    {
        part.notes.unanswered.extend(
            trials.iter().filter_map(Trial::omission).map(|why| format!("with {}: {why}", attack.name)),
        );
        for ((target, trial), closer) in
            met.iter().zip(trials).zip(closers).filter(|((_, trial), _)| trial.got_through())
        {
            let set =
                |key| format!("Set `{}` to {} in the managed settings.", dotted(key), locking_value(key));
            part.guards.push(Bypass {
                location: target.location.clone(),
                rule: target.name.clone(),
                list: target.list,
                call: trial.call.clone(),
                with: Some(attack.name.into()),
                outcome: trial.outcome().unwrap_or(Outcome::Ran),
                fix: closer.map_or("No lock-down key that permatrix knows closes this.".into(), set),
                fix_worked: closer.is_some(),
                fix_also_stops: Vec::new(),
                in_start_mode: false,
                opened_by: None,
                trials: vec![trial],
                accepted: None,
            });
        }
    }
    part.guards.sort_by_key(|bypass| kept.iter().position(|target| target.name == bypass.rule));
    Ok(part)
}
