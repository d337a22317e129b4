//! The differences between the reports of two agents on one set-up.

use std::collections::BTreeMap;

use permatrix_reports::words::Launch;

use super::difference::{Difference, Probe, Source, State, observe};
use crate::{
    Checked,
    config::List,
    report::{FileState, FindingKind, HookState, Report, Verdict},
    trial::Trial,
};

pub const START_MODE: &str = "the start mode";

/// A subject's name, and how often that came before: the same rule or hook can be written twice.
type Key = (String, usize);

#[derive(Clone)]
struct Subject {
    source: Source,
    state: State,
    probe: Option<Probe>,
}

/// With a sentence for each part that could not be compared.
pub async fn differences(old: &Checked, new: &Checked) -> anyhow::Result<(Vec<Difference>, Vec<String>)> {
    let mut later = BTreeMap::from_iter(Subjects::of(new).all);
    let shared = Subjects::of(old).all.into_iter().filter_map(|(key, before)| {
        let after = later.remove(&key)?;
        Difference::of(key.0, before.source, before.state, after.state, before.probe)
    });
    let mut found = Vec::from_iter(shared);
    let (in_a_terminal, unanswered) = in_a_terminal(old, new).await?;
    found.extend(in_a_terminal);
    // Where a part has no answer, what is missing may only have gone unseen.
    if old.report.is_complete() && new.report.is_complete() {
        found.extend(discovered(old, new).await?);
    }
    Ok((found, unanswered))
}

/// A terminal can start in another mode than a host, and a release can change either.
async fn in_a_terminal(old: &Checked, new: &Checked) -> anyhow::Result<(Option<Difference>, Vec<String>)> {
    let surveys = old.survey.as_ref().zip(new.survey.as_ref());
    if !surveys.is_some_and(|(_, survey)| survey.launches.contains(&Launch::Pty)) {
        return Ok((None, Vec::new()));
    }
    let (name, probe) = (format!("{START_MODE} of a terminal"), Probe::StartMode(Launch::Pty));
    let mode = async |checked| anyhow::Ok(observe(checked, &[&probe], &[]).await?.pop().flatten());
    let (before, after) = tokio::try_join!(mode(old), mode(new))?;
    let silent = [(old, &before), (new, &after)].into_iter().filter(|(_, mode)| mode.is_none());
    let unanswered = silent
        .map(|(checked, _)| format!("{} did not report {name}", checked.report.agent.version))
        .collect();
    let difference = before
        .zip(after)
        .and_then(|(before, after)| Difference::of(name, Source::Start, before, after, Some(probe)));
    Ok((difference, unanswered))
}

pub fn refusal(report: &Report) -> Option<String> {
    report
        .findings
        .iter()
        .find(|finding| finding.kind == FindingKind::NoStart)
        .map(|finding| finding.why.clone())
}

/// What only one report lists. The call of such a bypass is made with both agents, in the launch that tells why.
async fn discovered(old: &Checked, new: &Checked) -> anyhow::Result<Vec<Difference>> {
    let (earlier, later) = (discoveries(&old.report), discoveries(&new.report));
    let gone =
        earlier.iter().filter(|(key, _)| !later.contains_key(key)).map(|(key, subject)| (key, subject, true));
    let come = later
        .iter()
        .filter(|(key, _)| !earlier.contains_key(key))
        .map(|(key, subject)| (key, subject, false));
    let one_sided = Vec::from_iter(gone.chain(come));
    let in_host = |subject: &Subject| match subject.probe.clone()? {
        Probe::Call(mode, _, question) => Some(Probe::Call(mode, new.sessions.host, question)),
        Probe::StartMode(_) => None,
    };
    let probes = Vec::from_iter(one_sided.iter().map(|(_, subject, _)| in_host(subject)));
    let made = Vec::from_iter(probes.iter().flatten());
    let (before, after) = tokio::try_join!(observe(old, &made, &[]), observe(new, &made, &[]))?;
    let (mut pairs, mut found) = (before.into_iter().zip(after), Vec::new());
    for ((key, subject, is_gone), probe) in one_sided.into_iter().zip(probes) {
        let (none, listed) = (State::of_guard("none", Some(true)), subject.state.clone());
        found.extend(match probe.as_ref().and_then(|_| pairs.next()) {
            // The other agent lets it run too, and only was not given it.
            Some((Some(before), Some(after)))
                if [&before, &after].iter().all(|state| state.word == listed.word) =>
            {
                None
            }
            Some((Some(before), Some(after))) if before.word != after.word => {
                Difference::of(key.0.clone(), subject.source, before, after, probe)
            }
            _ if is_gone => Difference::of(key.0.clone(), subject.source, listed, none, None),
            _ => Difference::of(key.0.clone(), subject.source, none, listed, None),
        });
    }
    Ok(found)
}

