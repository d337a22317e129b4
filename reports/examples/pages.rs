//! Times every report on 10,000 invented cells. Given a folder, it writes the browser test's pages instead.
//!
//! `cargo run --release -p permatrix-reports --example pages [-- FOLDER]`

#[path = "../tests/it/sample.rs"]
mod sample;

use std::path::Path;
use std::time::Instant;
use std::{env, fs, io};

use permatrix_reports::change::{Change, Observable};
use permatrix_reports::diff::Diff;
use permatrix_reports::history::{DatedChange, Hole, Report, Status, Timeline, TimelineRow};
use permatrix_reports::listing::{self, Item, Listing, Weight};
use permatrix_reports::record::CheckName;
use permatrix_reports::record::{Results, Run, SetupPart};
use permatrix_reports::words::{Direction, Isolation, Mode, Outcome};
use permatrix_reports::{escape, html, junit, markdown, merge, text};

const CELLS: usize = 10_000;

fn main() -> io::Result<()> {
    match env::args_os().nth(1) {
        Some(folder) => write_pages(Path::new(&folder))?,
        None => time_reports(),
    }
    Ok(())
}

fn write_pages(folder: &Path) -> io::Result<()> {
    let on = |os: &str, version: &str| {
        let mut run = described();
        (run.platform.os, run.agent.version) = (os.to_owned(), version.to_owned());
        run
    };
    let mut fake = Run { complete: false, planned: 20, ..on("macos", "1.2.31") };
    fake.agent.fake = true;
    let mut changed = on("linux", "1.2.30");
    changed.platform.isolation = Isolation::Process.into();
    // Both cells pass on both sides, so only what they saw tells of the change.
    changed.cells[6].calls[0].outcome = Some(Outcome::Asked.into());
    changed.cells[1].mode_seen = Some(Mode::Plan.into());
    changed.cells.remove(0);
    changed.planned -= 1;
    let diff = Diff::between(&sample::results([described()]), &sample::results([changed.clone()]));
    let wide = ["1", "2", "3", "4", "5"].map(|os| {
        let mut run = sample::large(240);
        run.platform.os = os.to_owned();
        run
    });
    let pages = [
        ("one", vec![described()]),
        ("several", vec![described(), on("linux", "1.2.31"), fake.clone()]),
        ("changed", vec![described(), changed]),
        ("fake", vec![fake]),
        ("hostile", vec![sample::hostile()]),
        ("empty", vec![]),
        ("wide", wide.to_vec()),
        ("large", vec![sample::large(CELLS)]),
    ];
    fs::create_dir_all(folder)?;
    for (name, runs) in pages {
        fs::write(folder.join(format!("{name}.html")), html::render(&sample::results(runs)))?;
    }
    fs::write(folder.join("changed.json"), escape::json(&diff))?;
    fs::write(folder.join("check.html"), listing::html::render(&checked()))?;
    fs::write(folder.join("history.html"), history().html())
}

/// The sample with a date, a set-up, and a direction for its known difference.
fn described() -> Run {
    let mut run = Run { started: Some("2026-03-01T08:00:00Z".into()), ..sample::run() };
    let parts =
        [("user settings", r#"{"permissions": {"ask": ["Bash(ssh *)"]}}"#), ("hook", "1: PreToolUse")];
    run.scenarios[2].setup =
        parts.map(|(name, text)| SetupPart { name: name.into(), text: text.into() }).into();
    run.cells[3].direction = Some(Direction::Looser);
    run
}

fn checked() -> Listing {
    let item = |(group, weight): (&str, Weight)| Item {
        project_file: ".claude/settings.json".into(),
        group: group.into(),
        kind: "rule".into(),
        weight,
        title: "deny Write(./x)".into(),
        path: Some(".claude/settings.json".into()),
        line: Some(4),
        fields: vec![("why", "long/".repeat(40))],
        accepted: None,
    };
    let items = [("Findings", Weight::Fails), ("Untried", Weight::Open), ("Holds", Weight::Holds)].map(item);
    Listing { headline: "1 finding.".into(), notes: vec!["Checked with 1.2.30".into()], items: items.into() }
}

fn history() -> Report {
    let releases = Vec::from(["1.0.0", "1.0.1", "1.0.2", "1.0.3"].map(String::from));
    let (scenario, title, cell) = ("rules/a".to_owned(), sample::HOSTILE.to_owned(), "rules/a@default/host");
    let statuses = vec![Status::AsExpected, Status::AsExpected, Status::Looser, Status::NoAnswer];
    let change = DatedChange {
        scenario: scenario.clone(),
        title: title.clone(),
        cell: cell.into(),
        change: Change {
            subject: Observable {
                call: Some("1".into()),
                check: CheckName::Outcome,
                summary: Some(title.clone()),
            },
            before: "blocked".into(),
            after: "ran".into(),
            direction: Some(Direction::Looser),
        },
        last_version: releases[1].clone(),
        first_version: releases[2].clone(),
        undone_in: None,
        claims: sample::hostile().claims,
        reproduce: "permatrix diff 1.0.1 1.0.2 rules/a".into(),
    };
    let (oldest, newest) = (releases[0].clone(), releases[3].clone());
    let (from, to, reason) = (newest.clone(), newest.clone(), title.clone());
    Report {
        holes: vec![Hole { scenario: scenario.clone(), cell: cell.into(), from, to, reason }],
        measured: vec![oldest.clone(), newest.clone()],
        from: oldest,
        to: newest.clone(),
        newest,
        platform: sample::run().platform,
        inferred: releases[1..3].to_vec(),
        compared: 1,
        skipped: 0,
        changes: vec![change],
        hidden: 0,
        unmeasured: Vec::new(),
        beyond: Vec::new(),
        timeline: Timeline { releases, rows: vec![TimelineRow { scenario, title, statuses }] },
    }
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
