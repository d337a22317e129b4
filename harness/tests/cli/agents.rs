//! Finding and downloading agents, against a mock npm.

use std::{
    fs,
    os::unix::{fs::symlink, process::CommandExt},
    process::Stdio,
};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::{
    home::{BINARY, Ended, Home, verdicts},
    processes::wait_until,
    samples::ALLOW,
};

/// Knows 2.1.357 and 2.1.358, which are the fake agent. It packs nothing while the file `hold` exists.
const NPM: &str = r#"echo "$*" >> "$HOME/npm.log"
case "$1 $2" in
    view*@latest) echo '"2.1.358"' ;;
    pack*@2.1.35[78])
        while [ -e "$HOME/hold" ]; do sleep 0.05; done
        tar -czf "$4/agent.tgz" -C "$HOME/registry" package ;;
    *) echo 'npm error code ETARGET' >&2; exit 1 ;;
esac"#;

pub fn fake_as_script() -> String {
    format!("exec '{BINARY}' __fake-agent none \"$@\"")
}

pub fn with_npm() -> Home {
    let home = Home::new();
    home.script("bin/npm", NPM).script("registry/package/claude", &fake_as_script()).write("s.toml", ALLOW);
    home
}

fn downloads(home: &Home) -> usize {
    fs::read_to_string(home.path("npm.log"))
        .unwrap_or_default()
        .lines()
        .filter(|line| line.starts_with("pack"))
        .count()
}

fn listed(home: &Home) -> Vec<String> {
    let listing = home.permatrix("agent list").exits(0).stdout;
    listing.lines().map(|line| line.split(' ').next().unwrap().to_owned()).collect()
}

#[test]
fn a_missing_agent_or_npm_says_what_to_do() {
    let home = Home::new();
    home.write("s.toml", ALLOW);
    home.permatrix("run s.toml").exits(3).complains("no `claude` is on PATH").complains("--agent latest");
    home.permatrix("run s.toml --agent ./nowhere").exits(3).complains("check the path");
    for args in ["run s.toml --agent 2.1.358", "run s.toml --agent latest", "agent install 2.1.358"] {
        home.permatrix(args).exits(3).complains("npm is not on PATH").complains("install Node.js");
    }
    assert!(!home.path("permatrix-out/results.json").exists());
}

#[test]
fn the_agent_on_path_is_the_default() {
    let run = Home::new()
        .write("s.toml", ALLOW)
        .script("bin/claude", &fake_as_script())
        .run("s.toml --launch print", 0);
    assert_eq!((run.agent.version.as_str(), run.agent.sha256.len()), ("2.1.358", 64));
}

#[test]
fn agents_are_installed_listed_and_removed() {
    let home = with_npm();
    home.permatrix("agent list").exits(0).complains("agent install latest");
    home.permatrix("agent install latest 2.1.357").exits(0);
    assert_eq!(listed(&home), ["2.1.357", "2.1.358"]);
    assert_eq!(home.run("s.toml --agent 2.1.357 --launch print", 0).agent.version, "2.1.357");
    assert_eq!(downloads(&home), 2);
    home.permatrix("agent remove 2.1.357").exits(0);
    assert_eq!(listed(&home), ["2.1.358"]);
    home.permatrix("agent remove 2.1.357").exits(2).complains("not downloaded");
    home.permatrix("agent install fake").exits(2);
}

#[test]
fn a_failed_download_leaves_no_agent_and_can_be_tried_again() {
    let home = with_npm();
    home.permatrix("agent install 2.1.999").exits(3).complains("ETARGET").complains("npm view");
    fs::rename(home.path("registry/package/claude"), home.path("registry/package/other")).unwrap();
    home.permatrix("agent install 2.1.358").exits(3).complains("holds no claude");
    assert_eq!(listed(&home), [""; 0]);
    home.script("registry/package/claude", &fake_as_script()).permatrix("agent install 2.1.358").exits(0);
    assert_eq!(listed(&home), ["2.1.358"]);
}

#[test]
fn two_runs_at_once_download_once() {
    let home = with_npm();
    home.write("hold", "");
    let runs = ["a", "b"].map(|out| {
        let mut command = home.command(BINARY);
        command.args(["run", "s.toml", "--agent", "2.1.358", "--launch", "print", "--out", out]);
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    });
    let wants_the_lock = |run: &std::process::Child| {
        let open = fs::read_dir(format!("/proc/{}/fd", run.id())).into_iter().flatten().flatten();
        open.flat_map(|file| fs::read_link(file.path()))
            .any(|path| path.extension().is_some_and(|it| it == "lock"))
    };
    wait_until("both runs want the agent", || downloads(&home) > 1 || runs.iter().all(wants_the_lock));
    fs::remove_file(home.path("hold")).unwrap();
    for run in runs {
        Ended::from(run.wait_with_output().unwrap()).exits(0).prints("1 pass");
    }
    assert_eq!(downloads(&home), 1);
}

