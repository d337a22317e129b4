//! The entries of the agent's changelog that change what runs, asks or is blocked: `changes.toml`.

use std::collections::BTreeSet;

use semver::Version;
use serde::Deserialize;
use toml::Spanned;

use crate::input::{BadInput, Mistake, Source};

pub const FILE: &str = "changes.toml";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    change: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    id: Spanned<String>,
    area: String,
    text: String,
    scenario: Option<String>,
    calls: Option<Vec<String>>,
    shipped: Option<Version>,
    missed: Option<String>,
    cannot_run: Option<String>,
}

#[derive(Debug)]
pub struct Change {
    /// The release, a slash and a name. Scenarios cite it as a claim.
    pub id: String,
    /// The release under which the changelog lists it.
    pub release: Version,
    pub area: String,
    pub text: String,
    pub coverage: Coverage,
}

#[derive(Debug)]
pub enum Coverage {
    Test(Test),
    /// It could run here, and has no scenario for this reason.
    Missed(String),
    CannotRun(String),
}

/// The scenario that is meant to tell the releases on both sides of a change apart.
#[derive(Debug)]
pub struct Test {
    pub scenario: String,
    /// The calls that are about this change. None for the whole scenario.
    pub calls: Option<Vec<String>>,
    /// The release that has the change, where the changelog names its neighbour.
    pub shipped: Option<Version>,
}

pub fn built_in() -> Result<Vec<Change>, BadInput> {
    parse(&Source::new(FILE, permatrix_scenarios::CHANGES))
}

pub fn parse(source: &Source) -> Result<Vec<Change>, BadInput> {
    let mut ids = BTreeSet::new();
    let check = |entry: Entry| {
        if !ids.insert(entry.id.get_ref().clone()) {
            return Err(Mistake::new(
                entry.id.span(),
                "another change has this id",
                "give each a name of its own",
            ));
        }
        entry.check()
    };
    let changes: Result<_, _> = source.parse::<File>()?.change.into_iter().map(check).collect();
    changes.map_err(|mistake| source.locate(mistake))
}

impl Entry {
    fn check(self) -> Result<Change, Mistake> {
        let Self { id, area, text, scenario, calls, shipped, missed, cannot_run } = self;
        let (span, id) = (id.span(), id.into_inner());
        let Some(release) = id.split_once('/').and_then(|(release, _)| release.parse().ok()) else {
            return Err(Mistake::new(span, "the id does not start with a release", "write 2.1.113/a-name"));
        };
        let is_plain = calls.is_none() && shipped.is_none();
        let coverage = match (scenario, missed, cannot_run) {
            (Some(scenario), None, None) => Coverage::Test(Test { scenario, calls, shipped }),
            (None, Some(reason), None) if is_plain => Coverage::Missed(reason),
            (None, None, Some(reason)) if is_plain => Coverage::CannotRun(reason),
            _ => {
                let cause = "a change needs exactly one of `scenario`, `missed` and `cannot_run`";
                return Err(Mistake::new(span, cause, "`calls` and `shipped` go with `scenario` only"));
            }
        };
        Ok(Change { id, release, area, text, coverage })
    }
}

impl Change {
    pub fn test(&self) -> Option<&Test> {
        match &self.coverage {
            Coverage::Test(test) => Some(test),
            Coverage::Missed(_) | Coverage::CannotRun(_) => None,
        }
    }
}
