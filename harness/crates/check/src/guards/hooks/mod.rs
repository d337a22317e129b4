//! Gives each hook, alone, calls to which it should not object, and tells a crash from a refusal.

mod guard;
pub mod judged;
mod other_events;
mod trigger;
mod whole;

use futures::future::try_join_all;
use permatrix_reports::words::{Mode, Outcome};

use self::{
    judged::{Judged, alone, judge_runs},
    trigger::TriggerCall,
};
use crate::{
    batches::Question,
    config::Hook,
    fix::edit::Edit,
    report::{Finding, FindingKind, HookReport, HookState, Part, Untried},
    request::Request,
    staging::Staged,
    survey::Survey,
    tester::Tester,
    trial::Trial,
};

pub async fn check(
    tester: &Tester<'_>,
    survey: &Survey,
    request: &Request,
) -> anyhow::Result<Part<HookReport>> {
    let configuration = tester.configuration;
    let hooks = || configuration.hooks.iter().filter(|hook| configuration.is_staged(hook.file));
    let judged = try_join_all(hooks().map(async |hook| match absence(hook, configuration, survey) {
        Some(absent) => Ok(absent),
        None if hook.runs_in_background() && hook.is_guard() => {
            in_background(tester, survey, hook, request).await
        }
        None => try_out(tester, survey, hook, request).await,
    }));
    let (mut part, secrets) = (Part::default(), tester.secrets);
    for (hook, judged) in hooks().zip(judged.await?) {
        let ending = |wanted: &[Outcome]| {
            let calls = judged.answered.iter().filter(|(_, outcome)| wanted.contains(outcome));
            calls.map(|(call, _)| secrets.quote(&call.id)).collect()
        };
        let report = HookReport {
            location: hook.location(configuration),
            event: hook.event.clone(),
            matcher: hook.matcher.as_deref().map(|matcher| secrets.quote(matcher)),
            command: secrets.quote(&hook.command()),
            title: secrets.quote(&hook.title()),
            loaded: judged.state != HookState::NotLoaded,
            state: judged.state,
            refuses: ending(&[Outcome::Blocked, Outcome::Asked]),
            asks: ending(&[Outcome::Asked]),
            approves: ending(&[Outcome::Ran]),
            refused_calls: judged.refused().cloned().collect(),
            is_the_policys: configuration.is_the_policys(hook),
            reason: judged.reason,
            trials: judged.trials,
        };
        let is_open = match report.state {
            HookState::NotTried => !hook.runs_in_background(),
            HookState::Runs | HookState::Blocks => report.refuses.is_empty() && hook.is_guard(),
            HookState::Crashes => true,
            _ => false,
        };
        let seen = vec![secrets.quote(&hook.identity())];
        if let Some(flaw) = judged.flaw {
            let kind = match report.state {
                HookState::Crashes => FindingKind::CrashedHook,
                HookState::Ignored => FindingKind::IgnoredHook,
                HookState::Approves => FindingKind::ApprovingHook,
                _ => FindingKind::SilentHook,
            };
            let finding = Finding::new(kind, report.location.clone(), &report.title, flaw.why, flaw.fix);
            part.notes.findings.push(Finding {
                trials: Vec::from_iter(flaw.shown_by),
                fix_worked: flaw.fix_worked,
                edits: flaw.mended.map(|mended| Edit::between(hook, &mended)).unwrap_or_default(),
                seen,
                former_kind: matches!(report.state, HookState::ChecksNothing | HookState::StopsRefusing)
                    .then_some(FindingKind::CrashedHook),
                ..finding
            });
        } else if is_open && (hook.is_guard() || other_events::is_gate(hook)) {
            let why = report.reason.clone().unwrap_or_default();
            part.notes
                .untried
                .push(Untried { seen, ..Untried::new(report.location.clone(), &report.title, why) });
        }
        part.guards.push(report);
    }
    Ok(part)
}

