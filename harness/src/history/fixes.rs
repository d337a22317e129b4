//! Finds the guards that are looser than expected in one release, and hold in the newest.

use std::collections::BTreeSet;

use permatrix_reports::{text::count, words::Direction};
use semver::Version;

use super::{
    data::{History, Track},
    state::Difference,
};
use crate::engine::plan::Cell;

/// One line that tells of them. None where there are none, or the history does not have the release.
pub fn mention(history: &History, cells: &[Cell], release: &Version) -> Option<String> {
    let newest = history.releases.last()?;
    let is_fixed = |track: &Track| {
        let (then, now) = (track.state_on(release)?, track.state_on(newest)?);
        let is_gone = |old: &&Difference| {
            !now.differences
                .iter()
                .any(|it| (&it.call, &it.check, it.direction) == (&old.call, &old.check, old.direction))
        };
        let mut looser = then.differences.iter().filter(|it| it.direction == Direction::Looser);
        looser.find(is_gone).filter(|_| now.saw.is_some() && now.hole.is_none()).map(drop)
    };
    let fixed = cells.iter().filter(|cell| history.current(cell).and_then(is_fixed).is_some());
    let scenarios = BTreeSet::from_iter(fixed.map(|cell| &cell.scenario.name));
    (!scenarios.is_empty()).then(|| {
        format!(
            "In {}, a guard is known to be looser in {release} and fixed by {newest}. \
             `permatrix history --from {release}` lists the changes.",
            count(scenarios.len(), "built-in scenario")
        )
    })
}
