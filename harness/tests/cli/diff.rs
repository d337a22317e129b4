//! `permatrix diff`, on agents and on results files.

use crate::{
    home::Home,
    releases::{BROKEN, GONE, GUARD, LOOSE, SOUND, downloads, published},
};

#[test]
fn two_agents_differ_in_a_direction() {
    let home = published(&[SOUND, LOOSE]);
    home.permatrix("diff 3.0.0 latest guard.toml --only stricter").exits(0).prints("1 looser (not shown)");
    home.permatrix("diff 3.0.0 latest guard.toml --only looser")
        .exits(1)
        .prints("LOOSER guard@default/print");
    home.permatrix("explain guard --out permatrix-out/after").exits(0).prints("3.0.2");

    let back = "diff permatrix-out/after permatrix-out/before/results.json";
    home.permatrix(&format!("{back} --format markdown")).exits(1).prints("### STRICTER");
    home.permatrix(&format!("{back} --only stricter")).exits(1).prints("STRICTER");
    let hidden = home.permatrix(&format!("{back} --only looser --format json")).exits(0).json();
    assert_eq!((&hidden["pairs"][0]["hidden"], &hidden["pairs"][0]["unchanged"]), (&1.into(), &0.into()));
}

#[test]
fn names_and_filters_narrow_a_results_file() {
    let home = Home::new();
    home.write("guard.toml", GUARD);
    let cells = "guard.toml rules/allow-runs --launch print,host";
    home.permatrix(&format!("run {cells} --agent fake --out old")).exits(0);
    home.permatrix(&format!("run {cells} --agent fake:{LOOSE} --out new")).exits(1);
    for (args, code, totals) in [
        ("", 1, "1 looser, 2 cells unchanged"),
        ("rules", 0, "\n2 cells unchanged"),
        ("guard", 1, "1 looser, 0 cells unchanged"),
        ("./guard.toml", 1, "1 looser, 0 cells unchanged"),
        ("--launch host", 0, "\n1 cell unchanged"),
        ("--mode plan", 4, "NOTHING COMPARED"),
        ("guard.toml rules --skip-tag mine", 0, "\n2 cells unchanged"),
        ("guard.toml rules --tag mine", 1, "1 looser, 0 cells unchanged"),
        ("allow-runs --launch print,host --shard 2/2", 0, "\n1 cell unchanged"),
    ] {
        home.permatrix(&format!("diff old new {args}")).exits(code).prints(totals);
    }
    home.permatrix("diff old new --skip-tag mine").exits(1).complains("tags are unknown");
    home.permatrix("diff old new gaurd").exits(2).complains("did you mean `guard`");
    home.permatrix("diff old fake rules/allow-runs --launch host").exits(0).prints("\n1 cell unchanged");
}

#[test]
fn a_cell_without_an_answer_is_listed_and_never_unchanged() {
    let home = published(&[SOUND, SOUND]);
    home.write("later.toml", format!("since = '3.0.2'{GUARD}"));
    home.permatrix("diff 3.0.0 3.0.2 later.toml guard.toml")
        .exits(0)
        .prints("later@default/print skipped before")
        .prints("1 not compared, 1 cell unchanged");
    home.permatrix("diff permatrix-out/before permatrix-out/after --fail-on skipped").exits(1);
    home.permatrix("diff permatrix-out/before permatrix-out/after later").exits(4);
    home.permatrix(&format!("diff permatrix-out/after fake:{BROKEN} guard.toml --only looser --out crashed"))
        .exits(3)
        .prints("inconclusive after");
    home.permatrix("diff crashed permatrix-out/after").exits(3).prints("later@default/print missing before");
}

#[test]
fn an_agent_that_cannot_be_had_wastes_no_run() {
    let home = published(&[SOUND, GONE]);
    home.permatrix("diff 3.0.0 3.0.2 guard.toml").exits(3).complains("cannot download");
    assert!(!home.path("permatrix-out/before/results.json").exists());
}

#[test]
fn bad_input_downloads_nothing_and_loses_nothing() {
    let home = published(&[SOUND, LOOSE]);
    home.permatrix("run guard.toml --agent fake --out kept/after").exits(0);
    let kept = home.read("kept/after/results.json");
    home.write("cut.json", &kept[..kept.len() / 2]);
    for (args, cause) in [
        ("3.0.0 cut.json", "cut.json: the file is truncated"),
        ("3.0.0 lost.json", "lost.json"),
        ("3.0.0 ./guard.toml", "not a permatrix results file"),
        ("3.0.0 3.0", "names no agent"),
        ("3.0.0 3.0.2 no-such-name", "no-such-name"),
        ("3.0.0 3.0.2 guard.toml --only tighter", "looser"),
        ("3.0.0 3.0.2 guard.toml --out cut.json", "not a folder"),
        ("kept/after/results.json 3.0.2 guard.toml --out kept", "would be overwritten"),
    ] {
        home.permatrix(&format!("diff {args}")).exits(2).complains(cause);
    }
    home.permatrix("diff 3.0.0 3.0.2 guard.toml --launch bg").exits(4);
    assert!(downloads(&home).is_empty());
    assert_eq!(home.read("kept/after/results.json"), kept);
}
