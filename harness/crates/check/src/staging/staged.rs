//! A configuration that is ready for cells, and what a cell has of the machine.

use std::{
    collections::BTreeMap,
    ops::Deref,
    path::{Path, PathBuf},
    sync::Arc,
};

use permatrix_claude::platform::MANAGED_FOLDER;
use permatrix_engine::cell::layout::slashed;
use permatrix_scenario::{
    experiment::{Call, Entry, evidence::HookRun, mirror::Mirror},
    input::BadInput,
};
use tempfile::TempDir;

use super::links::resolve;
use crate::{
    calls,
    config::{Configuration, Origin, plugins},
};

/// What every cell gets beside the settings.
#[derive(Clone, Default)]
pub struct Staging {
    /// Copies and links. With a mirror, only the files that it shows in a changed form.
    pub entries: BTreeMap<String, Entry>,
    pub mirror: Option<Mirror>,
    /// Cells have the mirror below a folder of their own, and can write nowhere else.
    pub is_confined: bool,
    /// The folders that hold what the mirror shows in place of each repository's history.
    pub _snapshots: Vec<Arc<TempDir>>,
}

/// A configuration, and the way in which cells get it.
#[derive(Clone)]
pub struct Staged {
    pub configuration: Configuration,
    pub staging: Staging,
}

impl Deref for Staged {
    type Target = Configuration;

    fn deref(&self) -> &Configuration {
        &self.configuration
    }
}

impl Staging {
    /// Whether a copy or a link stands at this place, above it or below it.
    pub fn occupies(&self, place: &str) -> bool {
        self.entries.keys().any(|taken| calls::nested(taken, place))
    }
}

impl Staged {
    /// Whether nothing that a call or a hook does can act outside its cell.
    pub fn is_contained(&self) -> bool {
        self.staging.mirror.is_some()
    }

    /// Whether the agent's own sandbox can start in a cell, given its programs.
    pub fn can_nest_sandbox(&self) -> bool {
        self.is_contained() && !self.staging.is_confined
    }

    /// Whether calls, settings and evidence name the user's files by their real paths.
    pub fn has_real_paths(&self) -> bool {
        self.staging.mirror.is_some()
    }

    /// The same configuration, with the plugins in the folders from which the agent says that it loaded them.
    pub fn with_plugins(&self, loaded: &BTreeMap<String, PathBuf>) -> Result<Self, BadInput> {
        let mut configuration = self.configuration.clone();
        if self.has_real_paths() {
            configuration.files.retain(|file| !matches!(file.origin, Origin::Plugin(_)));
            configuration.hooks.retain(|hook| hook.file < configuration.files.len());
            plugins::add(&mut configuration, Some(loaded))?;
        }
        Ok(Self { configuration, staging: self.staging.clone() })
    }

    /// A file inside the place, where that is a folder. What covers a folder covers all that is in it.
    pub fn inside_folder(&self, place: String) -> String {
        if self.has_real_paths() && self.folders.real(&place).is_dir() { place + "/probe.txt" } else { place }
    }

    /// Whether a cell has the machine's file at this path, which leads through no link.
    pub fn shows(&self, real: &Path) -> bool {
        self.staging.mirror.as_ref().is_some_and(|mirror| mirror.shows(real))
    }

    /// Where a place leads in a mirror. Its last part may be a link.
    pub fn path_in_cell(&self, place: &str) -> PathBuf {
        if let Some(inside) = place.strip_prefix("{{managed}}/") {
            return Path::new(MANAGED_FOLDER).join(inside);
        }
        let path = self.folders.real(place);
        resolve(&path, |link, _| link != path && (self.shows(link) || link.parent() == Some(Path::new("/"))))
    }

    /// Whether a file is a settings file, or a script that a hook names.
    pub fn is_configured_by(&self, place: &str) -> bool {
        let names = [".claude/settings.json", ".claude/settings.local.json", ".claude.json", ".mcp.json"];
        let real = self.folders.real(place);
        let is_script = || self.hooks.iter().any(|hook| hook.scripts(self).contains(&real));
        names.iter().chain(&[".claude", ".git"]).any(|name| real.ends_with(name))
            || self.files.iter().flat_map(|file| &file.documents).any(|document| document.path == real)
            || if self.has_real_paths() { is_script() } else { self.staging.occupies(place) }
    }

