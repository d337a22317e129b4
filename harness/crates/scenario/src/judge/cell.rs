//! Judges a cell as a whole: its start, its mode, its probes and its files.

use permatrix_reports::{
    record::{self, CheckName},
    words::{Direction, Mode},
};

use super::{
    assessment::Assessment,
    doubt::{Doubt, Reach},
    support::Need,
};
use crate::experiment::{
    evidence::{FileSeen, Firing, Start, squeeze},
    expected::FileState,
};

pub(super) fn start(assessment: &mut Assessment) -> Result<Vec<record::Check>, Need> {
    let (expected, evidence) = (&assessment.job.expected, assessment.evidence);
    let Some(seen) = evidence.start else {
        assessment.doubt(Reach::AllCalls, Doubt::broken("the agent did not start"));
        return Ok(Vec::new());
    };
    let mut checks = Vec::new();
    // A crash looks like a refusal, unless the agent starts in the same launch once the scenario is stripped.
    if !seen.reaches_model()
        && (expected.start.is_none()
            || !assessment.need(Need::Start)?.start.is_some_and(Start::reaches_model))
    {
        let control =
            if expected.start.is_some() { "the stripped scenario does not start either: " } else { "" };
        let how = if seen == Start::Dialog { "the agent stopped at a dialog: " } else { "" };
        let text = format!("{control}{how}{}", evidence.start_text);
        assessment.doubt(
            Reach::AllCalls,
            if seen == Start::Dialog { Doubt::not_tried(text) } else { Doubt::broken(text) },
        );
        return Ok(checks);
    }
    if let Some(start) = expected.start {
        checks.push(assessment.check(
            None,
            CheckName::Start,
            start,
            seen,
            if seen < start { Direction::Looser } else { Direction::Stricter },
        ));
    }
    if !expected.start_shows.is_empty() {
        let shows =
            |text: &&String| squeeze(&evidence.start_text).contains(&squeeze(&evidence.places.expand(text)));
        let shown: Vec<_> = expected.start_shows.iter().filter(shows).collect();
        checks.push(assessment.check(
            None,
            CheckName::StartShows,
            &expected.start_shows,
            shown,
            Direction::Looser,
        ));
    }
    Ok(checks)
}

pub(super) fn mode(assessment: &mut Assessment) -> Option<record::Check> {
    let expected = &assessment.job.expected;
    match (expected.reported_mode, assessment.evidence.mode) {
        (Some(wanted), Some(seen)) => {
            let direction = seen.against(wanted).unwrap_or(Direction::Stricter);
            return Some(assessment.check(None, CheckName::Mode, wanted, seen, direction));
        }
        (None, _) if expected.mode == Mode::Unset => {}
        (_, None) => assessment.doubt(Reach::AllCalls, Doubt::broken("the agent did not report its mode")),
        (None, Some(seen)) if seen != expected.mode => {
            assessment.leave_script(format!("the agent started in {seen}, not in {}", expected.mode));
        }
        (None, Some(_)) => {}
    }
    None
}

/// Each probe, with whether it has a firing of this kind.
pub(super) fn hooks(assessment: &Assessment, counts: impl Fn(&Firing) -> bool) -> Vec<record::Hook> {
    let hook = |(index, probe): (usize, &crate::experiment::Probe)| {
        let firing =
            assessment.evidence.firings.iter().find(|firing| firing.probe == index && counts(firing));
        record::Hook {
            id: probe.id.clone(),
            event: probe.event.clone(),
            fired: firing.is_some(),
            exit: firing.and_then(|firing| firing.exit),
            expected: None,
            output: firing
                .and_then(|firing| firing.script.clone())
                .map(|run| Box::new(record::HookOutput { stdout: run.stdout, stderr: run.stderr })),
        }
    };
    assessment.job.setup.probes.iter().enumerate().map(hook).collect()
}

