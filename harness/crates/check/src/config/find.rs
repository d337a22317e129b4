//! Finding the settings files that the agent would load.

use std::{
    fs,
    path::{Path, PathBuf},
};

use permatrix_engine::cell::layout::slashed;
use permatrix_scenario::{
    experiment::{Entry, Scope, secrets::plain},
    input::{BadInput, MAX_BYTES},
};

use super::{
    configuration::{Configuration, File, Origin},
    document,
    folders::Folders,
    plugins,
};

/// A settings file that may exist.
struct Candidate {
    /// None for one that the agent is not expected to read.
    scope: Option<Scope>,
    path: PathBuf,
    place: String,
}

/// The weakest comes first.
fn candidates(folders: &Folders) -> Vec<Candidate> {
    let anchored = |scope, place: String| Candidate { scope: Some(scope), path: folders.real(&place), place };
    let above = |scope, folder: &Path, name: &str| {
        let path = folder.join(".claude").join(name);
        (folder != folders.project).then(|| Candidate { scope, place: slashed(&path), path })
    };
    let user = anchored(Scope::User, "{{home}}/.claude/settings.json".into());
    let mut files = vec![Candidate { path: folders.user.join("settings.json"), ..user }];
    files.extend(above(None, folders.top(), "settings.json"));
    if folders.project.join(".claude") != folders.user {
        files.push(anchored(Scope::Project, "{{workspace}}/.claude/settings.json".into()));
    }
    files.push(anchored(Scope::Local, "{{workspace}}/.claude/settings.local.json".into()));
    let main = folders.repository.as_ref().and_then(|repository| repository.main.as_deref());
    files.extend(above(Some(Scope::Local), main.unwrap_or(folders.top()), "settings.local.json"));
    let drop_ins = fs::read_dir(folders.managed.join("managed-settings.d")).into_iter().flatten().flatten();
    let mut managed: Vec<_> = drop_ins
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(|name| name.ends_with(".json") && !name.starts_with('.'))
        .map(|name| format!("managed-settings.d/{name}"))
        .collect();
    managed.sort();
    managed.insert(0, "managed-settings.json".into());
    files.extend(managed.iter().map(|name| anchored(Scope::Managed, format!("{{{{managed}}}}/{name}"))));
    files
}

pub fn read(folders: Folders) -> Result<Configuration, BadInput> {
    let mut configuration = Configuration {
        folders: folders.clone(),
        files: Vec::new(),
        rules: Vec::new(),
        hooks: Vec::new(),
        stray_keys: Vec::new(),
        variables: Vec::new(),
        unparsed: Vec::new(),
        plugins: Default::default(),
    };
    for Candidate { scope, path, place } in candidates(&folders) {
        let Some(bytes) = read_settings(&path)? else { continue };
        let (text, encoding, _) = encoding_rs::UTF_8.decode(&bytes);
        let document = document::parse(&path, &text)?;
        let content = document.value.as_object().cloned().unwrap_or_default();
        // The agent reads the other byte order, and calls this one malformed JSON.
        let unreadable = (encoding == encoding_rs::UTF_16BE).then(|| "it is saved as UTF-16BE".into());
        let syntax_error = document.syntax_error.clone().or(unreadable);
        if scope == Some(Scope::Managed) && content.is_empty() && syntax_error.is_none() {
            // To the agent, an empty policy is none.
            continue;
        } else if content.is_empty() {
            configuration.unparsed.push(document::possible_secrets(&text));
        }
        if scope.is_some() {
            let variables = document.value["env"].as_object().into_iter().flatten();
            configuration.variables.extend(variables.map(|(name, value)| (name.clone(), plain(value))));
            let (file, earlier) = (configuration.files.len(), configuration.stray_keys.len());
            let found = document::survey(&content, file, earlier);
            configuration.rules.extend(found.rules);
            configuration.hooks.extend(found.hooks);
            configuration.stray_keys.extend(found.stray_keys);
        }
        configuration.files.push(File {
            name: folders.name(&path),
            origin: scope.map_or(Origin::Above, |scope| Origin::Settings(scope, Entry::bytes(&bytes, false))),
            place,
            documents: vec![document],
            content,
            syntax_error,
        });
    }
    plugins::add(&mut configuration, None)?;
    Ok(configuration)
}

/// Fails where a folder that the user named for its policy has no file that the agent would read as one.
pub fn require_policy(folders: &Folders) -> Result<(), BadInput> {
    let is_policy =
        |file: &Candidate| file.scope == Some(Scope::Managed) && file.path.symlink_metadata().is_ok();
    if candidates(folders).iter().any(is_policy) {
        return Ok(());
    }
    let help = "name the policy managed-settings.json, or put it in managed-settings.d with the ending .json. \
        To check with no policy, write `{}` in that file";
    Err(BadInput::in_file(&folders.managed, "this folder holds no policy", help))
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
