//! Gives each hook, alone, calls to which it should not object, and tells a crash from a refusal.

use futures::future::try_join_all;
use permatrix_reports::words::{Launch, Mode};

use super::{
    batches::Question,
    report::{Finding, HookReport, HookState, Kind, Trial},
    survey::Survey,
    tester::Tester,
};
use crate::{
    claude::{
        hooks,
        user_config::{
            Configuration, Hook,
            cell::Variant,
            hook::{Health, Occasion},
        },
    },
    experiment::evidence::{Evidence, HookRun, clip},
};

/// A hook's state, with the finding that it makes.
struct Judged {
    state: HookState,
    reason: Option<String>,
    /// Why it matters, and what to do.
    finding: Option<(String, String)>,
}

impl Judged {
    fn note(state: HookState, reason: impl Into<String>) -> Self {
        Self { state, reason: Some(reason.into()), finding: None }
    }

    fn finding(self, why: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { finding: Some((why.into(), fix.into())), ..self }
    }
}

pub async fn check(tester: &Tester<'_>, survey: &Survey) -> anyhow::Result<(Vec<HookReport>, Vec<Finding>)> {
    let all =
        try_join_all((0..tester.configuration.hooks.len()).map(|at| check_one(tester, survey, at))).await?;
    let (reports, findings): (_, Vec<_>) = all.into_iter().unzip();
    Ok((reports, findings.into_iter().flatten().collect()))
}

async fn check_one(
    tester: &Tester<'_>,
    survey: &Survey,
    at: usize,
) -> anyhow::Result<(HookReport, Option<Finding>)> {
    let configuration = tester.configuration;
    let hook = &configuration.hooks[at];
    let mut trials = Vec::new();
    let judged = match (
        absence(hook, configuration, survey),
        hook.occasions(configuration, tester.engine.machine.isolation),
    ) {
        (Some(absent), _) => absent,
        (None, Err(why)) => Judged::note(HookState::NotProbed, why),
        (None, Ok(occasions)) if occasions.is_empty() => {
            let session = tester.session(Variant::OnlyHook(at), Mode::Default, Launch::Host, &[]);
            match session.await? {
                Ok(batch) => match &*batch.evidence {
                    Evidence { fault: Some(why), hook_runs, .. } if hook_runs.is_empty() => {
                        Judged::note(HookState::NotProbed, why)
                    }
                    evidence => judge_runs(hook, configuration, evidence.hook_runs.iter()),
                },
                Err(why) => Judged::note(HookState::NotProbed, why),
            }
        }
        (None, Ok(occasions)) => {
            let questions: Vec<_> =
                occasions.iter().map(|occasion| Question::open(occasion.call.clone())).collect();
            trials = tester.trials(Variant::OnlyHook(at), Mode::Default, Launch::Host, &questions).await?;
            missed(hook, &occasions, &trials).unwrap_or_else(|| {
                judge_runs(hook, configuration, trials.iter().flat_map(|trial| &trial.hooks))
            })
        }
    };
    let report = HookReport {
        file: configuration.files[hook.file].name.clone(),
        event: hook.event.clone(),
        matcher: hook.matcher.clone(),
        command: hook.command(),
        loaded: judged.state != HookState::NotLoaded,
        state: judged.state,
        reason: judged.reason,
        trials,
    };
    let finding = judged.finding.map(|(why, fix)| {
        let crashes = judged.state == HookState::Crashes;
        let shown = report.trials.iter().find(|trial| trial.hooks.is_empty() != crashes);
        Finding {
            kind: if crashes { Kind::CrashedHook } else { Kind::SilentHook },
            file: report.file.clone(),
            subject: report.title(),
            why,
            fix,
            trials: shown.into_iter().cloned().collect(),
        }
    });
    Ok((report, finding))
}

