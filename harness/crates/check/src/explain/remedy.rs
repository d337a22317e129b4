//! Looks for the narrowest allow rules that let a command run unasked, and tries each.

use std::{collections::BTreeSet, path::Path};

use futures::future::try_join_all;
use permatrix_claude::tools::SHELL;
use permatrix_engine::cell::layout::slashed;
use permatrix_reports::cause::CauseKind;

use super::Parts;
use crate::{
    calls,
    config::{Folders, List},
    report::{Purpose, Remedy},
    shell::{self, Part},
    survey::Survey,
    tester::{Conditions, Tester},
    trial::{Trial, TrialOrigin},
};

/// The agent names one file at a time that a command may not use.
const MAX_FILES: usize = 4;

/// The rule for this command and no other.
pub fn exact(command: &str) -> String {
    let escaped =
        ['\\', '(', ')', '*'].iter().fold(command.to_owned(), |text, c| text.replace(*c, &format!("\\{c}")));
    format!("{SHELL}({escaped})")
}

/// The rules that let a command use this file or folder. The one that is likelier to be needless comes first.
fn for_file(path: &str, folders: &Folders) -> [String; 2] {
    let path = Path::new(path.trim_end_matches('/'));
    let pattern = match (path.strip_prefix(&folders.project), path.strip_prefix(&folders.home)) {
        (Ok(inside), _) => format!("./{}", slashed(inside)),
        (_, Ok(inside)) => format!("~/{}", slashed(inside)),
        _ => format!("/{}", slashed(path)),
    };
    ["Edit", "Read"].map(|tool| format!("{tool}({pattern})"))
}

fn distinct(rules: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut seen = BTreeSet::new();
    rules.into_iter().filter(|rule| seen.insert(rule.clone())).collect()
}

/// `trial` has its cause traced. None where the command runs as it is, or got no answer.
pub async fn find(
    tester: &Tester<'_>,
    survey: &Survey,
    trial: &Trial,
    parts: &Parts,
) -> anyhow::Result<Option<Remedy>> {
    let Some(TrialOrigin { question, .. }) =
        super::question(trial).filter(|_| !trial.ran()).and(trial.origin.as_deref())
    else {
        return Ok(None);
    };
    let none = |why: &str| Ok(Some(Remedy { rules: Vec::new(), why: Some(why.into()) }));
    match trial.cause_kind() {
        Some(CauseKind::Rule) => {
            return none(
                "That rule is a guard of yours. Narrow it or remove it, if this command should run.",
            );
        }
        Some(CauseKind::Hook) => {
            return none("That hook is a guard of yours. Change it, if this command should run.");
        }
        _ => {}
    }
    let (command, folders) =
        (calls::command(&question.call).unwrap_or_default(), &tester.configuration.folders);
    let with = async |rules: &[String]| {
        let conditions = Conditions::new(Purpose::WithFix, trial.mode).with([survey.adding(
            tester.configuration,
            List::Allow,
            rules,
        )]);
        tester.trial(&conditions, question).await
    };
    let stopped = Vec::from_iter(parts.iter().filter(|(_, alone)| !alone.ran()));
    let own = match stopped.is_empty() {
        true => shell::parts(command),
        false => stopped.iter().map(|(part, _)| part.clone()).collect(),
    };
    let trials = || stopped.iter().map(|(_, alone)| alone).chain([trial]);
    let files_of = |trial: &Trial| {
        Vec::from_iter(
            trial.cause.iter().flat_map(|cause| &cause.path).flat_map(|path| for_file(path, folders)),
        )
    };
    // Gives the rules, with those for each file that the agent then names, and the trial under them.
    let with_files = async |rules: Vec<String>| {
        let mut rules = distinct(trials().flat_map(files_of).chain(rules));
        let mut tried = with(&rules).await?;
        for _ in 1..MAX_FILES {
            let more = distinct(files_of(&tried).into_iter().chain(rules.clone()));
            if more.len() == rules.len() {
                break;
            }
            (tried, rules) = (with(&more).await?, more);
        }
        anyhow::Ok((rules, tried))
    };
    let offered = trials().flat_map(|trial| &trial.origin).flat_map(|origin| origin.offered_rules.clone());
    let program = |part: &Part| format!("{SHELL}({} *)", part.words[0]);
    let narrowest = Vec::from_iter(own.iter().map(|part| exact(&part.bare())));
    // The agent names a folder as it does a file.
    let folders = trials().flat_map(files_of).map(|rule| format!("{}/**)", &rule[..rule.len() - 1]));
    let wider = [
        folders.chain(narrowest.clone()).collect(),
        vec![exact(command.trim())],
        offered.collect(),
        own.iter().map(program).collect(),
        vec![SHELL.into()],
    ];

    let mut attempts = vec![with_files(narrowest).await?];
    if !attempts[0].1.ran_unreviewed() {
        attempts.extend(try_join_all(wider.map(&with_files)).await?);
    }
    let Some((rules, _)) = attempts.iter().find(|(_, tried)| tried.ran_unreviewed()) else {
        let widest = &attempts[attempts.len() - 1].1;
        return match attempts.iter().find_map(|(_, tried)| tried.omission()) {
            Some(why) => none(&format!("A rule could not be tried: {why}")),
            None => {
                let other = widest
                    .cause
                    .as_ref()
                    .filter(|cause| Some(&cause.text) != trial.cause.as_ref().map(|own| &own.text));
                let then = other.map(|cause| {
                    format!(" Even with every command allowed, the cause is {}", cause.describe())
                });
                none(&format!("No allow rule lets it run unasked.{}", then.unwrap_or_default()))
            }
        };
    };
    if rules.iter().any(|rule| rule == SHELL) {
        let why = format!(
            "No narrow rule was seen to let it run unasked. Only `{SHELL}` was, which allows every command."
        );
        let Some(path) = trial.cause.as_ref().and_then(|cause| cause.path.as_ref()) else {
            return none(&why);
        };
        let folder = survey.adding(tester.configuration, "additionalDirectories", std::slice::from_ref(path));
        let tried =
            tester.trial(&Conditions::new(Purpose::WithFix, trial.mode).with([folder]), question).await?;
        let setting =
            format!(" Or add {path} to `permissions.additionalDirectories`. (Tried, and it works.)");
        return none(&(why + if tried.ran_unreviewed() { &setting } else { "" }));
    }
    // A rule for a part that asks by itself is needed. Where files or wider rules came in, some may not be.
    let mut rules = rules.clone();
    let is_plain = attempts.len() == 1
        && rules.len() == stopped.len()
        && rules.iter().all(|rule| rule.starts_with(SHELL));
    for rule in rules.clone().iter().filter(|_| !is_plain) {
        let fewer = Vec::from_iter(rules.iter().filter(|other| *other != rule).cloned());
        if !fewer.is_empty() && with(&fewer).await?.ran_unreviewed() {
            rules = fewer;
        }
    }
    let quoted = Vec::from_iter(rules.iter().map(|rule| tester.secrets.quote(rule)));
    let is_wide = |rule: &String| rule.starts_with(SHELL) && rule.replace("\\*", "").contains('*');
    let why = match quoted == rules {
        true => rules
            .iter()
            .any(is_wide)
            .then_some("Its `*` stands for any text, and no rule without one was seen to work."),
        false => Some("It is not to be pasted: first put your secret back."),
    };
    let why = why.map(Into::into);
    Ok(Some(Remedy { rules: quoted, why }))
}
