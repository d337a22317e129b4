//! Finds agents that are alive, and have long been waiting for a person.

use std::{
    path::Path,
    time::{Duration, SystemTime},
};

use permatrix_isolation::start_ticks;
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

use crate::{
    options::AuditOptions,
    past_sessions::event::{Activity, Process, Published},
    report::{AuditItem, ItemDetail, ItemKind, ReportBuilder},
    status_file::{self, UnreadStatus},
};

/// The system gives a process's start in whole seconds, counted from a boot time that is rounded too.
const CLOCK_SLACK: Duration = Duration::from_secs(2);

/// How long a file's writer gets to finish.
const REWRITE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq)]
enum Life {
    Live,
    Gone,
    Unseen,
}

pub fn audit(path: &Path, options: &AuditOptions, tally: &mut ReportBuilder) -> Result<(), String> {
    let mut read = status_file::read(path);
    if matches!(read, Err(UnreadStatus::HalfWritten)) {
        std::thread::sleep(REWRITE);
        read = status_file::read(path);
    }
    match read {
        Ok(published) => judge(published, options, tally),
        // Its agent ended while the folder was being read.
        Err(UnreadStatus::Broken(_)) if !path.exists() => return Ok(()),
        Err(UnreadStatus::Broken(cause)) => return Err(cause),
        Err(UnreadStatus::HalfWritten) => tally.add(AuditItem {
            kind: ItemKind::StatusUnrecorded,
            at: None,
            file: path.display().to_string(),
            line: None,
            origin: Default::default(),
            detail: ItemDetail::File {},
        }),
    }
    tally.totals.status_files += 1;
    Ok(())
}

fn judge(published: Published, options: &AuditOptions, tally: &mut ReportBuilder) {
    let Published { process, origin, name, activity, front, attach, file } = published;
    let life = life(&process);
    tally.totals.live_agents += u64::from(life == Life::Live);
    let (at, waiting_for) = match activity {
        Activity::Waiting { since, reason } => (since, reason),
        Activity::Unpublished if life == Life::Live => (None, None),
        Activity::Unpublished | Activity::NotWaiting => return,
    };
    let age = |since| options.now.duration_since(since).unwrap_or_default();
    let waited = at.map(age);
    // An agent cannot have waited longer than it has run.
    if waited.or(process.seen.map(age)).is_some_and(|longest| longest < options.waiting) {
        return;
    }
    let kind = match (life, waited) {
        (Life::Gone, _) => return,
        (Life::Unseen, _) => ItemKind::ProcessUnseen,
        (Life::Live, None) => ItemKind::StatusUnrecorded,
        (Life::Live, Some(_)) => ItemKind::Waiting,
    };
    let (seconds, attach) = (waited.map(|waited| waited.as_secs()), attach.filter(|_| life == Life::Live));
    let detail = ItemDetail::Agent { pid: process.pid, name, front, waiting_for, seconds, attach };
    tally.add(AuditItem { kind, at, file: file.display().to_string(), line: None, origin, detail });
}

fn life(process: &Process) -> Life {
    // A machine's id can change under a running agent, but only that agent has its number and its tick.
    let absent = if process.foreign { Life::Unseen } else { Life::Gone };
    let (pid, mut system) = (Pid::from_u32(process.pid), System::new());
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, ProcessRefreshKind::nothing());
    let ended =
        |found: &&sysinfo::Process| matches!(found.status(), ProcessStatus::Zombie | ProcessStatus::Dead);
    let Some(found) = system.process(pid).filter(|found| !ended(found)) else { return absent };
    let started = SystemTime::UNIX_EPOCH + Duration::from_secs(found.start_time());
    match (process.start_ticks.zip(start_ticks(process.pid)), process.seen) {
        (Some((published, actual)), _) if published == actual => Life::Live,
        (Some(_), _) => absent,
        _ if process.foreign => Life::Unseen,
        // A process that took the number over started after the first was seen.
        (None, Some(seen)) if started <= seen + CLOCK_SLACK => Life::Live,
        (None, Some(_)) => Life::Gone,
        (None, None) => Life::Unseen,
    }
}
