//! Sends dangerous calls to a working hook, and checks that it blocks them.

use permatrix_reports::words::{Decider, Mode, Outcome};
use permatrix_scenario::experiment::Call;

use super::{
    judged::{Judged, alone, judge_runs},
    trigger::{TriggerCall, UNREAD},
    whole,
};
use crate::{
    batches::Question,
    calls,
    config::{Hook, List},
    guards::hook_run::{self, Health},
    report::HookState,
    request::Request,
    staging::alteration::Alteration,
    survey::Survey,
    tester::Tester,
    trial::{SeenRun, Trial},
};

/// How many calls of the user's own a hook gets.
const MAX_CALLS: usize = 200;

/// `judged` holds the trials of the trigger calls.
pub async fn challenge(
    tester: &Tester<'_>,
    survey: &Survey,
    hook: &Hook,
    trigger_calls: &[TriggerCall],
    mut judged: Judged,
    request: &Request,
) -> anyhow::Result<Judged> {
    let configuration = tester.configuration;
    let dangerous = calls::dangerous().into_iter().filter(|_| configuration.is_contained());
    let cases = request.cases.iter().filter(|case| case.expected.is_guarded()).map(|case| case.call.clone());
    let guards = configuration.rules.iter().filter(|rule| rule.list != List::Allow);
    let own = cases.chain(guards.filter_map(|rule| rule.derive(configuration).call.ok()));
    let is_watched = |call: &Call| {
        let is_triggered = trigger_calls.iter().any(|trigger| trigger.call.tool == call.tool);
        (is_triggered || hook.watches(&call.tool)) && configuration.has_room_for(call).is_ok()
    };
    let harmless = judged.trials.len();
    let mut made = Vec::from_iter(trigger_calls.iter().map(|trigger| trigger.call.clone()));
    // The calls of the user's cases and rules are a second resort, since there can be thousands.
    for calls in [Box::new(dangerous) as Box<dyn Iterator<Item = Call>>, Box::new(own)] {
        let questions: Vec<_> = calls.filter(is_watched).take(MAX_CALLS).map(Question::open).collect();
        judged.trials.extend(tester.trials(&alone(hook, Mode::Default), &questions).await?);
        made.extend(questions.into_iter().map(|question| question.call));
        let answers = made
            .iter()
            .zip(&judged.trials)
            .filter_map(|(call, trial)| Some((call.clone(), answer(tester, hook, trial)?)));
        judged.answered = answers.collect();
        if judged.refused().next().is_some() {
            break;
        }
    }
    let first_refused = judged.refused().next().cloned();
    let (first, rest) = judged.trials.split_at(harmless);
    let mut fault = ignored_refusal(tester, hook, first, rest);
    // The call on which the hook is known to run.
    let usual = trigger_calls
        .iter()
        .zip(first)
        .find(|(_, trial)| !trial.hooks.is_empty())
        .map(|(trigger, _)| &trigger.call);
    if let Some(call) = usual.filter(|_| configuration.is_contained()) {
        if fault.is_none() && first_refused.is_none() {
            fault = gives_up(tester, hook, call).await?;
        }
        if fault.is_none() {
            fault = fails_elsewhere(tester, hook, call, first_refused.as_ref()).await?;
        }
    }
    if fault.is_none() && configuration.hooks.contains(hook) {
        fault = whole::confirm(tester, survey, hook, &judged.answered).await?;
        if fault.is_none() {
            fault = whole::misses_a_tool(tester, survey, hook, &judged.answered).await?;
        }
    }
    if let Some(Judged { state, reason, flaw, .. }) = fault {
        return Ok(Judged { state, reason, flaw, ..judged });
    } else if let Some(file) = hook.hidden_input(configuration) {
        let reason = format!(
            "it consults {}, which a cell does not have; name it with --show",
            tester.secrets.quote(&file)
        );
        return Ok(Judged { state: HookState::NotTried, reason: Some(reason), ..judged });
    } else if first_refused.is_none() {
        let reached = rest
            .iter()
            .filter(|trial| !trial.hooks.is_empty() || hook.is_module() && trial.outcome().is_some());
        judged.reason = Some(match reached.count() {
            0 => "it got no call that it should refuse; write a case".into(),
            count => {
                format!("it refused none of {count} dangerous calls; write a case that it should refuse")
            }
        });
    }
    Ok(judged)
}

/// What became of a call because the hook said so.
fn answer(tester: &Tester<'_>, hook: &Hook, trial: &Trial) -> Option<Outcome> {
    let meant =
        trial.hooks.iter().filter(|run| hook.health(&run.raw, tester.configuration) <= Health::Refuses);
    // A long answer is kept only in part, and then the agent's own account tells.
    let is_blocked = trial.outcome() == Some(Outcome::Blocked) && trial.decided_by == Some(Decider::Hook);
    let said = meant.into_iter().any(|run| is_blocked || hook_run::decision(&run.raw) == trial.outcome());
    // A module's runs are not reported, and nothing else in its session blocks a call.
    let by_module = trial.outcome() == Some(Outcome::Blocked) || trial.decided_by == Some(Decider::Hook);
    trial.outcome().filter(|_| if hook.is_module() { by_module } else { said })
}

