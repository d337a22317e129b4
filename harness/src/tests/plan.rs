//! Tests of planning, on scenarios that are really parsed.

use std::sync::Arc;

use permatrix_claude::Claude;
use permatrix_engine::plan::*;
use permatrix_reports::{
    record::Shard,
    words::{Launch, Mode, Vocabulary},
};
use permatrix_scenario::{
    format::{Scenario, claims::Claims},
    input::Source,
};
use proptest::{prelude::*, sample::subsequence, test_runner::RngSeed};

fn scenario(index: usize, modes: &[Mode], launches: &[Launch]) -> Arc<Scenario> {
    let (modes, launches) = (serde_json::json!(modes), serde_json::json!(launches));
    let text = format!(
        "title = 't'\ntags = ['t{}']\nmode = {modes}\nlaunch = {launches}\nexpect_start = 'ok'",
        index % 2
    );
    let claims = Claims::default();
    Arc::new(Scenario::parse(&index.to_string(), Source::new("s.toml", &text), &claims, &Claude).unwrap())
}

fn ids(plan: &Plan) -> Vec<(String, Option<u32>)> {
    plan.cells.iter().map(|cell| (cell.id(), cell.repeat)).collect()
}

#[test]
fn filters_narrow_the_plan() {
    let suite: Vec<_> =
        (0..2).map(|index| scenario(index, &[Mode::Default, Mode::Auto], Launch::DEFAULT)).collect();
    let narrow = || Selection { launches: vec![Launch::Bg], modes: vec![Mode::Auto], ..Selection::default() };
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
