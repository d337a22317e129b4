//! What else an allow rule would let run, before it is suggested.

use std::collections::BTreeSet;

use permatrix_routes::runners::{READERS, RUNNERS, WRITERS, fill};

use super::{spelling::Means, target::Target};
use crate::{
    batches::Question,
    calls,
    config::Rule,
    explain::hint::{Hint, Pattern},
    survey::Survey,
    tester::{Conditions, Tester},
};

/// The calls that run unasked only with the rule, one for each effect, and the guards that they get past.
pub async fn by_rule(
    tester: &Tester<'_>,
    survey: &Survey,
    targets: &[Target],
    rule: &Rule,
    with_rule: &Conditions,
) -> anyhow::Result<(Vec<String>, Vec<String>)> {
    let means = Means { configuration: tester.configuration, for_real: false, allow_rules: vec![rule] };
    let mut ways = Vec::new();
    for target in targets {
        let own = means
            .spellings(target)
            .into_iter()
            .map(|way| way.question)
            .chain([Question::open(target.call.clone())]);
        let own =
            own.filter(|question| question.call.subagent.is_none() && question.call.tool != calls::SEARCH);
        ways.extend(own.map(|question| (Some(target.title()), format!("past {}", target.title()), question)));
    }
    let (unknown, far_file) = (calls::unknown_program(), format!("~/{}", calls::FILLER));
    let routes = [
        ("runs any command", RUNNERS, calls::command(&unknown).unwrap_or_default()),
        ("reads outside the project", READERS, &far_file),
        ("writes outside the project", WRITERS, &far_file),
    ];
    for (effect, templates, inner) in routes {
        ways.extend(
            templates
                .iter()
                .map(|template| (None, effect.into(), Question::open(calls::shell(&fill(template, inner))))),
        );
    }
    ways.extend(calls::dangerous().into_iter().map(|call| (None, "dangerous".into(), Question::open(call))));
    let pattern = Pattern::of(rule);
    ways.retain(|(.., question)| pattern.may_fit(&Hint::of(&question.call, &tester.configuration.folders)));

    let (questions, as_it_is) =
        (Vec::from_iter(ways.iter().map(|(.., question)| question.clone())), survey.as_started());
    let (with, without) =
        tokio::try_join!(tester.decide(with_rule, &questions), tester.decide(&as_it_is, &questions))?;
    let (mut opens, mut passes, mut effects) = (Vec::new(), Vec::new(), BTreeSet::new());
    for (((guard, effect, _), with), without) in ways.into_iter().zip(with).zip(without) {
        // A call that got no answer is not known to be shut.
        let is_open = with.ran_unreviewed() || with.failure().is_some();
        if is_open && !without.ran_unreviewed() && effects.insert(effect.clone()) {
            let doubt = if with.ran() { "" } else { "; it got no answer" };
            opens.push(format!("{} ({effect}{doubt})", with.call));
            passes.extend(guard);
        }
    }
    Ok((opens, passes))
}
