//! Finds the allow rules that no past call needs, by taking them all away.

use std::collections::BTreeSet;

use indicatif::ProgressBar;

use super::{Replayed, decide::in_bulk, past::PastCalls};
use crate::{
    config::{List, Rule},
    explain::{
        hint::{Hint, Pattern},
        rules::{self, Decided, Found},
    },
    report::{Purpose, WrittenRule},
    staging::alteration::Alteration,
    survey::Survey,
    tester::{Conditions, Tester},
};

/// The calls whose rules are looked for in one round. The rules of a few often serve the rest.
const SEARCHES: usize = 10;

/// A rule that seems to fit a call counts as needed, also where that call could not be replayed.
pub async fn find(
    tester: &Tester<'_>,
    survey: &Survey,
    past: &PastCalls,
    replayed: &[Replayed<'_>],
    progress: &ProgressBar,
) -> anyhow::Result<Vec<WrittenRule>> {
    let unknown = past.distinct.iter().filter(|call| call.question.is_err()).map(|call| call.tool.as_str());
    let unknown = Vec::from_iter(BTreeSet::from_iter(unknown).into_iter().map(Hint::of_tool));
    let fits_none = |rule: &&Rule| {
        let pattern = Pattern::of(rule);
        // One command that was not replayed says nothing of all the rules for commands.
        let others = unknown
            .iter()
            .filter(|_| !["Bash", "Read", "Edit"].contains(&rule.parts().0) || rule.parts().1.is_none());
        !replayed.iter().map(|call| &call.hint).chain(others).any(|hint| pattern.may_fit(hint))
    };
    let mut unused =
        Vec::from_iter(survey.rules(tester.configuration, List::Allow).into_iter().filter(fits_none));
    let mut running = Vec::from_iter(replayed.iter().filter(|call| call.trial.ran()));
    while !unused.is_empty() && !running.is_empty() {
        let without = Conditions::new(Purpose::WithoutRules, survey.start_mode)
            .with(unused.iter().map(|rule| Alteration::remove_rule(rule)));
        let trials =
            in_bulk(tester, &without, &Vec::from_iter(running.iter().map(|call| call.question)), progress)
                .await?;
        running = running
            .into_iter()
            .zip(trials)
            .filter(|(call, without)| !call.trial.ends_like(without))
            .map(|(call, _)| call)
            .collect();
        let calls = running.iter().take(SEARCHES).map(|call| Decided {
            question: call.question,
            trial: &call.trial,
            needs_a_rule: false,
        });
        let found = rules::find(tester, &unused, &Vec::from_iter(calls)).await?;
        let is_needed = |rule: &Rule| {
            found.iter().any(|found| matches!(found, Found::Rule(needed) if needed.repeats(rule)))
        };
        // Some call needs one of them, and it cannot be told which.
        if !found.is_empty() && !unused.iter().any(|rule| is_needed(rule)) {
            return Ok(Vec::new());
        }
        unused.retain(|rule| !is_needed(rule));
    }
    Ok(unused.into_iter().map(|rule| WrittenRule::of(rule, tester)).collect())
}
