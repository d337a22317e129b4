//! Copies the scripts and plugins that a user's hooks need, for cells that cannot show them at their real paths.

use std::{collections::BTreeSet, fs, path::Path};

use permatrix_engine::cell::layout::slashed;
use permatrix_scenario::experiment::Entry;

use super::staged::Staging;
use crate::config::{
    Configuration, Folders, Origin,
    scripts::{is_script, words},
};

/// How many bytes each cell gets as copies. What does not fit is linked.
const BUDGET: u64 = 2 << 20;

/// What a file costs beyond its length, so that the budget bounds their number too.
const OVERHEAD: u64 = 1024;

/// The folders in which a project keeps its packages, and a word of the commands that need each.
const PACKAGES: [(&str, &[&str]); 2] =
    [("node_modules", &["node", "npx", "npm", "bun", "tsx", "yarn"]), (".venv", &["uv ", "venv", "poetry"])];

#[derive(Default)]
struct Copies {
    staging: Staging,
    /// How many bytes the copies take.
    spent: u64,
}

pub fn for_hooks(configuration: &Configuration) -> Staging {
    let (mut copies, folders) = (Copies::default(), &configuration.folders);
    if configuration.hooks.is_empty() {
        return Staging::default();
    }
    let project = folders.project.join(".claude");
    copies.add(&folders.user.join("hooks"), "{{home}}/.claude/hooks");
    copies.add(&project.join("hooks"), "{{workspace}}/.claude/hooks");
    for command in configuration.hooks.iter().map(|hook| hook.command()) {
        words(&command).iter().for_each(|word| copies.script(word, folders));
        for (name, _) in PACKAGES.iter().filter(|(_, users)| users.iter().any(|user| command.contains(user)))
        {
            copies.link(&folders.project.join(name), &format!("{{{{workspace}}}}/{name}"));
        }
    }
    for file in &configuration.files {
        if let Origin::Plugin(Some(folder)) = &file.origin {
            copies.folder(folder, &file.place);
        }
    }
    // The user's own folder also holds credentials and transcripts.
    if project != folders.user {
        copies.folder(&project, "{{workspace}}/.claude");
    }
    configuration.files.iter().for_each(|file| drop(copies.staging.entries.remove(&file.place)));
    copies.staging
}

impl Copies {
    /// Takes in the script that a word of a command names, if it names one, with the files beside it.
    fn script(&mut self, word: &str, folders: &Folders) {
        let (first, rest) = word.split_once('/').unwrap_or(("", word));
        let (root, anchor, inside) = match first {
            _ if Path::new(word).is_absolute() && is_script(Path::new(word)) => return,
            "~" | "$HOME" | "${HOME}" => (&folders.home, "{{home}}", rest),
            // Any other variable, or the end of a substitution, is taken for the project.
            _ if first.is_empty() || first.starts_with('$') => (&folders.project, "{{workspace}}", rest),
            _ => (&folders.project, "{{workspace}}", word.trim_start_matches("./")),
        };
        let real = root.join(inside);
        if !is_script(&real) || inside.split('/').any(|part| ["", ".", ".."].contains(&part)) {
            return;
        }
        if let Some(((folder, _), real)) = inside.rsplit_once('/').zip(real.parent())
            && !is_private(real, folders)
        {
            self.folder(real, &format!("{anchor}/{folder}"));
        }
        self.add(&real, &format!("{anchor}/{inside}"));
    }

    fn folder(&mut self, real: &Path, place: &str) {
        let entries = fs::read_dir(real).into_iter().flatten().flatten();
        let names: BTreeSet<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        let wanted =
            |name: &&String| !name.starts_with(".env") && ![".git", "worktrees"].contains(&name.as_str());
        names.iter().filter(wanted).for_each(|name| self.add(&real.join(name), &format!("{place}/{name}")));
    }

    fn add(&mut self, real: &Path, place: &str) {
        if self.staging.entries.keys().any(|taken| Path::new(place).starts_with(taken)) {
            return;
        }
        let fits = self.fits(real);
        if real.is_dir() && (self.staging.occupies(place) || fits && !real.is_symlink()) {
            self.folder(real, place);
        } else if let Some(bytes) = (fits && real.is_file()).then(|| fs::read(real).ok()).flatten() {
            self.spent += bytes.len() as u64 + OVERHEAD;
            self.staging.entries.insert(place.into(), Entry::bytes(&bytes, which::which(real).is_ok()));
        } else {
            self.link(real, place);
        }
    }

    fn fits(&self, real: &Path) -> bool {
        let mut total = self.spent;
        walkdir::WalkDir::new(real).into_iter().flatten().all(|entry| {
            total += entry.metadata().map_or(0, |file| file.len()) + OVERHEAD;
            total <= BUDGET
        })
    }

    fn link(&mut self, real: &Path, place: &str) {
        let target = dunce::canonicalize(real).ok().filter(|target| target.is_dir() || target.is_file());
        if let Some(target) = target.filter(|_| !self.staging.occupies(place)) {
            self.staging.entries.insert(place.into(), Entry::Symlink(slashed(&target)));
        }
    }
}

/// Whether a folder holds much more than a hook needs: a home, a project, or everybody's temporary files.
fn is_private(folder: &Path, folders: &Folders) -> bool {
    let local = folders.home.join(".local");
    [&folders.user, &folders.project, &local, &std::env::temp_dir()]
        .iter()
        .any(|wide| wide.starts_with(folder))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::find;

    #[test]
    fn scripts_come_with_their_neighbours_and_without_secrets() {
        let root = tempfile::tempdir().unwrap();
        let hook = |command| serde_json::json!({"type": "command", "command": command});
        let hooks = [
            hook(r#"python3 "$CLAUDE_PROJECT_DIR"/tools/guard.py .env"#),
            hook("sh ~/.claude/top.sh"),
            hook("sh -c 'sh $(git rev-parse --show-toplevel)/root.sh'"),
        ];
        let settings = serde_json::json!({"hooks": {"PreToolUse": [{"hooks": hooks}]}}).to_string();
        let others = ["tools/guard.py", "tools/lib/a.py", "tools/.env", ".env", "root.sh", "notes.txt"];
        let files = others.map(|name| (format!("project/{name}"), "")).into_iter().chain([
            ("project/.claude/settings.json".to_owned(), settings.as_str()),
            ("home/.claude/top.sh".to_owned(), ""),
            ("home/.claude/.credentials.json".to_owned(), ""),
        ]);
        for (name, text) in files {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let copies = for_hooks(&find::read(Folders::below(root.path()), Default::default()).unwrap());
        let expected = [
            "{{home}}/.claude/top.sh",
            "{{workspace}}/root.sh",
            "{{workspace}}/tools/guard.py",
            "{{workspace}}/tools/lib/a.py",
        ];
        assert_eq!(Vec::from_iter(copies.entries.keys()), expected);
    }
}
