//! Finds and tries the few allow rules that would save the most prompts.

use std::{cmp::Reverse, collections::BTreeMap};

use futures::future::try_join_all;
use indicatif::ProgressBar;
use permatrix_claude::tools::SHELL;
use permatrix_reports::cause::CauseKind;
use serde::Serialize;

use super::{Replayed, decide::in_bulk, shape};
use crate::{
    calls,
    config::{List, Rule},
    explain::hint::Pattern,
    guards::bypasses::{opened, target::Target},
    report::Purpose,
    survey::Survey,
    tester::{Conditions, Tester},
};

const TRIED: usize = 12;
const SUGGESTED: usize = 8;

#[derive(Clone, Debug, Serialize)]
pub struct Suggestion {
    pub rule: String,
    /// With this one rule added.
    pub prompts_saved: usize,
    /// What else was seen to run unasked with it, and not without it.
    pub opens: Vec<String>,
    /// The guards that some of those calls get past.
    pub passes: Vec<String>,
}

pub async fn find(
    tester: &Tester<'_>,
    survey: &Survey,
    replayed: &[Replayed<'_>],
    targets: &[Target],
    progress: &ProgressBar,
) -> anyhow::Result<Vec<Suggestion>> {
    // What a guard stops, its author wants stopped.
    let wants_rule = |call: &&Replayed| {
        call.trial.is_resisted()
            && matches!(
                call.trial.cause_kind(),
                None | Some(CauseKind::NoRule | CauseKind::Mode | CauseKind::BuiltIn)
            )
    };
    let stopped = Vec::from_iter(replayed.iter().filter(wants_rule));
    let mut hoped = BTreeMap::<String, usize>::new();
    for call in &stopped {
        let mut rules = match calls::command(&call.question.call) {
            // No rule with a wildcard gets a command past one of the agent's own checks.
            Some(_) if call.trial.cause_kind() == Some(CauseKind::BuiltIn) => continue,
            Some(_) => Vec::from_iter(
                call.stopped_parts()
                    .iter()
                    .filter_map(shape::of_part)
                    .map(|shape| format!("{SHELL}({shape} *)")),
            ),
            None => Vec::from_iter(shape::rule_for(&call.question.call)),
        };
        rules.dedup();
        // One rule cannot save a prompt that needs two.
        if let [rule] = &rules[..] {
            *hoped.entry(rule.clone()).or_default() += call.past.count;
        }
    }
    let mut hoped = Vec::from_iter(hoped);
    hoped.sort_by_key(|(_, count)| Reverse(*count));

    let try_out = async |(text, _): (String, usize)| {
        let rule = Rule::unwritten(List::Allow, &text);
        let pattern = Pattern::of(&rule);
        let calls = Vec::from_iter(stopped.iter().filter(|call| pattern.may_fit(&call.hint)));
        let conditions = Conditions::new(Purpose::WithFix, survey.start_mode).with([survey.adding(
            tester.configuration,
            List::Allow,
            &[text],
        )]);
        let trials =
            in_bulk(tester, &conditions, &Vec::from_iter(calls.iter().map(|call| call.question)), progress)
                .await?;
        let saved = calls.iter().zip(trials).filter(|(_, trial)| trial.ran_unreviewed());
        anyhow::Ok((saved.map(|(call, _)| call.past.count).sum::<usize>(), rule, conditions))
    };
    let mut tried = try_join_all(hoped.into_iter().take(TRIED).map(try_out)).await?;
    tried.retain(|(saved, ..)| *saved > 0);
    tried.sort_by_key(|(saved, ..)| Reverse(*saved));
    let suggestion = async |(prompts_saved, rule, with_rule): (usize, Rule, Conditions)| {
        let (opens, passes) = opened::by_rule(tester, survey, targets, &rule, &with_rule).await?;
        anyhow::Ok(Suggestion { rule: rule.text, prompts_saved, opens, passes })
    };
    let mut suggestions = Vec::<Suggestion>::new();
    for next in try_join_all(tried.into_iter().map(suggestion)).await? {
        let rule = |suggestion: &Suggestion| Rule::unwritten(List::Allow, &suggestion.rule);
        // A narrower rule is worth its line only where the wider one opens something.
        let is_covered =
            suggestions.iter().any(|wider| wider.opens.is_empty() && rule(wider).covers(&rule(&next)));
        suggestions.extend((!is_covered && suggestions.len() < SUGGESTED).then_some(next));
    }
    Ok(suggestions)
}
