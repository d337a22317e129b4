//! Starting permatrix so that its processes can be told from all others, and waiting for events.

use std::{
    fs,
    path::PathBuf,
    process::Command,
    thread,
    time::{Duration, Instant},
};

use crate::home::Home;

/// Only a test that has failed waits this long.
const PATIENCE: Duration = Duration::from_secs(180);

/// `system` runs a program of the machine, whose folders stay off the PATH that permatrix gets.
///
/// The script gets a `/tmp` that holds only the home. It runs under the id of another user, and a
/// `/tmp/cc-daemon-UID` that the tester owned would keep that user's real agent from starting in the background.
const UNSHARED_START: &str = r#"
set -e
system() { PATH=/usr/bin:/bin:/usr/sbin:/sbin command "$@"; }
system ip link set lo up
system mount -t tmpfs tmpfs /tmp
system mkdir -p "$PWD"
system mount --no-canonicalize --rbind . "$PWD"
cd "$PWD"
"#;

#[track_caller]
pub fn wait_until(what: &str, mut happened: impl FnMut() -> bool) {
    let started = Instant::now();
    while !happened() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(25));
    }
}

impl Home {
    /// The binary under a path of this home's. Workers, probes and the fake agent then all bear that path.
    pub fn own_binary(&self) -> PathBuf {
        self.copy_of_binary("permatrix")
    }

    /// The command lines of the processes that run `own_binary`.
    pub fn processes(&self) -> Vec<String> {
        let binary = self.own_binary().display().to_string();
        let lines =
            fs::read_dir("/proc").unwrap().flatten().flat_map(|entry| fs::read(entry.path().join("cmdline")));
        let lines = lines.map(|line| String::from_utf8_lossy(&line).replace('\0', " "));
        lines.filter(|line| line.starts_with(&binary)).collect()
    }

    /// `own_binary` as an ordinary user in a network of its own, which process isolation would not give it.
    pub fn offline(&self) -> Command {
        self.unshared(r#"exec unshare --map-user=1000 --map-group=1000 "$@""#)
    }

    /// `own_binary`, offline, where further namespaces are forbidden.
    pub fn without_namespaces(&self) -> Command {
        self.unshared(
            r#"for kind in user net; do echo 0 > /proc/sys/user/max_${kind}_namespaces; done; exec "$@""#,
        )
    }

    /// The same, on a kernel whose Landlock is too old for confinement.
    pub fn without_containment(&self) -> Command {
        let mut command = self.without_namespaces();
        command.env("PERMATRIX_LANDLOCK_ABI", "1");
        command
    }

    /// Runs a script in new user, mount and network namespaces. Its `"$@"` is permatrix with its arguments.
    pub fn unshared(&self, script: &str) -> Command {
        let unshare = which::which("unshare").expect("these tests need unshare, from util-linux");
        let script = script.replace("exec unshare", &format!("exec {}", unshare.display()));
        let mut command = self.command(unshare);
        command
            .args(["-rmn", "/bin/sh", "-c", &format!("{UNSHARED_START}{script}"), "sh"])
            .arg(self.own_binary());
        command
    }
}
