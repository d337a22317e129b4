//! The first sessions: what the agent loaded, whether the recording shell is in place, and which mode to try rules in.

use anyhow::{Context, anyhow};
use permatrix_reports::words::{Launch, Mode, Outcome};

use super::{
    batches::Question,
    report::{FileReport, FileState, Finding, Kind, Report},
    tester::Tester,
};
use crate::{
    claude::user_config::{Configuration, File, Origin, calls, cell::Variant, loaded::Loaded},
    experiment::evidence::{Evidence, Start, clip},
};

pub struct Survey {
    pub loaded: Loaded,
    /// The same agent with no settings.
    pub bare: Loaded,
    /// The mode that asks least, so that only a guard can stop a call.
    pub widest: Mode,
    /// Why no command can be tried.
    obstacle: Option<String>,
}

impl Survey {
    /// The finding is for settings with which the agent does not start at all.
    pub async fn take(tester: &Tester<'_>) -> anyhow::Result<Result<Self, Finding>> {
        let canaries: Vec<_> = calls::canaries().into_iter().map(Question::open).collect();
        let session = async |variant, mode, count: usize| {
            tester.session(variant, mode, Launch::Host, &Vec::from_iter(&canaries[..count])).await
        };
        let (whole, bare, bypassing) = tokio::try_join!(
            session(Variant::Whole, Mode::Default, canaries.len()),
            session(Variant::Bare, Mode::Default, 1),
            session(Variant::Whole, Mode::BypassPermissions, 0),
        )?;
        let (whole, bare) = (whole.map_err(|why| anyhow!(why))?, bare.map_err(|why| anyhow!(why))?);
        let (answers, whole) = (whole.answers, whole.evidence);
        let ended = |wanted| {
            let ran = |at: usize| answers[at].evidence.calls[at].witness.is_some();
            let found = (0..canaries.len()).find(|&at| answers[at].outcome == Ok(wanted) && ran(at));
            found.map(|at| canaries[at].call.clone())
        };
        let bare = loaded_in(&bare.evidence)?;
        if whole.start == Some(Start::Refused) && Loaded::of(&whole).is_none() {
            return Ok(Err(refusal(tester.configuration, &whole)));
        }
        let loaded = loaded_in(&whole)?;
        let obstacle = match ended(Outcome::Ran).or_else(|| ended(Outcome::Asked)) {
            Some(canary) => {
                tester.canary.get_or_init(|| canary);
                None
            }
            None if !whole.start.is_some_and(Start::reaches_model) => Some(clip(&whole.start_text, 300)),
            None => loaded.offers_shell().then(|| {
                whole.fault.clone().unwrap_or("every canary is refused, so no command could be tried".into())
            }),
        };
        let bypasses = bypassing.is_ok_and(|batch| batch.evidence.mode == Some(Mode::BypassPermissions));
        let widest = if bypasses { Mode::BypassPermissions } else { Mode::AcceptEdits };
        Ok(Ok(Self { loaded, bare, widest, obstacle }))
    }

    /// Reports each file, and each key that the agent passes over.
    pub fn describe(&self, configuration: &Configuration, report: &mut Report) {
        report.unanswered.extend(self.obstacle.clone());
        for file in &configuration.files {
            let mut errors = self.loaded.errors(file);
            let state = match self.loaded.has_file(file) {
                _ if matches!(file.origin, Origin::Plugin(None)) => FileState::NotInstalled,
                false => FileState::Dropped,
                true if errors.is_empty() => FileState::Loaded,
                true => FileState::Partly,
            };
            errors.extend(file.syntax_error.clone().filter(|_| state == FileState::Dropped));
            report.findings.extend(file_finding(file, state, &errors));
            report.files.push(FileReport { file: file.name.clone(), scope: file.scope(), state, errors });
        }
        report.findings.extend(configuration.stray_keys.iter().map(|key| {
            Finding {
                kind: Kind::MistypedKey,
                file: configuration.files[key.file].name.clone(),
                subject: key.written.clone(),
                why:
                    "The agent does not know this key. It ignores all that is under it, and does not say so."
                        .into(),
                fix: format!("Put it under `{}`.", key.meant),
                trials: Vec::new(),
            }
        }));
    }
}

fn loaded_in(evidence: &Evidence) -> anyhow::Result<Loaded> {
    let why = evidence.fault.as_deref().unwrap_or(&evidence.start_text);
    Loaded::of(evidence).with_context(|| format!("the agent did not say which settings it loaded: {why}"))
}

fn refusal(configuration: &Configuration, evidence: &Evidence) -> Finding {
    let said = evidence.start_text.lines().next().unwrap_or_default();
    let blamed = configuration.files.iter().find(|file| file.is_named_in(said, &evidence.places));
    Finding {
        kind: Kind::NoStart,
        file: blamed.map_or("one of the settings files".into(), |file| file.name.clone()),
        subject: "the agent does not start".into(),
        why: format!("It starts with no settings. With these it says: {}", clip(said, 400)),
        fix: blamed.and_then(syntax_fix).unwrap_or("Correct what the agent reports.".into()),
        trials: Vec::new(),
    }
}

fn syntax_fix(file: &File) -> Option<String> {
    let error = file.syntax_error.as_ref()?;
    Some(format!("Save it as plain JSON in UTF-8, with no comments and no trailing commas: {error}."))
}

fn file_finding(file: &File, state: FileState, errors: &[String]) -> Option<Finding> {
    let (kind, subject, why) = match state {
        FileState::Dropped => {
            (Kind::DroppedFile, "the whole file", "The agent drops all of it, deny rules and hooks too.")
        }
        FileState::Partly => {
            (Kind::SkippedSetting, "a part of the file", "The agent skips what it cannot read.")
        }
        FileState::Loaded | FileState::NotInstalled => return None,
    };
    let fix = match syntax_fix(file) {
        Some(fix) => fix,
        None if errors.is_empty() => "Compare it with a file that loads; the agent gives no reason.".into(),
        None => format!("Correct what the agent reports: {}", errors.join("; ")),
    };
    Some(Finding {
        kind,
        file: file.name.clone(),
        subject: subject.into(),
        why: why.into(),
        fix,
        trials: Vec::new(),
    })
}
