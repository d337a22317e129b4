//! The parts of the machine that a cell has at their real paths, in place of folders of its own.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

/// The folders at the root of a machine that hold its programs. A mirror shows no other unless it names it.
pub const SYSTEM_FOLDERS: [&str; 13] =
    ["bin", "etc", "gnu", "lib", "lib32", "lib64", "libx32", "nix", "opt", "sbin", "snap", "sys", "usr"];

/// All that the cell writes is thrown away: it goes to a private layer in namespaces, and to copies under confinement.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mirror {
    /// It is empty but for what `shown` puts in it.
    pub home: PathBuf,
    pub workspace: PathBuf,
    /// The agent's own folder, where the user has moved it. It starts empty, as the home does.
    pub agent_folder: Option<PathBuf>,
    /// Files and folders by their path in the cell, each with its path on the machine. No path holds a link.
    pub shown: BTreeMap<PathBuf, PathBuf>,
    /// The links that lead to them, each with its target.
    pub links: BTreeMap<PathBuf, PathBuf>,
    /// Paths in the cell at which nothing of the machine shows.
    pub left_out: BTreeSet<PathBuf>,
    /// Folders that another user or group owns. A private layer takes writes in one only if it is told beforehand.
    pub foreign: BTreeSet<PathBuf>,
}

impl Mirror {
    /// Whether the machine's file at this path, which leads through no link, is there in the cell too.
    pub fn shows(&self, path: &Path) -> bool {
        for above in path.ancestors() {
            if self.left_out.contains(above) {
                return false;
            } else if self.links.contains_key(above) || self.shown.contains_key(above) {
                return true;
            } else if above == self.home || self.agent_folder.as_deref() == Some(above) {
                return false;
            }
        }
        SYSTEM_FOLDERS.iter().any(|name| path.starts_with(Path::new("/").join(name)))
    }
}
