//! Builds a mirror path by path: follows the user's links, and leaves secrets out of the folders that it shows.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use permatrix_claude::platform::MANAGED_FOLDER;
use permatrix_engine::cell::layout::slashed;
use permatrix_isolation as isolation;
use permatrix_scenario::{
    experiment::{Entry, mirror::Mirror},
    input::BadInput,
};
use tempfile::TempDir;

use super::{
    private::Private,
    snapshot::{Checkout, Snapshot, is_kept},
};
use crate::{
    config::{Folders, repository::without_credentials},
    staging::{links::resolve, staged::Staging},
};

/// The files in which tools keep tokens, beside `.env*`.
const TOKEN_FILES: [&str; 6] =
    [".netrc", ".npmrc", ".pypirc", ".git-credentials", ".credentials.json", ".claude.json"];

pub fn entries_of(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

pub struct View<'a> {
    pub folders: &'a Folders,
    mirror: Mirror,
    entries: BTreeMap<String, Entry>,
    /// The agent's own folder, with no link in its path.
    agent_folder: PathBuf,
    cleaned: Vec<PathBuf>,
    pub private: Private,
    /// The working trees among the project's folders.
    checkouts: Vec<Checkout>,
}

impl<'a> View<'a> {
    pub fn new(folders: &'a Folders, private: Private) -> Self {
        let mirror = Mirror {
            home: folders.home.clone(),
            workspace: folders.project.clone(),
            agent_folder: Some(folders.user.clone()).filter(|user| *user != folders.home.join(".claude")),
            ..Mirror::default()
        };
        let agent_folder = resolve(&folders.user, |_, _| true);
        let entries = [(slashed(&agent_folder), Entry::Folder)].into();
        let mut view = Self {
            folders,
            mirror,
            entries,
            agent_folder,
            cleaned: Vec::new(),
            private,
            checkouts: Vec::new(),
        };
        view.leave_out([view.agent_folder.clone()]);
        // A rule may spell the home as the variable does.
        for path in dirs::home_dir().iter().chain([&folders.user]) {
            view.follow(path);
        }
        view
    }

    /// Whether the project's authors decide what is at this path.
    pub fn is_projects(&self, path: &Path) -> bool {
        let (top, own) = (self.folders.top(), self.folders.project.join(".claude"));
        let is_inside = path.starts_with(top) && !self.folders.is_too_wide(top) || path.starts_with(own);
        is_inside && !path.starts_with(&self.agent_folder) && !path.starts_with(&self.folders.user)
    }

    /// Where the path leads, with each link on the way put in the cell. None where it leads through a project's link.
    pub fn follow(&mut self, path: &Path) -> Option<PathBuf> {
        let (mut links, mut is_refused) = (Vec::new(), false);
        let real = resolve(path, |link, target| {
            is_refused |= self.is_projects(link);
            links.push((link.to_owned(), target.to_owned()));
            !is_refused
        });
        (!is_refused && real.exists()).then(|| {
            links.retain(|(link, _)| !self.mirror.shows(link));
            self.mirror.links.extend(links);
            real
        })
    }

    pub fn shows(&self, real: &Path) -> bool {
        self.mirror.shows(real)
    }

    /// Whether a path may show whole, when the user has not named it outright.
    pub fn may_show(&self, real: &Path) -> bool {
        let shared = [".config", ".local", ".local/share", ".cache"].map(|name| self.folders.home.join(name));
        !self.folders.is_too_wide(real)
            && real != self.agent_folder
            && !shared.iter().any(|folder| folder == real)
            && !["/dev", "/proc", "/sys"].iter().any(|folder| real.starts_with(folder))
    }

    /// Shows installed programs or packages as they are.
    pub fn show(&mut self, path: &Path) {
        if let Some(real) = self.follow(path).filter(|real| self.may_show(real) && !self.shows(real)) {
            self.mirror.shown.insert(real.clone(), real);
        }
    }

