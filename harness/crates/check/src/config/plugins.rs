//! Finding the enabled plugins, and the hooks and modules that they declare.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use permatrix_claude::wire::items;
use permatrix_engine::cell::layout::slashed;
use permatrix_scenario::{
    experiment::Scope,
    input::{BadInput, MAX_BYTES, read_text},
};
use serde_json::{Map, Value};

use super::{
    configuration::{Configuration, Document, File, Hook, MODULE, Origin},
    document,
    lines::child,
};

pub const MANIFEST: &str = ".claude-plugin/plugin.json";
pub const HOOKS: &str = "hooks/hooks.json";
const CATALOGUE: &str = ".claude-plugin/marketplace.json";

/// None for a file that a link or `..` puts outside the folder, since a stranger may have written either.
fn read(folder: &Path, name: &str) -> Result<Option<Document>, BadInput> {
    let is_inside = |path: &PathBuf| dunce::canonicalize(folder).is_ok_and(|folder| path.starts_with(folder));
    let path = dunce::canonicalize(folder.join(name)).ok().filter(|path| path.is_file()).filter(is_inside);
    path.map(|path| read_document(&path)).transpose()
}

/// A marketplace can list thousands of plugins.
fn read_document(path: &Path) -> Result<Document, BadInput> {
    document::parse(path, &read_text(path, 16 * MAX_BYTES)?)
}

/// One of the agent's own records of plugins.
fn record(configuration: &Configuration, name: &str) -> Value {
    let record = read_document(&configuration.folders.user.join("plugins").join(name));
    record.map(|document| document.value).unwrap_or_default()
}

/// The folder of each marketplace, as the agent's record and the settings of these scopes have it.
pub fn marketplaces(
    configuration: &Configuration,
    trusts: impl Fn(Scope) -> bool,
) -> BTreeMap<String, PathBuf> {
    let entries = |value: &Value| value.as_object().cloned().unwrap_or_default();
    let declared = configuration.settings().filter(|&(.., scope)| trusts(scope));
    let declared = declared.flat_map(|(_, file, _)| entries(file.at("/extraKnownMarketplaces")));
    let located = |(name, entry): (String, Value)| {
        let folder = entry["installLocation"].as_str().or(entry["source"]["path"].as_str())?;
        Some((name, configuration.folders.project.join(folder)))
            .filter(|(_, path)| path.join(CATALOGUE).is_file())
    };
    declared.chain(entries(&record(configuration, "known_marketplaces.json"))).filter_map(located).collect()
}

/// The folder of each plugin that the agent has installed for this project.
pub fn installed(configuration: &Configuration) -> BTreeMap<String, PathBuf> {
    let applies = |install: &&Value| {
        install["projectPath"].as_str().is_none_or(|path| configuration.folders.project.starts_with(path))
    };
    let located = |(id, entry): (&String, &Value)| {
        let install = items(entry).iter().find(applies).unwrap_or(entry);
        Some((id.clone(), PathBuf::from(install["installPath"].as_str()?))).filter(|(_, path)| path.is_dir())
    };
    record(configuration, "installed_plugins.json")["plugins"]
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(located)
        .collect()
}

/// The plugins that load from a skills folder, with no installing.
fn in_skills(configuration: &Configuration) -> BTreeMap<String, PathBuf> {
    let folders = &configuration.folders;
    let skills = [folders.user.join("skills"), folders.project.join(".claude/skills")];
    let named = |folder: PathBuf| {
        let name = read(&folder, MANIFEST).ok()??.value["name"].as_str().map(str::to_owned);
        Some((format!("{}@skills-dir", name.or(folder.file_name()?.to_str().map(Into::into))?), folder))
    };
    skills.iter().flat_map(fs::read_dir).flatten().flatten().filter_map(|entry| named(entry.path())).collect()
}

