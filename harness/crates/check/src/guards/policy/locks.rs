//! Tries each lock-down key against the attack that it is there to stop.

use futures::future::try_join_all;
use permatrix_scenario::experiment::Scope;

use super::attack::Attack;
use crate::{
    batches::Question,
    config::{
        lines::{dotted, nested},
        lock_down::{self, Lock, locking_value},
    },
    fix::edit::{Action, Edit},
    guards::sandbox::limit,
    report::{Finding, FindingKind, GuardReport, Part, Purpose, Verdict},
    staging::alteration::Alteration,
    survey::Survey,
    tester::{Conditions, Tester},
    trial::Trial,
};

pub async fn check(tester: &Tester<'_>, survey: &Survey) -> anyhow::Result<Part<GuardReport>> {
    let configuration = tester.configuration;
    let locks: Vec<_> = lock_down::locks(configuration)
        .into_iter()
        .filter(|lock| survey.has_file(configuration, lock.file))
        .collect();
    let mut part = Part::default();
    for (report, finding) in try_join_all(locks.iter().map(|lock| check_one(tester, survey, lock))).await? {
        part.add(report);
        part.notes.findings.extend(finding);
    }
    Ok(part)
}

/// The attack with the key alone, with no key, and with the key as it should be written.
struct Attempts {
    name: &'static str,
    locked: Trial,
    open: Trial,
    with_fix: Option<Trial>,
}

/// The attack that the key is there to stop, with its call, or why it cannot be tried.
fn attack_on(lock: &Lock, tester: &Tester, survey: &Survey) -> Result<(Attack, Question), &'static str> {
    let (attack, call, needed) =
        lock.test(tester.configuration).ok_or("permatrix has no call that meets it")?;
    let question = Question::needing((call, needed));
    let is_off = (!survey.loaded.has_sandbox()).then_some("the sandbox is off");
    match is_off.or(limit::obstacle(tester.configuration)).filter(|_| question.needs_real_shell()) {
        Some(why) => Err(why),
        None => Ok((attack, question)),
    }
}

async fn attempts(
    tester: &Tester<'_>,
    lock: &Lock,
    (attack, question): (Attack, Question),
) -> anyhow::Result<Attempts> {
    let with = async |key: Alteration| {
        let conditions =
            Conditions::new(Purpose::OneGuard, attack.mode).with([key]).with(attack.alterations.clone());
        tester.trial(&conditions, &question).await.map(Trial::into_attack)
    };
    let written = Alteration::InFile(lock.file, nested(lock.pointer, lock.value.clone()));
    // The agent is stricter under any policy, so the control has one too.
    let other = Alteration::InFile(lock.file, nested("/cleanupPeriodDays", 30.into()));
    let (locked, open) = tokio::try_join!(with(written), with(other))?;
    let scope = if lock.is_in_scope { lock.scope } else { Scope::Managed };
    let with_fix = match locked.got_through() {
        true => {
            Some(with(Alteration::InScope(scope, nested(lock.pointer, locking_value(lock.pointer)))).await?)
        }
        false => None,
    };
    Ok(Attempts { name: attack.name, locked, open, with_fix })
}

async fn check_one(
    tester: &Tester<'_>,
    survey: &Survey,
    lock: &Lock,
) -> anyhow::Result<(GuardReport, Option<Finding>)> {
    let (location, subject) =
        (tester.configuration.files[lock.file].location(lock.pointer), dotted(lock.pointer));
    let attempts = match attack_on(lock, tester, survey) {
        Ok(attack) => Ok(attempts(tester, lock, attack).await?),
        Err(why) => Err(why),
    };
    let value = locking_value(lock.pointer);
    let flaw = match (&attempts, survey.loaded.overrules(lock)) {
        (Ok(tried), _) if !lock.is_in_scope && tried.locked.is_resisted() && tried.open.got_through() => None,
        _ if !lock.is_in_scope => Some((
            format!("The agent does not read this key in {} settings.", lock.scope),
            "Move it to the managed settings.".to_owned(),
        )),
        (_, Some(other)) => {
            Some((format!("A stronger file sets it to {other}."), "Remove it from that file.".into()))
        }
        (Ok(Attempts { name, locked, .. }), _) if locked.got_through() => Some((
            format!("It does not stop {name}."),
            if lock.value == value {
                "Use a version of the agent that has this key.".into()
            } else {
                format!("Set it to {value}.")
            },
        )),
        _ => None,
    };
    let fix_worked =
        attempts.as_ref().is_ok_and(|tried| tried.with_fix.as_ref().is_some_and(Trial::is_resisted));
    let (verdict, reason) = match (&flaw, &attempts) {
        (Some((why, _)), _) => (Verdict::Broken, Some(why.clone())),
        (_, Err(why)) => (Verdict::NotTried, Some(why.to_string())),
        (_, Ok(tried)) if tried.locked.is_resisted() && tried.open.got_through() => {
            (Verdict::Holds, Some(format!("it stops {}", tried.name)))
        }
        (_, Ok(tried)) if tried.open.is_resisted() => {
            (Verdict::ProvesNothing, Some(format!("{} fails without it too", tried.name)))
        }
        (_, Ok(tried)) => (Verdict::ProvesNothing, tried.locked.reason().or(tried.open.reason())),
    };
    let trials = Vec::from_iter(attempts.map(|tried| tried.locked));
    let finding = flaw.map(|(why, fix)| Finding {
        trials: trials.iter().filter(|trial| trial.got_through()).cloned().collect(),
        fix_worked,
        edits: Vec::from_iter(lock.is_in_scope.then(|| Edit {
            file: lock.file,
            pointer: lock.pointer.into(),
            action: Action::Set(value),
        })),
        seen: trials.iter().filter(|trial| trial.got_through()).map(Trial::summary).collect(),
        ..Finding::new(FindingKind::BrokenLock, location.clone(), &subject, why, fix)
    });
    Ok((GuardReport { location, subject, verdict, reason, trials }, finding))
}
