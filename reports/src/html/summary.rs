//! The first screen of the page: the headline, what was covered and when, and a card for each run.

use std::collections::{BTreeMap, BTreeSet};

use super::coverage::{Coverage, age};
use super::glossary::{self, Meanings};
use crate::escape;
use crate::record::{Cell, Run};
use crate::run_summary::count;
use crate::severity::Severity;
use crate::words::{Direction, Verdict};

pub(super) struct Summary {
    pub headline: (Severity, String),
    /// When it was measured, and how much.
    pub extent: String,
    pub cards: Vec<Card>,
    /// Where there are several versions, the headline of the newest alone.
    pub newest: Option<(Severity, String)>,
    /// The verdicts that some cell has.
    pub filters: BTreeSet<Severity>,
    pub has_known_looser: bool,
    pub launches: Meanings,
    pub modes: Meanings,
}

impl Summary {
    pub fn of(runs: &[Run], coverage: &Coverage) -> Self {
        let all: Vec<_> = runs.iter().collect();
        let real: Vec<_> = runs.iter().filter(|run| !run.agent.fake).collect();
        let is_fake = real.is_empty() && !all.is_empty();
        let counted = if is_fake { &all } else { &real };
        let (severity, text) = headline(counted);
        let mut extent = format!("{} {}", when(counted), extent(counted, coverage));
        if counted.len() < all.len() {
            extent += " Runs of the fake agent are not counted.";
        }
        let cells = || runs.iter().flat_map(|run| &run.cells);
        let newest = real.iter().max_by_key(|run| age(run)).map(|run| &run.agent.version);
        let (latest, older): (Vec<_>, Vec<_>) =
            real.iter().partition(|run| Some(&run.agent.version) == newest);
        let newest = newest.filter(|_| !older.is_empty()).map(|version| {
            let (severity, text) = headline(&latest);
            (severity, escape::line(&format!("{version}, the newest version here: {text}.")))
        });
        Self {
            headline: match is_fake {
                true => (severity.min(Severity::Inconclusive), format!("FAKE AGENT: {text}")),
                false => (severity, text),
            },
            extent: escape::line(&extent),
            cards: runs.iter().zip(names(&all)).map(Card::of).collect(),
            newest,
            filters: cells().map(Severity::of).collect(),
            has_known_looser: cells().any(is_known_looser),
            launches: glossary::launches(BTreeSet::from_iter(cells().map(|cell| &cell.launch))),
            modes: glossary::modes(BTreeSet::from_iter(cells().map(|cell| &cell.mode))),
        }
    }
}

/// The version of each run, and what else tells it from the others.
pub(super) fn names(runs: &[&Run]) -> Vec<(String, String)> {
    let name = |Run { agent, platform, shard, .. }: &Run| {
        let shard = shard.map(|part| format!(", shard {}/{}", part.index, part.count)).unwrap_or_default();
        let version = format!("{}{}", if agent.fake { "FAKE " } else { "" }, agent.version);
        (version, format!("{} {}, {}{shard}", platform.os, platform.arch, platform.isolation))
    };
    let names: Vec<_> = runs.iter().map(|run| name(run)).collect();
    let numbered =
        |(at, own): (usize, &(String, String))| match names.iter().filter(|other| *other == own).count() {
            1 => own.clone(),
            _ => (own.0.clone(), format!("{}, run {}", own.1, at + 1)),
        };
    names.iter().enumerate().map(numbered).collect()
}

/// The places of the two runs that are compared at first: the newest version, and the one before on its platform.
pub(super) fn compared(runs: &[&Run]) -> [usize; 2] {
    let by_age = |(_, run): &(usize, &&Run)| (!run.agent.fake, age(run).0);
    let Some((after, newest)) = runs.iter().enumerate().max_by_key(by_age) else { return [0; 2] };
    let others = runs.iter().enumerate().filter(|(at, _)| *at != after);
    let before = others.max_by_key(|other @ (_, run)| {
        (
            !run.agent.fake,
            run.agent.version != newest.agent.version,
            run.platform == newest.platform,
            by_age(other),
        )
    });
    [before.map_or(after, |(at, _)| at), after]
}

pub(super) fn is_known_looser(cell: &Cell) -> bool {
    (cell.verdict, cell.direction) == (Verdict::Known, Some(Direction::Looser))
}

fn known_looser<'a>(runs: impl IntoIterator<Item = &'a Run>) -> usize {
    runs.into_iter().flat_map(|run| &run.cells).filter(|cell| is_known_looser(cell)).count()
}

fn date(run: &Run) -> Option<&str> {
    run.started.as_deref()?.split('T').next()
}

