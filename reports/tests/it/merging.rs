//! Joining shards, versions and platforms.

use permatrix_reports::merge::{Merged, merge};
use permatrix_reports::record::{Run, Shard};
use permatrix_reports::words::Verdict;

use crate::sample::{results, run};

fn shard(index: usize, count: usize) -> Run {
    let mut run = run();
    run.cells = run.cells.into_iter().skip(index - 1).step_by(count).collect();
    run.scenarios.retain(|scenario| run.cells.iter().any(|cell| cell.scenario == scenario.name));
    Run { shard: Some(Shard { index, count }), planned: run.cells.len(), ..run }
}

fn with(mut run: Run, edit: impl FnOnce(&mut Run)) -> Run {
    edit(&mut run);
    run
}

/// Merges runs from the files `a`, `b`, `c` and so on.
fn merged(runs: impl IntoIterator<Item = Run>) -> Merged {
    merge(('a'..).zip(runs).map(|(name, run)| (format!("{name}.json"), results([run]))).collect())
}

#[test]
fn shards_in_any_order_make_the_unsharded_run() {
    // Twenty is more than there are cells, so some shards are empty.
    for count in [1, 3, 20] {
        let merged = merged((1..=count).rev().map(|index| shard(index, count)));
        assert_eq!(merged, Merged { results: results([run()]), problems: Vec::new() });
    }
}

#[test]
fn versions_platforms_and_whole_plans_stay_side_by_side() {
    let runs = [
        with(run(), |run| run.agent.version = "1.2.100".into()),
        with(run(), |run| run.platform.os = "macos".into()),
        with(shard(1, 1), |run| run.plan = Some("other".into())),
        shard(1, 2),
        shard(2, 2),
    ];
    let Merged { results, problems } = merged(runs);
    let order: Vec<_> =
        results.runs.iter().map(|run| format!("{} {}", run.agent.version, run.platform.os)).collect();
    assert_eq!(order, ["1.2.30 linux", "1.2.30 linux", "1.2.30 macos", "1.2.100 linux"]);
    assert!(problems.is_empty() && results.runs.iter().all(|run| run.complete), "{problems:?}");
}

#[test]
fn each_fault_is_named_and_leaves_the_run_incomplete() {
    let second = |edit: fn(&mut Run)| vec![shard(1, 2), with(shard(2, 2), edit)];
    let cases = [
        (
            vec![shard(1, 3), shard(3, 3)],
            8,
            "shard 2/3 is missing (found shard 1/3 in a.json, shard 3/3 in b.json)",
        ),
        (
            vec![shard(1, 2), shard(2, 2), shard(1, 2)],
            12,
            "shard 1/2 is doubled: it is in a.json and in c.json",
        ),
        (vec![run(), run()], 12, "the whole run is doubled"),
        (vec![shard(1, 2), shard(2, 2), shard(1, 3)], 12, "different counts of shards: shard 1/2 in a.json"),
        (
            second(|run| run.plan = None),
            12,
            "different plans (one for shard 2/2 in b.json; one for shard 1/2 in a.json)",
        ),
        (second(|run| run.agent.sha256.clear()), 12, "shard 2/2 is missing"),
        (second(|run| run.complete = false), 12, "shard 2/2 in b.json is incomplete"),
        (second(|run| run.cells.truncate(1)), 7, "shard 2/2 in b.json is incomplete, with 1 of 6"),
        (
            second(|run| run.cells = shard(1, 2).cells),
            6,
            "6 cells doubled in shard 1/2 in a.json, shard 2/2 in b.json",
        ),
        (second(|run| run.scenarios[0].sha256.clear()), 12, "scenario hooks/request-allows differs"),
        (
            second(|run| run.shard = Some(Shard { index: 0, count: 2 })),
            12,
            "shard 0/2 in b.json has an impossible",
        ),
        (
            vec![with(run(), |run| run.shard = Some(Shard { index: 1, count: usize::MAX }))],
            12,
            "and more are missing",
        ),
    ];
    for (runs, cells, problem) in cases {
        let Merged { results, problems } = merged(runs);
        assert!(problems.iter().any(|found| found.contains(problem)), "{problem}: {problems:#?}");
        assert_eq!(results.runs.iter().map(|run| run.cells.len()).sum::<usize>(), cells, "{problem}");
        let again = merged(results.runs.clone());
        assert!(results.runs.iter().chain(&again.results.runs).all(|run| !run.complete), "{problem}");
        assert!(!again.problems.is_empty(), "{problem}");
    }
}

#[test]
fn a_doubled_cell_never_hides_a_failure() {
    let passing = with(run(), |run| run.cells.iter_mut().for_each(|cell| cell.verdict = Verdict::Pass));
    for runs in [[run(), passing.clone()], [passing.clone(), run()]] {
        let merged = merged(runs).results.runs.remove(0);
        let verdicts = |run: &Run| run.cells.iter().map(|cell| cell.verdict).collect::<Vec<_>>();
        assert_eq!((verdicts(&merged), merged.planned), (verdicts(&run()), 12));
    }
}

#[test]
fn repeats_are_not_doubles() {
    let repeat = |n| {
        with(run(), |run| {
            run.shard = Some(Shard { index: n as usize, count: 2 });
            run.cells.iter_mut().for_each(|cell| cell.repeat = Some(n));
        })
    };
    let Merged { results, problems } = merged([repeat(2), repeat(1)]);
    assert!(problems.is_empty(), "{problems:?}");
    assert_eq!(
        results.runs[0].cells.iter().map(|cell| cell.repeat.unwrap()).collect::<Vec<_>>(),
        [1, 2].repeat(12)
    );
}
