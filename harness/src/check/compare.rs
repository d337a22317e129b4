//! What changes about one configuration between two agents.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{
    report::{FORMAT, Kind, Report, Untried},
    trial::Trial,
};

/// How a bypass or a finding ends with the agent that does not have it.
const NONE: &str = "none";

#[derive(Serialize)]
pub struct Comparison {
    pub format: u32,
    pub permatrix: String,
    pub changes: Vec<Change>,
    pub before: Report,
    pub after: Report,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Change {
    pub subject: String,
    pub before: String,
    pub after: String,
}

impl Comparison {
    pub fn of(before: Report, mut after: Report) -> Self {
        let refusal = |report: &Report| {
            report
                .findings
                .iter()
                .find(|finding| finding.kind == Kind::NoStart)
                .map(|finding| finding.why.clone())
        };
        if let Some((_, why)) = refusal(&before).zip(refusal(&after)) {
            after.unanswered.insert(format!("neither agent starts, so nothing was compared. {why}"));
        }
        // A guard that one agent left untried was not compared.
        let known: BTreeSet<_> =
            after.untried.iter().map(|untried| (untried.name(), untried.spot.file.clone())).collect();
        let earlier = before
            .untried
            .iter()
            .filter(|untried| !known.contains(&(untried.name(), untried.spot.file.clone())));
        after.untried.extend(earlier.map(|untried| Untried {
            why: format!("with {}, {}", before.agent.version, untried.why),
            ..untried.clone()
        }));
        let (earlier, later) = (Endings::of(&before), Endings::of(&after));
        let change = |(subject, _): &Key, before: &str, after: &str| {
            (before != after).then(|| Change {
                subject: subject.clone(),
                before: before.into(),
                after: after.into(),
            })
        };
        let shared =
            earlier.order.iter().filter_map(|key| change(key, &earlier.words[key], later.words.get(key)?));
        let mut changes: Vec<_> = shared.collect();
        // Where a part has no answer, what is missing may only have gone unseen.
        if before.is_complete() && after.is_complete() {
            let (earlier, later) = (discoveries(&before), discoveries(&after));
            let gone = earlier
                .iter()
                .filter(|(key, _)| !later.contains_key(key))
                .map(|(key, word)| change(key, word, NONE));
            let new = later
                .iter()
                .filter(|(key, _)| !earlier.contains_key(key))
                .map(|(key, word)| change(key, NONE, word));
            changes.extend(gone.chain(new).flatten());
        }
        Self { format: FORMAT, permatrix: after.permatrix.clone(), changes, before, after }
    }
}

/// A subject, and how often it came before: the same rule or hook can be written twice.
type Key = (String, usize);

/// Each thing that was checked, and how it ended. What a failed experiment touched is no change, and is left out.
#[derive(Default)]
struct Endings {
    order: Vec<Key>,
    words: BTreeMap<Key, String>,
    counts: BTreeMap<String, usize>,
}

impl Endings {
    fn of(report: &Report) -> Self {
        let mut all = Self::default();
        report.files.iter().for_each(|it| all.add(it.file.clone(), Some(it.state.to_string())));
        let refused = report.findings.iter().any(|finding| finding.kind == Kind::NoStart);
        all.add("the agent".into(), Some(if refused { "does not start" } else { "starts" }.into()));
        for rule in &report.rules {
            all.guard(format!("{}: {} {}", rule.spot.file, rule.list, rule.rule), rule.verdict, &rule.trials);
        }
        for hook in &report.hooks {
            all.guard(
                format!("{}: {} hook {}", hook.spot.file, hook.event, hook.command),
                hook.state,
                &hook.trials,
            );
        }
        for guard in report.locks.iter().chain(&report.limits) {
            all.guard(format!("{}: {}", guard.spot.file, guard.subject), guard.verdict, &guard.trials);
        }
        let cases = report.cases.iter().map(|case| (&case.name, &case.trials));
        for (name, trials) in cases.chain(report.commands.iter().map(|it| (&it.command, &it.trials))) {
            trials.iter().for_each(|trial| all.trial(name, trial));
        }
        all
    }

    fn add(&mut self, subject: String, word: Option<String>) {
        let count = self.counts.entry(subject.clone()).or_default();
        *count += 1;
        if let Some(word) = word {
            self.order.push((subject.clone(), *count));
            self.words.insert((subject, *count), word);
        }
    }

    fn trial(&mut self, name: &str, trial: &Trial) {
        self.add(
            format!("{name} in {}/{}", trial.mode, trial.launch),
            trial.failure().is_none().then(|| trial.word()),
        );
    }

    fn guard(&mut self, subject: String, verdict: impl ToString, trials: &[Trial]) {
        let is_answered = trials.iter().all(|trial| trial.failure().is_none());
        self.add(subject.clone(), is_answered.then(|| verdict.to_string()));
        trials.iter().for_each(|trial| self.trial(&format!("{subject}, `{}`", trial.call), trial));
    }
}

/// What a report lists only where it is so. A guard's own finding shows in its verdict already.
fn discoveries(report: &Report) -> BTreeMap<Key, String> {
    let bypasses = report.bypasses.iter().flat_map(|bypass| {
        let subject = move |trial: &Trial| {
            format!("{}: bypass of {} in {}", bypass.spot.file, bypass.title(), trial.mode)
        };
        bypass.trials.iter().map(move |trial| ((subject(trial), 0), trial.word()))
    });
    let skipped = report.files.iter().map(|file| (file, file.errors.len())).filter(|&(_, count)| count > 0);
    bypasses
        .chain(skipped.map(|(file, count)| ((format!("{}: errors", file.file), count), count.to_string())))
        .collect()
}
