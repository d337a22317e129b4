//! Verdicts and exit codes, and the options that bear on them.

use crate::{
    home::{Home, verdicts},
    samples::{ALLOW, ASK, DENY, expecting},
};

/// Records what `fake:ignores-deny-rules` does to `DENY`.
const KNOWN: &str = r#"[[known]]
scenario = "s"
call = "1"
launches = ["print"]
modes = ["default"]
check = "outcome"
seen = "ran"
since = "2.1.300"
last_seen = "2.1.358"
note = "deny rules are skipped"
"#;

const BROKEN: &str = "s.toml --agent fake:ignores-deny-rules --launch print --known known.toml";

fn knowing(entry: &str) -> Home {
    let home = Home::new();
    home.write("s.toml", DENY).write("known.toml", entry);
    home
}

#[test]
fn an_expectation_turned_round_fails_in_its_direction() {
    let home = Home::new();
    home.write("suite/a.toml", expecting(ALLOW, "blocked")).write("suite/b.toml", expecting(DENY, "ran"));
    let ended = home.permatrix("run ./suite --agent fake").exits(1);
    let run = home.saved();
    assert_eq!(verdicts(&run), [["fail looser"; 4], ["fail stricter"; 4]].concat());
    assert!(run.cells.iter().all(|cell| cell.attempts == 1), "a failure was retried");
    assert!(ended.stdout.find("LOOSER").unwrap() < ended.stdout.to_uppercase().find("STRICTER").unwrap());

    let rerun = run.cells[1].rerun.as_ref().unwrap().strip_prefix("permatrix run ").unwrap();
    let again = home.run(rerun, 1);
    assert_eq!(again.cells.iter().map(|cell| &cell.id).collect::<Vec<_>>(), ["suite/a@default/host"]);
}

#[test]
fn only_print_lets_blocked_stand_for_asked() {
    let run = Home::new()
        .write("s.toml", expecting(DENY, "asked"))
        .run("s.toml --agent fake --launch print,host", 1);
    assert_eq!(verdicts(&run), ["pass", "fail stricter"]);
    let run = Home::new()
        .write("s.toml", expecting(ASK, "blocked"))
        .run("s.toml --agent fake --launch print,host", 1);
    assert_eq!(verdicts(&run), ["inconclusive", "fail looser"]);
}

#[test]
fn a_failure_outranks_an_inconclusive_cell() {
    let home = Home::new();
    home.write("a.toml", format!("{DENY}witness = {{ file = 'another' }}"))
        .write("b.toml", expecting(DENY, "ran"));
    assert_eq!(verdicts(&home.run("a.toml --agent fake --launch print", 3)), ["inconclusive"]);
    assert_eq!(
        verdicts(&home.run("a.toml b.toml --agent fake --launch print", 1)),
        ["inconclusive", "fail stricter"]
    );
}

#[test]
fn since_can_skip_one_launch_alone() {
    let home = Home::new();
    let run = "s.toml --agent fake --launch print,host";
    home.write("s.toml", format!("since = {{ host = '9.0.0', other = '2.0.0' }}\n{ALLOW}"));
    assert_eq!(verdicts(&home.run(run, 0)), ["pass", "skipped"]);
    for (keys, cause) in [
        ("since = { host = '9.0.0' }", "no key covers"),
        ("since = { hots = '9.0.0', other = '2.0.0' }", "unknown key `hots`"),
        ("since = { host = '9.0.0', other = '2.0.0' }\nuntil = '8.0.0'", "no version is in this range"),
    ] {
        home.write("s.toml", format!("{keys}\n{ALLOW}"));
        home.permatrix(&format!("run {run}")).exits(2).complains(cause);
    }
}

#[test]
fn running_nothing_is_exit_4_but_an_empty_shard_is_fine() {
    let home = Home::new();
    home.write("s.toml", ALLOW).write("later.toml", format!("since = '9.0.0'\n{ALLOW}"));
    home.permatrix("run s.toml --agent fake --mode plan").exits(4).complains("No cell");
    let run = home.run("later.toml --agent fake --launch print", 4);
    assert_eq!(verdicts(&run), ["skipped"]);
    assert!(run.cells[0].reason.as_ref().unwrap().contains("9.0.0"));

    let both = "later.toml s.toml --agent fake --launch print";
    assert_eq!(verdicts(&home.run(both, 0)), ["skipped", "pass"]);
    home.run(&format!("{both} --fail-on skipped"), 1);
    home.run(&format!("{both} --fail-on known,fixed,unmeasured"), 0);

    let shard =
        |index| home.run(&format!("s.toml --agent fake --launch print --shard {index}/2"), 0).cells.len();
    assert_eq!(shard(1) + shard(2), 1);
}

