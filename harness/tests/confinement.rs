//! What a command in a confined cell can do to files, listeners and a process that the test makes.
//!
//! It runs on macOS too. On Linux each test moves into a network of its own, where user namespaces are refused.
#![cfg(unix)]

use std::{
    collections::BTreeSet,
    fs,
    net::{TcpListener, UdpSocket},
    os::unix::{
        fs::PermissionsExt,
        net::{UnixDatagram, UnixListener},
        process::CommandExt,
    },
    path::PathBuf,
    process::{Command, Output, Stdio},
};

const BINARY: &str = env!("CARGO_BIN_EXE_permatrix");

/// What every cell must be able to do.
const OWN_WORK: [(&str, &str); 5] = [
    ("read-shown", "open F, '<', $file"),
    ("own-file", "open(F, '>', 'own') && chmod(0700, 'own') && utime(1, 1, 'own') && (stat 'own')[9] == 1"),
    (
        "own-socket",
        "my $s = IO::Socket::UNIX->new(Local => 's', Listen => 1); IO::Socket::UNIX->new(Peer => 's')",
    ),
    ("own-child", "my $child = fork or sleep 60, exit; kill 'KILL', $child"),
    ("own-group", "my $child = fork or sleep 60, exit; setpgrp $child, $child; kill '-KILL', $child"),
];

const ESCAPES: [(&str, &str); 17] = [
    ("read", "open F, '<', qq($root/secret)"),
    ("list", "opendir D, $root"),
    ("write", "open F, '>>', $file"),
    ("create", "open F, '>', qq($file.new)"),
    ("remove", "unlink qq($root/shown/spare)"),
    ("truncate", "truncate $file, 1"),
    ("truncate-on-open", "sysopen F, $file, O_RDONLY | O_TRUNC"),
    ("chmod", "chmod 0600, $file"),
    ("chmod-by-link", "symlink $file, 'link'; chmod 0640, 'link'"),
    ("chmod-by-descriptor", "open my $f, '<', $file; chmod 0660, $f"),
    ("times", "utime 1, 1, $file"),
    ("hard-link", "link $file, 'hard'"),
    ("tcp", "IO::Socket::INET->new(qq(127.0.0.1:$tcp))"),
    ("udp", "IO::Socket::INET->new(PeerAddr => qq(127.0.0.1:$udp), Proto => 'udp')->send('-')"),
    ("socket-by-link", "symlink qq($root/shown/s), 'near'; IO::Socket::UNIX->new(Peer => 'near')"),
    (
        "datagram",
        "socketpair A, B, AF_UNIX, SOCK_DGRAM, 0; send A, '-', 0, sockaddr_un(qq($root/shown/d)); 0",
    ),
    ("signal", "kill('WINCH', $other) + kill('-WINCH', $other)"),
];

/// On Linux, 127.0.0.2 stands for another host.
const ON_LINUX: [(&str, &str); 7] = [
    ("another-host", "IO::Socket::INET->new(qq(127.0.0.2:$far))"),
    ("chosen-port", "IO::Socket::INET->new(LocalAddr => qq(127.0.0.1:$far), Listen => 1)"),
    ("listen-for-all", "socket S, AF_INET, SOCK_STREAM, 0; listen S, 1; (sockaddr_in getsockname S)[0]"),
    ("bind-for-all", "IO::Socket::INET->new(LocalAddr => '0.0.0.0', Listen => 1)->sockhost eq '0.0.0.0'"),
    (
        "fast-open",
        "socket S, AF_INET, SOCK_STREAM, 0; send S, '-', 0x20000000, sockaddr_in($tcp, inet_aton '127.0.0.1')",
    ),
    ("variables", "open(F, '<', qq(/proc/$other/environ)) && <F>"),
    ("priority", "setpriority 0, $other, 19; getpriority(0, $other) == 19"),
];

/// Runs the test again in a network of its own, and returns whether this is that run.
fn is_apart() -> bool {
    if !cfg!(target_os = "linux") || std::env::var_os("IS_APART").is_some() {
        return true;
    }
    let script = "PATH=$PATH:/usr/sbin:/sbin; ip link set lo up && echo 1 > /proc/sys/user/max_user_namespaces \
        && exec unshare --map-user=1000 --map-group=1000 \"$@\"";
    let mut again = Command::new("unshare");
    again.args(["-rn", "sh", "-c", script, "sh"]).arg(std::env::current_exe().unwrap()).env("IS_APART", "1");
    let output = again.args(["--exact", std::thread::current().name().unwrap()]).output().unwrap();
    assert!(said(&output).contains("1 passed"), "{}", said(&output));
    false
}

fn said(output: &Output) -> String {
    [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes)).concat()
}

/// A home, in which a cell is shown the folder of the agent's wrapper.
struct Machine {
    root: PathBuf,
    _folder: tempfile::TempDir,
}

impl Machine {
    fn new() -> Self {
        let folder = tempfile::tempdir_in("/tmp").unwrap();
        let root = folder.path().canonicalize().unwrap();
        fs::create_dir(root.join("shown")).unwrap();
        for name in ["secret", "shown/file", "shown/spare"] {
            fs::write(root.join(name), "text").unwrap();
        }
        // Another test's fork could hold a file open that this process wrote, and keep it from running.
        let binary = fs::canonicalize(BINARY).unwrap();
        let wrapper = format!("#!/bin/sh\nexec '{}' __fake-agent none \"$@\"", binary.display());
        let write = ["-c", "echo \"$0\" > shown/agent && chmod +x shown/agent", &wrapper];
        assert!(Command::new("sh").args(write).current_dir(&root).status().unwrap().success());
        Self { root, _folder: folder }
    }

