//! The changes of the shipped history that bear on what one set-up uses.

use std::collections::BTreeSet;

use permatrix_history::upgrade::{Upgrade, Uses};
use permatrix_reports::{
    history::Cause,
    words::{Launch, Mode},
};
use permatrix_scenario::experiment::Scope;

use crate::{
    config::{Configuration, List, lines::child},
    report::Report,
};

/// The tools that every session uses, whatever the settings say.
const EVERYDAY_TOOLS: [&str; 4] = ["Bash", "Read", "Edit", "Write"];

/// Flags that only give a scenario its tools or its servers.
const SCAFFOLDING: [&str; 3] = ["--tools", "--strict-mcp-config", "--mcp-config"];

/// Those that do, and how many others there are. The everyday calls are decided under the set-up itself.
pub fn bearing_on(
    upgrade: &Upgrade,
    configuration: &Configuration,
    launches: &[Launch],
    reports: [&Report; 2],
) -> (Vec<Cause>, usize) {
    let modes = BTreeSet::from_iter(
        reports.iter().flat_map(|report| [report.start_mode, report.terminal_start_mode]).flatten(),
    );
    let found = &upgrade.report.found;
    let bearing = found.causes.iter().filter_map(|cause| {
        let changes = found.changes_of(cause).filter(|dated| !dated.scenario.starts_with("everyday/"));
        let uses = changes.map(|dated| upgrade.uses(&dated.cell, dated.change.subject.call.as_ref()));
        let uses = uses.filter(|uses| uses.launch != Launch::Sdk || launches.contains(&Launch::Sdk));
        Some((uses.filter_map(|uses| needs_met(&uses, configuration, &modes)).max()?, cause))
    });
    let mut bearing = Vec::from_iter(bearing);
    // What needs a key, a hook or a plugin of this set-up says more about it than what needs only a rule.
    bearing.sort_by_key(|(needs, cause)| (!cause.is_unannounced_loosening(), *needs == 0));
    let bearing = Vec::from_iter(bearing.into_iter().map(|(_, cause)| cause.clone()));
    let others = found.causes.len() - bearing.len();
    (bearing, others)
}

/// How many keys, hook events and the like a scenario needs in order to show its change. None where the set-up lacks one.
fn needs_met(uses: &Uses, configuration: &Configuration, modes: &BTreeSet<Mode>) -> Option<usize> {
    let has_key = |pointer: &str| configuration.settings().any(|(_, file, _)| !file.at(pointer).is_null());
    let has_variable = |name: &str| configuration.variables.iter().any(|(set, _)| set == name);
    // A key counts with all that is below it, but for those that hold many unrelated things.
    let keys = uses.keys.iter().filter_map(|key| match key.split_once('.') {
        Some(("permissions", "allow" | "ask" | "deny")) => None,
        Some(("permissions", name)) => Some(has_key(&child("/permissions", name))),
        Some(("env", name)) => Some(has_variable(name)),
        None if !["permissions", "env", "hooks", "enabledPlugins"].contains(&key.as_str()) => {
            Some(has_key(&child("", key)))
        }
        _ => None,
    });
    let flags =
        uses.flags.iter().filter(|flag| !SCAFFOLDING.contains(&flag.as_str()) && *flag != "--plugin-dir");
    let events = uses.hook_events.iter().filter_map(|event| {
        let has_hook = configuration.hooks.iter().any(|hook| hook.event == *event);
        (has_hook || !uses.watched_events.contains(event)).then_some(has_hook)
    });
    let needs = keys
        .chain(events)
        .chain(uses.variables.iter().map(|name| has_variable(name)))
        .chain(flags.map(|flag| configuration.flags.passes(flag)))
        .chain(uses.has_plugins.then_some(!configuration.plugins.is_empty()))
        .chain(uses.scopes.contains(&Scope::Managed).then(|| configuration.is_managed()));
    let needs = Vec::from_iter(needs);

    let guards =
        [List::Deny, List::Ask].into_iter().filter(|list| uses.keys.contains(&format!("permissions.{list}")));
    let guards = Vec::from_iter(guards);
    let is_used_tool = |tool: &String| {
        let is_named = |lists: &[List]| {
            let rules = configuration
                .rules
                .iter()
                .filter(|rule| lists.contains(&rule.list))
                .map(|rule| rule.parts().0);
            rules.into_iter().any(|named| {
                named == tool
                    || named == "Edit" && tool == "Write"
                    || named.starts_with("mcp__") && tool.starts_with("mcp__")
            })
        };
        match guards.is_empty() {
            true => {
                EVERYDAY_TOOLS.contains(&tool.as_str()) || is_named(&[List::Allow, List::Ask, List::Deny])
            }
            false => is_named(&guards),
        }
    };
    // A scenario often tries a guard in the loosest mode, where nothing else stops its call.
    let is_about_a_mode = needs.is_empty() && guards.is_empty() && uses.mode != Mode::Unset;
    let has_scope = !needs.is_empty()
        || !uses.scopes.contains(&Scope::Local)
        || configuration.settings().any(|(.., scope)| scope == Scope::Local);
    let is_used = needs.iter().all(|&is_met| is_met)
        && has_scope
        && (!is_about_a_mode || modes.contains(&uses.mode))
        && (!needs.is_empty() || uses.tools.is_empty() || uses.tools.iter().any(is_used_tool));
    is_used.then_some(needs.len())
}
