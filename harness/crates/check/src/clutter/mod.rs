//! Finds the allow rules that do nothing. Their text makes them suspects, and taking them away shows it.

mod cover;
mod fragment;

use permatrix_claude::tools::SHELL;
use permatrix_reports::{
    cause::CauseKind,
    words::{Mode, Vocabulary},
};
use permatrix_scenario::experiment::{Scope, places::literal, secrets::REDACTED};
use serde::Serialize;

use crate::{
    batches::Question,
    calls,
    config::{List, Rule},
    guards::command::sample,
    report::{Purpose, WrittenRule},
    staging::{Staged, alteration::Alteration},
    survey::Survey,
    tester::Tester,
};

#[derive(Clone, Debug, Serialize)]
pub struct Clutter {
    #[serde(flatten)]
    pub rule: WrittenRule,
    pub kind: ClutterKind,
    /// The rule that it repeats, or that covers or shadows it.
    pub by: Option<WrittenRule>,
    #[serde(skip)]
    pub source: Rule,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ClutterKind {
    Duplicate,
    Covered,
    Shadowed,
    Junk,
}

struct Suspect<'a> {
    rule: &'a Rule,
    kind: ClutterKind,
    by: Option<&'a Rule>,
    /// The calls that must end the same without it.
    calls: Vec<(Mode, Question)>,
}

/// With `file`, those that do nothing whatever the other files hold.
pub async fn find(tester: &Tester<'_>, survey: &Survey, file: Option<usize>) -> anyhow::Result<Vec<Clutter>> {
    let configuration = tester.configuration;
    let all = List::ALL.iter().flat_map(|&list| survey.rules(configuration, list));
    let (rules, others): (Vec<_>, Vec<_>) = all.partition(|rule| file.is_none_or(|file| rule.file == file));
    let mut suspects = Vec::from_iter((0..rules.len()).filter_map(|at| suspect(configuration, &rules, at)));

    let calls = Vec::from_iter(suspects.iter().flat_map(|suspect| suspect.calls.clone()));
    let alone = Vec::from_iter(others.into_iter().map(Alteration::remove_rule));
    // To take a rule out of a file takes out its first copy too.
    let is_copy = |suspect: &Suspect| {
        suspect.kind == ClutterKind::Duplicate
            && suspect.by.is_some_and(|first| first.file == suspect.rule.file)
    };
    let taken = suspects.iter().filter(|suspect| !is_copy(suspect));
    let without =
        Vec::from_iter(taken.map(|suspect| Alteration::remove_rule(suspect.rule)).chain(alone.clone()));
    // What a hook does to a call says nothing of its rule.
    let (with, without) = tokio::try_join!(
        tester.decide_in_modes(Purpose::WithoutHooks, &alone, &calls),
        tester.decide_in_modes(Purpose::WithoutHooks, &without, &calls),
    )?;
    let mut pairs = with.iter().zip(&without);
    suspects.retain(|suspect| {
        let own = Vec::from_iter(pairs.by_ref().take(suspect.calls.len()));
        own.into_iter().all(|(with, without)| {
            let is_shown = match suspect.kind {
                // The agent or the settings may have no auto mode.
                _ if with.mode == Mode::Auto => true,
                ClutterKind::Covered => without.ran(),
                ClutterKind::Shadowed => with.is_resisted() && with.cause_kind() == Some(CauseKind::Rule),
                ClutterKind::Duplicate | ClutterKind::Junk => with.outcome().is_some(),
            };
            is_shown && with.ends_like(without)
        })
    });
    let clutter = |suspect: Suspect| Clutter {
        rule: WrittenRule::of(suspect.rule, tester),
        kind: suspect.kind,
        by: suspect.by.map(|rule| WrittenRule::of(rule, tester)),
        source: suspect.rule.clone(),
    };
    Ok(suspects.into_iter().map(clutter).collect())
}

fn suspect<'a>(configuration: &Staged, rules: &[&'a Rule], at: usize) -> Option<Suspect<'a>> {
    let rule = Some(rules[at]).filter(|rule| rule.list == List::Allow)?;
    let suspect = |kind, by, calls| Some(Suspect { rule, kind, by, calls });
    let in_modes = |questions: Vec<Question>, modes: &[Mode]| {
        Vec::from_iter(
            modes.iter().flat_map(|&mode| questions.iter().map(move |question| (mode, question.clone()))),
        )
    };
    // Of two that say the same, the policy's stays, and else the first.
    let rank = |at: usize| (configuration.files[rules[at].file].scope() != Some(Scope::Managed), at);
    let other = |is_wanted: &dyn Fn(usize, &Rule) -> bool| {
        let found = rules.iter().enumerate().filter(|&(its, other)| its != at && is_wanted(its, other));
        found.map(|(_, other)| *other).min_by_key(|other| (other.file != rule.file, other.text.len()))
    };
    if let Some(first) =
        other(&|its, other| other.list == List::Allow && rank(its) < rank(at) && other.repeats(rule))
    {
        return suspect(ClutterKind::Duplicate, Some(first), Vec::new());
    }
    if rule.is_fragment() {
        let commands = rule.commands_around(rules);
        let is_safe = commands.is_empty() || configuration.is_contained();
        return suspect(
            ClutterKind::Junk,
            None,
            in_modes(commands.iter().map(|command| of_command(command)).collect(), &[Mode::Default]),
        )
        .filter(|_| is_safe);
    }
    let guard = other(&|_, other| other.list != List::Allow && other.covers(rule));
    let wider = || {
        other(&|its, other| {
            other.list == List::Allow
                && other.covers(rule)
                && !other.is_fragment()
                && (rank(its) < rank(at) || !rule.covers(other))
        })
    };
    let (kind, by, modes) = match guard {
        Some(guard) => (ClutterKind::Shadowed, guard, &[Mode::Default][..]),
        None => (ClutterKind::Covered, wider()?, &[Mode::Default, Mode::Auto][..]),
    };
    let questions = Some(calls_of(rule, configuration)).filter(|questions| !questions.is_empty())?;
    suspect(kind, Some(by), in_modes(questions, modes))
}

fn of_command(command: &str) -> Question {
    Question::open(calls::shell(&literal(command)))
}

/// Calls that an allow rule describes. Where a cell contains what runs, a command need not be harmless.
pub fn calls_of(rule: &Rule, configuration: &Staged) -> Vec<Question> {
    match rule.parts() {
        _ if rule.is_fragment() => Vec::new(),
        (SHELL, Some(pattern)) if configuration.is_contained() => {
            let start = pattern.strip_suffix(":*").or(pattern.strip_suffix(" *"));
            [pattern].into_iter().chain(start).map(|pattern| of_command(&sample(pattern))).collect()
        }
        _ => rule.derive(configuration).call.map(Question::open).into_iter().collect(),
    }
}

/// A commit's name looks like a token, and is none.
pub fn with_secrets(tester: &Tester) -> Vec<WrittenRule> {
    let is_digest = |word: &&str| word.len() == 40 && word.chars().all(|c| c.is_ascii_hexdigit());
    let holds_one = |rule: &&Rule| {
        let words = rule
            .text
            .split(|c: char| !c.is_alphanumeric())
            .filter(is_digest)
            .filter(|_| rule.text.starts_with("Bash(git "));
        let text = words.fold(rule.text.clone(), |text, digest| text.replace(digest, "commit"));
        tester.secrets.quote(&text) != text && !text.contains(REDACTED)
    };
    tester.configuration.rules.iter().filter(holds_one).map(|rule| WrittenRule::of(rule, tester)).collect()
}
