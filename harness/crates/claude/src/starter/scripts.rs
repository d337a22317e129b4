//! Copies the scripts that the hooks of pasted settings run, so that the hooks work in a cell.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use permatrix_engine::cell::layout::slashed;
use permatrix_scenario::{
    experiment::places::literal,
    format::paths,
    input::{MAX_BYTES, read_text},
};
use serde_json::{Map, Value, json};

use super::programs::simple_commands;
use crate::{hooks, wire::items};

const EXTENSIONS: [&str; 11] = ["sh", "bash", "py", "js", "mjs", "cjs", "ts", "rb", "pl", "php", "ps1"];

/// The folders that the paths in the settings start from.
pub struct SourceFolders {
    project: PathBuf,
    home: Option<PathBuf>,
}

impl SourceFolders {
    /// The project is the one that holds the settings file, or else the working directory.
    pub fn of(settings: Option<&Path>) -> io::Result<Self> {
        let home = dirs::home_dir();
        let file = settings.map(std::path::absolute).transpose()?;
        let folder = file.as_deref().and_then(Path::parent).filter(|folder| folder.ends_with(".claude"));
        let project = folder.and_then(Path::parent).filter(|project| Some(*project) != home.as_deref());
        Ok(Self { project: project.map_or_else(std::env::current_dir, |project| Ok(project.into()))?, home })
    }

    /// Where a word of a hook's command leads on this machine, and in a cell.
    fn resolve(&self, word: &str) -> Option<(PathBuf, String)> {
        let home = self.home.as_deref();
        let (folder, placeholder, rest) = match word.split_once('/') {
            Some(("~" | "$HOME" | "${HOME}", rest)) => (home?, "{{home}}", rest.into()),
            Some((first, rest)) if first.contains("CLAUDE_PROJECT_DIR") => {
                (&*self.project, "{{workspace}}", rest.into())
            }
            _ if Path::new(word).has_root() => {
                let below = |folder: &Path| Path::new(word).strip_prefix(folder).ok().map(slashed);
                match (below(&self.project), home.and_then(below)) {
                    (Some(rest), _) => (&*self.project, "{{workspace}}", rest),
                    (_, Some(rest)) => (home?, "{{home}}", rest),
                    _ => (Path::new("/"), "{{outside}}", word[1..].into()),
                }
            }
            _ => (&*self.project, "{{workspace}}", word.into()),
        };
        let in_cell = paths::confine(&format!("{placeholder}/{rest}"), 0..0).ok();
        Some((folder.join(&rest), in_cell.filter(|_| !rest.contains(['$', '*', '\\', '=']))?))
    }
}

#[derive(Default)]
pub struct Scripts {
    /// The scenario's `[files]`.
    pub files: Map<String, Value>,
    copied: Vec<String>,
    /// The names of those that this machine does not have.
    missing: Vec<String>,
    /// Each absolute path in the settings, and the place of its copy.
    moved: Vec<(String, String)>,
}

impl Scripts {
    pub fn of(settings: &str, origin: &SourceFolders) -> Self {
        let settings: Value = serde_json::from_str(settings).unwrap_or_default();
        let mut scripts = Self::default();
        for (event, groups) in settings["hooks"].as_object().into_iter().flatten() {
            for hook in items(groups).iter().flat_map(|group| items(&group["hooks"])) {
                let mut commands: Vec<_> = simple_commands(hook["command"].as_str().unwrap_or_default())
                    .iter()
                    .filter_map(|command| shlex::split(command))
                    .collect();
                if let Some(words) = commands.last_mut() {
                    words.extend(items(&hook["args"]).iter().filter_map(Value::as_str).map(str::to_owned));
                }
                for word in commands.iter().filter_map(|words| script_run_by(words)) {
                    scripts.add(word, origin, hooks::is_guard(event));
                }
            }
        }
        scripts
    }

