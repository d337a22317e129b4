//! Finding the files that the agent would load.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use serde_json::{Map, Value};

use super::{
    configuration::{Configuration, Copies, File, Folders, Origin},
    copy, document,
};
use crate::{
    claude::{paths, platform, wire::items},
    experiment::Scope,
    input::{BadInput, MAX_BYTES, read_text},
};

impl Folders {
    pub fn of(project: &Path, managed: Option<&Path>) -> Result<Self, BadInput> {
        let folder = |path: &Path| match dunce::canonicalize(path) {
            Ok(real) if real.is_dir() => Ok(real),
            Ok(_) => {
                Err(BadInput::in_file(path, "this is not a folder", "name the folder, not a file in it"))
            }
            Err(error) => Err(BadInput::in_file(path, error, "check the path")),
        };
        let home = dirs::home_dir().ok_or_else(|| BadInput::new("there is no home folder", "set HOME"))?;
        let home = dunce::canonicalize(&home).unwrap_or(home);
        let path = std::env::var_os("PATH").unwrap_or_default();
        Ok(Self {
            project: folder(project)?,
            user: paths::moved_home().unwrap_or_else(|| home.join(".claude")),
            managed: managed.map_or_else(|| Ok(platform::MANAGED_FOLDER.into()), folder)?,
            programs: std::env::split_paths(&path).filter(|dir| dir.is_absolute() && dir.is_dir()).collect(),
            home,
        })
    }

    /// Where a team keeps its cases.
    pub fn cases(&self) -> PathBuf {
        self.project.join(".claude/permatrix.toml")
    }

    fn name(&self, path: &Path) -> String {
        match (path.strip_prefix(&self.project), path.strip_prefix(&self.home)) {
            (Ok(inside), _) if !path.starts_with(&self.user) => inside.display().to_string(),
            (_, Ok(inside)) => format!("~/{}", inside.display()),
            _ => path.display().to_string(),
        }
    }

    /// Each settings file that may exist, with its place in a cell, the weakest first.
    fn candidates(&self) -> Vec<(Scope, PathBuf, String)> {
        let at = |scope, folder: &Path, anchor: &str, name: &str| {
            (scope, folder.join(name), format!("{anchor}/{name}"))
        };
        let project = self.project.join(".claude");
        let mut files = vec![at(Scope::User, &self.user, "{{home}}/.claude", "settings.json")];
        if project != self.user {
            files.push(at(Scope::Project, &project, "{{workspace}}/.claude", "settings.json"));
        }
        files.push(at(Scope::Local, &project, "{{workspace}}/.claude", "settings.local.json"));
        let drop_ins = fs::read_dir(self.managed.join("managed-settings.d")).into_iter().flatten().flatten();
        let mut managed: Vec<_> = drop_ins
            .filter_map(|entry| entry.file_name().into_string().ok())
            .filter(|name| name.ends_with(".json") && !name.starts_with('.'))
            .map(|name| format!("managed-settings.d/{name}"))
            .collect();
        managed.sort();
        managed.insert(0, "managed-settings.json".into());
        files.extend(managed.iter().map(|name| at(Scope::Managed, &self.managed, "{{managed}}", name)));
        files
    }
}

impl Configuration {
    pub fn read(folders: Folders) -> Result<Self, BadInput> {
        let mut configuration = Self {
            folders: folders.clone(),
            files: Vec::new(),
            rules: Vec::new(),
            hooks: Vec::new(),
            stray_keys: Vec::new(),
            variables: Vec::new(),
            copies: Copies::default(),
        };
        for (scope, path, place) in folders.candidates() {
            let Some(bytes) = read_settings(&path)? else { continue };
            let (text, encoding, _) = encoding_rs::UTF_8.decode(&bytes);
            let parsed = document::parse(&text);
            // The agent reads the other byte order, and calls this one malformed JSON.
            let unreadable = (encoding == encoding_rs::UTF_16BE).then(|| "it is saved as UTF-16BE".into());
            configuration.variables.extend(parsed.variables);
            configuration.add(File {
                name: folders.name(&path),
                origin: Origin::Settings(scope, copy::entry(&bytes, false)),
                place,
                content: parsed.content,
                syntax_error: parsed.syntax_error.or(unreadable),
            });
        }
        for plugin in configuration.plugins() {
            configuration.add(plugin);
        }
        configuration.copies = Copies::for_hooks(&configuration);
        Ok(configuration)
    }

