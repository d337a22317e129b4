//! Private user, network, process and mount namespaces.
#![allow(unsafe_code)]

use std::{fs, io, os::fd::AsRawFd, path::PathBuf};

use anyhow::Context;
use rustix::{
    net::{AddressFamily, SocketType, socket},
    process::{
        DumpableBehavior, Pid, Signal, WaitOptions, getegid, geteuid, set_dumpable_behavior,
        set_parent_process_death_signal, waitpid,
    },
    thread::{self, UnshareFlags},
};

use crate::{boundary::Boundary, mounts, privileges};

/// Returns in a new process, the first of its namespace, so that all others there die with it.
pub fn enter(boundary: &Boundary) -> anyhow::Result<PathBuf> {
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    let id = if boundary.as_root { 0 } else { 1000 };
    let flags = UnshareFlags::NEWUSER
        | UnshareFlags::NEWNET
        | UnshareFlags::NEWPID
        | UnshareFlags::NEWNS
        | UnshareFlags::NEWIPC;
    // SAFETY: the flags leave the table of file descriptors alone.
    unsafe { thread::unshare_unsafe(flags) }.context("user namespaces are not allowed")?;
    fs::write("/proc/self/setgroups", "deny")
        .and_then(|()| fs::write("/proc/self/uid_map", format!("{id} {user} 1")))
        .and_then(|()| fs::write("/proc/self/gid_map", format!("{id} {group} 1")))
        .context("cannot map the user")?;
    // SAFETY: the process has one thread, so the child inherits no lock that another thread holds.
    if let Some(child) = Pid::from_raw(checked(unsafe { libc::fork() })?) {
        let status = waitpid(Some(child), WaitOptions::empty())?;
        std::process::exit(status.and_then(|(_, status)| status.exit_status()).unwrap_or(1));
    }
    // The engine can end only the parent.
    set_parent_process_death_signal(Some(Signal::KILL))?;
    raise_loopback().context("cannot bring up loopback")?;
    let root = mounts::build(boundary, id).context("cannot set up the cell's mounts")?;
    privileges::drop_all()?;
    // The agent has the worker's user id, and must not reach the pipe that carries the evidence.
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    Ok(root)
}

fn raise_loopback() -> io::Result<()> {
    let socket = socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: `ifreq` is plain data, for which all zeroes are valid.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
    request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
    // SAFETY: this request reads one `ifreq`, which outlives the call.
    checked(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) }).map(drop)
}

pub fn checked<T: Default + PartialOrd>(result: T) -> io::Result<T> {
    if result < T::default() { Err(io::Error::last_os_error()) } else { Ok(result) }
}
