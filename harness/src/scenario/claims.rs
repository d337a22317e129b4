//! What the agent's documentation promises: `claims.toml`.

use std::collections::BTreeSet;

use permatrix_reports::record;
use semver::Version;
use serde::Deserialize;
use toml::Spanned;

use super::ledger::{self, Change};
use crate::input::{BadInput, Mistake, Source, suggest};

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Claims {
    #[serde(rename = "claim")]
    pub all: Vec<Claim>,
    /// The address of the changelog.
    changelog: String,
    /// The changes of the ledger, which a scenario can cite too.
    #[serde(skip)]
    changes: Vec<Claim>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Claim {
    pub id: String,
    pub text: String,
    pub source: String,
    pub dated: Option<String>,
    pub since: Option<Version>,
    #[serde(default)]
    pub unconfirmed: bool,
    pub uncovered: Option<String>,
}

impl Claims {
    pub fn built_in() -> Result<Self, BadInput> {
        Self::with_changes(&ledger::built_in()?)
    }

    pub fn with_changes(changes: &[Change]) -> Result<Self, BadInput> {
        let claims: Self = Source::new("claims.toml", permatrix_scenarios::CLAIMS).parse()?;
        let claim = |change: &Change| Claim {
            id: change.id.clone(),
            text: change.text.clone(),
            source: format!("{}#{}", claims.changelog, change.release.to_string().replace('.', "-")),
            dated: None,
            since: Some(change.release.clone()),
            unconfirmed: false,
            uncovered: None,
        };
        Ok(Self { changes: changes.iter().map(claim).collect(), ..claims })
    }

    pub fn require(&self, id: &Spanned<String>) -> Result<(), Mistake> {
        let ids = || self.all.iter().chain(&self.changes).map(|claim| claim.id.as_str());
        if ids().any(|known| known == id.get_ref()) {
            return Ok(());
        }
        let help = format!(
            "{} `permatrix list --claims` and `--changes` show them all",
            suggest(id.get_ref(), ids())
        );
        Err(Mistake::new(id.span(), format!("unknown claim `{}`", id.get_ref()), help))
    }

    /// Every claim of the documentation, and the changes among `cited`.
    pub fn records(&self, cited: &BTreeSet<&String>) -> Vec<record::Claim> {
        let record = |claim: &Claim| record::Claim {
            id: claim.id.clone(),
            text: claim.text.clone(),
            source: claim.source.clone(),
            dated: claim.dated.clone(),
            unconfirmed: claim.unconfirmed,
            uncovered: claim.uncovered.clone(),
        };
        let changes = self.changes.iter().filter(|claim| cited.contains(&claim.id));
        self.all.iter().chain(changes).map(record).collect()
    }
}
