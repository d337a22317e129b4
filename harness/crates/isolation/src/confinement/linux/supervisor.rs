//! Answers the system calls that the filter hands over.
//!
//! A caller can change its memory after the supervisor has read it. So where a path or an address decides, the
//! supervisor carries the call out itself, on its own copy.

use std::{
    io,
    os::fd::{AsRawFd, OwnedFd},
};

use rustix::io::Errno;

use super::{
    attributes,
    caller::{Answer, Caller},
    filter::{FCHMODAT2, ON_A_PROCESS, SIGNALLING},
    opening,
    sockets::Sockets,
};
use crate::{confinement::limits::Limits, processes};

/// SECCOMP_IOCTL_NOTIF_SET_FLAGS. From Linux 6.6 its one flag makes caller and supervisor take turns on one processor.
const SET_FLAGS: libc::Ioctl = 0x4008_2104;

pub fn serve(listener: &OwnedFd, limits: &Limits) {
    // SAFETY: the request takes its argument by value.
    unsafe { libc::ioctl(listener.as_raw_fd(), SET_FLAGS, 1_u64) };
    let mut sockets = Sockets::new(limits);
    loop {
        match Caller::wait(listener) {
            Ok(caller) => {
                let answer = decide(&caller, limits, &mut sockets);
                caller.answer(answer);
            }
            // A signal has taken the caller out of its call, or the cell has ended and this process is about to.
            Err(error) if matches!(error.raw_os_error(), Some(libc::EINTR | libc::ENOENT)) => {
                std::thread::yield_now()
            }
            Err(_) => return,
        }
    }
}

fn decide(caller: &Caller, limits: &Limits, sockets: &mut Sockets) -> io::Result<Answer> {
    match caller.call() {
        libc::SYS_connect => sockets.connect(caller),
        libc::SYS_bind => sockets.bind(caller),
        libc::SYS_socketpair => Sockets::pair(caller),
        libc::SYS_fchmod | libc::SYS_fchmodat | FCHMODAT2 => attributes::set_mode(caller, limits),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chmod => attributes::set_mode(caller, limits),
        libc::SYS_utimensat => attributes::set_times(caller, limits),
        call if SIGNALLING.contains(&call) || ON_A_PROCESS.contains(&call) => on_process(caller),
        _ => opening::look_up(caller, limits),
    }
}

/// The id is in a register, which the caller cannot change while it waits.
fn on_process(caller: &Caller) -> io::Result<Answer> {
    let is_own = match caller.number(0) {
        0 => Some(true),
        -1 => Some(false),
        group @ ..0 => processes::has_group(group.saturating_neg()).then_some(true),
        pid => processes::is_descendant(pid),
    };
    if is_own.ok_or(Errno::SRCH)? { Ok(Answer::Proceed) } else { Err(Errno::PERM.into()) }
}
