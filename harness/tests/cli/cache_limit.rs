//! The size limit of the cache of agents.

use std::{fs, process::Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::{
    home::{BINARY, Ended, Home},
    processes::wait_until,
    releases::{SOUND, downloads, published},
};

/// Releases 3.0.0 to 3.0.6, of a little over 1 MB each.
fn home() -> Home {
    let home = published(&[SOUND; 4]);
    for version in ["3.0.0", "3.0.2", "3.0.4", "3.0.6"] {
        let body = format!("{}\n#{}", home.fake_agent(SOUND), "x".repeat(1_000_000));
        home.script(&format!("registry/{version}/package/claude"), &body);
    }
    home
}

fn with_limit(home: &Home, limit: &str, args: &str) -> Ended {
    let mut command = home.command(BINARY);
    command.env("PERMATRIX_CACHE_LIMIT", limit);
    Ended::of(command, args)
}

fn use_in_turn(home: &Home, limit: &str, versions: &[&str]) {
    for version in versions {
        with_limit(home, limit, &format!("run guard.toml --agent {version}")).exits(0);
    }
}

fn cached(home: &Home) -> Vec<String> {
    let listing = home.permatrix("agent list").exits(0).stdout;
    listing.lines().map(|line| line.split(' ').next().unwrap().to_owned()).collect()
}

#[test]
fn the_least_recently_used_version_goes_first() {
    let home = home();
    use_in_turn(&home, "2.5MB", &["3.0.0", "3.0.2", "3.0.0", "3.0.4"]);
    assert_eq!(cached(&home), ["3.0.0", "3.0.4"]);
    assert_eq!(downloads(&home), ["3.0.0", "3.0.2", "3.0.4"]);
}

#[test]
fn an_installed_version_stays_also_when_it_is_repaired() {
    let home = home();
    use_in_turn(&home, "1GB", &["3.0.0"]);
    home.permatrix("agent install 3.0.0 3.0.2").exits(0);
    home.write("cache/agents/3.0.2/claude", "damaged");
    use_in_turn(&home, "0", &["3.0.2", "3.0.4", "3.0.6"]);
    assert_eq!(cached(&home), ["3.0.0", "3.0.2", "3.0.6"]);
}

#[test]
fn a_version_stays_while_this_or_another_run_uses_it() {
    let home = home();
    with_limit(&home, "0", "diff 3.0.2 3.0.4 guard.toml").exits(0);

    home.write("slow.toml", home.read("guard.toml") + "before.wait = '1h'");
    let mut command = home.command(BINARY);
    command
        .args("run slow.toml --agent 3.0.0 --out slow".split(' '))
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let mut slow = command.spawn().unwrap();
    wait_until("it has its agent", || fs::exists(home.path("cache/agents/3.0.0/claude")).unwrap());
    use_in_turn(&home, "0", &["3.0.6"]);
    let while_in_use = cached(&home);
    kill_process(Pid::from_child(&slow), Signal::INT).unwrap();
    slow.wait().unwrap();
    assert_eq!(while_in_use, ["3.0.0", "3.0.6"]);
    use_in_turn(&home, "0", &["3.0.6"]);
    assert_eq!(cached(&home), ["3.0.6"]);
}

#[test]
fn a_limit_that_is_no_size_drops_nothing() {
    let home = home();
    use_in_turn(&home, "1GB", &["3.0.0"]);
    for limit in ["5", "lots", "-1GB", "1,5GB"] {
        with_limit(&home, limit, "run guard.toml --agent 3.0.2").exits(2).complains("which is not a size");
    }
    assert_eq!(cached(&home), ["3.0.0"]);
}
