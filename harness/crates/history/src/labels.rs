//! Puts each change of a built-in scenario down to a cause in the ledger, announced or not.

use std::{collections::HashMap, sync::LazyLock};

use permatrix_reports::history::{Label, Notice};
use permatrix_scenario::format::{
    Scenario,
    ledger::{LEDGER, Sighting},
};
use semver::Version;

use crate::file;

/// The sightings that the ledger names, by their release and scenario.
static SIGHTINGS: LazyLock<HashMap<(&Version, &str), Vec<Named>>> = LazyLock::new(|| {
    let (releases, mut all) = (file::shipped_releases(), HashMap::<_, Vec<_>>::new());
    let mut add = |release, sighting: &'static Sighting, id, text, notice| {
        let named = Named { calls: sighting.calls.as_deref(), id, text, notice };
        all.entry((release, sighting.scenario.as_str())).or_default().push(named);
    };
    for entry in &LEDGER.entries {
        let Some(release) = releases.range(entry.shipped()..).next() else { continue };
        for sighting in entry.test().map(|test| &test.sighting).into_iter().chain(&entry.also) {
            add(release, sighting, &entry.id, &entry.text, Notice::Announced);
        }
    }
    for cause in &LEDGER.unannounced {
        let notice = if LEDGER.notes.cover(&cause.id.release) { Notice::Silent } else { Notice::Unknown };
        for sighting in &cause.seen_in {
            add(&cause.id.release, sighting, &cause.id.text, &cause.text, notice);
        }
    }
    all
});

struct Named {
    calls: Option<&'static [String]>,
    id: &'static String,
    text: &'static String,
    notice: Notice,
}

/// The cause of a change in this call, or in the cell as a whole, that was first seen on this release.
///
/// One that the ledger does not name gets a cause of its own, whose notice is unknown. That the ledger lacks it does
/// not show that the changelog does.
pub fn label(scenario: &Scenario, call: Option<&String>, release: &Version) -> Label {
    let candidates = SIGHTINGS.get(&(release, scenario.name.as_str())).filter(|_| scenario.is_built_in());
    let fit = |named: &Named| match (named.calls, call) {
        (Some(calls), Some(call)) => calls.contains(call).then_some(0),
        (None, _) => Some(1),
        (Some(_), None) => Some(2),
    };
    let fitting = candidates.into_iter().flatten().filter_map(|named| Some((fit(named)?, named)));
    let named = fitting.min_by_key(|(fit, _)| *fit).map(|(_, named)| named);
    let notice = named.map_or(Notice::Unknown, |named| named.notice);
    Label {
        cause: named.map_or_else(|| format!("{release}/{}", scenario.name), |named| named.id.clone()),
        notice,
        entry: named.filter(|_| notice == Notice::Announced).map(|named| named.id.clone()),
        heading: named.map(|named| named.text.clone()),
        release: release.clone(),
        after: None,
    }
}
