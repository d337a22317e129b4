//! What `diff` would say of one cell, for any two runs of the page that the reader may choose.
//!
//! Most runs see the same in a cell. So runs are sorted into kinds, and only the kinds are compared.

use std::collections::BTreeSet;

use crate::change::overall;
use crate::compare;
use crate::diff;
use crate::record::Cell;
use crate::severity::Severity;

/// The different things that runs saw in one cell.
#[derive(Default)]
pub(super) struct Kinds<'a>(Vec<Kind<'a>>);

struct Kind<'a> {
    /// The scenario's digest, since its expectations can decide a direction, and what each repeat saw.
    key: (&'a str, BTreeSet<String>),
    repeats: Vec<&'a Cell>,
}

pub(super) struct Changed {
    pub before: usize,
    pub after: usize,
    pub severity: Severity,
    pub lines: Vec<(&'static str, String)>,
}

impl<'a> Kinds<'a> {
    /// The number of the kind of one run's repeats. None where none of them gave an answer.
    pub fn add(&mut self, sha256: &'a str, repeats: &[&'a Cell]) -> Option<usize> {
        let repeats = Some(diff::answered(repeats)).filter(|answered| !answered.is_empty())?;
        let key = (sha256, repeats.iter().map(|cell| compare::observed(cell)).collect());
        self.0.iter().position(|kind| kind.key == key).or_else(|| {
            self.0.push(Kind { key, repeats });
            Some(self.0.len() - 1)
        })
    }

    /// The change from each kind to each other one, where there is any.
    pub fn changes(&self) -> Vec<Changed> {
        let pairs = (0..self.0.len()).flat_map(|before| (0..self.0.len()).map(move |after| (before, after)));
        let changed = |(before, after): (usize, usize)| {
            let (old, new) = (&self.0[before], &self.0[after]);
            let changes =
                Some(diff::changes(&old.repeats, &new.repeats)).filter(|found| !found.is_empty())?;
            let mut lines = diff::render::lines(&changes);
            lines.extend((old.key.0 != new.key.0).then(|| ("note", diff::render::EDITED.to_owned())));
            let severity = diff::render::severity(overall(changes.iter().map(|change| change.direction)));
            Some(Changed { before, after, severity, lines })
        };
        pairs.filter(|(before, after)| before != after).filter_map(changed).collect()
    }
}
