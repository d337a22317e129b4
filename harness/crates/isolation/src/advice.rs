//! What to do where a kind of isolation does not work.

use std::{fs, path::Path};

use permatrix_reports::words::Isolation;

const USE_CONTAINER: &str = "run permatrix in its container, or pass --isolation process, \
    under which commands and hooks run with your own rights";

/// The advice for this machine, given why a trial cell failed.
pub fn help(isolation: Isolation, fault: &str) -> &'static str {
    let restriction = fs::read_to_string("/proc/sys/kernel/apparmor_restrict_unprivileged_userns");
    let is_container = ["/.dockerenv", "/run/.containerenv"].iter().any(|mark| Path::new(mark).exists());
    match isolation {
        Isolation::Process => "point TMPDIR at a folder that you can write to",
        _ if !cfg!(target_os = "linux") => USE_CONTAINER,
        // The kernel gives no new /proc to a process that sees one with parts covered.
        Isolation::Namespaces if fault.contains("mounts: /proc") => {
            "parts of /proc are masked, as in Docker; start the container with `--security-opt systempaths=unconfined`"
        }
        Isolation::Namespaces if is_container => {
            "start the container with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined \
            --security-opt systempaths=unconfined`"
        }
        Isolation::Namespaces if restriction.is_ok_and(|value| value.trim() == "1") => {
            "run `sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0`"
        }
        Isolation::Namespaces => {
            "allow user namespaces, as with `sudo sysctl -w user.max_user_namespaces=10000`"
        }
        Isolation::Confined if fault.contains("Landlock") => {
            "use Linux 5.19 or newer with `landlock` among its security modules; gVisor has none"
        }
        Isolation::Confined if fault.contains("seccomp") => {
            "run permatrix outside any other sandbox that supervises system calls, or use namespaces"
        }
        Isolation::Confined if fault.contains("its own") => {
            "let a process read its children's memory: `kernel.yama.ptrace_scope` must be 0 or 1"
        }
        Isolation::Confined => "point TMPDIR at a short path that you can write to, or use namespaces",
    }
}