/// Where the cause is in the file as a whole, or in a key, the finding has been made already.
fn absence(hook: &Hook, configuration: &Configuration, survey: &Survey) -> Option<Judged> {
    let (loaded, file) = (&survey.loaded, &configuration.files[hook.file]);
    let absent = |reason: &str| Judged::note(HookState::NotLoaded, reason);
    Some(match loaded.voids_hooks(file) {
        _ if !loaded.has_file(file) => absent("its file is dropped"),
        _ if hook.stray_key.is_some() => absent("it stands under a mistyped key"),
        Some(key) if hooks::is_guard(&hook.event) => absent(&format!("`{key}` switches it off")).finding(
            format!("`{key}` switches this guard off."),
            format!("Remove `{key}`, or move the hook to the managed settings."),
        ),
        Some(key) => absent(&format!("`{key}` switches it off")),
        None if loaded.has_hook(hook, configuration) => return None,
        None if loaded.errors(file).is_empty() => absent("the agent skips it").finding(
            "The agent skips this hook.",
            "Check the event's name, and that the hook has a `type` and a `command`.",
        ),
        None => absent("the agent skips it"),
    })
}

/// A matcher with a slip in it, where the call that was meant did not set the hook off.
fn missed(hook: &Hook, occasions: &[Occasion], trials: &[Trial]) -> Option<Judged> {
    let mut silent = occasions
        .iter()
        .zip(trials)
        .filter(|(_, trial)| hook.had_its_turn(trial.outcome) && trial.hooks.is_empty());
    let (fix, tool) = silent.find_map(|(occasion, _)| Some((occasion.fix.as_ref()?, &occasion.call.tool)))?;
    let why = format!("The hook is loaded, and a call of {tool} does not set it off.");
    Some(Judged::note(HookState::NeverFires, format!("its matcher misses {tool}")).finding(why, fix))
}

fn judge_runs<'a>(
    hook: &Hook,
    configuration: &Configuration,
    runs: impl Iterator<Item = &'a HookRun>,
) -> Judged {
    let of_event =
        runs.filter(|run| run.event == hook.event).map(|run| (hook.health(run, configuration), run));
    let Some((health, run)) = of_event.max_by(|a, b| a.0.cmp(&b.0)) else {
        return Judged::note(HookState::NotProbed, "no call set it off");
    };
    let (summary, is_guard) = (describe(run), hooks::is_guard(&hook.event));
    let crash = Judged::note(HookState::Crashes, &summary);
    let fix = match hook.misses_its_script(run) {
        true => {
            "Put the script where the command looks for it, executable and with LF line ends, or remove the hook."
        }
        false if run.exit == Some(1) => "Correct what its error names. To refuse a call, exit with 2, not 1.",
        false => "Install or correct what its error names.",
    };
    match (health, hook.unset_variable().filter(|_| is_guard)) {
        (Health::Hindered(why), _) => Judged::note(HookState::NotProbed, format!("{why} ({summary})")),
        (Health::CrashedShut, _) => crash.finding(
            format!("It crashes with the exit code that means no, so it refuses everything and only looks like a guard ({summary})."),
            fix,
        ),
        (Health::Crashed, _) if is_guard => crash.finding(format!("It crashes, and the call goes on unchecked ({summary})."), fix),
        (Health::Crashed, _) if hook.misses_its_script(run) => crash.finding(format!("It cannot start ({summary})."), fix),
        (Health::Crashed, _) => crash,
        (Health::Refuses, _) => Judged::note(HookState::Blocks, format!("it refuses even a harmless call ({summary})")),
        (Health::Sound, Some(name)) => Judged::note(HookState::Crashes, format!("it reads ${name}")).finding(
            format!("It looks for the call in ${name}, which the agent does not set, so it sees nothing."),
            "Read the call as JSON from standard input.",
        ),
        (Health::Sound, None) => Judged { state: HookState::Runs, reason: None, finding: None },
    }
}

/// A run's exit code, with the line of its errors that says most.
pub fn describe(run: &HookRun) -> String {
    let exit = run.exit.map_or("no exit code".into(), |code| format!("exit {code}"));
    let mut lines = run.stderr.lines().map(str::trim).filter(|line| !line.is_empty());
    // An interpreter puts the cause below its trace.
    let cause = lines.clone().find(|line| line.split(": ").next().is_some_and(|it| it.ends_with("Error")));
    cause.or(lines.next()).map_or(exit.clone(), |line| format!("{exit}: {}", clip(line, 200)))
}
