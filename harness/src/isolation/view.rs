//! Shows files of the machine in a cell, read-only and without a way to the machine's sockets and pipes.
//!
//! A read-only mount does not stop `connect`. An overlay does, since it gives each file an identity of its own.

use std::{
    fs, io,
    os::unix::fs::{FileTypeExt, symlink},
    path::{Path, PathBuf},
};

use anyhow::Context;
use rustix::mount::{MountFlags, mount, mount_bind, mount_bind_recursive};

/// An overlay with no layer to write to needs two to read from. This one stays empty.
const EMPTY_LAYER: &str = "/.empty";

pub struct View {
    /// Where the machine's root stands while the cell's is built.
    machine: PathBuf,
    /// The machine's mount points, below that.
    mount_points: Vec<PathBuf>,
}

impl View {
    /// Must be called while the machine's root is still the root.
    pub fn of_machine(machine: &Path) -> io::Result<Self> {
        let table = fs::read("/proc/self/mounts")?;
        let table = String::from_utf8_lossy(&table);
        let points = table.lines().filter_map(|line| line.split(' ').nth(1)?.strip_prefix('/'));
        let mount_points = points.map(|point| machine.join(point.replace("\\040", " "))).collect();
        Ok(Self { machine: machine.to_owned(), mount_points })
    }

    /// Shows a file or a folder.
    pub fn show(&self, source: &Path, target: &Path) -> anyhow::Result<()> {
        if source.is_file() {
            bind_read_only(source, target)
        } else if !source.is_dir() {
            Ok(())
        } else if self.mount_points.iter().any(|point| point != source && point.starts_with(source)) {
            self.show_entries(source, target)
        } else {
            overlay(source, target).or_else(|_| self.bind_without_sockets(source, target))
        }
    }

    /// The kernel refuses an overlay of a folder with a mount inside, as `/etc` is in a container.
    fn show_entries(&self, source: &Path, target: &Path) -> anyhow::Result<()> {
        fs::create_dir_all(target)?;
        for entry in fs::read_dir(source).into_iter().flatten().flatten() {
            let target = target.join(entry.file_name());
            match fs::read_link(entry.path()) {
                Ok(link) => symlink(link, target)?,
                Err(_) => self.show(&entry.path(), &target)?,
            }
        }
        bind_read_only(target, target)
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

fn overlay(source: &Path, target: &Path) -> io::Result<()> {
    [target, Path::new(EMPTY_LAYER)].into_iter().try_for_each(fs::create_dir_all)?;
    // A path with a comma or a colon could not stand in the options.
    std::env::set_current_dir(source)?;
    let options = std::ffi::CString::new(format!("lowerdir=.:{EMPTY_LAYER}"))?;
    let flags = MountFlags::RDONLY | MountFlags::NOSUID | MountFlags::NODEV;
    let mounted = mount("overlay", target, "overlay", flags, &*options);
    std::env::set_current_dir("/")?;
    Ok(mounted?)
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
