//! Finds the release that brought each difference: in the shipped history, or else by bisection.

use std::{collections::BTreeMap, sync::Arc};

use indicatif::ProgressBar;
use permatrix_engine::Engine;
use permatrix_history::bisect::search::{Likeness, Search};
use permatrix_reports::history::{DatedChange, Notice};
use semver::Version;
use serde::Serialize;

use super::{
    difference::{Difference, observe},
    groups::Likely,
};
use crate::{Checked, Request};

/// Each is a download. They are enough to find one release among hundreds, and to narrow down the others.
const MAX_RELEASES: usize = 10;

/// Of the differences that seem to have one cause, so many are bisected.
const SAMPLE: usize = 8;

#[derive(Clone, Debug, Serialize)]
pub struct Release {
    /// The first that is known to have it.
    pub version: Version,
    /// The last that is known to lack it, where others lie between.
    pub after: Option<Version>,
    /// It was found under this set-up, and not in the history.
    pub bisected: bool,
    /// What the history says of the same change under another set-up.
    pub heading: Option<String>,
    pub notice: Option<Notice>,
}

impl Release {
    /// Where the history has the same call change in the same way, in one release only.
    pub fn in_history(changes: &[DatedChange], difference: &Difference) -> Option<Self> {
        let is_same = |dated: &&DatedChange| {
            dated.change.before == difference.before.word && dated.change.after == difference.after.word
        };
        let label = &changes.iter().find(is_same)?.label;
        changes.iter().filter(is_same).all(|other| other.label.release == label.release).then(|| Self {
            version: label.release.clone(),
            after: label.after.clone(),
            bisected: false,
            heading: label.heading.clone(),
            notice: Some(label.notice),
        })
    }
}

/// The published versions from the old agent's to the new one's, and a way to start each.
pub trait Releases {
    fn versions(&self) -> impl Future<Output = anyhow::Result<Vec<Version>>>;
    fn engine(&self, version: &Version) -> impl Future<Output = anyhow::Result<Arc<Engine>>>;
}

/// Gives a release, or a range of them, to each difference that has none. The most urgent are looked for first.
pub async fn bisect(
    differences: &mut [Difference],
    new: &Checked,
    request: &Request,
    releases: &impl Releases,
    progress: &ProgressBar,
) -> anyhow::Result<()> {
    share_releases(differences);
    let (mut open, mut guesses) =
        (BTreeMap::<Likely, Vec<usize>>::new(), BTreeMap::<Likely, Vec<Version>>::new());
    for (at, difference) in
        differences.iter().enumerate().filter(|(_, difference)| difference.leader.is_none())
    {
        match (&difference.release, &difference.probe) {
            (Some(release), _) => {
                guesses.entry(Likely::of(difference)).or_default().push(release.version.clone())
            }
            (None, Some(_)) => open.entry(Likely::of(difference)).or_default().push(at),
            (None, None) => {}
        }
    }
    if open.is_empty() {
        return Ok(());
    }
    let versions = releases.versions().await?;
    let mut searches = Vec::new();
    for (likely, alike) in open {
        let guessed = Vec::from_iter(
            guesses
                .remove(&likely)
                .unwrap_or_default()
                .iter()
                .flat_map(|guess| versions.binary_search(guess)),
        );
        let step = alike.len().div_ceil(SAMPLE);
        for (number, &at) in alike.iter().enumerate() {
            match number % step {
                0 => searches.push((at, Search::new(versions.len() - 1), guessed.clone())),
                further => differences[at].leader = Some(alike[number - further]),
            }
        }
    }
    let narrowed = async {
        let mut tried = Vec::new();
        while let Some(at) = searches
            .iter()
            .find_map(|(_, search, guessed)| next(search, guessed, &tried))
            .filter(|_| tried.len() < MAX_RELEASES)
        {
            tried.push(at);
            progress.set_message(format!("looking for the release of a change, with {}", versions[at]));
            let mut between = Checked::new(
                &releases.engine(&versions[at]).await?,
                new.configuration.clone(),
                request,
                None,
            );
            between.survey(request).await?;
            let mut spanning =
                Vec::from_iter(searches.iter_mut().filter(|(_, search, _)| search.between().contains(&at)));
            let probes = Vec::from_iter(
                spanning.iter().filter_map(|(number, ..)| differences[*number].probe.as_ref()),
            );
            for ((number, search, _), state) in
                spanning.iter_mut().zip(observe(&between, &probes, &[]).await?)
            {
                let likeness = match state {
                    Some(state) if state.word == differences[*number].before.word => Likeness::Old,
                    Some(state) if state.word == differences[*number].after.word => Likeness::New,
                    _ => Likeness::Unusable,
                };
                search.record(at, likeness);
            }
        }
        anyhow::Ok(())
    };
    // What was narrowed down before a download failed still holds.
    let narrowed = narrowed.await;
    for (at, search, _) in searches {
        let (last, first) = search.bounds();
        let after = (first - last > 1).then(|| versions[last].clone());
        differences[at].release = Some(Release {
            version: versions[first].clone(),
            after,
            bisected: true,
            heading: None,
            notice: None,
        });
    }
    narrowed
}

/// A release that brought a like change, and the one before it, settle a search in two steps.
fn next(search: &Search, guessed: &[usize], tried: &[usize]) -> Option<usize> {
    let mut around = guessed.iter().flat_map(|&guess| [guess, guess.saturating_sub(1)]);
    around.find(|at| search.between().contains(at) && !tried.contains(at)).or_else(|| search.next())
}

/// The differences that one setting undoes came together, in the release that the history gives most of them.
fn share_releases(differences: &mut [Difference]) {
    let mut dated = BTreeMap::<String, Vec<Release>>::new();
    for difference in differences.iter_mut() {
        if let Some(setting) = &difference.restored_by {
            dated.entry(setting.clone()).or_default().extend(difference.release.take());
        }
    }
    for (setting, releases) in dated {
        let has_most = |release: &&Release| {
            2 * releases.iter().filter(|other| other.version == release.version).count() > releases.len()
        };
        let (shared, own) = (releases.iter().find(has_most), |difference: &&mut Difference| {
            difference.restored_by.as_ref() == Some(&setting)
        });
        differences.iter_mut().filter(own).for_each(|difference| difference.release = shared.cloned());
    }
}
