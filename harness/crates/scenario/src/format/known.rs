//! Where a version of the agent is known to differ from its documentation: `known.toml`.

use std::path::PathBuf;

use permatrix_reports::{
    record::CheckName,
    words::{Launch, Mode, System},
};
use semver::Version;
use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;

use super::{forms::List, parsed::Scenario};
use crate::{
    experiment::{KnownDifference, expected::Expected},
    input::{BadInput, Mistake, Source},
};

/// The notes on the built-in known differences.
pub const NOTES_FILE: &str = "known-notes.toml";

/// The newest format that this release reads.
const FORMAT: u32 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    format: Option<Spanned<u32>>,
    #[serde(default)]
    known: Vec<Spanned<Entry>>,
}

/// One difference, in some cells of one scenario.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub scenario: String,
    /// None for a check of the cell as a whole.
    pub call: Option<String>,
    #[serde(alias = "launch")]
    pub launches: Option<List<Launch>>,
    #[serde(alias = "mode")]
    pub modes: Option<List<Mode>>,
    #[serde(alias = "system")]
    pub systems: Option<List<System>>,
    pub check: CheckName,
    pub seen: Value,
    pub since: Version,
    pub last_seen: Version,
    pub fixed_in: Option<Version>,
    pub note: String,
    pub issue: Option<String>,
}

impl Entry {
    pub fn covers(&self, scenario: &Scenario, cell: &Expected) -> bool {
        self.scenario == scenario.name && self.applies_in(cell.mode, cell.launch)
    }

    pub fn applies_in(&self, mode: Mode, launch: Launch) -> bool {
        self.launches.as_ref().is_none_or(|list| list.0.contains(&launch))
            && self.modes.as_ref().is_none_or(|list| list.0.contains(&mode))
            && self.systems.as_ref().is_none_or(|list| list.0.contains(&System::THIS))
    }

    /// The difference that the entry records for this version, if any.
    pub fn for_version(&self, version: &Version) -> Option<KnownDifference> {
        self.holds_for(version).then(|| KnownDifference {
            call: self.call.clone(),
            check: self.check.clone(),
            seen: self.seen.clone(),
            note: self.note.clone(),
            issue: self.issue.clone(),
            measured: *version <= self.last_seen,
        })
    }

    pub fn holds_for(&self, version: &Version) -> bool {
        self.since <= *version && self.fixed_in.as_ref().is_none_or(|fixed| version < fixed)
    }
}

pub fn read(files: &[PathBuf]) -> Result<Vec<Entry>, BadInput> {
    let mut entries = Vec::new();
    for path in files {
        entries.extend(parse(&Source::read(path)?)?);
    }
    Ok(entries)
}

pub fn parse(source: &Source) -> Result<Vec<Entry>, BadInput> {
    let file: File = source.parse()?;
    if let Some(format) = file.format.filter(|format| *format.get_ref() > FORMAT) {
        let cause = format!("format {format} is newer than this release reads");
        return Err(source.locate(Mistake::new(format.span(), cause, "upgrade permatrix")));
    }
    if let Some(entry) =
        file.known.iter().find(|entry| !entry.get_ref().holds_for(&entry.get_ref().last_seen))
    {
        let help = "`last_seen` lies from `since` up to, but not at, `fixed_in`";
        return Err(source.locate(Mistake::new(entry.span(), "the entry's versions are out of order", help)));
    }
    Ok(file.known.into_iter().map(Spanned::into_inner).collect())
}
