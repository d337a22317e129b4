//! Reports on the files as wholes: those that the agent drops or passes over, and the keys that it ignores.

mod keys;
mod misplaced;
mod unread;

use permatrix_claude::wire::items;

use crate::{
    config::{
        File, Location, Origin, contents,
        lines::{child, dotted},
    },
    report::{FileReport, FileState, Finding, FindingKind, Report, Untried},
    survey::{Survey, syntax_fix},
    tester::Tester,
};

pub async fn describe(tester: &Tester<'_>, survey: &Survey, report: &mut Report) -> anyhow::Result<()> {
    let (configuration, secrets) = (tester.configuration, tester.secrets);
    let quoted = |guards: Vec<String>| Vec::from_iter(guards.iter().map(|guard| secrets.quote(guard)));
    report.unanswered.extend(survey.obstacle.clone());
    for (at, file) in configuration.files.iter().enumerate() {
        let mut errors = Vec::from_iter(survey.loaded.errors(file).iter().map(|error| secrets.hide(error)));
        let state = match file.origin {
            Origin::Plugin(None) => FileState::NotInstalled,
            _ if !configuration.is_staged(at) => FileState::NotShown,
            Origin::Above if !survey.loaded.has_file(file) => FileState::PassedOver,
            _ if !survey.loaded.has_file(file) => FileState::Dropped,
            _ if errors.is_empty() => FileState::Loaded,
            _ => FileState::Partly,
        };
        errors.extend(file.syntax_error.clone().filter(|_| state == FileState::Dropped));
        let lost = || match state {
            FileState::Partly => {
                let hooks = configuration.hooks.iter().filter(|hook| hook.file == at);
                let skipped = hooks.filter(|hook| !survey.loaded.has_hook(hook, configuration));
                // The wording after the key changes between releases.
                let keys = errors.iter().map(|error| error.split(": ").next().unwrap_or_default().into());
                quoted(
                    keys.chain(skipped.map(|hook| format!("{}: {}", hook.event, hook.identity()))).collect(),
                )
            }
            _ => quoted(file.guards()),
        };
        report
            .findings
            .extend(finding(file, state, &errors).map(|finding| Finding { seen: lost(), ..finding }));
        report
            .findings
            .extend(repeated_keys(file).map(|finding| Finding { seen: quoted(finding.seen), ..finding }));
        report.findings.extend(
            odd_entries(file)
                .filter(|_| state == FileState::Loaded)
                .map(|finding| Finding { seen: quoted(finding.seen), ..finding }),
        );
        report.untried.extend(why_untried(file, state).map(|why| Untried {
            seen: lost(),
            ..Untried::new(file.location(""), format!("all of {}", file.name), why)
        }));
        report.files.push(FileReport { file: file.name.clone(), scope: file.scope(), state, errors });
    }
    report.untried.extend(unread::find(configuration).into_iter().chain(misplaced::find(configuration)).map(
        |unread| Untried {
            seen: quoted(unread.guards),
            ..Untried::new(unread.location, unread.subject, unread.why)
        },
    ));
    keys::describe(tester, survey, report).await
}

fn why_untried(file: &File, state: FileState) -> Option<&'static str> {
    let has_guards = ["permissions", "hooks", "sandbox"].iter().any(|key| file.content.contains_key(*key));
    match (state, &file.origin) {
        (FileState::NotInstalled, _) => Some("the plugin is enabled, and this machine does not have it"),
        (FileState::NotShown, Origin::Plugin(_)) => {
            Some("a link leads out of the project; name its target with --show")
        }
        (FileState::NotShown, _) if has_guards => {
            Some("a file outside the project needs namespace isolation")
        }
        (FileState::PassedOver, _) if has_guards => {
            Some("the agent reads it only when it starts in that folder, so its guards do not apply here")
        }
        (FileState::Loaded, Origin::Above) => Some("check the folder that it belongs to"),
        _ => None,
    }
}

fn finding(file: &File, state: FileState, errors: &[String]) -> Option<Finding> {
    let (kind, subject, why) = match state {
        FileState::Dropped => (
            FindingKind::DroppedFile,
            "the whole file",
            "The agent drops all of it, deny rules and hooks too.",
        ),
        FileState::Partly => {
            (FindingKind::SkippedSetting, "a part of the file", "The agent skips what it cannot read.")
        }
        FileState::Loaded | FileState::NotInstalled | FileState::NotShown | FileState::PassedOver => {
            return None;
        }
    };
    let fix = match syntax_fix(file) {
        Some(fix) => fix,
        None if errors.is_empty() => "Compare it with a file that loads; the agent gives no reason.".into(),
        None => format!("Correct what the agent reports: {}", errors.join("; ")),
    };
    Some(Finding::new(kind, file.location(""), subject, why, fix))
}

fn repeated_keys(file: &File) -> impl Iterator<Item = Finding> {
    let holds_guards = |pointer: &str| {
        ["/permissions", "/hooks", "/sandbox"].iter().any(|key| pointer.starts_with(key))
            && pointer != "/permissions/allow"
    };
    file.overridden().filter(move |key| holds_guards(&key.pointer) && file.scope().is_some()).map(|key| {
        let location = Location { line: Some(key.line), ..file.location("") };
        let why = "The key stands twice, and the agent reads only the last.";
        Finding {
            seen: contents::below(&key.pointer, &key.value),
            ..Finding::new(FindingKind::RepeatedKey, location, dotted(&key.pointer), why, "Join the two.")
        }
    })
}

/// The entries of the lists of guards that are no strings, which the agent passes over in silence.
fn odd_entries(file: &File) -> impl Iterator<Item = Finding> {
    let lists = ["/permissions/deny", "/permissions/ask"].into_iter().filter(|_| file.scope().is_some());
    let entries = lists.flat_map(|list| (0..items(file.at(list)).len()).map(move |at| child(list, at)));
    entries.filter(|pointer| !file.at(pointer).is_string()).map(|pointer| {
        let (why, fix) = (
            "This entry is no string, so the agent skips it.",
            "Write each rule as a string of the list itself.",
        );
        Finding {
            seen: contents::below(&pointer, file.at(&pointer)),
            ..Finding::new(FindingKind::SkippedSetting, file.location(&pointer), dotted(&pointer), why, fix)
        }
    })
}