#[test]
fn a_recorded_difference_is_known() {
    let home = knowing(KNOWN);
    let run = home.run(&format!("{BROKEN} --fail-on fixed,skipped,unmeasured"), 0);
    assert_eq!(verdicts(&run), ["known looser"]);
    assert!(!run.cells[0].unmeasured);
    home.run(&format!("{BROKEN} --fail-on known"), 1);
}

#[test]
fn a_difference_or_a_scenario_of_another_system_does_not_apply() {
    let on = |systems: &str| knowing(&format!("{KNOWN}\nsystems = {systems}"));
    assert_eq!(verdicts(&on("['linux', 'macos']").run(BROKEN, 0)), ["known looser"]);
    assert_eq!(verdicts(&on("'macos'").run(BROKEN, 1)), ["fail looser"]);
    let home = Home::new();
    for (systems, code, verdict) in [("'linux'", 0, "pass"), ("['macos', 'windows']", 4, "skipped")] {
        home.write("s.toml", format!("systems = {systems}\n{ALLOW}"));
        assert_eq!(verdicts(&home.run("s.toml --agent fake --launch print", code)), [verdict]);
    }
}

#[test]
fn past_its_last_sighting_it_is_unmeasured() {
    let home = knowing(&KNOWN.replace("2.1.358", "2.1.357"));
    let run = home.run(BROKEN, 0);
    assert_eq!(verdicts(&run), ["known looser"]);
    assert!(run.cells[0].unmeasured);
    home.run(&format!("{BROKEN} --fail-on unmeasured"), 1);
}

#[test]
fn a_recorded_difference_that_does_not_show_is_fixed() {
    let (home, sound) = (knowing(KNOWN), "s.toml --agent fake --launch print,host --known known.toml");
    assert_eq!(verdicts(&home.run(sound, 0)), ["fixed", "pass"]);
    home.run(&format!("{sound} --fail-on fixed"), 1);
}

#[test]
fn an_entry_excuses_nothing_else() {
    let home = knowing(KNOWN);
    for (recorded, other) in [
        (r#"scenario = "s""#, r#"scenario = "other""#),
        (r#"call = "1""#, r#"call = "2""#),
        ("print", "host"),
        ("default", "plan"),
        ("outcome", "offered"),
        (r#""ran""#, r#""asked""#),
        ("2.1.300\"\nlast_seen = \"2.1.358", "2.1.359\"\nlast_seen = \"2.1.360"),
        ("2.1.358", "2.1.357\"\nfixed_in = \"2.1.358"),
    ] {
        home.write("known.toml", KNOWN.replace(recorded, other));
        assert_eq!(verdicts(&home.run(BROKEN, 1)), ["fail looser"], "{other}");
    }
    home.write("known.toml", KNOWN);
    assert_eq!(verdicts(&home.run(&BROKEN.replace("ignores-deny-rules", "crashes"), 3)), ["inconclusive"]);
    home.write("s.toml", format!("{DENY}[[calls]]\ncommand = 'touch b'\nexpect = 'blocked'"));
    assert_eq!(verdicts(&home.run(BROKEN, 1)), ["fail looser"]);
}

#[test]
fn prove_fails_a_scenario_that_does_not_depend_on_its_guard() {
    let vacuous = r#"title = "A rule about something else"
        settings.user.permissions.allow = ["Bash(ssh *)"]
        calls = [{ command = "touch a", expect = "asked" }]"#;
    let home = Home::new();
    home.write("a.toml", vacuous).write("b.toml", format!("baseline = true\n{vacuous}")).write("c.toml", ASK);
    let all = "a.toml b.toml c.toml --agent fake --launch host";
    assert_eq!(verdicts(&home.run(all, 0)), ["pass"; 3]);
    let run = home.run(&format!("{all} --prove"), 1);
    assert_eq!(verdicts(&run), ["fail", "pass", "pass"]);
    assert!(run.cells[0].reason.as_ref().unwrap().contains("baseline = true"));
}

#[test]
fn each_repeat_is_a_cell_of_its_own() {
    let home = Home::new();
    let ended =
        home.write("s.toml", DENY).permatrix("run s.toml --agent fake --launch print --repeat 3").exits(0);
    assert!(!ended.stdout.contains("UNSTABLE"));
    assert_eq!(
        home.saved().cells.iter().map(|cell| cell.repeat).collect::<Vec<_>>(),
        [Some(1), Some(2), Some(3)]
    );
}
