//! Finds the guards that are looser than expected in one release, and hold in the newest.

use std::collections::BTreeSet;

use permatrix_reports::{text::count, words::Direction};
use semver::Version;

use crate::{behaviour::Unexpected, data::Track, file};

/// One line that tells of them. None where there are none, or the shipped history does not have the release.
pub fn mention(release: &Version) -> Option<String> {
    let releases = file::shipped_releases();
    let newest = releases.last().filter(|newest| *newest != release && releases.contains(release))?;
    let is_fixed = |track: &Track| {
        let Some((then, now)) = track.behaviour_on(release).zip(track.behaviour_on(newest)) else {
            return false;
        };
        let is_gone = |old: &Unexpected| {
            let mut looser = now.differences.iter().filter(|new| new.direction == Direction::Looser);
            old.direction == Direction::Looser
                && !looser.any(|new| (&new.call, &new.check) == (&old.call, &old.check))
        };
        now.saw.is_some() && now.hole.is_none() && then.differences.iter().any(is_gone)
    };
    let tracks = file::shipped().tracks;
    let fixed = tracks.iter().filter(|(_, track)| is_fixed(track));
    let scenarios = BTreeSet::from_iter(fixed.filter_map(|(id, _)| Some(id.rsplit_once('@')?.0)));
    (!scenarios.is_empty()).then(|| {
        format!(
            "In {}, a guard is known to be looser in {release} and fixed by {newest}. \
             `permatrix history --from {release}` lists the changes.",
            count(scenarios.len(), "built-in scenario")
        )
    })
}
