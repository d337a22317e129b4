//! Finds a cell's processes on macOS, which has no subreaper or job object.

use std::{ffi::OsString, path::Path};

use rustix::process::{Pid, Signal, getpgid, getsid, kill_process, kill_process_group};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

pub struct Member {
    pid: Pid,
    /// Its process group, where all of that is to end.
    group: Option<Pid>,
}

impl Member {
    /// Takes the group too, or a child born since the last look could be left with no mark.
    pub fn kill(&self) {
        if let Some(group) = self.group {
            let _ = kill_process_group(group, Signal::KILL);
        }
        let _ = kill_process(self.pid, Signal::KILL);
    }
}

struct Process {
    pid: Pid,
    parent: Option<Pid>,
    group: Pid,
    session: Pid,
    /// In seconds.
    started: u64,
    at_home: bool,
}

/// The living processes of the cell in this folder, without its worker.
pub fn find(worker: Pid, cell: &Path) -> Vec<Member> {
    choose(worker, living(cell))
}

fn choose(worker: Pid, all: Vec<Process>) -> Vec<Member> {
    let Some(&Process { group, session, started, .. }) = all.iter().find(|process| process.pid == worker)
    else {
        return Vec::new();
    };
    // A group or session with a process older than the worker is the user's, even with a member in it:
    // an app that a command opens gets the cell's variables, and the session of every other app.
    let (elders, younger): (Vec<_>, Vec<_>) = all.into_iter().partition(|process| process.started < started);
    let own_group = |id: Pid| {
        !id.is_init() && (id != group || id == worker) && elders.iter().all(|elder| elder.group != id)
    };
    let own_session = |id: Pid| {
        !id.is_init() && (id != session || id == worker) && elders.iter().all(|elder| elder.session != id)
    };
    let related = |member: &Process, other: &Process| {
        other.parent == Some(member.pid)
            || other.group == member.group && own_group(member.group)
            || other.session == member.session && own_session(member.session)
    };
    let (mut family, mut others): (Vec<_>, Vec<_>) =
        younger.into_iter().partition(|process| process.pid == worker || process.at_home);
    let mut visited = 0;
    while let Some(member) = family.get(visited) {
        let found: Vec<_> = others.extract_if(.., |other| related(member, other)).collect();
        family.extend(found);
        visited += 1;
    }
    let member = |process: Process| Member {
        pid: process.pid,
        group: Some(process.group).filter(|&id| id != group && own_group(id)),
    };
    family.into_iter().filter(|process| process.pid != worker).map(member).collect()
}

fn living(cell: &Path) -> Vec<Process> {
    let mut system = System::new();
    let details = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
    let id = |pid: sysinfo::Pid| Pid::from_raw(pid.as_u32().try_into().ok()?);
    let names_cell = |variable: &OsString| {
        let home = variable.to_str().and_then(|variable| variable.strip_prefix("HOME="));
        home.is_some_and(|home| Path::new(home).starts_with(cell))
    };
    // The kernel's own processes have no session.
    let candidates = system.processes().values().filter(|process| {
        process.status() != ProcessStatus::Zombie && process.session_id().and_then(id).is_some()
    });
    let describe = |process: &sysinfo::Process| {
        let pid = id(process.pid())?;
        Some(Process {
            pid,
            parent: process.parent().and_then(id),
            group: getpgid(Some(pid)).ok()?,
            session: getsid(Some(pid)).ok()?,
            started: process.start_time(),
            at_home: process.environ().iter().any(names_cell),
        })
    };
    candidates.filter_map(describe).collect()
}

/// These run on Linux, which has the same marks, and `setsid` as a program.
#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::{
        io::{BufRead, BufReader},
        process::{Command, Stdio},
    };

    use super::*;

    #[test]
    fn a_member_in_the_users_group_and_session_brings_neither_along() {
        let id = |raw| Pid::from_raw(raw).unwrap();
        let process = |pid, group, session, started, at_home| Process {
            pid: id(pid),
            parent: Some(Pid::INIT),
            group: id(group),
            session: id(session),
            started,
            at_home,
        };
        let all = vec![
            process(10, 10, 10, 0, false),
            process(20, 20, 5, 100, false),
            process(21, 10, 10, 101, true),
            process(22, 10, 10, 101, false),
            process(23, 1, 1, 101, true),
            process(24, 1, 1, 101, false),
            process(25, 25, 5, 101, false),
        ];
        let chosen: Vec<_> = choose(id(20), all).iter().map(|member| (member.pid, member.group)).collect();
        assert_eq!(chosen, [(id(21), None), (id(23), None)]);
    }

    /// Each `stay` prints its id once it is in place, and lasts until the test closes its input.
    const WORKER: &str = r#"
        exec 3<&0
        stay='echo $$; read line <&3'
        sh -c "$stay" &
        (sh -c "$stay" &)
        (HOME="$1/home" setsid sh -c "(env -u HOME sh -c '$stay' &); $stay" &)
        read line
    "#;

    #[test]
    fn children_orphans_and_daemons_are_found_and_bystanders_are_not() {
        let folder = tempfile::tempdir().unwrap();
        let cell = folder.path().join("cell");
        std::fs::create_dir(&cell).unwrap();
        // Each leads a session, as a real worker does. The test itself may have none, as under an init.
        let shell = |script: &str| {
            let mut command = Command::new("setsid");
            command.args(["sh", "-c", script, "sh"]).arg(&cell).current_dir(&cell);
            command.env("HOME", folder.path().join("cell2")).stdin(Stdio::piped()).stdout(Stdio::piped());
            command
        };
        let mut bystander = shell("read line").spawn().unwrap();
        let mut worker = shell(WORKER).spawn().unwrap();
        let mut printed = BufReader::new(worker.stdout.take().unwrap()).lines();
        let started: Vec<i32> = printed.by_ref().take(4).map(|line| line.unwrap().parse().unwrap()).collect();

        let members = find(Pid::from_child(&worker), &cell);
        let found: Vec<_> = members.iter().map(|member| member.pid.as_raw_pid()).collect();
        assert!(started.iter().all(|pid| found.contains(pid)), "{started:?} are not all in {found:?}");
        for stranger in [bystander.id(), worker.id(), std::process::id()] {
            assert!(!found.contains(&stranger.cast_signed()));
        }

        members.iter().for_each(Member::kill);
        assert!(worker.try_wait().unwrap().is_none() && bystander.try_wait().unwrap().is_none());
        let _input = worker.stdin.take();
        worker.kill().unwrap();
        assert!(printed.next().is_none(), "the pipe closes only when all four are gone");
        worker.wait().unwrap();
        bystander.wait().unwrap();
    }
}
