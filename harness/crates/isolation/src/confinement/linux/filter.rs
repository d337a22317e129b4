//! The seccomp filter: which system calls are refused, and which go to the supervisor.
//!
//! It is put together here because `seccompiler` cannot hand a call to a supervisor.

use std::{
    io,
    mem::offset_of,
    os::fd::{FromRawFd, OwnedFd},
};

use libc::{c_int, c_long, seccomp_data, sock_filter};

use super::{SIGNALS, TRUNCATION};
use crate::namespaces::checked;

/// As the kernel's audit names this processor. Both store the low half of an argument first.
const ARCHITECTURE: Option<u32> = if cfg!(target_arch = "x86_64") {
    Some(0xc000_003e)
} else if cfg!(all(target_arch = "aarch64", target_endian = "little")) {
    Some(0xc000_00b7)
} else {
    None
};

pub const FCHMODAT2: c_long = 452;

/// `setxattrat`. No call from here on is known to be harmless, and programs do without them.
const FIRST_UNKNOWN: u32 = 463;

const F_SETOWN_EX: c_int = 15;

/// FIOSETOWN and SIOCSPGRP aim signals. The others type on a terminal, or set a file's flags, version or verity.
const REFUSED_REQUESTS: [u32; 8] =
    [0x8901, 0x8902, 0x5412, 0x4008_6602, 0x401c_5820, 0x4008_7602, 0x4080_6685, 0x800c_6613];

/// Calls that take the id of a process first, where zero is the caller.
pub const ON_A_PROCESS: [c_long; 5] = [
    libc::SYS_prlimit64,
    libc::SYS_sched_setaffinity,
    libc::SYS_sched_setattr,
    libc::SYS_sched_setparam,
    libc::SYS_sched_setscheduler,
];

pub const SIGNALLING: [c_long; 5] = [
    libc::SYS_kill,
    libc::SYS_tkill,
    libc::SYS_tgkill,
    libc::SYS_rt_sigqueueinfo,
    libc::SYS_rt_tgsigqueueinfo,
];

const ALLOW: u32 = libc::SECCOMP_RET_ALLOW;
const ASK: u32 = libc::SECCOMP_RET_USER_NOTIF;
/// The call succeeds, and does nothing.
const IGNORE: u32 = fail(0);

const fn fail(error: c_int) -> u32 {
    libc::SECCOMP_RET_ERRNO | error.cast_unsigned()
}

/// The argument at this position has this value under this mask.
type Condition = (usize, c_int, c_int);

const fn is(argument: usize, value: c_int) -> Condition {
    (argument, !0, value)
}

/// The first rule that matches decides, and a call that none matches is allowed.
struct Filter(Vec<sock_filter>);

/// Returns the descriptor on which the supervisor gets its calls.
pub fn install(abi: u32, redirects: bool) -> io::Result<OwnedFd> {
    let mut filter = Filter::for_known_calls(ARCHITECTURE.ok_or(io::ErrorKind::Unsupported)?);
    filter.sockets();
    filter.files(abi, redirects);
    filter.processes(abi);
    filter.0.push(finish(ALLOW));
    let program = libc::sock_fprog { len: filter.0.len() as u16, filter: filter.0.as_mut_ptr() };
    // With the second flag, a signal does not start a call anew that the supervisor is carrying out.
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    // SAFETY: the call reads the program, which outlives it, and gives a descriptor that nothing else owns.
    unsafe {
        let listener =
            checked(libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program))?;
        Ok(OwnedFd::from_raw_fd(listener as c_int))
    }
}

impl Filter {
    fn for_known_calls(architecture: u32) -> Self {
        Self(vec![
            load(offset_of!(seccomp_data, arch)),
            jump(libc::BPF_JEQ, architecture, 1, 0),
            finish(fail(libc::ENOSYS)),
            load(offset_of!(seccomp_data, nr)),
            jump(libc::BPF_JGE, FIRST_UNKNOWN, 0, 1),
            finish(fail(libc::ENOSYS)),
        ])
    }

