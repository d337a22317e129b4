//! Which claims of the docs the runs put to the test.

use std::collections::{BTreeMap, BTreeSet};

use crate::escape;
use crate::explanation::Index;
use crate::severity::Severity;
use crate::words::Verdict;

pub(super) struct Coverage {
    /// Those with a result first, the worst on top.
    pub claims: Vec<Covered>,
    /// How many have a cell that gave an answer.
    pub tested: usize,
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
    /// The worst among the cells of its scenarios that were not skipped.
    pub worst: Option<Severity>,
    answered: bool,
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
        for index in indexes.iter().filter(|index| !index.run.agent.fake) {
            let mut severities = BTreeMap::<&str, BTreeSet<Severity>>::new();
            for cell in index.run.cells.iter().filter(|cell| cell.verdict != Verdict::Skipped) {
                severities.entry(&cell.scenario).or_default().insert(Severity::of(cell));
            }
            for scenario in &index.run.scenarios {
                let severities = || severities.get(scenario.name.as_str()).into_iter().flatten().copied();
                for id in &scenario.claims {
                    let claim = claims
                        .entry(id)
                        .or_insert_with(|| Covered { id: escape::line(id), ..Covered::default() });
                    claim.scenarios.insert(escape::line(&scenario.name));
                    claim.worst = severities().chain(claim.worst).min();
                    claim.answered |= severities().any(|severity| severity != Severity::Inconclusive);
                }
            }
        }
        let mut claims: Vec<_> = claims.into_values().collect();
        claims.sort_by_key(|claim| (claim.worst.is_none(), claim.worst));
        Self { tested: claims.iter().filter(|claim| claim.answered).count(), claims }
    }
}
