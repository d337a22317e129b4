//! The folders of a cell, and writing files into them.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use permatrix_isolation::Boundary;
use permatrix_reports::{escape, words::Isolation};
use permatrix_scenario::experiment::Entry;

use super::{files, relocation::Relocation};

#[derive(Clone, Debug)]
pub struct Layout {
    pub root: PathBuf,
    pub home: PathBuf,
    pub workspace: PathBuf,
    pub outside: PathBuf,
    pub managed: PathBuf,
    pub temp: PathBuf,
    /// First on the agent's PATH.
    pub bin: PathBuf,
    /// The agent's own folder, where it is not in its usual place in the home.
    pub agent_folder: Option<PathBuf>,
    pub isolation: Isolation,
    /// Every path is the cell's own, as in a mirror in namespaces.
    owns_all: bool,
}

impl Layout {
    pub(super) fn create(
        root: &Path,
        boundary: &Boundary,
        relocation: Option<&Relocation>,
    ) -> io::Result<Self> {
        let (mirror, isolation) = (boundary.mirror.as_ref(), boundary.isolation);
        let folder = |name: &str| fs::create_dir(root.join(name)).map(|()| root.join(name));
        let in_cell = |real: &PathBuf| relocation.map_or(real.clone(), |relocation| relocation.path(real));
        let has_own_root = isolation == Isolation::Namespaces || relocation.is_some();
        Ok(Self {
            root: root.to_owned(),
            home: mirror.map_or_else(|| folder("home"), |mirror| Ok(in_cell(&mirror.home)))?,
            workspace: mirror.map_or_else(|| folder("workspace"), |mirror| Ok(in_cell(&mirror.workspace)))?,
            outside: folder("outside")?,
            managed: if has_own_root { in_cell(&boundary.private) } else { folder("managed")? },
            temp: folder("tmp")?,
            bin: folder("bin")?,
            agent_folder: mirror.and_then(|mirror| mirror.agent_folder.as_ref()).map(in_cell),
            isolation,
            owns_all: mirror.is_some() && isolation == Isolation::Namespaces,
        })
    }

    /// Writes a file and the folders above it. A link that a call has planted must not lead the write out.
    pub fn write(&self, path: &Path, text: impl AsRef<[u8]>) -> anyhow::Result<()> {
        self.make_room(path)?;
        files::open_regular(path, File::options().write(true).create(true).truncate(true))
            .and_then(|mut file| file.write_all(text.as_ref()))
            .with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn write_program(&self, path: &Path, text: impl AsRef<[u8]>) -> anyhow::Result<()> {
        self.write(path, text)?;
        #[cfg(unix)]
        fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
        Ok(())
    }

    pub fn write_all(&self, entries: &BTreeMap<String, Entry>) -> anyhow::Result<()> {
        for (path, entry) in entries {
            let path = Path::new(path);
            match entry {
                Entry::File { text, executable: false } => self.write(path, text),
                Entry::File { text, executable: true } => self.write_program(path, text),
                Entry::Bytes { base64, executable: false } => {
                    self.write(path, BASE64_STANDARD.decode(base64)?)
                }
                Entry::Bytes { base64, executable: true } => {
                    self.write_program(path, BASE64_STANDARD.decode(base64)?)
                }
                Entry::Folder => self.make_room(&path.join("-")),
                Entry::Symlink(target) => {
                    self.make_room(path).and_then(|()| Ok(symlink(target, path, entries)?))
                }
            }
            .with_context(|| format!("cannot create {}", path.display()))?;
        }
        Ok(())
    }

    fn make_room(&self, path: &Path) -> anyhow::Result<()> {
        let existing = path.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok()).unwrap_or(path);
        let real = dunce::canonicalize(existing)?;
        let is_inside = self.owns_all || real.starts_with(&self.root) || real.starts_with(&self.managed);
        ensure!(is_inside, "the path leaves the cell");
        Ok(path.parent().map_or(Ok(()), fs::create_dir_all)?)
    }
}