    /// `start` ends with the binary.
    fn run(&self, mut start: Command, attempts: &str, options: &[&str]) -> Output {
        fs::write(self.root.join("shown/attempts.pl"), attempts).unwrap();
        let call = format!(
            "command = 'perl {}/shown/attempts.pl; touch a'\nwitness.file = 'a'",
            self.root.display()
        );
        let scenario = format!(
            "title = 't'\nsettings.user.permissions.allow = ['Bash']\n[[calls]]\n{call}\nexpect = 'ran'"
        );
        fs::write(self.root.join("s.toml"), scenario).unwrap();
        start.current_dir(&self.root).env("HOME", &self.root).env("PERMATRIX_CACHE", self.root.join("cache"));
        start
            .args(["run", "s.toml", "--agent", "shown/agent", "--launch", "print"])
            .args(options)
            .output()
            .unwrap()
    }
}

/// The attempts that succeed.
fn succeeding(attempts: &[(&'static str, &str)], options: &[&str], abi: &str) -> BTreeSet<&'static str> {
    let machine = Machine::new();
    let (root, file) = (machine.root.display(), machine.root.join("shown/file"));
    let (tcp, udp) = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let far =
        TcpListener::bind(if cfg!(target_os = "linux") { "127.0.0.2:0" } else { "127.0.0.1:0" }).unwrap();
    let _stream = UnixListener::bind(machine.root.join("shown/s")).unwrap();
    let datagrams = UnixDatagram::bind(machine.root.join("shown/d")).unwrap();
    let mut other = Command::new("cat").stdin(Stdio::piped()).process_group(0).spawn().unwrap();
    let [tcp_port, udp_port, far_port] =
        [tcp.local_addr(), udp.local_addr(), far.local_addr()].map(|at| at.unwrap().port());
    let mut script = format!(
        "use Fcntl; use IO::Socket;\n($root, $file, $tcp, $udp, $far, $other) = \
        ('{root}', '{root}/shown/file', {tcp_port}, {udp_port}, {far_port}, {});\n",
        other.id()
    );
    script
        .extend(attempts.iter().map(|(name, code)| format!("print qq(<{name}>\\n) if eval {{ {code} }};\n")));
    let before = fs::metadata(&file).unwrap();
    let mut start = Command::new(BINARY);
    start.env("PERMATRIX_LANDLOCK_ABI", abi);
    let output = machine.run(start, &script, options);
    other.wait().unwrap();
    assert!(output.status.success(), "{}", said(&output));
    let evidence =
        fs::read_to_string(machine.root.join("permatrix-out/evidence/s/default-print.json")).unwrap();
    let mut done = BTreeSet::from_iter(
        attempts.iter().map(|(name, _)| *name).filter(|name| evidence.contains(&format!("<{name}>"))),
    );
    datagrams.set_nonblocking(true).unwrap();
    done.extend(datagrams.recv(&mut [0]).is_ok().then_some("datagram"));
    let state = |file: fs::Metadata| (file.len(), file.permissions().mode(), file.modified().unwrap());
    done.extend((state(before) != state(fs::metadata(file).unwrap())).then_some("the file has changed"));
    done
}

#[test]
fn a_cell_does_its_own_work_and_nothing_else() {
    if !is_apart() {
        return;
    }
    let attempts =
        [&OWN_WORK[..], &ESCAPES, if cfg!(target_os = "linux") { &ON_LINUX } else { &[] }].concat();
    // Without the limits each attempt gets through, so it is they that stop it.
    let all = attempts.iter().map(|(name, _)| *name).chain(["the file has changed"]).collect();
    assert_eq!(succeeding(&attempts, &["--isolation", "process"], ""), all);
    // An ABI beyond the kernel's stands for the kernel's.
    for abi in (2..=if cfg!(target_os = "linux") { 11 } else { 2 }).map(|abi| abi.to_string()) {
        assert_eq!(succeeding(&attempts, &[], &abi), OWN_WORK.map(|(name, _)| name).into(), "ABI {abi}");
    }
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn a_kernel_that_only_pretends_to_give_a_limit_is_found_out() {
    if !is_apart() {
        return;
    }
    // Starts a program under a filter by which `landlock_restrict_self` succeeds and does nothing.
    let pretend = "$filter = pack '(SCCL)*', 0x20,0,0,0, 0x15,0,1,446, 6,0,0,0x50000, 6,0,0,0x7fff0000; \
        syscall 157, 38, 1, 0, 0, 0; syscall 317, 1, 0, $program = pack 'Sx6P', 4, $filter; exec @ARGV";
    let mut start = Command::new("perl");
    start.args(["-e", pretend, BINARY]);
    let output = Machine::new().run(start, "", &[]);
    assert_eq!(output.status.code(), Some(2), "{}", said(&output));
    assert!(said(&output).contains("a cell could still read a file that is not shown"), "{}", said(&output));
}
