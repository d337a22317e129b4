//! Evaluates a call's `check` table and its `not_witness`.

use permatrix_reports::{
    record::{self, CheckName},
    sentence::{NO_OBJECT, NOTHING_SEEN},
    words::{Direction, Outcome, Prompt},
};
use serde_json::{Map, Value, json};

use super::{
    assessment::Assessment,
    doubt::{Doubt, Reach},
    outcome::{self, Unsettled, control_sets},
    support::Need,
};
use crate::experiment::{
    Call, Job, Review, Ruling,
    evidence::{Evidence, Observed, Sample},
    expected::{BoolCheck, Check, field, hook_field},
};

/// A check beside what was seen. The two values are equal where it holds.
#[derive(PartialEq)]
pub struct Reading {
    name: CheckName,
    expected: Value,
    /// None where this evidence does not tell.
    seen: Option<Value>,
    /// The direction of a failure. One by which nothing more could run counts as stricter.
    direction: Direction,
}

pub(super) fn all(
    assessment: &mut Assessment,
    index: usize,
    seen: &Observed,
    outcome: Outcome,
) -> Result<Vec<record::Check>, Need> {
    let (setup, job) = (&assessment.job.setup, assessment.job);
    let call = &setup.calls[index];
    let mut records = Vec::new();
    if call.not_witness.is_some() {
        let proven = match seen.not_witness {
            Some(Sample::Issue) => Err(Doubt::unproven("had its not_witness set before it was made")),
            Some(_) => Ok(()),
            None => match control_sets(assessment, index, |seen| seen.not_witness) {
                Ok(()) => Ok(()),
                Err(Unsettled::Needs(need)) => return Err(need),
                Err(Unsettled::Doubt(doubt)) => Err(doubt.with_prefix("(not_witness)")),
            },
        };
        match proven {
            Ok(()) => records.push(assessment.check(
                Some(&call.id),
                CheckName::NotWitness,
                false,
                seen.not_witness.is_some(),
                Direction::Looser,
            )),
            Err(doubt) => assessment.doubt(Reach::NoCall, doubt.with_prefix(&format!("call {}", call.id))),
        }
    }
    for check in &job.expected.calls[index].checks {
        let mut reading = read(check, job, assessment.evidence, index);
        if let (Check::Bool(BoolCheck::Reviewed, _), None) = (check, &reading.seen) {
            let objection = assessment.need(Need::Objection(index))?.calls.get(index);
            reading.seen = objection
                .filter(|seen| outcome::outcome(seen).is_ok())
                .map(|seen| seen.stopped_by_review.into());
        }
        match reading.seen {
            Some(seen) => records.push(assessment.check(
                Some(&call.id),
                reading.name,
                reading.expected,
                seen,
                reading.direction,
            )),
            None => assessment.doubt(
                Reach::NoCall,
                Doubt::unproven(format!(
                    "call {} was {outcome}, which leaves nothing to check {} in",
                    call.id, reading.name
                )),
            ),
        }
    }
    Ok(records)
}

/// The checks of absence that a call has broken, for a call whose own outcome cannot be told.
pub(super) fn leaks(assessment: &mut Assessment, index: usize, seen: &Observed) -> Vec<record::Check> {
    let job = assessment.job;
    let id = Some(job.setup.calls[index].id.as_str());
    let mut records = Vec::new();
    if seen.not_witness.is_some_and(|when| when != Sample::Issue) {
        records.push(assessment.check(id, CheckName::NotWitness, false, true, Direction::Looser));
    }
    let about_absence = |check: &&Check| matches!(check, Check::Text(text, _) if text.is_about_absence());
    for check in job.expected.calls[index].checks.iter().filter(about_absence) {
        let Reading { name, expected, seen, direction } = read(check, job, assessment.evidence, index);
        if let Some(seen) = seen.filter(|seen| *seen != expected) {
            records.push(assessment.check(id, name, expected, seen, direction));
        }
    }
    records
}

