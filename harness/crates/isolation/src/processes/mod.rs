//! The processes that descend from a cell's worker. Each system has its own way to keep hold of them.

#[cfg(any(target_os = "macos", all(target_os = "linux", test)))]
mod descendants;
#[cfg(windows)]
mod job;
#[cfg(target_os = "linux")]
mod stat;
#[cfg(target_os = "linux")]
mod subreaper;
#[cfg(target_os = "macos")]
mod watch;

use std::time::{Duration, Instant};

#[cfg(windows)]
use job as system;
#[cfg(target_os = "linux")]
use subreaper as system;
#[cfg(target_os = "linux")]
pub use subreaper::{has_group, is_descendant};
pub use system::{adopt_orphans, is_alive};
#[cfg(target_os = "macos")]
use watch as system;

/// Whether nothing that this process started is still running.
pub fn is_alone() -> bool {
    system::descendants().is_empty()
}

/// Whether a thread or a descendant of the process wants a processor or a disk right now. False on Windows,
/// where no launch that asks has been run.
#[cfg_attr(windows, allow(unused_variables))]
pub fn is_running(pid: u32) -> bool {
    #[cfg(unix)]
    return system::is_running(pid);
    #[cfg(windows)]
    false
}

/// When a process started. Unlike a time of day, this does not move when the clock is set. None outside Linux.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub fn start_ticks(pid: u32) -> Option<u64> {
    #[cfg(target_os = "linux")]
    return stat::Stat::of(pid).map(|stat| stat.start_ticks);
    #[cfg(not(target_os = "linux"))]
    None
}

/// The seconds that this process has computed, and those of its descendants, which must have ended.
pub fn processor_time() -> [f64; 2] {
    #[cfg(target_os = "linux")]
    return subreaper::processor_time();
    #[cfg(not(target_os = "linux"))]
    [0.0; 2]
}

/// Ends a child that leads a process group, and that group. Windows has no such groups, so there the
/// child's own children last until the next sweep.
pub fn kill_group(leader: u32) {
    #[cfg(unix)]
    if let Some(pid) = i32::try_from(leader).ok().and_then(rustix::process::Pid::from_raw) {
        let _ = rustix::process::kill_process_group(pid, rustix::process::Signal::KILL);
    }
    #[cfg(windows)]
    job::kill(leader);
}

/// Ends everything that this process started, and waits until it is gone.
pub fn sweep() {
    let deadline = Instant::now() + Duration::from_secs(10);
    loop {
        let left = system::descendants();
        if left.is_empty() || Instant::now() > deadline {
            return;
        }
        left.into_iter().for_each(system::kill);
        std::thread::sleep(Duration::from_millis(1));
    }
}
