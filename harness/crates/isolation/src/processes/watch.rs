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

pub fn kill(member: Member) {
    member.kill();
}
