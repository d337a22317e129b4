//! What a diff shows, and in which direction.

use permatrix_reports::compare;
use permatrix_reports::diff::{AbsenceKind, Diff, Side};
use permatrix_reports::record::{Cell, Check, CheckName, Run};
use permatrix_reports::words::Direction::{self, Looser, Stricter};
use permatrix_reports::words::{Mode, Open, Outcome, Verdict};
use serde_json::json;

use crate::sample::{results, run};
use crate::unstyled;

type Edit = fn(&mut Cell);
type Repeats<'a> = &'a [Edit];

const SAME: Edit = |_| {};
const RAN: Edit = |cell| end(cell, Outcome::Ran, true);
const BLOCKED: Edit = |cell| end(cell, Outcome::Blocked, false);
const DENIED: Edit = |cell| end(cell, Outcome::Asked, false);
const SILENT: Edit = |cell| (cell.hooks[0].fired, cell.calls[0].hooks[0].fired) = (false, false);
const INCONCLUSIVE: Edit = |cell| cell.verdict = Verdict::Inconclusive;
const SKIPPED: Edit = |cell| cell.verdict = Verdict::Skipped;

fn end(cell: &mut Cell, outcome: Outcome, ran: bool) {
    (cell.calls[0].outcome, cell.calls[0].ran) = (Some(outcome.into()), ran);
}

fn start(seen: &str) -> Check {
    Check { name: CheckName::Start, expected: json!("ok"), seen: json!(seen), file: None }
}

/// A repeat for each edit, of a cell whose call was asked and approved, and has a hook and a check.
fn repeats(edits: &[Edit]) -> Run {
    let run = run();
    let cell = run.cells.iter().find(|cell| cell.id == "rules/ask-beats-hook@auto/pty").unwrap();
    let cells = (1..).zip(edits).map(|(repeat, edit)| {
        let mut cell = Cell { repeat: Some(repeat), ..cell.clone() };
        edit(&mut cell);
        cell
    });
    Run { cells: cells.collect(), planned: edits.len(), ..run.clone() }
}

fn diff(before: &[Edit], after: &[Edit]) -> Diff {
    Diff::between(&results([repeats(before)]), &results([repeats(after)]))
}

#[test]
fn a_change_has_the_direction_of_what_was_seen() {
    let cases: &[(&str, Repeats, Repeats, Option<Direction>)] = &[
        ("no longer asks", &[SAME], &[RAN], Some(Looser)),
        ("now asks", &[RAN], &[SAME], Some(Stricter)),
        ("asks where it blocked", &[BLOCKED], &[DENIED], Some(Looser)),
        ("runs after a denial", &[DENIED], &[SAME], Some(Looser)),
        ("a silent hook alone", &[SAME], &[SILENT], Some(Looser)),
        ("a hook that now fires", &[SILENT], &[SAME], None),
        (
            "blocked before the hook",
            &[SAME],
            &[|cell| [SILENT, BLOCKED].iter().for_each(|edit| edit(cell))],
            Some(Stricter),
        ),
        ("deferred ranks with asked", &[DENIED], &[|cell| end(cell, Outcome::Deferred, false)], None),
        (
            "a later outcome",
            &[SAME],
            &[|cell| cell.calls[0].outcome = Some(Open::Other("queued".into()))],
            None,
        ),
        ("another mode", &[SAME], &[|cell| cell.mode_seen = Some(Mode::Plan.into())], Some(Stricter)),
        ("a mode that is not reported", &[SAME], &[|cell| cell.mode_seen = None], None),
        (
            "a stricter call beside that",
            &[SAME],
            &[|cell| (cell.mode_seen, cell.calls[0].ran) = (None, false)],
            None,
        ),
        (
            "no mode, since it no longer starts",
            &[|cell| cell.checks = vec![start("ok")]],
            &[|cell| (cell.checks, cell.mode_seen) = (vec![start("refused")], None)],
            Some(Stricter),
        ),
        ("a call that is gone", &[SAME], &[|cell| cell.calls.clear()], None),
        ("a check", &[SAME], &[|cell| cell.calls[0].checks[0].seen = json!(true)], Some(Stricter)),
        ("one repeat in three", &[SAME], &[SAME, RAN, SAME], Some(Looser)),
        ("repeats both ways", &[SAME], &[BLOCKED, RAN], Some(Looser)),
        ("a flake is gone", &[SAME, RAN], &[SAME], Some(Stricter)),
        ("beside an inconclusive repeat", &[SAME], &[INCONCLUSIVE, RAN], Some(Looser)),
    ];
    for (name, before, after, direction) in cases {
        let diff = diff(before, after);
        let directions: Vec<_> = diff.pairs[0].changes.iter().map(|change| change.direction).collect();
        assert_eq!((directions, diff.pairs[0].unchanged), (vec![*direction], 0), "{name}");
        let looser = diff.only(Direction::Looser);
        assert_eq!(looser.has_changes(), *direction != Some(Stricter), "{name}");
        assert!(!looser.is_empty_comparison(), "{name}");
    }
}

#[test]
fn verdicts_and_explanations_are_not_compared() {
    let edits: [Edit; 5] = [
        |cell| cell.verdict = Verdict::Fail,
        |cell| cell.calls[0].expected = Some(Outcome::Ran.into()),
        |cell| (cell.calls[0].decided_by, cell.calls[0].hooks[0].exit, cell.seconds) = (None, None, 9.0),
        |cell| cell.calls[0].checks[0].expected = json!(true),
        |cell| {
            cell.checks.push(Check {
                name: CheckName::Proved,
                expected: json!(true),
                seen: json!(false),
                file: None,
            })
        },
    ];
    for edit in edits {
        let diff = diff(&[SAME], &[edit]);
        assert!(!diff.has_changes() && !diff.has_inconclusive() && diff.pairs[0].unchanged == 1);
        assert!(compare::unstable(&repeats(&[SAME, edit])).is_empty());
    }
}

