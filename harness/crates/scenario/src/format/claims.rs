//! What the agent's documentation promises: `claims.toml`.

use std::collections::BTreeSet;

use permatrix_reports::record;
use semver::Version;
use serde::Deserialize;
use toml::Spanned;

use super::ledger::{LEDGER, LedgerEntry};
use crate::input::{BadInput, Mistake, Source, suggest};

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Claims {
    #[serde(rename = "claim")]
    pub all: Vec<Claim>,
    /// The address of the changelog.
    changelog: String,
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
        Source::new("claims.toml", permatrix_scenarios::CLAIMS).parse()
    }

    fn is_documented(&self, id: &str) -> bool {
        self.all.iter().any(|claim| claim.id == id)
    }

    /// A scenario can cite a claim of the documentation, or an entry of the ledger.
    pub fn require(&self, id: &Spanned<String>) -> Result<(), Mistake> {
        if self.is_documented(id.get_ref()) || LEDGER.entries.iter().any(|entry| entry.id == *id.get_ref()) {
            return Ok(());
        }
        let ids = self.all.iter().map(|claim| &claim.id).chain(LEDGER.entries.iter().map(|entry| &entry.id));
        let help = format!(
            "{} `permatrix list --claims` and `--changes` show them all",
            suggest(id.get_ref(), ids.map(String::as_str))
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
        let of_entry = |entry: &LedgerEntry| record::Claim {
            id: entry.id.clone(),
            text: entry.text.clone(),
            source: format!("{}#{}", self.changelog, entry.release.to_string().replace('.', "-")),
            dated: None,
            unconfirmed: false,
            uncovered: None,
        };
        let ledger = if cited.iter().all(|id| self.is_documented(id)) { &[] } else { &LEDGER.entries[..] };
        let changes = ledger.iter().filter(|entry| cited.contains(&entry.id)).map(of_entry);
        self.all.iter().map(record).chain(changes).collect()
    }
}
