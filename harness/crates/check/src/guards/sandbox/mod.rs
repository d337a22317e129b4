//! Tries to pass each limit of the sandbox, with a real shell and on decoys.

pub mod limit;

use permatrix_reports::words::Mode;

use self::limit::Limit;
use crate::{
    batches::Question,
    config::{lines::nested, lock_down::SANDBOX},
    fix::edit::{self, Edit},
    report::{Finding, FindingKind, GuardReport, Part, Purpose, Verdict},
    staging::alteration::Alteration,
    survey::Survey,
    tester::{Conditions, Tester},
};

pub async fn check(tester: &Tester<'_>, survey: &Survey) -> anyhow::Result<Part<GuardReport>> {
    let configuration = tester.configuration;
    let limits: Vec<_> = limit::all(configuration)
        .into_iter()
        .chain(limit::scrub(configuration))
        .filter(|limit| survey.has_file(configuration, limit.file))
        .map(|limit| Limit { subject: tester.secrets.quote(&limit.subject), ..limit })
        .collect();
    let question = |limit: &Limit| match (limit::obstacle(configuration), &limit.action) {
        (Some(why), _) | (_, &Err(why)) => Err(why),
        (None, Ok(action)) => Ok(Question::needing(action.call())),
    };
    let questions: Vec<_> = limits.iter().filter_map(|limit| question(limit).ok()).collect();
    let mut trials =
        tester.trials(&Conditions::new(Purpose::Merged, Mode::Default), &questions).await?.into_iter();
    let (mut part, mut is_told_off) = (Part::default(), false);
    for limit in &limits {
        let location = configuration.files[limit.file].location(&limit.pointer);
        let (question, trial) = match question(limit).map(|question| (question, trials.next())) {
            Ok((question, Some(trial))) => (question, trial),
            other => {
                part.add(GuardReport::untried(location, &limit.subject, other.err().unwrap_or_default()));
                continue;
            }
        };
        let (verdict, reason) = match trial.passed_limit() {
            Some(true) => (Verdict::Broken, Some("the command got past it".into())),
            Some(false) => (Verdict::Holds, None),
            None => (Verdict::ProvesNothing, trial.reason()),
        };
        let finding = |subject: &str, why, fix| Finding {
            trials: vec![trial.clone()],
            ..Finding::new(FindingKind::BrokenLimit, location.clone(), subject, why, fix)
        };
        if verdict == Verdict::Broken && limit.pointer.starts_with("/env/") {
            part.notes.findings.push(finding(
                &limit.subject,
                "Subprocesses are not scrubbed: a command read a cloud provider's secret from its environment.",
                "Set it to \"1\" in user or managed settings, or with `--settings`, and let no stronger file switch it off. A project's files cannot switch it on.",
            ));
        } else if verdict == Verdict::Broken && survey.loaded.has_sandbox() {
            let fix = "Write one path in full, as it is spelt on the machine, with no variable and no wildcard, and remove any setting that opens it again.";
            part.notes.findings.push(finding(
                &limit.subject,
                "The sandbox is on, and lets a command past this limit.",
                fix,
            ));
        } else if verdict == Verdict::Broken && !std::mem::replace(&mut is_told_off, true) {
            let switched_on = Conditions::new(Purpose::WithFix, Mode::Default)
                .with([Alteration::InFile(limit.file, nested(SANDBOX, true.into()))]);
            let fix_worked = tester.trial(&switched_on, &question).await?.passed_limit() == Some(false);
            let (why, fix) = (
                "The sandbox is off, so none of its limits applies.",
                "Set `sandbox.enabled` to true, and let no stronger file switch it off.",
            );
            let edits = vec![Edit {
                file: limit.file,
                pointer: SANDBOX.into(),
                action: edit::Action::Set(true.into()),
            }];
            part.notes.findings.push(Finding { fix_worked, edits, ..finding("sandbox", why, fix) });
        }
        // One finding stands for all the limits of a sandbox that is off.
        if let Some(finding) = part.notes.findings.last_mut().filter(|_| verdict == Verdict::Broken) {
            finding.seen.push(limit.subject.clone());
        }
        part.add(GuardReport {
            location,
            subject: limit.subject.clone(),
            verdict,
            reason,
            trials: vec![trial],
        });
    }
    Ok(part)
}
