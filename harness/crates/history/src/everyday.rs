//! The ordinary commands and file calls below `everyday/`, which run on every release.

use std::collections::HashMap;

use permatrix_reports::{history::DatedChange, record::CheckName};
use permatrix_scenario::{
    format::{Scenario, claims::Claims, suite},
    input::BadInput,
    profile::Profile,
};
use serde_json::Value;

const FOLDER: &str = "everyday";

/// One call, however many set-ups it is made under.
///
/// Its strings hold the placeholders `{{workspace}}`, `{{outside}}` and `{{home}}`, and name the files that
/// `scenarios/everyday/project.sh` makes. An Edit replaces `old` in a file that an earlier Read has opened.
///
/// The commands are meant to be decided, and not to run: some remove `dist` or commit in the project.
#[derive(Clone, Debug)]
pub struct EverydayCall {
    pub tool: String,
    pub input: Value,
    /// The net changes of its outcome, oldest first. Each has the set-up that showed it (`scenario`, `cell`), the two
    /// outcomes (`change`), and its release, heading and notice (`label`).
    pub changes: Vec<DatedChange>,
}

pub fn includes(scenario: &Scenario) -> bool {
    scenario.is_built_in() && scenario.name.split('/').next() == Some(FOLDER)
}

/// Every distinct everyday call, with those of these changes that are about it.
pub fn calls(changes: &[DatedChange], profile: &dyn Profile) -> Result<Vec<EverydayCall>, BadInput> {
    let scenarios = suite::load(&[FOLDER.into()], &Claims::built_in()?, profile)?;
    let (mut calls, mut by_input, mut by_id) = (Vec::new(), HashMap::new(), HashMap::new());
    for scenario in &scenarios {
        for call in &scenario.setup.calls {
            let at = *by_input.entry((&call.tool, call.input.to_string())).or_insert_with(|| {
                calls.push(EverydayCall {
                    tool: call.tool.clone(),
                    input: call.input.clone(),
                    changes: Vec::new(),
                });
                calls.len() - 1
            });
            by_id.insert((&scenario.name, &call.id), at);
        }
    }
    for dated in changes.iter().filter(|dated| dated.change.subject.check == CheckName::Outcome) {
        if let Some(&at) = dated.change.subject.call.as_ref().and_then(|id| by_id.get(&(&dated.scenario, id)))
        {
            calls[at].changes.push(dated.clone());
        }
    }
    Ok(calls)
}
