//! Signals in the middle of a run.

use std::{
    os::unix::process::CommandExt,
    process::{Child, Stdio},
};

use rustix::{
    fs::{CWD, Mode, mkfifoat},
    process::{Pid, Signal, kill_process, kill_process_group},
};

use crate::{
    home::{BINARY, Ended, Home, verdicts},
    processes::wait_until,
    samples::{ALLOW, ASK},
};

/// A run in which one cell has finished and three stand at a prompt, each with a stray daemon.
#[allow(unsafe_code)]
fn midway(home: &Home, isolation: &str) -> Child {
    home.write("done.toml", format!("launch = 'print'\n{ALLOW}"));
    home.write("held.toml", format!("launch = ['host', 'pty', 'bg']\n{ASK}hold = '5m'"));
    let mut command = home.offline();
    command.args([
        "run",
        "done.toml",
        "held.toml",
        "--agent",
        "fake:leaves-daemon",
        "-j",
        "4",
        "--isolation",
        isolation,
    ]);
    // The tests may themselves run under `nohup`, which the run would inherit.
    // SAFETY: `signal` may be called between `fork` and `exec`.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGHUP, libc::SIG_DFL);
            Ok(())
        })
    };
    let run = command
        .process_group(0)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    wait_until("one cell is done", || home.path("permatrix-out/evidence/done/default-print.json").exists());
    wait_until("three daemons run", || {
        home.processes().iter().filter(|line| line.contains("--fake-stray")).count() == 3
    });
    run
}

fn saves_and_cleans_up(isolation: &str, interrupt: impl Fn(Pid) -> rustix::io::Result<()>, code: i32) {
    let home = Home::new();
    let run = midway(&home, isolation);
    interrupt(Pid::from_child(&run)).unwrap();
    Ended::from(run.wait_with_output().unwrap()).exits(code).prints("INCOMPLETE");
    assert_eq!(home.processes(), [""; 0]);
    assert_eq!(std::fs::read_dir(home.path("tmp")).unwrap().count(), 0);
    let saved = home.saved();
    assert_eq!((saved.complete, saved.planned, verdicts(&saved)), (false, 4, vec!["pass".into()]));
}

/// A terminal sends it to the whole process group.
#[test]
fn ctrl_c_saves_the_finished_cells_and_leaves_no_process() {
    for isolation in ["namespaces", "confined", "process"] {
        saves_and_cleans_up(isolation, |run| kill_process_group(run, Signal::INT), 130);
    }
}

#[test]
fn sigterm_saves_the_finished_cells_and_leaves_no_process() {
    for isolation in ["namespaces", "confined", "process"] {
        saves_and_cleans_up(isolation, |run| kill_process(run, Signal::TERM), 143);
    }
}

#[test]
fn a_closed_terminal_saves_the_finished_cells_and_leaves_no_process() {
    saves_and_cleans_up("namespaces", |run| kill_process(run, Signal::HUP), 129);
}

#[test]
fn sigkill_leaves_no_process() {
    for isolation in ["namespaces", "confined", "process"] {
        let home = Home::new();
        let mut run = midway(&home, isolation);
        run.kill().unwrap();
        run.wait().unwrap();
        wait_until("every process has ended", || home.processes().is_empty());
    }
}

#[test]
fn a_signal_is_heard_while_input_is_read() {
    let home = Home::new();
    mkfifoat(CWD, home.path("slow.toml"), Mode::RWXU).unwrap();
    for command in
        ["run --agent fake", "list", "report", "run --agent fake --known", "check --agent fake --cases"]
    {
        for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
            let mut reader = home.command(BINARY).args(command.split(' ')).arg("slow.toml").spawn().unwrap();
            // This returns once permatrix has the pipe open, and keeps it waiting for text.
            let _writer = std::fs::File::create(home.path("slow.toml")).unwrap();
            kill_process(Pid::from_child(&reader), signal).unwrap();
            wait_until("it has ended", || reader.try_wait().unwrap().is_some());
            assert_eq!(reader.wait().unwrap().code(), Some(code), "{command}");
        }
    }
}
