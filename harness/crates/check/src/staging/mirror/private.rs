//! The files that the user keeps from others: those that git ignores, and those that a rule denies to read.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use ignore::{
    WalkBuilder,
    gitignore::{Gitignore, GitignoreBuilder},
};

use crate::{
    config::{Configuration, scripts::is_code},
    staging::links::resolve,
};

/// The names under which a project keeps its installed packages.
const PACKAGES: [&str; 6] =
    ["node_modules", "vendor", "__pypackages__", ".yarn", ".pnp.cjs", ".pnp.loader.mjs"];

/// What shows of the agent's own folder, beside its settings and its plugins.
pub const CUSTOMISATIONS: [&str; 4] = ["hooks", "skills", "agents", "commands"];

/// The folders of a `.claude` that hold configuration, beside [`CUSTOMISATIONS`].
const MORE_CONFIGURATION: [&str; 4] = ["rules", "scripts", "output-styles", "plugins"];

pub struct Private {
    /// The top of the project. Git's word counts only below it.
    top: PathBuf,
    /// All below that which git tracks or does not ignore.
    public: HashSet<PathBuf>,
    /// What the user has asked to show.
    named: Vec<PathBuf>,
    project: PathBuf,
    agent_folder: PathBuf,
    denied: Gitignore,
    /// For each rule, the longest path that has no wildcard.
    pub denied_roots: Vec<PathBuf>,
}

impl Private {
    pub fn of(configuration: &Configuration) -> Self {
        let folders = &configuration.folders;
        let top = folders.top();
        let root = if folders.is_too_wide(top) { top.join(".claude") } else { top.to_owned() };
        let mut walk = WalkBuilder::new(&root);
        walk.hidden(false).ignore(false).parents(false).require_git(false).current_dir(&root);
        let walk =
            walk.filter_entry(|entry| entry.file_name() != ".git" && !is_packages(entry.path())).build();
        let (mut denied, mut denied_roots) = (GitignoreBuilder::new("/"), Vec::new());
        for (anchor, pattern) in configuration.rules.iter().flat_map(|rule| rule.unreadable(configuration)) {
            let plain =
                pattern.split('/').take_while(|part| !part.contains(['*', '?', '[', '{', '\\'])).count();
            let parts: Vec<_> = pattern.split('/').collect();
            let root = resolve(&anchor.join(parts[..plain].join("/")), |_, _| true);
            let escaped = root.to_string_lossy().replace('\\', r"\\");
            let escaped =
                ['*', '?', '[', '{', '}'].iter().fold(escaped, |text, c| text.replace(*c, &format!("\\{c}")));
            let line = [&[escaped.trim_end_matches('/')], &parts[plain..]].concat().join("/");
            // A pattern that is none matches nothing for the agent either.
            denied_roots.extend(denied.add_line(None, &line).is_ok().then_some(root));
        }
        Self {
            public: walk.flatten().map(ignore::DirEntry::into_path).collect(),
            top: root,
            named: Vec::new(),
            project: folders.project.clone(),
            agent_folder: resolve(&folders.user, |_, _| true),
            denied: denied.build().unwrap_or_else(|_| Gitignore::empty()),
            denied_roots,
        }
    }

    /// Git does not ignore a file that it tracks.
    pub fn add_tracked(&mut self, files: impl Iterator<Item = PathBuf>) {
        for file in files {
            file.ancestors().take_while(|path| self.public.insert(path.into())).for_each(drop);
        }
    }

    pub fn name<'a>(&mut self, paths: impl Iterator<Item = &'a PathBuf>) {
        self.named.extend(paths.map(|path| resolve(path, |_, _| true)));
    }

    pub fn is_named(&self, path: &Path) -> bool {
        self.named.iter().any(|named| path.starts_with(named))
    }

    /// Whether a cell must not have this path. For a folder that holds something else, the answer is no.
    pub fn includes(&self, path: &Path, is_folder: bool) -> bool {
        let leads_on = self.named.iter().chain([&self.project]).any(|wanted| wanted.starts_with(path));
        let is_ignored = path.starts_with(&self.top) && !self.public.contains(path);
        let is_denied = !is_folder && self.denies(path);
        if leads_on || !is_ignored && !is_denied || self.is_named(path) {
            return false;
        }
        let above = || path.ancestors().take_while(|folder| *folder != self.top);
        let installed = above()
            .find(|folder| folder.ends_with(".git") || PACKAGES.iter().any(|name| folder.ends_with(name)));
        if let Some(folder) = installed.or_else(|| above().find(|folder| is_packages(folder))) {
            // Rules such as `**/*token*` would take files from public packages.
            let is_aimed =
                |root: &PathBuf| path.starts_with(root) && root.starts_with(folder) && root != folder;
            return is_denied && self.denied_roots.iter().any(is_aimed);
        }
        match self.configuration_around(path, is_folder) {
            // A rule for all of a folder keeps the model out of the configuration, which must still work.
            Some(folder) => is_denied && !is_code(path) && !self.denies(&folder.join("any-name")),
            None => true,
        }
    }

    fn denies(&self, file: &Path) -> bool {
        file.has_root() && self.denied.matched_path_or_any_parents(file, false).is_ignore()
    }

    /// The folder of the agent's configuration that the path belongs to.
    fn configuration_around<'a>(&self, path: &'a Path, is_folder: bool) -> Option<&'a Path> {
        let is_own = |folder: &Path| folder.ends_with(".claude") || folder == self.agent_folder;
        let is_part = |folder: &&Path| {
            folder.parent().is_some_and(is_own)
                && CUSTOMISATIONS.iter().chain(&MORE_CONFIGURATION).any(|name| folder.ends_with(name))
        };
        let parent = path.parent()?;
        let is_loose = match is_folder {
            true => is_own(path),
            false if is_own(parent) => is_code(path) || path.extension().is_some_and(|ending| ending == "md"),
            false => ["CLAUDE.md", "CLAUDE.local.md"].iter().any(|name| path.ends_with(name)),
        };
        path.ancestors().find(is_part).or(is_loose.then_some(parent))
    }
}

fn is_packages(path: &Path) -> bool {
    PACKAGES.iter().any(|name| path.ends_with(name)) || path.join("pyvenv.cfg").is_file()
}
