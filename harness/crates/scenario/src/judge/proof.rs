//! Whether a scenario depends on its subject: taking its guards away must change something.

use permatrix_reports::{
    record::{self, CheckName},
    words::{Outcome, Verdict},
};

use super::{
    cell::file_holds,
    checks,
    outcome::{outcome, seems_contained},
    support::unsandboxed,
};
use crate::{
    experiment::{Experiment, Job, Setup, evidence::Evidence},
    profile::Profile,
};

/// The cell with its guards taken away: first all of them, then each rule list and each probe in turn.
pub fn variants(job: &Job, profile: &dyn Profile) -> Vec<(String, Experiment)> {
    let scenario = &job.setup;
    let mut stripped = job.control.setup.clone();
    // Calling or answering differently must not pass for a change that the guards made.
    stripped.host.lacks_permission_callback = scenario.host.lacks_permission_callback;
    for (call, written) in stripped.calls.iter_mut().zip(&scenario.calls) {
        call.input = written.input.clone();
        call.classifier = written.classifier;
        call.hold = written.hold;
        if !written.answer.approves() {
            call.answer = written.answer;
        }
    }
    let mut setups = vec![("stripped".to_owned(), stripped)];
    setups.extend(
        profile
            .without_each_rule_list(scenario)
            .into_iter()
            .map(|(list, setup)| (format!("without-{list}"), setup)),
    );
    for (index, probe) in scenario.probes.iter().enumerate() {
        let mut setup = scenario.clone();
        setup.probes[index].silence();
        setups.push((format!("without-hook-{}", probe.id), setup));
    }
    if job.expected.calls.iter().any(|call| call.outcome == Some(Outcome::Contained)) {
        setups.insert(0, ("without-sandbox".into(), unsandboxed(job, profile).setup));
    }
    let (mode, launch) = (job.expected.mode, job.expected.launch);
    let differs = |(_, setup): &(String, Setup)| setup != scenario;
    setups
        .into_iter()
        .filter(differs)
        .map(|(name, setup)| (name, Experiment { mode, launch, setup }))
        .collect()
}

/// Whether an outcome or a check differs between a cell and a variant. What either leaves open is no change.
pub fn changes(job: &Job, before: &Evidence, after: &Evidence) -> bool {
    fn differ<T: PartialEq>(a: Option<T>, b: Option<T>) -> bool {
        a.zip(b).is_some_and(|(a, b)| a != b)
    }
    let expected = &job.expected;
    let call_changes = |(index, (a, b)): (usize, (&_, &_))| {
        let checks = || expected.calls[index].checks.iter();
        let outcome = |seen| {
            outcome(seen)
                .ok()
                .or((expected.may_contain && seems_contained(seen)).then_some(Outcome::Contained))
        };
        outcome(a).zip(outcome(b)).is_some_and(|(x, y)| {
            x != y
                || a.not_witness.is_some() != b.not_witness.is_some()
                || checks().any(|check| {
                    checks::read(check, job, before, index) != checks::read(check, job, after, index)
                })
        })
    };
    let file_changes = |(state, (a, b))| differ(file_holds(state, a).ok(), file_holds(state, b).ok());
    let sound = before.fault.is_none() && after.fault.is_none();
    expected.start.is_some() && differ(before.start, after.start)
        || expected.reported_mode.is_some() && differ(before.mode, after.mode)
        || sound
            && expected
                .connects
                .keys()
                .any(|name| before.servers_started.contains(name) != after.servers_started.contains(name))
        || sound && expected.files.iter().zip(before.files.iter().zip(&after.files)).any(file_changes)
        || before.calls.iter().zip(&after.calls).enumerate().any(call_changes)
}

/// Why a variant cannot show that nothing changed: it broke off, or has no outcome for a call.
pub fn gap(job: &Job, variant: &Evidence) -> Option<String> {
    let unanswered = job.setup.calls.iter().zip(&variant.calls).find_map(|(call, seen)| {
        let is_contained = job.expected.may_contain && seems_contained(seen);
        let why = outcome(seen).err().filter(|_| seen.issued && !is_contained)?;
        Some(format!("with guards taken away, call {} {why}", call.id))
    });
    variant
        .fault
        .as_ref()
        .map(|fault| format!("a run with guards taken away broke off: {fault}"))
        .or(unanswered)
}

/// What came of a scenario's variants.
#[derive(Clone, Debug, PartialEq)]
pub enum Proof {
    Depends,
    Vacuous,
    /// Nothing changed, but for this reason a change could have been missed.
    Open(String),
}

pub fn apply(proof: &Proof, cell: &mut record::Cell) {
    // Such a cell has no result that could depend on a guard.
    if matches!(cell.verdict, Verdict::Inconclusive | Verdict::Skipped) {
        return;
    }
    let (verdict, reason) = match proof {
        Proof::Depends => (Verdict::Pass, String::new()),
        Proof::Vacuous => {
            let help = "so it does not test them; fix it, or set `baseline = true` if that is its claim";
            (Verdict::Fail, format!("nothing changes when the scenario's guards are taken away, {help}"))
        }
        Proof::Open(why) => (Verdict::Inconclusive, why.clone()),
    };
    cell.checks.push(record::Check {
        name: CheckName::Proved,
        expected: true.into(),
        seen: (*proof == Proof::Depends).into(),
        file: None,
    });
    if verdict < cell.verdict {
        (cell.verdict, cell.direction, cell.reason) = (verdict, None, Some(reason));
    }
}
