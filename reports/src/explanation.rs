//! Words what happened in a cell, for every format of report. No text here is escaped yet.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use crate::cause::Cause;
use crate::record::{Call, Cell, Check, CheckName, Claim, Difference, Hook, LoosePin, Run, Scenario};
use crate::sentence::{self, Tense, Wording};
use crate::severity::Severity;
use crate::words::{Launch, Open, Outcome, Prompt, Verdict};

pub(crate) const NO_OUTCOME: &str = "the call has no outcome";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Label {
    Reason,
    Call,
    Expected,
    Seen,
    Cause,
    Warning,
    Why,
    Source,
    Hook,
    Check,
    Known,
    Pinned,
    Retried,
    Rerun,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Fact {
    pub label: Label,
    pub text: String,
}

fn fact(label: Label, text: impl Into<String>) -> Fact {
    Fact { label, text: text.into() }
}

/// Cells of one scenario that need explaining, all in the same way.
pub(crate) struct Explanation<'a> {
    pub severity: Severity,
    pub scenario: &'a str,
    pub facts: Vec<Fact>,
    pub cells: Vec<&'a Cell>,
}

impl Explanation<'_> {
    /// Such as `default/host, default/bg (2 repeats)`.
    pub fn places(&self) -> String {
        let mut places = BTreeMap::<_, usize>::new();
        for cell in &self.cells {
            *places.entry((&cell.mode, &cell.launch)).or_default() += 1;
        }
        let places = places.into_iter().map(|((mode, launch), n)| match n {
            1 => format!("{mode}/{launch}"),
            _ => format!("{mode}/{launch} ({n} repeats)"),
        });
        places.collect::<Vec<_>>().join(", ")
    }

    /// Its facts, and how to rerun a few of its cells. Those of the rest differ only in mode and launch.
    pub fn facts_and_reruns(&self) -> Vec<Fact> {
        let mut reruns: Vec<_> = self.cells.iter().filter_map(|cell| cell.rerun.as_deref()).collect();
        reruns.dedup();
        let shown = if self.severity == Severity::Skipped { 1 } else { 4 };
        let reruns = reruns.into_iter().take(shown).map(|rerun| fact(Label::Rerun, rerun));
        self.facts.iter().cloned().chain(reruns).collect()
    }
}

/// A run, with its scenarios and claims by name.
pub(crate) struct Index<'a> {
    pub run: &'a Run,
    scenarios: HashMap<&'a str, &'a Scenario>,
    claims: HashMap<&'a str, &'a Claim>,
}

impl<'a> Index<'a> {
    pub fn of(run: &'a Run) -> Self {
        Self {
            run,
            scenarios: run.scenarios.iter().map(|scenario| (scenario.name.as_str(), scenario)).collect(),
            claims: run.claims.iter().map(|claim| (claim.id.as_str(), claim)).collect(),
        }
    }