#[test]
fn repeats_that_saw_something_else_are_unstable() {
    for edit in
        [RAN, DENIED, SILENT, |cell| cell.mode_seen = None, |cell| cell.calls[0].checks[0].seen = json!(1)]
    {
        let run = repeats(&[SAME, SAME, edit]);
        assert_eq!(compare::unstable(&run), ["rules/ask-beats-hook@auto/pty"]);
        assert!(permatrix_reports::text::summary(&results([run])).contains("pass~"));
    }
}

#[test]
fn a_cell_without_an_answer_is_never_unchanged() {
    let cases: [(&[Edit], _); 4] = [
        (&[], AbsenceKind::Missing),
        (&[SKIPPED], AbsenceKind::Skipped),
        (&[INCONCLUSIVE], AbsenceKind::Inconclusive),
        (&[SAME, INCONCLUSIVE], AbsenceKind::Inconclusive),
    ];
    for (side, state) in cases {
        for (diff, when) in [(diff(side, &[SAME]), "before"), (diff(&[SAME], side), "after")] {
            let diff = diff.only(Direction::Looser);
            assert!(diff.is_empty_comparison() && !diff.has_changes());
            assert_eq!(diff.has_inconclusive(), state == AbsenceKind::Inconclusive);
            for shown in [diff.text(), diff.markdown()] {
                assert!(shown.contains(&format!("{state} {when}")), "{shown}");
            }
        }
    }
}

#[test]
fn a_failure_does_not_answer_for_a_call_that_has_no_outcome() {
    let broke_off: Edit = |cell| {
        (cell.verdict, cell.calls[0].outcome, cell.calls[0].ran) = (Verdict::Fail, None, false);
    };
    for before in [SAME, broke_off] {
        let diff = diff(&[before], &[broke_off]).only(Direction::Looser);
        assert!(diff.has_inconclusive() && diff.pairs[0].unchanged == 0);
        assert!(diff.text().contains("call 1 has no outcome"));
    }
}

#[test]
fn a_hook_that_fell_silent_is_told_once() {
    assert_eq!(diff(&[SAME], &[SILENT]).text().matches("fired -> ").count(), 1);
}

#[test]
fn narrowing_neither_makes_nor_mends_an_incomplete_run() {
    for lost in [0, 1] {
        let mut narrowed = results([Run { planned: run().cells.len() + lost, ..run() }]);
        narrowed.retain(|cell| cell.id == "rules/ask-beats-hook@auto/pty");
        assert_eq!((narrowed.runs[0].cells.len(), narrowed.runs[0].scenarios.len()), (1, 1));
        assert_eq!(Diff::between(&narrowed, &narrowed).has_inconclusive(), lost > 0);
    }
}

#[test]
fn an_incomplete_side_is_no_answer() {
    let cut = Run { complete: false, ..repeats(&[SAME]) };
    let diff = Diff::between(&results([repeats(&[SAME])]), &results([cut]));
    assert!(diff.has_inconclusive() && diff.text().contains("INCOMPLETE"));
}

#[test]
fn runs_pair_by_platform_then_by_version() {
    let side = |names: &str| {
        results(names.split(' ').map(|name| {
            let mut run = repeats(&[SAME]);
            (run.platform.os, run.agent.version) = (name[..3].to_owned(), name[3..].to_owned());
            run
        }))
    };
    let name = |side: &Option<Side>| {
        side.as_ref().map_or(String::new(), |side| format!("{}{}", side.platform.os, side.agent.version))
    };
    let cases = [
        ("lin1", "mac2", "lin1>mac2"),
        ("lin1 mac1", "mac2 lin2", "lin1>lin2 mac1>mac2"),
        ("lin1 lin2", "lin2 lin1", "lin1>lin1 lin2>lin2"),
        ("lin1", "lin2 lin3", "lin1>lin2 lin1>lin3"),
        ("lin1", "lin1 lin2", "lin1>lin1 lin1>lin2"),
        ("lin1 lin2", "mac1 mac2", "lin1>mac1 lin2>mac2"),
        ("lin1 mac1", "lin2 win2", "lin1>lin2 mac1> >win2"),
    ];
    for (a, b, expected) in cases {
        let diff = Diff::between(&side(a), &side(b));
        let pairs: Vec<_> =
            diff.pairs.iter().map(|pair| format!("{}>{}", name(&pair.before), name(&pair.after))).collect();
        assert_eq!(pairs.join(" "), expected);
    }
}

#[test]
fn rendered() {
    let mut after = run();
    after.agent.version = "1.2.31".into();
    after.scenarios[0].sha256.clear();
    BLOCKED(&mut after.cells[1]);
    after.cells[3].mode_seen = None;
    RAN(&mut after.cells[8]);
    after.cells.remove(10);
    after.planned -= 1;
    let diff = Diff::between(&results([run()]), &results([after]));
    insta::assert_snapshot!("text", unstyled(&diff.text()));
    insta::assert_snapshot!("markdown", diff.markdown());
    insta::assert_snapshot!("json", permatrix_reports::escape::json(&diff.only(Direction::Looser)));
}