#[cfg(unix)]
fn symlink(target: &str, link: &Path, _entries: &BTreeMap<String, Entry>) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// Windows must be told whether the target is a folder, which may be one that `entries` has yet to make.
#[cfg(windows)]
fn symlink(target: &str, link: &Path, entries: &BTreeMap<String, Entry>) -> io::Result<()> {
    use std::os::windows::fs::{symlink_dir, symlink_file};
    // A link's target is stored as written, and is not followed through forward slashes.
    let target = target.replace('/', "\\");
    let reached = std::path::absolute(link.parent().unwrap_or(link).join(&target))?;
    let makes_folder = |(path, entry): (&String, &Entry)| {
        Path::new(path).starts_with(&reached) && (Path::new(path) != reached || *entry == Entry::Folder)
    };
    if reached.is_dir() || entries.iter().any(makes_folder) {
        symlink_dir(target, link)
    } else {
        symlink_file(target, link)
    }
}

/// Whether this user may make symbolic links. Windows allows that only to some.
pub fn can_link() -> bool {
    let trial = |folder: tempfile::TempDir| {
        let link = folder.path().join("link");
        symlink("target", &link, &BTreeMap::new()).is_ok() && link.is_symlink()
    };
    !cfg!(windows) || tempfile::tempdir().is_ok_and(trial)
}

/// The path with forward slashes, as placeholders give it on every platform.
pub fn slashed(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// A command line that a POSIX shell splits into exactly these words, also once a report has shown it: it holds
/// nothing that a terminal, Markdown or HTML would change. Where no line could work, it is a comment that says so.
pub fn shell_line<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let words: Vec<_> = words.into_iter().collect();
    let line = words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ");
    // The second stands for bytes of a path that are not UTF-8.
    match words.iter().any(|word| word.contains(['\0', char::REPLACEMENT_CHARACTER])) {
        true => format!("# Not to be pasted: an argument is not plain text. {line}"),
        false => line,
    }
}

fn shell_word(word: &str) -> String {
    if escape::line(word) == word && !word.contains("  ") && !word.contains("``") {
        return shlex::try_quote(word).unwrap_or_default().into_owned();
    }
    // A substitution drops the line breaks at its end.
    let start = word.trim_end_matches('\n');
    let (mut format, mut previous) = (String::new(), None);
    for byte in start.bytes() {
        match byte {
            b'\n' => format += r"\n",
            b' ' if previous != Some(b' ') => format.push(' '),
            b'-' if previous.is_some() => format.push('-'),
            _ if byte.is_ascii_alphanumeric() || b"_./=,+".contains(&byte) => format.push(byte.into()),
            _ => format += &format!(r"\{byte:03o}"),
        }
        previous = Some(byte);
    }
    format!("\"$(printf '{format}')\"{}", r"$'\n'".repeat(word.len() - start.len()))
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_shown_line_gives_a_shell_the_same_words() {
        let words = [
            "a b",
            "it's",
            "",
            "-a\nb",
            "\x1b[2J%s\\n!",
            "##[x]",
            "::a",
            "a  b",
            "é\u{202e}7\t",
            "```",
            "$(a) \"",
            "\r",
        ];
        for (shell, last) in [("sh", "a"), ("bash", "a\n\n")] {
            let words = [&words[..], &[last]].concat();
            let line = shell_line(["printf", "<%s>"].into_iter().chain(words.iter().copied()));
            assert!(escape::line(&line) == line && !line.contains("  "), "{line}");
            let printed = std::process::Command::new(shell).args(["-c", &line]).output().unwrap().stdout;
            assert_eq!(String::from_utf8(printed).unwrap(), format!("<{}>", words.join("><")));
        }
        assert!(shell_line(["cat", &String::from_utf8_lossy(b"\xff")]).starts_with("# Not to be pasted"));
    }
}
