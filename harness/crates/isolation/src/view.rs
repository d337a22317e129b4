//! Shows files of the machine in a cell, without a way to change them or to reach the machine's sockets and pipes.
//!
//! A read-only mount does not stop `connect`. An overlay does, since it gives each file an identity of its own.

use std::{
    collections::BTreeSet,
    fs, io,
    os::unix::fs::{FileTypeExt, symlink},
    path::{Path, PathBuf},
};

use anyhow::Context;
use permatrix_scenario::experiment::mirror::Mirror;
use rustix::mount::{mount_bind, mount_bind_recursive};

use crate::layer;

pub struct View {
    /// Where the machine's root stands while the cell's is built.
    machine: PathBuf,
    /// The machine's mount points, below that.
    mount_points: Vec<PathBuf>,
    /// With one, folders get a private layer to write to.
    mirror: Option<Mirror>,
}

impl View {
    /// Must be called while the machine's root is still the root.
    pub fn of_machine(machine: &Path, mirror: Option<Mirror>) -> io::Result<Self> {
        let table = fs::read("/proc/self/mounts")?;
        let table = String::from_utf8_lossy(&table);
        let points = table.lines().filter_map(|line| line.split(' ').nth(1)?.strip_prefix('/'));
        let mount_points = points.map(|point| machine.join(point.replace("\\040", " "))).collect();
        Ok(Self { machine: machine.to_owned(), mount_points, mirror })
    }

    /// Shows a file or a folder.
    pub fn show(&self, source: &Path, target: &Path) -> anyhow::Result<()> {
        if self.is_left_out(target) {
            Ok(())
        } else if source.is_file() {
            bind_read_only(source, target)
        } else if !source.is_dir() {
            Ok(())
        } else if self.mount_points.iter().any(|point| point != source && point.starts_with(source)) {
            self.show_entries(source, target)
        } else if let Some(mirror) = &self.mirror {
            let (left_out, foreign) = (inside(&mirror.left_out, target), inside(&mirror.foreign, target));
            layer::writable(source, target, &left_out, &foreign).or_else(|_| match left_out.is_empty() {
                true => self.bind_without_sockets(source, target),
                false => self.show_entries(source, target),
            })
        } else {
            layer::read_only(source, target).or_else(|_| self.bind_without_sockets(source, target))
        }
    }

    fn is_left_out(&self, target: &Path) -> bool {
        self.mirror.as_ref().is_some_and(|mirror| mirror.left_out.contains(target))
    }

    /// The kernel refuses an overlay of a folder with a mount inside, as `/etc` is in a container.
    fn show_entries(&self, source: &Path, target: &Path) -> anyhow::Result<()> {
        fs::create_dir_all(target)?;
        for entry in fs::read_dir(source).into_iter().flatten().flatten() {
            let target = target.join(entry.file_name());
            match fs::read_link(entry.path()) {
                _ if self.is_left_out(&target) => {}
                Ok(link) => symlink(link, target)?,
                Err(_) => self.show(&entry.path(), &target)?,
            }
        }
        if self.mirror.is_some() { Ok(()) } else { bind_read_only(target, target) }
    }

    /// For a file system that cannot be a layer. Only the sockets that are there now can be covered.
    fn bind_without_sockets(&self, source: &Path, target: &Path) -> anyhow::Result<()> {
        bind_read_only(source, target)?;
        let is_channel = |kind: fs::FileType| kind.is_socket() || kind.is_fifo();
        let entries = walkdir::WalkDir::new(target).into_iter().flatten();
        for entry in entries.filter(|entry| is_channel(entry.file_type())) {
            mount_bind(self.machine.join("dev/null"), entry.path())?;
        }
        Ok(())
    }
}

fn inside<'a>(paths: &'a BTreeSet<PathBuf>, folder: &Path) -> Vec<&'a Path> {
    paths.range(folder.to_owned()..).map_while(|path| path.strip_prefix(folder).ok()).collect()
}

pub fn bind(source: &Path, target: &Path) -> io::Result<()> {
    if source.is_dir() {
        fs::create_dir_all(target)?;
    } else if !target.exists() {
        target.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::File::create(target)?;
    }
    Ok(mount_bind_recursive(source, target)?)
}

pub fn bind_read_only(source: &Path, target: &Path) -> anyhow::Result<()> {
    bind(source, target).and_then(|()| seal(target)).with_context(|| target.display().to_string())
}

/// Makes a mount and all below it read-only, with no devices and no setuid programs.
#[allow(unsafe_code)]
fn seal(path: &Path) -> io::Result<()> {
    let path = std::ffi::CString::new(path.as_os_str().as_encoded_bytes())?;
    let attr_set = libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NODEV | libc::MOUNT_ATTR_NOSUID;
    let attributes = libc::mount_attr { attr_set, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let size = size_of_val(&attributes);
    // SAFETY: the call reads the path and `size` bytes of attributes, and both outlive it.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path.as_ptr(),
            libc::AT_RECURSIVE,
            &attributes,
            size,
        )
    };
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