    pub fn scenario(&self, name: &str) -> Option<&'a Scenario> {
        self.scenarios.get(name).copied()
    }

    pub fn title(&self, scenario: &str) -> &'a str {
        self.scenario(scenario).map_or("", |scenario| &scenario.title)
    }

    pub fn claim(&self, id: &str) -> Option<&'a Claim> {
        self.claims.get(id).copied()
    }

    pub fn cited(&self, scenario: &str) -> &'a [String] {
        self.scenario(scenario).map_or(&[], |scenario| &scenario.claims)
    }

    pub fn is_pinned(&self, cell: &Cell) -> bool {
        self.cited(&cell.scenario).is_empty()
            || cell.calls.iter().any(|call| call.expected.is_some() && call.claims.is_empty())
    }

    pub fn is_unconfirmed(&self, cell: &Cell) -> bool {
        self.cited(&cell.scenario).iter().any(|id| self.claim(id).is_some_and(|claim| claim.unconfirmed))
    }

    /// The explanations of all cells that did not pass, or that pin something looser. The most urgent come first.
    pub fn explanations(&self) -> Vec<Explanation<'a>> {
        let mut groups = BTreeMap::<_, Vec<&Cell>>::new();
        for cell in self.run.cells.iter().filter(|cell| cell.verdict != Verdict::Pass || cell.pins_looser()) {
            groups
                .entry((Severity::of(cell), cell.scenario.as_str(), self.facts(cell)))
                .or_default()
                .push(cell);
        }
        let explanation =
            |((severity, scenario, facts), cells)| Explanation { severity, scenario, facts, cells };
        groups.into_iter().map(explanation).collect()
    }

    /// Why a cell has its verdict.
    pub fn facts(&self, cell: &Cell) -> Vec<Fact> {
        let explained = match cell.verdict {
            Verdict::Fail => cell.differences.iter().any(|difference| difference.known.is_none()),
            Verdict::Known => !cell.differences.is_empty(),
            _ => false,
        };
        let mut facts =
            Vec::from_iter(cell.reason.iter().filter(|_| !explained).map(|why| fact(Label::Reason, why)));
        let mut groups: Vec<Vec<&Difference>> = Vec::new();
        for difference in &cell.differences {
            match groups.iter_mut().find(|group| group[0].call == difference.call) {
                Some(group) => group.push(difference),
                None => groups.push(vec![difference]),
            }
        }
        let mut last_cited = None;
        for group in groups {
            let call = cell.calls.iter().find(|call| Some(&call.id) == group[0].call.as_ref());
            facts.extend(call.map(|call| fact(Label::Call, call.summary())));
            facts.extend(group.iter().flat_map(|difference| contrast(cell, call, difference)));
            match (call, &cell.doubt) {
                (Some(Call { outcome: None, .. }), Some(doubt)) => facts.push(fact(Label::Reason, doubt)),
                _ => facts.extend(call.and_then(Call::cause_fact)),
            }
            let scripts = call.iter().flat_map(|call| &call.hooks).filter(|hook| hook.output.is_some());
            facts.extend(scripts.map(hook_fact));
            let cited = call.map_or(self.cited(&cell.scenario), |call| &call.claims);
            if last_cited.replace(cited) != Some(cited) {
                facts.extend(self.grounds(cited));
            }
        }
        if cell.verdict == Verdict::Inconclusive {
            let open = cell.calls.iter().find(|call| call.expected.is_some() && call.outcome.is_none());
            facts.extend(open.into_iter().flat_map(|call| self.call_facts(cell, call)));
        }
        for LoosePin { call, expected, launch, expected_there } in
            cell.loose_pins.iter().filter(|_| cell.pins_looser())
        {
            let subject = call.as_ref().map_or("the start".to_owned(), |id| format!("call {id}"));
            let text = format!(
                "{subject}: {expected}, which is looser than in {launch} ({expected_there}), and no claim of the docs is behind it"
            );
            facts.push(fact(Label::Pinned, text));
        }
        facts.extend(cell.warnings.iter().map(|warning| fact(Label::Warning, warning)));
        if cell.unmeasured {
            facts.push(fact(Label::Known, "unmeasured: the entry was last seen on an older version"));
        }
        if cell.attempts > 1 {
            facts.push(fact(Label::Retried, format!("this is the result of attempt {}", cell.attempts)));
        }
        facts
    }

    /// A call, what was expected of it and why, and what happened.
    pub fn call_facts(&self, cell: &Cell, call: &Call) -> Vec<Fact> {
        let (expected, seen) = with_failed_checks(cell, call, call.describe(), &sentence::quote);
        let mut facts =
            vec![fact(Label::Call, call.summary()), fact(Label::Expected, expected), fact(Label::Seen, seen)];
        facts.extend(call.cause_fact());
        facts.extend(self.grounds(&call.claims));
        facts
    }

    /// The claims behind an expectation.
    pub fn grounds(&self, cited: &[String]) -> Vec<Fact> {
        if cited.is_empty() {
            return vec![fact(Label::Why, "pinned: no claim of the docs is behind this expectation")];
        }
        let ground = |id: &String| match self.claim(id) {
            Some(claim) => {
                let doubt = if claim.unconfirmed { ", unconfirmed" } else { "" };
                let dated = claim.dated.as_ref().map(|date| format!(", as of {date}")).unwrap_or_default();
                vec![
                    fact(Label::Why, format!("{} ({id}{doubt}{dated})", claim.text)),
                    fact(Label::Source, &claim.source),
                ]
            }
            None => vec![fact(Label::Why, format!("claim {id}"))],
        };
        cited.iter().flat_map(ground).collect()
    }
}

/// What was expected and what was seen, and the known entry that records it.
fn contrast(cell: &Cell, call: Option<&Call>, difference: &Difference) -> Vec<Fact> {
    let Difference { check, expected, seen, .. } = difference;
    let (wanted, said) = Wording::in_cell(cell, check).contrast(expected, seen);
    let (expected, seen) = match (check, call) {
        (CheckName::Outcome, Some(call)) => (expectation(cell, call), call.describe()),
        (CheckName::Ran, Some(call)) if call.outcome.is_some() => (wanted, call.describe()),
        _ => (wanted, said),
    };
    let mut facts = vec![fact(Label::Expected, expected), fact(Label::Seen, seen)];
    facts.extend(difference.known.iter().map(|known| match &known.issue {
        Some(issue) => fact(Label::Known, format!("{} ({issue})", known.note)),
        None => fact(Label::Known, &known.note),
    }));
    facts
}

