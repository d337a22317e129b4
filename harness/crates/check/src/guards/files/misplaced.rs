//! Files that hold guards, lie where settings could be expected, and are not read by the agent.

use std::{fs, path::PathBuf};

use permatrix_scenario::input::{MAX_BYTES, read_text};
use serde_json::json;

use super::unread::Unread;
use crate::config::{Configuration, List, Location, document, lines::dotted, lock_down};

/// The folders of a project, and of a home, that are taken for the agent's.
const IN_PROJECT: [&str; 5] = [".claude", ".claude/hooks", ".claude/.claude", "claude", ".claude-code"];
const IN_HOME: [&str; 3] = [".config/claude", ".config/claude-code", ".claude-code"];

/// Nobody expects the agent to read a file with such a word in its name.
const SET_ASIDE: [&str; 10] =
    ["example", "sample", "template", "bak", "backup", "old", "orig", "dist", "disabled", "remote-settings"];

pub fn find(configuration: &Configuration) -> Vec<Unread> {
    let folders = &configuration.folders;
    let own = [
        folders.user.clone(),
        folders.user.join("hooks"),
        folders.managed.clone(),
        folders.managed.join("managed-settings.d"),
    ];
    let searched = (IN_PROJECT.map(|name| folders.project.join(name)).into_iter())
        .chain(IN_HOME.map(|name| folders.home.join(name)))
        .chain(own);
    let entries = searched
        .flat_map(fs::read_dir)
        .flatten()
        .flatten()
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()));
    let at_the_top = Some(folders.project.join(".claude.json"))
        .filter(|file| folders.project != folders.home && !file.is_symlink());
    let is_candidate = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_settings = name.contains(".json") && !name.ends_with(".jsonl")
            || path.parent().is_some_and(|folder| folder.ends_with("managed-settings.d"));
        let is_read = configuration
            .files
            .iter()
            .flat_map(|file| &file.documents)
            .any(|document| document.path == *path);
        is_settings
            && !is_read
            && !name.contains("credentials")
            && !SET_ASIDE.iter().any(|word| name.contains(word))
    };
    let mut paths: Vec<_> =
        entries.map(|entry| entry.path()).chain(at_the_top).filter(is_candidate).collect();
    paths.sort();
    paths.dedup();
    paths.into_iter().filter_map(|path| lost_guards(configuration, path)).collect()
}

/// None where every guard of the file also stands in one that is read.
fn lost_guards(configuration: &Configuration, path: PathBuf) -> Option<Unread> {
    let document = document::parse(&path, &read_text(&path, MAX_BYTES).ok()?).ok()?;
    let found = document::survey(document.value.as_object()?, 0, 0);
    let rules = found.rules.iter().filter(|rule| rule.list != List::Allow && rule.stray_key.is_none());
    let rules = rules
        .filter(|rule| !configuration.rules.iter().any(|read| read.title() == rule.title()))
        .map(|rule| rule.title());
    let hooks = found.hooks.iter().filter(|hook| {
        hook.is_guard() && !configuration.hooks.iter().any(|read| read.command() == hook.command())
    });
    let is_lost = |pointer: &&str| {
        let value = document.value.pointer(pointer).filter(|value| **value != false && **value != json!([]));
        value.is_some_and(|value| configuration.settings().all(|(_, file, _)| file.at(pointer) != value))
    };
    let keys = lock_down::pointers().filter(|pointer| !pointer.ends_with("/defaultMode")).filter(is_lost);
    let guards: Vec<_> = rules.chain(hooks.map(|hook| hook.identity())).chain(keys.map(dotted)).collect();
    let name = configuration.folders.name(&path);
    (!guards.is_empty()).then(|| Unread {
        location: Location::at(&name, &path, None),
        subject: format!("all of {name}"),
        why: "it holds guards, and the agent reads no file of this name here; move them, or name it after `-- --settings`",
        guards,
    })
}
