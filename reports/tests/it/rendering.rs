//! What each format of report shows.

use insta::assert_snapshot;
use permatrix_reports::diff::Diff;
use permatrix_reports::export::{self, Setup};
use permatrix_reports::record::{Check, CheckName, Difference, Run};
use permatrix_reports::words::{Direction, Open, Verdict};
use permatrix_reports::{html, junit, markdown, text};
use serde_json::json;

use crate::sample::{large, results, run};
use crate::unstyled;

fn setup() -> Setup {
    Setup {
        source: "title = \"A PermissionRequest hook approves a call\"\r\n\r\n[[calls]]\r\n\tcheck.prompt_shows = \"Run this?\"\r\n".into(),
        settings: vec![("user".into(), "{\n  \"permissions\": {}\n}".into())],
        files: Vec::new(),
        hooks: vec!["PermissionRequest, on Bash: allow".into()],
    }
}

#[test]
fn summary() {
    assert_snapshot!(unstyled(&text::summary(&results([run()]))));
}

#[test]
fn explain() {
    let run = run();
    assert_snapshot!(unstyled(&text::explain(&run, &run.cells[3])));
}

#[test]
fn markdown() {
    assert_snapshot!(markdown::render(&results([run()])));
}

#[test]
fn junit() {
    assert_snapshot!(junit::render(&results([Run { complete: false, planned: 13, ..run() }])));
}

#[test]
fn html() {
    // The browser test covers the style, the script and the data.
    let page = html::render(&results([run()]));
    assert_snapshot!(page[page.find("<body>").unwrap()..page.find("<script id").unwrap()]);
}

#[test]
fn export() {
    assert_snapshot!(export::render(&run(), "hooks/request-allows", &setup()).report);
}

#[test]
fn a_silent_hook_does_not_make_a_stricter_cell_looser() {
    let mut run = run();
    let silent = Difference {
        call: None,
        check: CheckName::Fires("1".into()),
        expected: json!(true),
        seen: json!(false),
        direction: Direction::Looser,
        known: None,
    };
    run.cells[2].differences.push(silent);
    run.cells.truncate(3);
    assert!(!export::render(&run, "hooks/request-allows", &setup()).report.contains("looser"));
    assert!(!html::render(&results([run])).contains("<span class=\"chip looser\">"));
}

#[test]
fn every_format_marks_what_limits_trust() {
    let mut run = Run { complete: false, planned: 20, ..run() };
    run.agent.fake = true;
    run.platform.policies.push("a registry key".into());
    let all = results([run.clone()]);
    let exports = ["hooks/request-allows", "rules/write-outside"]
        .map(|name| export::render(&run, name, &setup()).report);
    for report in [
        text::summary(&all),
        markdown::render(&all),
        junit::render(&all),
        html::render(&all),
        exports.concat(),
    ] {
        for mark in
            ["FAKE AGENT", "INCOMPLETE: 12 of 20", "managed policy", "pinned", "unconfirmed", "unmeasured"]
        {
            assert!(report.contains(mark), "no {mark} in {report}");
        }
    }
}

#[test]
fn the_matrix_fits_a_terminal_and_shows_the_worst_repeat() {
    let mut run = run();
    let mut failing = run.cells[7].clone();
    failing.scenario = "long/".repeat(14);
    let mut passing = failing.clone();
    passing.verdict = Verdict::Pass;
    run.cells.extend([passing.clone(), failing, passing]);
    let summary = unstyled(&text::summary(&results([run])));
    let matrix: Vec<_> = summary.split("\n\n").nth(1).unwrap().lines().collect();
    assert!(matrix.iter().all(|line| line.len() <= 80), "{matrix:#?}");
    let name = matrix.iter().position(|line| line.starts_with("long/")).unwrap();
    assert_eq!(matrix[name + 1].find("LOOSER"), matrix[0].find("host"));
}

#[test]
fn an_export_holds_no_paths_and_no_agent_output() {
    const SECRET: &str = "/home/someone/secret";
    let mut run = run();
    run.platform.policies.push(SECRET.into());
    run.scenarios[0].name = SECRET.into();
    for cell in &mut run.cells[..4] {
        (cell.id, cell.scenario) = (SECRET.into(), SECRET.into());
        (cell.rerun, cell.reason) = (Some(SECRET.into()), Some(SECRET.into()));
        cell.mode_seen = Some(Open::Other(SECRET.into()));
        cell.timeline.iter_mut().for_each(|moment| moment.text = SECRET.into());
        cell.calls[0].screen = Some(SECRET.into());
        for value in [json!(SECRET), json!([SECRET]), json!({ SECRET: 1 })] {
            cell.checks.push(Check {
                name: CheckName::Status,
                expected: value.clone(),
                seen: value.clone(),
                file: None,
            });
            for expected in [value.clone(), json!("Run this?")] {
                let (check, seen, direction) = (CheckName::PromptShows, value.clone(), Direction::Stricter);
                cell.differences.push(Difference {
                    call: None,
                    check,
                    expected,
                    seen,
                    direction,
                    known: None,
                });
            }
        }
    }
    let report = export::render(&run, SECRET, &setup()).report;
    assert!(!report.contains("secret"), "{report}");
    assert!(report.contains("gives \"Run this?\"") && report.contains("gave (withheld)"), "{report}");
}

#[test]
fn an_export_of_any_size_fits_a_tracker_and_keeps_the_worst() {
    let mut run = run();
    let failing = run.cells[2].clone();
    for n in 0..2000 {
        let mut cell = failing.clone();
        (cell.calls[0].id, cell.differences[0].call) = (format!("call-{n}"), Some(format!("call-{n}")));
        cell.differences[0].direction = if n == 1999 { Direction::Looser } else { Direction::Stricter };
        run.cells.push(cell);
    }
    let large = "# é\n".repeat(50_000);
    let setup = Setup { source: large.clone(), settings: vec![("user".into(), large)], ..setup() };
    let export::Export { report, archive } = export::render(&run, "hooks/request-allows", &setup);
    assert!(report.len() <= export::MAX_BYTES && archive.is_some(), "{}", report.len());
    for kept in ["looser than expected", "| **FAIL looser** |", "## Environment", "tar xzf", "Cut to fit"] {
        assert!(report.contains(kept), "no {kept} in {report}");
    }
}

#[test]
fn markdown_is_cut_to_fit_and_keeps_the_worst() {
    let mut wordy = large(2400);
    wordy.scenarios.iter_mut().for_each(|scenario| scenario.title = "é*".repeat(3000));
    let report = markdown::render(&results([wordy.clone()]));
    assert!(report.len() <= markdown::MAX_BYTES && report.contains("CUT to fit"));
    assert_eq!(report.matches("### FAIL looser").count(), 200);
    assert!(!report.contains("### SKIPPED"));

    let mut quiet = Run { cells: Vec::new(), planned: 0, ..run() };
    quiet.agent.name = "*".repeat(900);
    let report = markdown::render(&results(vec![quiet; 700].into_iter().chain([run()])));
    assert!(
        report.len() <= markdown::MAX_BYTES
            && report.contains("CUT to fit")
            && report.contains("FAIL looser")
    );

    let mut after = wordy.clone();
    after.cells.iter_mut().for_each(|cell| cell.mode_seen = None);
    after.cells[2394].calls[0].ran = true;
    let report = Diff::between(&results([wordy]), &results([after])).markdown();
    assert!(
        report.len() <= markdown::MAX_BYTES && report.contains("CUT to fit") && report.contains("### LOOSER")
    );
}
