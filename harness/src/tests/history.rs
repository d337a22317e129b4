//! The search behind `history record` on invented releases, and the shipped data.

use std::collections::BTreeSet;

use permatrix_claude::Claude;
use permatrix_engine::plan::{Cell, Selection, plan};
use permatrix_history::{
    data::{History, digest},
    everyday, file, fixes, known,
    query::Query,
    recording::Recording,
    scope,
    upgrade::Upgrade,
};
use permatrix_reports::{
    change::Change,
    history::{DatedChange, Filter, Notice, Report},
    record::{self, CheckName},
    words::{Direction, Launch, Outcome, Verdict},
};
use permatrix_scenario::{
    format::{Scenario, claims::Claims, known::Entry, suite},
    input::Source,
    judge,
};
use proptest::{
    collection::vec,
    prelude::*,
    test_runner::{Config, RngSeed},
};
use semver::Version;

use super::manual::built_in;

/// What a release does with the one call of the cell. None gives no answer.
type Behaviour = Option<Outcome>;

fn release(at: usize) -> Version {
    Version::new(3, 0, at as u64)
}

fn cell() -> Cell {
    let scenarios = suite::load(&["rules/deny-beats-allow".into()], &Claims::built_in().unwrap(), &Claude);
    plan(&scenarios.unwrap(), &Selection { launches: vec![Launch::Host], ..Selection::default() })
        .cells
        .remove(0)
}

fn record_of(cell: &Cell, behaviour: Behaviour) -> record::Cell {
    let call = serde_json::json!({
        "id": "1", "tool": "Bash", "input": {}, "expected": "blocked", "outcome": behaviour, "ran": false,
        "prompt": "none", "decided_by": null, "hooks": [], "checks": [],
    });
    record::Cell {
        verdict: if behaviour.is_some() { Verdict::Pass } else { Verdict::Inconclusive },
        calls: vec![serde_json::from_value(call).unwrap()],
        ..judge::skipped(&cell.job(&[], None), "it crashed".into())
    }
}

fn saved(history: &History) -> String {
    let mut bytes = Vec::new();
    file::write(history, &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

/// Records to the end. With `restarts`, each round starts from what the one before it saved.
fn record(
    cell: &Cell,
    count: usize,
    every: usize,
    restarts: bool,
    mut run: impl FnMut(usize) -> Behaviour,
) -> History {
    let (releases, suite) = (Vec::from_iter((0..count).map(release)), [cell.clone()]);
    let start = |history: History| {
        let samples = scope::samples(&releases, &history.measured, every);
        Recording::new(history, releases.clone(), samples, suite.to_vec(), |_| BTreeSet::new())
    };
    let mut recording = start(History::new(file::shipped().platform));
    for _ in 0..count * 4 {
        let orders = recording.next();
        if orders.is_empty() {
            return recording.history;
        }
        for order in orders.keys() {
            recording.take(&order.release, record_of(cell, run(order.release.patch as usize)));
        }
        recording.mark_measured(&suite);
        if restarts {
            recording = start(file::parse(&Source::new("saved", &saved(&recording.history))).unwrap());
        }
    }
    panic!("the recording does not end");
}

pub fn ask<'a>(history: &'a History, from: &'a Version, to: &'a Version, filter: Filter) -> Query<'a> {
    Query { history, from, to, filter, arguments: &[] }
}

fn answer(history: &History, cell: &Cell, from: usize, to: usize, is_net: bool) -> Report {
    ask(history, &release(from), &release(to), Filter { is_net, ..Filter::default() })
        .answer(std::slice::from_ref(cell), &Claims::default())
}

