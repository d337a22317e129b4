//! Follows the README and each guide on the real agent, and holds each command to the output that its page shows.

use std::{fs, path::Path, thread};

use crate::{
    home::{BINARY, Ended, Home},
    pages::{Block, Page, promised_by},
};

/// The tests have the agents that CI downloads by name, and no registry.
fn needs_registry(line: &str) -> bool {
    line.starts_with("cargo ") || line.split(' ').any(|word| word == "latest" || word == "bisect")
}

/// Returns how many outputs it compared.
fn follow(page: &Page) -> usize {
    let path = format!("{}:/usr/bin:/bin", Path::new(BINARY).parent().unwrap().display());
    let home = Home::new();
    fs::create_dir(home.path("folder")).unwrap();
    let run = |line: &str| {
        let mut shell = home.command_with_real_agents("/bin/sh");
        shell.current_dir(home.path("folder")).env("PATH", &path);
        Ended::from(shell.args(["-c", line]).output().unwrap()).exits(promised_by(line)).stdout
    };
    let (mut printed, mut compared) = (None::<String>, 0);
    for Block { language, text, file } in page.blocks() {
        if let Some(file) = file {
            home.write(&format!("folder/{file}"), text);
        } else if language == "sh" {
            printed = Vec::from_iter(text.lines().filter(|line| !needs_registry(line)).map(run)).pop();
        } else if language == "text"
            && let Some(printed) = &printed
        {
            let pattern = regex::escape(&text).replace("…\n", "(?s:.*)");
            let is_shown = regex::Regex::new(&format!("^{pattern}$")).unwrap().is_match(printed);
            assert!(is_shown, "the page shows:\n{text}\nbut the command printed:\n{printed}");
            compared += 1;
        }
    }
    compared
}

#[test]
#[ignore = "needs the real agent"]
fn each_command_prints_what_its_page_shows() {
    let guides = Vec::from_iter(Page::all().into_iter().filter(Page::is_guide));
    assert!(guides.len() >= 8);
    // Two readers keep two cores busy, and more would only make cells time out.
    thread::scope(|scope| {
        for share in guides.chunks(guides.len().div_ceil(2)) {
            scope.spawn(move || {
                for page in share {
                    println!("following {}", page.path.display());
                    assert!(follow(page) > 0, "{} shows no output", page.path.display());
                }
            });
        }
    });
}
