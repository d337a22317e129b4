//! Joins the shards of a run, and sets other versions and platforms side by side.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use crate::escape;
use crate::record::{Cell, FORMAT, Results, Run, Shard};
use crate::run_summary::count;
use crate::severity::Severity;

/// How many lost shards are named one by one. A file can claim any count.
const LOST_NAMED: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub struct Merged {
    pub results: Results,
    /// Why a run is not whole, one escaped line each. Empty exactly when every run is complete.
    pub problems: Vec<String>,
}

/// Merges results, each with the name of its file. Runs come out by version, then platform.
pub fn merge(files: Vec<(String, Results)>) -> Merged {
    let mut targets = BTreeMap::<_, BTreeMap<_, Vec<Part>>>::new();
    for (file, results) in files {
        for run in results.runs {
            let parts = targets.entry(target(&run)).or_default().entry(plan(&run)).or_default();
            parts.push(Part { file: file.clone(), run });
        }
    }
    let (mut runs, mut problems) = (Vec::new(), Vec::new());
    for plans in targets.into_values() {
        let mut found = strays(&plans.values().map(Vec::as_slice).collect::<Vec<_>>());
        let first = runs.len();
        runs.extend(plans.into_values().map(|parts| join(parts, &mut found)));
        let label = runs[first].label();
        problems.extend(found.iter().map(|problem| escape::line(&format!("{label}: {problem}"))));
    }
    Merged { results: Results { format: FORMAT, runs }, problems }
}

/// A run or a shard, and where it came from.
struct Part {
    file: String,
    run: Run,
}

impl Part {
    fn shard(&self) -> Shard {
        self.run.shard.unwrap_or(Shard { index: 1, count: 1 })
    }

    fn what(&self) -> String {
        self.run
            .shard
            .map_or("the whole run".to_owned(), |shard| format!("shard {}/{}", shard.index, shard.count))
    }

    fn name(&self) -> String {
        format!("{} in {}", self.what(), self.file)
    }
}

fn names<'a>(parts: impl IntoIterator<Item = &'a Part>) -> String {
    parts.into_iter().map(Part::name).collect::<Vec<_>>().join(", ")
}

/// The agent and platform, ordered so that 2.1.99 comes before 2.1.100.
fn target(Run { agent, platform, .. }: &Run) -> impl Ord + use<> {
    let numbers: Vec<_> = agent.version.split('.').map(|part| part.parse::<u64>().ok()).collect();
    let build = (agent.fake, agent.name.clone(), numbers, agent.version.clone());
    (build, platform.os.clone(), platform.arch.clone(), platform.isolation.clone(), agent.sha256.clone())
}

/// Without a digest, the cells of a whole run are the only account of its plan.
fn plan(run: &Run) -> (Option<String>, BTreeSet<String>) {
    let cells = run.cells.iter().filter(|_| run.plan.is_none() && run.shard.is_none());
    (run.plan.clone(), cells.map(|cell| cell.id.clone()).collect())
}

/// Shards that lack their fellows because those ran another plan. Plans that are each whole can coexist.
fn strays(plans: &[&[Part]]) -> Vec<String> {
    let sharded: Vec<_> =
        plans.iter().filter(|parts| parts.iter().any(|part| part.run.shard.is_some())).collect();
    if sharded.len() < 2 || sharded.iter().all(|parts| lost(parts).is_empty()) {
        return Vec::new();
    }
    let plans: Vec<_> = sharded.iter().map(|parts| format!("one for {}", names(parts.iter()))).collect();
    vec![format!(
        "shards come from different plans ({}): give each the same scenarios and options",
        plans.join("; ")
    )]
}

fn lost(parts: &[Part]) -> Vec<String> {
    let count = parts[0].shard().count;
    if parts.iter().any(|part| part.shard().count != count) {
        return Vec::new();
    }
    let present: BTreeSet<_> = parts.iter().map(|part| part.shard().index).collect();
    let mut absent = (1..=count).filter(|index| !present.contains(index));
    let mut lost: Vec<_> = absent.by_ref().take(LOST_NAMED).map(|index| format!("{index}/{count}")).collect();
    lost.extend(absent.next().map(|_| "and more".to_owned()));
    lost
}

/// All that can be told from the shards' numbers.
fn misfits(parts: &[Part]) -> Vec<String> {
    let mut problems = Vec::new();
    if parts.iter().any(|part| part.shard().count != parts[0].shard().count) {
        problems.push(format!("the run was split into different counts of shards: {}", names(parts)));
    }
    match lost(parts).as_slice() {
        [] => {}
        [one] => problems.push(format!("shard {one} is missing (found {})", names(parts))),
        many => problems.push(format!("shards {} are missing (found {})", many.join(", "), names(parts))),
    }
    for copies in parts.chunk_by(|a, b| a.shard() == b.shard()).filter(|copies| copies.len() > 1) {
        let files: Vec<_> = copies.iter().map(|part| part.file.as_str()).collect();
        problems.push(format!("{} is doubled: it is in {}", copies[0].what(), files.join(" and in ")));
    }
    for part in parts {
        if !(1..=part.shard().count).contains(&part.shard().index) {
            problems.push(format!("{} has an impossible number", part.name()));
        }
        if part.run.falls_short() {
            let (done, planned) = (part.run.cells.len(), part.run.planned);
            problems.push(format!(
                "{} is incomplete, with {done} of {planned} planned cells: it was interrupted, or merged from a faulty set of shards",
                part.name()
            ));
        }
    }
    problems
}

