//! The programs on the user's `PATH`, with what they need in order to run and none of their tokens.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use super::view::{View, entries_of};
use crate::config::scripts::is_script;

/// What an installation keeps beside its `bin`.
const BESIDE_PROGRAMS: [&str; 4] = ["lib", "lib64", "libexec", "pyvenv.cfg"];

/// What a version manager keeps beside its `shims`.
const BESIDE_SHIMS: [&str; 7] = ["bin", "libexec", "versions", "version", "installs", "plugins", "pyenv.d"];

/// The folders among programs that hold their packages.
const AMONG_PROGRAMS: [&str; 3] = ["lib", "global", "node_modules"];

/// Programs that keep interpreters or packages elsewhere in the home, with those places.
const STORES: [(&str, &[&str]); 8] = [
    ("uv", &[".local/share/uv/python", ".local/share/uv/tools", ".cache/uv"]),
    ("bun", &[".bun/install/cache", ".bun/install/global/node_modules"]),
    ("npx", &[".npm/_npx"]),
    ("python3", &[".local/lib"]),
    ("rustup", &[".rustup/toolchains", ".rustup/settings.toml"]),
    ("volta", &[".volta/tools"]),
    ("asdf", &[".tool-versions"]),
    ("mise", &[".tool-versions", ".local/share/mise/installs"]),
];

pub fn show(view: &mut View) {
    let (folders, mut visited) = (view.folders, BTreeSet::new());
    let mut pending = folders.programs.clone();
    while let Some(folder) = pending.pop() {
        let Some(real) = view.follow(&folder) else { continue };
        if view.may_show(&real) && !view.is_projects(&real) && visited.insert(real.clone()) {
            show_folder(view, &real);
            let links = entries_of(&real).filter(|entry| entry.is_symlink() && is_script(entry));
            pending.extend(links.filter_map(|link| show_target(view, &link)));
        }
    }
    for (program, stores) in STORES {
        if folders.programs.iter().any(|folder| folder.join(program).is_file() && !view.is_projects(folder)) {
            stores.iter().for_each(|store| view.show(&folders.home.join(store)));
        }
    }
    // Clones of private repositories.
    view.leave_out(
        entries_of(&folders.home.join(".cache/uv"))
            .filter(|entry| entry.to_string_lossy().contains("/git-v")),
    );
}

/// For a program that the user's own hook names: where that is a link on `PATH`, the folder of what it leads to.
pub fn show_installation(view: &mut View, name: &str) {
    let mut candidates = view.folders.programs.iter().map(|folder| folder.join(name));
    let link =
        candidates.find(|path| !name.contains('/') && is_script(path)).filter(|path| path.is_symlink());
    let program = link.and_then(|link| view.follow(&link)).filter(|program| !view.shows(program));
    // A `bin` is shown as one on `PATH` is.
    if let Some(folder) = program.as_deref().and_then(Path::parent).filter(|folder| !folder.ends_with("bin"))
    {
        view.show_cleaned(folder);
    }
}

fn show_folder(view: &mut View, folder: &Path) {
    if view.shows(folder) {
        return;
    }
    view.show(folder);
    let is_needed =
        |path: &PathBuf| is_script(path) || AMONG_PROGRAMS.iter().any(|name| path.ends_with(name));
    let is_hidden =
        |path: &PathBuf| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(".env"));
    view.leave_out(entries_of(folder).filter(|entry| !is_needed(entry) || is_hidden(entry)));
    let beside: &[_] = match folder.file_name().and_then(|name| name.to_str()) {
        _ if folder.parent() == Some(&view.folders.home) => &[],
        Some("bin" | "sbin") => &BESIDE_PROGRAMS,
        Some("shims") => &BESIDE_SHIMS,
        _ => &[],
    };
    beside.iter().for_each(|name| view.show(&folder.with_file_name(name)));
}

/// Shows the program that a link leads to. Returns its folder, where that is another installation's `bin`.
fn show_target(view: &mut View, link: &Path) -> Option<PathBuf> {
    let program = view.follow(link).filter(|program| !view.shows(program))?;
    let folder = program.parent().filter(|folder| folder.ends_with("bin"));
    match program.ancestors().filter(|folder| folder.ends_with("node_modules")).last() {
        Some(packages) => view.show(packages),
        None if folder.is_some() => return folder.map(Into::into),
        None => super::script(view, &program),
    }
    None
}
