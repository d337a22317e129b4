//! Collects a cell's evidence: its timeline, its raw output and the runs of its probes, each up to a limit.

use std::time::Instant;

use permatrix_reports::record::Moment;
use permatrix_scenario::experiment::{
    evidence::{Evidence, Firing, MAX_TEXT, clip},
    places::Places,
};
use serde_json::Value;

/// The most lines of a timeline, and the most runs of probes, that are kept.
const MAX_ENTRIES: usize = 10_000;

pub struct EvidenceLog {
    pub evidence: Evidence,
    started: Instant,
}

impl EvidenceLog {
    pub fn new(places: Places) -> Self {
        Self { evidence: Evidence { places, ..Evidence::default() }, started: Instant::now() }
    }

    /// Adds a line to the timeline.
    pub fn note(&mut self, call: Option<&str>, text: &str) {
        let text = match self.evidence.timeline.len() {
            ..MAX_ENTRIES => clip(text, 300),
            MAX_ENTRIES => format!("[cut at {MAX_ENTRIES} lines]"),
            _ => return,
        };
        let at = self.started.elapsed().as_millis() as f64 / 1000.0;
        self.evidence.timeline.push(Moment { at, call: call.map(str::to_owned), text });
    }

    /// Records why the experiment cannot be trusted. The first reason stands.
    pub fn fault(&mut self, reason: String) {
        self.evidence.fault.get_or_insert(reason);
    }

    /// Keeps some of the agent's raw output.
    pub fn keep_output(&mut self, source: &str, text: &str) {
        let kept = self.evidence.output.entry(source.to_owned()).or_default();
        if kept.len() <= MAX_TEXT {
            *kept += text;
            if kept.len() > MAX_TEXT {
                *kept = clip(kept, MAX_TEXT - 4) + &" ".repeat(4);
            }
        }
    }

    /// Records that a probe has started, and returns the firing's number. None beyond the limit.
    pub fn add_firing(&mut self, probe: usize, call: Option<usize>, input: Value) -> Option<usize> {
        if self.evidence.firings.len() >= MAX_ENTRIES {
            self.fault(format!("probes ran more than {MAX_ENTRIES} times"));
            return None;
        }
        self.evidence.firings.push(Firing { probe, call, input, ended: false, exit: None, script: None });
        Some(self.evidence.firings.len() - 1)
    }
}