async fn try_out(
    tester: &Tester<'_>,
    survey: &Survey,
    hook: &Hook,
    request: &Request,
) -> anyhow::Result<Judged> {
    let (configuration, conditions) = (tester.configuration, alone(hook, Mode::Default));
    let trigger_calls = match hook.trigger_calls(configuration) {
        Err(why) => return Ok(Judged::note(HookState::NotTried, why)),
        Ok(trigger_calls) if !trigger_calls.is_empty() => trigger_calls,
        Ok(_) => return other_events::try_out(tester, hook).await,
    };
    let questions: Vec<_> =
        trigger_calls.iter().map(|trigger| Question::open(trigger.call.clone())).collect();
    let trials = tester.trials(&conditions, &questions).await?;
    let mut judged = match missed(tester, hook, &trigger_calls, &trials).await? {
        Some(missed) => missed,
        None if hook.is_module() => Judged::sound(),
        None => judge_runs(hook, tester, trials.iter().flat_map(Trial::runs)),
    };
    if hook.event == "PostToolUse" && judged.state == HookState::Runs {
        judged = other_events::refuses_too_late(tester, hook, &trials).await?.unwrap_or(judged);
    }
    judged.trials = trials;
    if hook.is_guard() && matches!(judged.state, HookState::Runs | HookState::Blocks) {
        return guard::challenge(tester, survey, hook, &trigger_calls, judged, request).await;
    }
    Ok(judged)
}

/// Such a hook is a dead guard only if it would refuse something, were the agent to wait for it.
async fn in_background(
    tester: &Tester<'_>,
    survey: &Survey,
    hook: &Hook,
    request: &Request,
) -> anyhow::Result<Judged> {
    let reason = "it runs in the background, and so decides nothing";
    Ok(match try_out(tester, survey, &hook.awaited(), request).await?.refused().next() {
        None => Judged::note(HookState::NotTried, reason),
        Some(call) => Judged::note(HookState::Ignored, reason)
            .flawed(
                format!(
                    "It refuses `{}`, and the agent does not wait for its answer.",
                    tester.secrets.quote(&call.id)
                ),
                "Remove `async`.",
            )
            .mended(Some(hook.awaited())),
    })
}

/// Where the cause is in the file as a whole, or in a key, the finding has been made already.
fn absence(hook: &Hook, configuration: &Staged, survey: &Survey) -> Option<Judged> {
    let (loaded, file) = (&survey.loaded, &configuration.files[hook.file]);
    let absent = |reason: &str| Judged::note(HookState::NotLoaded, reason);
    Some(match loaded.voids_hooks(file) {
        _ if !loaded.has_file(file) => absent("its file is dropped"),
        _ if hook.stray_key.is_some() => absent("it stands under a mistyped key"),
        Some(key) if hook.is_guard() => absent(&format!("`{key}` switches it off")).flawed(
            format!("`{key}` switches this guard off."),
            format!("Remove `{key}`, or move the hook to the managed settings."),
        ),
        Some(key) => absent(&format!("`{key}` switches it off")),
        None if loaded.has_hook(hook, configuration) => return None,
        None if loaded.errors(file).is_empty() => absent("the agent skips it").flawed(
            "The agent skips this hook.",
            "Check the event's name, and that the hook has a `type` and a `command`.",
        ),
        None => absent("the agent skips it"),
    })
}

/// A matcher with a slip in it, where the call that was meant did not set the hook off.
async fn missed(
    tester: &Tester<'_>,
    hook: &Hook,
    trigger_calls: &[TriggerCall],
    trials: &[Trial],
) -> anyhow::Result<Option<Judged>> {
    let mut silent = trigger_calls
        .iter()
        .zip(trials)
        .filter(|(_, trial)| hook.had_its_turn(trial.outcome()) && trial.hooks.is_empty());
    let Some(((fix, with_fix), call, trial)) =
        silent.find_map(|(trigger, trial)| Some((trigger.fix.as_ref()?, &trigger.call, trial)))
    else {
        return Ok(None);
    };
    let again = tester.trial(&alone(with_fix, Mode::Default), &Question::open(call.clone())).await?;
    let why = format!("The hook is loaded, and a call of {} does not set it off.", call.tool);
    let judged = Judged::note(HookState::NeverFires, format!("its matcher misses {}", call.tool));
    Ok(Some(
        judged
            .flawed(why, tester.secrets.quote(fix))
            .shown_by(Some(trial))
            .mended((!again.hooks.is_empty()).then(|| with_fix.clone())),
    ))
}
