//! Where a configuration is on this machine.

use std::path::{Path, PathBuf};

use permatrix_claude::{paths, platform};
use permatrix_scenario::input::BadInput;

use super::repository::Repository;

#[derive(Clone, Default)]
pub struct Folders {
    pub project: PathBuf,
    pub repository: Option<Repository>,
    pub home: PathBuf,
    /// The agent's folder in the home, or wherever a variable has moved it.
    pub user: PathBuf,
    pub managed: PathBuf,
    /// Where the user's shell looks for programs.
    pub programs: Vec<PathBuf>,
    /// What else the user lets cells see.
    pub shown: Vec<PathBuf>,
    /// The transcripts that the user has named, which no cell may see even where they lie in the project.
    pub transcripts: Vec<PathBuf>,
}

impl Folders {
    pub fn of(project: &Path, managed: Option<&Path>, shown: &[PathBuf]) -> Result<Self, BadInput> {
        let real = |path: &Path| {
            dunce::canonicalize(path).map_err(|error| BadInput::in_file(path, error, "check the path"))
        };
        let folder = |path: &Path| match real(path)? {
            real if real.is_dir() => Ok(real),
            _ => Err(BadInput::in_file(path, "this is not a folder", "name the folder, not a file in it")),
        };
        let home = dirs::home_dir().ok_or_else(|| BadInput::new("there is no home folder", "set HOME"))?;
        let home = real(&home).unwrap_or(home);
        let path = std::env::var_os("PATH").unwrap_or_default();
        let mut folders = Self {
            project: folder(project)?,
            user: paths::moved_home()
                .map_or_else(|| home.join(".claude"), |moved| real(&moved).unwrap_or(moved)),
            managed: managed.map_or_else(|| Ok(platform::MANAGED_FOLDER.into()), folder)?,
            programs: std::env::split_paths(&path).filter(|dir| dir.is_absolute() && dir.is_dir()).collect(),
            home,
            ..Self::default()
        };
        folders.repository =
            Repository::around(&folders.project).filter(|repository| !folders.is_too_wide(&repository.root));
        for path in shown {
            if folders.is_too_wide(&real(path)?) || real(&folders.user).ok() == Some(real(path)?) {
                let cause = "this folder holds credentials or other people's files";
                return Err(BadInput::in_file(path, cause, "name only what a hook needs in it"));
            }
            folders.shown.extend(std::path::absolute(path));
        }
        Ok(folders)
    }

    /// The top of all that the project's authors control.
    pub fn top(&self) -> &Path {
        self.repository.as_ref().map_or(&self.project, |repository| &repository.root)
    }

    /// Whether a folder holds the home, or everybody's temporary files.
    pub fn is_too_wide(&self, folder: &Path) -> bool {
        [&self.home, &std::env::temp_dir(), Path::new("/tmp")].iter().any(|wide| wide.starts_with(folder))
    }

    /// One of permatrix's own files, where the project has it. `flag` names such a file elsewhere.
    pub fn own_file(&self, name: &str, flag: &str) -> Result<Option<PathBuf>, BadInput> {
        let path = self.project.join(name);
        // A mistake in the file would be quoted.
        if dunce::canonicalize(&path).is_ok_and(|real| !real.starts_with(self.top())) {
            return Err(BadInput::in_file(
                &path,
                "this link leads out of the project",
                format!("name it with {flag}"),
            ));
        } else if path.is_symlink() && !path.exists() {
            return Err(BadInput::in_file(
                &path,
                "this link leads to no file",
                "mend the link, or remove it",
            ));
        }
        Ok(path.exists().then_some(path))
    }

    /// The path as the user knows it.
    pub fn name(&self, path: &Path) -> String {
        let in_project = pathdiff::diff_paths(path, &self.project).filter(|_| path.starts_with(self.top()));
        match (in_project, path.strip_prefix(&self.home)) {
            (Some(inside), _) if !path.starts_with(&self.user) => inside.display().to_string(),
            (_, Ok(inside)) => format!("~/{}", inside.display()),
            _ => path.display().to_string(),
        }
    }

    /// The place in a cell for one of the machine's paths.
    pub fn place(&self, path: &str) -> String {
        let inside = |(anchor, real): (&str, &PathBuf)| {
            Some(format!("{anchor}/{}", Path::new(path).strip_prefix(real).ok()?.display()))
        };
        [("{{workspace}}", &self.project), ("{{home}}", &self.home)]
            .into_iter()
            .find_map(inside)
            .unwrap_or_else(|| path.into())
    }

    /// The machine's path for a place in a cell.
    pub fn real(&self, place: &str) -> PathBuf {
        let anchors =
            [("{{workspace}}", &self.project), ("{{home}}", &self.home), ("{{managed}}", &self.managed)];
        let anchored = |(anchor, real): (&str, &PathBuf)| {
            Some(real.join(place.strip_prefix(anchor)?.trim_start_matches('/')))
        };
        anchors.into_iter().find_map(anchored).unwrap_or_else(|| place.into())
    }
}

#[cfg(test)]
impl Folders {
    /// A project, a home and a managed folder below `root`, which need not exist.
    pub fn below(root: &Path) -> Self {
        let [project, home, user, managed] =
            ["project", "home", "home/.claude", "managed"].map(|name| root.join(name));
        Self { project, home, user, managed, ..Self::default() }
    }
}
