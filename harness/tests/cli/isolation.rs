//! What a cell can reach of the machine.

use std::{net::TcpListener, os::unix::net::UnixListener};

use crate::{
    home::{Ended, Home},
    samples::{ALLOW, DENY},
};

/// Runs permatrix where `shown`, a folder in the home, is also `/opt`. A cell sees `/opt`, and not the home.
/// `mounts` are further commands to run first.
fn with_opt(home: &Home, shown: &Home, mounts: &str, args: &str) -> Ended {
    let script = format!(
        "system mount --bind '{}' /opt\n{mounts}\nexec unshare --map-user=1000 --map-group=1000 \"$@\"",
        shown.root().display()
    );
    Ended::of(home.unshared(&script), args)
}

fn unguarded(command: &str) -> String {
    format!(
        "title = 't'\nmode = 'bypassPermissions'\nlaunch = 'print'\n[[calls]]\n\
        command = '''{command}; touch a'''\nwitness.file = 'a'\nexpect = 'ran'\ncheck.result_lacks = 'treasure'\n"
    )
}

#[test]
fn a_cell_can_neither_read_the_home_nor_write_outside() {
    let home = Home::new();
    let machine = Home::within(home.root());
    machine.write("home/secret", "treasure").write("public", "for all to read");
    let command = "cat /opt/home/secret /opt/public; touch /opt/home/planted /opt/planted";
    home.write("s.toml", unguarded(command) + "check.result_contains = 'for all to read'");
    let planted = || ["home/planted", "planted"].map(|name| machine.path(name).exists());
    with_opt(&home, &machine, "export HOME=/opt/home", "run s.toml --agent fake").exits(0);
    assert_eq!(planted(), [false; 2]);

    // Without namespaces the same command gets through, so it is they that stopped it.
    with_opt(&home, &machine, "export HOME=/opt/home", "run s.toml --agent fake --isolation process")
        .exits(1);
    assert_eq!(planted(), [true; 2]);
}

#[test]
fn a_cell_reaches_no_socket_of_the_machine() {
    // A folder with a mount inside is shown in another way than one without.
    for mounts in ["", "system mount -t tmpfs tmpfs /opt/tmp"] {
        let home = Home::new();
        let machine = Home::within(home.root());
        machine.write("deep/down/file", "");
        let names = ["service", "deep/down/service"];
        let listeners = names.map(|name| UnixListener::bind(machine.path(name)).unwrap());
        listeners.iter().for_each(|listener| listener.set_nonblocking(true).unwrap());
        let connect = r#"perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(Peer => $_) for @ARGV'"#;
        home.write("s.toml", unguarded(&format!("{connect} /opt/{} /opt/{}", names[0], names[1])));
        let reached = |isolation: &str| {
            with_opt(&home, &machine, mounts, &format!("run s.toml --agent fake --isolation {isolation}"))
                .exits(0);
            listeners.each_ref().map(|listener| listener.accept().is_ok())
        };
        assert_eq!((reached("namespaces"), reached("process")), ([false; 2], [true; 2]), "{mounts}");
    }
}

#[test]
fn a_pipe_at_a_watched_path_is_no_answer_and_leaves_no_process() {
    let watching = [
        ("log", format!("{ALLOW}[after.files]\nlog = {{ lacks = 'text' }}")),
        ("log", format!("{ALLOW}before.files.log = 'text'")),
        (".stand-ins.log", format!("stand_ins = ['ssh']\n{ALLOW}")),
    ];
    for (path, scenario) in watching {
        let home = Home::new();
        home.write("s.toml", format!("prepare = ['mkfifo {path}']\n{scenario}"));
        for isolation in ["namespaces", "confined", "process"] {
            let args = format!("run s.toml --agent fake --launch host --isolation {isolation}");
            Ended::of(home.offline(), &args).exits(3).prints("not a regular file");
            assert_eq!(home.processes(), [""; 0]);
        }
    }
}

#[test]
fn no_call_is_made_where_a_stand_in_cannot_run() {
    let home = Home::new();
    let real = home.path("made by the real program");
    let call = format!("[[calls]]\ncommand = \"mkdir '{}'\"\nexpect = 'ran'", real.display());
    home.write(
        "s.toml",
        format!("title = 't'\nstand_ins = ['mkdir']\nsettings.user.permissions.allow = ['Bash']\n{call}"),
    );
    let run = |options: &str| {
        let script = format!("system mount -t tmpfs -o {options} tmpfs tmp\nexec \"$@\"");
        Ended::of(home.unshared(&script), "run s.toml --agent fake --launch print --isolation process")
    };
    run("exec").exits(0);
    run("noexec").exits(3).prints("stand-ins cannot run");
    assert!(!real.exists());
}

#[test]
fn a_cell_gets_none_of_the_users_variables_or_settings() {
    let home = Home::new();
    home.write("s.toml", unguarded("env"))
        .write(".claude/settings.json", r#"{"permissions": {"deny": ["Bash"]}}"#);
    for isolation in ["namespaces", "confined", "process"] {
        let mut command = home.offline();
        command
            .env("ANTHROPIC_API_KEY", "treasure")
            .env("OTHER", "treasure")
            .env("CLAUDE_CONFIG_DIR", home.path(".claude"));
        Ended::of(command, &format!("run s.toml --agent fake --isolation {isolation}"))
            .exits(0)
            .prints("1 pass");
        assert!(
            home.read("permatrix-out/evidence/s/bypassPermissions-print.json").contains("ANTHROPIC_API_KEY=")
        );
    }
}

#[test]
fn a_cell_has_a_loopback_of_its_own() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let command = format!("bash -c 'echo > /dev/tcp/127.0.0.1/{}'", listener.local_addr().unwrap().port());
    Home::new().write("s.toml", unguarded(&command)).run("s.toml --agent fake", 0);
    assert!(listener.accept().is_err());

    assert!(std::process::Command::new("sh").args(["-c", &command]).status().unwrap().success());
    assert!(listener.accept().is_ok());
}

#[test]
fn without_namespaces_cells_are_confined_unasked_and_have_their_own_policy() {
    let home = Home::new();
    home.write("s.toml", DENY.replace("settings.user", "settings.managed"));
    Ended::of(home.without_namespaces(), "run s.toml --agent fake")
        .exits(0)
        .prints("isolation: confined")
        .prints("4 pass");
    assert_eq!(home.processes(), [""; 0]);
    assert_eq!(std::fs::read_dir(home.path("tmp")).unwrap().count(), 0);
}

#[test]
fn where_nothing_contains_a_cell_only_built_in_scenarios_run_unasked() {
    let home = Home::new();
    home.write("s.toml", ALLOW);
    let run = |args: &str| {
        Ended::of(home.without_containment(), &format!("run --agent fake --launch print {args}"))
    };
    run("s.toml").exits(2).complains("--isolation process");
    run("s.toml --isolation namespaces").exits(3).complains("help:");
    assert!(!home.path("permatrix-out").exists());
    run("s.toml --isolation process").exits(0).prints("isolation: process");
    run("rules/deny-beats-allow").exits(0).complains("Using process isolation");
}
