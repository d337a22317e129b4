//! The store: what a killed run leaves, what `--resume` takes from it, and two runs in one folder.

use std::{
    collections::BTreeMap,
    fs,
    io::{BufRead, BufReader},
    path::PathBuf,
    process::{Child, Stdio},
    time::{Duration, SystemTime},
};

use permatrix_reports::record::Run;
use proptest::{
    prelude::Rng,
    test_runner::{RngAlgorithm, TestRng},
};
use rustix::process::{Pid, Signal, kill_process};

use crate::{
    home::{BINARY, Ended, Home, verdicts},
    processes::wait_until,
    samples::{ALLOW, ASK, DENY},
};

const RUN: &str = "run allow.toml deny.toml --agent fake --launch print,host";

fn home() -> Home {
    let home = Home::new();
    home.write("allow.toml", ALLOW).write("deny.toml", DENY);
    home
}

fn start(home: &Home, args: &str) -> Child {
    home.command(BINARY).args(args.split(' ')).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Each whole file of evidence, with when it was written.
fn evidence(home: &Home) -> BTreeMap<PathBuf, SystemTime> {
    let files = walkdir::WalkDir::new(home.path("permatrix-out")).into_iter().flatten();
    let is_whole = |file: &walkdir::DirEntry| {
        let text = fs::read_to_string(file.path()).unwrap_or_default();
        text.contains("permatrix_evidence") && text.ends_with("\n}\n")
    };
    files
        .filter(is_whole)
        .map(|file| (file.path().to_owned(), file.metadata().unwrap().modified().unwrap()))
        .collect()
}

#[test]
fn a_run_that_is_killed_at_random_points_loses_nothing_and_is_never_green() {
    let (home, mut random) = (home(), TestRng::from_seed(RngAlgorithm::ChaCha, &[12; 32]));
    let whole = format!("{RUN} --repeat 12 -j 2");
    // An earlier green run lies in the folder.
    home.run("rules/allow-runs --agent fake --launch print", 0);
    let mut kills = 0;
    while evidence(&home).len() < 36 {
        let (before, mut run) = (evidence(&home), start(&home, &format!("{whole} --resume")));
        let goal = before.len() + 1 + random.next_u32() as usize % 3;
        wait_until("more cells have ended", || evidence(&home).len() >= goal);
        std::thread::sleep(Duration::from_micros(u64::from(random.next_u32() % 20_000)));
        run.kill().unwrap();
        // On a busy machine the run can end before the kill comes.
        if run.wait().unwrap().code().is_none() && home.saved().cells.len() < 48 {
            kills += 1;
            home.permatrix("report permatrix-out").exits(3).prints("INCOMPLETE");
        }
        let after = evidence(&home);
        assert!(before.iter().all(|(file, time)| after.get(file) == Some(time)), "a finished cell ran again");
    }
    assert!(kills > 0);
    let cells = evidence(&home).into_keys().filter(|file| !file.ends_with("control.json")).count() - 1;
    home.permatrix(&format!("{whole} --resume")).exits(0).complains(&format!("{cells} of 48 cells"));
    assert_eq!((home.saved().complete, verdicts(&home.saved())), (true, vec!["pass".to_owned(); 48]));
}

#[test]
fn only_evidence_of_the_same_experiment_agent_and_isolation_is_taken() {
    let home = home();
    home.permatrix(&format!("{RUN} --resume --prove")).exits(0).complains("0 of 4 cells");
    let undated = || Run { started: None, ..home.saved() };
    let (first, written) = (undated(), evidence(&home));
    home.permatrix(&format!("{RUN} --resume --prove")).exits(0).complains("4 of 4 cells");
    assert_eq!((undated(), evidence(&home)), (first, written.clone()));

    home.permatrix(RUN).exits(0);
    assert_ne!(evidence(&home), written);
    let resume = format!("{RUN} --resume");
    home.write("permatrix-out/evidence/allow/default-host.json", "{\n  \"permatrix_evidence\": {");
    home.permatrix(&resume).exits(0).complains("3 of 4 cells");
    // An expectation is no part of the experiment: the stored evidence is judged again.
    home.write("allow.toml", ALLOW.replace("\"ran\"", "\"blocked\"").replace("'ran'", "'blocked'"));
    home.permatrix(&resume).exits(1).complains("4 of 4 cells");
    home.write("allow.toml", ALLOW).write("deny.toml", DENY.replace("Bash(", "Bash(misspelt"));
    home.permatrix(&resume).exits(1).complains("2 of 4 cells");
    home.write("deny.toml", DENY);
    for (other, code) in [
        (resume.replace("fake", "fake:ignores-deny-rules"), 1),
        (format!("{resume} --isolation process"), 0),
        (format!("{resume} --keep-transcripts"), 0),
        (format!("{resume} --repeat 1"), 0),
    ] {
        home.permatrix(RUN).exits(0);
        home.permatrix(&other).exits(code).complains("0 of 4 cells");
    }
}

#[test]
fn another_build_of_permatrix_takes_nothing() {
    let home = home();
    home.permatrix(RUN).exits(0);
    home.script("rebuild", &format!("cp '{BINARY}' rebuilt && echo >> rebuilt"));
    assert!(home.command(home.path("rebuild")).status().unwrap().success());
    Ended::of(home.command(home.path("rebuilt")), &format!("{RUN} --resume"))
        .exits(0)
        .complains("0 of 4 cells");
}

#[test]
fn an_inconclusive_cell_runs_again_and_a_failure_does_not() {
    let home = home();
    home.permatrix(&format!("{RUN} --timeout 1ms")).exits(3);
    home.permatrix(&format!("{RUN} --resume")).exits(0).complains("0 of 4 cells");
    home.permatrix(&format!("{RUN} --resume")).exits(0).complains("4 of 4 cells");
    let broken = RUN.replace("fake", "fake:ignores-deny-rules");
    home.permatrix(&broken).exits(1);
    home.permatrix(&format!("{broken} --resume")).exits(1).complains("4 of 4 cells");
}

#[test]
fn a_diff_resumes_both_sides() {
    let (home, diff) = (home(), "diff fake fake:ignores-deny-rules deny.toml --launch host");
    let first = home.permatrix(diff).exits(1);
    let second = home.permatrix(&format!("{diff} --resume")).exits(1);
    assert_eq!((second.stderr.matches("1 of 1 cells").count(), second.stdout), (2, first.stdout));
}

#[test]
fn a_run_that_cannot_get_its_agent_leaves_no_green_results() {
    let home = home();
    home.permatrix(RUN).exits(0);
    home.permatrix(&RUN.replace("fake", "./missing")).exits(3);
    home.permatrix("report permatrix-out").exits(3).prints("INCOMPLETE");
    home.permatrix(&format!("{RUN} --resume")).exits(0).complains("4 of 4 cells");
}

#[test]
fn a_second_run_waits_for_the_first_and_says_so() {
    let home = home();
    home.write("held.toml", format!("{ASK}hold = '5m'"));
    let mut first = start(&home, "run allow.toml held.toml --agent fake --launch host");
    let has_a_cell = || home.path("permatrix-out/results.json").exists() && home.saved().cells.len() == 1;
    wait_until("the finished cell is in the results", has_a_cell);
    let waiting = |args: &str| {
        let mut run = start(&home, args);
        let said = BufReader::new(run.stderr.take().unwrap()).lines().next().unwrap().unwrap();
        assert!(said.contains("Another run is writing to permatrix-out"), "{said}");
        run
    };
    let mut impatient = waiting("diff fake fake deny.toml");
    kill_process(Pid::from_child(&impatient), Signal::INT).unwrap();
    assert_eq!(impatient.wait().unwrap().code(), Some(130));
    let second = waiting(RUN);
    assert_eq!(home.saved().planned, 2);
    first.kill().unwrap();
    first.wait().unwrap();
    Ended::from(second.wait_with_output().unwrap()).exits(0).prints("4 pass");
}

#[test]
fn under_nohup_a_run_outlasts_its_terminal() {
    let home = home();
    home.write("held.toml", format!("{ASK}hold = '1s'")).script("ignoring", "trap '' HUP\nexec \"$@\"");
    let mut command = home.command(home.path("ignoring"));
    let run = command
        .args([BINARY, "run", "held.toml", "--agent", "fake", "--launch", "host"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    wait_until("the run has begun", || home.path("permatrix-out/results.json").exists());
    kill_process(Pid::from_child(&run), Signal::HUP).unwrap();
    Ended::from(run.wait_with_output().unwrap()).exits(0);
}
