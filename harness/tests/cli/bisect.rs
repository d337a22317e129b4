//! `permatrix bisect`, over invented releases.

use serde_json::json;

use crate::releases::{BROKEN, DEAF, GONE, GUARD, LOOSE, SOUND, downloads, published};

const BISECT: &str = "bisect guard.toml --from 3.0.0 --to latest";

#[test]
fn it_names_the_release_and_follows_only_the_cells_that_changed() {
    let home = published(&[SOUND, SOUND, SOUND, LOOSE, LOOSE]);
    let ended = home.permatrix(&format!("{BISECT} rules/allow-runs --launch print --format json")).exits(0);
    let found = ended.complains("3.0.4 behaves like 3.0.0").json();
    assert_eq!((&found["before"], &found["after"]), (&json!("3.0.4"), &json!("3.0.6")));
    assert_eq!(found["more_than_one_change"], false);
    assert_eq!(found["diff"]["pairs"][0]["changes"][0]["direction"], "looser");
    assert_eq!(downloads(&home), ["3.0.0", "3.0.8", "3.0.4", "3.0.6"]);
    let ran_both =
        |version: &str| home.read(&format!("permatrix-out/{version}/results.json")).contains("allow-runs@");
    assert!(ran_both("3.0.0") && !ran_both("3.0.4"));
}

#[test]
fn it_steps_around_a_version_that_cannot_be_had() {
    published(&[SOUND, SOUND, GONE, SOUND, LOOSE])
        .permatrix(BISECT)
        .exits(0)
        .complains("3.0.4 is skipped: cannot download")
        .prints("the call was blocked -> the call ran unasked")
        .prints("before the change: 3.0.6\nFirst version after the change: 3.0.8");
}

#[test]
fn a_broken_version_beside_the_change_leaves_a_range() {
    published(&[SOUND, BROKEN, LOOSE])
        .permatrix(BISECT)
        .exits(3)
        .prints("leaves a range")
        .prints("3.0.2 is skipped: guard@default/print is inconclusive");
}

#[test]
fn a_third_behaviour_shows_more_than_one_change() {
    published(&[SOUND, DEAF, LOOSE])
        .permatrix(BISECT)
        .exits(0)
        .prints("First version after the change: 3.0.2")
        .prints("more than one change")
        .prints("--from 3.0.2 --to 3.0.4");
}

#[test]
fn ends_that_cannot_be_told_apart_end_the_search() {
    for (last, since, code, says) in [
        (SOUND, "", 3, "behave alike"),
        (BROKEN, "", 3, "no cell has a steady answer"),
        (LOOSE, "since = '3.0.2'", 4, "no cell has a steady answer"),
    ] {
        let home = published(&[SOUND, LOOSE, last]);
        home.write("guard.toml", format!("{since}{GUARD}"));
        let ended = home.permatrix(BISECT).exits(code).prints(says);
        assert!(!ended.stdout.contains("before the change"));
        assert_eq!(downloads(&home), ["3.0.0", "3.0.4"]);
    }
}

#[test]
fn bad_input_downloads_nothing() {
    let home = published(&[SOUND, SOUND, LOOSE]);
    for (args, cause) in [
        ("guard.toml --from 3.0.4 --to 3.0.0", "not older"),
        ("guard.toml --from 3.0.4 --to latest", "not older"),
        ("guard.toml --from 3.0.1 --to 3.0.4", "3.0.0 or 3.0.2"),
        ("guard.toml --from 3.0.0 --to 4.0.0", "4.0.0 is not published"),
        ("guard.toml --from 3.0.0 --to fake", "a whole version"),
        ("guard.toml --from 3.0.0 --to 3.0.4 --known lost.toml", "lost.toml"),
        ("guard.toml --from 3.0.0 --to 3.0.4 --out guard.toml", "not a folder"),
        ("no-such-name --from 3.0.0 --to 3.0.4", "no-such-name"),
    ] {
        home.permatrix(&format!("bisect {args}")).exits(2).complains(cause);
    }
    assert!(downloads(&home).is_empty() && !home.path("permatrix-out").exists());
}

#[test]
fn it_resumes_with_each_version_that_it_has_tried() {
    let home = published(&[SOUND, SOUND, LOOSE]);
    let first = home.permatrix(&format!("{BISECT} --launch print")).exits(0);
    let second = home.permatrix(&format!("{BISECT} --launch print --resume")).exits(0);
    assert_eq!((second.stderr.matches("1 of 1 cells").count(), second.stdout), (3, first.stdout));
}
