//! The causes of changes: one thing that a release does differently can show in many scenarios.

use std::collections::{BTreeMap, BTreeSet};

use semver::Version;
use serde::Serialize;

use super::{DatedChange, lines};
use crate::change::overall;
use crate::words::Direction;

/// Whether the agent's changelog tells of a change. The most urgent comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Notice {
    /// The notes of its release were read, and do not tell of it.
    Silent,
    /// We have no notes for its release, or have not compared them with this change.
    Unknown,
    Announced,
}

/// The cause that a change is put down to.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Label {
    /// The id of a [`Cause`].
    pub cause: String,
    pub notice: Notice,
    /// The id of the ledger's entry, where it is announced.
    pub entry: Option<String>,
    /// None where nobody has put the cause into words.
    #[serde(skip)]
    pub heading: Option<String>,
    #[serde(skip)]
    pub release: Version,
    /// The last release with an answer before `release`, where a hole lies between them.
    #[serde(skip)]
    pub after: Option<Version>,
}

/// One thing that a release does differently.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Cause {
    /// A release, a slash and a name.
    pub id: String,
    /// The new behaviour, in a sentence.
    pub heading: String,
    /// The first release that was seen to have it.
    pub release: Version,
    /// The last that was seen to lack it, where that is not the release before.
    pub after: Option<Version>,
    /// Looser if any of its changes is, stricter if all are, and else None.
    pub direction: Option<Direction>,
    pub notice: Notice,
    pub entry: Option<String>,
    /// The release by which all of its changes are undone.
    pub undone_in: Option<Version>,
    pub scenarios: BTreeSet<String>,
}

impl Cause {
    /// Whether more can run than before, and no changelog is known to say so.
    pub fn is_unannounced_loosening(&self) -> bool {
        self.direction == Some(Direction::Looser) && self.notice != Notice::Announced
    }

    /// The id without its release.
    pub(super) fn name(&self) -> &str {
        self.id.split_once('/').map_or(&self.id, |(_, name)| name)
    }

    /// Such as `in 2.1.300`.
    pub fn when(&self) -> String {
        match &self.after {
            None => format!("in {}", self.release),
            Some(last) => format!("between {last} and {}", self.release),
        }
    }

    fn of(changes: &[&DatedChange]) -> Self {
        let Label { cause, notice, entry, heading, release, after } = changes[0].label.clone();
        let undone: Option<Vec<_>> = changes.iter().map(|dated| dated.undone_in.as_ref()).collect();
        Self {
            id: cause,
            heading: heading.unwrap_or_else(|| lines::summary(changes)),
            release,
            after,
            direction: overall(changes.iter().map(|dated| dated.change.direction)),
            notice,
            entry,
            undone_in: undone.and_then(|releases| releases.into_iter().max().cloned()),
            scenarios: changes.iter().map(|dated| dated.scenario.clone()).collect(),
        }
    }
}

pub(super) fn by_cause(changes: &[DatedChange]) -> BTreeMap<&str, Vec<&DatedChange>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    changes.iter().for_each(|dated| groups.entry(&*dated.label.cause).or_default().push(dated));
    groups
}

/// The causes of these changes: looser, then with no direction, then stricter, and in each the silent ones first.
pub(super) fn group(changes: &[DatedChange]) -> Vec<Cause> {
    let mut causes = Vec::from_iter(by_cause(changes).values().map(|changes| Cause::of(changes)));
    causes.sort_by_cached_key(|cause| {
        let urgency = [Some(Direction::Looser), None].iter().position(|urgent| *urgent == cause.direction);
        (urgency.unwrap_or(2), cause.notice, cause.release.clone())
    });
    causes
}

/// For each cause, all that a search looks in, in lower case.
pub(super) fn search_texts(changes: &[DatedChange]) -> BTreeMap<&str, String> {
    let text = |changes: Vec<&DatedChange>| {
        let mut pieces = BTreeSet::<&str>::new();
        for dated in changes {
            pieces.extend([&*dated.label.cause, &dated.cell, &dated.title, &dated.keywords]);
            pieces
                .extend(dated.label.heading.iter().chain(&dated.change.subject.summary).map(String::as_str));
            pieces.extend(dated.claims.iter().flat_map(|claim| [&*claim.id, &claim.text]));
        }
        Vec::from_iter(pieces).join(" ").to_lowercase()
    };
    by_cause(changes).into_iter().map(|(id, changes)| (id, text(changes))).collect()
}
