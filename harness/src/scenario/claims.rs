//! What the agent's documentation promises: `claims.toml`.

use permatrix_reports::record;
use semver::Version;
use serde::Deserialize;
use toml::Spanned;

use crate::input::{BadInput, Mistake, Source, suggest};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Claims {
    #[serde(rename = "claim")]
    pub all: Vec<Claim>,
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

    pub fn require(&self, id: &Spanned<String>) -> Result<(), Mistake> {
        let ids = || self.all.iter().map(|claim| claim.id.as_str());
        if ids().any(|known| known == id.get_ref()) {
            return Ok(());
        }
        let help = format!("{} `permatrix list --claims` shows them all", suggest(id.get_ref(), ids()));
        Err(Mistake::new(id.span(), format!("unknown claim `{}`", id.get_ref()), help))
    }

    pub fn records(&self) -> Vec<record::Claim> {
        let record = |claim: &Claim| record::Claim {
            id: claim.id.clone(),
            text: claim.text.clone(),
            source: claim.source.clone(),
            dated: claim.dated.clone(),
            unconfirmed: claim.unconfirmed,
            uncovered: claim.uncovered.clone(),
        };
        self.all.iter().map(record).collect()
    }
}
