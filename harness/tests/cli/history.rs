//! `history record` on invented releases, and `history` on what it wrote and on the shipped data.

use serde_json::{Value, json};

use crate::{
    home::Home,
    releases::{BROKEN, GUARD, LOOSE, SOUND, downloads, published},
};

const RECORD: &str = "history record guard.toml --from 3.0.0 --to latest --every 4";
const ASK: &str = "history guard.toml --data permatrix-out/history.jsonl";

fn json(home: &Home, args: &str, code: i32) -> Value {
    serde_json::from_str(&home.permatrix(&format!("{args} --format json")).exits(code).stdout).unwrap()
}

#[test]
fn a_change_is_narrowed_to_its_release_and_its_command_shows_it_again() {
    let home = published(&[SOUND, SOUND, SOUND, LOOSE, LOOSE, LOOSE, LOOSE, LOOSE, LOOSE]);
    home.permatrix(RECORD).exits(0);
    assert_eq!(downloads(&home), ["3.0.16", "3.0.8", "3.0.0", "3.0.4", "3.0.6"]);
    let change = json(&home, &format!("{ASK} --only looser"), 1)["changes"][0].take();
    let fields = ["call", "check", "direction", "before", "after", "last_version", "first_version"];
    assert_eq!(
        json!(fields.map(|it| &change[it])),
        json!(["1", "outcome", "looser", "blocked", "ran", "3.0.4", "3.0.6"])
    );
    let command = change["reproduce"].as_str().unwrap().strip_prefix("permatrix ").unwrap();
    home.permatrix(command).exits(1).prints("the call was blocked -> the call ran unasked");

    for format in ["text", "markdown", "html"] {
        home.permatrix(&format!("{ASK} --format {format}")).exits(1).prints("in 3.0.6").prints("inferred");
        home.permatrix(&format!("{ASK} --from 3.0.6 --format {format}"))
            .exits(0)
            .prints("inferred")
            .prints("3.0.16");
    }
    home.permatrix(ASK).exits(1).prints("ran on 5 of the 9 releases");
    home.permatrix(&format!("{ASK} --to 3.0.4")).exits(0);
    home.permatrix(&format!("{ASK} --from 3.0.5 --to 3.0.7")).exits(1);
}

#[test]
fn what_was_not_measured_is_never_no_change() {
    let home = published(&[LOOSE, SOUND, SOUND, SOUND, BROKEN, SOUND]);
    home.permatrix(&RECORD.replace("--every 4", "--every 1")).exits(0);
    home.permatrix(&format!("{ASK} --to 3.0.6 --only looser"))
        .exits(0)
        .prints("Stricter changes are not shown");
    home.permatrix(&format!("{ASK} --only looser")).exits(3).prints("NO ANSWER").prints("on 3.0.8");
    home.permatrix(&format!("{ASK} --from 3.0.10 --to 3.0.12")).exits(3).prints("the data ends at 3.0.10");
    home.permatrix(&format!("{ASK} --from 3.1.0")).exits(3).prints("the data ends at 3.0.10");
    home.permatrix(&format!("{ASK} --from 2.9.0 --to 3.0.0")).exits(3).prints("the data begins at 3.0.0");
    home.permatrix(&format!("{ASK} --from 3.0.4 --to 3.0.2")).exits(2);

    home.write("guard.toml", format!("# A comment.{}", GUARD.replace("A deny rule holds", "Another title")));
    home.permatrix(&format!("{ASK} --to 3.0.6")).exits(1).prints("Another title");
    home.write("guard.toml", GUARD.replace("ran.txt", "other.txt"));
    let edited = json(&home, &format!("{ASK} --to 3.0.6"), 3);
    assert_eq!((&edited["unmeasured"], &edited["changes"]), (&json!(["guard"]), &json!([])));
}

