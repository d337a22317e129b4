//! Tells whether a version behaves like the oldest or the newest one of a bisection.

use std::collections::BTreeSet;

use permatrix_reports::{compare, diff::Diff, record::Results};

use super::search::Likeness;

/// The results of both ends, cut down to the cells that tell them apart.
pub struct Ends {
    pub old: Results,
    pub new: Results,
    watched: BTreeSet<String>,
}

impl Ends {
    /// None where no cell has a steady answer at both ends, and a different one.
    pub fn of(mut old: Results, mut new: Results) -> Option<Self> {
        let pair = Diff::between(&old, &new).pairs.pop()?;
        let mut watched: BTreeSet<_> = pair.changes.into_iter().map(|change| change.id).collect();
        for id in unstable(&old).chain(unstable(&new)).chain(pair.gaps.into_iter().map(|gap| gap.id)) {
            watched.remove(&id);
        }
        for results in [&mut old, &mut new] {
            results.retain(|cell| watched.contains(&cell.id));
        }
        (!watched.is_empty()).then_some(Self { old, new, watched })
    }

    pub fn watches(&self, cell: &str) -> bool {
        self.watched.contains(cell)
    }

    /// The finding, and why a version is unusable.
    pub fn place(&self, results: &Results) -> (Likeness, Option<String>) {
        if let Some(id) = unstable(results).next() {
            return (Likeness::Unusable, Some(format!("the repeats of {id} differ")));
        }
        let since_old = Diff::between(&self.old, results);
        // One changed cell shows that the change has come. Only all of them can show that it has not.
        match since_old.pairs.iter().flat_map(|pair| &pair.gaps).next() {
            Some(gap) if !since_old.has_changes() => {
                let why = gap.after.as_ref().map(|absence| match &absence.reason {
                    Some(reason) => format!("{} is {}: {reason}", gap.id, absence.state),
                    None => format!("{} is {}", gap.id, absence.state),
                });
                (Likeness::Unusable, why)
            }
            _ if !since_old.has_changes() => (Likeness::Old, None),
            _ if Diff::between(results, &self.new).has_changes() => (Likeness::Other, None),
            _ => (Likeness::New, None),
        }
    }
}

fn unstable(results: &Results) -> impl Iterator<Item = String> {
    results.runs.iter().flat_map(compare::unstable)
}
