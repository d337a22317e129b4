//! The settings files that a fix changes: their patch, and writing them so that nothing is lost.

use std::{
    collections::BTreeMap,
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use permatrix_reports::escape;
use permatrix_scenario::experiment::{Entry, Scope, secrets::Secrets};

use crate::config::{Configuration, File, Folders, Origin};

#[derive(Clone)]
pub struct ChangedFile {
    /// As the user knows it.
    pub name: String,
    pub before: Vec<u8>,
    pub after: Vec<u8>,
}

/// Each by the path that its links lead to.
#[derive(Clone, Default)]
pub struct ChangedFiles(pub BTreeMap<PathBuf, ChangedFile>);

const CHANGED_MEANWHILE: &str =
    "has changed since it was checked, so nothing was written to it\n  help: run the command again";

/// Where the links to a file lead, if it is a settings file that a fix may change.
pub fn changeable(configuration: &Configuration, file: usize) -> Option<PathBuf> {
    let real = |file: &File| dunce::canonicalize(&file.documents.first()?.path).ok();
    let path = real(&configuration.files[file]).filter(|_| configuration.files[file].scope().is_some())?;
    // A link can make one file serve in two scopes.
    let scopes =
        Vec::from_iter(configuration.settings().filter(|(_, other, _)| real(other).as_ref() == Some(&path)));
    (scopes[0].0 == file && scopes.iter().all(|(.., scope)| *scope != Scope::Managed)).then_some(path)
}

impl ChangedFiles {
    /// The file at this path, which holds what was checked until it is changed.
    pub fn open(
        &mut self,
        configuration: &Configuration,
        file: usize,
        path: &Path,
    ) -> anyhow::Result<&mut ChangedFile> {
        let file = &configuration.files[file];
        let read = match self.0.remove(path) {
            Some(changed) => changed,
            None => {
                let before = fs::read(path).with_context(|| format!("cannot read {}", file.name))?;
                let is_checked = matches!(&file.origin, Origin::Settings(_, entry) if *entry == Entry::bytes(&before, false));
                ensure!(is_checked, "{} {CHANGED_MEANWHILE}", file.name);
                ChangedFile { name: file.name.clone(), after: before.clone(), before }
            }
        };
        Ok(self.0.entry(path.into()).or_insert(read))
    }

    pub fn contents(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        self.0.iter().map(|(path, file)| (path.clone(), file.after.clone())).collect()
    }

    /// A unified diff, without secrets. It applies unless a line of it had one.
    pub fn patch(&self, secrets: &Secrets) -> String {
        let shown = |line: &str| {
            let text = line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
            let (start, end) = line.split_once(text).filter(|_| !text.is_empty()).unwrap_or(("", line));
            let text = Vec::from_iter(secrets.hide(text).split('\t').map(escape::line)).join("\t");
            format!("{start}{text}{end}")
        };
        let patch = |file: &ChangedFile| {
            // A patch for UTF-8 has the mark at the start of the file, and one for UTF-16 can only be read.
            let [before, after] = [&file.before, &file.after].map(|bytes| {
                let text =
                    str::from_utf8(bytes).map_or_else(|_| encoding_rs::UTF_8.decode(bytes).0, Into::into);
                text.split_inclusive('\n').map(shown).collect::<String>()
            });
            let name = escape::line(&file.name);
            similar::TextDiff::from_lines(&before, &after)
                .unified_diff()
                .header(&format!("a/{name}"), &format!("b/{name}"))
                .to_string()
        };
        self.0.values().map(patch).collect()
    }

    /// Keeps a copy of each file, and then replaces it. Returns the folder of the copies.
    pub fn write(&self, folders: &Folders) -> anyhow::Result<PathBuf> {
        self.0.iter().try_for_each(|(path, file)| file.require_unchanged(path))?;
        let copies = folder_for_copies(folders)
            .context("cannot keep a copy of your settings, so nothing was changed")?;
        for (number, (path, file)) in (1..).zip(&self.0) {
            let name = format!("{number}-{}", path.file_name().unwrap_or_default().display());
            written_beside(&copies.join(&name), &file.before)?.persist(copies.join(name))?;
        }
        for (path, file) in &self.0 {
            file.replace(path).with_context(|| {
                format!("cannot write {}; the files as they were are in {}", file.name, copies.display())
            })?;
        }
        Ok(copies)
    }
}

/// A new one that only the user may enter.
fn folder_for_copies(folders: &Folders) -> anyhow::Result<PathBuf> {
    let is_outside =
        |folder: &PathBuf| !folder.starts_with(folders.top()) || folders.is_too_wide(folders.top());
    let mut places =
        [dirs::state_dir(), dirs::data_local_dir()].into_iter().flatten().chain([std::env::temp_dir()]);
    let all = places
        .find(is_outside)
        .context("there is no folder outside the project")?
        .join("permatrix")
        .join("before-fix");
    fs::create_dir_all(&all)?;
    let time =
        humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string().replace(':', "") + "-";
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    Ok(builder.prefix(&time).tempdir_in(all)?.keep())
}

/// A file on disk, in the same folder, that only the user may read.
fn written_beside(path: &Path, bytes: &[u8]) -> std::io::Result<tempfile::NamedTempFile> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(bytes).and_then(|()| file.as_file().sync_all()).map(|()| file)
}

impl ChangedFile {
    fn require_unchanged(&self, path: &Path) -> anyhow::Result<()> {
        ensure!(fs::read(path).is_ok_and(|bytes| bytes == self.before), "{} {CHANGED_MEANWHILE}", self.name);
        Ok(())
    }

    fn replace(&self, path: &Path) -> anyhow::Result<()> {
        let (old, new) = (fs::metadata(path)?, written_beside(path, &self.after)?);
        new.as_file().set_permissions(old.permissions())?;
        self.require_unchanged(path)?;
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            // A new file would leave the other names of this one behind, or have another owner.
            if old.nlink() > 1 || fchown(new.as_file(), Some(old.uid()), Some(old.gid())).is_err() {
                let mut file = fs::OpenOptions::new().write(true).open(path)?;
                file.write_all(&self.after)?;
                return Ok(file.set_len(self.after.len() as u64).and_then(|()| file.sync_all())?);
            }
        }
        Ok(new.persist(path).map(drop)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_changed_meanwhile_is_left_alone() {
        let root = tempfile::tempdir().unwrap();
        let path = root.path().join("settings.json");
        fs::write(&path, "newer").unwrap();
        let file = ChangedFile { name: "settings.json".into(), before: "old".into(), after: "fixed".into() };
        let error =
            ChangedFiles([(path.clone(), file)].into()).write(&Folders::below(root.path())).unwrap_err();
        assert!(error.to_string().contains("has changed since it was checked"), "{error}");
        assert_eq!(fs::read_to_string(path).unwrap(), "newer");
    }
}
