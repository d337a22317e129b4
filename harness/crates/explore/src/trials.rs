//! Runs cases, many to a session, and compares each outcome with what the case expects.

use std::{
    cell::{Cell, RefCell},
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use futures::future::join_all;
use permatrix_engine::{
    Engine, Interrupted,
    batch::{Batch, NoBatch},
    plan::{Selection, plan},
};
use permatrix_reports::{
    change::Change,
    words::{Direction, Launch, Outcome},
};
use permatrix_scenario::{
    experiment::Job,
    format::{Scenario, claims::Claims, suite, writing::scenario_text},
    input::{BadInput, Source},
};
use serde::Serialize;
use serde_json::json;

use crate::{
    case::Case,
    draft::{Draft, Property, merge},
};

/// What each call adds to the time limit of its session. It is many times what a call takes.
const TIME_PER_CALL: Duration = Duration::from_secs(1);

#[derive(Clone, PartialEq)]
pub enum CaseResult {
    Holds(Outcome),
    Differs(Symptom),
    Inconclusive(String),
}

/// How a case breaks a relation: the outcome that the relation expects is `before`, and the one seen is `after`.
pub type Symptom = Change<Relation, Outcome>;

/// Where an expectation comes from.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Relation {
    /// The claims of the case's parts.
    Claims,
    /// The same case in another launch.
    Launches,
    /// The same case with the other agent.
    Versions,
}

/// Whether one cause could account for both: a deny rule and an ask rule can miss a call in the same way.
pub fn are_alike(a: Symptom, b: Symptom) -> bool {
    let looser_side =
        |one: Symptom| if one.direction == Some(Direction::Looser) { one.after } else { one.before };
    (a.subject, looser_side(a), a.direction) == (b.subject, looser_side(b), b.direction)
}

/// How much must be shown of each case.
#[derive(Clone, Copy, PartialEq)]
pub enum Rigor {
    Full,
    /// Only whether it differs. One that does not may come out as inconclusive, which saves the control.
    OfDifferences,
}

pub struct Trials<'a> {
    pub engine: &'a Engine,
    pub against: Option<&'a Engine>,
    claims: &'a Claims,
    /// The built-in scenarios that hold earlier findings.
    pub explored: Vec<Arc<Scenario>>,
    /// The most cases in a session, where the user has set that.
    batch: Option<usize>,
    answers: RefCell<HashMap<Case, CaseResult>>,
    /// The addresses of the evidence whose cost has been counted, since sessions share controls.
    counted: RefCell<HashSet<usize>>,
    processor_seconds: Cell<f64>,
}

impl<'a> Trials<'a> {
    pub fn new(
        engine: &'a Engine,
        against: Option<&'a Engine>,
        claims: &'a Claims,
        batch: Option<usize>,
    ) -> Result<Self, BadInput> {
        let explored = suite::load(&["explored".into()], claims, engine.machine.profile)?;
        let (answers, counted, processor_seconds) = Default::default();
        Ok(Self { engine, against, claims, explored, batch, answers, counted, processor_seconds })
    }

    /// Runs cases that share their settings.
    pub async fn session(&self, cases: &[Case], rigor: Rigor) -> Result<Vec<CaseResult>, Interrupted> {
        let Some(first) = cases.first() else { return Ok(Vec::new()) };
        let size = self.batch.unwrap_or(usize::MAX).min(first.family.batch);
        let batches = join_all(cases.chunks(size).map(|cases| self.answer(cases, rigor))).await;
        let answers = batches.into_iter().collect::<Result<Vec<_>, _>>()?.concat();
        self.answers.borrow_mut().extend(cases.iter().cloned().zip(answers.iter().cloned()));
        Ok(answers)
    }

