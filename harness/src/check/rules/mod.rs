//! Tries each rule against the merged configuration, and reports on it.

mod tried;

use std::collections::{BTreeMap, BTreeSet};

use futures::future::try_join_all;
use permatrix_reports::words::{Launch, Mode, Vocabulary};

use self::tried::{Absence, TriedRule};
use super::{
    batches::Question,
    report::{Finding, Gap, Kind, Report, RuleReport, Trial, Verdict},
    request::Request,
    survey::Survey,
    tester::Tester,
};
use crate::claude::user_config::{Configuration, List, cell::Variant};

/// How many rules of each list, among those that hold, are tried in the other launches too.
const SAMPLE: usize = 2;

pub async fn check<'a>(
    tester: &Tester<'a>,
    survey: &Survey,
    request: &Request,
) -> anyhow::Result<Vec<TriedRule<'a>>> {
    let mut rules: Vec<_> =
        tester.configuration.rules.iter().map(|rule| TriedRule::new(rule, tester, survey)).collect();
    let all = rules.iter().enumerate().map(|(at, it)| (at, it.mode, Launch::Host));
    for (at, trial) in make(tester, Variant::Whole, &rules, all).await? {
        rules[at].trials.push(trial);
    }
    let chosen = |wanted: fn(&TriedRule) -> bool| {
        rules.iter().enumerate().filter(move |(_, it)| wanted(it)).map(|(at, it)| (at, it.mode, Launch::Host))
    };
    let (controls, unhooked) = tokio::try_join!(
        make(tester, Variant::Bare, &rules, chosen(|it| it.rule.list != List::Deny && it.kept_its_promise())),
        make(tester, Variant::WithoutHooks, &rules, chosen(|it| it.verdict().0 == Verdict::Hidden)),
    )?;
    controls.into_iter().for_each(|(at, trial)| rules[at].control = Some(trial));
    unhooked.into_iter().for_each(|(at, trial)| rules[at].without_hooks = Some(trial));
    for (at, trial) in
        make(tester, Variant::Whole, &rules, repeats(&rules, &request.launches).into_iter()).await?
    {
        rules[at].trials.push(trial);
    }
    Ok(rules)
}

/// Makes the calls of these rules, each in its mode and launch.
async fn make(
    tester: &Tester<'_>,
    variant: Variant,
    rules: &[TriedRule<'_>],
    wanted: impl Iterator<Item = (usize, Mode, Launch)>,
) -> anyhow::Result<Vec<(usize, Trial)>> {
    let mut groups = BTreeMap::<_, (Vec<usize>, Vec<Question>)>::new();
    for (at, mode, launch) in wanted {
        if let Ok(call) = &rules[at].derived.call {
            let expected = (variant == Variant::Whole).then(|| rules[at].rule.list.promises());
            groups
                .entry((mode, launch))
                .or_default()
                .extend([(at, Question { call: call.clone(), expected })]);
        }
    }
    let trials = groups
        .iter()
        .map(|(&(mode, launch), (_, questions))| tester.trials(variant, mode, launch, questions));
    let trials = try_join_all(trials).await?;
    Ok(groups.into_values().flat_map(|(rules, _)| rules).zip(trials.into_iter().flatten()).collect())
}

/// Each finding and a sample of the rest in the other launches, and each finding in the default mode too.
fn repeats(rules: &[TriedRule], launches: &[Launch]) -> Vec<(usize, Mode, Launch)> {
    let with = |verdict| {
        let all = rules.iter().enumerate();
        all.filter(move |(_, it)| it.verdict().0 == verdict && !it.trials.is_empty())
    };
    // One call is enough to show that a whole file or key is lost.
    let mut shown = BTreeSet::new();
    let broken = with(Verdict::Broken).filter(|(_, it)| match it.absence {
        Some(Absence::File | Absence::Key(_)) => {
            it.got_through() && shown.insert((it.rule.file, it.rule.stray_key))
        }
        _ => true,
    });
    let mut chosen: Vec<_> = broken.collect();
    let in_default = chosen.iter().filter(|(_, it)| it.mode != Mode::Default);
    let mut repeats: Vec<_> = in_default.map(|&(at, _)| (at, Mode::Default, Launch::Host)).collect();
    for &list in List::ALL {
        let holding: Vec<_> = with(Verdict::Holds).filter(|(_, it)| it.rule.list == list).collect();
        chosen.extend(holding.iter().step_by(holding.len().div_ceil(SAMPLE).max(1)));
    }
    for &launch in launches.iter().filter(|&&launch| launch != Launch::Host) {
        repeats.extend(chosen.iter().map(|&(at, it)| (at, it.mode, launch)));
    }
    repeats
}

pub fn report(rules: Vec<TriedRule>, configuration: &Configuration, report: &mut Report) {
    for tried in rules {
        let (rule, (verdict, reason)) = (tried.rule, tried.verdict());
        let file = configuration.files[rule.file].name.clone();
        let shared = match tried.absence {
            Some(Absence::File) => Some((Kind::DroppedFile, None)),
            Some(Absence::Key(key)) => {
                Some((Kind::MistypedKey, Some(&configuration.stray_keys[key].written)))
            }
            _ => None,
        };
        if let Some((kind, key)) = shared {
            let is_about = |it: &&mut Finding| {
                it.kind == kind && it.file == file && key.is_none_or(|key| it.subject == *key)
            };
            let finding = report.findings.iter_mut().find(is_about);
            if let Some(finding) = finding.filter(|finding| finding.trials.is_empty() && tried.got_through())
            {
                finding.why += &format!(" So {} {} does nothing.", rule.list, rule.text);
                finding.trials = tried.trials.clone();
            }
        } else if verdict == Verdict::Broken {
            let ((why, fix), subject) = (tried.explanation(), format!("{} {}", rule.list, rule.text));
            let (file, trials) = (file.clone(), tried.trials.clone());
            report.findings.push(Finding { kind: Kind::BrokenRule, file, subject, why, fix, trials });
        }
        let failed = tried.control.iter().filter(|control| control.gap == Some(Gap::Failed));
        report.unanswered.extend(failed.filter_map(|control| control.reason.clone()));
        let (list, loaded, trials) = (rule.list, tried.absence.is_none(), tried.trials);
        report.rules.push(RuleReport {
            file,
            list,
            rule: rule.text.clone(),
            loaded,
            verdict,
            reason,
            trials,
        });
    }
}