/// All that was expected of a call and did not happen stands beside its outcome, which alone could look sound.
pub(crate) fn with_failed_checks(
    cell: &Cell,
    call: &Call,
    mut seen: String,
    quote: &dyn Fn(&Value) -> String,
) -> (String, String) {
    let mut expected = expectation(cell, call);
    let own = cell.differences.iter().filter(|difference| difference.call.as_ref() == Some(&call.id));
    let is_outcome_met = own.clone().all(|difference| difference.check != CheckName::Outcome);
    for (at, difference) in own.filter(|difference| difference.check != CheckName::Outcome).enumerate() {
        let wording = Wording::in_cell(cell, &difference.check).quoting(quote);
        let (wanted, said) = wording.contrast(&difference.expected, &difference.seen);
        expected += &format!(", and {wanted}");
        if difference.check != CheckName::Ran || !seen.contains(&format!("; {said}")) {
            seen += &format!(", {} {said}", if at == 0 && is_outcome_met { "but" } else { "and" });
        }
    }
    (expected, seen)
}

fn expectation(cell: &Cell, call: &Call) -> String {
    match (&call.expected, &cell.launch) {
        (None, _) => "nothing, as the agent should not start".to_owned(),
        (Some(Open::Known(Outcome::Asked)), Open::Known(Launch::Print)) => {
            "a person is asked (in print nobody can be, so the call is blocked)".to_owned()
        }
        (Some(outcome), _) => say_outcome(Tense::Expected, outcome),
    }
}

pub(crate) fn say_outcome(tense: Tense, outcome: &Open<Outcome>) -> String {
    match outcome {
        Open::Known(outcome) => sentence::outcome(tense, *outcome).to_owned(),
        Open::Other(word) => format!("the outcome {word}"),
    }
}

impl Cell {
    /// Whether the cell bears out a pinned expectation that is looser than that of another launch.
    pub(crate) fn pins_looser(&self) -> bool {
        !self.loose_pins.is_empty() && matches!(self.verdict, Verdict::Pass | Verdict::Fixed)
    }
}

/// A call as a person would recognise it, such as `1: Bash(ssh nas true)`.
pub fn summarise_call(id: &str, subagent: Option<&str>, tool: &str, input: &Value) -> String {
    let input = match input.get("command").and_then(Value::as_str) {
        Some(command) if !command.is_empty() && input.as_object().is_some_and(|input| input.len() == 1) => {
            command.to_owned()
        }
        _ => input.to_string(),
    };
    let caller = subagent.map_or(String::new(), |name| format!(" by subagent {name}"));
    format!("{id}{caller}: {tool}({input})")
}

impl Call {
    pub(crate) fn summary(&self) -> String {
        summarise_call(&self.id, self.subagent.as_deref(), &self.tool, &self.input)
    }

    /// Its cause, where that says more than who decided.
    fn cause_fact(&self) -> Option<Fact> {
        let adds = |cause: &&Cause| {
            cause.text.is_some() || self.prompt != Prompt::None.into() || self.decided_by.is_none()
        };
        self.cause.as_deref().filter(adds).map(|cause| fact(Label::Cause, cause.describe()))
    }

    /// What happened to it.
    pub(crate) fn describe(&self) -> String {
        let outcome = self.outcome.as_ref().map(|outcome| say_outcome(Tense::Seen, outcome));
        let mut parts = vec![outcome.unwrap_or(NO_OUTCOME.to_owned())];
        parts.extend(match (&self.prompt, &self.answer) {
            (Open::Known(Prompt::None), _) => None,
            (Open::Known(Prompt::Answered), Some(answer)) => Some(format!("the answer was {answer}")),
            (Open::Known(Prompt::Expired), _) => Some("the prompt expired".to_owned()),
            (Open::Known(Prompt::Pending), _) => Some("the prompt was still open at the end".to_owned()),
            (prompt, _) => Some(format!("the prompt was {prompt}")),
        });
        if !matches!(
            (&self.outcome, self.ran),
            (Some(Open::Known(Outcome::Ran)), true) | (Some(Open::Known(Outcome::Blocked)) | None, false)
        ) {
            parts.push(if self.ran { "the call ran" } else { "the call did not run" }.to_owned());
        }
        parts.extend(self.decided_by.iter().map(|decider| format!("decided by {decider}")));
        parts.join("; ")
    }
}

/// The state of each hook and check.
pub(crate) fn probe_facts(hooks: &[Hook], checks: &[Check]) -> Vec<Fact> {
    let checks = checks.iter().map(|check| fact(Label::Check, check.describe()));
    hooks.iter().map(hook_fact).chain(checks).collect()
}

fn hook_fact(hook: &Hook) -> Fact {
    let mut text = format!("{} ({}) ", hook.id, hook.event);
    text += &match (hook.fired, hook.exit) {
        (false, _) => "did not fire".to_owned(),
        (true, None) => "fired".to_owned(),
        (true, Some(exit)) => format!("fired, exit {exit}"),
    };
    let streams = hook
        .output
        .iter()
        .flat_map(|output| [("output", &output.stdout), ("standard error", &output.stderr)]);
    for (name, printed) in streams.filter(|(_, printed)| !printed.trim().is_empty()) {
        text += &format!(", {name}: {}", printed.trim());
    }
    fact(Label::Hook, text)
}
