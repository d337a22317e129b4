//! What a cell is told of the machine: its variables, where its programs are, and where its folder goes.

use std::{
    collections::BTreeMap,
    env, io,
    path::{Path, PathBuf},
};

/// Variables that describe Windows and not its user. Without `SystemRoot` no socket opens.
const WINDOWS_VARIABLES: [&str; 12] = [
    "SystemRoot",
    "SystemDrive",
    "windir",
    "ComSpec",
    "PATHEXT",
    "ProgramData",
    "ProgramFiles",
    "ProgramFiles(x86)",
    "ProgramW6432",
    "OS",
    "PROCESSOR_ARCHITECTURE",
    "NUMBER_OF_PROCESSORS",
];

/// Where cells without namespaces make their folders.
pub fn temp_folder() -> PathBuf {
    // A socket's path holds 104 bytes on macOS, and the user's own temporary folder takes over half of them.
    if cfg!(target_os = "macos") { "/tmp".into() } else { env::temp_dir() }
}

/// Where confined cells keep copies of the user's files. Many settings and hooks make an exception for all below `/tmp`.
pub fn temp_folder_for_copies() -> PathBuf {
    let is_chosen = cfg!(target_os = "linux") && env::temp_dir() != Path::new("/tmp");
    if is_chosen || tempfile::tempfile_in("/var/tmp").is_err() { temp_folder() } else { "/var/tmp".into() }
}

/// Git Bash: the one beside a `git` on PATH, or in its usual place. The `bash` on PATH may be WSL's.
pub fn git_bash() -> Option<PathBuf> {
    if !cfg!(windows) {
        return None;
    }
    let on_path = which::which_all_global("git").into_iter().flatten();
    let around =
        on_path.flat_map(|git| git.ancestors().skip(2).take(2).map(Path::to_owned).collect::<Vec<_>>());
    let usual = env::var_os("ProgramFiles").map(|folder| Path::new(&folder).join("Git"));
    let is_git =
        |root: &PathBuf| ["bin/bash.exe", "cmd/git.exe"].iter().all(|file| root.join(file).is_file());
    around.chain(usual).find(is_git).map(|root| root.join("bin").join("bash.exe"))
}

/// Where a cell looks for the machine's programs.
fn system_path() -> String {
    if cfg!(windows) {
        let git = git_bash().and_then(|bash| Some(bash.parent()?.display().to_string()));
        let windows = env::var("SystemRoot").into_iter().flat_map(|root| {
            [r"\System32", "", r"\System32\Wbem", r"\System32\WindowsPowerShell\v1.0"]
                .map(|folder| format!("{root}{folder}"))
        });
        git.into_iter().chain(windows).collect::<Vec<_>>().join(";")
    } else if cfg!(target_os = "macos") {
        "/opt/homebrew/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin".into()
    } else {
        "/usr/local/bin:/usr/bin:/bin".into()
    }
}

/// Finds a program as a cell would.
pub fn find_program(name: &str) -> io::Result<PathBuf> {
    which::which_in(name, Some(system_path()), "/").map_err(io::Error::other)
}

fn windows_variables() -> impl Iterator<Item = (&'static str, String)> {
    WINDOWS_VARIABLES.into_iter().filter_map(|name| Some((name, env::var(name).ok()?)))
}

/// All that a process in a cell is told of its surroundings.
pub fn environment(home: &Path, temp: &Path, bin: Option<&Path>) -> BTreeMap<String, String> {
    let text = |path: &Path| path.display().to_string();
    let separator = if cfg!(windows) { ';' } else { ':' };
    let path = bin.map_or_else(system_path, |bin| format!("{}{separator}{}", bin.display(), system_path()));
    let mut variables = vec![
        ("HOME", text(home)),
        ("TMPDIR", text(temp)),
        ("PATH", path),
        ("TERM", "xterm-256color".into()),
        ("LANG", if cfg!(target_os = "macos") { "en_US.UTF-8" } else { "C.UTF-8" }.into()),
    ];
    if cfg!(windows) {
        variables.extend(windows_variables());
        variables.extend([
            ("USERPROFILE", text(home)),
            ("APPDATA", text(&home.join(r"AppData\Roaming"))),
            ("LOCALAPPDATA", text(&home.join(r"AppData\Local"))),
            ("TEMP", text(temp)),
            ("TMP", text(temp)),
        ]);
        // Some programs find the home by these two.
        if let Some((drive, path)) = text(home).split_at_checked(2) {
            variables.extend([("HOMEDRIVE", drive.into()), ("HOMEPATH", path.into())]);
        }
    } else {
        // Each system's usual shell. That of macOS is zsh, and its bash is too old for many commands.
        let shell = if cfg!(target_os = "macos") { "zsh" } else { "bash" };
        variables.push(("SHELL", text(&find_program(shell).unwrap_or("/bin/sh".into()))));
    }
    variables.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

/// Starts a worker with none of the user's variables. On Unix it leaves the user's terminal by itself.
pub fn set_apart(worker: &mut tokio::process::Command) {
    worker.env_clear();
    #[cfg(windows)]
    {
        // A hidden console of its own, which the user's keys do not reach and the agent cannot draw over.
        worker.creation_flags(windows_sys::Win32::System::Threading::CREATE_NO_WINDOW);
        // The PATH lets the worker find the same Git as the engine did.
        worker.envs(windows_variables()).env("PATH", system_path());
    }
}