/// The cells planned, with a doubled shard or a second way of splitting counted once.
fn planned(parts: &[Part]) -> usize {
    let split = |parts: &[Part]| {
        let shards = parts.chunk_by(|a, b| a.shard() == b.shard());
        shards.map(|copies| copies[0].run.planned).fold(0, usize::saturating_add)
    };
    parts.chunk_by(|a, b| a.shard().count == b.shard().count).map(split).max().unwrap_or(0)
}

/// One run from the parts of one plan, of which there is at least one.
fn join(mut parts: Vec<Part>, problems: &mut Vec<String>) -> Run {
    parts.sort_by_key(|part| (part.shard().count, part.shard().index));
    let mut found = misfits(&parts);
    let (cells, overlaps) = gather(&mut parts);
    for ((a, b), n) in overlaps {
        let holders = BTreeSet::from([a, b]).into_iter().map(|part| &parts[part]);
        found.push(format!("{} doubled in {}", count(n, "cell"), names(holders)));
    }

    let mut holders = BTreeMap::new();
    for part in &parts {
        for scenario in &part.run.scenarios {
            let (first, holder) = *holders.entry(&scenario.name).or_insert((scenario, part));
            if first.sha256 != scenario.sha256 {
                found.push(format!("scenario {} differs between {}", scenario.name, names([holder, part])));
            }
        }
    }
    let mut scenarios = Vec::from_iter(parts.iter_mut().flat_map(|part| mem::take(&mut part.run.scenarios)));
    scenarios.sort_by(|a, b| a.name.cmp(&b.name));
    scenarios.dedup_by(|a, b| a.name == b.name);
    let mut claimed = BTreeSet::new();
    let claims = parts.iter().flat_map(|part| &part.run.claims).filter(|claim| claimed.insert(&claim.id));
    let policies: BTreeSet<_> = parts.iter().flat_map(|part| &part.run.platform.policies).collect();

    let mut run = Run {
        complete: found.is_empty(),
        planned: planned(&parts).max(cells.len()),
        shard: None,
        started: parts.iter().filter_map(|part| part.run.started.clone()).min(),
        scenarios,
        claims: claims.cloned().collect(),
        cells,
        ..parts[0].run.clone()
    };
    run.platform.policies = policies.into_iter().cloned().collect();
    problems.append(&mut found);
    run
}

/// Takes the cells out of the parts, in order and each once. Also counts the cells that two parts share.
fn gather(parts: &mut [Part]) -> (Vec<Cell>, BTreeMap<(usize, usize), usize>) {
    let (mut cells, mut origins) = (Vec::new(), Vec::new());
    for (number, part) in parts.iter_mut().enumerate() {
        let part_cells = mem::take(&mut part.run.cells);
        origins.resize(origins.len() + part_cells.len(), number);
        // Cells are most of the memory, so those of the first part are not copied.
        if cells.is_empty() { cells = part_cells } else { cells.extend(part_cells) }
    }
    // Of two copies of a cell the worse sorts first, and is the one that stays.
    let mut order = Vec::from_iter(0..cells.len());
    order.sort_by_key(|&at| (place(&cells[at]), Severity::of(&cells[at])));
    let (mut overlaps, mut ranks) = (BTreeMap::new(), vec![usize::MAX; cells.len()]);
    let groups = order.chunk_by(|&a, &b| place(&cells[a]) == place(&cells[b]));
    let mut distinct = 0;
    for copies in groups {
        (ranks[copies[0]], distinct) = (distinct, distinct + 1);
        for (kept, copy) in copies[1..].iter().map(|&copy| (origins[copies[0]], origins[copy])) {
            let (a, b) = (parts[kept].shard(), parts[copy].shard());
            // A doubled shard, or a second way of splitting, is a problem already.
            if kept == copy || a.count == b.count && a.index != b.index {
                *overlaps.entry((kept.min(copy), kept.max(copy))).or_default() += 1;
            }
        }
    }
    // Each swap puts one cell in its place. The copies end up behind all of those.
    for at in 0..cells.len() {
        while ranks[at] != at && ranks[at] != usize::MAX {
            let rank = ranks[at];
            cells.swap(at, rank);
            ranks.swap(at, rank);
        }
    }
    cells.truncate(distinct);
    (cells, overlaps)
}

fn place(cell: &Cell) -> impl Ord {
    (&cell.scenario, &cell.mode, &cell.launch, cell.repeat)
}
