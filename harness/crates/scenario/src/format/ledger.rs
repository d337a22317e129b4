//! `changes.toml`: the entries of the agent's changelog that change what runs, asks or is blocked, and the changes
//! that the history has and the changelog lacks.

use std::{collections::BTreeSet, sync::LazyLock};

use semver::Version;
use serde::Deserialize;

use crate::input::Source;

pub const FILE: &str = "changes.toml";

/// It is parsed on first use, since most commands have none for it.
pub static LEDGER: LazyLock<Ledger> = LazyLock::new(|| {
    Source::new(FILE, permatrix_scenarios::CHANGES).parse().unwrap_or_else(|error| panic!("{error}"))
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ledger {
    pub notes: NotesRead,
    #[serde(rename = "change")]
    pub entries: Vec<LedgerEntry>,
    pub unannounced: Vec<Unannounced>,
}

/// The releases whose notes were read.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NotesRead {
    from: Version,
    to: Version,
    /// The releases between those that have no notes.
    lacking: BTreeSet<Version>,
}

impl NotesRead {
    pub fn cover(&self, release: &Version) -> bool {
        (&self.from..=&self.to).contains(&release) && !self.lacking.contains(release)
    }
}

/// A release, a slash and a name.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Id {
    pub text: String,
    pub release: Version,
}

impl TryFrom<String> for Id {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let release = text.split_once('/').and_then(|(release, _)| release.parse().ok());
        Ok(Self { release: release.ok_or("the id must start with a release, as in 2.1.113/a-name")?, text })
    }
}

/// Where a change shows. In a list it is written `scenario`, or `scenario#call,call`.
#[derive(Debug, Deserialize)]
#[serde(from = "String")]
pub struct Sighting {
    pub scenario: String,
    /// The calls that are about this change. None for the whole scenario.
    pub calls: Option<Vec<String>>,
}

impl From<String> for Sighting {
    fn from(text: String) -> Self {
        match text.split_once('#') {
            Some((scenario, calls)) => {
                Self { scenario: scenario.into(), calls: Some(calls.split(',').map(str::to_owned).collect()) }
            }
            None => Self { scenario: text, calls: None },
        }
    }
}

/// A cause of changes in the history that no notes which we have tell of.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Unannounced {
    pub id: Id,
    pub text: String,
    pub seen_in: Vec<Sighting>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    id: Id,
    area: String,
    text: String,
    scenario: Option<String>,
    calls: Option<Vec<String>>,
    shipped: Option<Version>,
    #[serde(default)]
    also: Vec<Sighting>,
    missed: Option<String>,
    cannot_run: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "Written")]
pub struct LedgerEntry {
    /// The release, a slash and a name. Scenarios cite it as a claim.
    pub id: String,
    /// The release under which the changelog lists it.
    pub release: Version,
    pub area: String,
    pub text: String,
    pub coverage: Coverage,
    /// The changes in other scenarios that it announces too.
    pub also: Vec<Sighting>,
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
    pub sighting: Sighting,
    /// The release that has the change, where the changelog names its neighbour.
    pub shipped: Option<Version>,
}

impl TryFrom<Written> for LedgerEntry {
    type Error = &'static str;

    fn try_from(written: Written) -> Result<Self, Self::Error> {
        let Written { id, area, text, scenario, calls, shipped, also, missed, cannot_run } = written;
        let is_plain = calls.is_none() && shipped.is_none() && also.is_empty();
        let coverage = match (scenario, missed, cannot_run) {
            (Some(scenario), None, None) => {
                Coverage::Test(Test { sighting: Sighting { scenario, calls }, shipped })
            }
            (None, Some(reason), None) if is_plain => Coverage::Missed(reason),
            (None, None, Some(reason)) if is_plain => Coverage::CannotRun(reason),
            _ => {
                return Err(
                    "give exactly one of `scenario` (with any `calls`, `shipped` and `also`), `missed` and `cannot_run`",
                );
            }
        };
        Ok(Self { id: id.text, release: id.release, area, text, coverage, also })
    }
}

impl LedgerEntry {
    pub fn test(&self) -> Option<&Test> {
        match &self.coverage {
            Coverage::Test(test) => Some(test),
            Coverage::Missed(_) | Coverage::CannotRun(_) => None,
        }
    }

    /// The release that has the change. Some that the changelog lists were never published.
    pub fn shipped(&self) -> &Version {
        self.test().and_then(|test| test.shipped.as_ref()).unwrap_or(&self.release)
    }

    /// Of these sorted releases, the last without the change and the first with it.
    pub fn sides<'a>(&self, releases: &'a [Version]) -> Option<&'a [Version; 2]> {
        let at = releases.partition_point(|release| release < self.shipped());
        releases[at.checked_sub(1)?..].first_chunk()
    }
}
