//! Lists each start of the agent for the report, and saves its evidence without the values of variables.

use std::{cell::RefCell, sync::Arc};

use super::report::{Purpose, Session};
use crate::experiment::secrets::Secrets;
use crate::{
    engine::{
        batch::AgentStart,
        out::{EvidenceFile, Out},
    },
    experiment::evidence::Evidence,
    judge::Need,
};

pub struct Sessions<'a> {
    secrets: &'a Secrets,
    /// With the folder in it for the evidence.
    out: Option<(&'a Out, String)>,
    listed: RefCell<Vec<(Session, Arc<Evidence>)>>,
}

impl<'a> Sessions<'a> {
    pub fn new(secrets: &'a Secrets, out: Option<(&'a Out, String)>) -> Self {
        Self { secrets, out, listed: RefCell::default() }
    }

    /// A start that several batches share is listed once.
    pub fn add(&self, purpose: Purpose, start: &AgentStart) -> anyhow::Result<()> {
        let mut listed = self.listed.borrow_mut();
        if listed.iter().any(|(_, evidence)| Arc::ptr_eq(evidence, &start.evidence)) {
            return Ok(());
        }
        let purpose = match start.need {
            Some(Need::Control | Need::SameState(_) | Need::Start | Need::Calibration(_)) => Purpose::Control,
            _ => purpose,
        };
        let (mode, launch) = (start.experiment.mode, start.experiment.launch);
        if let Some((out, folder)) = &self.out {
            let label =
                format!("{:02}-{}-{mode}-{launch}", listed.len() + 1, purpose.to_string().replace(' ', "-"));
            let file = EvidenceFile {
                permatrix_evidence: &self.secrets.scrub(&*start.evidence)?,
                key: None,
                seconds: None,
            };
            out.write_evidence(folder, &label, &file)?;
        }
        let calls = start.evidence.calls.iter().filter(|seen| seen.issued).count();
        listed.push((Session { purpose, launch, mode, calls }, start.evidence.clone()));
        Ok(())
    }

    pub fn sorted(&self) -> Vec<Session> {
        let mut sessions: Vec<_> = self.listed.borrow().iter().map(|(session, _)| session.clone()).collect();
        sessions.sort();
        sessions
    }
}
