//! From scenarios to the cells that a run consists of.

use std::sync::Arc;

use permatrix_reports::{
    record::Shard,
    words::{Launch, Mode},
};
use sha2::{Digest, Sha256};

use crate::{
    experiment::{Experiment, expected::Expected},
    scenario::Scenario,
};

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
        format!("{}@{}/{}", self.scenario.name, self.expected().mode, self.expected().launch)
    }

    pub fn experiment(&self) -> Experiment {
        Experiment {
            mode: self.expected().mode,
            launch: self.expected().launch,
            setup: self.scenario.setup.clone(),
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
            digest.update(&scenario.text);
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

#[cfg(test)]
mod tests {
    use permatrix_reports::words::Vocabulary;
    use proptest::{prelude::*, sample::subsequence, test_runner::RngSeed};

    use super::*;
    use crate::{input::Source, scenario::claims::Claims};

    fn scenario(index: usize, modes: &[Mode], launches: &[Launch]) -> Arc<Scenario> {
        let (modes, launches) = (serde_json::json!(modes), serde_json::json!(launches));
        let text = format!(
            "title = 't'\ntags = ['t{}']\nmode = {modes}\nlaunch = {launches}\nexpect_start = 'ok'",
            index % 2
        );
        let claims = Claims { all: Vec::new() };
        Arc::new(Scenario::parse(&index.to_string(), Source::new("s.toml", &text), &claims).unwrap())
    }

    fn ids(plan: &Plan) -> Vec<(String, Option<u32>)> {
        plan.cells.iter().map(|cell| (cell.id(), cell.repeat)).collect()
    }

    #[test]
    fn filters_narrow_the_plan() {
        let suite: Vec<_> =
            (0..2).map(|index| scenario(index, &[Mode::Default, Mode::Auto], Launch::ALL)).collect();
        let narrow =
            || Selection { launches: vec![Launch::Bg], modes: vec![Mode::Auto], ..Selection::default() };
        let tagged = Selection { tags: vec!["t1".into()], ..narrow() };
        let untagged = Selection { skip_tags: vec!["t1".into()], ..narrow() };
        assert_eq!(ids(&plan(&suite, &tagged)), [("1@auto/bg".into(), None)]);
        assert_eq!(ids(&plan(&suite, &untagged)), [("0@auto/bg".into(), None)]);
        assert_ne!(plan(&suite, &tagged).digest, plan(&suite, &untagged).digest);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn shards_hold_each_cell_once_and_are_even(
            shapes in prop::collection::vec((subsequence(Mode::ALL, 1..4), subsequence(Launch::ALL, 1..=4)), 1..6),
            count in 1..9_usize,
            repeat in proptest::option::of(1..4_u32),
        ) {
            let suite: Vec<_> = shapes.iter().enumerate().map(|(at, (modes, launches))| scenario(at, modes, launches)).collect();
            let part = |shard| plan(&suite, &Selection { shard, repeat, ..Selection::default() });
            let (whole, repeats) = (part(None), repeat.unwrap_or(1) as usize);
            let distinct: usize = shapes.iter().map(|(modes, launches)| modes.len() * launches.len()).sum();
            prop_assert_eq!(whole.cells.len(), distinct * repeats);
            let mut gathered = Vec::new();
            for shard in (1..=count).map(|index| part(Some(Shard { index, count }))) {
                prop_assert_eq!((&shard.digest, shard.total), (&whole.digest, whole.total));
                prop_assert!(shard.cells.len() <= distinct.div_ceil(count) * repeats);
                gathered.extend(ids(&shard));
            }
            let mut all = ids(&whole);
            all.sort();
            gathered.sort();
            prop_assert_eq!(gathered, all);
        }
    }
}