    /// Shows a file or a folder without the secrets in it.
    pub fn show_cleaned(&mut self, path: &Path) {
        let Some(real) = self.follow(path).filter(|real| self.may_show(real) && !is_secret(real)) else {
            return;
        };
        if !self.shows(&real) || !self.cleaned.iter().any(|folder| real.starts_with(folder)) {
            self.mirror.shown.insert(real.clone(), real.clone());
            self.clean(&real);
        }
    }

    /// Shows what the user has named outright, even if it is a secret.
    pub fn show_named(&mut self, path: &Path) {
        // A project's link is followed here, since the user asks for what it leads to.
        let real = resolve(path, |_, _| true);
        self.follow(path);
        self.mirror.left_out.remove(&real);
        self.mirror.shown.insert(real.clone(), real.clone());
        self.clean(&real);
    }

    /// Shows a folder that has been cleaned at a second path.
    pub fn show_at(&mut self, real: &Path, target: &Path) {
        let real = &resolve(real, |_, _| true);
        if self.may_show(real) && real != target {
            let moved = |path: &Path| Some(target.join(path.strip_prefix(real).ok()?));
            let left_out: Vec<_> = self.mirror.left_out.iter().filter_map(|path| moved(path)).collect();
            self.leave_out(left_out);
            self.mirror.shown.insert(target.into(), real.clone());
        }
    }

    pub fn leave_out(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        self.mirror.left_out.extend(paths);
    }

    fn clean(&mut self, folder: &Path) {
        self.cleaned.push(folder.into());
        let mut walk = walkdir::WalkDir::new(folder).follow_root_links(false).into_iter();
        while let Some(entry) = walk.next() {
            let (path, is_folder) = match entry {
                Ok(entry) => (entry.path().to_owned(), entry.file_type().is_dir()),
                // A folder that cannot be listed may still give up a file to whoever knows its name.
                Err(error) => {
                    self.leave_out(error.path().map(Into::into));
                    continue;
                }
            };
            let is_unwanted =
                self.mirror.left_out.contains(&path) || is_secret(&path) || self.is_history(&path);
            if path != folder && is_unwanted || self.private.includes(&path, is_folder) {
                self.leave_out([path]);
                is_folder.then(|| walk.skip_current_dir());
            } else if is_git_settings(&path) {
                let text = fs::read_to_string(&path).ok().filter(|_| !path.is_symlink()).unwrap_or_default();
                self.replace(&path, &without_credentials(&text));
            } else if is_folder {
                self.note_checkout(&path);
                if isolation::is_foreign(&path)
                    && path.to_str().is_some_and(|text| !text.contains("/node_modules/"))
                {
                    self.mirror.foreign.insert(path);
                }
            }
        }
    }

    fn replace(&mut self, file: &Path, text: &str) {
        self.entries.insert(slashed(file), Entry::bytes(text.as_bytes(), false));
        self.leave_out([file.to_owned()]);
    }

    fn is_history(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        path.parent().is_some_and(|folder| self.is_git_folder(folder))
            && !is_kept(&name)
            && !self.private.is_named(path)
    }

    fn is_git_folder(&self, folder: &Path) -> bool {
        let data = self.folders.repository.as_ref().and_then(|repository| repository.data.as_deref());
        let is_inside = |above: &Path| {
            above.extension().is_some_and(|ending| ending == "git")
                || above.ends_with(".git")
                || Some(above) == data
        };
        folder.ancestors().any(is_inside)
            && ["objects", "commondir"].iter().any(|name| folder.join(name).exists())
            && folder.join("HEAD").is_file()
    }

    fn note_checkout(&mut self, folder: &Path) {
        if self.is_projects(folder) && folder.join(".git").exists() {
            let checkout = Checkout::at(folder);
            let tracked = checkout.iter().flat_map(|checkout| &checkout.index);
            self.private.add_tracked(tracked.map(|(file, _)| file.clone()));
            self.checkouts.extend(checkout);
        }
    }

