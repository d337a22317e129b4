//! Linux: Landlock limits the files, and seccomp all that Landlock does not cover on this kernel.
#![allow(unsafe_code)]

mod attributes;
mod caller;
mod files;
mod filter;
mod opening;
mod sockets;
mod supervisor;

use std::{
    io::{self, IoSlice, IoSliceMut},
    mem::MaybeUninit,
    os::{
        fd::{AsFd, OwnedFd},
        unix::net::UnixStream,
    },
};

use anyhow::{Context, ensure};
use rustix::{
    cmsg_space,
    fs::{FileType, Mode, fchmod, fstat},
    net::{
        RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
        SendFlags, recvmsg, sendmsg,
    },
    process::{Signal, set_parent_process_death_signal},
};

use super::limits::Limits;
use crate::{Boundary, namespaces::checked, privileges};

/// The first Landlock ABI under which a file can move to another folder, and those that limit more.
const MOVES: u32 = 2;
const TRUNCATION: u32 = 3;
const SIGNALS: u32 = 6;

fn landlock_abi(boundary: &Boundary) -> anyhow::Result<u32> {
    const ASK_FOR_VERSION: u32 = 1;
    // SAFETY: with this flag the call reads no memory.
    let abi = checked(unsafe {
        libc::syscall(libc::SYS_landlock_create_ruleset, 0_usize, 0_usize, ASK_FOR_VERSION)
    });
    let abi = abi.context("the kernel offers no Landlock, so a cell's files cannot be limited")? as u32;
    let abi = abi.min(boundary.landlock_abi.unwrap_or(abi));
    ensure!(abi >= MOVES, "Landlock before Linux 5.19 lets no file move between a cell's own folders");
    Ok(abi)
}

/// For both processes. The parent acts for the child, and must have no more rights than it.
pub fn prepare(boundary: &Boundary) -> anyhow::Result<()> {
    landlock_abi(boundary)?;
    // The agent has the worker's user id, and could open the pipe that carries the evidence through /proc.
    for pipe in [io::stdin().as_fd(), io::stdout().as_fd()] {
        if FileType::from_raw_mode(fstat(pipe)?.st_mode) == FileType::Fifo {
            fchmod(pipe, Mode::empty())?;
        }
    }
    privileges::drop_all()
}

pub fn restrict(boundary: &Boundary, limits: &Limits, to_parent: UnixStream) -> anyhow::Result<()> {
    // The engine can end only the parent.
    set_parent_process_death_signal(Some(Signal::KILL))?;
    let abi = landlock_abi(boundary)?;
    files::restrict(limits, abi).context("Landlock refuses the limits on files")?;
    let listener = filter::install(abi, limits.redirect.is_some())
        .context("seccomp cannot hand calls to a supervisor here, so a cell's sockets cannot be limited")?;
    let (mut space, sent) = ([MaybeUninit::uninit(); cmsg_space!(ScmRights(1))], [listener.as_fd()]);
    let mut rights = SendAncillaryBuffer::new(&mut space);
    rights.push(SendAncillaryMessage::ScmRights(&sent));
    sendmsg(to_parent, &[IoSlice::new(b"-")], &mut rights, SendFlags::empty())?;
    Ok(())
}

/// Answers the child's calls on a thread of its own. With no supervisor, those calls fail.
pub fn supervise(limits: Limits, to_child: UnixStream) {
    if let Some(listener) = receive(&to_child) {
        std::thread::spawn(move || supervisor::serve(&listener, &limits));
    }
}

fn receive(to_child: &UnixStream) -> Option<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); cmsg_space!(ScmRights(1))];
    let mut rights = RecvAncillaryBuffer::new(&mut space);
    recvmsg(to_child, &mut [IoSliceMut::new(&mut [0])], &mut rights, RecvFlags::CMSG_CLOEXEC).ok()?;
    match rights.drain().next()? {
        RecvAncillaryMessage::ScmRights(mut received) => received.next(),
        _ => None,
    }
}
