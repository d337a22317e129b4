//! Chooses what of the user's machine a cell may see at its real path.
//!
//! A project's hook is a stranger's code, and what it prints ends up in reports. So only the user's own settings,
//! `PATH` and flags add to the list, and no link inside the project is ever followed for it.

mod private;
mod programs;
mod snapshot;
mod view;

use std::path::{Path, PathBuf};

use permatrix_claude::platform::MANAGED_FOLDER;
use permatrix_scenario::{experiment::Scope, input::BadInput};

use self::{
    private::{CUSTOMISATIONS, Private},
    view::{View, entries_of},
};
use super::staged::Staging;
use crate::config::{
    Configuration, plugins,
    scripts::{is_script, words},
};

/// What shows of its `plugins` folder.
const PLUGIN_FILES: [&str; 4] =
    ["installed_plugins.json", "known_marketplaces.json", "cache", "marketplaces"];

/// The folders beside a script, or in a plugin's data, that hold its packages.
const PACKAGES: [&str; 5] = ["node_modules", ".venv", "venv", "lib", "utils"];

pub fn of(configuration: &Configuration) -> Result<Staging, BadInput> {
    let folders = &configuration.folders;
    let mut view = View::new(folders, Private::of(configuration));
    // A policy inside the project is the project's text.
    let is_the_users =
        |scope| scope == Scope::User || scope == Scope::Managed && !view.is_projects(&folders.managed);
    let hooks = configuration.hooks.iter();
    let hooks = hooks.filter(|hook| configuration.files[hook.file].scope().is_some_and(is_the_users));
    let named: Vec<_> = hooks.clone().flat_map(|hook| words(&hook.command())).collect();
    let scripts: Vec<_> = hooks.flat_map(|hook| hook.scripts(configuration)).collect();
    let reached: Vec<_> = scripts.iter().filter_map(|script| view.follow(script)).collect();
    let policy =
        configuration.is_managed().then_some(&folders.managed).filter(|policy| view.is_projects(policy));
    view.private.name(reached.iter().chain(&folders.shown).chain(policy));
    project(&mut view);
    agent_folder(&mut view);
    let is_trusted = |scope| matches!(scope, Scope::User | Scope::Managed);
    let marketplaces = plugins::marketplaces(configuration, is_trusted).into_values();
    marketplaces
        .chain(plugins::installed(configuration).into_values())
        .for_each(|folder| view.show_cleaned(&folder));
    if configuration.is_managed() {
        view.show_cleaned(&folders.managed);
        view.show_at(&folders.managed, Path::new(MANAGED_FOLDER));
    }
    scripts.iter().for_each(|path| script(&mut view, path));
    named.iter().for_each(|name| programs::show_installation(&mut view, name));
    programs::show(&mut view);
    folders.shown.iter().for_each(|path| view.show_named(path));
    let is_near = |path: &&PathBuf| {
        path.starts_with(folders.top()) || folders.shown.iter().any(|shown| path.starts_with(shown))
    };
    view.leave_out(folders.transcripts.iter().filter(is_near).cloned());
    view.finish()
}

fn project(view: &mut View) {
    let folders = view.folders;
    view.show_cleaned(folders.top());
    view.show_cleaned(&folders.project.join(".claude"));
    folders
        .repository
        .iter()
        .flat_map(|repository| &repository.data)
        .for_each(|data| view.show_cleaned(data));
    // The stubs stand in for every server.
    let servers = folders.project.ancestors().map(|folder| folder.join(".mcp.json"));
    view.leave_out(
        servers.filter(|file| file.exists()).chain([Path::new(MANAGED_FOLDER).join("managed-mcp.json")]),
    );
}

fn agent_folder(view: &mut View) {
    let user = &view.folders.user;
    for folder in CUSTOMISATIONS.map(|name| user.join(name)) {
        view.show_cleaned(&folder);
        // People keep these in a repository of their own, and link to them.
        entries_of(&folder).filter(|entry| entry.is_symlink()).for_each(|link| view.show_cleaned(&link));
    }
    let Some(plugins) = view.follow(&user.join("plugins")) else { return };
    view.leave_out(
        entries_of(&plugins).filter(|entry| !PLUGIN_FILES.iter().any(|name| entry.ends_with(name))),
    );
    view.show_cleaned(&plugins);
    for data in entries_of(&plugins.join("data")) {
        PACKAGES
            .iter()
            .map(|name| data.join(name))
            .filter(|packages| !packages.is_symlink())
            .for_each(|packages| view.show(&packages));
    }
}

/// A script comes with the code beside it, and with nothing else of its folder.
fn script(view: &mut View, path: &Path) {
    view.show(path);
    let Some(folder) = view.follow(path).and_then(|real| real.parent().map(Path::to_owned)) else { return };
    if !view.folders.is_too_wide(&folder) {
        let is_code = |path: &Path| is_script(path) || PACKAGES.iter().any(|name| path.ends_with(name));
        entries_of(&folder)
            .filter(|entry| !entry.is_symlink() && is_code(entry))
            .for_each(|entry| view.show_cleaned(&entry));
    }
}
