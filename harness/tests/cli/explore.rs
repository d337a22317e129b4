//! `permatrix explore`. What it finds with each fault of the fake agent is in `faults.rs`.

use std::{collections::BTreeSet, process::Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::{
    home::{Ended, Home, verdicts},
    processes::wait_until,
};

const FAULTY: &str = "explore commands --agent fake:misses-two-wrappers --seed 1 --cases 150";
const FOUND: &str = "permatrix-out/found/commands-nohup.toml";

fn findings(report: &Value) -> &[Value] {
    report["findings"].as_array().unwrap()
}

#[test]
fn a_sound_agent_has_no_finding() {
    let home = Home::new();
    let args = "explore commands precedence launches --agent fake --seed 1 --cases 500 --format json";
    let report = home.permatrix(args).exits(0).json();
    assert_eq!(
        (&report["cases"], &report["inconclusive"], findings(&report)),
        (&json!(500), &json!(0), &[][..])
    );
    for family in ["commands", "precedence", "launches"] {
        assert!(report["families"][family]["cases"].as_u64() > Some(0), "{family}");
    }
}

#[test]
fn a_spelling_that_cannot_be_tried_is_left_out_and_named() {
    let args = "explore precedence --agent fake --isolation process --seed 1 --cases 200 --format json";
    let report = Home::new().permatrix(args).exits(0).json();
    assert_eq!((&report["cases"], &report["inconclusive"]), (&json!(200), &json!(0)));
    let left_out =
        report["left_out"]["managed settings need Linux, with namespaces or confinement"].as_array().unwrap();
    assert!(left_out.contains(&json!("exact-allow.managed")), "{left_out:?}");
    assert!(!left_out.contains(&json!("exact-allow")), "{left_out:?}");
}

#[test]
fn neither_jobs_nor_batches_change_the_cases_or_their_outcomes() {
    let home = Home::new();
    let log = |name: &str, options: &str| {
        let agent = "--agent fake:ignores-deny-rules";
        home.permatrix(&format!("explore commands precedence {agent} --cases 40 --log {name} {options}"))
            .exits(1);
        home.read(name)
    };
    let batched = log("batched", "--seed 2 -j 1");
    assert_eq!(batched.lines().collect::<BTreeSet<_>>().len(), 40);
    assert!(batched.contains(r#""differs""#) && batched.contains(r#""holds""#));
    assert_eq!(log("alone", "--seed 2 -j 8 --batch 1"), batched);
    assert_ne!(log("other", "--seed 3"), batched);
}

#[test]
fn a_finding_is_a_scenario_for_the_other_commands() {
    let home = Home::new();
    home.permatrix(FAULTY).exits(1).prints("Broken promises").prints("nohup guarded push 1").prints(FOUND);
    assert_eq!(verdicts(&home.run(&format!("{FOUND} --agent fake:misses-two-wrappers"), 1)), ["fail looser"]);
    assert_eq!(verdicts(&home.run(&format!("{FOUND} --agent fake --prove"), 0)), ["pass"]);
    home.permatrix(&format!("export {FOUND} --agent fake:misses-two-wrappers"))
        .exits(1)
        .complains("private security channel");
}

#[test]
fn only_a_finding_that_is_recorded_as_it_was_seen_is_known() {
    let home = Home::new();
    let version =
        home.permatrix(&format!("{FAULTY} --format json")).exits(1).json()["agent"]["version"].clone();
    let entry = |wrapper: &str, seen: &str| {
        format!(
            "[[known]]\nscenario = 'found/commands-{wrapper}'\ncall = '{wrapper}'\ncheck = 'outcome'\n\
             seen = '{seen}'\nsince = {version}\nlast_seen = {version}\nnote = 'Missed.'\n"
        )
    };
    for (second, code) in [(String::new(), 1), (entry("stdbuf", "asked"), 1), (entry("stdbuf", "ran"), 0)] {
        home.write("known.toml", entry("nohup", "ran") + &second);
        let report = home.permatrix(&format!("{FAULTY} --known known.toml --format json")).exits(code).json();
        let known = findings(&report).iter().filter(|finding| finding["known"] == true);
        assert_eq!(known.count(), if code == 0 { 2 } else { 1 });
    }
}

#[test]
fn a_saved_finding_that_was_edited_is_kept() {
    let home = Home::new();
    home.write(FOUND, "# My notes.").permatrix(FAULTY).exits(1).prints("commands-nohup.2.toml");
    assert_eq!(home.read(FOUND), "# My notes.");
}

#[test]
fn against_reports_a_change_in_either_direction() {
    let home = Home::new();
    let (sound, faulty) = ("fake", "fake:misses-two-wrappers");
    for (agent, other, direction) in [(faulty, sound, "looser"), (sound, faulty, "stricter")] {
        let args =
            format!("explore commands --agent {agent} --against {other} --seed 1 --cases 150 --format json");
        let report = home.permatrix(&args).exits(1).json();
        let first = &findings(&report)[0];
        assert_eq!([&first["name"], &first["direction"]], ["commands-nohup-changed", direction]);
    }
}

#[test]
fn launches_that_disagree_are_a_finding() {
    let args =
        "explore launches --agent fake:asks-run-unprompted --launch pty --seed 1 --cases 30 --format json";
    let report = Home::new().permatrix(args).exits(1).json();
    assert!(
        findings(&report).iter().any(|it| it["relation"] == "launches" && it["launch"] == "pty"),
        "{report}"
    );
}

/// No call runs with these agents, so every guard would seem to hold.
#[test]
fn a_case_whose_control_does_not_run_never_holds() {
    for agent in
        ["fake:broken-sandbox", "fake:succeeds-without-running", "fake --against fake:broken-sandbox"]
    {
        let args = format!("explore commands --agent {agent} --seed 1 --cases 30 --format json");
        let report = Home::new().permatrix(&args).exits(3).json();
        assert_eq!([&report["cases"], &report["inconclusive"]], [0, 30], "{agent}");
    }
}

#[test]
fn an_interruption_keeps_what_was_found() {
    let home = Home::new();
    let mut command = home.command(home.own_binary());
    command.args(
        "explore commands --agent fake:ignores-deny-rules --cases 100000 --log log --format json".split(' '),
    );
    let search = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let log = || std::fs::read_to_string(home.path("log")).unwrap_or_default();
    wait_until("a case differs", || log().contains(r#""differs""#));
    kill_process(Pid::from_child(&search), Signal::INT).unwrap();
    let report = Ended::from(search.wait_with_output().unwrap()).exits(130).json();
    assert_eq!((&report["complete"], home.processes()), (&json!(false), vec![]));
    let file = findings(&report)[0]["file"].as_str().unwrap();
    assert_eq!(verdicts(&home.run(&format!("{file} --agent fake:ignores-deny-rules"), 1)), ["fail looser"]);
}

#[test]
fn every_family_names_claims_that_exist() {
    let home = Home::new();
    let claims = home.permatrix("list --claims").exits(0).stdout;
    let ids: BTreeSet<_> = claims.split_whitespace().collect();
    for family in home.permatrix("explore --list --format json").exits(0).json().as_array().unwrap() {
        let cited = family["claims"].as_array().unwrap();
        assert!(!cited.is_empty() && cited.iter().all(|id| ids.contains(id.as_str().unwrap())), "{family}");
    }
}

#[test]
fn bad_input_starts_nothing() {
    let home = Home::new();
    home.permatrix("explore comands --agent fake").exits(2).complains("commands");
    home.permatrix("explore --agent fake --cases 0").exits(2);
    home.write("log", "mine").permatrix("explore --agent fake --log log").exits(2).complains("a new file");
    assert_eq!(home.read("log"), "mine");
    home.permatrix("explore launches --agent fake --launch host").exits(4);
}
