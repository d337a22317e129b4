//! The report as JUnit XML: a suite for each run, and a case for each cell.

use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use crate::record::{Cell, Results, Run};
use crate::standing::Standing;
use crate::story::Index;
use crate::words::Verdict;
use crate::{compare, inert};

pub fn render(results: &Results) -> String {
    let mut report = Report::new("permatrix");
    report.add_test_suites(results.runs.iter().map(suite));
    report.time = Some(total(report.test_suites.iter().map(|suite| suite.time)));
    report.to_string().expect("writing to memory cannot fail")
}

fn suite(run: &Run) -> TestSuite {
    let fake = if run.agent.fake { "FAKE AGENT: " } else { "" };
    let name = inert::line(&format!("{fake}{}", run.label()));
    let mut suite = TestSuite::new(&name);
    suite.add_property(("agent.version", inert::line(&run.agent.version).as_str()));
    suite.add_property(("agent.sha256", inert::line(&run.agent.sha256).as_str()));
    for warning in run.warnings() {
        suite.add_property(("warning", inert::line(&warning).as_str()));
    }
    if let Some(shortfall) = run.shortfall() {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_type("incomplete").set_message(shortfall);
        let mut case = TestCase::new("the run is complete", status);
        case.set_classname(&name);
        suite.add_test_case(case);
    }
    let (index, unstable) = (Index::of(run), compare::unstable(run));
    for cell in &run.cells {
        let mut case = case(&index, cell);
        // Many readers ignore suites, and would take one cell on two platforms for a single test.
        case.set_classname(&name);
        let marks = [
            ("pinned", index.is_pinned(cell)),
            ("unconfirmed", index.is_unconfirmed(cell)),
            ("unmeasured", cell.unmeasured),
            ("unstable", unstable.binary_search(&cell.id).is_ok()),
            ("retried", cell.attempts > 1),
        ];
        case.add_properties(marks.into_iter().filter(|(_, set)| *set).map(|(mark, _)| (mark, "true")));
        suite.add_test_case(case);
    }
    suite.time = Some(total(suite.test_cases.iter().map(|case| case.time)));
    suite
}

fn total(times: impl Iterator<Item = Option<Duration>>) -> Duration {
    times.flatten().fold(Duration::ZERO, Duration::saturating_add)
}

fn case(index: &Index, cell: &Cell) -> TestCase {
    let mut status = match cell.verdict {
        Verdict::Pass | Verdict::Fixed => TestCaseStatus::success(),
        Verdict::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Verdict::Inconclusive => TestCaseStatus::non_success(NonSuccessKind::Error),
        // JUnit's custom for an expected failure. A success would say that the guard holds.
        Verdict::Known | Verdict::Skipped => TestCaseStatus::skipped(),
    };
    let standing = Standing::of(cell);
    let mut story = String::new();
    if cell.verdict != Verdict::Pass {
        story = inert::line(&format!("{standing}: {}", index.title(&cell.scenario)));
        let facts = index.facts(cell).into_iter().map(|fact| format!("{}: {}", fact.label, fact.text));
        let rerun = cell.rerun.iter().map(|rerun| format!("rerun: {rerun}"));
        story.extend(facts.chain(rerun).map(|line| format!("\n{}", inert::line(&line))));
        let reason = cell.reason.as_deref().unwrap_or(index.title(&cell.scenario));
        status.set_type(standing.to_string()).set_message(inert::line(&format!("{standing}: {reason}")));
        status.set_description(&story);
    }
    let repeat = cell.repeat.map_or(String::new(), |repeat| format!(" (repeat {repeat})"));
    let mut case = TestCase::new(inert::line(&cell.id) + &repeat, status);
    case.time = Duration::try_from_secs_f64(cell.seconds).ok();
    case.add_property(("verdict", cell.verdict.to_string().as_str()));
    if cell.verdict == Verdict::Fixed {
        case.set_system_out(story);
    }
    case
}