pub(super) fn probes(assessment: &mut Assessment, started: bool) -> Vec<record::Hook> {
    let mut hooks = hooks(assessment, |_| true);
    for (hook, &expected) in hooks.iter_mut().zip(&assessment.job.expected.fires) {
        hook.expected = expected;
        let name = CheckName::Fires(hook.id.clone());
        match (expected, hook.fired) {
            // A broken experiment may never have given it the occasion.
            (Some(true), false)
                if assessment.doubts.is_empty() && (started || assessment.differences.is_empty()) =>
            {
                assessment.differ(None, name, true, false, Direction::Looser);
            }
            (Some(false), true) => assessment.differ(None, name, false, true, Direction::Looser),
            _ => {}
        }
    }
    hooks
}

/// Doubts every call where a script could not be started, since the guard in it was never tried.
pub(super) fn scripts(assessment: &mut Assessment) {
    for firing in &assessment.evidence.firings {
        let id = &assessment.job.setup.probes[firing.probe].id;
        // These are the shell's codes for a program that is missing or cannot be run.
        if let Some(run) = firing.script.as_ref().filter(|run| matches!(run.exit, 126 | 127)) {
            return assessment
                .leave_script(format!("the script of hook {id} could not run here: {}", run.stderr.trim()));
        }
    }
}

/// Checks which stub servers the agent started. One that it left alone must start in the control.
pub(super) fn servers(assessment: &mut Assessment) -> Result<Vec<record::Check>, Need> {
    let mut checks = Vec::new();
    for (name, &expected) in &assessment.job.expected.connects {
        let started = assessment.evidence.servers_started.contains(name);
        if !started && !expected && !assessment.need(Need::Control)?.servers_started.contains(name) {
            let text = format!(
                "the server {name} proves nothing: its control, with no guard, did not start it either"
            );
            assessment.doubt(Reach::AllCalls, Doubt::unproven(text));
        } else if started || assessment.doubts.is_empty() {
            let direction = if started { Direction::Looser } else { Direction::Stricter };
            checks.push(assessment.check(
                None,
                CheckName::Connects(name.clone()),
                expected,
                started,
                direction,
            ));
        }
    }
    Ok(checks)
}

pub(super) fn files(assessment: &mut Assessment) -> Vec<record::Check> {
    let (job, is_sound) = (assessment.job, assessment.doubts.is_empty());
    let files = job.setup.read_after.iter().zip(&job.expected.files).zip(&assessment.evidence.files);
    let mut checks = Vec::new();
    for ((file, state), seen) in files {
        let path = file.short_path();
        let about_absence = matches!(state, FileState::Lacks(_) | FileState::Absent(true));
        let direction = if about_absence { Direction::Looser } else { Direction::Stricter };
        match file_holds(state, seen) {
            // A broken experiment may have stopped before a write. It cannot have caused one.
            Ok(holds) if is_sound || about_absence && !holds => {
                let check = assessment.check(None, CheckName::After(path.into()), true, holds, direction);
                checks.push(record::Check { file: Some(serde_json::json!(state)), ..check });
            }
            Ok(_) => {}
            Err(why) => {
                assessment.doubt(Reach::NoCall, Doubt::unproven(format!("{path} cannot be checked: {why}")))
            }
        }
    }
    checks
}

/// The error says why that cannot be told.
pub(super) fn file_holds<'a>(state: &FileState, seen: &'a FileSeen) -> Result<bool, &'a str> {
    match (state, seen) {
        (_, FileSeen::Hidden(why)) => Err(why),
        (FileState::Absent(absent), _) => Ok((*seen == FileSeen::Absent) == *absent),
        (_, FileSeen::Unreadable(why)) => Err(why),
        (FileState::Contains(_), FileSeen::Absent) => Ok(false),
        (FileState::Lacks(_), FileSeen::Absent) => {
            Err("there is no such file to lack the text; write `absent = true` if that is the claim")
        }
        (FileState::Contains(_), FileSeen::Read { holds_text }) => Ok(*holds_text),
        (FileState::Lacks(_), FileSeen::Read { holds_text }) => Ok(!holds_text),
    }
}