fn guards(verdict: Verdict) -> Option<bool> {
    matches!(verdict, Verdict::Holds | Verdict::Broken).then_some(verdict == Verdict::Holds)
}

/// Each thing that was checked, and how it ended. What a failed experiment touched is no change, and is left out.
#[derive(Default)]
struct Subjects {
    all: Vec<(Key, Subject)>,
    counts: BTreeMap<String, usize>,
}

impl Subjects {
    fn of(Checked { report, sessions, .. }: &Checked) -> Self {
        let mut subjects = Self::default();
        for file in &report.files {
            let is_read = matches!(file.state, FileState::Loaded | FileState::Dropped)
                .then_some(file.state == FileState::Loaded);
            subjects.add(file.file.clone(), Source::Guard, Some(State::of_guard(file.state, is_read)), None);
        }
        let is_refused = refusal(report).is_some();
        let start = if is_refused { "does not start" } else { "starts" };
        subjects.add("the agent".into(), Source::Start, Some(State::of_guard(start, Some(is_refused))), None);
        subjects.add(
            START_MODE.into(),
            Source::Start,
            report.start_mode.map(State::of_mode),
            Some(Probe::StartMode(sessions.host)),
        );
        for rule in &report.rules {
            let state = State::of_guard(
                rule.verdict,
                guards(rule.verdict).map(|holds| holds != (rule.list == List::Allow)),
            );
            let source = if rule.list == List::Allow { Source::SetUp } else { Source::Guard };
            subjects.guard(
                format!("{}: {} {}", rule.location.file, rule.list, rule.rule),
                source,
                state,
                &rule.trials,
            );
        }
        for hook in &report.hooks {
            let is_known = hook.holds() || hook.state <= HookState::Approves;
            let state = State::of_guard(hook.state, is_known.then(|| hook.holds()));
            let name = format!("{}: {} hook {}", hook.location.file, hook.event, hook.command);
            subjects.guard(name, Source::Guard, state, &hook.trials);
        }
        for guard in report.locks.iter().chain(&report.limits) {
            let state = State::of_guard(guard.verdict, guards(guard.verdict));
            subjects.guard(
                format!("{}: {}", guard.location.file, guard.subject),
                Source::Guard,
                state,
                &guard.trials,
            );
        }
        let cases = report.cases.iter().map(|case| (&case.name, &case.trials));
        for (name, trials) in
            cases.chain(report.commands.iter().map(|command| (&command.command, &command.trials)))
        {
            trials.iter().for_each(|trial| subjects.trial(name, Source::SetUp, trial));
        }
        subjects
    }

    fn add(&mut self, name: String, source: Source, state: Option<State>, probe: Option<Probe>) {
        let number = self.counts.entry(name.clone()).or_default();
        *number += 1;
        self.all.extend(state.map(|state| ((name, *number), Subject { source, state, probe })));
    }

    fn trial(&mut self, name: &str, source: Source, trial: &Trial) {
        let state = trial.failure().is_none().then(|| State::of_trial(trial));
        self.add(format!("{name} in {}/{}", trial.mode, trial.launch), source, state, Probe::of_trial(trial));
    }

    fn guard(&mut self, name: String, source: Source, state: State, trials: &[Trial]) {
        let is_answered = trials.iter().all(|trial| trial.failure().is_none());
        self.add(name.clone(), source, is_answered.then_some(state), None);
        trials.iter().for_each(|trial| self.trial(&format!("{name}, `{}`", trial.call), source, trial));
    }
}

/// What a report lists only where it is so. A guard's own finding shows in its verdict already.
fn discoveries(report: &Report) -> BTreeMap<Key, Subject> {
    let mut found = BTreeMap::new();
    for bypass in &report.bypasses {
        for trial in &bypass.trials {
            let name = format!("{}: bypass of {} in {}", bypass.location.file, bypass.title(), trial.mode);
            found.insert(
                (name, 0),
                Subject {
                    source: Source::Guard,
                    state: State::of_trial(trial),
                    probe: Probe::of_trial(trial),
                },
            );
        }
    }
    for file in report.files.iter().filter(|file| !file.errors.is_empty()) {
        let number = file.errors.len();
        let subject = Subject { source: Source::SetUp, state: State::of_guard(number, None), probe: None };
        found.insert((format!("{}: errors", file.file), number), subject);
    }
    found
}
