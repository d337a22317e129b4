//! The two releases between which a change is looked for.

use semver::Version;

use crate::{
    input::BadInput,
    scenario::ledger::{Change, Test},
};

/// The last published release without the change, and the first with it. `published` is sorted.
pub fn of(change: &Change, test: &Test, published: &[Version]) -> Result<[Version; 2], BadInput> {
    // Some releases that the changelog lists were never published.
    let listed = published.partition_point(|version| *version < change.release);
    let at = match &test.shipped {
        None => listed,
        Some(shipped) => {
            published.binary_search(shipped).ok().filter(|at| at.abs_diff(listed) == 1).ok_or_else(|| {
                let cause = format!("{}: {shipped} is not published next to {}", change.id, change.release);
                BadInput::new(cause, "`shipped` names the release just before or just after the listed one")
            })?
        }
    };
    let sides = at.checked_sub(1).and_then(|before| published.get(before).zip(published.get(at)));
    sides.map(|(before, after)| [before.clone(), after.clone()]).ok_or_else(|| {
        let cause = format!("{}: a release on one side of it is not published", change.id);
        BadInput::new(cause, "check its id, or give it `cannot_run` in place of a scenario")
    })
}
