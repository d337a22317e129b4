//! `permatrix doctor`.

use serde_json::Value;

use crate::{
    agents::{fake_as_script, with_npm},
    home::{Ended, Home},
};

/// The names of what does not work, each of which must come with a fix. The sandbox depends on the machine.
#[track_caller]
fn broken(ended: Ended, code: i32) -> Vec<String> {
    let report = ended.exits(code).json();
    assert_eq!(report["ready"], code == 0);
    let findings = report["findings"].as_array().unwrap();
    assert!(findings.iter().all(|finding| finding["fix"].is_null() == (finding["ok"] == true)), "{report}");
    let failed = findings.iter().filter(|finding| finding["ok"] == false && finding["name"] != "sandbox");
    failed.map(|finding| finding["name"].as_str().unwrap().to_owned()).collect()
}

const JSON: &str = "doctor --format json";

#[test]
fn cells_need_an_agent_or_a_way_to_get_one() {
    let home = Home::new();
    assert_eq!(broken(home.permatrix(JSON), 3), ["npm", "claude on PATH"]);
    home.permatrix("doctor").exits(3).prints("FAIL  claude on PATH").prints("fix: pass --agent latest");
    assert_eq!(broken(home.script("bin/claude", &fake_as_script()).permatrix(JSON), 0), ["npm"]);
    assert_eq!(broken(with_npm().permatrix(JSON), 0), ["claude on PATH"]);
}

#[test]
fn each_agent_is_started_and_only_inside_a_cell() {
    let home = with_npm();
    home.permatrix("agent install 2.1.357 2.1.358").exits(0);
    home.write("cache/agents/2.1.357/claude", "cut short");
    home.script("bin/claude", &format!("touch {:?}", home.path("escaped")));
    assert_eq!(broken(home.permatrix(JSON), 0), ["agent 2.1.357", "claude on PATH"]);
    home.permatrix("doctor")
        .exits(0)
        .prints("ok    agent 2.1.358")
        .prints("agent remove 2.1.357")
        .prints("Cells can run.");
    assert!(!home.path("escaped").exists());
}

#[test]
fn a_named_agent_is_tried_in_each_launch() {
    let home = with_npm();
    let tried = |agent: &str| home.permatrix(&format!("{JSON} --agent {agent}"));
    assert_eq!(broken(tried("fake"), 0), [""; 0]);
    assert_eq!(broken(tried("fake:broken-sandbox"), 0), [""; 0], "the trial needs no shell");
    assert_eq!(broken(tried("2.1.999"), 3), ["agent"]);
    home.script("agent", &format!("[ \"$1\" = --bg ] && exit 1\n{}", fake_as_script()));
    assert_eq!(broken(tried("./agent"), 3), ["launch bg"]);
}

#[test]
fn without_namespaces_the_next_isolation_is_tried() {
    let home = with_npm();
    let tried =
        |options: &str| Ended::of(home.without_namespaces(), &format!("{JSON} --agent fake {options}"));
    assert_eq!(broken(tried(""), 0), ["namespaces"]);
    assert_eq!(broken(tried("--isolation namespaces"), 3), ["namespaces"]);
    let too_old = Ended::of(home.without_containment(), &format!("{JSON} --agent fake")).prints("Linux 5.19");
    assert_eq!(broken(too_old, 0), ["namespaces", "confinement"]);
    std::fs::remove_dir(home.path("tmp")).unwrap();
    assert_eq!(broken(tried(""), 3), ["namespaces", "confinement", "process isolation"]);
}

#[test]
fn a_machine_without_terminals_is_not_ready() {
    let home = with_npm();
    let script = r#"system mount -t tmpfs tmpfs /dev/pts; exec "$@""#;
    assert_eq!(
        broken(Ended::of(home.unshared(script), &format!("{JSON} --isolation process")), 3),
        ["terminal", "claude on PATH"]
    );
}

/// Whether or not its programs are installed, it cannot start where namespaces are forbidden.
#[test]
fn the_sandbox_is_tried_and_not_just_looked_for() {
    let home = with_npm();
    let report = Ended::of(home.without_containment(), JSON).exits(0).json();
    let is_sandbox = |finding: &&Value| finding["name"] == "sandbox";
    let sandbox = report["findings"].as_array().unwrap().iter().find(is_sandbox).unwrap();
    assert_eq!(sandbox["ok"], false);
    assert!(sandbox["fix"].as_str().unwrap().contains("bubblewrap"));
}

#[test]
fn a_masked_proc_gets_its_own_advice() {
    let script =
        r#"system mount -t tmpfs tmpfs /proc/sysvipc; exec unshare --map-user=1000 --map-group=1000 "$@""#;
    let home = with_npm();
    let ended = Ended::of(home.unshared(script), "doctor").exits(0);
    ended.prints("parts of /proc are masked").prints("systempaths=unconfined").prints("ok    confinement");
}

#[test]
fn the_agent_of_an_editor_is_listed_and_named_where_it_is_another() {
    let home = with_npm();
    let folder = |version: &str| format!("anthropic.claude-code-{version}-linux-x64");
    let install = |editor: &str, version: &str| {
        let program = format!("{editor}/extensions/{}/resources/native-binary/claude", folder(version));
        home.script(&program, &format!("echo {version}"));
    };
    ["2.1.99", "2.1.300", "2.1.301"].into_iter().for_each(|version| install(".vscode", version));
    home.write(".vscode/extensions/.obsolete", format!(r#"{{"{}":true}}"#, folder("2.1.301")));
    install(".cursor", "2.1.358");
    home.permatrix("doctor")
        .exits(0)
        .prints("agent in VS Code  2.1.300 at")
        .prints("agent in Cursor   2.1.358 at");
    home.write("app/.claude/settings.json", "{}")
        .permatrix("check app")
        .exits(3)
        .complains("--agent 2.1.300");
    let checked =
        home.permatrix("check app --agent fake --launch host").exits(0).complains("--agent 2.1.300");
    assert!(!checked.stderr.contains("Cursor"), "{}", checked.stderr);
}
