//! Finding the settings files that the agent would load.

use std::{
    collections::BTreeMap,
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
    flags::{AgentFlags, RULES_PLACE, SETTINGS_PLACE},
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

pub fn read(folders: Folders, flags: AgentFlags) -> Result<Configuration, BadInput> {
    read_changed(folders, flags, &BTreeMap::new())
}

/// As if the files at these paths, which lead through no link, held these bytes.
pub fn read_changed(
    folders: Folders,
    flags: AgentFlags,
    changed: &BTreeMap<PathBuf, Vec<u8>>,
) -> Result<Configuration, BadInput> {
    let mut sources = Vec::new();
    for candidate in candidates(&folders) {
        sources.extend(
            read_settings(&candidate.path)?.map(|bytes| (folders.name(&candidate.path), candidate, bytes)),
        );
    }
    let policy =
        sources.iter().position(|(_, file, _)| file.scope == Some(Scope::Managed)).unwrap_or(sources.len());
    sources.splice(policy..policy, given_by(&flags, &folders)?);
    let mut configuration = Configuration { folders, flags, ..Configuration::default() };
    for (name, Candidate { scope, path, place }, bytes) in sources {
        let bytes =
            dunce::canonicalize(&path).ok().and_then(|real| changed.get(&real).cloned()).unwrap_or(bytes);
        let (text, encoding, _) = encoding_rs::UTF_8.decode(&bytes);
        let document = document::parse(&path, &text)?;
        let content = document.value.as_object().cloned().unwrap_or_default();
        // The agent reads the other byte order, and calls this one malformed JSON.
        let unreadable = (encoding == encoding_rs::UTF_16BE).then(|| "it is saved as UTF-16BE".into());
        let syntax_error = document.syntax_error.clone().or(unreadable);
        match (scope, &syntax_error) {
            // To the agent, an empty policy is none.
            (Some(Scope::Managed), None) if content.is_empty() => continue,
            (Some(Scope::Flag), Some(error)) => {
                return Err(BadInput::new(format!("--settings is not JSON: {error}"), "correct it"));
            }
            _ if content.is_empty() => configuration.unparsed.push(document::possible_secrets(&text)),
            _ => {}
        }
        if scope.is_some() {
            let variables = document.value["env"].as_object().into_iter().flatten();
            configuration.variables.extend(variables.map(|(name, value)| (name.clone(), plain(value))));
            let found = document::survey(&content, configuration.files.len(), configuration.stray_keys.len());
            configuration.rules.extend(found.rules);
            configuration.hooks.extend(found.hooks);
            configuration.stray_keys.extend(found.stray_keys);
        }
        let origin =
            scope.map_or(Origin::Above, |scope| Origin::Settings(scope, Entry::bytes(&bytes, false)));
        configuration.files.push(File {
            name,
            origin,
            place,
            documents: vec![document],
            content,
            syntax_error,
        });
    }
    plugins::add(&mut configuration, None)?;
    Ok(configuration)
}

/// What the flags hold, as files with their names and contents.
fn given_by(flags: &AgentFlags, folders: &Folders) -> Result<Vec<(String, Candidate, Vec<u8>)>, BadInput> {
    let file = |place: &str, path| Candidate { scope: Some(Scope::Flag), path, place: place.into() };
    let mut files = Vec::new();
    match flags.settings.as_deref() {
        Some(text) if text.trim_start().starts_with('{') => {
            files.push(("--settings".into(), file(SETTINGS_PLACE, PathBuf::new()), text.into()));
        }
        Some(path) => {
            let path = folders.project.join(path);
            let bytes = read_settings(&path)?
                .ok_or_else(|| BadInput::in_file(&path, "there is no such file", "check --settings"))?;
            files.push((folders.name(&path), file(SETTINGS_PLACE, path), bytes));
        }
        None => {}
    }
    if !flags.allow.is_empty() || !flags.deny.is_empty() {
        let rules = serde_json::json!({"permissions": {"allow": flags.allow, "deny": flags.deny}});
        files.push(("the flags".into(), file(RULES_PLACE, PathBuf::new()), rules.to_string().into()));
    }
    Ok(files)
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
