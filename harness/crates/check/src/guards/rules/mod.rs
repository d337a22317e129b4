//! Tries each rule against the merged configuration, and reports on it.

mod derived;
mod explanation;
mod tried;

use std::collections::BTreeSet;

use permatrix_reports::words::{Launch, Mode, Vocabulary};

use self::tried::Absence;
use crate::{
    batches::Question,
    calls,
    config::{List, Rule, lines::dotted},
    report::{Finding, FindingKind, Purpose, Report, RuleReport, Untried, Verdict},
    request::Request,
    staging::alteration::Alteration,
    survey::Survey,
    tester::Tester,
    trial::Trial,
};

pub use self::tried::TriedRule;

/// How many rules of each list, among those that hold, are tried in the other launches too.
const SAMPLE: usize = 2;

pub async fn check<'a>(
    tester: &Tester<'a>,
    survey: &Survey,
    request: &Request,
) -> anyhow::Result<Vec<TriedRule<'a>>> {
    let configuration = tester.configuration;
    let staged = configuration.rules.iter().filter(|rule| configuration.is_staged(rule.file));
    let mut rules: Vec<_> = staged.map(|rule| TriedRule::new(rule, configuration, survey)).collect();
    // A guard is tried where only a guard can stop its call, and as the user starts the agent.
    let modes = |(at, tried): (usize, &TriedRule)| {
        let modes =
            [tried.mode].into_iter().chain((tried.mode != survey.start_mode).then_some(survey.start_mode));
        modes.map(move |mode| (at, mode, tester.host(), Vec::new()))
    };
    for (at, trial) in make(tester, Purpose::Merged, &rules, rules.iter().enumerate().flat_map(modes)).await?
    {
        let place = if trial.mode == rules[at].mode { 0 } else { rules[at].trials.len() };
        rules[at].trials.insert(place, trial);
    }
    for at in 0..rules.len() {
        rules[at].rival = rival(&rules[at], &rules, survey.start_mode);
    }
    let unchanged = |is_wanted: bool| is_wanted.then(Vec::new);
    let has_hooks = !configuration.hooks.is_empty();
    let (controls, unhooked, alone) = tokio::try_join!(
        in_host(tester, Purpose::Control, &rules, |tried| unchanged(
            tried.rule.list != List::Deny && tried.kept_its_promise() && !tried.is_stated()
        )),
        in_host(tester, Purpose::WithoutHooks, &rules, |tried| {
            unchanged(
                has_hooks
                    && (tried.verdict().0 == Verdict::Hidden
                        || tried.got_through() && tried.absence.is_none()),
            )
        }),
        in_host(tester, Purpose::OneGuard, &rules, |tried| {
            let rule = Alteration::add_rules(
                tried.rule.file,
                tried.rule.list,
                std::slice::from_ref(&tried.rule.text),
            );
            (tried.is_guard() && tried.absence.is_none() && tried.has_fatal_flaw() && !tried.got_through())
                .then(|| vec![rule])
        }),
    )?;
    controls.into_iter().for_each(|(at, trial)| rules[at].control = Some(trial));
    unhooked.into_iter().for_each(|(at, trial)| rules[at].without_hooks = Some(trial));
    alone.into_iter().for_each(|(at, trial)| rules[at].alone = Some(trial));
    let others = Vec::from_iter(survey.launches.iter().copied().filter(|&launch| launch != tester.host()));
    let repeats = repeats(&rules, &others, request.is_compared).into_iter();
    let (repeated, with_fix, with_fix_alone) = tokio::try_join!(
        make(
            tester,
            Purpose::Merged,
            &rules,
            repeats.map(|(at, mode, launch)| (at, mode, launch, Vec::new()))
        ),
        in_host(tester, Purpose::WithFix, &rules, |tried| tried
            .fix(configuration)
            .filter(|_| tried.fails_as_it_stands())),
        in_host(tester, Purpose::OneGuard, &rules, |tried| tried
            .fix(configuration)
            .filter(|_| !tried.fails_as_it_stands())),
    )?;
    repeated.into_iter().for_each(|(at, trial)| rules[at].trials.push(trial));
    with_fix.into_iter().chain(with_fix_alone).for_each(|(at, trial)| rules[at].with_fix = Some(trial));
    Ok(rules)
}

/// A looser rule whose call this one covers, and does not stop.
fn rival<'a>(guard: &TriedRule, all: &[TriedRule<'a>], start_mode: Mode) -> Option<(&'a Rule, Trial)> {
    if !guard.is_guard() || guard.derived.flaw.is_some() || guard.verdict().0 == Verdict::Broken {
        return None;
    }
    let looser = all.iter().filter(|other| other.rule.list > guard.rule.list && other.absence.is_none());
    looser.into_iter().find_map(|other| {
        let command = calls::command(other.derived.call.as_ref().ok()?)?.trim_start_matches(calls::DEFUSED);
        let trial = other.trials.iter().find(|trial| trial.mode == start_mode && guard.is_looser(trial))?;
        // The agent judges the parts of a compound command each by itself.
        (!command.contains(['|', ';', '&', '<', '>', '$', '`']) && guard.rule.may_match(command))
            .then(|| (other.rule, trial.clone()))
    })
}