    /// A cell has only streams, which go nowhere until they are connected, and it connects none itself.
    fn sockets(&mut self) {
        let kind = |kind| (1, 0xf, kind);
        let stream = kind(libc::SOCK_STREAM);
        self.rule(libc::SYS_socket, &[is(0, libc::AF_UNIX), stream], ALLOW);
        for protocol in [0, libc::IPPROTO_TCP] {
            self.rule(libc::SYS_socket, &[is(0, libc::AF_INET), stream, is(2, protocol)], ALLOW);
        }
        for (wanted, action) in
            [(libc::SOCK_STREAM, ALLOW), (libc::SOCK_SEQPACKET, ALLOW), (libc::SOCK_DGRAM, ASK)]
        {
            self.rule(libc::SYS_socketpair, &[is(0, libc::AF_UNIX), kind(wanted)], action);
        }
        self.each(&[libc::SYS_socket, libc::SYS_socketpair], fail(libc::EAFNOSUPPORT));
        self.each(&[libc::SYS_connect, libc::SYS_bind], ASK);
        // The supervisor's `bind` listens too. On a socket that is not bound, this would open a port to every host.
        self.each(&[libc::SYS_listen], IGNORE);
        for (call, flags) in [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)] {
            self.rule(call, &[(flags, libc::MSG_FASTOPEN, libc::MSG_FASTOPEN)], fail(libc::EOPNOTSUPP));
        }
        // A ring makes calls that no filter sees.
        self.each(&[libc::SYS_io_uring_setup], fail(libc::ENOSYS));
    }

    fn files(&mut self, abi: u32, redirects: bool) {
        let opening = [
            (libc::SYS_openat, 2),
            #[cfg(target_arch = "x86_64")]
            (libc::SYS_open, 1),
        ];
        for (call, flags) in opening {
            // Landlock takes these for no write.
            for mode in
                [libc::O_RDONLY, libc::O_RDWR | libc::O_WRONLY].into_iter().filter(|_| abi < TRUNCATION)
            {
                self.rule(call, &[(flags, 3 | libc::O_TRUNC, mode | libc::O_TRUNC)], fail(libc::EACCES));
            }
            // This is how a C library opens the other end of a terminal that it has made.
            self.rule(call, &[(flags, 3 | libc::O_NOCTTY, libc::O_RDWR | libc::O_NOCTTY)], ASK);
            self.rule(call, &[(flags, 3 | libc::O_DIRECTORY, libc::O_DIRECTORY)], ASK);
            self.rule(call, &[(flags, 3, libc::O_RDONLY)], if redirects { ASK } else { ALLOW });
        }
        if abi < TRUNCATION {
            self.each(&[libc::SYS_truncate], fail(libc::EACCES));
        }
        if redirects {
            self.each(&[libc::SYS_statx, libc::SYS_newfstatat, libc::SYS_readlinkat], ASK);
            self.each(&[libc::SYS_faccessat, libc::SYS_faccessat2], ASK);
            #[cfg(target_arch = "x86_64")]
            self.each(&[libc::SYS_stat, libc::SYS_lstat, libc::SYS_access, libc::SYS_readlink], ASK);
        }
        // Landlock covers none of a file's attributes.
        self.each(&[libc::SYS_fchmod, libc::SYS_fchmodat, FCHMODAT2, libc::SYS_utimensat], ASK);
        self.each(&[libc::SYS_fchown, libc::SYS_fchownat], IGNORE);
        self.each(&[libc::SYS_setxattr, libc::SYS_lsetxattr, libc::SYS_fsetxattr], fail(libc::EOPNOTSUPP));
        self.each(
            &[libc::SYS_removexattr, libc::SYS_lremovexattr, libc::SYS_fremovexattr],
            fail(libc::EOPNOTSUPP),
        );
        #[cfg(target_arch = "x86_64")]
        {
            self.each(&[libc::SYS_chmod], ASK);
            self.each(&[libc::SYS_chown, libc::SYS_lchown], IGNORE);
            self.each(&[libc::SYS_utime, libc::SYS_utimes, libc::SYS_futimesat], fail(libc::ENOSYS));
        }
        for request in REFUSED_REQUESTS {
            self.rule(libc::SYS_ioctl, &[is(1, request.cast_signed())], fail(libc::EPERM));
        }
        // The first keeps its flags where no filter can read them. The others give a file a second path.
        self.each(&[libc::SYS_openat2, libc::SYS_open_tree, libc::SYS_fsopen], fail(libc::ENOSYS));
    }

    fn processes(&mut self, abi: u32) {
        if abi < SIGNALS {
            self.each(&SIGNALLING, ASK);
            self.each(&[libc::SYS_pidfd_send_signal], fail(libc::ENOSYS));
            for command in [libc::F_SETOWN, F_SETOWN_EX] {
                self.rule(libc::SYS_fcntl, &[is(1, command)], fail(libc::EPERM));
            }
        }
        ON_A_PROCESS.into_iter().for_each(|call| self.rule(call, &[is(0, 0)], ALLOW));
        self.each(&ON_A_PROCESS, ASK);
        // The two number the kind "one process" differently.
        self.rule(libc::SYS_setpriority, &[is(0, 0), is(1, 0)], ALLOW);
        self.rule(libc::SYS_ioprio_set, &[is(0, 1), is(1, 0)], ALLOW);
        self.each(&[libc::SYS_setpriority, libc::SYS_ioprio_set], IGNORE);
        // The worker is inside the limits too, and its evidence must stay its own.
        self.each(&[libc::SYS_ptrace, libc::SYS_process_vm_writev, libc::SYS_pidfd_getfd], fail(libc::EPERM));
        // All of the user's processes share these.
        for shared in [
            [libc::SYS_add_key, libc::SYS_keyctl, libc::SYS_request_key].as_slice(),
            &[libc::SYS_shmget, libc::SYS_shmat, libc::SYS_shmctl, libc::SYS_mq_open, libc::SYS_mq_unlink],
            &[libc::SYS_semget, libc::SYS_semop, libc::SYS_semtimedop, libc::SYS_semctl],
            &[libc::SYS_msgget, libc::SYS_msgsnd, libc::SYS_msgrcv, libc::SYS_msgctl],
        ] {
            self.each(shared, fail(libc::ENOSYS));
        }
    }

    fn each(&mut self, calls: &[c_long], action: u32) {
        calls.iter().for_each(|&call| self.rule(call, &[], action));
    }

    fn rule(&mut self, call: c_long, conditions: &[Condition], action: u32) {
        // From a comparison to the next rule, past the conditions that are left and the action.
        let past = |done: usize| (3 * (conditions.len() - done) + 1) as u8;
        self.0.extend([load(offset_of!(seccomp_data, nr)), jump(libc::BPF_JEQ, call as u32, 0, past(0))]);
        for (done, &(argument, mask, value)) in (1..).zip(conditions) {
            self.0.extend([
                load(offset_of!(seccomp_data, args) + 8 * argument),
                statement(libc::BPF_ALU | libc::BPF_AND, mask.cast_unsigned()),
                jump(libc::BPF_JEQ, value.cast_unsigned(), 0, past(done)),
            ]);
        }
        self.0.push(finish(action));
    }
}

fn statement(code: u32, k: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k }
}

fn load(offset: usize) -> sock_filter {
    statement(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset as u32)
}

/// Skips `jt` instructions if the comparison holds, and else `jf`.
fn jump(comparison: u32, value: u32, jt: u8, jf: u8) -> sock_filter {
    sock_filter { jt, jf, ..statement(libc::BPF_JMP | comparison, value) }
}

fn finish(action: u32) -> sock_filter {
    statement(libc::BPF_RET, action)
}
