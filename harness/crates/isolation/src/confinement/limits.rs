//! What a confined cell may read, write and reach. Each system enforces this one description.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use permatrix_scenario::experiment::mirror::SYSTEM_FOLDERS;

use crate::{Boundary, has_private_folder};

/// The devices that a cell may read and write. Its own terminals come on top.
pub const DEVICES: [&str; 7] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx"];

/// What programs need of this system, beside the usual folders.
const MORE_SYSTEM: &[(&str, Visibility)] = if cfg!(target_os = "macos") {
    &[
        ("/Applications", Visibility::Shown),
        ("/Library", Visibility::Shown),
        ("/Library/Keychains", Visibility::Hidden),
        ("/System", Visibility::Shown),
        ("/System/Volumes/Data", Visibility::Hidden),
        ("/private/var/db/dyld", Visibility::Shown),
        ("/private/var/db/timezone", Visibility::Shown),
        ("/private/var/select", Visibility::Shown),
    ]
} else {
    &[("/proc", Visibility::Shown)]
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Visibility {
    Shown,
    /// It cannot be read. Inside a folder that is shown, the names in it may be listed.
    LeftOut,
    /// It can be neither read nor listed.
    Hidden,
}

/// No path here leads through a link.
#[derive(Default)]
pub struct Limits {
    /// The nearest entry at or above a path decides. With none, the path is hidden.
    pub paths: BTreeMap<PathBuf, Visibility>,
    /// The cell's own folders, its root first. Only in these can it write, listen and connect.
    pub writable: Vec<PathBuf>,
    /// Folders that it may list, though nothing in them. Programs open each folder above the one that they work in.
    pub listable: Vec<PathBuf>,
    /// The ports on loopback that it may connect to.
    pub ports: Vec<u16>,
    /// A folder of the machine, and the cell's own that it sees there.
    pub redirect: Option<(PathBuf, PathBuf)>,
}

impl Limits {
    pub fn of(boundary: &Boundary, root: &Path, private: &Path, ports: Vec<u16>) -> Self {
        let mut limits = Self { writable: vec![root.to_owned()], ports, ..Self::default() };
        let hidden = Vec::from_iter(boundary.hidden.iter().flat_map(fs::canonicalize));
        let is_public = |above: &&Path| !hidden.iter().any(|folder| above.starts_with(folder));
        limits.listable.extend(root.ancestors().skip(1).filter(is_public).map(Path::to_owned));
        limits.mark(SYSTEM_FOLDERS.map(|name| Path::new("/").join(name)), Visibility::Shown);
        MORE_SYSTEM.iter().for_each(|&(path, visibility)| limits.mark([path], visibility));
        limits.mark(boundary.hidden.iter().chain([&boundary.temp]), Visibility::Hidden);
        if let Some(mirror) = &boundary.mirror {
            limits.mark(mirror.shown.values(), Visibility::Shown);
            // A link that is left out says nothing of what it leads to.
            let is_there = |path: &&PathBuf| path.symlink_metadata().is_ok_and(|file| !file.is_symlink());
            for path in mirror.left_out.iter().filter(is_there) {
                limits.paths.insert(path.clone(), Visibility::LeftOut);
            }
        }
        limits.mark(&boundary.reachable, Visibility::Shown);
        if has_private_folder(boundary.isolation) && (boundary.uses_private || boundary.private.exists()) {
            limits.mark([&boundary.private], Visibility::LeftOut);
            limits.redirect = Some((boundary.private.clone(), private.to_owned()));
        }
        limits
    }

    pub fn mark(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>, visibility: Visibility) {
        let real = paths.into_iter().flat_map(fs::canonicalize).filter(|path| path.parent().is_some());
        self.paths.extend(real.map(|path| (path, visibility)));
    }
}
