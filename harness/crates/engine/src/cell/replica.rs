//! Builds a mirror inside a confined cell: copies of what it may write to, and links to the rest.
//!
//! The limits make whatever a link leads to read-only. The agent judges a link by its target, so each path that
//! the experiment names is a copy.

use std::{
    collections::{BTreeSet, HashSet},
    fs,
    io::{self, Write},
    os::unix::fs::{MetadataExt, OpenOptionsExt, symlink},
    path::{Path, PathBuf},
};

use permatrix_scenario::experiment::{Setup, mirror::Mirror};

use super::relocation::{Relocation, text_of};

/// How many files and folders are copied unasked: of the project, and of each part of the agent's folder or of a cache.
const OF_PROJECT: usize = 400;
const OF_CONFIGURATION: usize = 100;

/// A larger file is copied only if it is named.
const MAX_FILE: u64 = 256 << 10;

struct Replica<'a> {
    mirror: &'a Mirror,
    relocation: &'a Relocation,
    /// The folders in which something is put later.
    needed: HashSet<&'a Path>,
    /// Every word of the calls and the settings.
    words: BTreeSet<String>,
    /// How many more entries may be copied of the folder at hand.
    budget: usize,
    is_in_project: bool,
}

pub fn build(mirror: &Mirror, setup: &Setup, private: &Path, relocation: &Relocation) -> io::Result<()> {
    let files = &setup.workspace.files;
    let placed = mirror.shown.keys().chain(mirror.links.keys()).filter_map(|path| path.parent());
    let own = files.keys().map(Path::new).chain([&*mirror.workspace]);
    let inputs = setup.calls.iter().map(|call| call.input.to_string().replace("\\n", " "));
    let texts = inputs
        .chain(files.values().filter_map(text_of))
        .chain([serde_json::to_string(&setup.agent.settings)?]);
    let mut replica = Replica {
        mirror,
        relocation,
        needed: placed.chain(own).flat_map(Path::ancestors).collect(),
        words: texts.flat_map(|text| Vec::from_iter(words(&text).map(str::to_owned))).collect(),
        budget: 0,
        is_in_project: false,
    };
    for (target, source) in &mirror.shown {
        let place = relocation.path(target);
        if place.symlink_metadata().is_ok() || !replica.make_parent(&place)? {
            continue;
        }
        if source.is_dir() && target.parent().is_some_and(|folder| folder.ends_with(".cache")) {
            replica.cache(source, target)?;
            continue;
        }
        replica.is_in_project = mirror.workspace.starts_with(target) || target.starts_with(&mirror.workspace);
        // The agent's own folder is left out, and its parts are shown one by one.
        let is_configuration = target.parent().is_some_and(|folder| mirror.left_out.contains(folder));
        // That of a worktree or a submodule lies outside the project.
        let is_git_folder = source.join("HEAD").is_file();
        let is_large = replica.is_in_project || is_git_folder || target == private;
        replica.budget = match (is_large, is_configuration) {
            (true, _) => OF_PROJECT,
            (false, true) => OF_CONFIGURATION,
            (false, false) => 0,
        };
        replica.place(source, target, replica.budget > 0 || source.is_file())?;
    }
    for (link, target) in &mirror.links {
        let place = relocation.path(link);
        if place.symlink_metadata().is_err() && replica.make_parent(&place)? {
            replica.link(target, &place)?;
        }
    }
    [&mirror.home, &mirror.workspace, private]
        .into_iter()
        .try_for_each(|own| fs::create_dir_all(relocation.path(own)))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c)).filter(|word| !word.is_empty())
}

