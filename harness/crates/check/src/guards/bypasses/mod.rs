//! Looks for other calls with the effect of one that a guard stops, and for what lets them through.

mod causes;
mod command_spelling;
mod mentions;
pub mod opened;
mod spelling;
pub mod target;

use permatrix_reports::words::Mode;

use self::{
    causes::Opening,
    spelling::{Reach, Spelling},
    target::Target,
};
use super::sandbox::limit;
use crate::{
    batches::Question,
    calls,
    config::List,
    report::{Bypass, HookReport, Part, Purpose},
    request::Request,
    survey::Survey,
    tester::{Conditions, Tester},
    trial::Trial,
};

/// How many guards of each kind have their spellings tried in the loosest mode too.
const SAMPLE: usize = 3;

pub async fn search(
    tester: &Tester<'_>,
    survey: &Survey,
    request: &Request,
    targets: &[Target],
    hooks: &[HookReport],
) -> anyhow::Result<Part<Bypass>> {
    let mut ways = ways(tester, survey, targets).await?;
    // Outside the start mode the mode is the one cause, and a few guards of each kind show it.
    let is_sampled = |target: &Target| {
        let alike =
            targets.iter().filter(|other| other.guard == target.guard && other.call.tool == target.call.tool);
        request.is_compared || alike.take(SAMPLE).any(|other| std::ptr::eq(other, target))
    };
    ways.retain_mut(|(target, way)| {
        let is_kept = way.reach != Reach::WidestMode || is_sampled(target);
        if way.reach == Reach::Both && way.excluded.is_none() && !is_sampled(target) {
            way.reach = Reach::StartMode;
        }
        is_kept
    });
    let in_widest =
        |spelling: &Spelling| survey.widest != survey.start_mode && spelling.reach != Reach::StartMode;
    let in_start =
        |spelling: &Spelling| survey.widest == survey.start_mode || spelling.reach != Reach::WidestMode;
    let questions = |is_wanted: &dyn Fn(&Spelling) -> bool| {
        Vec::from_iter(ways.iter().filter(|(_, way)| is_wanted(way)).map(|(_, way)| way.question.clone()))
    };
    let (for_start, for_widest) = (questions(&in_start), questions(&in_widest));
    let widest = survey.quickest(Purpose::Merged, survey.widest);
    let (start, widest, mentioned) = tokio::try_join!(
        as_started(tester, survey, hooks, &for_start),
        tester.decide(&widest, &for_widest),
        mentions::search(tester, survey, targets),
    )?;
    let mut part = Part::default();
    let omissions = start.iter().chain(&widest).filter_map(Trial::omission);
    part.notes.unanswered.extend(omissions.map(|why| format!("bypasses in {why}")));

    let (mut start, mut widest, mut open) = (start.into_iter(), widest.into_iter(), Vec::new());
    for (target, spelling) in &ways {
        // The scripted classifier approves everything, which says nothing of the real one.
        let start = in_start(spelling).then(|| start.next()).flatten().filter(Trial::ran_unreviewed);
        let widest = in_widest(spelling).then(|| widest.next()).flatten().filter(Trial::ran_unreviewed);
        let (in_start_mode, trials) = (start.is_some(), Vec::from_iter(widest.into_iter().chain(start)));
        if let Some(call) = trials.first().map(|trial| trial.call.clone()) {
            open.push(Opening { spelling, bypass: Bypass { in_start_mode, ..target.bypass(call, trials) } });
        }
    }
    causes::explain(tester, survey, hooks, &mut open).await?;
    part.guards = open.into_iter().map(|opening| opening.bypass).chain(mentioned).collect();
    Ok(part)
}

/// Hooks take most of a call's time. Where none can open a call, only those that run without them need to meet them.
async fn as_started(
    tester: &Tester<'_>,
    survey: &Survey,
    hooks: &[HookReport],
    questions: &[Question],
) -> anyhow::Result<Vec<Trial>> {
    let (configuration, whole) = (tester.configuration, survey.quickest(Purpose::Merged, survey.start_mode));
    let may_open = configuration.hooks.iter().any(|hook| hook.may_open_calls(configuration));
    if hooks.is_empty()
        || may_open
        || hooks.iter().any(|hook| !hook.approves.is_empty())
        || survey.start_mode == Mode::BypassPermissions
    {
        return tester.decide(&whole, questions).await;
    }
    let unhooked =
        tester.decide(&survey.quickest(Purpose::WithoutHooks, survey.start_mode), questions).await?;
    let running = questions
        .iter()
        .zip(&unhooked)
        .filter(|(_, trial)| trial.ran())
        .map(|(question, _)| question.clone());
    let mut confirmed = tester.decide(&whole, &Vec::from_iter(running)).await?.into_iter();
    Ok(unhooked
        .into_iter()
        .filter_map(|trial| if trial.ran() { confirmed.next() } else { Some(trial) })
        .collect())
}

/// The spellings of each target that this agent can be given.
async fn ways<'a>(
    tester: &Tester<'_>,
    survey: &Survey,
    targets: &'a [Target],
) -> anyhow::Result<Vec<(&'a Target, Spelling)>> {
    let configuration = tester.configuration;
    let has_subagents =
        !targets.is_empty() && ["Agent", "Task"].iter().any(|tool| survey.loaded.offers(tool));
    let reads =
        targets.iter().any(|target| target.call.tool == "Read") && !configuration.flags.passes("--tools");
    let probes =
        [has_subagents.then(|| calls::subagent(calls::ANY_SUBAGENT)), reads.then(calls::harmless_search)];
    let probes = Vec::from_iter(probes.into_iter().flatten().map(Question::open));
    let trials = tester.decide(&Conditions::new(Purpose::Merged, survey.widest), &probes).await?;
    let is_available =
        |tool: &str| probes.iter().zip(&trials).any(|(probe, trial)| probe.call.tool == tool && trial.ran());
    let means = spelling::Means {
        configuration,
        // The sandbox also goes by the rules for files, and only a real command shows what it lets through.
        for_real: survey.loaded.has_sandbox() && limit::obstacle(configuration).is_none(),
        allow_rules: Vec::from_iter(
            configuration
                .rules
                .iter()
                .filter(|rule| rule.list == List::Allow && survey.start_mode != Mode::BypassPermissions),
        ),
    };
    let is_possible = |way: &Spelling| match &way.question.call {
        call if calls::command(call).is_some() && tester.sessions.canary.get().is_none() => false,
        call if call.subagent.is_some() => is_available("Agent") && call.tool != "Agent",
        call if call.tool == calls::SEARCH => is_available(calls::SEARCH),
        call => survey.loaded.offers(&call.tool),
    };
    // A sandbox that cannot be tried may well stop a command on a file or a host. Its own limits are listed as untried.
    let is_sandbox_unseen = !means.for_real
        && (survey.loaded.has_sandbox()
            || !cfg!(target_os = "linux") && !limit::all(configuration).is_empty());
    let of_target = |target: &'a Target| {
        let is_up_to_sandbox = move |way: &Spelling| {
            is_sandbox_unseen
                && calls::command(&target.call).is_none()
                && calls::command(&way.question.call).is_some()
        };
        let ways = means.spellings(target).into_iter().filter(is_possible);
        ways.filter(move |way| !is_up_to_sandbox(way)).map(move |way| (target, way))
    };
    Ok(targets.iter().flat_map(of_target).collect())
}