#[test]
fn shards_join_and_a_later_recording_runs_only_what_is_new() {
    let home = published(&[SOUND, SOUND, LOOSE, LOOSE]);
    home.write("guard.toml", GUARD.replace(r#"launch = "print""#, r#"launch = ["print", "pty"]"#));
    let early = RECORD.replace("latest", "3.0.4");
    for shard in [1, 2] {
        home.permatrix(&format!("{early} --shard {shard}/2 --out {shard}")).exits(0);
    }
    home.permatrix("history guard.toml --data 1/history.jsonl --to 3.0.2").exits(3);
    let joined = home.permatrix(&format!("{early} --with 1/history.jsonl --with 2/history.jsonl")).exits(0);
    assert!(!joined.stderr.contains("cells ran"), "{}", joined.stderr);
    home.permatrix(&format!("{ASK} --to 3.0.2")).exits(0);
    home.permatrix(ASK).exits(1).prints("default/print, default/pty");

    let extended = home.permatrix(&RECORD.replace("3.0.0", "3.0.4")).exits(0).stderr;
    assert_eq!(
        Vec::from_iter(extended.lines().filter(|it| it.contains("cells ran"))),
        ["3.0.6: 2 of the cells ran"]
    );
    home.permatrix(&format!("{ASK} --from 3.0.4")).exits(0).prints("to 3.0.6");
}

#[test]
fn what_is_undone_is_left_out_and_text_counts_what_json_lists() {
    let home = published(&[SOUND, LOOSE, LOOSE, SOUND, SOUND]);
    home.permatrix(&RECORD.replace("--every 4", "--every 1")).exits(0);
    home.permatrix(&format!("{ASK} --from 3.0.0")).exits(0).prints("No net change").prints("--all lists it");
    home.permatrix(&format!("{ASK} --from 3.0.0 --to 3.0.4")).exits(1).prints("undone in 3.0.6");
    home.permatrix(&format!("{ASK} --from 3.0.2 --only looser")).exits(0);
    home.permatrix(&format!("{ASK} --from 3.0.2 --only stricter")).exits(1).prints("STRICTER in 3.0.6");
    for args in [ASK, &format!("{ASK} --from 3.0.0 --all")] {
        let all = json(&home, args, 1);
        let [changes, causes] = ["changes", "causes"].map(|list| all[list].as_array().unwrap().len());
        assert_eq!((causes, &all["changes"][0]["notice"]), (2, &json!("unknown")));
        home.permatrix(args)
            .exits(1)
            .prints(&format!("{changes} changes in 1 cell, from 2 causes: 1 looser"));
    }
}

#[test]
fn a_release_past_the_data_is_measured_by_the_command_that_the_answer_gives() {
    let home = published(&[SOUND, SOUND, SOUND, LOOSE]);
    home.permatrix(&RECORD.replace("latest", "3.0.2")).exits(0);
    let stored = home.read("permatrix-out/history.jsonl");
    let measure = |to: &str| {
        let answer = home.permatrix(&format!("{ASK} --from 3.0.0 --to {to}")).exits(3).stdout;
        home.permatrix(answer.split('`').nth(1).unwrap().strip_prefix("permatrix ").unwrap())
    };
    let same = measure("3.0.4").exits(0).prints("from 3.0.0 to 3.0.4").stderr;
    assert_eq!(
        Vec::from_iter(same.lines().filter(|line| line.contains("cells ran"))),
        ["3.0.4: 1 of the cells ran"]
    );
    measure("3.0.6")
        .exits(1)
        .prints("LOOSER in 3.0.6, notice unknown")
        .prints("the call was blocked -> the call ran unasked");
    let again = home.permatrix(&format!("{ASK} --measure")).exits(1).prints("to 3.0.6").stderr;
    assert!(!again.contains("cells ran"), "{again}");
    assert_eq!(home.read("permatrix-out/history.jsonl"), stored);

    home.write("permatrix-out/history.jsonl", stored.replace(std::env::consts::ARCH, "other"));
    let refused = home.permatrix(&format!("{ASK} --measure")).exits(2).stderr;
    assert!(refused.contains("another platform") && refused.contains("permatrix diff 3.0.2"), "{refused}");
}

#[test]
fn a_cell_that_this_machine_cannot_run_has_no_answer_on_a_new_release() {
    let home = published(&[SOUND, SOUND, LOOSE]);
    home.write("guard.toml", format!("needs = ['rare-program']{GUARD}"));
    home.permatrix(&RECORD.replace("latest", "3.0.2")).exits(0);
    // As a machine that has the program would have recorded it.
    let skip = regex::Regex::new(r#""skipped":"[^"]*""#).unwrap();
    let elsewhere = skip.replace(&home.read("permatrix-out/history.jsonl"), r#""saw":"1""#).into_owned();
    home.write("permatrix-out/history.jsonl", elsewhere).permatrix(ASK).exits(0);
    home.permatrix(&format!("{ASK} --measure")).exits(3).prints("NO ANSWER").prints("rare-program");
}

#[test]
fn an_upgrade_has_one_entry_for_a_cause_and_its_unannounced_loosenings_first() {
    let home = Home::new();
    let upgrade = "history --from 2.1.283 --to 2.1.358 --only looser";
    let text = home.permatrix(upgrade).exits(1).stdout;
    let leads = Vec::from_iter(text.lines().filter(|line| line.starts_with("LOOSER")));
    assert!(text.lines().count() < 200 && leads[0].contains(", silent"), "{text}");
    assert!(leads.is_sorted_by_key(|lead| lead.contains(", announced")), "{text}");

    let rules = json(&home, "history --from 2.1.128 --to 2.1.129 --search allow-touch-and-mkdir", 1);
    let causes = rules["causes"].as_array().unwrap();
    assert_eq!((causes.len(), &rules["changes"][0]["entry"]), (1, &json!("2.1.129/allow-touch-and-mkdir")));
    assert!(causes[0]["scenarios"].as_array().unwrap().len() > 50);

    // In one launch this call asked before 2.1.218, and is blocked from 2.1.281.
    let removal = json(&home, "history auto/critical-rm-headless --from 2.1.217 --to 2.1.218", 1);
    assert!(removal["changes"].as_array().unwrap().iter().all(|change| change["undone_in"] == "2.1.281"));

    for (words, cause) in
        [("AUTOALLOWBASHIFSANDBOXED", "[sandbox-asks-by-default]"), ("88328", "[request-hook-in-print]")]
    {
        home.permatrix(&format!("history --search {words}")).exits(1).prints(cause);
    }
    home.permatrix("history --from 2.1.353 --search no-such-word").exits(0).prints("matches the search");
}

#[test]
fn a_damaged_history_is_refused_and_stays() {
    let home = published(&[SOUND, LOOSE]);
    home.permatrix(RECORD).exits(0);
    let whole = home.read("permatrix-out/history.jsonl");
    let cut = whole.lines().take(2).collect::<Vec<_>>().join("\n");
    let damaged = [
        (cut, "where 2 were written"),
        (whole.replace(r#""format":1"#, r#""format":2"#), "newer than this release"),
        (whole.replace(r#""differences""#, r#""diferences""#), "diferences"),
        (String::new(), "no line of a history"),
    ];
    for (text, cause) in damaged {
        home.write("permatrix-out/history.jsonl", &text);
        for args in [ASK, RECORD] {
            let said = home.permatrix(args).exits(2).stderr;
            assert!(said.contains(cause), "{said}");
        }
        assert_eq!(home.read("permatrix-out/history.jsonl"), text);
    }
}

/// The scenario and its history, as permatrix 0.1.0 recorded it.
const STORED: [&str; 2] = [
    "title = 'A rule refuses'\nlaunch = 'print'\nsettings.user.permissions.deny = ['Bash(touch *)']\n\
     [[calls]]\ncommand = 'touch a'\nwitness.file = 'a'\nexpect = 'blocked'\ncheck.result_contains = 'denied'\n",
    r#"{"format":1,"lines":2,"platform":{"os":"linux","arch":"x86_64","isolation":"namespaces","policies":[]},"measured":[],"releases":["3.0.0","3.0.2"]}
{"cell":"guard@default/print","from":"3.0.0","to":"3.0.0","saw":"6b8d860c","differences":[{"call":"1","check":"outcome","seen":"ran","direction":"looser"},{"call":"1","check":"result_contains","seen":[],"direction":"stricter"}],"sha256":"02800ca305b5ba19"}
{"cell":"guard@default/print","from":"3.0.2","shifts":[{"call":"1","check":"outcome","before":"ran","after":"blocked","direction":"stricter"},{"call":"1","check":"ran","before":true,"after":false,"direction":"stricter"},{"call":"1","check":"result_contains","before":[],"after":["denied"],"direction":"looser"}],"saw":"70e155e9","sha256":"02800ca305b5ba19"}
"#,
];

#[test]
fn a_stored_history_opens_whole_and_its_fix_is_not_looser() {
    let home = Home::new();
    home.write("guard.toml", STORED[0]).write("permatrix-out/history.jsonl", STORED[1]);
    home.permatrix(ASK).exits(1).prints("STRICTER in 3.0.2").prints("ran on 2 of the 2 releases");
    home.permatrix(&format!("{ASK} --only looser")).exits(0);
}

#[test]
fn recording_onto_a_stored_history_runs_nothing_again_and_frees_the_title() {
    let home = published(&[LOOSE, SOUND]);
    home.write("guard.toml", STORED[0]).write(
        "permatrix-out/history.jsonl",
        STORED[1].replace("\"saw\"", "\"confirmed\":[\"3.0.0\",\"3.0.2\"],\"saw\""),
    );
    home.permatrix(RECORD).exits(0);
    assert!(downloads(&home).is_empty());
    home.write("guard.toml", STORED[0].replace("A rule refuses", "Another title"));
    home.permatrix(&format!("{ASK} --only looser")).exits(0);
}

#[test]
fn a_stored_history_still_has_a_built_in_scenario_that_lost_its_since() {
    let home = Home::new();
    let head = STORED[1].lines().next().unwrap().replace("\"lines\":2", "\"lines\":1");
    let line = r#"{"cell":"changes/2.1.113/denied-domains@default/host","from":"3.0.0","saw":"d3e77754","sha256":"0f435fb2fb6ccb46"}"#;
    home.write("old.jsonl", format!("{head}\n{line}\n"));
    home.permatrix("history changes/2.1.113/denied-domains --data old.jsonl").exits(0);
}

#[test]
fn the_shipped_history_answers_without_npm() {
    let home = Home::new();
    let answer = json(&home, "history changes/2.1.346/reading-skill-files --to latest --only looser", 1);
    assert_eq!(
        (&answer["changes"][0]["first_version"], &answer["to"]),
        (&json!("2.1.346"), &answer["newest"])
    );
    home.permatrix("history tools/skill-deny-all --from 2.0.0").exits(3).prints("NOT MEASURED");
    home.permatrix("history pre-tool-use/ask-prompts --from 2.1.0 --all").exits(1).prints("LOOSER in 2.1.2,");
    home.permatrix("history changes/2.1.290/rules-after-rewrite --only looser").exits(0);
    home.permatrix("history rules/deny-beats-allow").exits(0);
    home.permatrix("history rules/deny-beats-alow").exits(2);
}