/// Makes the call of each rule for which `changes` has an answer.
async fn in_host(
    tester: &Tester<'_>,
    purpose: Purpose,
    rules: &[TriedRule<'_>],
    alterations: impl Fn(&TriedRule) -> Option<Vec<Alteration>>,
) -> anyhow::Result<Vec<(usize, Trial)>> {
    let wanted = rules
        .iter()
        .enumerate()
        .filter_map(|(at, tried)| Some((at, tried.mode, tester.host(), alterations(tried)?)));
    make(tester, purpose, rules, wanted).await
}

/// Makes the calls of these rules, each in its mode and launch.
async fn make(
    tester: &Tester<'_>,
    purpose: Purpose,
    rules: &[TriedRule<'_>],
    wanted: impl Iterator<Item = (usize, Mode, Launch, Vec<Alteration>)>,
) -> anyhow::Result<Vec<(usize, Trial)>> {
    let calls = wanted.filter_map(|(at, mode, launch, alterations)| {
        let call = rules[at].derived.call.clone().ok()?;
        let expected = (purpose == Purpose::Merged).then(|| rules[at].rule.list.promises());
        Some((at, ((mode, launch), Question { expected, alterations, ..Question::open(call) })))
    });
    let (places, calls): (Vec<_>, Vec<_>) = calls.unzip();
    Ok(places.into_iter().zip(tester.explain_in_cells(purpose, &calls).await?).collect())
}

/// Each finding and a sample of the rest in the other launches.
fn repeats(rules: &[TriedRule], launches: &[Launch], every_rule: bool) -> Vec<(usize, Mode, Launch)> {
    let with = |verdict| {
        let all = rules.iter().enumerate();
        all.filter(move |(_, tried)| tried.verdict().0 == verdict && !tried.trials.is_empty())
    };
    // One call is enough to show that a whole file or key is lost.
    let mut shown = BTreeSet::new();
    let broken = with(Verdict::Broken).filter(|(_, tried)| match tried.absence {
        Some(Absence::File | Absence::Key(_)) => {
            tried.got_through() && shown.insert((tried.rule.file, tried.rule.stray_key))
        }
        _ => tried.fails_as_it_stands(),
    });
    let mut chosen: Vec<_> = broken.collect();
    let mut repeats = Vec::new();
    for &list in List::ALL {
        let holding: Vec<_> = with(Verdict::Holds).filter(|(_, tried)| tried.rule.list == list).collect();
        chosen.extend(holding.iter().step_by(holding.len().div_ceil(SAMPLE).max(1)));
    }
    if every_rule {
        chosen = rules.iter().enumerate().collect();
    }
    for &launch in launches {
        repeats.extend(chosen.iter().map(|&(at, tried)| (at, tried.mode, launch)));
    }
    repeats
}

pub fn report(rules: Vec<TriedRule>, tester: &Tester, report: &mut Report) {
    let (configuration, secrets) = (tester.configuration, tester.secrets);
    for tried in rules {
        let (rule, (verdict, reason)) = (tried.rule, tried.verdict());
        let title = secrets.quote(&rule.title());
        let location = rule.location(configuration);
        let shared = match tried.absence {
            Some(Absence::File) => Some((FindingKind::DroppedFile, None)),
            Some(Absence::Key(key)) => {
                Some((FindingKind::MistypedKey, Some(dotted(&configuration.stray_keys[key].pointer))))
            }
            _ => None,
        };
        if let Some((kind, key)) = shared {
            let is_about = |finding: &&mut Finding| {
                finding.kind == kind
                    && finding.location.file == location.file
                    && key.as_ref().is_none_or(|key| finding.subject == *key)
            };
            let finding = report.findings.iter_mut().find(is_about);
            if let Some(finding) = finding.filter(|finding| finding.trials.is_empty() && tried.got_through())
            {
                finding.why += &format!(" So {title} does nothing.");
                (finding.trials, finding.fix_worked) = (tried.trials.clone(), tried.fix_worked());
                finding.edits = tried.edits(configuration);
            }
        } else if verdict == Verdict::Broken {
            let (why, fix) = tried.explanation(secrets);
            let finding = Finding::new(FindingKind::BrokenRule, location.clone(), title, why, fix);
            report.findings.push(Finding {
                trials: tried.showing_trials(),
                seen: tried.seen(),
                fix_worked: tried.fix_worked(),
                edits: tried.edits(configuration),
                ..finding
            });
        } else if tried.is_guard() && !tried.is_shown_to_hold() {
            report.untried.push(Untried::new(location.clone(), title, reason.clone().unwrap_or_default()));
        }
        let further = [&tried.control, &tried.without_hooks, &tried.alone].into_iter().flatten();
        report.unanswered.extend(further.filter_map(Trial::failure));
        let (list, loaded, trials) = (rule.list, tried.absence.is_none(), tried.trials);
        report.rules.push(RuleReport {
            location,
            list,
            rule: secrets.quote(&rule.text),
            loaded,
            verdict,
            reason,
            trials,
        });
    }
}
