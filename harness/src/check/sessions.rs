//! Lists each start of the agent for the report, and saves its evidence without the values of variables.

use std::{cell::RefCell, sync::Arc};

use super::{
    report::{Purpose, Session},
    secrets::Secrets,
};
use crate::{
    claude::user_config::cell::Variant,
    engine::{
        batch::AgentStart,
        out::{EvidenceFile, Out},
    },
    experiment::evidence::Evidence,
    judge::Need,
};

pub struct Sessions<'a> {
    secrets: &'a Secrets,
    out: Option<&'a Out>,
    /// Where the evidence goes, within that of the whole run.
    folder: String,
    listed: RefCell<Vec<(Session, Arc<Evidence>)>>,
}

impl<'a> Sessions<'a> {
    pub fn new(secrets: &'a Secrets, out: Option<&'a Out>, version: &str) -> Self {
        Self {
            secrets,
            out,
            folder: format!("check/{}", version.replace('.', "-")),
            listed: RefCell::default(),
        }
    }

    /// A start that several batches share is listed once.
    pub fn add(&self, variant: Variant, start: &AgentStart) -> anyhow::Result<()> {
        let mut listed = self.listed.borrow_mut();
        if listed.iter().any(|(_, evidence)| Arc::ptr_eq(evidence, &start.evidence)) {
            return Ok(());
        }
        let purpose = match (start.need, variant) {
            (Some(Need::Control | Need::SameState(_) | Need::Start | Need::Calibration(_)), _)
            | (_, Variant::Bare) => Purpose::Control,
            (_, Variant::Whole) => Purpose::Merged,
            (_, Variant::WithoutHooks) => Purpose::WithoutHooks,
            (_, Variant::OnlyHook(_)) => Purpose::OneHook,
        };
        let (mode, launch) = (start.experiment.mode, start.experiment.launch);
        if let Some(out) = self.out {
            let label =
                format!("{:02}-{}-{mode}-{launch}", listed.len() + 1, purpose.to_string().replace(' ', "-"));
            let file = EvidenceFile {
                permatrix_evidence: &self.secrets.scrub(&*start.evidence)?,
                key: None,
                seconds: None,
            };
            out.write_evidence(&self.folder, &label, &file)?;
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
