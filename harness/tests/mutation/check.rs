//! Runs `permatrix check` on a set-up's files.

use std::{
    path::Path,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use crate::{
    options::Options,
    setup::{self, Files},
    summary::Trial,
};

/// Adds `check`'s exit status to the trial. A failure's files and answer are kept if there is a folder for them.
pub fn run(options: &Options, files: &Files, mut trial: Trial) -> Trial {
    let temporary = tempfile::tempdir().unwrap();
    let folder = dunce::canonicalize(temporary.path()).unwrap();
    lay_out(files, &folder);
    let mut check = options.permatrix("check", &folder);
    let output = check.args(["project", "--managed", "managed", "--verbose", "-j", "2"]).output().unwrap();
    trial.status = Some(output.status);
    if let (Some(failure), Some(failures)) = (trial.failure(), &options.failures) {
        let kept = failures.join(&trial.name);
        lay_out(files, &kept);
        let answer = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        setup::write(&kept.join("answer.txt"), &format!("{failure}\n\n{answer}"), false);
    }
    trial
}

fn lay_out(files: &Files, folder: &Path) {
    let [project, home, managed] =
        ["project", "home", "managed"].map(|name| folder.join(name).display().to_string());
    std::fs::create_dir_all(&project).unwrap();
    setup::write(&folder.join("managed/managed-settings.json"), "{}", false);
    for (path, file) in files {
        let text = file.text.replace("{{home}}", &home).replace("{{workspace}}", &project);
        setup::write(setup::place(path, [&project, &home, &managed]).as_ref(), &text, file.executable);
    }
}

/// The trials of all subjects, in order of their names, with one thread for each core.
pub fn in_parallel<T: Sync>(subjects: &[T], try_one: impl Fn(&T) -> Trial + Sync) -> Vec<Trial> {
    let next = AtomicUsize::new(0);
    let work = || {
        let share = std::iter::from_fn(|| subjects.get(next.fetch_add(1, Ordering::Relaxed)));
        share.map(&try_one).collect::<Vec<_>>()
    };
    let mut trials: Vec<Trial> = thread::scope(|scope| {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    trials.sort_by(|left, right| left.name.cmp(&right.name));
    trials
}
