//! Keeps a cell from the machine where there are no namespaces.
//!
//! The worker forks. The child takes on the limits and goes on as the worker. The parent stays outside them: on
//! Linux it answers the system calls that need a decision, and everywhere it clears up after the child.

mod limits;
#[cfg(target_os = "linux")]
mod linux;
mod proof;
#[cfg(any(target_os = "macos", test))]
mod seatbelt;

use std::{
    fs::{self, DirBuilder, Permissions},
    io,
    os::unix::{
        fs::{DirBuilderExt, MetadataExt, PermissionsExt},
        net::UnixStream,
    },
    path::{Path, PathBuf},
};

use rustix::process::{Pid, WaitOptions, setsid, waitpid};

#[cfg(target_os = "linux")]
use self::linux as system;
#[cfg(target_os = "macos")]
use self::seatbelt::system;
use self::{limits::Limits, proof::Decoys};
use crate::{Boundary, OwnFolders, listeners, processes};

/// The model, the probes, the stub servers and the proxy.
const SERVERS: usize = 4;

#[allow(unsafe_code)]
pub fn enter(boundary: &Boundary, root: &Path, own: &OwnFolders, must_prove: bool) -> anyhow::Result<()> {
    let mut limits = Limits::of(boundary, root, own.private, listeners::reserve(SERVERS)?);
    // Without the folder, only a program that needs it fails.
    if let Some(outside) = own.outside.and_then(|folder| make_outside(folder).ok()) {
        limits.listable.extend(outside.parent().map(Path::to_owned));
        limits.writable.push(outside);
    }
    system::prepare(boundary)?;
    let decoys = must_prove.then(|| Decoys::set_out(&boundary.temp, &mut limits)).transpose()?;
    let (to_parent, to_child) = UnixStream::pair()?;
    // SAFETY: the process has one thread, so the child inherits no lock that another thread holds.
    let forked = unsafe { libc::fork() };
    if forked < 0 {
        return Err(io::Error::last_os_error().into());
    }
    let Some(child) = Pid::from_raw(forked) else {
        drop(to_child);
        // No process outside the limits shares a process group with one inside.
        setsid()?;
        processes::adopt_orphans(root)?;
        let attempts = decoys.map(Decoys::into_attempts);
        system::restrict(boundary, &limits, to_parent)?;
        return attempts.map_or(Ok(()), |attempts| attempts.must_all_fail(&limits));
    };
    drop(to_parent);
    let folders = limits.writable.clone();
    system::supervise(limits, to_child);
    let status = waitpid(Some(child), WaitOptions::empty());
    processes::sweep();
    folders.iter().for_each(|folder| remove(folder));
    drop(decoys);
    std::process::exit(status.ok().flatten().and_then(|(_, status)| status.exit_status()).unwrap_or(1))
}

/// The folder must be new, inside one of the user's own. Returns its path with no link in it.
fn make_outside(folder: &Path) -> io::Result<PathBuf> {
    let parent = folder.parent().ok_or(io::ErrorKind::InvalidInput)?;
    DirBuilder::new().mode(0o700).recursive(true).create(parent)?;
    let found = parent.symlink_metadata()?;
    if !found.is_dir() || Some(found.uid()) != crate::user_id() {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    DirBuilder::new().mode(0o700).create(folder)?;
    fs::canonicalize(folder)
}

/// Also where the cell has made a folder read-only.
fn remove(folder: &Path) {
    if fs::remove_dir_all(folder).is_err()
        && fs::set_permissions(folder, Permissions::from_mode(0o700)).is_ok()
    {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let inner = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        inner.for_each(|entry| remove(&entry.path()));
        let _ = fs::remove_dir_all(folder);
    }
}
