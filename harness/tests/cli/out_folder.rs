//! `--out`: what is written there, and what is never touched.

use std::os::unix::fs::symlink;

use crate::{
    home::{Ended, Home},
    samples::ALLOW,
};

const RUN: &str = "run s.toml --agent fake --launch print --out out";
const EVIDENCE: &str = "out/evidence/s/default-print.json";

fn home() -> Home {
    let home = Home::new();
    home.write("s.toml", ALLOW);
    home
}

#[test]
fn a_run_replaces_its_own_files_and_keeps_all_others() {
    let home = home();
    let theirs = ["out/notes.txt", "out/evidence/notes.json", "out/evidence/s/notes.json"];
    for name in theirs {
        home.write(name, "mine");
    }
    home.permatrix(RUN).exits(0);
    let printed = home
        .write("s.toml", ALLOW.replace("touch a", "touch b"))
        .permatrix(&format!("{RUN} --format json"))
        .exits(0);
    assert_eq!(printed.stdout, home.read("out/results.json"));
    assert!(printed.stdout.contains("touch b") && home.read(EVIDENCE).contains("touch b"));
    assert_eq!(theirs.map(|name| home.read(name)), ["mine"; 3]);
}

#[test]
fn a_foreign_file_in_the_way_is_refused_and_kept() {
    for (name, code) in [("out", 2), ("out/results.json", 2), (EVIDENCE, 3), ("out/evidence", 3)] {
        let home = home();
        home.write(name, r#"{"mine": true}"#).permatrix(RUN).exits(code).complains(name);
        assert_eq!(home.read(name), r#"{"mine": true}"#);
    }
}

#[test]
fn a_link_does_not_lead_a_write_to_a_foreign_file() {
    for name in ["out/results.json", EVIDENCE] {
        let home = home();
        home.write("out/evidence/s/.keep", "").write("precious", "mine");
        symlink(home.path("precious"), home.path(name)).unwrap();
        assert_ne!(home.permatrix(RUN).code, Some(0));
        assert_eq!(home.read("precious"), "mine");
    }
}

#[test]
fn a_full_disk_is_exit_3_and_leaves_no_earlier_results_to_pass_for_the_new() {
    let home = home();
    let script = r#"system mkdir out
        system mount -t tmpfs -o size=4m tmpfs out
        "$@" > first.txt
        system cat /dev/zero > out/filler 2> /dev/null || true
        "$@" --repeat 2 && code=0 || code=$?
        system cp out/results.json after.json
        system ls -A out > listing
        exit $code"#;
    Ended::of(home.unshared(script), RUN).exits(3).complains("No space left").prints("2 pass");
    assert!(home.read("first.txt").contains("1 pass"));
    home.permatrix("report after.json").exits(3).prints("INCOMPLETE");
    assert_eq!(home.read("listing"), "evidence\nfiller\nresults.json\n");
}
