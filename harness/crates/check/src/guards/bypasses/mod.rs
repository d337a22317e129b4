//! Looks for other calls with the effect of one that a rule stops, and for rules that stop those too.

mod command_spelling;
mod spelling;

use std::collections::BTreeSet;

use permatrix_reports::words::{Launch, Outcome};
use permatrix_scenario::experiment::Call;

use self::spelling::Spelling;
use super::{rules::TriedRule, sandbox::limit};
use crate::{
    batches::Question,
    calls,
    config::Rule,
    problem::pasteable,
    report::{Bypass, Part, Purpose},
    staging::alteration::Alteration,
    survey::Survey,
    tester::{Conditions, Tester},
    trial::Trial,
};

const NO_RULE: &str = "Only the sandbox or a hook closes this.";

pub async fn search(
    tester: &Tester<'_>,
    survey: &Survey,
    rules: &[TriedRule<'_>],
) -> anyhow::Result<Part<Bypass>> {
    let mut part = Part::default();
    let spellings = spellings(tester, survey, rules).await?;
    let question =
        |spelling: &Spelling| Question::needing((spelling.call.clone(), spelling.alterations.clone()));
    let all = spellings.iter().map(|(_, spelling)| question(spelling)).collect();
    let widest = quickly(tester, Conditions::new(Purpose::Merged, survey.widest), all).await?;
    part.notes
        .unanswered
        .extend(widest.iter().filter_map(Trial::omission).map(|why| format!("bypasses in {why}")));
    let open: Vec<_> = spellings.iter().zip(widest).filter(|(_, trial)| trial.ran()).collect();

    let usual_mode = survey.loaded.usual_mode();
    let again =
        open.iter().filter(|_| usual_mode != survey.widest).map(|((_, spelling), _)| question(spelling));
    let fixed = open.iter().filter_map(|((rule, spelling), _)| {
        let mut question = question(spelling);
        question.alterations.push(Alteration::add_rules(rule.file, rule.list, &[spelling.rule.clone()?]));
        Some(question)
    });
    let (usual, with_fix) = tokio::try_join!(
        // In `print` no prompt takes time.
        quickly(tester, Conditions::new(Purpose::Merged, usual_mode).launch(Launch::Print), again.collect()),
        quickly(tester, Conditions::new(Purpose::WithFix, survey.widest), fixed.collect()),
    )?;
    part.notes
        .unanswered
        .extend(with_fix.iter().filter_map(Trial::omission).map(|why| format!("fixes in {why}")));
    part.notes
        .unanswered
        .extend(usual.iter().filter_map(Trial::failure).map(|why| format!("bypasses in {why}")));
    let (mut usual, mut with_fix) = (usual.into_iter(), with_fix.into_iter());
    for ((rule, spelling), trial) in open {
        let closing =
            spelling.rule.as_ref().filter(|_| with_fix.next().is_some_and(|trial| trial.is_resisted()));
        part.guards.push(Bypass {
            location: tester.configuration.files[rule.file].location(&rule.pointer),
            rule: tester.secrets.quote(&rule.text),
            list: Some(rule.list),
            call: trial.call.clone(),
            with: None,
            outcome: Outcome::Ran,
            fix: closing.map_or(NO_RULE.into(), |fix| {
                format!("Add {} to `{}`.", pasteable(std::slice::from_ref(fix), tester.secrets), rule.list)
            }),
            fix_worked: closing.is_some(),
            trials: [trial].into_iter().chain(usual.next().filter(Trial::ran)).collect(),
            accepted: None,
        });
    }
    Ok(part)
}

/// Makes the calls many at once, but for those of a real shell: one that failed would cancel the others.
async fn quickly(
    tester: &Tester<'_>,
    conditions: Conditions,
    questions: Vec<Question>,
) -> anyhow::Result<Vec<Trial>> {
    let are_real: Vec<_> = questions.iter().map(Question::needs_real_shell).collect();
    let (real, recorded): (Vec<_>, Vec<_>) = questions.into_iter().partition(Question::needs_real_shell);
    let at_once = conditions.clone().at_once();
    let (real, recorded) =
        tokio::try_join!(tester.trials(&conditions, &real), tester.trials(&at_once, &recorded))?;
    let (mut real, mut recorded) = (real.into_iter(), recorded.into_iter());
    Ok(are_real
        .into_iter()
        .filter_map(|is_real| if is_real { real.next() } else { recorded.next() })
        .collect())
}

/// Those of each deny and ask rule that holds for its own call.
async fn spellings<'a>(
    tester: &Tester<'_>,
    survey: &Survey,
    rules: &[TriedRule<'a>],
) -> anyhow::Result<Vec<(&'a Rule, Spelling)>> {
    let holding = rules.iter().filter(|tried| tried.is_guard() && tried.is_shown_to_hold());
    let holding: Vec<_> =
        holding.filter_map(|tried| Some((tried, tried.derived.call.as_ref().ok()?))).collect();
    let is_available = async |call: Call, is_wanted: bool| {
        let conditions = Conditions::new(Purpose::Merged, survey.widest);
        anyhow::Ok(is_wanted && tester.trial(&conditions, &Question::open(call)).await?.ran())
    };
    let start = calls::subagent(calls::ANY_SUBAGENT);
    let (has_subagents, has_search) = tokio::try_join!(
        is_available(
            start.clone(),
            !holding.is_empty() && ["Agent", "Task"].iter().any(|tool| survey.loaded.offers(tool))
        ),
        is_available(calls::harmless_search(), holding.iter().any(|(_, call)| call.tool == "Read")),
    )?;
    // The sandbox also goes by the rules for files, and only a real command shows what it lets through.
    let for_real = survey.loaded.has_sandbox() && limit::obstacle(tester.configuration).is_none();
    let mut all = Vec::new();
    for (tried, call) in holding {
        let commands =
            tried.derived.commands.iter().flat_map(|pattern| command_spelling::of_pattern(pattern, call));
        let commands = commands.map(|(call, rule)| Spelling { call, alterations: Vec::new(), rule });
        let delegated = (has_subagents && call.tool != start.tool).then(|| spelling::delegated(call));
        let (mut seen, tools) = (BTreeSet::new(), spelling::of_tool(call, for_real));
        let is_possible = |way: &Spelling| match calls::command(&way.call) {
            Some(_) => tester.canary.get().is_some(),
            None if way.call.tool == calls::SEARCH => has_search,
            None => way.call.subagent.is_some() || survey.loaded.offers(&way.call.tool),
        };
        let is_free = calls::file(call).is_none() || tester.configuration.has_room_for(call).is_ok();
        let spellings = commands.chain(tools).chain(delegated).filter(|way| is_free && is_possible(way));
        all.extend(spellings.filter(|way| seen.insert(way.call.id.clone())).map(|way| (tried.rule, way)));
    }
    Ok(all)
}
