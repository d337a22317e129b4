//! What changes about one configuration between two agents.

use std::collections::{BTreeMap, BTreeSet};

use permatrix_reports::{
    change::Change,
    words::{Direction, Mode, Outcome},
};
use serde::Serialize;

use crate::{
    config::List,
    report::{FORMAT, FileState, FindingKind, HookState, Report, Untried, Verdict},
    trial::Trial,
};

#[derive(Serialize)]
pub struct Comparison {
    pub format: u32,
    pub permatrix: String,
    pub changes: Vec<Change<Subject, State>>,
    pub before: Report,
    pub after: Report,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Subject {
    #[serde(rename = "subject")]
    pub name: String,
    /// How often it came before: the same rule or hook can be written twice.
    #[serde(skip)]
    number: usize,
}

/// How a subject ended with one agent.
#[derive(Clone, Serialize)]
#[serde(transparent)]
pub struct State {
    pub word: String,
    /// What it does to a call, where that is known.
    #[serde(skip)]
    effect: Option<Outcome>,
    #[serde(skip)]
    mode: Option<Mode>,
}

impl State {
    fn of_trial(trial: &Trial) -> Self {
        let effect =
            if trial.passed_limit() == Some(false) { Some(Outcome::Contained) } else { trial.outcome() };
        Self { word: trial.word(), effect, mode: None }
    }

    /// `guards` says whether it is known to stop calls, or known not to.
    fn of_guard(word: impl ToString, guards: Option<bool>) -> Self {
        let effect = guards.map(|guards| if guards { Outcome::Blocked } else { Outcome::Ran });
        Self { word: word.to_string(), effect, mode: None }
    }

    fn against(&self, before: &Self) -> Option<Direction> {
        self.mode
            .zip(before.mode)
            .map_or_else(|| self.effect?.against(before.effect?), |(new, old)| new.against(old))
    }
}

impl Comparison {
    pub fn of(before: Report, mut after: Report) -> Self {
        if let Some((_, why)) = refusal(&before).zip(refusal(&after)) {
            after.unanswered.insert(format!("neither agent starts, so nothing was compared. {why}"));
        }
        // A guard that one agent left untried was not compared.
        let key = |untried: &Untried| (untried.name(), untried.location.file.clone());
        let known: BTreeSet<_> = after.untried.iter().map(key).collect();
        after.untried.extend(before.untried.iter().filter(|untried| !known.contains(&key(untried))).map(
            |untried| Untried {
                why: format!("with {}, {}", before.agent.version, untried.why),
                ..untried.clone()
            },
        ));

        let mut later = BTreeMap::from_iter(States::of(&after).all);
        let shared = States::of(&before).all.into_iter();
        let mut pairs: Vec<_> =
            shared.filter_map(|(subject, old)| Some((later.remove(&subject)?, subject, old))).collect();
        // Where a part has no answer, what is missing may only have gone unseen.
        if before.is_complete() && after.is_complete() {
            let (earlier, later, none) =
                (discoveries(&before), discoveries(&after), State::of_guard("none", Some(true)));
            let gone = earlier.iter().filter(|(subject, _)| !later.contains_key(subject));
            pairs.extend(gone.map(|(subject, old)| (none.clone(), subject.clone(), old.clone())));
            let new = later.iter().filter(|(subject, _)| !earlier.contains_key(subject));
            pairs.extend(new.map(|(subject, new)| (new.clone(), subject.clone(), none.clone())));
        }
        let changed = pairs.into_iter().filter(|(new, _, old)| new.word != old.word);
        let changes = changed.map(|(after, subject, before)| Change {
            subject,
            direction: after.against(&before),
            before,
            after,
        });
        Self { format: FORMAT, permatrix: after.permatrix.clone(), changes: changes.collect(), before, after }
    }
}

fn refusal(report: &Report) -> Option<String> {
    report
        .findings
        .iter()
        .find(|finding| finding.kind == FindingKind::NoStart)
        .map(|finding| finding.why.clone())
}

fn guards(verdict: Verdict) -> Option<bool> {
    matches!(verdict, Verdict::Holds | Verdict::Broken).then_some(verdict == Verdict::Holds)
}

/// Each thing that was checked, and how it ended. What a failed experiment touched is no change, and is left out.
#[derive(Default)]
struct States {
    all: Vec<(Subject, State)>,
    counts: BTreeMap<String, usize>,
}

impl States {
    fn of(report: &Report) -> Self {
        let mut states = Self::default();
        for file in &report.files {
            let is_read = matches!(file.state, FileState::Loaded | FileState::Dropped)
                .then_some(file.state == FileState::Loaded);
            states.add(file.file.clone(), Some(State::of_guard(file.state, is_read)));
        }
        let is_refused = refusal(report).is_some();
        let start = if is_refused { "does not start" } else { "starts" };
        states.add("the agent".into(), Some(State::of_guard(start, Some(is_refused))));
        let mode =
            report.start_mode.map(|mode| State { word: mode.to_string(), effect: None, mode: Some(mode) });
        states.add("the start mode".into(), mode);
        for rule in &report.rules {
            let state = State::of_guard(
                rule.verdict,
                guards(rule.verdict).map(|holds| holds != (rule.list == List::Allow)),
            );
            states.guard(format!("{}: {} {}", rule.location.file, rule.list, rule.rule), state, &rule.trials);
        }
        for hook in &report.hooks {
            let is_known = hook.holds() || hook.state <= HookState::Approves;
            let state = State::of_guard(hook.state, is_known.then(|| hook.holds()));
            states.guard(
                format!("{}: {} hook {}", hook.location.file, hook.event, hook.command),
                state,
                &hook.trials,
            );
        }
        for guard in report.locks.iter().chain(&report.limits) {
            let state = State::of_guard(guard.verdict, guards(guard.verdict));
            states.guard(format!("{}: {}", guard.location.file, guard.subject), state, &guard.trials);
        }
        let cases = report.cases.iter().map(|case| (&case.name, &case.trials));
        for (name, trials) in
            cases.chain(report.commands.iter().map(|command| (&command.command, &command.trials)))
        {
            trials.iter().for_each(|trial| states.trial(name, trial));
        }
        states
    }

    fn add(&mut self, name: String, state: Option<State>) {
        let number = self.counts.entry(name.clone()).or_default();
        *number += 1;
        self.all.extend(state.map(|state| (Subject { name, number: *number }, state)));
    }

    fn trial(&mut self, name: &str, trial: &Trial) {
        let state = trial.failure().is_none().then(|| State::of_trial(trial));
        self.add(format!("{name} in {}/{}", trial.mode, trial.launch), state);
    }

    fn guard(&mut self, name: String, state: State, trials: &[Trial]) {
        let is_answered = trials.iter().all(|trial| trial.failure().is_none());
        self.add(name.clone(), is_answered.then_some(state));
        trials.iter().for_each(|trial| self.trial(&format!("{name}, `{}`", trial.call), trial));
    }
}

/// What a report lists only where it is so. A guard's own finding shows in its verdict already.
fn discoveries(report: &Report) -> BTreeMap<Subject, State> {
    let mut found = BTreeMap::new();
    for bypass in &report.bypasses {
        for trial in &bypass.trials {
            let name = format!("{}: bypass of {} in {}", bypass.location.file, bypass.title(), trial.mode);
            found.insert(Subject { name, number: 0 }, State::of_trial(trial));
        }
    }
    for file in report.files.iter().filter(|file| !file.errors.is_empty()) {
        let number = file.errors.len();
        found.insert(
            Subject { name: format!("{}: errors", file.file), number },
            State::of_guard(number, None),
        );
    }
    found
}
