//! Past calls by their causes, so that each cause is said once.

use std::{cmp::Reverse, collections::BTreeMap};

use permatrix_reports::cause::{Cause, CauseKind};
use permatrix_scenario::experiment::{Call, secrets::Secrets};
use serde::Serialize;

use super::{Replayed, shape};
use crate::{
    calls,
    config::List,
    explain::{self, hint::Pattern},
    output::rules::shortened,
    shell,
    survey::Survey,
    tester::Tester,
};

/// The most frequent call of so many groups has its cause traced, and stands for its group.
const TRACED: usize = 40;

/// The shapes that stand for a group.
const SHAPES: usize = 3;

#[derive(Clone, Debug, Serialize)]
pub struct CallGroup {
    /// It quotes nothing of a call.
    pub cause: Option<Cause>,
    /// The most frequent first.
    pub shapes: Vec<String>,
    /// How often they were made, and how many of them differ.
    pub calls: usize,
    pub distinct: usize,
    #[serde(skip_serializing_if = "Example::is_private")]
    pub example: Example,
}

/// The start of a call as it was made, without its secrets.
#[derive(Clone, Debug, Serialize)]
pub struct Example {
    pub call: String,
    /// What a hook said of it.
    pub text: Option<String>,
    /// Only the terminal may show it.
    #[serde(skip)]
    is_private: bool,
}

impl Example {
    pub fn of(call: &Call, text: Option<&str>, secrets: &Secrets, shows_calls: bool) -> Self {
        Self {
            call: first_line(&calls::title(call), secrets),
            text: text.map(|text| first_line(text, secrets)),
            is_private: !shows_calls,
        }
    }

    pub fn is_private(&self) -> bool {
        self.is_private
    }
}

/// The lines after the first can be the contents of a file.
fn first_line(text: &str, secrets: &Secrets) -> String {
    shortened(&secrets.hide(text.trim()), 120)
}

pub fn without_call(cause: &Cause) -> Cause {
    let text = cause.text.as_deref().filter(|_| !matches!(cause.kind, CauseKind::Hook | CauseKind::NoRule));
    Cause { text: text.map(shape::of_reason), part: None, path: None, ..cause.clone() }
}

/// The largest group comes first. `weight` says how often a call counts.
pub async fn by_cause(
    tester: &Tester<'_>,
    survey: &Survey,
    calls: Vec<&Replayed<'_>>,
    weight: fn(&Replayed) -> usize,
    shows_calls: bool,
) -> anyhow::Result<Vec<CallGroup>> {
    let guards = [List::Deny, List::Ask].map(|list| survey.rules(tester.configuration, list)).concat();
    let guards = Vec::from_iter(guards.into_iter().map(Pattern::of));
    let mut alike = BTreeMap::<_, Vec<&Replayed>>::new();
    for call in calls {
        let (cause, kind) = (call.trial.cause.as_ref().map(without_call), call.trial.cause_kind());
        let likely_rule = (kind == Some(CauseKind::Rule))
            .then(|| guards.iter().position(|guard| guard.may_fit(&call.hint)))
            .flatten();
        let is_named = kind == Some(CauseKind::BuiltIn) || likely_rule.is_some();
        alike.entry((cause, likely_rule, (!is_named).then(|| call.stopped_shape()))).or_default().push(call);
    }
    let mut alike = Vec::from_iter(alike.into_values());
    alike.iter_mut().for_each(|calls| {
        calls.sort_by_key(|call| (Reverse(weight(call)), call.question.call.input.to_string().len()))
    });
    alike.sort_by_cached_key(|calls| Reverse(calls.iter().map(|call| weight(call)).sum::<usize>()));
    let mut firsts = Vec::from_iter(alike.iter().map(|calls| calls[0].trial.clone()));
    explain::trace(tester, survey, &mut Vec::from_iter(firsts.iter_mut().take(TRACED))).await?;

    let mut groups = Vec::<(_, CallGroup, BTreeMap<String, usize>)>::new();
    for (calls, first) in alike.iter().zip(firsts) {
        let part = first
            .cause
            .as_ref()
            .and_then(|cause| cause.part.as_deref())
            .map(|part| shape::of_parts(&shell::parts(part)));
        let shape_of = |call: &Replayed| match first.cause_kind() {
            Some(CauseKind::BuiltIn | CauseKind::Rule) if call.trial.call != first.call => {
                call.stopped_shape()
            }
            _ => part.clone().unwrap_or_else(|| call.stopped_shape()),
        };
        let cause = first.cause.as_ref().map(without_call);
        // Where no rule allows a call, it is its shape that wants one.
        let key = (
            cause.clone(),
            cause
                .as_ref()
                .is_none_or(|cause| matches!(cause.kind, CauseKind::NoRule | CauseKind::Mode))
                .then(|| shape_of(calls[0])),
        );
        let at = groups.iter().position(|(its, ..)| *its == key).unwrap_or_else(|| {
            let text = first
                .cause
                .iter()
                .filter(|cause| cause.kind == CauseKind::Hook)
                .find_map(|cause| cause.text.as_deref());
            let example = Example::of(&calls[0].question.call, text, tester.secrets, shows_calls);
            groups.push((
                key,
                CallGroup { cause, shapes: Vec::new(), calls: 0, distinct: 0, example },
                BTreeMap::new(),
            ));
            groups.len() - 1
        });
        let (_, group, shapes) = &mut groups[at];
        group.distinct += calls.len();
        for call in calls {
            group.calls += weight(call);
            *shapes.entry(shape_of(call)).or_default() += weight(call);
        }
    }
    let finish = |(_, group, shapes): (_, CallGroup, BTreeMap<String, usize>)| {
        let mut shapes = Vec::from_iter(shapes);
        shapes.sort_by_key(|(_, count)| Reverse(*count));
        CallGroup { shapes: shapes.into_iter().take(SHAPES).map(|(shape, _)| shape).collect(), ..group }
    };
    let mut groups = Vec::from_iter(groups.into_iter().map(finish));
    groups.sort_by_key(|group| Reverse(group.calls));
    Ok(groups)
}
