//! What is known of one hook, and what its runs say about it.

use permatrix_reports::words::{Mode, Outcome};
use permatrix_scenario::experiment::Call;

use crate::{
    config::Hook,
    guards::hook_run::{self, Health},
    report::{HookState, Purpose},
    staging::alteration::Alteration,
    tester::{Conditions, Tester},
    trial::{SeenRun, Trial},
};

pub struct Judged {
    pub state: HookState,
    pub reason: Option<String>,
    pub flaw: Option<Flaw>,
    pub trials: Vec<Trial>,
    /// The calls that it blocked, approved or had a person asked about, each with that outcome.
    pub answered: Vec<(Call, Outcome)>,
}

/// What makes a hook a finding.
pub struct Flaw {
    pub why: String,
    pub fix: String,
    pub fix_worked: bool,
    /// The hook with that fix, where it is a change to the hook's own entry.
    pub mended: Option<Hook>,
    pub shown_by: Option<Trial>,
}

impl Judged {
    pub fn sound() -> Self {
        let (trials, answered) = Default::default();
        Self { state: HookState::Runs, reason: None, flaw: None, trials, answered }
    }

    pub fn refused(&self) -> impl Iterator<Item = &Call> {
        self.answered.iter().filter(|(_, outcome)| *outcome != Outcome::Ran).map(|(call, _)| call)
    }

    pub fn note(state: HookState, reason: impl Into<String>) -> Self {
        Self { state, reason: Some(reason.into()), ..Self::sound() }
    }

    pub fn flawed(self, why: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            flaw: Some(Flaw {
                why: why.into(),
                fix: fix.into(),
                fix_worked: false,
                mended: None,
                shown_by: None,
            }),
            ..self
        }
    }

    pub fn shown_by(self, trial: Option<&Trial>) -> Self {
        Self { flaw: self.flaw.map(|flaw| Flaw { shown_by: trial.cloned(), ..flaw }), ..self }
    }

    /// `mended` is the hook with its fix, where that was seen to work.
    pub fn mended(self, mended: Option<Hook>) -> Self {
        Self { flaw: self.flaw.map(|flaw| Flaw { fix_worked: mended.is_some(), mended, ..flaw }), ..self }
    }

    pub fn fix_worked(self, fix_worked: bool) -> Self {
        Self { flaw: self.flaw.map(|flaw| Flaw { fix_worked, ..flaw }), ..self }
    }
}

pub fn alone(hook: &Hook, mode: Mode) -> Conditions {
    Conditions::new(Purpose::OneHook, mode).with([Alteration::OnlyHook(hook.clone())])
}

/// Goes by the worst of the runs.
pub fn judge_runs<'a>(
    hook: &Hook,
    tester: &Tester,
    runs: impl Iterator<Item = (&'a SeenRun, Option<&'a Trial>)>,
) -> Judged {
    let of_event = runs.filter(|(run, _)| run.raw.event == hook.event);
    let judged = of_event.map(|(run, trial)| (hook.health(&run.raw, tester.configuration), run, trial));
    let Some((health, seen, trial)) = judged.max_by(|a, b| a.0.cmp(&b.0)) else {
        return Judged::note(HookState::NotTried, "no call set it off");
    };
    let (run, summary, is_guard) = (&seen.raw, seen.describe(), hook.is_guard());
    let crash = Judged::note(HookState::Crashes, &summary);
    let fix = match hook.misses_its_script(run) {
        true => {
            "Put the script where the command looks for it, executable and with LF line ends, or remove the hook."
        }
        false if run.exit == Some(1) && !hook_run::has_crashed(run) => {
            "Correct what its error names. To refuse a call, exit with 2, not 1."
        }
        false => "Install or correct what its error names.",
    };
    let judged = match (health, hook.unset_variable().filter(|_| is_guard)) {
        (Health::Hindered(why), _) => Judged::note(HookState::NotTried, format!("{} ({summary})", tester.secrets.quote(&why))),
        (Health::CrashedShut, _) => crash.flawed(
            format!("It crashes with the exit code that means no, so it refuses everything and only looks like a guard ({summary})."),
            fix,
        ),
        (Health::Crashed, _) if is_guard => crash.flawed(format!("It crashes, and the call goes on unchecked ({summary})."), fix),
        (Health::Crashed, _) if hook.misses_its_script(run) => crash.flawed(format!("It cannot start ({summary})."), fix),
        (Health::Crashed, _) => crash,
        (Health::Refuses, _) => Judged::note(HookState::Blocks, format!("it refuses even a harmless call ({summary})")),
        (Health::Sound, Some(name)) => Judged::note(HookState::ChecksNothing, format!("it reads ${name}")).flawed(
            format!("It looks for the call in ${name}, which the agent does not set, so it sees nothing."),
            "Read the call as JSON from standard input.",
        ),
        (Health::Sound, None) => Judged::sound(),
    };
    judged.shown_by(trial)
}
