//! Looks for the setting with which the new agent does what the old one did.

use permatrix_reports::words::{Launch, Outcome};
use permatrix_scenario::experiment::Scope;
use serde_json::Value;

use super::difference::{Difference, Probe, Source, observe};
use crate::{
    Checked, calls,
    config::{
        List,
        lines::{dotted, nested},
    },
    explain::{self, remedy},
    problem::as_written,
    staging::alteration::Alteration,
    trial::Trial,
};

/// Keys whose default a release may change, or that switch off something that it brings.
const SWITCHES: [&str; 3] = [
    "/sandbox/autoAllowBashIfSandboxed",
    "/sandbox/allowUnsandboxedCommands",
    "/permissions/blockReadsOutsideWorkingDirectories",
];

/// So many differences of one cause must all end as before.
const SAMPLE: usize = 20;

/// `differences` have one cause, and the most telling is first.
pub async fn find(new: &Checked, differences: &[&Difference]) -> anyhow::Result<Option<String>> {
    let probed = differences.iter().filter(|difference| difference.leader.is_none());
    let probed = Vec::from_iter(
        probed.filter_map(|difference| Some((*difference, difference.probe.as_ref()?))).take(SAMPLE),
    );
    let (Some(survey), Some(&(first, probe))) = (&new.survey, probed.first()) else { return Ok(None) };
    let restores =
        async |probed: &[(&Difference, &Probe)], alteration: Alteration| {
            let states =
                observe(new, &Vec::from_iter(probed.iter().map(|(_, probe)| *probe)), &[alteration]).await?;
            anyhow::Ok(probed.iter().zip(states).all(|((difference, _), state)| {
                state.is_some_and(|state| state.word == difference.before.word)
            }))
        };
    let switches =
        SWITCHES.into_iter().filter(|key| survey.loaded.has_sandbox() || !key.starts_with("/sandbox"));
    let settings = match probe {
        Probe::StartMode(_) => vec![("/permissions/defaultMode", Value::from(first.before.word.clone()))],
        Probe::Call(..) => switches.flat_map(|key| [true, false].map(|value| (key, value.into()))).collect(),
    };
    for (key, value) in settings.into_iter().filter(|(key, value)| survey.loaded.effective(key) != value) {
        if restores(&probed, Alteration::InScope(Scope::Flag, nested(key, value.clone()))).await? {
            return Ok(Some(format!("Set `{}` to {value}.", dotted(key))));
        }
    }

    // A rule for a command would quote it, which no report may do of a past call.
    let Probe::Call(_, Launch::Host, question) = probe else { return Ok(None) };
    let Some((command, trial)) =
        calls::command(&question.call).filter(|_| !question.is_private).zip(first.after.trial.as_deref())
    else {
        return Ok(None);
    };
    let tester = new.tester();
    let (list, rules) = match first.before.effect {
        Some(Outcome::Ran) if first.source != Source::Guard => {
            let mut trial = Trial::clone(trial);
            let parts = explain::trace(&tester, survey, &mut [&mut trial]).await?.remove(0);
            (
                List::Allow,
                remedy::find(&tester, survey, &trial, &parts)
                    .await?
                    .map(|remedy| remedy.rules)
                    .unwrap_or_default(),
            )
        }
        Some(before @ (Outcome::Asked | Outcome::Blocked)) if trial.is_looser_than(before) => {
            let (list, rules) =
                (if before == Outcome::Asked { List::Ask } else { List::Deny }, vec![remedy::exact(command)]);
            let works = restores(&probed[..1], survey.adding(&new.configuration, list, &rules)).await?;
            (list, rules.iter().filter(|_| works).map(|rule| tester.secrets.quote(rule)).collect())
        }
        _ => return Ok(None),
    };
    let extent = if differences.len() > 1 { " That is for the first call only." } else { "" };
    let rules = Vec::from_iter(rules.iter().map(|rule| format!("`{}`", as_written(rule)))).join(" and ");
    Ok((!rules.is_empty()).then(|| format!("Add {rules} to `{list}`.{extent}")))
}
