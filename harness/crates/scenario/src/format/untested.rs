//! Finds what a scenario asks for that none of its cells would do or check.
//!
//! Such a file still opens, and its cells still run and can fail. They cannot pass.

use permatrix_reports::record::CheckName;

use super::{expected, file::File};
use crate::{
    experiment::{Place, Setup, expected::Expected, places::braced},
    profile::Profile,
};

/// One sentence for each such part.
pub fn find(file: &File, setup: &Setup, cells: &[Expected], profile: &dyn Profile) -> Vec<String> {
    let mut reasons = commands_in_prompts(setup, profile);
    reasons.extend(unused_checks(file, cells));
    reasons.extend(unplaced_probes(setup));
    reasons.extend(late_outside_calls(setup));
    reasons
}

fn commands_in_prompts(setup: &Setup, profile: &dyn Profile) -> Vec<String> {
    let later = setup.calls.iter().filter_map(|call| call.before.as_ref()?.prompt.as_ref());
    let commands =
        setup.conversation.prompt.iter().chain(later).filter_map(|prompt| profile.typed_command(prompt));
    let reason = |command| {
        format!(
            "`prompt` holds the command `{command}`, which reaches the model as plain text inside another \
             message, so the agent does not carry it out; write `before = {{ type = \"{command}\" }}`"
        )
    };
    commands.map(reason).collect()
}

fn unused_checks(file: &File, cells: &[Expected]) -> Vec<String> {
    let reason =
        |check: String| format!("{check} applies to none of the scenario's cells, so it checks nothing");
    let mut reasons = Vec::new();
    if file.start_shows.is_some() && cells.iter().all(|cell| cell.start_shows.is_empty()) {
        reasons.push(reason("`start_shows`".into()));
    }
    for (name, _) in file.mcp.iter().filter(|(_, server)| server.connects.is_some()) {
        if cells.iter().all(|cell| !cell.connects.contains_key(name.get_ref())) {
            reasons.push(reason(format!("`connects` of the server {}", name.get_ref())));
        }
    }
    for (index, call) in file.calls.iter().map(|call| call.get_ref()).enumerate() {
        let check = &call.check;
        let booleans = expected::bool_checks(check).map(|(kind, table)| (kind.name(), table.is_some()));
        let texts = expected::text_checks(check).map(|(text, table)| (text.name(), table.is_some()));
        let others = [
            (CheckName::Fired, check.fired.is_some()),
            (CheckName::HookInput, check.hook_input.is_some()),
            (CheckName::Status, check.status.is_some()),
        ];
        let is_used = |name: &CheckName| {
            cells.iter().any(|cell| cell.calls[index].checks.iter().any(|check| check.name() == *name))
        };
        let id = call.id(index);
        for (name, is_written) in booleans.into_iter().chain(texts).chain(others) {
            if is_written && !is_used(&name) {
                reasons.push(reason(format!("the check `{name}` of call {id}")));
            }
        }
    }
    reasons
}

/// A probe that stands in no settings cannot fire, so `fires = false` would hold on any agent.
fn unplaced_probes(setup: &Setup) -> Vec<String> {
    let mut manual = setup.probes.iter().filter(|probe| probe.place == Place::Manual).peekable();
    let text = if manual.peek().is_some() { serde_json::json!(setup).to_string() } else { String::new() };
    let placeholders = manual.map(|probe| braced(&format!("hook.{}", probe.id)));
    let unplaced = placeholders.filter(|placeholder| !text.contains(placeholder));
    unplaced
        .map(|placeholder| format!("the scenario puts {placeholder} nowhere, so that hook cannot fire"))
        .collect()
}

/// What the agent names only once it runs comes too late for settings and files.
fn late_outside_calls(setup: &Setup) -> Vec<String> {
    let changes: Vec<_> = setup.calls.iter().map(|call| &call.before).collect();
    let text =
        serde_json::to_string(&(&setup.agent, &setup.workspace, &setup.probes, &setup.read_after, changes))
            .expect("a set-up is plain data");
    let late = setup.conversation.told.keys().map(|name| braced(name));
    late.filter(|placeholder| text.contains(placeholder))
        .map(|placeholder| format!("{placeholder} expands only in a call's input, witnesses and checks"))
        .collect()
}