    /// Runs those of the cases that are valid and have no answer yet, in as few sessions as their settings allow.
    pub async fn ensure(&self, cases: impl IntoIterator<Item = Case>) -> Result<(), Interrupted> {
        let (mut sessions, mut keys, mut taken) = (Vec::<Vec<Case>>::new(), HashMap::new(), HashSet::new());
        for case in cases {
            if !self.answers.borrow().contains_key(&case) && case.is_valid() && taken.insert(case.clone()) {
                let at = *keys.entry(case.session_key()).or_insert(sessions.len());
                sessions.resize_with(sessions.len().max(at + 1), Vec::new);
                sessions[at].push(case);
            }
        }
        join_all(sessions.iter().map(|cases| self.session(cases, Rigor::OfDifferences)))
            .await
            .into_iter()
            .try_for_each(|answers| answers.map(drop))
    }

    /// Runs a case in a session of its own.
    pub async fn alone(&self, case: &Case) -> Result<CaseResult, Interrupted> {
        Ok(self.answer(std::slice::from_ref(case), Rigor::Full).await?.remove(0))
    }

    /// The symptom of a case that has been run and differs.
    pub fn symptom(&self, case: &Case) -> Option<Symptom> {
        match self.answers.borrow().get(case) {
            Some(&CaseResult::Differs(symptom)) => Some(symptom),
            _ => None,
        }
    }

    /// Whether the case has been run, and differs in this way.
    pub fn shows(&self, case: &Case, symptom: Symptom) -> bool {
        self.symptom(case).is_some_and(|own| are_alike(own, symptom))
    }

    /// Why the case cannot run with these agents on this machine, if it cannot.
    pub fn unmet_need(&self, case: &Case) -> Option<String> {
        let launches = match case.draft(1)?.property {
            Property::AgreesIn(other) => vec![Launch::Host, other],
            Property::Outcome(_) => vec![case.launch],
        };
        launches.into_iter().find_map(|launch| {
            let experiment = self.job(std::slice::from_ref(case), launch, Rigor::Full).ok()?.experiment();
            self.engines().find_map(|engine| engine.unmet_need(&experiment))
        })
    }

    /// The processor time of all sessions so far, in agents and workers.
    pub fn processor_seconds(&self) -> f64 {
        self.processor_seconds.get()
    }

    /// Lets go of the evidence of all sessions so far. The answers stay.
    pub fn forget_evidence(&self) {
        self.engines().for_each(Engine::forget_shared);
        self.counted.borrow_mut().clear();
    }

