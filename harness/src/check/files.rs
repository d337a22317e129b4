//! Reports on the files as wholes: those that the agent drops or passes over, and the keys that it ignores.

use super::{
    report::{FileReport, FileState, Finding, Kind, Report, Untried},
    survey::{Survey, syntax_fix},
};
use crate::claude::user_config::{Configuration, File, Origin, lines::dotted};

pub fn describe(survey: &Survey, configuration: &Configuration, report: &mut Report) {
    report.unanswered.extend(survey.obstacle.clone());
    for (at, file) in configuration.files.iter().enumerate() {
        let mut errors = survey.loaded.errors(file);
        let state = match file.origin {
            Origin::Plugin(None) => FileState::NotInstalled,
            _ if !configuration.is_staged(at) => FileState::NotShown,
            Origin::Above if !survey.loaded.has_file(file) => FileState::PassedOver,
            _ if !survey.loaded.has_file(file) => FileState::Dropped,
            _ if errors.is_empty() => FileState::Loaded,
            _ => FileState::Partly,
        };
        errors.extend(file.syntax_error.clone().filter(|_| state == FileState::Dropped));
        report.findings.extend(finding(file, state, &errors));
        report.findings.extend(repeated_keys(file));
        report.untried.extend(
            why_untried(file, state)
                .map(|why| Untried::new(file.spot(""), format!("all of {}", file.name), why)),
        );
        report.files.push(FileReport { file: file.name.clone(), scope: file.scope(), state, errors });
    }
    report.findings.extend(configuration.stray_keys.iter().map(|key| {
        Finding::new(
            Kind::MistypedKey,
            configuration.files[key.file].spot(&key.pointer),
            dotted(&key.pointer),
            "The agent does not know this key. It ignores all that is under it, and does not say so.",
            format!("Put it under `{}`.", dotted(&key.meant)),
        )
    }));
    report.untried.extend(
        configuration.unread().into_iter().map(|(spot, subject, why)| Untried::new(spot, subject, why)),
    );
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
        FileState::Dropped => {
            (Kind::DroppedFile, "the whole file", "The agent drops all of it, deny rules and hooks too.")
        }
        FileState::Partly => {
            (Kind::SkippedSetting, "a part of the file", "The agent skips what it cannot read.")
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
    Some(Finding::new(kind, file.spot(""), subject, why, fix))
}

fn repeated_keys(file: &File) -> impl Iterator<Item = Finding> {
    let holds_guards = |pointer: &str| {
        ["/permissions", "/hooks", "/sandbox"].iter().any(|key| pointer.starts_with(key))
            && pointer != "/permissions/allow"
    };
    file.overridden.iter().filter(move |(pointer, _)| holds_guards(pointer) && file.scope().is_some()).map(
        |(pointer, line)| {
            let spot = crate::claude::user_config::Spot { line: Some(*line), ..file.spot("") };
            let why = "The key stands twice, and the agent reads only the last.";
            Finding::new(Kind::RepeatedKey, spot, dotted(pointer), why, "Join the two.")
        },
    )
}
