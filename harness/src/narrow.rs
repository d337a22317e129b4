//! Applies names and filters to cells that were recorded earlier.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use permatrix_claude::Claude;
use permatrix_engine::plan::{Selection, plan};
use permatrix_reports::{
    escape,
    record::{Cell, Results},
    words::Open,
};
use permatrix_scenario::{
    format::{Scenario, claims::Claims, paths::is_path, suite},
    input::{BadInput, suggest},
    notice::notice,
};

use crate::options::Filters;

/// The scenarios at hand that the selectors name. A name may also be one that only the records know.
pub fn scenarios_of(
    selectors: &[String],
    records: &[&Results],
    claims: &Claims,
) -> Result<Vec<Arc<Scenario>>, BadInput> {
    let (paths, names): (Vec<_>, Vec<_>) = selectors.iter().cloned().partition(|text| is_path(text));
    let runs = || records.iter().flat_map(|results| &results.runs);
    let recorded = || runs().flat_map(|run| &run.cells).map(|cell| cell.scenario.as_str());
    if let Some(name) = names.iter().find(|name| !recorded().any(|full| suite::selects(name, full))) {
        let cause = format!("neither side has a scenario named `{name}`");
        let known: BTreeSet<_> = recorded().collect();
        return Err(BadInput::new(cause, suggest(name, known)));
    }
    let mut scenarios = if paths.is_empty() { Vec::new() } else { suite::load(&paths, claims, &Claude)? };
    let named = |full: &str| selectors.is_empty() || names.iter().any(|name| suite::selects(name, full));
    scenarios.extend(suite::load(&[], claims, &Claude)?.into_iter().filter(|scenario| named(&scenario.name)));
    scenarios.sort_by(|a, b| a.name.cmp(&b.name));
    scenarios.dedup_by(|a, b| a.name == b.name);
    Ok(scenarios)
}

/// Keeps the cells that a run with these options would have, and those of which that cannot be told:
/// a record holds no tags, and a cell that was dropped by mistake could hide a change. Returns whether
/// a scenario was kept because its tags are unknown.
pub fn narrow(
    results: &mut Results,
    selectors: &[String],
    scenarios: &[Arc<Scenario>],
    filters: &Filters,
) -> bool {
    fn takes<T: PartialEq + Copy>(list: &[T], value: &Open<T>) -> bool {
        list.is_empty() || list.iter().any(|&word| *value == Open::Known(word))
    }
    let planned = |selection| plan(scenarios, &selection).cells;
    let ids = |selection| planned(selection).iter().map(|cell| cell.id()).collect::<HashSet<_>>();
    let (ours, any_shard) =
        (ids(filters.selection(None)), ids(Selection { shard: None, ..filters.selection(None) }));
    let by_tags =
        Selection { tags: filters.tag.clone(), skip_tags: filters.skip_tag.clone(), ..Selection::default() };
    let tagged: HashSet<_> = planned(by_tags).iter().map(|cell| cell.scenario.name.clone()).collect();
    let at_hand: HashSet<_> = scenarios.iter().map(|scenario| &scenario.name).collect();

    let names: Vec<_> = selectors.iter().filter(|text| !is_path(text)).collect();
    let has_scenario = |name: &String| match at_hand.contains(name) {
        true => tagged.contains(name),
        false => selectors.is_empty() || names.iter().any(|wanted| suite::selects(wanted, name)),
    };
    // What no shard would run falls to the first, so that the shards together cover every cell.
    let has_shard = |id: &String| match any_shard.contains(id) {
        true => ours.contains(id),
        false => filters.shard.is_none_or(|shard| shard.index == 1),
    };
    results.retain(|cell: &Cell| {
        takes(&filters.launch, &cell.launch)
            && takes(&filters.mode, &cell.mode)
            && has_scenario(&cell.scenario)
            && has_shard(&cell.id)
    });

    let mut kept = results.runs.iter().flat_map(|run| &run.scenarios).map(|scenario| &scenario.name);
    if !(filters.tag.is_empty() && filters.skip_tag.is_empty())
        && let Some(name) = kept.find(|name| !at_hand.contains(name))
    {
        let name = escape::line(name);
        notice(&format!(
            "Kept scenarios whose tags are unknown, such as `{name}`. Name their files to filter them."
        ));
        return true;
    }
    false
}