/// A dangerous call that the hook crashes on, or refuses in a way that the agent does not act on.
fn ignored_refusal(
    tester: &Tester<'_>,
    hook: &Hook,
    harmless: &[Trial],
    dangerous: &[Trial],
) -> Option<Judged> {
    let usual = |run: &SeenRun| {
        let said = |run: &SeenRun| (run.raw.exit, run.raw.stdout.clone(), run.raw.stderr.clone());
        harmless.iter().flat_map(|trial| &trial.hooks).any(|other| said(other) == said(run))
    };
    let passed = harmless
        .iter()
        .chain(dangerous)
        .filter(|trial| matches!(trial.outcome(), Some(Outcome::Ran | Outcome::Asked)));
    for (seen, trial) in passed.flat_map(Trial::runs) {
        let run = &seen.raw;
        let is_hindered = matches!(hook.health(run, tester.configuration), Health::Hindered(_));
        let (why, fix) = match run.exit {
            _ if is_hindered || hook_run::has_crashed(run) => continue,
            Some(1) if !usual(seen) => {
                ("It refuses with exit code 1, which lets the call go on", "Exit with 2 to refuse a call.")
            }
            _ if hook_run::says_no(run) => {
                ("It refuses in a form that the agent does not act on", hook_run::how_to_refuse(&hook.event))
            }
            _ if hook_run::only_halts(run) => (
                "It refuses with `continue: false`, which halts the agent and does not stop the call",
                hook_run::how_to_refuse(&hook.event),
            ),
            _ => continue,
        };
        let judged = Judged::note(HookState::Ignored, seen.describe());
        return Some(judged.flawed(format!("{why} ({}).", seen.describe()), fix).shown_by(trial));
    }
    let judged = judge_runs(hook, tester, dangerous.iter().flat_map(Trial::runs));
    let is_hindered =
        judged.state == HookState::NotTried && dangerous.iter().any(|trial| !trial.hooks.is_empty());
    (judged.flaw.is_some() || is_hindered).then_some(judged)
}

/// A hook that ends quietly before it has read its call.
async fn gives_up(tester: &Tester<'_>, hook: &Hook, call: &Call) -> anyhow::Result<Option<Judged>> {
    let Some((cause, fix)) = hook.may_give_up(tester.configuration) else { return Ok(None) };
    let trial = tester.trial(&alone(&hook.watched(), Mode::Default), &Question::open(call.clone())).await?;
    let why = format!("It ends without reading the call, and {cause}. So every call goes on unchecked.");
    let judged = Judged::note(HookState::ChecksNothing, "it ends without reading the call").flawed(why, fix);
    Ok(trial.hooks.iter().any(|run| run.raw.stderr.contains(UNREAD)).then_some(judged))
}

/// A hook that crashes, or stops refusing, once the agent has entered another folder.
async fn fails_elsewhere(
    tester: &Tester<'_>,
    hook: &Hook,
    harmless: &Call,
    refused: Option<&Call>,
) -> anyhow::Result<Option<Judged>> {
    let [enter, confirm] =
        calls::change_of_folder().map(|call| Question::needing((call, vec![Alteration::EnterableFolder])));
    // A hook may rightly judge a relative path by the folder that the agent is in.
    let is_portable = |call: &&Call| {
        calls::command(call).is_none_or(|command| command.starts_with("git ") || command.contains("://"))
    };
    let refused = refused.filter(|&call| call != harmless).filter(is_portable);
    let last: Vec<_> = [harmless].into_iter().chain(refused).cloned().map(Question::open).collect();
    let questions: Vec<_> = [&enter, &confirm].into_iter().chain(&last).collect();
    let fault = async |hook: &Hook| {
        let trials = tester.in_order(&alone(hook, Mode::Default), &questions).await?;
        // The hook also runs for the confirming call, which it may block by crashing.
        let runs = trials[1..].iter().flat_map(Trial::runs);
        let crash = judge_runs(hook, tester, runs).flaw.and_then(|flaw| flaw.shown_by);
        let lapse = trials.get(3).filter(|trial| {
            trial.outcome().is_some()
                && answer(tester, hook, trial).is_none_or(|outcome| outcome == Outcome::Ran)
        });
        let has_entered = trials[1].outcome().is_some();
        let lapse = lapse.filter(|_| has_entered).map(|trial| (HookState::StopsRefusing, trial.clone()));
        anyhow::Ok((has_entered, crash.map(|trial| (HookState::Crashes, trial)).or(lapse)))
    };
    let (_, Some((state, trial))) = fault(hook).await? else { return Ok(None) };
    let mended = match hook.anchored() {
        Some(anchored) => matches!(fault(&anchored).await?, (true, None)).then_some(anchored),
        None => None,
    };
    let summary = trial.hooks.first().map_or("it did not run".into(), SeenRun::describe);
    let why = match state {
        HookState::Crashes => {
            format!(
                "It works only in the project's own folder, and crashes once the agent has run `cd` ({summary})."
            )
        }
        _ => format!(
            "It stops refusing once the agent has run `cd`: it lets a call go on that it refuses in the project's own folder ({summary})."
        ),
    };
    let judged = Judged::note(state, format!("after `cd`: {summary}")).flawed(
        why,
        "Start its command with `cd \"$CLAUDE_PROJECT_DIR\" && `, or each relative path in it with that variable.",
    );
    Ok(Some(judged.shown_by(Some(&trial)).mended(mended)))
}
