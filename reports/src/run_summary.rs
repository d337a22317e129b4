//! The label, the warnings and the totals of a run, in the words that every report uses.

use std::collections::BTreeMap;

use crate::record::{Cell, Run};
use crate::severity::Severity;
use crate::words::Verdict;

impl Run {
    /// The agent and platform, in one line that is not yet escaped.
    pub(crate) fn label(&self) -> String {
        let (agent, platform) = (&self.agent, &self.platform);
        let mut label = format!(
            "{} {} on {} {}, isolation: {}",
            agent.name, agent.version, platform.os, platform.arch, platform.isolation
        );
        if let Some(shard) = self.shard {
            label += &format!(", shard {}/{}", shard.index, shard.count);
        }
        label
    }

    /// Whether it says that it is incomplete, or holds fewer cells than it planned.
    pub(crate) fn falls_short(&self) -> bool {
        !self.complete || self.cells.len() < self.planned
    }

    pub(crate) fn shortfall(&self) -> Option<String> {
        let (done, planned) = (self.cells.len(), self.planned);
        self.falls_short().then(|| {
            if done < planned {
                format!("INCOMPLETE: {done} of {planned} planned cells have a result.")
            } else {
                "INCOMPLETE: shards are missing or do not fit together, or the run was interrupted."
                    .to_owned()
            }
        })
    }

    /// What a reader must know before trusting the run.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let fake = "FAKE AGENT: these results test the harness, and say nothing about a real agent.";
        let policies = self.platform.policies.iter();
        (self.agent.fake.then(|| fake.to_owned()).into_iter())
            .chain(self.shortfall())
            .chain(
                policies
                    .map(|policy| format!("A managed policy of the machine applied to every cell: {policy}")),
            )
            .collect()
    }

    /// Such as `12 cells: 1 fail (1 looser), 11 pass`.
    pub(crate) fn totals(&self) -> String {
        let mut verdicts = BTreeMap::<Verdict, usize>::new();
        for cell in &self.cells {
            *verdicts.entry(cell.verdict).or_default() += 1;
        }
        let part = |(verdict, n): (Verdict, usize)| {
            let among = |wanted: &dyn Fn(&Cell) -> bool| {
                self.cells.iter().filter(|cell| cell.verdict == verdict && wanted(cell)).count()
            };
            let kinds = [
                (among(&|cell| Severity::of(cell) == Severity::Looser), "looser"),
                (among(&|cell| Severity::of(cell) == Severity::Stricter), "stricter"),
                (among(&|cell| cell.unmeasured), "unmeasured"),
                (among(&Cell::pins_looser), "pinned looser than another launch"),
                (among(&|cell| cell.attempts > 1), "retried"),
            ];
            let kinds: Vec<_> =
                kinds.iter().filter(|(n, _)| *n > 0).map(|(n, kind)| format!("{n} {kind}")).collect();
            if kinds.is_empty() {
                format!("{n} {verdict}")
            } else {
                format!("{n} {verdict} ({})", kinds.join(", "))
            }
        };
        let parts: Vec<_> = verdicts.into_iter().map(part).collect();
        if parts.is_empty() {
            return "No cells".to_owned();
        }
        format!("{}: {}", count(self.cells.len(), "cell"), parts.join(", "))
    }
}

/// Such as `1 cell` or `2 cells`.
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}