fn when(runs: &[&Run]) -> String {
    let dates: BTreeSet<_> = runs.iter().filter_map(|run| date(run)).collect();
    let undated = if runs.iter().all(|run| run.started.is_some()) { "" } else { " Some runs have no date." };
    match dates.first().zip(dates.last()) {
        None => "The record has no date.".into(),
        Some((first, last)) if first == last => format!("Measured on {first}.{undated}"),
        Some((first, last)) => format!("Measured from {first} to {last}.{undated}"),
    }
}

fn extent(runs: &[&Run], coverage: &Coverage) -> String {
    let cells = runs.iter().flat_map(|run| &run.cells);
    let answered = cells.filter(|cell| !matches!(cell.verdict, Verdict::Skipped | Verdict::Inconclusive));
    let scenarios: BTreeSet<_> = answered.clone().map(|cell| &cell.scenario).collect();
    let launches: BTreeSet<_> = answered.map(|cell| &cell.launch).collect();
    if scenarios.is_empty() {
        return "No scenario gave an answer.".into();
    }
    format!(
        "{} gave an answer, in {}. That tests {} of the {} listed here, and says nothing of the rest.",
        count(scenarios.len(), "scenario"),
        Vec::from_iter(launches.iter().map(ToString::to_string)).join(", "),
        coverage.tested,
        count(coverage.claims.len(), "claim")
    )
}

type Tally = BTreeMap<Severity, usize>;

fn tally<'a>(runs: impl IntoIterator<Item = &'a Run>) -> Tally {
    let mut tally = Tally::new();
    for cell in runs.into_iter().flat_map(|run| &run.cells) {
        *tally.entry(Severity::of(cell)).or_default() += 1;
    }
    tally
}

/// The one thing that a reader should take away.
fn headline(runs: &[&Run]) -> (Severity, String) {
    let tally = tally(runs.iter().copied());
    let having = |severity| tally.get(&severity).copied().unwrap_or(0);
    let (total, skipped) = (tally.values().sum(), having(Severity::Skipped));
    let all = count(total, "cell");
    let run = if skipped == 0 { all.clone() } else { format!("the {} of {all} that ran", total - skipped) };
    let (looser, known) = (having(Severity::Looser), having(Severity::Known));
    let failed = looser + having(Severity::Stricter) + having(Severity::Fail);
    let (severity, text) = if looser > 0 {
        (Severity::Looser, format!("{failed} of {all} failed, {looser} looser than expected"))
    } else if failed > 0 {
        (Severity::Fail, format!("{failed} of {all} failed"))
    } else if runs.iter().any(|run| run.falls_short()) {
        (Severity::Inconclusive, format!("Incomplete: no failure in the {all} with a result"))
    } else if let open @ 1.. = having(Severity::Inconclusive) {
        (Severity::Inconclusive, format!("No failure, but no answer in {open} of {all}"))
    } else if tally.keys().all(|severity| *severity == Severity::Skipped) {
        (Severity::Skipped, "Nothing ran".to_owned())
    } else if known > 0 {
        (Severity::Known, format!("No new failure in {run}"))
    } else if runs.iter().flat_map(|run| &run.cells).any(Cell::pins_looser) {
        (Severity::Known, format!("No failure in {run}, but some expect more to run than in another launch"))
    } else {
        (Severity::Pass, format!("No failure in {run}"))
    };
    let rest = match known_looser(runs.iter().copied()) {
        _ if known == 0 => String::new(),
        0 => format!("; {}", count(known, "known difference")),
        looser => format!("; {} ({looser} looser)", count(known, "known difference")),
    };
    (severity, text + &rest)
}

/// A run at a glance.
pub(super) struct Card {
    pub agent: String,
    pub platform: String,
    pub totals: String,
    pub is_fake: bool,
    pub warnings: Vec<String>,
    /// Each severity's start and width, in hundredths of the bar.
    pub bar: Vec<(Severity, f64, f64)>,
}

impl Card {
    fn of((run, (_, platform)): (&Run, (String, String))) -> Self {
        let date = date(run).map(|date| format!(", {date}")).unwrap_or_default();
        let mut end = 0.0;
        let slice = |(severity, cells): (Severity, usize)| {
            let width = 100.0 * cells as f64 / run.cells.len() as f64;
            end += width;
            (severity, end - width, width)
        };
        Self {
            agent: escape::line(&format!("{} {}", run.agent.name, run.agent.version)),
            platform: escape::line(&format!("{platform}{date}")),
            totals: run.totals(),
            is_fake: run.agent.fake,
            warnings: run.warnings().iter().map(|warning| escape::line(warning)).collect(),
            bar: tally([run]).into_iter().map(slice).collect(),
        }
    }
}
