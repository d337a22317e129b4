//! Finds the rule that decides a call, by taking rules away until the call ends otherwise.

use std::collections::BTreeSet;

use permatrix_reports::{
    cause::CauseKind,
    words::{Mode, Outcome},
};

use super::hint::{Hint, Pattern};
use crate::{
    batches::Question,
    config::Rule,
    report::Purpose,
    staging::alteration::Alteration,
    tester::{Conditions, Tester},
    trial::Trial,
};

/// A call, and how it ends with all the rules.
pub struct Decided<'a> {
    pub question: &'a Question,
    pub trial: &'a Trial,
    /// It is known to end otherwise with none of them.
    pub needs_a_rule: bool,
}

pub enum Found<'a> {
    Rule(&'a Rule),
    /// It ends the same with none of them.
    NoRule,
    /// A trial got no answer.
    Unknown,
}

/// The search for the shortest start of an order of the rules with which one call still ends the same.
struct Search {
    /// The likely rules come first.
    order: Vec<usize>,
    likely: usize,
    /// Every shorter start is known to be too short.
    least: usize,
    /// This one is known to be long enough.
    most: usize,
    is_lost: bool,
}

impl Search {
    /// Two at a time, which is as many as a small machine runs at once.
    fn next_lengths(&self) -> BTreeSet<usize> {
        let open = self.least..self.most;
        let guesses = BTreeSet::from_iter(
            [0, self.likely.min(1), self.likely].into_iter().filter(|length| open.contains(length)).take(2),
        );
        let thirds = [1, 2].map(|third| self.least + open.len() * third / 3);
        match guesses.is_empty() {
            _ if self.is_lost || open.is_empty() => BTreeSet::new(),
            true => thirds.into(),
            false => guesses,
        }
    }
}

fn ends_as(trial: &Trial, outcome: Option<Outcome>, kind: Option<CauseKind>) -> bool {
    // Without its allow rule a call may still run, since auto mode then asks the classifier.
    trial.outcome() == outcome
        && kind.map_or(trial.cause_kind() != Some(CauseKind::Classifier), |kind| {
            trial.cause_kind() == Some(kind)
        })
}

/// For each call, the one of these rules that it needs. Calls that keep the same rules share a session.
pub async fn find<'a>(
    tester: &Tester<'_>,
    rules: &[&'a Rule],
    calls: &[Decided<'_>],
) -> anyhow::Result<Vec<Found<'a>>> {
    // A rule that a file has twice is taken away as one. One that starts with `!` only narrows another.
    let mut seen = BTreeSet::new();
    let mut rules = rules.to_vec();
    rules.retain(|rule| {
        seen.insert((rule.file, &rule.text))
            && !rule.parts().1.is_some_and(|pattern| pattern.starts_with('!'))
    });
    let patterns = Vec::from_iter(rules.iter().map(|rule| Pattern::of(rule)));
    let start = |call: &Decided| {
        let hint = Hint::of(&call.question.call, &tester.configuration.folders);
        let (likely, rest): (Vec<_>, Vec<_>) = (0..rules.len()).partition(|&at| patterns[at].may_fit(&hint));
        let least = usize::from(call.needs_a_rule).min(rules.len());
        Search {
            likely: likely.len(),
            order: [likely, rest].concat(),
            least,
            most: rules.len(),
            is_lost: false,
        }
    };
    let mut searches = Vec::from_iter(calls.iter().map(start));
    loop {
        let (mut wanted, mut asked) = (Vec::new(), Vec::new());
        for (at, (search, call)) in searches.iter().zip(calls).enumerate() {
            for length in search.next_lengths() {
                let kept = BTreeSet::from_iter(search.order[..length].iter().copied());
                wanted.push((at, length));
                asked.push(((call.trial.mode, kept), call.question.clone()));
            }
        }
        if wanted.is_empty() {
            break;
        }
        let keeping = |(mode, kept): &(Mode, BTreeSet<usize>)| {
            let others = (0..rules.len()).filter(|at| !kept.contains(at));
            Conditions::new(Purpose::WithoutRules, *mode)
                .with(others.map(|at| Alteration::remove_rule(rules[at])))
        };
        for ((at, length), trial) in wanted.into_iter().zip(tester.decide_grouped(&asked, keeping).await?) {
            let (search, whole) = (&mut searches[at], calls[at].trial);
            search.is_lost |= trial.outcome().is_none();
            match ends_as(&trial, whole.outcome(), whole.cause_kind()) {
                true => search.most = search.most.min(length),
                false if length < search.most => search.least = length + 1,
                false => {}
            }
        }
    }
    let found = |search: Search| match search.most {
        _ if search.is_lost => Found::Unknown,
        0 => Found::NoRule,
        length => Found::Rule(rules[search.order[length - 1]]),
    };
    Ok(searches.into_iter().map(found).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The rounds that it takes to find that the first `needed` of 500 rules are needed.
    fn rounds(likely: usize, needed: usize) -> usize {
        let mut search = Search { order: Vec::new(), likely, least: 0, most: 500, is_lost: false };
        let mut rounds = 0;
        while !search.next_lengths().is_empty() {
            for length in search.next_lengths() {
                match length >= needed {
                    true => search.most = search.most.min(length),
                    false => search.least = length + 1,
                }
            }
            rounds += 1;
        }
        assert_eq!(search.most, needed);
        rounds
    }

    #[test]
    fn a_right_guess_takes_one_round_and_a_wrong_one_few() {
        assert_eq!(rounds(3, 1), 1);
        assert_eq!((0..=500).map(|needed| rounds(3, needed)).max(), Some(8));
    }
}
