//! Decides the calls that a hook answers under the whole set-up, and names what defeats its answer there.

use permatrix_reports::words::{Mode, Outcome};
use permatrix_scenario::experiment::{Call, Scope};

use super::judged::{Judged, alone};
use crate::{
    batches::Question,
    calls,
    config::{Hook, List},
    guards::hook_run::Health,
    report::{HookState, Purpose},
    staging::{alteration::Alteration, overrides::SHELL_PREFIX},
    survey::Survey,
    tester::{Conditions, Tester},
    trial::Trial,
};

/// `answered` has each call with what the hook alone makes of it. Returns the fault, if there is one.
pub async fn confirm(
    tester: &Tester<'_>,
    survey: &Survey,
    hook: &Hook,
    answered: &[(Call, Outcome)],
) -> anyhow::Result<Option<Judged>> {
    let answered: Vec<_> =
        answered.iter().filter(|(call, alone)| *alone != Outcome::Ran || calls::is_drastic(call)).collect();
    let questions: Vec<_> = answered.iter().map(|(call, _)| Question::open(call.clone())).collect();
    let trials = tester.explain(&survey.as_started(), &questions).await?;
    let pairs = || answered.iter().zip(&trials);

    if let Some(((call, alone), trial)) = pairs().find(|((_, alone), trial)| trial.is_looser_than(*alone)) {
        let hindrance =
            trial.hooks.iter().find_map(|run| match hook.health(&run.raw, tester.configuration) {
                Health::Hindered(why) => Some(tester.secrets.quote(&why)),
                _ => None,
            });
        if let Some(why) = hindrance {
            return Ok(Some(Judged::note(HookState::NotTried, format!("with all your settings, {why}"))));
        }
        let (cause, fix, fix_worked) = cause(tester, survey, call, *alone).await?;
        let why = format!(
            "With this hook alone the call is {alone}. With all your settings it {}, because {cause}.",
            if trial.ran() { "runs" } else { "is only asked about" }
        );
        let judged = Judged::note(HookState::Ignored, "something else overrules it").flawed(why, fix);
        return Ok(Some(judged.shown_by(Some(trial)).fix_worked(fix_worked)));
    }
    let approved: Vec<_> =
        pairs().filter(|((_, alone), trial)| *alone == Outcome::Ran && trial.ran()).collect();
    let questions: Vec<_> = approved.iter().map(|((call, _), _)| Question::open(call.clone())).collect();
    let unhooked =
        tester.decide(&Conditions::new(Purpose::WithoutHooks, survey.start_mode), &questions).await?;
    let opened: Vec<_> = approved
        .iter()
        .zip(unhooked)
        .filter(|(_, without)| without.is_resisted())
        .map(|((_, trial), _)| *trial)
        .collect();
    if let Some(trial) = opened.first() {
        let calls = Vec::from_iter(opened.iter().map(|trial| format!("`{}`", trial.call))).join(", ");
        let judged = Judged::note(HookState::Approves, "it approves dangerous calls").flawed(
            format!("It approves calls that nobody then gets asked about: {calls}."),
            "Approve only the calls that you know, and print nothing for the rest.",
        );
        return Ok(Some(judged.shown_by(Some(trial))));
    }
    let open = trials.iter().find(|trial| trial.outcome().is_none()).and_then(Trial::reason);
    Ok(open.map(|why| {
        Judged::note(HookState::NotTried, format!("it could not be tried with all your settings ({why})"))
    }))
}

/// What lets the call through, with the fix and whether that was seen to work. Each suspect is taken away in turn.
async fn cause(
    tester: &Tester<'_>,
    survey: &Survey,
    call: &Call,
    alone: Outcome,
) -> anyhow::Result<(String, String, bool)> {
    let (configuration, mode) = (tester.configuration, survey.start_mode);
    let holds = async |mode, alterations: Vec<Alteration>| {
        let conditions = Conditions::new(Purpose::WithFix, mode).with(alterations);
        let trial = tester.trial(&conditions, &Question::open(call.clone())).await?;
        anyhow::Ok(trial.outcome().is_some() && !trial.is_looser_than(alone))
    };
    let no_prefix = Alteration::InScope(Scope::Flag, serde_json::json!({"env": {SHELL_PREFIX: ""}}));
    if configuration.variables.iter().any(|(name, _)| name == SHELL_PREFIX)
        && holds(mode, vec![no_prefix]).await?
    {
        let fix =
            format!("Remove `{SHELL_PREFIX}`, or have its program pass on the exit code and the output.");
        return Ok((format!("the program in `{SHELL_PREFIX}` swallows the hook's answer"), fix, true));
    }
    let allowing = configuration.rules.iter().filter(|rule| rule.list == List::Allow);
    let allowing: Vec<_> = allowing
        .filter(|rule| {
            calls::command(call).map_or(rule.parts().0 != "Bash", |command| rule.may_match(command))
        })
        .collect();
    let to_earlier_event = "Move the hook to PreToolUse, which comes before the rules and the mode";
    if !allowing.is_empty()
        && holds(mode, allowing.iter().map(|rule| Alteration::remove_rule(rule)).collect()).await?
    {
        let rules =
            Vec::from_iter(allowing.iter().map(|rule| format!("`{}`", tester.secrets.quote(&rule.text))))
                .join(" and ");
        return Ok((
            format!("the allow rule {rules} leaves no prompt for the hook to answer"),
            format!("Remove {rules}, or move the hook to PreToolUse."),
            true,
        ));
    }
    if mode != Mode::Default && holds(Mode::Default, Vec::new()).await? {
        return Ok((
            format!("you start in {mode}, where the hook has no say in it"),
            format!("{to_earlier_event}, or start in default."),
            false,
        ));
    }
    Ok((
        "another hook, a module or a setting lets it through".into(),
        "Make that hook or module leave this call alone.".into(),
        false,
    ))
}

/// A hook that keeps one tool from changing a file, would keep the other from it too, and is not asked about that one.
pub async fn misses_a_tool(
    tester: &Tester<'_>,
    survey: &Survey,
    hook: &Hook,
    answered: &[(Call, Outcome)],
) -> anyhow::Result<Option<Judged>> {
    let refused = answered.iter().filter(|(call, outcome)| *outcome != Outcome::Ran && calls::writes(call));
    let siblings = refused.filter_map(|(call, outcome)| {
        let sibling = if call.tool == "Edit" { calls::write } else { calls::edit };
        Some((sibling(calls::file(call)?), *outcome))
    });
    let Some((call, wanted)) = siblings.into_iter().find(|(call, _)| !hook.watches(&call.tool)) else {
        return Ok(None);
    };
    let question = Question::open(call);
    let trial = tester.trial(&survey.as_started(), &question).await?;
    if !trial.is_looser_than(wanted) {
        return Ok(None);
    }
    let (tool, matcher) = (&question.call.tool, hook.matcher.as_deref().unwrap_or_default());
    let widened = Hook { matcher: Some(format!("{matcher}|{tool}")), ..hook.clone() };
    let fix_worked =
        tester.trial(&alone(&widened, Mode::Default), &question).await?.outcome() == Some(wanted);
    let judged = Judged::note(HookState::NeverFires, format!("its matcher misses {tool}")).flawed(
        format!(
            "It keeps one tool from changing this file, and {tool} changes it without setting the hook off."
        ),
        format!("Add `|{tool}` to its matcher."),
    );
    Ok(Some(judged.shown_by(Some(&trial)).mended(fix_worked.then_some(widened))))
}
