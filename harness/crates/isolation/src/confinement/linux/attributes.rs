//! Changes the mode and the times of a file for a cell, if the file is its own.

use std::{fs, io, os::unix::fs::PermissionsExt, path::PathBuf};

use rustix::{
    fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_NOW, utimensat},
    io::Errno,
};

use super::{
    caller::{Answer, Caller, DONE, OwnFile, following},
    filter::FCHMODAT2,
};
use crate::confinement::limits::Limits;

pub fn set_mode(caller: &Caller, limits: &Limits) -> io::Result<Answer> {
    let (folder, path, mode, flags) = match caller.call() {
        libc::SYS_fchmod => (caller.number(0), PathBuf::new(), caller.number(1), 0),
        libc::SYS_fchmodat => (caller.number(0), caller.path(1)?, caller.number(2), 0),
        FCHMODAT2 => (caller.number(0), caller.path(1)?, caller.number(2), caller.number(3)),
        _ => (libc::AT_FDCWD, caller.path(0)?, caller.number(1), 0),
    };
    let (path, mode) = (caller.spell(folder, &path), mode.cast_unsigned() & 0o7777);
    match OwnFile::at(&path, following(flags), limits) {
        Ok(file) => fs::set_permissions(file.path(), fs::Permissions::from_mode(mode))?,
        // Programs make sure of a mode in this way.
        Err(_) if fs::metadata(&path)?.permissions().mode() & 0o7777 == mode => {}
        Err(error) => return Err(error),
    }
    Ok(DONE)
}

pub fn set_times(caller: &Caller, limits: &Limits) -> io::Result<Answer> {
    let path = if caller.is_null(1) { PathBuf::new() } else { caller.path(1)? };
    let file = OwnFile::at(&caller.spell(caller.number(0), &path), following(caller.number(3)), limits)?;
    let numbers = match caller.is_null(2) {
        true => [0, UTIME_NOW, 0, UTIME_NOW],
        false => {
            let bytes = caller.read(2, 32)?;
            let words: [[u8; 8]; 4] = bytes.as_chunks().0.try_into().map_err(|_| Errno::FAULT)?;
            words.map(i64::from_ne_bytes)
        }
    };
    let time = |at: usize| Timespec { tv_sec: numbers[at], tv_nsec: numbers[at + 1] };
    let times = Timestamps { last_access: time(0), last_modification: time(2) };
    utimensat(CWD, file.path(), &times, AtFlags::empty())?;
    Ok(DONE)
}
