//! Follows the manual's five-minute path on the real agent, and holds each command to the output that the page shows.

use std::{fs, path::Path};

use crate::home::{BINARY, Ended, Home};

pub const PAGE: &str = "five-minutes.md";

#[test]
#[ignore = "needs the real agent"]
fn each_command_prints_what_the_page_shows() {
    let page = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs").join(PAGE)).unwrap();
    let path = format!("{}:/usr/bin:/bin", Path::new(BINARY).parent().unwrap().display());
    let home = Home::new();
    fs::create_dir(home.path("folder")).unwrap();
    let run = |line: &str| {
        let mut shell = home.command_with_real_agents("/bin/sh");
        shell.current_dir(home.path("folder")).env("PATH", &path);
        let promised = line.split_once("# exit ").map_or(0, |(_, code)| code.parse().unwrap());
        Ended::from(shell.args(["-c", line]).output().unwrap()).exits(promised).stdout
    };
    let (mut printed, mut compared) = (String::new(), 0);
    for block in page.split("\n```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", lines) => printed = lines.lines().map(run).collect(),
            (_, shown) => {
                let pattern = regex::escape(&format!("{shown}\n")).replace("…\n", "(?s:.*)");
                let is_shown = regex::Regex::new(&format!("^{pattern}$")).unwrap().is_match(&printed);
                assert!(is_shown, "the page shows:\n{shown}\n\nbut the command printed:\n{printed}");
                compared += 1;
            }
        }
    }
    assert!(compared >= 4);
}