#[test]
fn a_damaged_copy_is_replaced_and_never_run() {
    let home = with_npm();
    home.permatrix("agent install 2.1.358").exits(0);
    let whole = home.read("cache/agents/2.1.358/claude");
    for (has_receipt, command) in [true, false].into_iter().flat_map(|has_receipt| {
        ["agent install 2.1.358", "run s.toml --agent 2.1.358 --launch print"]
            .map(|command| (has_receipt, command))
    }) {
        home.script("cache/agents/2.1.358/claude", "");
        match has_receipt {
            true => drop(home.permatrix("agent list").exits(0).complains("2.1.358 is damaged")),
            false => fs::remove_file(home.path("cache/agents/2.1.358/sha256")).unwrap(),
        }
        home.permatrix(command).exits(0).complains("is damaged");
        assert_eq!(home.read("cache/agents/2.1.358/claude"), whole);
    }
    fs::remove_file(home.path("bin/npm")).unwrap();
    home.run("s.toml --agent 2.1.358 --launch print", 0);
    home.script("cache/agents/2.1.358/claude", "");
    home.permatrix("run s.toml --agent 2.1.358").exits(3).complains("is damaged");
}

#[test]
fn an_interrupted_download_leaves_no_folder() {
    let home = with_npm();
    let folders = || {
        let entries = fs::read_dir(home.path("cache/agents")).unwrap().map(|entry| entry.unwrap().path());
        entries.filter(|path| path.is_dir()).count()
    };
    home.write("hold", "");
    for (started, signal) in [(1, Signal::INT), (2, Signal::KILL)] {
        let mut command = home.command(BINARY);
        let mut install = command
            .args(["agent", "install", "2.1.358"])
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .unwrap();
        wait_until("npm has started", || downloads(&home) == started);
        home.permatrix("agent list").exits(0);
        assert_eq!(folders(), 1, "a download that is under way was deleted");
        kill_process_group(Pid::from_child(&install), signal).unwrap();
        install.wait().unwrap();
        if signal == Signal::KILL {
            home.permatrix("agent list").exits(0);
        }
        assert_eq!(folders(), 0);
    }
}

/// This npm looks for a project as the real one does: upward, and past the first if that may be a workspace.
#[test]
fn npm_sees_no_project_around_the_working_folder_or_the_cache() {
    let home = with_npm();
    let search = r#"[ -f package.json ] && [ ! -e .npmrc ] || exit 1
        case "$*" in *--workspaces=false*) ;; *) exit 1 ;; esac"#;
    home.script("bin/npm", &format!("{search}\n{NPM}")).write("package.json", "{}").write(".npmrc", "");
    home.permatrix("agent install latest").exits(0);
    assert_eq!(listed(&home), ["2.1.358"]);
}

#[test]
fn a_version_managers_shim_is_not_taken_for_the_agent() {
    for manager in ["mise", "asdf"] {
        let home = Home::new();
        home.write("s.toml", ALLOW).script("installs/claude", &fake_as_script());
        let direct = home.run("s.toml --launch print --agent installs/claude", 0).agent;
        let program = format!("bin/{manager}");
        home.script(&program, r#"[ "$*" = "which claude" ] && echo "$HOME/installs/claude""#);
        match manager {
            "mise" => symlink(home.path(&program), home.path("bin/claude")).unwrap(),
            _ => _ = home.script("bin/claude", "# asdf-plugin: nodejs 22.0.0\nexec asdf exec claude \"$@\""),
        }
        assert_eq!(home.run("s.toml --launch print", 0).agent, direct);
        home.script(&program, "exit 1")
            .permatrix("run s.toml")
            .exits(3)
            .complains(&format!("a shim of {manager}"));
    }
}

#[test]
fn a_launch_that_a_version_lacks_is_skipped_with_the_reason() {
    let home = Home::new();
    let old = format!("[ \"$1\" = --version ] && echo 2.1.113 && exit\n{}", fake_as_script());
    let run = home.write("s.toml", ALLOW).script("agent", &old).run("s.toml --agent ./agent", 0);
    assert_eq!(verdicts(&run), ["pass", "pass", "skipped", "skipped"]);
    assert!(run.cells[2].reason.as_ref().unwrap().contains("pty needs 2.1.119"));
}

/// As with the real npm, `view` ignores the age limit, and `install` and `pack` obey it.
#[test]
fn latest_is_the_newest_release_that_npm_allows() {
    let home = with_npm();
    let limit = r#"case "$1 $2" in
        "config get") printf 'min-release-age=7\nbefore=null\n'; exit ;;
        install*) echo "{\"dependencies\": {\"${2%@*}\": \"2.1.357\"}}" > package.json; exit ;;
        pack*@2.1.358) exit 1 ;;
    esac"#;
    home.script("bin/npm", &format!("{limit}\n{NPM}"));
    home.permatrix("agent install latest").exits(0).complains("rules out 2.1.358");
    assert_eq!(listed(&home), ["2.1.357"]);
}
