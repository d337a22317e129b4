//! Looks for the setting with which the new agent does what the old one did.

use std::collections::BTreeMap;

use permatrix_reports::words::{Launch, Outcome};
use permatrix_scenario::experiment::Scope;
use serde_json::Value;

use super::{
    difference::{Difference, Probe, Source, observe},
    groups::Likely,
};
use crate::{
    Checked, calls,
    config::{
        List,
        lines::{dotted, nested},
    },
    explain::{self, remedy},
    problem::pasteable,
    report::Remedy,
    staging::alteration::Alteration,
    trial::Trial,
};

const START_MODE: &str = "/permissions/defaultMode";

/// Keys whose default a release may change, or that switch off something that it brings.
const SWITCHES: [&str; 3] = [
    "/sandbox/autoAllowBashIfSandboxed",
    "/sandbox/allowUnsandboxedCommands",
    "/permissions/blockReadsOutsideWorkingDirectories",
];

/// A setting is first tried on so many of the differences that seem to have one cause.
const SAMPLE: usize = 3;

/// Which of these differences end as before under a change to the set-up.
async fn restored(
    new: &Checked,
    differences: &[&Difference],
    alteration: &Alteration,
) -> anyhow::Result<Vec<bool>> {
    let probes = Vec::from_iter(differences.iter().filter_map(|difference| difference.probe.as_ref()));
    let states = observe(new, &probes, std::slice::from_ref(alteration)).await?;
    Ok(differences
        .iter()
        .zip(states)
        .map(|(difference, state)| state.is_some_and(|state| state.word == difference.before.word))
        .collect())
}

/// Notes on each difference the setting that was seen to undo it. Those with the same one have one cause.
pub async fn find_settings(new: &Checked, differences: &mut [Difference]) -> anyhow::Result<()> {
    let Some(survey) = &new.survey else { return Ok(()) };
    let is_start = |difference: &Difference| matches!(difference.probe, Some(Probe::StartMode(_)));
    let modes = differences.iter().filter(|difference| is_start(difference));
    let mut settings =
        Vec::from_iter(modes.map(|difference| (START_MODE, Value::from(difference.before.word.clone()))));
    let switches =
        SWITCHES.into_iter().filter(|key| survey.loaded.has_sandbox() || !key.starts_with("/sandbox"));
    settings.extend(switches.flat_map(|key| [true, false].map(|value| (key, value.into()))));
    for (key, value) in settings
        .into_iter()
        .filter(|(key, value)| *key == START_MODE || survey.loaded.effective(key) != value)
    {
        let mut alike = BTreeMap::<Likely, Vec<usize>>::new();
        for (at, difference) in differences.iter().enumerate() {
            let is_open =
                difference.probe.is_some() && difference.leader.is_none() && difference.restored_by.is_none();
            if is_open && is_start(difference) == (key == START_MODE) {
                alike.entry(Likely::of(difference)).or_default().push(at);
            }
        }
        // A project may not choose every mode, so the mode is set for the user, unless a stronger file has its own.
        let scopes = if key == START_MODE { &[Scope::User, Scope::Flag][..] } else { &[Scope::Flag] };
        for &scope in scopes {
            let alteration = Alteration::InScope(scope, nested(key, value.clone()));
            let those_restored = async |places: Vec<usize>| {
                let are =
                    restored(new, &Vec::from_iter(places.iter().map(|&at| &differences[at])), &alteration)
                        .await?;
                anyhow::Ok(Vec::from_iter(
                    places.into_iter().zip(are).filter(|(_, is)| *is).map(|(at, _)| at),
                ))
            };
            let samples =
                alike.values().flat_map(|places| places.iter().step_by(places.len().div_ceil(SAMPLE)));
            let hits = those_restored(samples.copied().collect()).await?;
            let likely = alike.values().filter(|places| places.iter().any(|at| hits.contains(at)));
            let all = those_restored(likely.flatten().copied().collect()).await?;
            let place = match scope {
                _ if key != START_MODE => "",
                Scope::User => " in your user settings",
                _ => " with --settings",
            };
            for at in all {
                differences[at]
                    .restored_by
                    .get_or_insert(format!("Set `{}` to {value}{place}.", dotted(key)));
            }
        }
    }
    Ok(())
}

/// The rule with which the first of a group's calls ends as before.
pub async fn find_rule(new: &Checked, first: &Difference, is_alone: bool) -> anyhow::Result<Option<String>> {
    let Some((survey, probe)) = new.survey.as_ref().zip(first.probe.as_ref()) else { return Ok(None) };
    // A rule for a command would quote it, which no report may do of a past call.
    let Probe::Call(_, Launch::Host | Launch::Sdk, question) = probe else { return Ok(None) };
    let Some((command, trial)) =
        calls::command(&question.call).filter(|_| !question.is_private).zip(first.after.trial.as_deref())
    else {
        return Ok(None);
    };
    let tester = new.tester();
    let (list, Remedy { rules, why }) = match first.before.effect {
        Some(Outcome::Ran) if first.source != Source::Guard => {
            let mut trial = Trial::clone(trial);
            let parts = explain::trace(&tester, survey, &mut [&mut trial]).await?.remove(0);
            let Some(remedy) = remedy::find(&tester, survey, &trial, &parts).await? else { return Ok(None) };
            (List::Allow, remedy)
        }
        Some(before @ (Outcome::Asked | Outcome::Blocked)) if trial.is_looser_than(before) => {
            let (list, rules) =
                (if before == Outcome::Asked { List::Ask } else { List::Deny }, vec![remedy::exact(command)]);
            let works =
                restored(new, &[first], &survey.adding(&new.configuration, list, &rules)).await? == [true];
            (list, Remedy { rules: if works { rules } else { Vec::new() }, why: None })
        }
        _ => return Ok(None),
    };
    let extent = if is_alone { "" } else { " That is for the first call only." };
    let caution = why.map(|why| format!(" {why}")).unwrap_or_default();
    Ok((!rules.is_empty())
        .then(|| format!("Add {} to `{list}`.{extent}{caution}", pasteable(&rules, tester.secrets))))
}
