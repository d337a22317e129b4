//! A scenario that has been parsed and checked.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::OnceLock,
    time::Duration,
};

use permatrix_reports::{
    record,
    words::{Launch, Mode, System},
};
use semver::Version;
use sha2::{Digest, Sha256};
use toml::Spanned;

use super::{
    attachments::{Attachment, Attachments, Folder},
    claims::Claims,
    control, description, expected,
    file::File,
    forms::List,
    host, loose_pins, paths, setup, untested,
};
use crate::{
    experiment::{Experiment, Setup, expected::Expected},
    input::{BadInput, Mistake, Source},
    profile::Profile,
};

#[derive(Debug)]
pub struct Scenario {
    pub name: String,
    /// The path that the user gave. None for a built-in scenario.
    pub path: Option<String>,
    pub text: String,
    /// The files beside it that it names, by their paths from its folder.
    pub attachments: BTreeMap<String, Attachment>,
    pub title: String,
    pub claims: Vec<String>,
    pub issues: Vec<String>,
    pub tags: Vec<String>,
    pub until: Option<Version>,
    /// None where it applies to all.
    pub systems: Option<Vec<System>>,
    pub timeout: Option<Duration>,
    pub baseline: bool,
    pub setup: Setup,
    /// The stripped scenario, in which every witness must go off.
    pub control: Experiment,
    /// What is expected in each mode and launch.
    pub cells: Vec<Expected>,
    /// Why a part of it is not tested. With any, no cell passes.
    pub untested: Vec<String>,
    /// Its set-up and its files as the record has them. Every checkpoint of a run asks for that.
    pub described: OnceLock<(Vec<record::SetupPart>, Vec<record::ScenarioFile>)>,
}

impl Scenario {
    /// A scenario that has no files beside it.
    pub fn parse(
        name: &str,
        source: Source,
        claims: &Claims,
        profile: &dyn Profile,
    ) -> Result<Self, BadInput> {
        Self::parse_in(Folder::None, name, source, claims, profile)
    }

    pub fn parse_in(
        folder: Folder,
        name: &str,
        source: Source,
        claims: &Claims,
        profile: &dyn Profile,
    ) -> Result<Self, BadInput> {
        Self::check(name, source.parse()?, &source.text, folder, claims, profile)
            .map_err(|mistake| source.locate(mistake))
    }

    fn check(
        name: &str,
        file: File,
        text: &str,
        folder: Folder,
        claims: &Claims,
        profile: &dyn Profile,
    ) -> Result<Self, Mistake> {
        let is_embedded = matches!(folder, Folder::BuiltIn(_));
        let mut attachments = Attachments::in_folder(folder);
        let setup = setup::read(&file, text, &mut attachments, profile)?;
        if let (Some(since), Some(until)) = (&file.since, &file.until)
            && since.get_ref().values().any(|since| since >= until.get_ref())
        {
            return Err(Mistake::new(
                until.span(),
                "no version is in this range",
                "put `until` after `since`",
            ));
        }
        let mut cited = BTreeSet::new();
        for id in file.claims.iter().chain(file.calls.iter().flat_map(|call| &call.get_ref().claims)) {
            // A test checks the built-in ones, so that loading them does not need the ledger.
            if !is_embedded {
                claims.require(id)?;
            }
            cited.insert(id.get_ref().clone());
        }
        let launches = choices(&file.launch, Launch::DEFAULT)?;
        host::check_launches(&file, &launches)?;
        let mut cells = Vec::new();
        for mode in choices(&file.mode, &[Mode::Default])? {
            for &launch in &launches {
                cells.push(expected::read(&file, &setup, mode, launch, profile)?);
            }
        }
        for at in 0..cells.len() {
            cells[at].loose_pins = loose_pins::find(&cells[at], &cells, &setup, !file.claims.is_empty());
        }
        Ok(Self {
            name: name.to_owned(),
            path: None,
            text: text.to_owned(),
            control: control::strip(&setup, &file, &mut attachments, profile)?,
            attachments: attachments.files,
            untested: untested::find(&file, &setup, &cells, profile),
            title: file.title,
            claims: cited.into_iter().collect(),
            issues: file.issues,
            tags: file.tags,
            until: file.until.map(Spanned::into_inner),
            systems: file.systems.map(|list| list.0),
            timeout: file.timeout.map(|time| time.0),
            baseline: file.baseline,
            described: OnceLock::new(),
            setup,
            cells,
        })
    }

    /// Whether it is a built-in scenario, or a file with the name, the text and the attachments of one.
    pub fn is_built_in(&self) -> bool {
        let is_same =
            |(name, text): &(&str, &str)| *name == self.name && Source::new(*name, text).text == self.text;
        let has_same = |(path, file): (&String, &Attachment)| {
            let path = format!("{}/{path}", self.name.rsplit_once('/').unwrap_or_default().0);
            permatrix_scenarios::ATTACHMENTS.contains(&(&path, &file.bytes))
        };
        permatrix_scenarios::SCENARIOS.iter().any(is_same) && self.attachments.iter().all(has_same)
    }

    /// All that it is made of. Without attachments, that is its text alone.
    pub fn add_to_digest(&self, digest: &mut Sha256) {
        digest.update(&self.text);
        self.add_attachments_to_digest(digest);
    }

    pub fn add_attachments_to_digest(&self, digest: &mut Sha256) {
        for (path, Attachment { bytes, executable }) in &self.attachments {
            digest.update(format!("\0{path}\0{executable}\0{}\0", bytes.len()));
            digest.update(bytes);
        }
    }

    /// The argument that selects it.
    pub fn selector(&self) -> String {
        match &self.path {
            Some(path) if path.starts_with('-') || !paths::is_path(path) => format!("./{path}"),
            Some(path) => path.clone(),
            None => self.name.clone(),
        }
    }

    pub fn sha256(&self) -> String {
        let mut digest = Sha256::new();
        self.add_to_digest(&mut digest);
        format!("{:x}", digest.finalize())
    }

    pub fn record(&self) -> record::Scenario {
        let (setup, files) = self.described.get_or_init(|| description::redacted(self)).clone();
        record::Scenario {
            name: self.name.clone(),
            title: self.title.clone(),
            sha256: self.sha256(),
            setup,
            files,
            claims: self.claims.clone(),
            issues: self.issues.clone(),
        }
    }
}

fn choices<T: Copy + Ord>(written: &Option<Spanned<List<T>>>, default: &[T]) -> Result<BTreeSet<T>, Mistake> {
    match written {
        Some(list) if list.get_ref().0.is_empty() => Err(Mistake::new(
            list.span(),
            "the list is empty, so nothing would run",
            "name one, or remove the key",
        )),
        Some(list) => Ok(list.get_ref().0.iter().copied().collect()),
        None => Ok(default.iter().copied().collect()),
    }
}
