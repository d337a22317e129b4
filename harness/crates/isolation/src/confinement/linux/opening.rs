//! The paths that the supervisor looks up for a cell: its own terminals, its private folder, and the folders that it
//! may only list, since Landlock would extend that right to all below them.
//!
//! Any other path is left to the kernel, where Landlock decides.

use std::{
    fs, io,
    os::fd::{AsRawFd, OwnedFd},
    path::Path,
};

use libc::c_int;
use rustix::{
    fs::{Mode, OFlags, open},
    io::Errno,
};

use super::caller::{Answer, Caller, DONE, OwnFile, field, following, path_of};
use crate::{confinement::limits::Limits, namespaces::checked};

/// What a call wants of its path. A result goes where the argument at the given position points.
enum Wish {
    Open { flags: c_int },
    Stat { flags: c_int, result: usize },
    Statx,
    Access,
    ReadLink,
}

pub fn look_up(caller: &Caller, limits: &Limits) -> io::Result<Answer> {
    let (argument, wish) = match caller.call() {
        libc::SYS_openat => (1, Wish::Open { flags: caller.number(2) }),
        libc::SYS_newfstatat => (1, Wish::Stat { flags: caller.number(3), result: 2 }),
        libc::SYS_statx => (1, Wish::Statx),
        libc::SYS_faccessat | libc::SYS_faccessat2 => (1, Wish::Access),
        libc::SYS_readlinkat => (1, Wish::ReadLink),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_open => (0, Wish::Open { flags: caller.number(1) }),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_stat => (0, Wish::Stat { flags: 0, result: 1 }),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_lstat => (0, Wish::Stat { flags: libc::AT_SYMLINK_NOFOLLOW, result: 1 }),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_access => (0, Wish::Access),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_readlink => (0, Wish::ReadLink),
        _ => return Err(Errno::NOSYS.into()),
    };
    let Ok(path) = caller.path(argument) else { return Ok(Answer::Proceed) };
    let redirected =
        limits.redirect.as_ref().and_then(|(from, to)| Some(to.join(path.strip_prefix(from).ok()?)));
    match (wish, redirected) {
        (Wish::Open { flags }, None) if flags & libc::O_NOCTTY != 0 && has_made_terminal(caller, &path) => {
            let terminal = open(&path, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?;
            Ok(Answer::Value(caller.give(&terminal, None, flags)?.into()))
        }
        (Wish::Open { flags }, None) if flags & (libc::O_DIRECTORY | libc::O_PATH) == libc::O_DIRECTORY => {
            let start = if argument == 0 { libc::AT_FDCWD } else { caller.number(0) };
            match listable(&caller.spell(start, &path), flags, limits) {
                Some(folder) => Ok(Answer::Value(caller.give(&folder, None, flags)?.into())),
                None => Ok(Answer::Proceed),
            }
        }
        (wish, Some(path)) => in_private_folder(caller, wish, &path, limits),
        (_, None) => Ok(Answer::Proceed),
    }
}

fn listable(path: &Path, flags: c_int, limits: &Limits) -> Option<OwnedFd> {
    let following = OFlags::from_bits_retain(flags.cast_unsigned()) & OFlags::NOFOLLOW;
    let folder = open(path, following | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()).ok()?;
    limits.listable.contains(&fs::read_link(path_of(&folder)).ok()?).then_some(folder)
}

/// Whether the caller holds the other end. The user's own terminals are in the same folder.
fn has_made_terminal(caller: &Caller, path: &Path) -> bool {
    let Some(index) = path.to_str().and_then(|path| path.strip_prefix("/dev/pts/")) else { return false };
    let mut descriptors = fs::read_dir(caller.entry("fdinfo")).into_iter().flatten().flatten();
    descriptors.any(|details| field(&details.path(), "tty-index").is_some_and(|own| own == index))
}

fn in_private_folder(caller: &Caller, wish: Wish, path: &Path, limits: &Limits) -> io::Result<Answer> {
    let find = |flags| OwnFile::at(path, flags, limits);
    let (mut status, itself) = ([0_u64; 32], libc::AT_EMPTY_PATH);
    let (result, length) = match wish {
        Wish::Open { flags } => {
            let file = find(
                OFlags::from_bits_retain(flags.cast_unsigned()) & (OFlags::DIRECTORY | OFlags::NOFOLLOW),
            )?;
            // A pipe must not hold up the supervisor.
            let opened =
                open(file.path(), OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?;
            return Ok(Answer::Value(caller.give(&opened, None, flags)?.into()));
        }
        Wish::Access => return find(OFlags::empty()).map(|_| DONE),
        // To the caller, no file here is a link.
        Wish::ReadLink => return find(OFlags::NOFOLLOW).and(Err(Errno::INVAL.into())),
        Wish::Stat { flags, result } => {
            let file = find(following(flags))?;
            // SAFETY: the call writes one `stat`, for which `status` has room.
            checked(unsafe {
                libc::syscall(libc::SYS_newfstatat, file.0.as_raw_fd(), c"".as_ptr(), &raw mut status, itself)
            })?;
            (result, size_of::<libc::stat>())
        }
        Wish::Statx => {
            let (file, mask) = (find(following(caller.number(2)))?, caller.number(3));
            // SAFETY: the call writes one `statx`, which is as large as `status`.
            checked(unsafe {
                libc::syscall(
                    libc::SYS_statx,
                    file.0.as_raw_fd(),
                    c"".as_ptr(),
                    itself,
                    mask,
                    &raw mut status,
                )
            })?;
            (4, size_of_val(&status))
        }
    };
    caller.write(result, &status.map(u64::to_ne_bytes).as_flattened()[..length])?;
    Ok(DONE)
}