    fn add(&mut self, file: File) {
        let found = document::survey(&file.content, self.files.len(), self.stray_keys.len());
        self.rules.extend(found.rules);
        self.hooks.extend(found.hooks);
        self.stray_keys.extend(found.stray_keys);
        self.files.push(file);
    }

    /// The enabled plugins that have hooks, or may have.
    fn plugins(&self) -> Vec<File> {
        let readable = self.files.iter().filter(|file| file.syntax_error.is_none());
        let switches = readable.filter_map(|file| file.content.get("enabledPlugins")?.as_object());
        let switches: BTreeMap<_, _> = switches.flatten().collect();
        let installed = read_json(&self.folders.user.join("plugins/installed_plugins.json"));
        let plugin = |(at, (id, _)): (usize, (&String, &Value))| {
            let entry = &installed["plugins"][id];
            let applies = |install: &&Value| {
                install["projectPath"].as_str().is_none_or(|path| Path::new(path) == self.folders.project)
            };
            let install = items(entry).iter().find(applies).unwrap_or(entry);
            let folder = install["installPath"].as_str().map(PathBuf::from).filter(|path| path.is_dir());
            let content = folder.as_deref().map(plugin_hooks).unwrap_or_default();
            (folder.is_none() || !content.is_empty()).then(|| File {
                name: id.clone(),
                origin: Origin::Plugin(folder),
                place: format!("{{{{outside}}}}/plugins/{at}/{}", id.replace(['/', '\\', '.'], "-")),
                content,
                syntax_error: None,
            })
        };
        switches.into_iter().filter(|(_, on)| **on != false).enumerate().filter_map(plugin).collect()
    }
}

/// None where there is no such file.
fn read_settings(path: &Path) -> Result<Option<Vec<u8>>, BadInput> {
    let unreadable = |error| BadInput::in_file(path, error, "make the file readable");
    match fs::metadata(path) {
        Err(_) if path.symlink_metadata().is_err() => Ok(None),
        Err(error) => Err(unreadable(error)),
        Ok(file) if !file.is_file() => Err(BadInput::in_file(path, "this is not a file", "move it away")),
        Ok(file) if file.len() > MAX_BYTES => {
            let cause = format!("the file is larger than the limit of {} MiB", MAX_BYTES >> 20);
            Err(BadInput::in_file(path, cause, "take out what is no setting"))
        }
        Ok(_) => fs::read(path).map(Some).map_err(unreadable),
    }
}

fn read_json(path: &Path) -> Value {
    read_text(path, MAX_BYTES).ok().and_then(|text| json5::from_str(&text).ok()).unwrap_or_default()
}

/// A plugin's hooks in the shape of settings. Its manifest may hold more, or name the files that do.
fn plugin_hooks(folder: &Path) -> Map<String, Value> {
    let declared = read_json(&folder.join(".claude-plugin/plugin.json"))["hooks"].clone();
    let mut documents = vec![read_json(&folder.join("hooks/hooks.json"))];
    for source in declared.as_array().cloned().unwrap_or_else(|| vec![declared]) {
        let document = source.as_str().map(|path| read_json(&folder.join(path))).unwrap_or(source);
        if !documents.contains(&document) {
            documents.push(document);
        }
    }
    let mut events = BTreeMap::<&String, Vec<Value>>::new();
    let tables =
        documents.iter().filter_map(|document| document.get("hooks").unwrap_or(document).as_object());
    for (event, groups) in tables.flatten().filter(|(_, groups)| groups.is_array()) {
        events.entry(event).or_default().extend(items(groups).iter().cloned());
    }
    (!events.is_empty()).then(|| ("hooks".to_owned(), serde_json::json!(events))).into_iter().collect()
}
