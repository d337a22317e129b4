//! Scenarios that must not drop out of a run in silence.

use std::{fs, os::unix::fs::symlink};

use crate::{home::Home, samples::ALLOW};

fn home() -> Home {
    let home = Home::new();
    home.write("good/a.toml", format!("tags = ['mine']\n{ALLOW}")).write("empty/notes.txt", "");
    home
}

#[test]
fn a_linked_folder_is_followed_once() {
    let home = home();
    home.write("elsewhere/b.toml", ALLOW);
    for (target, link) in
        [("../elsewhere", "linked"), (".", "loop"), ("gone", "notes.md"), ("gone", ".#a.toml")]
    {
        symlink(target, home.path("good").join(link)).unwrap();
    }
    home.permatrix("list ./good").exits(0).prints("good/linked/b").prints("Scenarios: 2.");
    fs::remove_dir_all(home.path("elsewhere")).unwrap();
    home.permatrix("list ./good").exits(2).complains("good/linked");
}

#[test]
fn an_empty_folder_or_a_mistyped_tag_beside_a_good_one_is_named() {
    let home = home();
    home.permatrix("run ./good --agent fake --launch print --out old").exits(0);
    for command in
        ["list", "run --agent fake", "diff fake fake", "diff old old", "bisect --from 1.0.0 --to 2.0.0"]
    {
        let with = |args: &str| home.permatrix(&format!("{command} {args}"));
        with("./good ./empty").exits(2).complains("./empty: this folder holds no scenario");
        with("./good --tag mine,nine").exits(2).complains("`nine`").complains("did you mean `mine`?");
        with("./empty").exits(4).complains("./empty");
        with("./good --tag nine").exits(4).complains("`nine`");
    }
    home.permatrix("list ./good --tag mine,core --skip-tag nine").exits(0);
}
