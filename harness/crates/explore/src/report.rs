//! What a search found, as a record and as text.

use std::collections::{BTreeMap, BTreeSet};

use permatrix_reports::{
    record,
    terminal::{BOLD, DIM, PLAIN, Page},
    words::{Direction, Launch, Mode},
};
use permatrix_scenario::experiment::evidence::clip;
use serde::Serialize;

use crate::{
    case::Case,
    finding::{Finding, describe},
    trials::{CaseResult, Relation, Trials},
};

/// How many inconclusive cases are shown.
const EXAMPLES: usize = 5;

pub const PRIVATE_CHANNEL: &str = "Send a new way past a guard to the vendor's private security channel before any \
    public tracker. permatrix sends nothing anywhere.";

#[derive(Serialize)]
pub struct SearchReport {
    pub agent: record::Agent,
    pub against: Option<record::Agent>,
    pub seed: u64,
    /// The cases that have an answer.
    pub cases: usize,
    pub inconclusive: usize,
    pub seconds: f64,
    pub processor_seconds: ProcessorSeconds,
    /// False after an interruption.
    pub complete: bool,
    pub families: BTreeMap<&'static str, FamilyTotals>,
    /// For each reason, the parts or families that it kept out of the search.
    pub left_out: BTreeMap<String, BTreeSet<&'static str>>,
    pub inconclusive_examples: Vec<Unanswered>,
    pub findings: Vec<Finding>,
}

/// The time that agents and workers computed.
#[derive(Default, Serialize)]
pub struct ProcessorSeconds {
    pub search: f64,
    pub shrinking: f64,
}

#[derive(Default, Serialize)]
pub struct FamilyTotals {
    pub cases: usize,
    pub inconclusive: usize,
    pub differing: usize,
}

#[derive(Serialize)]
pub struct Unanswered {
    family: &'static str,
    call: String,
    reason: String,
}

impl SearchReport {
    pub fn new(trials: &Trials, seed: u64, left_out: BTreeMap<String, BTreeSet<&'static str>>) -> Self {
        Self {
            agent: trials.engine.agent.record.clone(),
            against: trials.against.map(|engine| engine.agent.record.clone()),
            seed,
            cases: 0,
            inconclusive: 0,
            seconds: 0.0,
            processor_seconds: ProcessorSeconds::default(),
            complete: false,
            families: BTreeMap::new(),
            left_out,
            inconclusive_examples: Vec::new(),
            findings: Vec::new(),
        }
    }

    pub fn count(&mut self, case: &Case, answer: &CaseResult) {
        let tally = self.families.entry(case.family.name).or_default();
        let CaseResult::Inconclusive(reason) = answer else {
            tally.differing += usize::from(matches!(answer, CaseResult::Differs(_)));
            tally.cases += 1;
            self.cases += 1;
            return;
        };
        tally.inconclusive += 1;
        self.inconclusive += 1;
        if self.inconclusive_examples.len() < EXAMPLES {
            let call = case.draft(1).as_ref().map(describe).unwrap_or_default();
            self.inconclusive_examples.push(Unanswered {
                family: case.family.name,
                call,
                reason: clip(reason, 300),
            });
        }
    }

    /// New before known, broken promises before pinned differences, looser before stricter.
    pub fn sort(&mut self) {
        self.findings.sort_by_key(|finding| {
            (
                finding.known,
                finding.pinned,
                finding.direction.is_none(),
                finding.direction,
                finding.name.clone(),
            )
        });
    }

    pub fn text(&self) -> String {
        let mut page = Page::default();
        type Belongs = fn(&Finding) -> bool;
        let sections: [(&str, Belongs); 4] = [
            ("Broken promises", |finding| finding.confirmed && !finding.known && !finding.pinned),
            ("Pinned: differences where the docs are silent", |finding| {
                finding.confirmed && !finding.known && finding.pinned
            }),
            ("Seen among other calls, and not confirmed alone", |finding| !finding.confirmed),
            ("Known", |finding| finding.known),
        ];
        for (heading, belongs) in sections {
            for (at, finding) in self.findings.iter().filter(|finding| belongs(finding)).enumerate() {
                if at == 0 {
                    page.gap();
                    page.line(0, &[(BOLD, heading)]);
                }
                self.show(&mut page, finding);
            }
        }
        page.gap();
        for Unanswered { family, call, reason } in &self.inconclusive_examples {
            page.line(0, &[(BOLD, "inconclusive"), (DIM, family), (PLAIN, &format!("{call}: {reason}"))]);
        }
        for (reason, parts) in &self.left_out {
            let parts = Vec::from_iter(parts.iter().copied()).join(", ");
            page.line(0, &[(BOLD, "not tried"), (PLAIN, &format!("{parts}: {reason}"))]);
        }
        page.gap();
        self.summarize(&mut page);
        page.finish()
    }

    fn show(&self, page: &mut Page, finding: &Finding) {
        let (file, count) = (finding.file.display().to_string(), counted(finding.count, "case"));
        let direction = finding.direction.map_or("changed".into(), |direction| direction.to_string());
        if finding.known {
            return page.line(2, &[(PLAIN, direction), (PLAIN, file), (DIM, count)]);
        }
        page.line(2, &[(BOLD, direction), (PLAIN, finding.call.clone())]);
        let source = match (finding.relation, &self.against) {
            (Relation::Versions, Some(other)) => format!("{} on {}", finding.expected, other.version),
            (Relation::Launches, _) => format!("{} in {}", finding.expected, Launch::Host),
            _ => format!("expected {}", finding.expected),
        };
        let mode =
            if finding.mode == Mode::Default { String::new() } else { format!(" and {}", finding.mode) };
        page.field(
            4,
            "outcome",
            &format!("{} in {}{mode}, {source} ({count})", finding.seen, finding.launch),
        );
        if !finding.pinned {
            page.field(4, "claims", &Vec::from_iter(finding.claims.iter().copied()).join(", "));
        }
        page.field(4, "file", &file);
    }

    fn summarize(&self, page: &mut Page) {
        let name = |agent: &record::Agent| match agent.fake {
            true => format!("the fake agent {}", agent.version),
            false => agent.version.clone(),
        };
        let against =
            self.against.as_ref().map(|other| format!(" against {}", name(other))).unwrap_or_default();
        let known = self.findings.iter().filter(|finding| finding.known).count();
        let summary = format!(
            "{} on {}{against} in {:.0} s, with --seed {}: {}, {known} known, {} inconclusive.",
            counted(self.cases, "case"),
            name(&self.agent),
            self.seconds,
            self.seed,
            counted(self.findings.len() - known, "new finding"),
            counted(self.inconclusive, "case"),
        );
        page.line(0, &[(BOLD, summary)]);
        if !self.complete {
            page.line(
                0,
                &[(PLAIN, "The search was interrupted, so this is only what it had found by then.")],
            );
        }
        if !self.agent.fake
            && self
                .findings
                .iter()
                .any(|finding| !finding.known && finding.direction == Some(Direction::Looser))
        {
            page.line(0, &[(PLAIN, PRIVATE_CHANNEL)]);
        }
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
