//! macOS: lists a cell's processes anew at each look, since orphans go to launchd.

use std::{
    io,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use rustix::process::getpid;
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

use super::descendants::{self, Member};

static CELL: OnceLock<PathBuf> = OnceLock::new();

pub fn adopt_orphans(cell: &Path) -> io::Result<()> {
    CELL.get_or_init(|| cell.to_owned());
    Ok(())
}

pub fn descendants() -> Vec<Member> {
    CELL.get().map(|cell| descendants::find(getpid(), cell)).unwrap_or_default()
}

pub fn is_alive(pid: u32) -> bool {
    let (mut system, pid) = (System::new(), Pid::from_u32(pid));
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, ProcessRefreshKind::nothing());
    system.process(pid).is_some_and(|process| process.status() != ProcessStatus::Zombie)
}

/// macOS calls every living process runnable, so this goes by its count of running threads.
#[allow(unsafe_code)]
pub fn is_running(pid: u32) -> bool {
    let Ok(pid) = i32::try_from(pid) else { return false };
    // SAFETY: `proc_taskinfo` is plain data, for which all zeroes are valid.
    let mut task: libc::proc_taskinfo = unsafe { std::mem::zeroed() };
    let mut children = [0_i32; 256];
    // SAFETY: each call writes at most the given number of bytes to a buffer that outlives it.
    unsafe {
        libc::proc_pidinfo(pid, libc::PROC_PIDTASKINFO, 0, (&raw mut task).cast(), size_of_val(&task) as i32);
        libc::proc_listchildpids(pid, children.as_mut_ptr().cast(), size_of_val(&children) as i32);
    }
    task.pti_numrunning > 0
        || children.into_iter().take_while(|&child| child > 0).any(|child| is_running(child.cast_unsigned()))
}

pub fn kill(member: Member) {
    member.kill();
}
