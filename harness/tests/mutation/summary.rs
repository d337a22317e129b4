//! Judges each trial, and counts them.

use std::{collections::BTreeMap, process::ExitStatus};

use crate::truth::Truth;

/// A sound set-up or a mutant, with its truth and what `check` made of it.
#[derive(Clone)]
pub struct Trial {
    pub name: String,
    pub mutator: Option<&'static str>,
    pub truth: Truth,
    details: String,
    /// `None` where `check` was not run, because the guard still works.
    pub status: Option<ExitStatus>,
}

impl Trial {
    pub fn unchecked(name: &str, mutator: Option<&'static str>, truth: Truth, details: &str) -> Self {
        Self { name: name.into(), mutator, truth, details: details.into(), status: None }
    }

    pub fn failure(&self) -> Option<String> {
        let status = self.status?;
        let word = match (self.truth, status.code()) {
            (Truth::Sound, Some(0)) => return None,
            (Truth::Sound, _) => "FAULTED",
            (_, Some(0)) => "SURVIVED",
            (_, Some(1..=4)) => return None,
            _ => "CRASHED",
        };
        Some(format!("{word} {} ({status}): {}", self.name, self.details))
    }
}

pub fn text(trials: &[Trial]) -> String {
    let mut lines = Vec::new();
    for trial in trials.iter().filter(|trial| matches!(trial.truth, Truth::StillGuarded | Truth::Unknown)) {
        lines.push(format!("not counted as live: {}: {}", trial.name, trial.details));
    }
    let (mutants, sound): (Vec<&Trial>, Vec<&Trial>) =
        trials.iter().partition(|trial| trial.mutator.is_some());
    let mut by_mutator: BTreeMap<&str, Vec<&Trial>> = BTreeMap::new();
    for trial in &mutants {
        by_mutator.entry(trial.mutator.unwrap()).or_default().push(trial);
    }
    lines.push(format!("\n{:36} mutants  live  exit codes of the live", "mutator"));
    for (mutator, trials) in by_mutator.iter().chain([(&"all", &mutants)]) {
        let live: Vec<&Trial> = trials.iter().copied().filter(|trial| trial.truth == Truth::Live).collect();
        lines.push(format!("{mutator:36} {:7} {:5}  {}", trials.len(), live.len(), exit_codes(&live)));
    }
    lines.push(format!("{:36} {:7} {:5}  {}", "sound set-ups", sound.len(), "", exit_codes(&sound)));
    lines.join("\n")
}

fn exit_codes(trials: &[&Trial]) -> String {
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    for status in trials.iter().filter_map(|trial| trial.status) {
        *counts.entry(status.code().map_or("a signal".into(), |code| format!("exit {code}"))).or_default() +=
            1;
    }
    counts.iter().map(|(code, count)| format!("{code}: {count}")).collect::<Vec<_>>().join(", ")
}
