//! Asks the agent whether it reads the keys that permatrix does not know.

use permatrix_reports::words::Mode;
use permatrix_scenario::experiment::Scope;
use serde_json::json;

use crate::{
    config::{
        contents, keys,
        lines::{self, dotted, nested},
    },
    loaded::Loaded,
    report::{Finding, FindingKind, Purpose, Report, Untried},
    staging::alteration::Alteration,
    survey::Survey,
    tester::{Conditions, Tester},
};

pub async fn describe(tester: &Tester<'_>, survey: &Survey, report: &mut Report) -> anyhow::Result<()> {
    let configuration = tester.configuration;
    // Each with its file, and with the key that was probably meant.
    let mut doubtful = Vec::from_iter(
        configuration.stray_keys.iter().map(|key| (key.file, key.pointer.clone(), Some(&key.meant))),
    );
    for (at, file, _) in configuration.settings().filter(|&(at, ..)| survey.has_file(configuration, at)) {
        for key in keys::unknown(file.at("")) {
            let overlaps = |stray: &str| {
                [(stray, &*key.pointer), (&key.pointer, stray)]
                    .iter()
                    .any(|(a, b)| format!("{a}/").starts_with(&format!("{b}/")))
            };
            match configuration.stray_keys.iter().any(|stray| stray.file == at && overlaps(&stray.pointer)) {
                true => {}
                false if key.may_guard => doubtful.push((at, key.pointer, None)),
                false => report.unknown_keys.push(format!("{} ({})", dotted(&key.pointer), file.name)),
            }
        }
    }
    // The agent passes over a key that it does not know, and complains of a wrong value for one that it does.
    let outside_hooks = doubtful.iter().filter(|(_, pointer, _)| !pointer.starts_with("/hooks/"));
    let wrong: Vec<_> = outside_hooks
        .map(|(_, pointer, _)| Alteration::InScope(Scope::Local, nested(pointer, json!([[{}]]))))
        .collect();
    let complaints = match wrong.is_empty() {
        true => None,
        false => {
            let batch =
                tester.session(&Conditions::new(Purpose::OneGuard, Mode::Default).with(wrong), &[]).await?;
            batch.evidence().and_then(|evidence| Loaded::of(&evidence))
        }
    };
    for (file, pointer, meant) in doubtful {
        let (file, name) = (&configuration.files[file], dotted(&pointer));
        let is_read = match &lines::keys(&pointer)[..] {
            [hooks, event, .., field] if hooks == "hooks" => Some(survey.loaded.has_hook_field(event, field)),
            [variables, ..] if variables == "env" => Some(false),
            _ => complaints.as_ref().map(|loaded| {
                loaded.faulted_keys().any(|key| format!("{key}.").starts_with(&format!("{name}.")))
            }),
        };
        let seen = contents::below(&pointer, file.at(&pointer))
            .iter()
            .map(|guard| tester.secrets.quote(guard))
            .collect();
        let untried = |why| Untried::new(file.location(&pointer), &name, why);
        match (is_read, meant) {
            (Some(true), _) => report.untried.push(Untried {
                seen,
                ..untried("the agent reads this key, and permatrix does not know it")
            }),
            (None, None) => report
                .untried
                .push(Untried { seen, ..untried("the agent did not say whether it reads this key") }),
            (_, meant) => {
                let why =
                    "The agent does not know this key. It ignores all that is under it, and does not say so.";
                let fix = meant.map_or(
                    "Remove it, and put any rules in it under `permissions.deny` or `permissions.ask`."
                        .into(),
                    |meant| format!("Put it under `{}`.", dotted(meant)),
                );
                let fix = if pointer.starts_with("/hooks/") {
                    "Correct the field's name, or remove it.".into()
                } else {
                    fix
                };
                report.findings.push(Finding {
                    seen,
                    ..Finding::new(FindingKind::MistypedKey, file.location(&pointer), &name, why, fix)
                });
            }
        }
    }
    Ok(())
}
