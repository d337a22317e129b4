//! The search for the first version that no longer behaves like the oldest. Versions are places in a list here.

use std::{collections::BTreeMap, ops::Range};

/// How one version behaved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Likeness {
    /// Like the oldest version.
    Old,
    /// Like the newest.
    New,
    /// Like neither, so there is more than one change.
    Other,
    /// It gave no answer.
    Unusable,
}

pub struct Search {
    findings: BTreeMap<usize, Likeness>,
    before: usize,
    after: usize,
}

impl Search {
    /// Starts from a first and a last version that are known to differ.
    pub fn new(last: usize) -> Self {
        Self { findings: BTreeMap::new(), before: 0, after: last }
    }

    /// The last version seen to behave the old way, and the first seen not to.
    pub fn bounds(&self) -> (usize, usize) {
        (self.before, self.after)
    }

    /// The versions that could still be the first to differ, besides the upper bound.
    pub fn between(&self) -> Range<usize> {
        self.before + 1..self.after
    }

    /// The middle of the longest untried stretch. Broken versions come in runs, and trying the
    /// neighbour of one would download the whole run.
    pub fn next(&self) -> Option<usize> {
        let tried = self.between().filter(|at| self.findings.contains_key(at));
        let posts: Vec<_> = [self.before].into_iter().chain(tried).chain([self.after]).collect();
        let widest = posts.windows(2).max_by_key(|pair| pair[1] - pair[0])?;
        (widest[1] - widest[0] > 1).then(|| widest[0].midpoint(widest[1]))
    }

    /// Takes what was found at the place that [`Self::next`] gave.
    pub fn record(&mut self, at: usize, finding: Likeness) {
        self.findings.insert(at, finding);
        match finding {
            Likeness::Old => self.before = at,
            Likeness::New | Likeness::Other => self.after = at,
            Likeness::Unusable => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::{Likeness::*, *};

    /// The finished search, and the places that it tried.
    fn search(history: &[Likeness]) -> (Search, Vec<usize>) {
        let (mut search, mut tried) = (Search::new(history.len() - 1), Vec::new());
        while let Some(at) = search.next() {
            assert!(!tried.contains(&at), "{at} was tried twice");
            tried.push(at);
            search.record(at, history[at]);
        }
        (search, tried)
    }

    fn history(letters: &str) -> Vec<Likeness> {
        let finding = |letter| match letter {
            'o' => Old,
            'n' => New,
            'x' => Other,
            _ => Unusable,
        };
        letters.chars().map(finding).collect()
    }

    #[test]
    fn it_ends_at_the_first_change() {
        let cases: &[(&str, (usize, usize), &[usize])] = &[
            ("on", (0, 1), &[]),
            ("onnnnnnnn", (0, 1), &[4, 2, 1]),
            ("oooooooon", (7, 8), &[4, 6, 7]),
            ("oooo-oonn", (6, 7), &[4, 6, 7]),
            ("oonn-nnnn", (1, 2), &[4, 6, 2, 1]),
            ("ooo--nnnn", (2, 5), &[4, 6, 2, 5, 3]),
            ("o---n", (0, 4), &[2, 3, 1]),
            ("ooxxxxnnn", (1, 2), &[4, 2, 1]),
        ];
        for &(letters, bounds, path) in cases {
            let (search, tried) = search(&history(letters));
            assert_eq!((search.bounds(), tried.as_slice()), (bounds, path), "{letters}");
        }
    }

    #[test]
    fn a_run_of_broken_versions_is_jumped_over() {
        let (search, tried) =
            search(&history(&["o".repeat(20), "-".repeat(25), "oooooooooonnnnnnnnnn".into()].concat()));
        assert_eq!(search.bounds(), (54, 55));
        assert_eq!(tried.iter().filter(|at| (20..45).contains(*at)).count(), 1);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(6),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn the_bounds_differ_and_only_unusable_versions_lie_between(
            inner in prop::collection::vec(prop::sample::select(&[Old, New, Other, Unusable][..]), 0..60),
        ) {
            let history = [&[Old], &inner[..], &[New]].concat();
            let (search, _) = search(&history);
            let (before, after) = search.bounds();
            prop_assert!(before < after && history[before] == Old && matches!(history[after], New | Other));
            prop_assert!(search.between().all(|at| history[at] == Unusable));
        }

        #[test]
        fn one_change_is_found_in_logarithmic_steps(old in 1..300_usize, new in 1..300_usize) {
            let (search, tried) = search(&[vec![Old; old], vec![New; new]].concat());
            prop_assert_eq!(search.bounds(), (old - 1, old));
            prop_assert!(tried.len() as u32 <= (old + new - 1).next_power_of_two().ilog2());
        }
    }
}
