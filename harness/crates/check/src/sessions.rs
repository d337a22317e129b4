//! Lists each start of the agent for the report, and saves what explains it, without secrets.

use std::{
    cell::{OnceCell, RefCell},
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Weak},
};

use permatrix_engine::{
    batch::AgentStart,
    out::{EvidenceFile, Out},
};
use permatrix_reports::words::{Launch, Mode};
use permatrix_scenario::{
    experiment::{Call, evidence::Evidence, secrets::Secrets},
    judge::Need,
};
use serde_json::{Value, json};

use crate::{
    batches::Question,
    loaded::Loaded,
    report::{Purpose, Session},
    trial::SeenRun,
};

pub struct Sessions {
    pub secrets: Secrets,
    /// The launch in which every guard is tried.
    pub host: Launch,
    /// A harmless command that the configuration lets through to the recording shell.
    pub canary: OnceCell<Call>,
    /// With the folder in it for the evidence.
    out: Option<(Out, String)>,
    listed: RefCell<Vec<(Session, Weak<Evidence>)>>,
    /// Each call that was made under the whole set-up, by its mode and its key.
    made: RefCell<BTreeMap<(Mode, String), Question>>,
    /// What the agent warned of when it was started on the whole set-up, as the user starts it.
    pub warnings: RefCell<BTreeSet<String>>,
}

impl Sessions {
    pub fn new(secrets: Secrets, host: Launch, out: Option<(Out, String)>) -> Self {
        Self {
            secrets,
            host,
            canary: OnceCell::new(),
            out,
            listed: RefCell::default(),
            made: RefCell::default(),
            warnings: RefCell::default(),
        }
    }

    pub fn note_call(&self, mode: Mode, question: &Question) {
        let question = Question { expected: None, ..question.clone() };
        self.made.borrow_mut().insert((mode, question.key()), question);
    }

    /// The calls that were made under the whole set-up, each with its mode.
    pub fn calls(&self) -> Vec<(Mode, Question)> {
        self.made.borrow().iter().map(|((mode, _), question)| (*mode, question.clone())).collect()
    }

    /// A start that several batches share is listed once. No evidence is kept of a private one.
    pub fn add(&self, purpose: Purpose, start: &AgentStart, is_private: bool) -> anyhow::Result<()> {
        let (mut listed, evidence) = (self.listed.borrow_mut(), Arc::downgrade(&start.evidence));
        if listed.iter().any(|(_, earlier)| earlier.ptr_eq(&evidence)) {
            return Ok(());
        }
        let purpose = match start.need {
            Some(Need::Control | Need::SameState(_) | Need::Start | Need::Calibration(_)) => Purpose::Control,
            _ => purpose,
        };
        let (mode, launch) = (start.experiment.mode, start.experiment.launch);
        if (purpose, mode) == (Purpose::Merged, Mode::Unset) {
            self.warnings
                .borrow_mut()
                .extend(start.evidence.warnings().iter().map(|text| self.secrets.hide(text)));
        }
        if let Some((out, folder)) = self.out.as_ref().filter(|_| !is_private) {
            let label =
                format!("{:02}-{}-{mode}-{launch}", listed.len() + 1, purpose.to_string().replace(' ', "-"));
            let file = EvidenceFile {
                permatrix_evidence: &excerpt(&start.evidence, &self.secrets),
                key: None,
                seconds: None,
            };
            out.write_evidence(folder, &label, &file)?;
        }
        let calls = start.evidence.calls.iter().filter(|seen| seen.issued).count();
        listed.push((Session { purpose, launch, mode, calls }, evidence));
        Ok(())
    }

    pub fn sorted(&self) -> Vec<Session> {
        let mut sessions: Vec<_> = self.listed.borrow().iter().map(|(session, _)| session.clone()).collect();
        sessions.sort();
        sessions
    }
}

/// What happened in a session. The settings that the agent loaded are left out, since only the user needs those.
fn excerpt(evidence: &Evidence, secrets: &Secrets) -> Value {
    let hide = |text: &String| secrets.hide(text);
    let timeline = evidence.timeline.iter().map(|moment| {
        json!({"at": moment.at, "call": moment.call.as_deref().map(|id| secrets.quote(id)), "text": hide(&moment.text)})
    });
    let calls = evidence.calls.iter().map(|seen| {
        json!({
            "witness": seen.witness,
            "not_witness": seen.not_witness,
            "prompt": seen.prompt,
            "screen": seen.screen.as_ref().map(hide),
            "result": seen.result.as_ref().map(|result| json!({"ending": result.ending, "text": hide(&result.text)})),
            "decided_by": seen.decided_by,
            "refusal": seen.refusal,
        })
    });
    json!({
        "start": evidence.start,
        "start_text": hide(&evidence.start_text),
        "mode": evidence.mode,
        "fault": evidence.fault.as_ref().map(hide),
        "errors": Vec::from_iter(Loaded::of(evidence).iter().flat_map(Loaded::all_errors).map(|error| hide(&error))),
        "calls": Vec::from_iter(calls),
        "hook_runs": Vec::from_iter(evidence.hook_runs.iter().map(|run| SeenRun::new(run, secrets))),
        "timeline": Vec::from_iter(timeline),
        "cost": evidence.cost,
        "output": Value::from_iter(evidence.output.iter().map(|(source, text)| (source.clone(), hide(text)))),
    })
}
