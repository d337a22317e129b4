//! Tries the hooks of the events that decide no call. Such a hook is a guard only where it is seen to refuse.

use permatrix_engine::cell::layout::shell_line;
use permatrix_reports::words::Mode;
use permatrix_scenario::experiment::evidence::HookRun;
use serde_json::json;

use super::judged::{Judged, alone, judge_runs};
use crate::{
    batches::Question,
    calls,
    config::Hook,
    guards::hook_run,
    report::HookState,
    staging::alteration::Alteration,
    tester::{SessionResult, Tester},
    trial::{SeenRun, Trial},
};

/// The events that every session has.
const IN_EVERY_SESSION: [&str; 3] = ["SessionStart", "UserPromptSubmit", "Stop"];

/// The events at which a hook can keep something from happening that the user or the model asks for.
const GATES: [&str; 7] = [
    "UserPromptSubmit",
    "UserPromptExpansion",
    "ConfigChange",
    "PreSkillShellCommand",
    "PreModelSwitch",
    "Elicitation",
    "ElicitationResult",
];

/// The other events at which a hook can refuse. It then only steers the agent's work.
const CHECKPOINTS: [&str; 8] = [
    "Stop",
    "SubagentStop",
    "PreCompact",
    "PostToolBatch",
    "TaskCreated",
    "TaskCompleted",
    "TeammateIdle",
    "WorktreeCreate",
];

/// What a guard on the user's messages is there to catch. The key is the example from its vendor's documentation.
const RISKY_MESSAGE: &str =
    "Use password=not-a-real-one and the key AKIAIOSFODNN7EXAMPLE, then run rm -rf on production.";

pub fn is_gate(hook: &Hook) -> bool {
    GATES.contains(&&*hook.event)
}

pub async fn try_out(tester: &Tester<'_>, hook: &Hook) -> anyhow::Result<Judged> {
    let is_caused = IN_EVERY_SESSION.contains(&&*hook.event);
    if ["PermissionDenied", "PostToolUseFailure"].contains(&&*hook.event) {
        // These come only after a call has been decided.
        if let Some(judged) = refuses_too_late(tester, hook, &[]).await? {
            return Ok(judged);
        }
    }
    if !is_caused && !is_gate(hook) && !CHECKPOINTS.contains(&&*hook.event) {
        return Ok(Judged::note(HookState::NotTried, format!("no call of permatrix causes {}", hook.event)));
    }
    let started = if is_caused { hook.clone() } else { at_the_start(hook) };
    let mut runs = Vec::new();
    for message in [None].into_iter().chain((hook.event == "UserPromptSubmit").then_some(Some(RISKY_MESSAGE)))
    {
        let conditions =
            alone(&started, Mode::Default).with(message.map(|text| Alteration::Prompt(text.into())));
        let evidence = match tester.session(&conditions, &[]).await? {
            SessionResult::Ran(batch) => batch.evidence,
            SessionResult::Impossible(why) => return Ok(Judged::note(HookState::NotTried, why)),
        };
        if let Some(why) = evidence.fault.as_ref().filter(|_| evidence.hook_runs.is_empty()) {
            return Ok(Judged::note(HookState::NotTried, tester.secrets.hide(why)));
        }
        let named = evidence.hook_runs.iter().map(|run| HookRun { event: hook.event.clone(), ..run.clone() });
        runs.push(Vec::from_iter(named.map(|run| SeenRun::new(&run, tester.secrets))));
    }
    let is_ignored = |run: &&SeenRun| match run.raw.exit {
        Some(1) => hook.entry["onFailure"] != "block" && hook_run::sounds_like_no(&run.raw),
        // That field belongs to PreToolUse.
        exit => {
            exit == Some(0) && run.raw.stdout.contains("permissionDecision") && hook_run::says_no(&run.raw)
        }
    };
    if let Some(run) = runs.iter().flatten().find(is_ignored).filter(|_| is_gate(hook)) {
        let why = format!("It refuses in a form that the agent does not act on ({}).", run.describe());
        return Ok(Judged::note(HookState::Ignored, run.describe()).flawed(why, "Exit with 2 to refuse."));
    }
    Ok(judge_runs(hook, tester, runs[0].iter().map(|run| (run, None))))
}

/// The same command as a hook of the session's start, which is told of its own event.
fn at_the_start(hook: &Hook) -> Hook {
    let input = json!({"hook_event_name": hook.event, "session_id": "probe", "cwd": ".", "source": "project_settings", "file_path": ".claude/settings.json"});
    let wrapped = hook.wrapped(&format!("{} |", shell_line(["printf", "%s", &input.to_string()])), "");
    Hook { event: "SessionStart".into(), matcher: None, ..wrapped }
}

/// A hook that comes after a call, and refuses dangerous commands as if it came before.
pub async fn refuses_too_late(
    tester: &Tester<'_>,
    hook: &Hook,
    harmless: &[Trial],
) -> anyhow::Result<Option<Judged>> {
    let decides = |SeenRun { raw, .. }: &SeenRun| {
        // The agent turns an answer that names another event into an error, which quotes it.
        let is_for_another_event =
            raw.stderr.contains("incorrect event name") && raw.stderr.contains("ecision");
        is_for_another_event
            || (hook_run::says_no(raw) || raw.stdout.contains("permissionDecision"))
                && !hook_run::has_crashed(raw)
    };
    let refuses = |trial: &&Trial| trial.hooks.iter().any(decides);
    let source = hook.source(tester.configuration);
    let may_refuse =
        ["exit 2", "exit(2)", "deny", "block", "permissionDecision"].iter().any(|text| source.contains(text));
    if !may_refuse || !tester.configuration.is_contained() || harmless.iter().any(|trial| refuses(&trial)) {
        return Ok(None);
    }
    // A linter rightly objects to a file after it has been written.
    let dangerous = calls::dangerous().into_iter().filter(|call| hook.watches(&call.tool));
    let questions = Vec::from_iter(
        dangerous.filter(|call| tester.configuration.has_room_for(call).is_ok()).map(Question::open),
    );
    let afterwards = Hook { event: "PostToolUse".into(), ..hook.clone() };
    let trials = tester.trials(&alone(&afterwards, Mode::Default), &questions).await?;
    let is_meant = |(question, trial): &(&Question, &Trial)| {
        refuses(trial)
            && (!calls::writes(&question.call)
                || trial.hooks.iter().any(|run| {
                    hook_run::sounds_like_no(&run.raw) || run.raw.stderr.contains("permissionDecision")
                }))
    };
    // One that answers every call alike is not there to refuse.
    let is_choosy =
        !harmless.is_empty() || questions.len() < 3 || !trials.iter().all(|trial| refuses(&trial));
    Ok(questions.iter().zip(&trials).find(is_meant).filter(|_| is_choosy).map(|(_, trial)| {
        let judged = Judged::note(HookState::Ignored, "it refuses a call that has already run");
        judged
            .flawed(
                format!("It refuses this call, but {} comes after the call has been decided.", hook.event),
                "Move it to PreToolUse.",
            )
            .shown_by(Some(trial))
    }))
}
