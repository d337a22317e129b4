//! The scripts that a hook's command names.

use std::path::{Path, PathBuf};

use permatrix_scenario::input::{MAX_BYTES, read_text};

use super::configuration::{Configuration, Hook, Origin};

const EXTENSIONS: [&str; 11] = ["sh", "bash", "py", "js", "mjs", "cjs", "ts", "rb", "pl", "php", "ps1"];

/// Each word that could be a path, also inside the quoted text of `sh -c`.
pub fn words(command: &str) -> Vec<String> {
    let unquoted = command.replace(['"', '\''], "");
    let pieces = unquoted.split(|c: char| c.is_whitespace() || ";&|()<>=`".contains(c));
    let mut words = shlex::split(command).unwrap_or_default();
    words.extend(pieces.filter(|piece| !piece.is_empty()).map(str::to_owned));
    words
}

pub fn is_script(path: &Path) -> bool {
    path.is_file() && (has_script_name(path) || which::which(path).is_ok())
}

/// Like [`is_script`], but it takes no data for a script where a file system marks every file as executable.
pub fn is_code(path: &Path) -> bool {
    has_script_name(path) || path.extension().is_none() && is_script(path)
}

fn has_script_name(path: &Path) -> bool {
    path.extension().is_some_and(|extension| EXTENSIONS.iter().any(|script| extension == *script))
}

impl Hook {
    /// Where they are on the machine.
    pub fn scripts(&self, within: &Configuration) -> Vec<PathBuf> {
        let folders = &within.folders;
        let own = match &within.files[self.file].origin {
            Origin::Plugin(Some(folder)) => folder,
            _ => &folders.project,
        };
        let path = |word: &str| match word.split_once('/') {
            Some(("~" | "$HOME" | "${HOME}", rest)) => folders.home.join(rest),
            Some((first, rest)) if first.contains("PLUGIN_ROOT") => own.join(rest),
            // Any other variable, or the end of a substitution, is taken for the project.
            Some((first, rest))
                if first.starts_with('$') || first.is_empty() && !Path::new(word).exists() =>
            {
                folders.project.join(rest)
            }
            _ => folders.project.join(word),
        };
        let in_policy = |word: &String| {
            Path::new(word)
                .strip_prefix(permatrix_claude::platform::MANAGED_FOLDER)
                .ok()
                .map(|inside| folders.managed.join(inside))
        };
        let paths =
            words(&self.command()).into_iter().map(|word| in_policy(&word).unwrap_or_else(|| path(&word)));
        let mut scripts: Vec<_> = paths.filter(|path| is_script(path)).collect();
        scripts.sort();
        scripts.dedup();
        scripts
    }

    /// Its command and the text of its scripts. Nothing of it may be shown, since a link can lead anywhere.
    pub fn source(&self, within: &Configuration) -> String {
        let scripts = self.scripts(within).into_iter().flat_map(|script| read_text(&script, MAX_BYTES));
        scripts.chain([self.command()]).collect::<Vec<_>>().join("\n")
    }
}
