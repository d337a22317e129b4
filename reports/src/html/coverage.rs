//! Which claims of the docs the runs put to the test, and how each fared on each version.

use std::collections::{BTreeMap, BTreeSet};

use semver::Version;

use crate::escape;
use crate::explanation::Index;
use crate::record::{Cell, Run};
use crate::severity::Severity;
use crate::words::{Direction, Verdict};

pub(super) struct Coverage {
    /// Regressions first, and then by how each fared on the newest version that tested it.
    pub claims: Vec<Covered>,
    /// How many have a cell that gave an answer.
    pub tested: usize,
    /// Whether a result has to name its version.
    pub has_versions: bool,
}

/// A claim and its scenarios. All text is escaped.
#[derive(Default)]
pub(super) struct Covered {
    pub id: String,
    pub text: String,
    pub source: String,
    pub is_link: bool,
    pub unconfirmed: bool,
    pub uncovered: Option<String>,
    pub scenarios: BTreeSet<String>,
    /// For each version that tested it, the oldest first.
    pub results: Vec<OnVersion>,
    pub trend: Option<Trend>,
    answered: bool,
}

pub(super) struct OnVersion {
    pub version: String,
    /// The worst among the cells that were not skipped.
    pub worst: Severity,
    pub is_known_looser: bool,
}

/// How the newest version differs from the older ones, in cells that ran on both.
#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
pub(super) enum Trend {
    #[strum(serialize = "regression")]
    Regression,
    #[strum(serialize = "fixed")]
    Fixed,
}

/// Orders runs by their agents' versions, the oldest first.
pub(super) type Age<'a> = (Option<Version>, &'a str);

pub(super) fn age(run: &Run) -> Age<'_> {
    (run.agent.version.parse().ok(), &run.agent.version)
}

/// What one version did about one claim.
#[derive(Default)]
struct Tested<'a> {
    /// By system, digest of the scenario and id of the cell.
    cells: BTreeMap<(&'a str, &'a str, &'a str), Severity>,
    is_known_looser: bool,
}

impl Coverage {
    pub fn of(indexes: &[Index]) -> Self {
        let mut claims = BTreeMap::<&str, Covered>::new();
        for claim in indexes.iter().flat_map(|index| &index.run.claims) {
            claims.entry(&claim.id).or_insert_with(|| Covered {
                id: escape::line(&claim.id),
                text: escape::line(&claim.text),
                source: escape::line(&claim.source),
                is_link: escape::is_link(&claim.source),
                unconfirmed: claim.unconfirmed,
                uncovered: claim.uncovered.as_deref().map(escape::line),
                ..Covered::default()
            });
        }
        // The fake agent says nothing about a claim.
        let real = || indexes.iter().filter(|index| !index.run.agent.fake);
        let mut tested = BTreeMap::<&str, BTreeMap<Age, Tested>>::new();
        for index in real() {
            for scenario in &index.run.scenarios {
                for id in &scenario.claims {
                    let claim = claims
                        .entry(id)
                        .or_insert_with(|| Covered { id: escape::line(id), ..Covered::default() });
                    claim.scenarios.insert(escape::line(&scenario.name));
                }
            }
            let age = age(index.run);
            for cell in index.run.cells.iter().filter(|cell| cell.verdict != Verdict::Skipped) {
                let Some(scenario) = index.scenario(&cell.scenario) else { continue };
                for id in &scenario.claims {
                    let on_version = tested.entry(id).or_default().entry(age.clone()).or_default();
                    on_version.add((&index.run.platform.os, &scenario.sha256, &cell.id), cell, id);
                }
            }
        }
        for (id, claim) in &mut claims {
            let versions = tested.remove(id).unwrap_or_default();
            let mut severities = versions.values().flat_map(|tested| tested.cells.values());
            claim.answered = severities.any(|severity| *severity != Severity::Inconclusive);
            claim.trend = trend(&Vec::from_iter(versions.values()));
            let result = |((_, version), tested): (&Age, &Tested)| {
                let worst = *tested.cells.values().min_by_key(|severity| urgency(**severity))?;
                let is_known_looser = worst == Severity::Known && tested.is_known_looser;
                Some(OnVersion { version: escape::line(version), worst, is_known_looser })
            };
            claim.results = versions.iter().filter_map(result).collect();
        }
        let mut claims: Vec<_> = claims.into_values().collect();
        claims.sort_by_key(|claim| {
            let newest = claim.results.last().map(|result| urgency(result.worst));
            (newest.is_none(), claim.trend != Some(Trend::Regression), newest, claim.trend.is_none())
        });
        Self {
            tested: claims.iter().filter(|claim| claim.answered).count(),
            has_versions: BTreeSet::from_iter(real().map(|index| &index.run.agent.version)).len() > 1,
            claims,
        }
    }
}

/// A claim that is broken in one cell is not mended by its repair in another.
fn urgency(severity: Severity) -> (bool, Severity) {
    (severity.is_as_expected(), severity)
}

impl<'a> Tested<'a> {
    /// A call that fails counts only against the claims that it cites.
    fn add(&mut self, key: (&'a str, &'a str, &'a str), cell: &Cell, claim: &String) {
        let citing =
            Vec::from_iter(cell.calls.iter().filter(|call| call.claims.contains(claim)).map(|call| &call.id));
        let own = cell.differences.iter().filter(|difference| {
            citing.is_empty() || difference.call.as_ref().is_none_or(|call| citing.contains(&call))
        });
        self.is_known_looser |=
            own.clone().any(|difference| cell.direction_of(difference) == Direction::Looser);
        let severity = Severity::of_part(cell, own);
        let worst = self.cells.entry(key).or_insert(severity);
        *worst = std::cmp::min_by_key(*worst, severity, |severity| urgency(*severity));
    }
}

fn trend(versions: &[&Tested]) -> Option<Trend> {
    let (newest, older) = versions.split_last()?;
    let steps =
        || older.iter().flat_map(|tested| &tested.cells).map(|(key, then)| (*then, newest.cells.get(key)));
    let mut once_broken = steps().filter(|(then, _)| then.is_unexpected()).peekable();
    if steps().any(|(then, now)| then.is_as_expected() && now.is_some_and(|now| now.is_unexpected())) {
        Some(Trend::Regression)
    } else {
        let is_fixed = once_broken.peek().is_some()
            && once_broken.all(|(_, now)| now.is_some())
            && newest.cells.values().all(|now| now.is_as_expected());
        is_fixed.then_some(Trend::Fixed)
    }
}
