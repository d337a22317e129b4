//! Times every report on 20,000 invented cells. Given a folder, it writes the browser test's pages instead.
//!
//! `cargo run --release -p permatrix-reports --example pages [-- FOLDER]`

#[path = "../tests/it/sample.rs"]
mod sample;

use std::path::Path;
use std::time::Instant;
use std::{env, fs, io};

use permatrix_reports::diff::Diff;
use permatrix_reports::record::{Results, Run};
use permatrix_reports::{escape, html, junit, markdown, merge, text};

const CELLS: usize = 20_000;

fn main() -> io::Result<()> {
    match env::args_os().nth(1) {
        Some(folder) => write_pages(Path::new(&folder))?,
        None => time_reports(),
    }
    Ok(())
}

fn write_pages(folder: &Path) -> io::Result<()> {
    let on = |os: &str, version: &str| {
        let mut run = sample::run();
        (run.platform.os, run.agent.version) = (os.to_owned(), version.to_owned());
        run
    };
    let mut fake = Run { complete: false, planned: 20, ..on("macos", "1.2.31") };
    fake.agent.fake = true;
    let pages = [
        ("one", vec![sample::run()]),
        ("several", vec![sample::run(), on("linux", "1.2.31"), fake]),
        ("hostile", vec![sample::hostile()]),
        ("empty", vec![]),
        ("large", vec![sample::large(CELLS)]),
    ];
    fs::create_dir_all(folder)?;
    for (name, runs) in pages {
        fs::write(folder.join(format!("{name}.html")), html::render(&sample::results(runs)))?;
    }
    Ok(())
}

fn time_reports() {
    let results = sample::results([sample::large(CELLS)]);
    let json = time("json", || escape::json(&results));
    let read = time("parse", || Results::parse(&json).expect("it was just written"));
    time("merge", || merge::merge(vec![("results.json".to_owned(), read)]));
    time("diff", || Diff::between(&results, &results).text());
    time("text", || text::summary(&results));
    time("junit", || junit::render(&results));
    time("markdown", || markdown::render(&results));
    let page = time("html", || html::render(&results));
    println!("{CELLS} cells: {} MB of JSON, a page of {} MB", json.len() / 1_000_000, page.len() / 1_000_000);
}

fn time<T>(name: &str, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let made = work();
    println!("{name:<9}{:.2} s", start.elapsed().as_secs_f64());
    made
}