    fn add(&mut self, word: &str, origin: &SourceFolders, is_needed: bool) {
        let Some((path, in_cell)) = origin.resolve(word) else { return };
        // Settings come from strangers, and must not have a key or a token copied by naming its file.
        let is_script = |text: &String| text.starts_with("#!") || has_script_extension(word);
        match read_text(&path, MAX_BYTES) {
            Ok(text) if is_script(&text) => self.copy(&path, &in_cell, &text),
            Err(_) if is_needed && !path.exists() => {
                let name = in_cell.rsplit('/').next().unwrap_or_default();
                self.files.insert(in_cell.clone(), json!({"from": name, "executable": true}));
                self.missing.push(name.into());
            }
            _ => return,
        }
        if Path::new(word).has_root() {
            self.moved.push((word.into(), in_cell));
        }
    }

    /// Copies a script, and the scripts beside it that it names.
    fn copy(&mut self, path: &Path, in_cell: &str, text: &str) {
        // A script that cannot be run may be the bug.
        let entry = json!({"text": literal(text), "executable": which::which(path).is_ok()});
        if self.files.insert(in_cell.into(), entry).is_some() {
            return;
        }
        self.copied.push(path.display().to_string());
        let folder_in_cell = in_cell.rsplit_once('/').unwrap_or_default().0;
        let mut siblings: Vec<_> = path
            .parent()
            .into_iter()
            .flat_map(fs::read_dir)
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .collect();
        siblings.sort();
        for sibling in siblings {
            let name = sibling.file_name().unwrap_or_default().to_string_lossy();
            let stem = name.rsplit_once('.').unwrap_or_default().0;
            let mentions =
                [name.to_string(), format!("import {stem}"), format!("from {stem} "), format!("./{stem}")];
            if has_script_extension(&name)
                && mentions.iter().any(|mention| text.contains(mention))
                && let Ok(text) = read_text(&sibling, MAX_BYTES)
            {
                self.copy(&sibling, &format!("{folder_in_cell}/{name}"), &text);
            }
        }
    }

    pub fn with_paths_in_cell(&self, settings: &str) -> String {
        let (paths, copies): (Vec<_>, Vec<_>) = self.moved.iter().cloned().unzip();
        let finder = aho_corasick::AhoCorasick::builder()
            .match_kind(aho_corasick::MatchKind::LeftmostLongest)
            .build(paths);
        finder.map_or_else(|_| settings.into(), |finder| finder.replace_all(settings, &copies))
    }

    pub fn notes(&self) -> impl Iterator<Item = String> {
        let copied = self.copied.iter().map(|path| format!("The scenario holds a copy of {path}."));
        copied.chain(
            self.missing
                .iter()
                .map(|name| format!("A hook runs {name}. Save that script beside the scenario.")),
        )
    }
}

fn has_script_extension(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, extension)| EXTENSIONS.contains(&extension))
}

/// The script that a simple command runs: what it gives an interpreter, or else a program that it names by a path.
fn script_run_by(words: &[String]) -> Option<&String> {
    const INTERPRETERS: [&str; 16] = [
        "sh", "bash", "zsh", "dash", "python", "node", "bun", "deno", "uv", "npx", "ruby", "perl", "php",
        "pwsh", "source", ".",
    ];
    let is_interpreter = |word: &String| {
        let name = word.rsplit('/').next().unwrap_or_default();
        word == "." || INTERPRETERS.contains(&name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'))
    };
    let is_prefix = |word: &&String| {
        word.contains('=') || ["env", "/usr/bin/env", "exec", "then"].contains(&word.as_str())
    };
    let mut words = words.iter().skip_while(is_prefix);
    match words.next()? {
        program if is_interpreter(program) => words.find(|word| {
            (has_script_extension(word) || word.contains('/')) && !word.contains(['\n', '(', ';'])
        }),
        program => Some(program)
            .filter(|path| path.contains('/') && !path.starts_with("/usr/") && !path.starts_with("/bin/")),
    }
}