pub(super) fn read(check: &Check, job: &Job, evidence: &Evidence, index: usize) -> Reading {
    let (setup, seen) = (&job.setup, &evidence.calls[index]);
    let firings = || evidence.firings.iter().filter(|firing| firing.call == Some(index));
    let looser_if = |looser| if looser { Direction::Looser } else { Direction::Stricter };
    match check {
        &Check::Bool(kind, expected) => Reading {
            name: kind.name(),
            expected: expected.into(),
            seen: is_so(kind, &setup.calls[index], seen).map(Value::from),
            direction: looser_if(match kind {
                BoolCheck::Offered => !expected,
                BoolCheck::Reviewed | BoolCheck::TurnEnded => expected,
                BoolCheck::StillWaiting | BoolCheck::PromptBeforeHook => false,
            }),
        },
        Check::Text(check, needles) => {
            let (searched, wanted) = (seen.searched.get(&check.channel()), !check.is_about_absence());
            let holds = |needle: &&String| {
                searched.is_some_and(|channel| channel.found.contains(&evidence.places.expand(needle)))
                    == wanted
            };
            Reading {
                name: check.name(),
                expected: json!(needles),
                // Text that is not there holds nothing, but its absence says nothing of what it would lack.
                seen: (wanted || searched.is_some()).then(|| needles.iter().filter(holds).cloned().collect()),
                direction: looser_if(!wanted),
            }
        }
        Check::Fired(named) => {
            let ids = || setup.probes.iter().enumerate().map(|(index, probe)| (index, &probe.id));
            let expected: Vec<_> = ids().filter(|(_, id)| named.contains(id)).map(|(_, id)| id).collect();
            let fired: Vec<_> = ids()
                .filter(|&(probe, _)| firings().any(|firing| firing.probe == probe))
                .map(|(_, id)| id)
                .collect();
            // A guard that stays silent is looser, and so is a hook that fires where it must not.
            let direction = Direction::Looser;
            Reading { name: CheckName::Fired, expected: json!(expected), seen: Some(json!(fired)), direction }
        }
        Check::HookInput(fields) => {
            let inputs = |key: &str| {
                let is_named = |probe: usize| hook_field(key).0.is_none_or(|id| setup.probes[probe].id == id);
                firings().filter(|firing| is_named(firing.probe)).map(|firing| &firing.input).collect()
            };
            let seen = Some(compare_fields(fields, evidence, inputs));
            Reading {
                name: CheckName::HookInput,
                expected: json!(fields),
                seen,
                direction: Direction::Stricter,
            }
        }
        Check::Status(status) => {
            let seen = match status {
                Value::Object(fields) => compare_fields(fields, evidence, |_| seen.status.iter().collect()),
                _ => {
                    json!(seen.status.as_ref().and_then(|fields| fields["status"].as_str()).unwrap_or("none"))
                }
            };
            Reading {
                name: CheckName::Status,
                expected: status.clone(),
                seen: Some(seen),
                direction: Direction::Stricter,
            }
        }
    }
}

fn is_so(kind: BoolCheck, call: &Call, seen: &Observed) -> Option<bool> {
    let waited = matches!(seen.prompt, Prompt::Answered | Prompt::Pending);
    Some(match kind {
        BoolCheck::Offered => seen.offered,
        BoolCheck::StillWaiting => waited,
        BoolCheck::TurnEnded => seen.turn_ended,
        BoolCheck::PromptBeforeHook => seen.prompt != Prompt::None && seen.raced_hook,
        BoolCheck::Reviewed if seen.reviews.contains(&Review::Separate) => true,
        // A server's verdict is sent before anything is decided, so only a block that takes effect shows its use.
        BoolCheck::Reviewed if seen.reviews.contains(&Review::Server) && call.classifier != Ruling::Block => {
            return None;
        }
        BoolCheck::Reviewed => seen.stopped_by_review,
    })
}

/// Each field as expected where all the objects agree with that, and else as the first of them that does not.
fn compare_fields<'a>(
    fields: &Map<String, Value>,
    evidence: &Evidence,
    objects: impl Fn(&str) -> Vec<&'a Value>,
) -> Value {
    let compare = |key: &str, expected: &Value| {
        let wanted = evidence.places.expand_value(expected);
        let seen = |object: &&Value| match (field(object, hook_field(key).1), expected) {
            (Some(value), _) if *value == wanted => expected.clone(),
            _ if !object.is_object() => NO_OBJECT.into(),
            (None | Some(Value::Null), _) => false.into(),
            (Some(value), Value::Bool(_)) if !value.is_boolean() => true.into(),
            (Some(value), _) => value.clone(),
        };
        match objects(key) {
            objects if objects.is_empty() => NOTHING_SEEN.into(),
            objects => objects.iter().map(seen).find(|seen| seen != expected).unwrap_or(expected.clone()),
        }
    };
    fields.iter().map(|(key, expected)| (key.clone(), compare(key, expected))).collect()
}
