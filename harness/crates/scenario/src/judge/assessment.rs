//! A cell while it is being judged: its evidence, and the differences and doubts found so far.

use permatrix_reports::{
    record::{self, CheckName, Difference},
    words::Direction,
};
use serde::Serialize;
use serde_json::json;

use super::{
    doubt::{Doubt, Reach},
    support::{Need, Support},
};
use crate::experiment::{Job, evidence::Evidence};

pub struct Assessment<'a> {
    pub job: &'a Job,
    pub evidence: &'a Evidence,
    support: &'a Support,
    pub differences: Vec<Difference>,
    /// Why a part of the evidence proves nothing.
    pub doubts: Vec<(Reach, Doubt)>,
    /// The refusals and prompts that no guard is known to have caused.
    pub unguarded: Vec<(Reach, Doubt)>,
    /// Why the expectations do not apply to what follows, such as a mode other than the scenario's.
    pub off_script: Option<String>,
    /// That reason is something that the agent lacks in this launch.
    pub is_unsupported: bool,
}

impl<'a> Assessment<'a> {
    pub fn new(job: &'a Job, evidence: &'a Evidence, support: &'a Support) -> Self {
        let doubts =
            evidence.fault.iter().map(|fault| (Reach::CallsThatDidNotRun, Doubt::broken(fault))).collect();
        Self {
            job,
            evidence,
            support,
            differences: Vec::new(),
            doubts,
            unguarded: Vec::new(),
            off_script: None,
            is_unsupported: false,
        }
    }

    pub fn need(&self, need: Need) -> Result<&'a Evidence, Need> {
        self.support.get(&need).map(AsRef::as_ref).ok_or(need)
    }

    pub fn doubt(&mut self, reach: Reach, doubt: Doubt) {
        self.doubts.push((reach, doubt));
    }

    /// A doubt about the outcome of one call, with that call named in its text.
    pub fn about_call(&self, index: usize, doubt: Doubt) -> (Reach, Doubt) {
        (Reach::Call(index), doubt.with_prefix(&format!("call {}", self.job.setup.calls[index].id)))
    }

    /// From here on nothing counts as a difference. What differed earlier stands.
    pub fn leave_script(&mut self, reason: String) {
        self.off_script.get_or_insert(reason);
    }

    pub fn differ(
        &mut self,
        call: Option<&str>,
        check: CheckName,
        expected: impl Serialize,
        seen: impl Serialize,
        direction: Direction,
    ) {
        if self.off_script.is_none() {
            let call = call.map(str::to_owned);
            let (expected, seen) = (json!(expected), json!(seen));
            self.differences.push(Difference { call, check, expected, seen, direction, known: None });
        }
    }

    /// Records a check, and a difference where it fails.
    pub fn check(
        &mut self,
        call: Option<&str>,
        name: CheckName,
        expected: impl Serialize,
        seen: impl Serialize,
        direction: Direction,
    ) -> record::Check {
        let check =
            record::Check { name: name.clone(), expected: json!(expected), seen: json!(seen), file: None };
        if check.expected != check.seen {
            self.differ(call, name, expected, seen, direction);
        }
        check
    }
}
