//! Linux: orphans become children of the worker, so the cell is the tree below it.

use std::{fs, io, path::Path};

use rustix::process::{Pid, Signal, WaitOptions, getpgid, getpid, kill_process, set_child_subreaper, wait};

use super::stat::Stat;

/// Makes daemons that leave their parents into children of this process, so that they can be found.
pub fn adopt_orphans(_cell: &Path) -> io::Result<()> {
    Ok(set_child_subreaper(Some(getpid()))?)
}

pub fn is_alive(pid: u32) -> bool {
    Stat::of(pid).is_some_and(|stat| stat.is_alive())
}

pub fn is_running(pid: u32) -> bool {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    threads.map(|thread| thread.path()).any(|thread| {
        let children = || fs::read_to_string(thread.join("children")).unwrap_or_default();
        Stat::within(&thread).is_some_and(|stat| stat.is_running())
            || children().split_whitespace().flat_map(str::parse).any(is_running)
    })
}

/// Whether the process or thread descends from this process. None where there is no such one.
pub fn is_descendant(pid: i32) -> Option<bool> {
    let first = Stat::of(pid)?.parent;
    let mut parents = std::iter::successors(Some(first), |&parent| Some(Stat::of(parent)?.parent));
    Some(parents.any(|parent| parent == getpid().as_raw_pid()))
}

/// Whether a living descendant is in this process group.
pub fn has_group(group: i32) -> bool {
    let members = descendants().into_iter().filter_map(Pid::from_raw);
    members.flat_map(|member| getpgid(Some(member))).any(|own| own.as_raw_pid() == group)
}

pub fn kill(pid: i32) {
    if let Some(pid) = Pid::from_raw(pid) {
        let _ = kill_process(pid, Signal::KILL);
    }
}

pub fn descendants() -> Vec<i32> {
    let pids = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = pids.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let parents: Vec<(i32, i32)> =
        pids.filter_map(|pid| Some((pid, Stat::of(pid).filter(Stat::is_alive)?.parent))).collect();
    let mut family = vec![getpid().as_raw_nonzero().get()];
    let mut visited = 0;
    while let Some(&ancestor) = family.get(visited) {
        family.extend(parents.iter().filter(|&&(_, parent)| parent == ancestor).map(|&(pid, _)| pid));
        visited += 1;
    }
    family.split_off(1)
}

/// A child's time is counted once it has been waited for, and nobody has waited for the orphans.
#[allow(unsafe_code)]
pub fn processor_time() -> [f64; 2] {
    while let Ok(Some(_)) = wait(WaitOptions::NOHANG) {}
    [libc::RUSAGE_SELF, libc::RUSAGE_CHILDREN].map(|who| {
        // SAFETY: `rusage` is plain data, for which all zeroes are valid.
        let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
        // SAFETY: the call writes one `rusage`, which outlives it.
        unsafe { libc::getrusage(who, &mut usage) };
        [usage.ru_utime, usage.ru_stime]
            .iter()
            .map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6)
            .sum()
    })
}
