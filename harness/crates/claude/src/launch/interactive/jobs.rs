//! The ways into a background job: the flag, the agent view, and a move from a terminal.

use anyhow::Context;
use permatrix_reports::words::Mode;
use permatrix_scenario::experiment::{Restart, evidence::clip};

use super::Interactive;
use crate::{
    invocation,
    launch::{
        dialog,
        status::{Status, job_ids},
    },
};

impl Interactive<'_> {
    pub(super) async fn start_job(
        &mut self,
        text: &str,
        mode: Mode,
        restart: Option<Restart>,
    ) -> anyhow::Result<()> {
        let stage = self.stage;
        let invocation = invocation::session(stage, &["--bg", text], mode, restart);
        let output = stage.shared.in_time(invocation.output()).await?.context("cannot start the agent")?;
        let said = output.stdout + &output.stderr;
        stage.shared.lock().log.keep_output("launcher", &said);
        self.job = job_id(&said).filter(|_| output.status.success());
        self.jobs_seen = job_ids(&stage.layout);
        self.jobs_seen.extend(self.job.clone());
        if self.job.is_none() {
            self.crashed = output.status.code().is_none();
            self.exit = Some(format!("started no background session: {}", clip(said.trim(), 1000)));
        }
        Ok(())
    }

    /// Types the message into the agent view. A dialog or an exit that comes first is left for `obstacle`.
    pub(super) async fn dispatch(&mut self, text: &str, mode: Mode) -> anyhow::Result<()> {
        // The view passes its flags on to the sessions that it starts.
        self.open_terminal(&invocation::session(self.stage, &["agents"], mode, None))?;
        let is_stopped = |session: &Self| session.dialog.is_some() || session.exit.is_some();
        self.until(|session| is_stopped(session) || dialog::typed(&session.rows).is_some()).await?;
        if !is_stopped(self) {
            self.is_typing = true;
            self.enter(text).await?;
            // The view makes the job's folder before it hands the job over, so it stays until the session runs.
            let is_running = |session: &Self| session.job.is_some() && !session.status.fields.is_null();
            self.until(|session| is_stopped(session) || is_running(session)).await?;
            self.is_typing = false;
            self.detach();
        }
        Ok(())
    }

    /// Takes a job that the user's input has started for the session from now on.
    pub(super) fn follow_new_job(&mut self) {
        let Some(id) = job_ids(&self.stage.layout).into_iter().find(|id| !self.jobs_seen.contains(id)) else {
            return;
        };
        self.jobs_seen.insert(id.clone());
        // A job that a call or a hook starts is another session.
        if !self.is_typing {
            return;
        }
        self.stage.shared.lock().note(None, format!("the session goes on in the background, as {id}"));
        (self.job, self.status) = (Some(id), Status::new());
        self.is_left_behind = self.terminal.is_some();
    }
}

/// The id in `backgrounded · ID`, which may be coloured.
fn job_id(output: &str) -> Option<String> {
    let plain = anstream::adapter::strip_str(output).to_string();
    Some(plain.split_once("backgrounded · ")?.1.split_whitespace().next()?.to_owned())
}
