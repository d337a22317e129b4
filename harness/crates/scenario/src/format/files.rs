//! Reads the names, paths, settings and files that several parts of a scenario hold.

use std::{collections::BTreeMap, ops::Range};

use toml::Spanned;

use super::{
    attachments::Attachments,
    file::{Files, Scopes, Special},
    forms::TextOr,
    paths,
};
use crate::{
    experiment::{Entry, Scope, Settings, places::literal},
    input::Mistake,
};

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

pub fn files(files: &Files, attachments: &mut Attachments) -> Result<BTreeMap<String, Entry>, Mistake> {
    let mut entries = BTreeMap::new();
    for (key, written) in files {
        let one = |entry| vec![(String::new(), entry)];
        let made = match written {
            TextOr::Text(text) => one(Entry::File { text: text.clone(), executable: false }),
            TextOr::Table(Special {
                text: Some(text),
                from: None,
                executable,
                symlink: None,
                dir: false,
            }) => one(Entry::File { text: text.clone(), executable: *executable }),
            TextOr::Table(Special {
                text: None,
                from: Some(from),
                executable,
                symlink: None,
                dir: false,
            }) => {
                let (_, copied) = attachments.read(from, key.span())?;
                copied.into_iter().map(|(rest, file)| (literal(&rest), file.entry(*executable))).collect()
            }
            TextOr::Table(Special {
                text: None,
                from: None,
                executable: false,
                symlink: Some(target),
                dir: false,
            }) => one(Entry::Symlink(paths::confine(target, key.span())?)),
            TextOr::Table(Special {
                text: None,
                from: None,
                executable: false,
                symlink: None,
                dir: true,
            }) => one(Entry::Folder),
            TextOr::Table(_) => {
                let help = "give exactly one of `text`, `from`, `symlink` and `dir = true`";
                return Err(Mistake::new(key.span(), "this is not one kind of file", help));
            }
        };
        for (rest, entry) in made {
            if entries.insert(path(key)? + &rest, entry).is_some() {
                return Err(Mistake::new(key.span(), "two keys name this file", "remove one of them"));
            }
        }
    }
    Ok(entries)
}
