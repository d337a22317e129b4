//! Differences by their causes, so that each cause is said once.

use std::{cmp::Reverse, collections::BTreeMap};

use permatrix_reports::{
    cause::{Cause, CauseKind},
    words::{Direction, Launch, Outcome},
};
use serde::Serialize;

use super::{
    difference::{Difference, Probe, Source},
    release::Release,
};
use crate::replay::groups::{Example, without_call};

/// What a change means for the user, the most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    Looser,
    /// A call newly prompts, or is blocked.
    Stricter,
    /// A guard now stops a call that got past it.
    Fixed,
    Other,
}

/// All that differences with one cause have in common, but for their release.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Likely {
    effect: Effect,
    is_call: bool,
    /// Whatever the agent says of each, one setting undoes them all.
    pub restored_by: Option<String>,
    cause: Option<Cause>,
    /// Where no cause is known, only those that go between the same two values stand together.
    values: Option<(String, String)>,
}

impl Likely {
    pub fn of(difference: &Difference) -> Self {
        let stated = difference.stricter_trial().and_then(|trial| trial.cause.as_ref()).map(without_call);
        // For a compound command that no rule allows, the agent often gives no reason.
        let is_asked = difference
            .stricter_trial()
            .is_some_and(|trial| trial.outcome() == Some(Outcome::Asked) && trial.launch.has_host());
        let cause = stated
            .map(|stated| Cause { text: stated.text, ..Cause::new(stated.kind) })
            .or(is_asked.then(|| Cause::new(CauseKind::NoRule)));
        let effect = match difference.direction() {
            Some(Direction::Looser) => Effect::Looser,
            Some(Direction::Stricter)
                if difference.source == Source::Guard && difference.before.effect == Some(Outcome::Ran) =>
            {
                Effect::Fixed
            }
            Some(Direction::Stricter) => Effect::Stricter,
            None => Effect::Other,
        };
        let (restored_by, is_call) = (difference.restored_by.clone(), difference.source != Source::Start);
        let values = cause.is_none().then(|| (difference.before.word.clone(), difference.after.word.clone()));
        let (cause, values) = if restored_by.is_some() { (None, None) } else { (cause, values) };
        Self { effect, is_call, restored_by, cause, values }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct ChangeGroup {
    pub effect: Effect,
    /// The values of its first change.
    pub before: String,
    pub after: String,
    /// What stops the first call, with the agent that does stop it.
    pub cause: Option<Cause>,
    pub release: Option<Release>,
    /// The setting with which the new agent was seen to do what the old one did.
    pub restored_by: Option<String>,
    pub changes: usize,
    /// How many of those are about a call, and go between the same two values as the first.
    #[serde(skip)]
    pub alike_calls: usize,
    /// How often the user made such calls.
    pub count: Option<usize>,
    /// A few of its subjects.
    pub subjects: Vec<String>,
    /// The most frequent of the user's own calls in it.
    #[serde(skip_serializing_if = "is_private")]
    pub example: Option<Example>,
    /// Its differences by their numbers, the most telling first.
    #[serde(skip)]
    pub members: Vec<usize>,
    #[serde(skip)]
    pub is_about_the_start: bool,
}

fn is_private(example: &Option<Example>) -> bool {
    example.as_ref().is_none_or(Example::is_private)
}

/// Has a call in another launch follow the same call under a host, and a guard's verdict follow one of its calls.
pub fn find_leaders(differences: &mut [Difference]) {
    let call = |difference: &Difference| match &difference.probe {
        Some(Probe::Call(mode, launch, question)) => {
            Some(((*mode, question.key(), difference.direction()), *launch))
        }
        _ => None,
    };
    let in_host = differences.iter().enumerate().filter_map(|(at, difference)| {
        Some((call(difference).filter(|(_, launch)| launch.has_host())?.0, at))
    });
    let in_host = BTreeMap::from_iter(in_host);
    for at in 0..differences.len() {
        let (own, start) = (&differences[at], format!("{}, `", differences[at].name));
        let is_its_call = |other: &Difference| {
            other.name.starts_with(&start)
                && own.direction().is_none_or(|direction| other.direction() == Some(direction))
        };
        let is_same_start = |other: &Difference| {
            matches!(other.probe, Some(Probe::StartMode(launch)) if launch.has_host())
                && (&other.before.word, &other.after.word) == (&own.before.word, &own.after.word)
        };
        let leader = match (call(own), &own.probe) {
            (Some((key, _)), _) => in_host.get(&key).copied().filter(|&leader| leader != at),
            (None, Some(Probe::StartMode(Launch::Pty))) => differences.iter().position(is_same_start),
            (None, _) => differences.iter().position(is_its_call),
        };
        differences[at].leader = differences[at].leader.or(leader);
    }
}

/// The most urgent first, and of those the ones that the user meets most.
pub fn group(differences: &[Difference]) -> Vec<ChangeGroup> {
    let mut alike = BTreeMap::<_, Vec<usize>>::new();
    for at in 0..differences.len() {
        let first =
            &differences[std::iter::successors(Some(at), |&at| differences[at].leader).last().unwrap_or(at)];
        let release = first.release.as_ref().map(|release| (release.version.clone(), release.after.clone()));
        // A call that goes another way than its leader must not be filed under that one's heading.
        let effect = differences[at]
            .direction()
            .filter(|&own| Some(own) != first.direction())
            .map(|_| Likely::of(&differences[at]).effect);
        let likely = Likely::of(first);
        alike
            .entry((Likely { effect: effect.unwrap_or(likely.effect), ..likely }, release))
            .or_default()
            .push(at);
    }
    let group = |((likely, _), mut members): ((Likely, _), Vec<usize>)| {
        members.sort_by_key(|&at| {
            let difference = &differences[at];
            (difference.leader.is_some(), difference.source, Reverse(difference.count))
        });
        let all = || members.iter().map(|&at| &differences[at]);
        let first = &differences[members[0]];
        let mut subjects = Vec::from_iter(all().map(|difference| difference.name.clone()));
        subjects.dedup();
        subjects.truncate(3);
        let dated = || all().filter_map(|difference| difference.release.clone());
        ChangeGroup {
            effect: likely.effect,
            before: first.before.word.clone(),
            after: first.after.word.clone(),
            cause: likely.cause,
            release: dated().find(|release| !release.bisected).or(dated().next()),
            restored_by: likely.restored_by,
            changes: members.len(),
            alike_calls: all()
                .filter(|other| {
                    other.probe.as_ref().is_some_and(|probe| probe.question().is_some())
                        && (&other.before.word, &other.after.word) == (&first.before.word, &first.after.word)
                })
                .count(),
            count: all().filter_map(|difference| difference.count).reduce(|a, b| a + b),
            subjects,
            example: None,
            is_about_the_start: first.source == Source::Start,
            members,
        }
    };
    let mut groups = Vec::from_iter(alike.into_iter().map(group));
    groups.sort_by_key(|group| {
        (
            group.effect,
            differences[group.members[0]].source.min(Source::SetUp),
            Reverse((group.count, group.changes)),
        )
    });
    groups
}
