//! Keeping a cell apart from the machine, and ending everything in it. Nothing here knows the agent.

mod advice;
mod boundary;
#[cfg(unix)]
mod confinement;
#[cfg(target_os = "linux")]
mod layer;
mod listeners;
#[cfg(target_os = "linux")]
mod mounts;
#[cfg(target_os = "linux")]
mod namespaces;
#[cfg(target_os = "linux")]
mod privileges;
mod processes;
mod surroundings;
pub mod transport;
#[cfg(target_os = "linux")]
mod view;

use std::path::{Path, PathBuf};

use permatrix_reports::words::Isolation;

pub use advice::help;
pub use boundary::Boundary;
pub use listeners::listen;
pub use processes::{is_alive, is_alone, is_running, kill_group, processor_time, start_ticks, sweep};
pub use surroundings::{environment, find_program, git_bash, set_apart, temp_folder, temp_folder_for_copies};

/// The kinds of isolation on this system under which nothing can act outside a cell, the strongest first.
pub const CONTAINING: &[Isolation] = if cfg!(target_os = "linux") {
    &[Isolation::Namespaces, Isolation::Confined]
} else if cfg!(target_os = "macos") {
    &[Isolation::Confined]
} else {
    &[]
};

/// The cell's own folder. Dropping it ends the cell's processes and removes its files.
pub struct Enclosure {
    root: PathBuf,
    _folder: Option<tempfile::TempDir>,
}

/// The folders that a confined cell treats apart.
pub struct OwnFolders<'a> {
    /// The one inside the cell that stands for the boundary's private folder.
    pub private: &'a Path,
    /// One outside the cell that it may write to. It is made for the cell, and removed with it.
    pub outside: Option<&'a Path>,
}

/// Whether a cell has a private folder in place of the machine's.
pub fn has_private_folder(isolation: Isolation) -> bool {
    cfg!(target_os = "linux") && isolation != Isolation::Process
}

impl Enclosure {
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Applies the limits of a confined cell, once its files are in place, and returns in a new process.
    /// This process must not have started a thread. Any other cell is left as it is.
    #[cfg_attr(windows, allow(unused_variables))]
    pub fn confine(&self, boundary: &Boundary, own: &OwnFolders, must_prove: bool) -> anyhow::Result<()> {
        match boundary.isolation {
            #[cfg(unix)]
            Isolation::Confined => confinement::enter(boundary, &self.root, own, must_prove),
            #[cfg(windows)]
            Isolation::Confined => anyhow::bail!("Windows has no confinement"),
            Isolation::Namespaces | Isolation::Process => Ok(()),
        }
    }
}

impl Drop for Enclosure {
    fn drop(&mut self) {
        sweep();
    }
}

/// Puts this process, which must not have started a thread, inside the boundary. A confined cell only gets its
/// folder here, and its limits from [`Enclosure::confine`].
pub fn enter(boundary: &Boundary) -> anyhow::Result<Enclosure> {
    // A cell must not reach the user's terminal through /dev/tty. Nor must Ctrl-C reach the cell: that is
    // for the engine, which then ends each cell in good order.
    #[cfg(unix)]
    rustix::process::setsid()?;
    match boundary.isolation {
        #[cfg(target_os = "linux")]
        Isolation::Namespaces => Ok(Enclosure { root: namespaces::enter(boundary)?, _folder: None }),
        #[cfg(not(target_os = "linux"))]
        Isolation::Namespaces => anyhow::bail!("only Linux has namespaces"),
        Isolation::Confined | Isolation::Process => {
            let is_exposed = boundary.isolation == Isolation::Process && boundary.mirror.is_some();
            anyhow::ensure!(!is_exposed, "the user's files need namespaces or confinement");
            let mut folder = tempfile::Builder::new();
            #[cfg(unix)]
            folder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
            let folder = folder.prefix("pmx").tempdir_in(&boundary.temp)?;
            let root = dunce::canonicalize(folder.path())?;
            processes::adopt_orphans(&root)?;
            Ok(Enclosure { root, _folder: Some(folder) })
        }
    }
}

/// The number of the user that this process runs as. Windows has none.
pub fn user_id() -> Option<u32> {
    #[cfg(unix)]
    return Some(rustix::process::geteuid().as_raw());
    #[cfg(windows)]
    None
}

/// Whether a file belongs to a user or a group that namespaces do not map.
#[cfg_attr(windows, allow(unused_variables))]
pub fn is_foreign(path: &Path) -> bool {
    #[cfg(unix)]
    return rustix::fs::lstat(path).is_ok_and(|file| {
        Some(file.st_uid) != user_id() || file.st_gid != rustix::process::getegid().as_raw()
    });
    #[cfg(windows)]
    false
}

pub fn is_root() -> bool {
    user_id() == Some(0)
}

/// The message with the advice that fits, where it says that a process may open no more files.
pub fn with_open_files_help(message: &str) -> Option<String> {
    let cause =
        message.split("\n  help: ").next().filter(|cause| cfg!(unix) && cause.contains("(os error 24)"))?;
    Some(format!("{cause}\n  help: {OPEN_FILES_HELP}"))
}

pub const OPEN_FILES_HELP: &str =
    "raise the limit on open files, as with `ulimit -n 1024`, or pass a lower -j";

/// Whether the limit is so low that a cell can fail by it without saying so.
pub fn allows_few_open_files() -> bool {
    #[cfg(unix)]
    return rustix::process::getrlimit(rustix::process::Resource::Nofile)
        .current
        .is_some_and(|limit| limit < 64);
    #[cfg(windows)]
    false
}

/// Whether this process was started with SIGHUP ignored, as by `nohup`.
#[cfg(unix)]
#[allow(unsafe_code)]
pub fn ignores_hangup() -> bool {
    // SAFETY: all zeroes are a valid `sigaction`, and with no new action the call only reads the current one.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
}
