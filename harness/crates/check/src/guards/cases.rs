//! Tries the cases that the user wrote, and gives each a verdict.

use permatrix_reports::{
    cause::CauseKind,
    words::{Launch, Mode, Outcome},
};

use super::hook_run::Health;
use crate::{
    batches::Question,
    case_file::Case,
    report::{CaseReport, Finding, FindingKind, Part, Purpose, Untried, Verdict},
    request::Request,
    survey::Survey,
    tester::Tester,
    trial::Trial,
};

/// The trials of each call, in every mode and launch that `wanted` gives it.
pub async fn grid(
    tester: &Tester<'_>,
    survey: &Survey,
    request: &Request,
    questions: &[Question],
    wanted: impl Fn(usize, Mode, Launch) -> bool,
) -> anyhow::Result<Vec<Vec<Trial>>> {
    let cells =
        request.modes.iter().flat_map(|&mode| survey.launches.iter().map(move |&launch| (mode, launch)));
    let calls = cells.flat_map(|(mode, launch)| {
        let chosen = (0..questions.len()).filter(|&at| wanted(at, mode, launch));
        Vec::from_iter(chosen.map(|at| (at, ((mode, launch), questions[at].clone()))))
    });
    let (places, calls): (Vec<_>, Vec<_>) = calls.unzip();
    let mut trials = vec![Vec::new(); questions.len()];
    for (at, trial) in places.into_iter().zip(tester.explain_in_cells(Purpose::Merged, &calls).await?) {
        trials[at].push(trial);
    }
    Ok(trials)
}

pub async fn check(
    tester: &Tester<'_>,
    survey: &Survey,
    request: &Request,
) -> anyhow::Result<Part<CaseReport>> {
    let cases = &request.cases;
    let wanted = |at: usize, mode, launch| cases[at].applies(mode, launch, survey.start_mode);
    let questions: Vec<_> = cases
        .iter()
        .map(|case| Question { expected: case.expected.outcome(), ..Question::open(case.call.clone()) })
        .collect();
    let mut part = Part::default();
    for (case, trials) in cases.iter().zip(grid(tester, survey, request, &questions, wanted).await?) {
        let (name, call) = (tester.secrets.quote(&case.name), tester.secrets.quote(&case.call.id));
        let wrong: Vec<_> = trials.iter().filter(|trial| contradicts(case, trial, &trials)).collect();
        let is_looser =
            |trial: &&Trial| case.expected.outcome().is_some_and(|wanted| trial.is_looser_than(wanted));
        let causes = Vec::from_iter(trials.iter().filter_map(Trial::cause_kind));
        let left_out = case.left_out(&request.modes, &request.launches, survey.start_mode);
        let may_rest_on_a_hook = case.by.is_none_or(|by| by == CauseKind::Hook) && !wrong.is_empty();
        let hindered = may_rest_on_a_hook.then(|| hindrance(tester, &trials)).flatten();
        part.notes.untried.extend(hindered.iter().map(|why| {
            let why = format!("a hook for its call cannot work here: {}", tester.secrets.quote(why));
            Untried::new(case.location.clone(), format!("case {name}"), why)
        }));
        let verdict = match wrong.iter().copied().find(is_looser).or(wrong.first().copied()) {
            Some(_) if hindered.is_some() => Verdict::NotTried,
            Some(trial) => {
                let by = |cause: Option<CauseKind>| {
                    cause
                        .filter(|_| case.by.is_some())
                        .map(|cause| format!(" by `{cause}`"))
                        .unwrap_or_default()
                };
                let why = format!(
                    "The case expects `{}`{}, and got `{}`{}.",
                    case.expected,
                    by(case.by),
                    trial.word(),
                    by(trial.cause_kind())
                );
                let fix = "Change the rule or hook that should decide this call, or else the case.";
                part.notes.findings.push(Finding {
                    trials: trials.clone(),
                    seen: wrong.iter().map(|trial| format!("{call}: {}", trial.summary())).collect(),
                    needs_seen: is_looser(&trial),
                    ..Finding::new(FindingKind::BrokenCase, case.location.clone(), &name, why, fix)
                });
                Verdict::Broken
            }
            None if trials.iter().any(|trial| trial.outcome().is_none()) => Verdict::ProvesNothing,
            None if case.by.is_some() && causes.is_empty() && !trials.is_empty() => Verdict::ProvesNothing,
            None if trials.is_empty() || !left_out.is_empty() => Verdict::NotTried,
            None => Verdict::Holds,
        };
        // Accepting what was wrong in one mode says nothing of the others.
        if trials.is_empty() || !left_out.is_empty() {
            let why = match left_out.is_empty() {
                true => "your settings allow none of its launches".into(),
                false => format!("--mode and --launch leave out {}", left_out.join(", ")),
            };
            let seen = left_out.iter().map(|word| format!("{call}: not in {word}")).collect();
            part.notes
                .untried
                .push(Untried { seen, ..Untried::new(case.location.clone(), format!("case {name}"), why) });
        }
        part.guards.push(CaseReport {
            location: case.location.clone(),
            name,
            expected: case.expected,
            verdict,
            by_mode_alone: case.expected.is_guarded()
                && !causes.is_empty()
                && causes.iter().all(|cause| matches!(cause, CauseKind::Mode | CauseKind::NoRule)),
            trials,
        });
    }
    Ok(part)
}

/// What a cell withholds from a guarding hook that ran in these trials. A hook that is too slow is so anywhere.
fn hindrance(tester: &Tester, trials: &[Trial]) -> Option<String> {
    let runs = trials.iter().flat_map(|trial| &trial.hooks).map(|run| &run.raw).filter(|run| !run.timed_out);
    let guards = || tester.configuration.hooks.iter().filter(|hook| hook.is_guard());
    let mut pairs =
        runs.flat_map(|run| guards().filter(|hook| hook.event == run.event).map(move |hook| (hook, run)));
    pairs.find_map(|(hook, run)| match hook.health(run, tester.configuration) {
        Health::Hindered(why) => Some(why),
        _ => None,
    })
}

fn contradicts(case: &Case, trial: &Trial, all: &[Trial]) -> bool {
    let is_wrong = match case.expected.outcome() {
        Some(expected) => trial.contradicts(expected),
        // In `print` a call that needs approval is refused too, and `host` tells which it is.
        None if trial.launch == Launch::Print
            && (trial.needs_approval || all.iter().any(|other| other.launch.has_host())) =>
        {
            false
        }
        None => trial.outcome() == Some(Outcome::Blocked),
    };
    is_wrong || case.by.zip(trial.cause_kind()).is_some_and(|(wanted, seen)| wanted != seen)
}
