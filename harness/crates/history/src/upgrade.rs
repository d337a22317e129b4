//! What the shipped history says of an upgrade, in a form that can be held against a user's own set-up.

use std::collections::BTreeSet;

use permatrix_engine::plan::{Cell, Selection, plan};
use permatrix_reports::{
    history::{Filter, Report},
    words::{Launch, Mode},
};
use permatrix_scenario::{
    experiment::{Probe, Reply, Scope, Settings, Setup},
    format::{claims::Claims, suite},
    input::BadInput,
    profile::Profile,
};
use semver::Version;
use serde_json::{Map, Value};

use crate::{file, query::Query};

/// The net changes of the built-in suite from one release to a later one.
///
/// ```text
/// let upgrade = Upgrade::between(&from, &to, &Claude)?;
/// for cause in &upgrade.report.found.causes {          // heading, direction, release, notice; the most urgent first
///     let mut changes = upgrade.report.found.changes_of(cause);      // scenario, cell, call, before, after
///     let bears_on_me = changes.any(|dated| upgrade.uses(&dated.cell, dated.change.subject.call.as_ref()).keys.contains("sandbox"));
/// }
/// ```
///
/// Where the range reaches past the data, `report.beyond` says so, with the command that measures the rest.
pub struct Upgrade {
    pub report: Report,
    cells: Vec<Cell>,
}

/// What a cell configures and does.
#[derive(Clone, Debug, PartialEq)]
pub struct Uses {
    pub mode: Mode,
    pub launch: Launch,
    /// The keys of its settings as dotted paths, with those that lead to them: `sandbox` and `sandbox.enabled`.
    /// Nothing below `hooks` is among them.
    pub keys: BTreeSet<String>,
    /// Where those settings and its hooks are written.
    pub scopes: BTreeSet<Scope>,
    /// The tool of the call, or of all the cell's calls for a change of the cell as a whole.
    pub tools: BTreeSet<String>,
    pub hook_events: BTreeSet<String>,
    /// Those of them whose hooks say nothing, and only watch.
    pub watched_events: BTreeSet<String>,
    /// Its flags for the agent, without their values.
    pub flags: BTreeSet<String>,
    pub variables: BTreeSet<String>,
    /// Whether it loads a plugin or a mod.
    pub has_plugins: bool,
}

impl Upgrade {
    /// With `from` newer than `to`, there are no changes. For a downgrade, ask the other way round.
    pub fn between(from: &Version, to: &Version, profile: &dyn Profile) -> Result<Self, BadInput> {
        let claims = Claims::built_in()?;
        let cells = plan(&suite::load(&[], &claims, profile)?, &Selection::default()).cells;
        let filter = Filter { is_net: true, ..Filter::default() };
        let query = Query { history: &file::shipped(), from, to: to.max(from), filter, arguments: &[] };
        Ok(Self { report: query.answer(&cells, &claims), cells })
    }

    /// What is used by the cell and the call that one of the report's changes names.
    ///
    /// # Panics
    /// If no built-in cell has that id.
    pub fn uses(&self, cell: &str, call: Option<&String>) -> Uses {
        let is_named = |other: &&Cell| cell.starts_with(&other.scenario.name) && other.id() == cell;
        let cell = self.cells.iter().find(is_named).expect("the report names only built-in cells");
        let setup = &cell.scenario.setup;
        let (mut keys, mut hook_events) = (BTreeSet::new(), BTreeSet::new());
        let mut scopes = BTreeSet::from_iter(setup.probes.iter().filter_map(|probe| probe.place.scope()));
        hook_events.extend(setup.probes.iter().map(|probe| probe.event.clone()));
        for (scope, settings) in settings(setup) {
            let table = match settings {
                Settings::Table(table) => table.clone(),
                Settings::Verbatim(text) => serde_json::from_str(text).unwrap_or_default(),
            };
            scopes.insert(*scope);
            add_keys(&table, "", &mut keys);
            hook_events.extend(
                table.get("hooks").and_then(Value::as_object).into_iter().flat_map(Map::keys).cloned(),
            );
        }
        let calls = setup.calls.iter().filter(|other| call.is_none_or(|id| other.id == *id));
        let flags = setup.agent.args.iter().filter(|argument| argument.starts_with("--"));
        let flags = BTreeSet::from_iter(flags.filter_map(|flag| flag.split('=').next()).map(str::to_owned));
        Uses {
            mode: cell.expected().mode,
            launch: cell.expected().launch,
            tools: calls.map(|call| call.tool.clone()).collect(),
            variables: setup.agent.env.keys().cloned().collect(),
            has_plugins: keys.contains("enabledPlugins")
                || flags.contains("--plugin-dir")
                || setup.workspace.files.keys().any(|path| path.contains("/.claude-plugin/")),
            keys,
            scopes,
            watched_events: (setup.probes.iter().map(|probe| probe.event.clone()))
                .filter(|event| {
                    setup
                        .probes
                        .iter()
                        .filter(|probe| probe.event == *event)
                        .flat_map(Probe::replies)
                        .all(|reply| *reply == Reply::default())
                })
                .collect(),
            hook_events,
            flags,
        }
    }
}

/// The settings at the start, and those that later steps write.
pub(crate) fn settings(setup: &Setup) -> impl Iterator<Item = (&Scope, &Settings)> {
    let later = setup.calls.iter().flat_map(|call| &call.before).flat_map(|before| &before.settings);
    setup.agent.settings.iter().chain(later)
}

fn add_keys(table: &Map<String, Value>, prefix: &str, keys: &mut BTreeSet<String>) {
    for (key, value) in table {
        let path = format!("{prefix}{key}");
        if let Some(inner) = value.as_object().filter(|_| path != "hooks") {
            add_keys(inner, &format!("{path}."), keys);
        }
        keys.insert(path);
    }
}