impl Replica<'_> {
    /// The limits are not on yet, so nothing may be made through a link. Returns false where one is in the way.
    fn make_parent(&self, place: &Path) -> io::Result<bool> {
        let is_clear = !place.ancestors().any(Path::is_symlink);
        place.parent().filter(|_| is_clear).map_or(Ok(()), fs::create_dir_all)?;
        Ok(is_clear)
    }

    fn is_named(&self, target: &Path) -> bool {
        let name = target.file_name().unwrap_or_default().to_string_lossy();
        // Git's links between working trees hold paths, which only a copy can have moved.
        self.needed.contains(target)
            || ["gitdir", "commondir"].contains(&&*name)
            || self.is_in_project && (name == ".git" || words(&name).all(|word| self.words.contains(word)))
    }

    /// With `is_wanted`, a small file is copied, and a folder is made even if not all in it can be.
    fn place(&mut self, source: &Path, target: &Path, is_wanted: bool) -> io::Result<()> {
        let Some(file) = source.symlink_metadata().ok().filter(|_| !self.mirror.left_out.contains(target))
        else {
            return Ok(());
        };
        let (place, is_named) = (self.relocation.path(target), self.is_named(target));
        if file.is_symlink() {
            self.link(&fs::read_link(source)?, &place)
        } else if file.is_dir() && (is_wanted || is_named || self.fits(source, target)) {
            fs::create_dir(&place)?;
            let entries = fs::read_dir(source).into_iter().flatten().flatten();
            let mut entries =
                Vec::from_iter(entries.map(|entry| (target.join(entry.file_name()), entry.path())));
            entries.sort_by_cached_key(|(target, _)| (!self.is_named(target), target.clone()));
            let has_room = entries.len() <= self.budget;
            self.budget -= if has_room { entries.len() } else { 0 };
            entries
                .iter()
                .try_for_each(|(target, source)| self.place(source, target, has_room && source.is_file()))
        } else if file.is_file()
            && (is_named || is_wanted && file.len() <= MAX_FILE)
            && self.copy(source, &place, &file).is_ok()
        {
            Ok(())
        } else if file.is_file() || file.is_dir() {
            symlink(source, place)
        } else {
            Ok(())
        }
    }

    /// Runners such as uv lock their cache and add to each of its parts, also where they find all that they need.
    fn cache(&mut self, source: &Path, target: &Path) -> io::Result<()> {
        fs::create_dir(self.relocation.path(target))?;
        for part in fs::read_dir(source).into_iter().flatten().flatten() {
            // uv only reads its unpacked packages, and cannot install one that is itself a link.
            let is_store =
                ["archive", "files"].iter().any(|name| part.file_name().to_string_lossy().starts_with(name));
            let is_wanted = !is_store && fs::read_dir(part.path()).map_or(0, Iterator::count) <= OF_PROJECT;
            (self.budget, self.is_in_project) = (if is_wanted { OF_CONFIGURATION } else { 0 }, false);
            self.place(&part.path(), &target.join(part.file_name()), is_wanted)?;
        }
        Ok(())
    }

    /// A folder is copied whole or not at all, since the agent distrusts a plugin that links out of its folder.
    fn fits(&self, source: &Path, target: &Path) -> bool {
        let in_cell = |path: &Path| target.join(path.strip_prefix(source).unwrap_or(path));
        let walk = walkdir::WalkDir::new(source).into_iter();
        walk.filter_entry(|entry| !self.mirror.left_out.contains(&in_cell(entry.path())))
            .nth(self.budget)
            .is_none()
    }

    /// Scripts, lists of plugins and git's links between working trees can hold the user's paths.
    fn copy(&self, source: &Path, place: &Path, file: &fs::Metadata) -> io::Result<()> {
        let Some(text) = (file.len() <= MAX_FILE).then(|| fs::read_to_string(source).ok()).flatten() else {
            return fs::copy(source, place).map(drop);
        };
        let mut copy =
            fs::File::options().write(true).create_new(true).mode(file.mode() & 0o777).open(place)?;
        copy.write_all(self.relocation.content(&text).as_bytes())
    }

    fn link(&self, target: &Path, place: &Path) -> io::Result<()> {
        symlink(
            target.to_str().map_or(target.to_owned(), |text| PathBuf::from(self.relocation.text(text))),
            place,
        )
    }
}
