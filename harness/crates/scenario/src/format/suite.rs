//! Finding the scenarios that the user named.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
    thread,
};

use super::{Scenario, attachments::Folder, claims::Claims, known, ledger, paths::is_path};
use crate::{
    input::{BadInput, Source, suggest},
    notice::notice,
    profile::Profile,
};

/// Files that can lie among scenarios without being one.
const NOT_SCENARIOS: [&str; 3] = ["claims.toml", "known.toml", "Cargo.toml"];

/// Fewer are not worth a thread of their own.
const SCENARIOS_PER_THREAD: usize = 64;

/// The scenarios that the names and paths select, in the order of their names. None selects the built-in suite.
pub fn load(
    selectors: &[String],
    claims: &Claims,
    profile: &dyn Profile,
) -> Result<Vec<Arc<Scenario>>, BadInput> {
    let (paths, names): (Vec<_>, Vec<_>) = selectors.iter().partition(|selector| is_path(selector));
    let built_in = || permatrix_scenarios::SCENARIOS.iter();
    if let Some(name) = names.iter().find(|name| !built_in().any(|(full, _)| selects(name, full))) {
        let known = built_in().flat_map(|(full, _)| full.split('/').chain([*full]));
        let help = match Path::new(name).exists() {
            true => format!("write ./{name} to name the path"),
            false => format!("{} `permatrix list` shows them all", suggest(name, known)),
        };
        return Err(BadInput::new(format!("no built-in scenario is named `{name}`"), help));
    }
    let chosen =
        built_in().filter(|(full, _)| selectors.is_empty() || names.iter().any(|name| selects(name, full)));
    let parsed = parse_built_in(&Vec::from_iter(chosen), claims, profile)?;
    let mut found = BTreeMap::from_iter(parsed.into_iter().map(|scenario| (scenario.name.clone(), scenario)));
    let mut empty = None;
    for path in paths.into_iter().map(Path::new) {
        let mut files = files(path)?;
        // Away from a suite's claims, a file with the name of the ledger or the notes is somebody's scenario.
        files.retain(|file| {
            let is_data = file.ends_with(ledger::FILE) || file.ends_with(known::NOTES_FILE);
            !(path.is_dir() && is_data && file.with_file_name("claims.toml").is_file())
        });
        if files.is_empty() {
            empty.get_or_insert(BadInput::in_file(
                path,
                "this folder holds no scenario",
                "check the path, or leave it out",
            ));
        }
        for file in files {
            let name = name_of(&file);
            let scenario = read(&file, &name, claims, profile)?;
            if found.get(&name).is_some_and(|other| other.sha256() != scenario.sha256()) {
                return Err(BadInput::in_file(
                    &file,
                    format!("another scenario is named `{name}`"),
                    "rename this one",
                ));
            }
            found.insert(name, scenario);
        }
    }
    match empty {
        Some(error) if !found.is_empty() => return Err(error),
        // Selecting nothing at all has an exit code of its own.
        Some(error) => notice(&error.to_string()),
        None => {}
    }
    Ok(found.into_values().map(Arc::new).collect())
}

/// Parses on all cores, since the whole suite takes most of a command's start.
fn parse_built_in(
    files: &[&(&str, &str)],
    claims: &Claims,
    profile: &dyn Profile,
) -> Result<Vec<Scenario>, BadInput> {
    let parse = |&&(name, text): &&(&str, &str)| {
        let folder = Folder::BuiltIn(name.rsplit_once('/').unwrap_or_default().0.into());
        Scenario::parse_in(folder, name, Source::new(format!("{name}.toml"), text), claims, profile)
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| {
        let shares = files.chunks(files.len().div_ceil(cores).max(SCENARIOS_PER_THREAD));
        let threads: Vec<_> =
            shares.map(|share| scope.spawn(move || Vec::from_iter(share.iter().map(parse)))).collect();
        threads.into_iter().flat_map(|thread| thread.join().expect("parsing does not panic")).collect()
    })
}

fn read(file: &Path, name: &str, claims: &Claims, profile: &dyn Profile) -> Result<Scenario, BadInput> {
    let source = Source::read(file)?;
    let path = Some(source.name.clone());
    let folder = Folder::OnDisk(file.parent().unwrap_or(file).to_owned());
    Ok(Scenario { path, ..Scenario::parse_in(folder, name, source, claims, profile)? })
}

/// A name selects by whole segments.
pub fn selects(name: &str, full: &str) -> bool {
    format!("/{full}/").contains(&format!("/{}/", name.trim_end_matches('/')))
}

fn files(path: &Path) -> Result<Vec<PathBuf>, BadInput> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let is_hidden = |file: &Path| {
        file != path && file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    let is_toml =
        |file: &Path| file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
    let walk = walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
    let mut files = Vec::new();
    for entry in walk.filter_entry(|entry| !is_hidden(entry.path())) {
        match entry {
            Ok(entry)
                if is_toml(entry.path()) && !NOT_SCENARIOS.iter().any(|name| entry.file_name() == *name) =>
            {
                files.push(entry.into_path());
            }
            Ok(_) => {}
            Err(error) => {
                let place = error.path().unwrap_or(path);
                // A link that leads nowhere may have led to scenarios, unless its name says otherwise.
                let is_other_file = place.extension().is_some() && !is_toml(place) && !place.exists();
                if let Some(cause) = error.io_error().filter(|_| !is_hidden(place) && !is_other_file) {
                    return Err(BadInput::in_file(place, cause, "repair or remove this folder or link"));
                }
            }
        }
    }
    Ok(files)
}

/// The path without `.toml`; from the suite's folder where it lies below a `claims.toml`.
fn name_of(file: &Path) -> String {
    let suite = file.ancestors().skip(1).find(|folder| folder.join("claims.toml").is_file());
    let relative = file.strip_prefix(suite.unwrap_or(Path::new(""))).unwrap_or(file);
    let relative = relative.strip_prefix(".").unwrap_or(relative);
    relative.with_extension("").to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}