    /// Gives each working tree its current commit, where the cell has that tree's own folder of git's.
    fn show_commits(&mut self) -> Vec<Arc<TempDir>> {
        let (mut folders, mut done) = (Vec::new(), BTreeSet::new());
        for checkout in std::mem::take(&mut self.checkouts) {
            let Checkout { own, common, .. } = &checkout;
            let is_wanted = self.shows(own) && self.shows(common) && !self.private.is_named(common);
            if !is_wanted || !done.insert(common.clone()) {
                continue;
            }
            // A file that is gone from the working tree was never looked at.
            let is_shown = |file: &Path| {
                self.shows(file) && !file.ancestors().any(is_secret) && !self.private.includes(file, false)
            };
            let Some(Snapshot { objects, files, has_index }) = checkout.snapshot(is_shown) else { continue };
            files.iter().for_each(|(file, text)| self.replace(file, text));
            self.entries.insert(slashed(&common.join("refs")), Entry::Folder);
            if has_index {
                let index = Entry::Symlink(slashed(&common.join("objects/pack/index")));
                self.entries.insert(slashed(&own.join("index")), index);
                self.leave_out([own.join("index")]);
            }
            let pack = resolve(&objects.path().join("objects/pack"), |_, _| true);
            self.mirror.shown.insert(common.join("objects/pack"), pack);
            folders.push(Arc::new(objects));
        }
        folders
    }

    /// Leaves out what a rule denies among programs and the machine's own files, as far as programs can do without.
    fn leave_out_denied(&mut self) {
        for root in self.private.denied_roots.clone() {
            let is_cleaned = self.cleaned.iter().any(|folder| root.starts_with(folder));
            if is_cleaned
                || !self.shows(&root)
                || root.starts_with("/sys")
                || root.starts_with(MANAGED_FOLDER)
            {
                continue;
            }
            let holds_programs = root.components().count() <= 2
                || root.iter().any(|name| name == "lib")
                || self.folders.programs.iter().any(|folder| folder.starts_with(&root));
            let files =
                walkdir::WalkDir::new(&root).into_iter().flatten().filter(|file| file.file_type().is_file());
            let files =
                files.map(walkdir::DirEntry::into_path).filter(|file| self.private.includes(file, false));
            let files: Vec<_> = files.filter(|file| !holds_programs || !is_public(file)).collect();
            self.leave_out(files);
        }
    }

    pub fn finish(mut self) -> Result<Staging, BadInput> {
        self.leave_out_denied();
        let _snapshots = self.show_commits();
        let mirror = &self.mirror;
        let links = mirror.links.iter().flat_map(|(link, target)| [link, target]);
        let paths = mirror.shown.keys().chain(&mirror.left_out).chain(links).chain([&mirror.home]);
        let unnamed = paths.into_iter().find(|path| path.to_str().is_none()).cloned();
        match unnamed {
            Some(path) => Err(BadInput::in_file(&path, "this path is not valid UTF-8", "rename it")),
            None => Ok(Staging {
                entries: self.entries,
                mirror: Some(self.mirror),
                _snapshots,
                is_confined: false,
            }),
        }
    }
}

/// Whether every user of the machine may read the file.
#[cfg(unix)]
fn is_public(file: &Path) -> bool {
    fs::metadata(file).is_ok_and(|file| std::os::unix::fs::MetadataExt::mode(&file) & 0o004 != 0)
}

#[cfg(not(unix))]
fn is_public(_file: &Path) -> bool {
    false
}

fn is_secret(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    // Some call a Python environment `.env`.
    name.starts_with(".env") && !path.join("pyvenv.cfg").is_file()
        || TOKEN_FILES.contains(&&*name)
        || path.ends_with(".git/credentials")
        || name == "FETCH_HEAD"
}

fn is_git_settings(path: &Path) -> bool {
    ["config", "config.worktree"].iter().any(|name| path.ends_with(name))
        && path.is_file()
        && path.with_file_name("HEAD").is_file()
}
