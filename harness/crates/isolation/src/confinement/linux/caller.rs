//! A thread that waits in a system call for the supervisor's answer: its memory, its paths and its descriptors.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::{ffi::OsStrExt, fs::FileExt},
    },
    path::{Path, PathBuf},
};

use libc::{c_int, c_long};
use rustix::{
    fs::{Mode, OFlags, open},
    io::Errno,
};

use crate::{confinement::limits::Limits, namespaces::checked};

pub enum Answer {
    Value(i64),
    /// The kernel carries the call out. The caller can have changed its memory by then, so this answer is only
    /// for a call that is safe whatever that holds.
    Proceed,
}

pub const DONE: Answer = Answer::Value(0);

pub struct Caller<'a> {
    listener: &'a OwnedFd,
    notification: libc::seccomp_notif,
}

impl<'a> Caller<'a> {
    pub fn wait(listener: &'a OwnedFd) -> io::Result<Self> {
        // SAFETY: it is plain data, and the kernel wants all zeroes.
        let mut notification: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        request(listener, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notification)?;
        Ok(Self { listener, notification })
    }

    pub fn answer(self, answer: io::Result<Answer>) {
        let (val, error, flags) = match answer {
            Ok(Answer::Value(value)) => (value, 0, 0),
            Ok(Answer::Proceed) => (0, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Err(error) => (0, -error.raw_os_error().unwrap_or(libc::EINVAL), 0),
        };
        let mut response = libc::seccomp_notif_resp { id: self.notification.id, val, error, flags };
        // The caller may have been killed meanwhile.
        let _ = request(self.listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response);
    }

    pub fn call(&self) -> c_long {
        self.notification.data.nr.into()
    }

    pub fn number(&self, argument: usize) -> c_int {
        self.notification.data.args[argument] as c_int
    }

    pub fn is_null(&self, argument: usize) -> bool {
        self.notification.data.args[argument] == 0
    }

    /// An entry of the caller's folder in `/proc`.
    pub fn entry(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.notification.pid).into()
    }

    /// At most this many of the bytes that an argument points to.
    pub fn read(&self, argument: usize, length: usize) -> io::Result<Vec<u8>> {
        let (mut bytes, address) = (vec![0_u8; length], self.notification.data.args[argument]);
        let local = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: length };
        let remote = libc::iovec { iov_base: address as *mut _, iov_len: length };
        // SAFETY: the call writes at most `length` bytes to `bytes`, which outlives it.
        let read =
            unsafe { libc::process_vm_readv(self.notification.pid.cast_signed(), &local, 1, &remote, 1, 0) };
        // The file is slower, and older containers allow only that.
        let read =
            usize::try_from(read).or_else(|_| File::open(self.entry("mem"))?.read_at(&mut bytes, address))?;
        bytes.truncate(read);
        Ok(bytes)
    }

    pub fn write(&self, argument: usize, bytes: &[u8]) -> io::Result<()> {
        let memory = File::options().write(true).open(self.entry("mem"))?;
        // While the caller still waits, its id has not gone to another process.
        request(self.listener, libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut { self.notification.id })?;
        memory.write_all_at(bytes, self.notification.data.args[argument])
    }

    pub fn path(&self, argument: usize) -> io::Result<PathBuf> {
        Ok(path_in(&self.read(argument, libc::PATH_MAX as usize)?).to_owned())
    }

    /// A path by which the supervisor reaches what the caller means. An empty one means `folder` itself.
    pub fn spell(&self, folder: c_int, path: &Path) -> PathBuf {
        let start = self.entry(&if folder == libc::AT_FDCWD { "cwd".into() } else { format!("fd/{folder}") });
        match path.strip_prefix("/proc/self") {
            Ok(inside) => self.entry("").join(inside),
            Err(_) if path.as_os_str().is_empty() => start,
            Err(_) => start.join(path),
        }
    }

    /// Gives the caller a descriptor, in place of the one with this number or as a new one. Returns its number.
    pub fn give(&self, file: &impl AsRawFd, in_place_of: Option<c_int>, flags: c_int) -> io::Result<c_int> {
        let mut addition = libc::seccomp_notif_addfd {
            id: self.notification.id,
            flags: in_place_of.map_or(0, |_| libc::SECCOMP_ADDFD_FLAG_SETFD as u32),
            srcfd: file.as_raw_fd().cast_unsigned(),
            newfd: in_place_of.unwrap_or(0).cast_unsigned(),
            newfd_flags: (flags & libc::O_CLOEXEC).cast_unsigned(),
        };
        request(self.listener, libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut addition)
    }
}

/// Each of these requests has one structure for its argument, which the callers above pair with it.
fn request<T>(listener: &OwnedFd, request: libc::Ioctl, argument: &mut T) -> io::Result<c_int> {
    // SAFETY: the request reads or writes one `T`, which outlives the call.
    checked(unsafe { libc::ioctl(listener.as_raw_fd(), request, std::ptr::from_mut(argument)) })
}

/// The bytes up to the first zero.
pub fn path_in(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes.split(|&byte| byte == 0).next().unwrap_or_default()))
}

/// A field of a file in `/proc/PID/fdinfo`.
pub fn field(details: &Path, name: &str) -> Option<String> {
    let text = fs::read_to_string(details).ok()?;
    text.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim().to_owned()))
}

/// A file in the cell's own folders. It is held open, so that no link can be put in its place after the check.
pub struct OwnFile(pub OwnedFd);

impl OwnFile {
    pub fn at(path: &Path, flags: OFlags, limits: &Limits) -> io::Result<Self> {
        let file = Self(open(path, flags | OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?);
        let real = fs::read_link(file.path())?;
        match limits.writable.iter().any(|folder| real.starts_with(folder)) {
            true => Ok(file),
            false => Err(Errno::ACCESS.into()),
        }
    }

    pub fn path(&self) -> PathBuf {
        path_of(&self.0)
    }
}

/// A path that leads to this very file.
pub fn path_of(file: &OwnedFd) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// How to open a path, given the `AT_` flags of a call on it.
pub fn following(flags: c_int) -> OFlags {
    if flags & libc::AT_SYMLINK_NOFOLLOW == 0 { OFlags::empty() } else { OFlags::NOFOLLOW }
}
