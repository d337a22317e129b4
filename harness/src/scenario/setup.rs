//! From a file as written to what its cells set up.

use std::{collections::BTreeMap, ops::Range};

use permatrix_reports::words::Vocabulary;
use toml::Spanned;

use super::{
    calls,
    file::{File, FileState, Files, Scopes, Special},
    forms::TextOr,
    paths,
};
use crate::{
    claude,
    experiment::{Entry, FileSearch, McpTool, Probe, Scope, Settings, Setup, Subagent},
    input::Mistake,
};

/// The most calls, and the most hooks, that one scenario may have.
const MAX_ITEMS: usize = 500;

pub fn read(file: &File, probes: Vec<Probe>) -> Result<Setup, Mistake> {
    if let Some(span) =
        file.calls.get(MAX_ITEMS).map(Spanned::span).or(file.hooks.get(MAX_ITEMS).map(Spanned::span))
    {
        let cause = format!("the limit is {MAX_ITEMS} calls and {MAX_ITEMS} hooks");
        return Err(Mistake::new(span, cause, "split the scenario"));
    }
    if file.calls.is_empty() && file.expect_mode.is_none() && file.expect_start.is_none() {
        let help = "add [[calls]], `expect_mode` or `expect_start`";
        return Err(Mistake::new(0..0, "the scenario expects nothing", help));
    }
    let mut setup = Setup {
        needs: file.needs.iter().cloned().chain(file.git.then(|| "git".into())).collect(),
        args: file.args.clone(),
        env: file.env.clone(),
        prompt: file.prompt.clone(),
        untrusted: file.trusted == Some(false),
        without_consent: file.consent == Some(false),
        git: file.git,
        prepare: file.prepare.clone(),
        cwd: file.cwd.as_ref().map(path).transpose()?,
        continued: file.continued,
        close_input: file.close_input,
        as_root: file.as_root,
        features: file.features.clone(),
        review: file.review,
        settings: settings(&file.settings),
        files: files(&file.files)?,
        stand_ins: file.stand_ins.iter().map(|id| name(id.get_ref(), id.span())).collect::<Result<_, _>>()?,
        read_after: file.after.files.iter().map(file_search).collect::<Result<_, _>>()?,
        probes,
        ..Setup::default()
    };
    for (id, written) in &file.subagents {
        let subagent =
            Subagent { background: written.background, mode: written.mode, tools: written.tools.clone() };
        setup.subagents.insert(name(id.get_ref(), id.span())?, subagent);
    }
    for (id, server) in &file.mcp {
        let tools = server.tools.iter().map(|tool| match tool {
            TextOr::Text(name) => McpTool { name: name.clone(), meta: Default::default(), result: None },
            TextOr::Table(tool) => {
                McpTool { name: tool.name.clone(), meta: tool.meta.clone(), result: tool.result.clone() }
            }
        });
        setup.mcp.insert(name(id.get_ref(), id.span())?, tools.collect());
    }
    setup.calls = calls::read(file, &setup)?;
    for key in file.files.keys() {
        let path = path(key)?;
        let overwrites = |scope: &&Scope| {
            claude::settings::file(**scope) == path && claude::settings::uses(&setup, **scope)
        };
        if let Some(scope) = Scope::ALL.iter().find(overwrites) {
            let cause = format!("the scenario's {scope} settings or hooks would overwrite this file");
            return Err(Mistake::new(key.span(), cause, format!("move its content to [settings.{scope}]")));
        }
    }
    Ok(setup)
}

fn file_search((key, state): (&Spanned<String>, &FileState)) -> Result<FileSearch, Mistake> {
    let text = match state {
        FileState::Contains(text) | FileState::Lacks(text) => Some(text.clone()),
        FileState::Absent(_) => None,
    };
    Ok(FileSearch { path: path(key)?, text })
}

/// A name that is safe as a file's name and inside a placeholder.
pub fn name(name: &str, span: Range<usize>) -> Result<String, Mistake> {
    let plain = |c: char| c.is_alphanumeric() || "._-".contains(c);
    if name.starts_with(char::is_alphanumeric) && name.chars().all(plain) {
        return Ok(name.to_owned());
    }
    Err(Mistake::new(span, format!("`{name}` is not a plain name"), "use letters, digits, `.`, `_` and `-`"))
}

pub fn path(path: &Spanned<String>) -> Result<String, Mistake> {
    paths::confine(path.get_ref(), path.span())
}

pub fn settings(scopes: &Scopes) -> BTreeMap<Scope, Settings> {
    let convert = |written: &TextOr<_>| match written.clone() {
        TextOr::Text(text) => Settings::Verbatim(text),
        TextOr::Table(table) => Settings::Table(table),
    };
    scopes.iter().map(|(&scope, written)| (scope, convert(written))).collect()
}

pub fn files(files: &Files) -> Result<BTreeMap<String, Entry>, Mistake> {
    let mut entries = BTreeMap::new();
    for (key, written) in files {
        let entry = match written {
            TextOr::Text(text) => Entry::File { text: text.clone(), executable: false },
            TextOr::Table(Special { text: Some(text), executable, symlink: None, dir: false }) => {
                Entry::File { text: text.clone(), executable: *executable }
            }
            TextOr::Table(Special { text: None, executable: false, symlink: Some(target), dir: false }) => {
                Entry::Symlink(paths::confine(target, key.span())?)
            }
            TextOr::Table(Special { text: None, executable: false, symlink: None, dir: true }) => {
                Entry::Folder
            }
            TextOr::Table(_) => {
                let help = "give exactly one of `text`, `symlink` and `dir = true`";
                return Err(Mistake::new(key.span(), "this is not one kind of file", help));
            }
        };
        if entries.insert(path(key)?, entry).is_some() {
            return Err(Mistake::new(key.span(), "two keys name this file", "remove one of them"));
        }
    }
    Ok(entries)
}
