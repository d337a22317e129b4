//! A confined cell has no file system of its own. It has the user's files at the same paths below one of its folders.
//!
//! So each of those paths is moved there on the way into the cell, and back on the way out. Nothing outside the
//! worker sees the difference.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use permatrix_scenario::experiment::{Entry, Experiment, evidence::Evidence, mirror::Mirror};
use serde_json::Value;

use super::layout::slashed;

pub struct Relocation {
    /// The folder of the cell that stands for the machine's root.
    prefix: String,
    /// A path moves if it starts as one of these does.
    roots: BTreeSet<String>,
    /// Whether a path that follows this text is relative, although it starts with a slash.
    is_relative_after: fn(&str) -> bool,
}

impl Relocation {
    pub fn new(
        cell: &Path,
        mirror: &Mirror,
        more_roots: impl Iterator<Item = PathBuf>,
        is_relative_after: fn(&str) -> bool,
    ) -> Self {
        let own = [&mirror.home, &mirror.workspace].into_iter().chain(&mirror.agent_folder);
        let paths = own.chain(mirror.shown.keys()).chain(mirror.links.keys()).cloned().chain(more_roots);
        let paths = BTreeSet::from_iter(paths.filter(|path| path.has_root() && path.parent().is_some()));
        let topmost =
            paths.iter().filter(|path| !path.ancestors().skip(1).any(|above| paths.contains(above)));
        let roots = topmost.map(|path| slashed(path)).collect();
        Self { prefix: slashed(&cell.join("files")), roots, is_relative_after }
    }

    /// Where the cell has the machine's path.
    pub fn path(&self, real: &Path) -> PathBuf {
        Path::new(&self.prefix).join(real.strip_prefix("/").unwrap_or(real))
    }

    pub fn text(&self, text: &str) -> String {
        self.with_prefix(text, |at| self.moves(&text[..at], &text[at..]))
    }

    /// For the text of any file, where a short root such as `/app` is more often a piece of a longer path.
    #[cfg(unix)]
    pub fn content(&self, text: &str) -> String {
        let is_path = |rest: &str| {
            let word =
                rest.split(|c: char| !c.is_alphanumeric() && !"/._-".contains(c)).next().unwrap_or_default();
            let start = PathBuf::from_iter(Path::new(word).components().take(3));
            start.components().count() == 3 && start.exists()
        };
        match self.roots.iter().any(|root| text.contains(root)) {
            true => self.with_prefix(text, |at| self.moves(&text[..at], &text[at..]) && is_path(&text[at..])),
            false => text.into(),
        }
    }

    fn with_prefix(&self, text: &str, moves: impl Fn(usize) -> bool) -> String {
        let (mut moved, mut done) = (String::new(), 0);
        for (at, _) in text.match_indices('/').filter(|&(at, _)| moves(at)) {
            moved.extend([&text[done..at], &self.prefix]);
            done = at;
        }
        moved + &text[done..]
    }

    fn moves(&self, before: &str, rest: &str) -> bool {
        let is_moved = || self.roots.iter().any(|root| rest.starts_with(root));
        // A rule writes an absolute path with two slashes.
        if before.ends_with("(/") {
            let plain = rest.split(['*', '?', '[', '{', ')']).next().unwrap_or_default();
            let is_above = |path: &String| plain.len() > 1 && path.starts_with(plain);
            // A rule for a folder above the user's files must still cover them, and one above the cell must not.
            return is_moved() || self.roots.iter().chain([&self.prefix]).any(is_above);
        }
        let last = before.trim_end_matches(['"', '\'', '\\']).chars().next_back();
        let starts_word = last.is_none_or(|last| last.is_whitespace() || "(=:,[{<>|;&`^".contains(last));
        starts_word && is_moved() && !(self.is_relative_after)(before)
    }

    pub fn experiment(&self, mut experiment: Experiment) -> anyhow::Result<Experiment> {
        experiment.setup.machine.mirror = None;
        let mut experiment: Experiment =
            serde_json::from_value(self.value(serde_json::to_value(experiment)?))?;
        for entry in experiment.setup.workspace.files.values_mut() {
            if let (Some(text), Entry::Bytes { base64, .. }) = (text_of(entry), entry) {
                *base64 = BASE64_STANDARD.encode(self.text(&text));
            }
        }
        Ok(experiment)
    }

    fn value(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.text(&text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.value(item)).collect(),
            Value::Object(fields) => {
                fields.into_iter().map(|(key, value)| (self.text(&key), self.value(value))).collect()
            }
            other => other,
        }
    }

    pub fn undo(&self, evidence: &Evidence) -> anyhow::Result<Evidence> {
        let prefix = serde_json::to_string(&self.prefix)?;
        Ok(serde_json::from_str(&serde_json::to_string(evidence)?.replace(prefix.trim_matches('"'), ""))?)
    }
}

pub fn text_of(entry: &Entry) -> Option<String> {
    match entry {
        Entry::File { text, .. } => Some(text.clone()),
        Entry::Bytes { base64, .. } => String::from_utf8(BASE64_STANDARD.decode(base64).ok()?).ok(),
        Entry::Symlink(_) | Entry::Folder => None,
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn only_a_path_that_starts_at_the_root_moves() {
        let mirror = Mirror { home: "/home/me".into(), workspace: "/app".into(), ..Mirror::default() };
        let relocation =
            Relocation::new(Path::new("/var/c"), &mirror, [].into_iter(), |text| text.ends_with("Path("));
        for marked in [
            "@/app/a",
            "cat @/home/me/a '@/app/b' >@/app/c",
            r#"{"command":"\"@/app/a\" \"$DIR\"/app/b $(pwd)/app ./app/c"}"#,
            "@/home/me/bin:/usr/bin:@/app/bin",
            "Path(/@/app/**) Path(/app/**) Run(@/app/a *)",
            "Path(/@/home/*/.ssh/**) Path(/@/var/**) Path(//**/.env) Path(//etc/hosts)",
            "https://app.invalid/app /etc/app ~/app {{home}}/app",
        ] {
            assert_eq!(relocation.text(&marked.replace('@', "")), marked.replace('@', "/var/c/files"));
        }
    }
}
