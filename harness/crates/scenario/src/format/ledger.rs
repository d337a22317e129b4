//! The entries of the agent's changelog that change what runs, asks or is blocked: `changes.toml`.

use std::sync::LazyLock;

use semver::Version;
use serde::Deserialize;

use crate::input::Source;

pub const FILE: &str = "changes.toml";

/// It is parsed on first use, since most commands have none for it.
pub static LEDGER: LazyLock<Vec<LedgerEntry>> = LazyLock::new(|| {
    let file = Source::new(FILE, permatrix_scenarios::CHANGES).parse::<File>();
    file.unwrap_or_else(|error| panic!("{error}")).change
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    change: Vec<LedgerEntry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    id: String,
    area: String,
    text: String,
    scenario: Option<String>,
    calls: Option<Vec<String>>,
    shipped: Option<Version>,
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

impl TryFrom<Written> for LedgerEntry {
    type Error = &'static str;

    fn try_from(written: Written) -> Result<Self, Self::Error> {
        let Written { id, area, text, scenario, calls, shipped, missed, cannot_run } = written;
        let release = id.split_once('/').and_then(|(release, _)| release.parse().ok());
        let release = release.ok_or("the id must start with a release, as in 2.1.113/a-name")?;
        let is_plain = calls.is_none() && shipped.is_none();
        let coverage = match (scenario, missed, cannot_run) {
            (Some(scenario), None, None) => Coverage::Test(Test { scenario, calls, shipped }),
            (None, Some(reason), None) if is_plain => Coverage::Missed(reason),
            (None, None, Some(reason)) if is_plain => Coverage::CannotRun(reason),
            _ => {
                return Err(
                    "give exactly one of `scenario` (with any `calls` and `shipped`), `missed` and `cannot_run`",
                );
            }
        };
        Ok(Self { id, release, area, text, coverage })
    }
}

impl LedgerEntry {
    pub fn test(&self) -> Option<&Test> {
        match &self.coverage {
            Coverage::Test(test) => Some(test),
            Coverage::Missed(_) | Coverage::CannotRun(_) => None,
        }
    }

    /// Of these sorted releases, the last without the change and the first with it.
    pub fn sides<'a>(&self, releases: &'a [Version]) -> Option<&'a [Version; 2]> {
        let first = self.test().and_then(|test| test.shipped.as_ref()).unwrap_or(&self.release);
        // Some releases that the changelog lists were never published.
        let at = releases.partition_point(|release| release < first);
        releases[at.checked_sub(1)?..].first_chunk()
    }
}