/// Adds each enabled plugin that has hooks, or may have. `reported` has the folders from which the agent says that it
/// loaded them, in a cell with the user's real paths.
pub fn add(
    configuration: &mut Configuration,
    reported: Option<&BTreeMap<String, PathBuf>>,
) -> Result<(), BadInput> {
    let loaded = reported.cloned().unwrap_or_default();
    let (skills, marketplaces) = (in_skills(configuration), marketplaces(configuration, |_| true));
    let mut switches: BTreeMap<_, _> = skills.keys().map(|id| (id.clone(), true)).collect();
    for (_, file, _) in configuration.settings().filter(|(_, file, _)| file.syntax_error.is_none()) {
        let written = file.at("/enabledPlugins").as_object().into_iter().flatten();
        switches.extend(written.map(|(id, on)| (id.clone(), *on != false)));
    }
    switches.extend(loaded.keys().map(|id| (id.clone(), true)));
    switches.retain(|id, on| *on && !id.ends_with("@builtin"));
    let mut folders = installed(configuration);
    folders.extend(skills.into_iter().chain(loaded));
    for (number, id) in switches.into_keys().enumerate() {
        let (name, marketplace) = id.split_once('@').unwrap_or_default();
        let folder = folders.get(&id).cloned();
        let file = configuration.files.len();
        let mut declarations = Declarations { file, documents: Vec::new(), hooks: Vec::new() };
        if let Some(folder) = &folder {
            declarations.read_all(folder, name, marketplaces.get(marketplace))?;
        }
        configuration.plugins.insert(id.clone());
        if folder.is_some() && declarations.documents.is_empty() {
            continue;
        }
        configuration.hooks.extend(declarations.hooks);
        configuration.files.push(File {
            place: match &folder {
                Some(folder) if reported.is_some() => slashed(folder),
                _ => format!("{{{{outside}}}}/plugins/{number}/{}", id.replace(['/', '\\', '.'], "-")),
            },
            name: id,
            origin: Origin::Plugin(folder),
            content: Map::new(),
            syntax_error: None,
            documents: declarations.documents,
        });
    }
    Ok(())
}

/// The hooks of one plugin, and the documents that they stand in.
struct Declarations {
    file: usize,
    documents: Vec<Document>,
    hooks: Vec<Hook>,
}

impl Declarations {
    fn read_all(&mut self, folder: &Path, name: &str, marketplace: Option<&PathBuf>) -> Result<(), BadInput> {
        self.read_file(folder, HOOKS)?;
        if let Some(manifest) = read(folder, MANIFEST)? {
            self.read_field(folder, manifest, "/hooks")?;
        }
        if let Some(marketplace) = marketplace
            && let Some(catalogue) = read(marketplace, CATALOGUE)?
            && let Some(at) =
                items(&catalogue.value["plugins"]).iter().position(|entry| entry["name"] == name)
        {
            self.read_field(folder, catalogue, &format!("/plugins/{at}/hooks"))?;
        }
        Ok(())
    }

    fn read_file(&mut self, folder: &Path, name: &str) -> Result<(), BadInput> {
        let is_new = |new: &Document| self.documents.iter().all(|known| known.path != new.path);
        if let Some(document) = read(folder, name)?.filter(is_new) {
            self.documents.push(document);
            self.take(self.documents.len() - 1, "");
        }
        Ok(())
    }

    /// The field holds hooks, the name of a file that does, or a list of both.
    fn read_field(&mut self, folder: &Path, document: Document, pointer: &str) -> Result<(), BadInput> {
        let sources: Vec<_> = match document.value.pointer(pointer).cloned() {
            None => return Ok(()),
            Some(Value::Array(list)) => (0..).map(|at| child(pointer, at)).zip(list).collect(),
            Some(one) => vec![(pointer.to_owned(), one)],
        };
        let number = self.documents.len();
        self.documents.push(document);
        for (pointer, source) in sources {
            match source.as_str() {
                Some(name) => self.read_file(folder, name)?,
                None => self.take(number, &pointer),
            }
        }
        Ok(())
    }

    fn take(&mut self, document: usize, pointer: &str) {
        let value = self.documents[document].value.pointer(pointer).unwrap_or(&Value::Null);
        let (events, at) = value
            .get("hooks")
            .map_or((value, pointer.to_owned()), |events| (events, child(pointer, "hooks")));
        for (event, groups) in events.as_object().into_iter().flatten() {
            self.hooks.extend(document::hooks(self.file, event, groups, (document, &child(&at, event))));
        }
        self.hooks.extend(items(&value["modules"]).iter().enumerate().map(|(at, path)| Hook {
            file: self.file,
            event: MODULE.into(),
            matcher: None,
            entry: path.clone(),
            written_at: (document, child(&child(pointer, "modules"), at)),
            stray_key: None,
        }));
    }
}