#[test]
fn a_change_is_true_and_releases_that_differ_are_never_called_the_same() {
    let cell = cell();
    let behaviour =
        prop::sample::select(vec![Some(Outcome::Ran), Some(Outcome::Asked), Some(Outcome::Blocked), None]);
    let config =
        Config { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    proptest!(config, |(stretches in vec((behaviour, 1..7usize), 2..6), every in 1..9usize, restarts: bool)| {
        let truth: Vec<_> = stretches.iter().flat_map(|&(it, length)| [it].repeat(length)).collect();
        let history = record(&cell, truth.len(), every, restarts, |at| truth[at]);
        let reread = file::parse(&Source::new("saved", &saved(&history))).unwrap();
        prop_assert_eq!(&reread.tracks[&cell.id()].runs, &history.tracks[&cell.id()].runs);

        for change in answer(&reread, &cell, 0, truth.len() - 1, false).found.changes {
            let [last, first] = [&change.last_version, &change.first_version].map(|version| version.patch as usize);
            prop_assert_eq!([change.change.before, change.change.after], [last, first].map(|at| serde_json::json!(truth[at])));
            prop_assert!(first == last + 1 || truth[last + 1].is_none() && truth[first - 1].is_none());
        }
        let ran: Vec<_> = history.tracks[&cell.id()].runs.keys().map(|it| it.patch as usize).collect();
        for (from, to) in ran.iter().flat_map(|&from| ran.iter().map(move |&to| (from, to))).filter(|(a, b)| a < b) {
            if let Some((old, new)) = truth[from].zip(truth[to]) {
                // The net changes lead from one end to the other, and none of them goes the other way.
                let mut reached = serde_json::json!(old);
                for DatedChange { change, .. } in answer(&reread, &cell, from, to, true).found.changes {
                    prop_assert_eq!((change.before, change.direction), (reached, new.against(old)));
                    reached = change.after;
                }
                prop_assert_eq!(reached, serde_json::json!(new));
            }
            let answer = answer(&reread, &cell, from, to, false);
            let is_green = answer.found.changes.is_empty() && answer.is_whole();
            let mut between = ran.iter().filter(|at| (from..=to).contains(at));
            prop_assert_eq!(is_green, between.all(|&at| truth[at].is_some() && truth[at] == truth[from]));
        }
    });
}

#[test]
fn an_answer_that_a_second_run_does_not_bear_out_is_a_hole() {
    let (cell, mut seen) = (cell(), BTreeSet::new());
    let flaky = |at| Some(if at == 4 && seen.insert(at) { Outcome::Asked } else { Outcome::Blocked });
    let answer = answer(&record(&cell, 9, 4, false, flaky), &cell, 0, 8, false);
    let holes: Vec<_> =
        answer.holes.iter().map(|hole| (hole.from.patch, hole.to.patch, &*hole.reason)).collect();
    assert_eq!((answer.found.changes, holes), (vec![], vec![(4, 4, "two runs did not agree")]));
}

#[test]
fn the_releases_where_a_cell_begins_and_ceases_to_apply_run_without_a_bisection() {
    let releases = Vec::from_iter((0..20).map(release));
    let hints = scope::hints(&cell(), &releases, &[], |at| !(5..12).contains(&at.patch));
    assert_eq!(hints, BTreeSet::from([4, 5, 11, 12].map(release)));
}

#[test]
fn the_shipped_history_is_as_the_command_writes_it() {
    assert!(saved(&file::shipped()) == permatrix_scenarios::HISTORY, "it was edited by hand");
}

#[test]
fn in_the_shipped_history_the_outcome_decides_and_no_filter_hides_it() {
    let (history, cells) = (file::shipped(), plan(&built_in().1, &Selection::default()).cells);
    let (from, to) = (history.releases.first().unwrap(), history.releases.last().unwrap());
    let [mut all, looser] = [None, Some(Direction::Looser)].map(|only| {
        ask(&history, from, to, Filter { only, ..Filter::default() }).answer(&cells, &Claims::default()).found
    });
    let is_same_step = |a: &DatedChange, b: &DatedChange| (&a.cell, &a.label) == (&b.cell, &b.label);
    all.changes.sort_by_key(|dated| dated.label.cause.clone());
    let mut tightened = 0;
    for step in all.changes.chunk_by(is_same_step) {
        let shown =
            Vec::from_iter(looser.changes.iter().filter(|dated| is_same_step(dated, &step[0])).cloned());
        assert!(shown.is_empty() || shown == step, "{step:#?}");
        let changes = || step.iter().map(|dated| &dated.change);
        for Change { subject, before, after, .. } in
            changes().filter(|one| one.subject.check == CheckName::Outcome)
        {
            let [before, after] =
                [before, after].map(|word| serde_json::from_value::<Outcome>(word.clone()).ok());
            let mut of_call = changes().filter(|change| change.subject.call == subject.call);
            let is_looser = of_call.any(|change| change.direction == Some(Direction::Looser));
            match before.zip(after).and_then(|(before, after)| after.against(before)) {
                Some(Direction::Looser) => assert!(is_looser && !shown.is_empty(), "{step:#?}"),
                Some(Direction::Stricter) => {
                    assert!(!is_looser, "{step:#?}");
                    tightened += 1;
                }
                None => {}
            }
        }
    }
    assert!(tightened > 600);
}

#[test]
fn an_upgrade_has_its_net_causes_and_tells_what_each_uses() {
    let upgrade = Upgrade::between(&Version::new(2, 1, 283), &Version::new(2, 1, 358), &Claude).unwrap();
    let found = &upgrade.report.found;
    let cause = |id: &str| found.causes.iter().find(|cause| cause.id == id);
    // 2.1.302 took it back.
    assert_eq!(cause("2.1.285/headless-starts-in-auto"), None);
    let uses = |id| {
        let dated = found.changes_of(cause(id).unwrap()).next().unwrap();
        upgrade.uses(&dated.cell, dated.change.subject.call.as_ref())
    };
    let asks = cause("2.1.325/sandbox-asks-by-default").unwrap();
    assert_eq!(
        (asks.direction, asks.notice, asks.release.patch),
        (Some(Direction::Stricter), Notice::Announced, 324)
    );
    let sandbox = uses(&asks.id);
    assert!(
        sandbox.keys.contains("sandbox.enabled") && sandbox.tools.contains("Bash") && !sandbox.has_plugins
    );
    assert!(uses("2.1.326/block-holds-beside-allow").hook_events.contains("PreToolUse"));
    assert!(uses("2.1.292/mod-sees-repaired-input").has_plugins);
}

#[test]
fn an_everyday_call_has_the_release_that_changed_it() {
    let upgrade = Upgrade::between(&Version::new(2, 1, 339), &Version::new(2, 1, 358), &Claude).unwrap();
    let calls = everyday::calls(&upgrade.report.found.changes, &Claude).unwrap();
    let changes = |command: &str| {
        let call = calls.iter().find(|call| call.input["command"] == command).unwrap();
        Vec::from_iter(call.changes.iter().map(|dated| (&*dated.label.cause, dated.change.after.as_str())))
    };
    assert_eq!(changes("mv README.bak docs/"), [("2.1.340/accept-edits-asks-for-mv", Some("asked"))]);
    assert_eq!(changes("pwd"), []);
}

#[test]
fn only_a_release_with_a_guard_that_was_fixed_later_is_told_of() {
    let count = |patch| {
        let line = fixes::mention(&Version::new(2, 1, patch))?;
        assert!(line.contains(&format!("a guard is known to be looser in 2.1.{patch} ")), "{line}");
        line.split(' ').nth(1)?.parse::<usize>().ok()
    };
    // 2.1.347 fixed a guard.
    assert!(count(346).unwrap() > count(347).unwrap_or_default());
    assert_eq!(
        [fixes::mention(file::shipped_releases().last().unwrap()), fixes::mention(&release(0))],
        [None, None]
    );
}

#[test]
fn the_shipped_history_has_every_built_in_cell_as_it_is_now() {
    let (history, mut cells) = (file::shipped(), plan(&built_in().1, &Selection::default()).cells);
    cells.retain(|cell| scope::includes(cell, &history));
    let stale = cells.iter().filter(|cell| history.current(cell).is_none()).map(Cell::id);
    assert_eq!(Vec::from_iter(stale), [""; 0], "record them, as docs/dev/history.md says");
    assert_eq!(history.tracks.len(), cells.len(), "it has cells that the suite lacks");
}

#[test]
fn a_digest_covers_what_a_scenario_does_and_not_what_describes_it() {
    let text = "title = 'A'\nlaunch = 'print'\nsettings.user.permissions.deny = ['Bash']\n\
        [[calls]]\ncommand = 'touch a'\nexpect = 'blocked'\n";
    let claims = Claims::built_in().unwrap();
    let of = |text: &str| digest(&Scenario::parse("s", Source::new("s", text), &claims, &Claude).unwrap());
    // Stored histories hold this value.
    assert_eq!(of(text), "37418c9f5d56083a");
    for (old, new, is_same) in [
        ("'A'", "'B' # why", true),
        (
            "'print'",
            "\"print\"\ntags = ['mine']\nissues = ['a/b#1']\nclaims = ['rules.deny-beats-allow']",
            true,
        ),
        ("command", "claims = ['rules.deny-beats-allow']\ncommand", true),
        ("'print'", "'print'\nsince = '2.1.0'", false),
        ("['Bash']", "['Bash(touch *)']", false),
        ("deny = ['Bash']", "deny = ['Bash']\nsettings.user.title = 'x'", false),
        ("touch a", "touch a # b", false),
        ("'blocked'", "'asked'", false),
    ] {
        assert_eq!(of(&text.replace(old, new)) == of(text), is_same, "{new}");
    }
}

#[test]
fn a_known_range_ends_where_the_history_has_the_fix() {
    let cells = plan(&built_in().1, &Selection::default()).cells;
    let ranges = |id: &str| {
        let entries = known::ranges(cells.iter().find(|cell| cell.id() == id).unwrap());
        let range = |entry: &Entry| {
            format!("{} {} {:?}", entry.seen, entry.since, entry.fixed_in.as_ref().map(|at| at.patch))
        };
        Vec::from_iter(entries.iter().map(range))
    };
    // The history has this scenario only in `host`.
    for launch in ["host", "pty"] {
        assert_eq!(
            ranges(&format!("bash/redirect-in@default/{launch}")),
            [r#""ran" 2.1.110 Some(232)"#, r#""ran" 2.1.233 Some(257)"#]
        );
    }
    // Older releases ask about both calls. In `print` that is a refusal, as is expected of the first.
    let in_launch = |launch| ranges(&format!("launches/deny-instead-of-prompting@default/{launch}"));
    assert_eq!(in_launch("pty"), [r#""asked" 2.1.110 Some(319)"#, r#""asked" 2.1.110 Some(129)"#]);
    assert_eq!(in_launch("print"), [r#""blocked" 2.1.110 Some(129)"#]);
}

#[test]
fn each_note_explains_a_difference_of_each_scenario_that_it_names_and_no_two_compete() {
    let mut used = BTreeSet::new();
    for cell in plan(&built_in().1, &Selection::default()).cells {
        for entry in known::ranges(&cell).into_iter().map(|entry| known::with_note(entry, &cell)) {
            let notes =
                known::NOTES.iter().enumerate().filter(|(_, note)| note.explains(&entry, cell.expected()));
            let notes = Vec::from_iter(notes);
            assert!(notes.iter().all(|(_, note)| note.text == entry.note), "{notes:#?}");
            used.extend(notes.iter().map(|(at, _)| (*at, entry.scenario.clone())));
        }
    }
    for (at, note) in known::NOTES.iter().enumerate() {
        assert!(note.scenario.0.iter().all(|name| used.contains(&(at, name.clone()))), "{note:#?}");
    }
}