    fn engines(&self) -> impl Iterator<Item = &'a Engine> {
        [self.engine].into_iter().chain(self.against)
    }

    async fn answer(&self, cases: &[Case], rigor: Rigor) -> Result<Vec<CaseResult>, Interrupted> {
        let properties: Vec<_> = drafts(cases).map(|draft| draft.property).collect();
        let compared = properties[0].compared_launch();
        let launch = compared.unwrap_or(cases[0].launch);
        // A call that does not run is a difference where it was to run, or where it is held against another.
        let is_about_guard =
            |property: &Property| matches!(property, Property::Outcome(Outcome::Asked | Outcome::Blocked));
        let rigor =
            if self.against.is_none() && properties.iter().all(is_about_guard) { rigor } else { Rigor::Full };
        let also = async |engine: Option<&Engine>, launch| match engine {
            Some(engine) => self.outcomes(engine, cases, launch, rigor).await.map(Some),
            None => Ok(None),
        };
        let (seen, in_host, with_other_agent) = futures::join!(
            self.outcomes(self.engine, cases, launch, rigor),
            also(compared.map(|_| self.engine), Launch::Host),
            also(self.against, launch)
        );
        let (seen, in_host, with_other_agent) = (seen?, in_host?, with_other_agent?);
        let answer = |at: usize| -> Result<CaseResult, String> {
            let of = |outcomes: &Option<Vec<Result<Outcome, String>>>| {
                outcomes.as_ref().map(|all| all[at].clone())
            };
            let seen = seen[at].clone()?;
            let (relation, expected) = match (of(&with_other_agent), properties[at]) {
                (Some(Ok(other)), _) if other != seen => (Relation::Versions, other),
                (_, Property::Outcome(expected)) => (Relation::Claims, expected),
                (_, Property::AgreesIn(_)) => (Relation::Launches, of(&in_host).unwrap_or(Ok(seen))?),
            };
            let is_excused = match relation {
                Relation::Claims => {
                    seen == expected || (expected, seen) == (Outcome::Asked, Outcome::Blocked)
                }
                Relation::Launches => seen.satisfies(expected, launch.can_ask()),
                Relation::Versions => false,
            };
            if is_excused {
                // Nothing holds unless the other agent has answered too.
                return of(&with_other_agent).transpose().map(|_| CaseResult::Holds(seen));
            }
            Ok(CaseResult::Differs(Symptom::of_outcome(relation, expected, seen)))
        };
        Ok((0..cases.len()).map(|at| answer(at).unwrap_or_else(CaseResult::Inconclusive)).collect())
    }

    /// The outcome of each case's own call, or why it has none.
    async fn outcomes(
        &self,
        engine: &Engine,
        cases: &[Case],
        launch: Launch,
        rigor: Rigor,
    ) -> Result<Vec<Result<Outcome, String>>, Interrupted> {
        let batch = match self.job(cases, launch, rigor) {
            Ok(job) if rigor == Rigor::OfDifferences => engine.batch_without_control(&job).await,
            Ok(job) => engine.batch(|| job).await,
            Err(error) => Err(NoBatch::CannotRun(error.to_string())),
        };
        let batch = match batch {
            Ok(batch) => batch,
            Err(NoBatch::CannotRun(reason)) => return Ok(vec![Err(reason); cases.len()]),
            Err(NoBatch::Interrupted(interrupted)) => return Err(interrupted),
        };
        self.count_cost(&batch);
        let mut end = 0;
        let outcome = |draft: Draft| {
            end += draft.calls().len();
            batch.answers[end - 1].outcome.clone().map_err(|doubt| doubt.text)
        };
        Ok(drafts(cases).map(outcome).collect())
    }

    fn count_cost(&self, batch: &Batch) {
        for start in &batch.starts {
            if self.counted.borrow_mut().insert(Arc::as_ptr(&start.evidence).addr()) {
                let cost = &start.evidence.cost;
                self.processor_seconds.set(self.processor_seconds.get() + cost.agent + cost.worker);
            }
        }
    }

    /// The cases go through the scenario format, so that a finding's file holds what was run.
    fn job(&self, cases: &[Case], launch: Launch, rigor: Rigor) -> Result<Job, BadInput> {
        let mut keys = json!({"title": "Generated cases", "launch": launch});
        // A terminal shows the prompts of one turn in an order of its own.
        let is_one_turn = cases.len() > 1 && !launch.has_terminal();
        // A refused prompt costs a fraction of a command, and its control is needed anyway.
        let answer = if is_one_turn && rigor == Rigor::Full { "deny" } else { "allow" };
        let mut calls = Vec::new();
        for draft in drafts(cases) {
            let expected =
                if let Property::Outcome(outcome) = draft.property { outcome } else { Outcome::Asked };
            let mut piece = draft.with_call_keys(json!({"expect": expected, "answer": answer}));
            calls.extend(piece["calls"].take().as_array().into_iter().flatten().cloned());
            merge(&mut keys, piece);
        }
        if is_one_turn {
            calls.iter_mut().rev().skip(1).for_each(|call| call["with_next"] = true.into());
            let allowed = ["Bash", "Read", "Edit", "WebFetch"];
            merge(&mut keys, json!({"control": {"settings": {"user": {"permissions": {"allow": allowed}}}}}));
        }
        let timeout = self.engine.options.timeout + TIME_PER_CALL * calls.len() as u32;
        keys["calls"] = calls.into();
        let source = Source::new("generated cases", &scenario_text(&keys));
        let scenario = Scenario::parse("explore", source, self.claims, self.engine.machine.profile)?;
        let cell = plan(&[Arc::new(scenario)], &Selection::default()).cells.remove(0);
        let mut job = Job { timeout: Some(timeout), ..cell.job(&[], None) };
        // Without its silenced hooks the control is quicker, and sessions that differ only in hooks share it.
        job.control.setup.probes.clear();
        Ok(job)
    }
}

fn drafts(cases: &[Case]) -> impl Iterator<Item = Draft> {
    cases.iter().zip(1..).filter_map(|(case, number)| case.draft(number))
}
