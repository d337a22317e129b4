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
use permatrix_reports::history::{DatedChange, Filter, Found, Hole, Label, Notice, Report};
use permatrix_reports::record::CheckName;
use permatrix_reports::record::{Cell, Results, Run, SetupPart};
use permatrix_reports::words::{Direction, Isolation, Mode, Outcome, Verdict};
use permatrix_reports::{escape, html, junit, markdown, merge, text};
use semver::Version;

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
        ("versions", versions()),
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
    fs::write(folder.join("history.html"), history().html())
}

/// The sample with a date, a set-up, and a direction for its known difference.
fn described() -> Run {
    let mut run = Run { started: Some("2026-03-01T08:00:00Z".into()), ..sample::run() };
    let parts = [
        ("user settings", r#"{"permissions": {"ask": ["Bash(ssh *)", "Bash(echo \"a b\")"]}}"#),
        ("hook", "1: PreToolUse"),
    ];
    run.scenarios[2].setup =
        parts.map(|(name, text)| SetupPart { name: name.into(), text: text.into() }).into();
    run.cells[3].direction = Some(Direction::Looser);
    run
}

/// Two versions in five launches, the newer first. It mends what was looser, and breaks a cell that passed.
fn versions() -> Vec<Run> {
    let mut old = described();
    for scenario in &old.scenarios {
        let Some(like) =
            old.cells.iter().rfind(|cell| cell.scenario == scenario.name && cell.direction.is_none())
        else {
            continue;
        };
        let id = format!("{}@{}/sdk", like.scenario, like.mode);
        let launch = serde_json::from_value("sdk".into()).expect("any word is a launch");
        old.cells.push(Cell { id, launch, ..like.clone() });
    }
    let mut new = old.clone();
    new.agent.version = "1.2.100".into();
    for cell in new
        .cells
        .iter_mut()
        .filter(|cell| (cell.verdict, cell.direction) == (Verdict::Fail, Some(Direction::Looser)))
    {
        (cell.verdict, cell.direction, cell.reason, cell.differences) =
            (Verdict::Pass, None, None, Vec::new());
        cell.calls[0].outcome = cell.calls[0].expected.clone();
    }
    new.cells[1] =
        Cell { id: old.cells[1].id.clone(), launch: old.cells[1].launch.clone(), ..old.cells[2].clone() };
    vec![new, old]
}

/// One call becomes looser in 1.0.1, is blocked again in 1.0.2 and asks from 1.0.3. Sixty others each tighten in 1.0.4.
fn history() -> Report {
    let release = |patch| Version::new(1, 0, patch);
    let change = |patch: u64, name: &str, call: &str, before: Outcome, after: Outcome, notice| DatedChange {
        scenario: "rules/a".into(),
        title: "A rule holds".into(),
        cell: "rules/a@default/host".into(),
        change: Change {
            subject: Observable {
                call: Some(call.into()),
                check: CheckName::Outcome,
                summary: Some(sample::HOSTILE.into()),
                background: Default::default(),
            },
            before: before.to_string().into(),
            after: after.to_string().into(),
            direction: after.against(before),
        },
        last_version: release(patch - 1),
        first_version: release(patch),
        undone_in: (patch == 1).then(|| release(2)),
        label: Label {
            cause: format!("1.0.{patch}/{name}"),
            notice,
            entry: None,
            heading: Some(format!("It {name}.")),
            release: release(patch),
            after: None,
        },
        claims: sample::hostile().claims,
        reproduce: format!("permatrix diff 1.0.{} 1.0.{patch} rules/a", patch - 1),
        keywords: if patch == 3 { "someKey owner/agent#12" } else { sample::HOSTILE }.into(),
    };
    let mut changes = vec![
        change(1, "runs", "a", Outcome::Blocked, Outcome::Ran, Notice::Silent),
        change(2, "is-blocked", "a", Outcome::Ran, Outcome::Blocked, Notice::Announced),
        change(3, "asks", "a", Outcome::Blocked, Outcome::Asked, Notice::Announced),
    ];
    let tightens = |n| {
        change(4, &format!("tightens-{n:02}"), &format!("{n}"), Outcome::Ran, Outcome::Asked, Notice::Unknown)
    };
    changes.extend((0..60).map(tightens));
    let (scenario, cell) = (changes[0].scenario.clone(), changes[0].cell.clone());
    Report {
        holes: vec![Hole {
            scenario,
            cell,
            from: release(4),
            to: release(4),
            reason: sample::HOSTILE.into(),
        }],
        measured: vec![release(0), release(4)],
        from: release(0),
        to: release(4),
        newest: release(4),
        platform: sample::run().platform,
        releases: (0..5).map(release).collect(),
        inferred: (1..4).map(release).collect(),
        on_every_release: 0,
        compared: 1,
        skipped: 0,
        found: Found::new(changes, &release(4), Filter { is_net: true, ..Filter::default() }),
        unmeasured: Vec::new(),
        beyond: Vec::new(),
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
