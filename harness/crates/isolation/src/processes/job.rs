//! Windows: the worker joins a job object, which all that it starts inherits and cannot leave.
#![allow(unsafe_code)]

use std::{
    io,
    os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle},
    path::Path,
    sync::OnceLock,
};

use win32job::{ExtendedLimitInfo, Job};
use windows_sys::Win32::{
    Foundation::WAIT_TIMEOUT,
    System::{
        JobObjects::IsProcessInJob,
        Threading::{
            OpenProcess, PROCESS_ACCESS_RIGHTS, PROCESS_QUERY_INFORMATION, PROCESS_SYNCHRONIZE,
            PROCESS_TERMINATE, TerminateProcess, WaitForSingleObject,
        },
    },
};

/// Never closed: Windows does that when the worker ends, however it ends, and then ends the rest.
static JOB: OnceLock<Job> = OnceLock::new();

/// How long a process gets to let go of its files, which cannot be removed before.
const EXIT_MILLISECONDS: u32 = 1000;

pub fn adopt_orphans(_cell: &Path) -> io::Result<()> {
    let job = Job::create_with_limit_info(ExtendedLimitInfo::new().limit_kill_on_job_close())?;
    Ok(JOB.get_or_init(|| job).assign_current_process()?)
}

pub fn descendants() -> Vec<u32> {
    let members = JOB.get().and_then(|job| job.query_process_id_list().ok()).unwrap_or_default();
    members.into_iter().flat_map(u32::try_from).filter(|&pid| pid != std::process::id()).collect()
}

pub fn is_alive(pid: u32) -> bool {
    open(pid, PROCESS_SYNCHRONIZE).is_some_and(|process| outlasts(&process, 0))
}

pub fn kill(pid: u32) {
    let rights = PROCESS_TERMINATE | PROCESS_QUERY_INFORMATION | PROCESS_SYNCHRONIZE;
    // Windows soon gives an id to another process. A handle keeps its meaning, so that is what is checked.
    if let Some(process) = open(pid, rights).filter(is_in_job) {
        // SAFETY: the handle is open.
        unsafe { TerminateProcess(process.as_raw_handle(), 1) };
        outlasts(&process, EXIT_MILLISECONDS);
    }
}

fn open(pid: u32, rights: PROCESS_ACCESS_RIGHTS) -> Option<OwnedHandle> {
    // SAFETY: the call gives null, or a new handle that nothing else owns.
    unsafe { HandleOrNull::from_raw_handle(OpenProcess(rights, 0, pid)) }.try_into().ok()
}

fn is_in_job(process: &OwnedHandle) -> bool {
    let Some(job) = JOB.get() else { return false };
    let mut inside = 0;
    // SAFETY: both handles are open, and `inside` outlives the call.
    unsafe { IsProcessInJob(process.as_raw_handle(), job.handle() as _, &mut inside) != 0 && inside != 0 }
}

fn outlasts(process: &OwnedHandle, milliseconds: u32) -> bool {
    // SAFETY: the handle is open.
    unsafe { WaitForSingleObject(process.as_raw_handle(), milliseconds) == WAIT_TIMEOUT }
}