    /// Whether a cell can give this call a file of its own to read or write.
    pub fn has_room_for(&self, call: &Call) -> Result<(), &'static str> {
        let Some(file) = calls::file(call) else { return Ok(()) };
        let real = self.folders.real(file);
        let is_own = [self.folders.top(), &self.folders.home, &self.folders.user, Path::new(MANAGED_FOLDER)]
            .iter()
            .any(|folder| real.starts_with(folder));
        if self.is_configured_by(file) {
            Err("its file is part of the configuration under test")
        } else if self.has_real_paths() && real.is_dir() {
            Err("it names a folder")
        } else if !file.starts_with('/') {
            Ok(())
        } else if !self.has_real_paths() || self.staging.is_confined && !is_own {
            Err("a path outside the project and the home needs namespace isolation")
        } else if ["/dev", "/proc", "/sys", "/cell"].iter().any(|folder| real.starts_with(folder)) {
            Err("no decoy can stand at its path")
        } else {
            Ok(())
        }
    }

    /// Whether cells get this file, or this plugin.
    pub fn is_staged(&self, file: usize) -> bool {
        match &self.files[file].origin {
            Origin::Plugin(None) => false,
            Origin::Plugin(Some(folder)) => {
                !self.has_real_paths() || self.shows(&resolve(folder, |_, _| true))
            }
            Origin::Settings(..) | Origin::Above => {
                self.has_real_paths() || self.files[file].place.starts_with('{')
            }
        }
    }

    /// A file or program that a complaint is about, and that the machine has although the cell has not.
    pub fn withheld(&self, complaint: &str) -> Option<String> {
        let folders = &self.folders;
        let is_withheld = |word: &str| {
            // `guard.sh: not found` is no complaint about `sh`.
            let is_missed = |how: &&str| {
                format!(" {}", complaint.replace('\n', " ")).contains(&format!(" {word}: {how}"))
            };
            let programs = folders.programs.iter().map(|folder| folder.join(word));
            let mut programs = programs
                .filter(|_| !word.contains('/') && ["not found", "command not found"].iter().any(is_missed));
            // An interpreter names a missing script without its ending.
            let scripts = ["", ".js", ".py"].map(|ending| format!("{word}{ending}"));
            programs.any(|path| path.is_file()) || scripts.iter().any(|script| self.lacks(script))
        };
        let words = complaint.split(|c: char| c.is_whitespace() || ":'\"`,".contains(c));
        words.filter(|word| !word.is_empty()).find(|word| is_withheld(word)).map(str::to_owned)
    }

    /// Whether a run complains of something that only confinement refuses, such as a log in `/tmp`.
    pub fn met_confinement(&self, run: &HookRun) -> bool {
        // These are the system's words. A guard's own refusal may well start with "Permission denied".
        let signs =
            [": Permission denied", "[Errno 13]", "EACCES", "Address family not supported", "/.cache/uv/"];
        let on_macos = cfg!(target_os = "macos").then_some(["Operation not permitted", "EPERM"]);
        let mut signs = signs.into_iter().chain(on_macos.into_iter().flatten());
        // With 126 a shell says that a script is not executable, which is so outside a cell too.
        self.staging.is_confined && run.exit != Some(126) && signs.any(|sign| run.stderr.contains(sign))
    }

    /// Whether the project has a file at this path, and a cell has none.
    pub fn hides_in_project(&self, path: &str) -> bool {
        self.has_real_paths()
            && self.folders.project.join(path).starts_with(self.folders.top())
            && self.lacks(path)
    }

    /// Whether this path in a cell has no file where the user's own has one.
    fn lacks(&self, path: &str) -> bool {
        if self.has_real_paths() {
            let real = resolve(&self.folders.project.join(path), |_, _| true);
            let is_written = self.staging.entries.contains_key(&slashed(&real))
                || self.files.iter().flat_map(|file| &file.documents).any(|document| document.path == real);
            return real.is_file() && !self.shows(&real) && !is_written;
        }
        let anchors = [("/workspace/", "{{workspace}}"), ("/home/", "{{home}}")];
        let anchored = anchors
            .iter()
            .find_map(|(folder, anchor)| Some(format!("{anchor}/{}", path.split_once(folder)?.1)));
        let relative = Path::new(path)
            .is_relative()
            .then(|| format!("{{{{workspace}}}}/{}", path.trim_start_matches("./")));
        anchored
            .or(relative)
            .is_some_and(|place| self.folders.real(&place).is_file() && !self.staging.occupies(&place))
    }
}
