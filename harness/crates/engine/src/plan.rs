//! From scenarios to the cells that a run consists of.

use std::sync::Arc;

use permatrix_reports::{
    record::Shard,
    words::{Launch, Mode},
};
use permatrix_scenario::{
    experiment::{Job, cell_id, expected::Expected},
    format::{Scenario, known::Entry},
};
use semver::Version;
use sha2::{Digest, Sha256};

/// One scenario in one mode and launch.
#[derive(Clone, Debug)]
pub struct Cell {
    pub scenario: Arc<Scenario>,
    /// Which of the scenario's `cells` this is.
    index: usize,
    pub repeat: Option<u32>,
}

impl Cell {
    pub fn expected(&self) -> &Expected {
        &self.scenario.cells[self.index]
    }

    pub fn id(&self) -> String {
        cell_id(&self.scenario.name, self.expected())
    }

    /// The cell as the engine runs it. No known difference applies to an agent whose version is unknown.
    pub fn job(&self, known: &[Entry], version: Option<&Version>) -> Job {
        let scenario = &self.scenario;
        let entries = known.iter().filter(|entry| entry.covers(scenario, self.expected()));
        Job {
            name: scenario.name.clone(),
            repeat: self.repeat,
            setup: scenario.setup.clone(),
            control: scenario.control.clone(),
            expected: self.expected().clone(),
            untested: scenario.untested.clone(),
            known: entries.filter_map(|entry| entry.for_version(version?)).collect(),
            timeout: scenario.timeout,
        }
    }
}

/// Which cells to take. An empty list takes all.
#[derive(Debug, Default)]
pub struct Selection {
    pub launches: Vec<Launch>,
    pub modes: Vec<Mode>,
    pub tags: Vec<String>,
    pub skip_tags: Vec<String>,
    pub repeat: Option<u32>,
    pub shard: Option<Shard>,
}

#[derive(Debug)]
pub struct Plan {
    pub cells: Vec<Cell>,
    pub shard: Option<Shard>,
    /// How many cells there are in all shards together.
    pub total: usize,
    /// Equal among the shards of one run.
    pub digest: String,
}

impl Plan {
    /// A plan of exactly these cells.
    pub fn of(cells: Vec<Cell>) -> Self {
        let digest = Sha256::digest(cells.iter().map(Cell::id).collect::<String>());
        Self { shard: None, total: cells.len(), digest: format!("{digest:x}"), cells }
    }
}

pub fn plan(scenarios: &[Arc<Scenario>], selection: &Selection) -> Plan {
    fn takes<T: PartialEq>(list: &[T], value: T) -> bool {
        list.is_empty() || list.contains(&value)
    }
    let repeats: Vec<_> = selection.repeat.map_or(vec![None], |count| (1..=count).map(Some).collect());
    let mut digest = Sha256::new_with_prefix(repeats.len().to_string());
    let (mut cells, mut distinct) = (Vec::new(), 0);
    for scenario in scenarios {
        let tagged = |tags: &[String]| tags.iter().any(|tag| scenario.tags.contains(tag));
        if tagged(&selection.skip_tags) || !(selection.tags.is_empty() || tagged(&selection.tags)) {
            continue;
        }
        for (index, expected) in scenario.cells.iter().enumerate() {
            if !takes(&selection.launches, expected.launch) || !takes(&selection.modes, expected.mode) {
                continue;
            }
            let cell = |&repeat| Cell { scenario: scenario.clone(), index, repeat };
            digest.update(cell(&None).id());
            scenario.add_to_digest(&mut digest);
            if selection.shard.is_none_or(|shard| shard_of(distinct, shard.count) == shard.index) {
                cells.extend(repeats.iter().map(cell));
            }
            distinct += 1;
        }
    }
    Plan {
        cells,
        shard: selection.shard,
        total: distinct * repeats.len(),
        digest: format!("{:x}", digest.finalize()),
    }
}

/// Deals cells out in turn, starting one further on in each round: with four shards, plain dealing
/// would give one of them every `bg` cell, the slowest kind.
fn shard_of(position: usize, count: usize) -> usize {
    (position + position / count) % count + 1
}
