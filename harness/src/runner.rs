//! What every command that runs cells does first: choose the isolation, claim a folder and get the agent.

use std::{collections::HashMap, path::Path, sync::Arc};

use anyhow::Context;
use permatrix_claude::{
    Claude,
    agent::{Choice, obtain},
    cache::Cache,
};
use permatrix_engine::{
    Engine, EngineOptions, agent::Agent, cell::layout::shell_line, machine::Machine, out::Out, plan::Plan,
    run::not_begun, slots::Slots, store::Store,
};
use permatrix_history as history;
use permatrix_reports::{
    record::{self, FORMAT, Results},
    words::Isolation,
};
use permatrix_scenario::format::known::{self, Entry};

use crate::{options::Running, signals::Signals};

pub struct Runner {
    pub machine: Machine,
    running: Running,
    slots: Arc<Slots>,
    user_known: Vec<Entry>,
    /// Without it, every difference is a failure.
    pub expects_known: bool,
    pub prove: bool,
    pub keep_transcripts: bool,
    pub resume: bool,
}

impl Runner {
    /// `trusted` says that nothing but built-in scenarios will run.
    pub async fn new(running: &Running, trusted: bool, signals: &Signals) -> anyhow::Result<Self> {
        let user_known = known::read(&running.known)?;
        let machine = Machine::choose(&Claude, running.cells.isolation, trusted, signals.defer()).await?;
        // Cells spend about half their time waiting for a dialog or a file.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Ok(Self {
            machine,
            slots: Arc::new(Slots::new(running.cells.jobs.map_or(cores * 2, usize::from))),
            expects_known: true,
            running: running.clone(),
            user_known,
            prove: false,
            keep_transcripts: false,
            resume: false,
        })
    }

    pub async fn engine(&self, choice: &Choice, out: Option<Out>) -> anyhow::Result<Arc<Engine>> {
        let agent = self
            .machine
            .stop
            .run_until_cancelled(obtain(choice, &self.machine))
            .await
            .context("interrupted")??;
        let options = EngineOptions {
            slots: self.slots.clone(),
            timeout: self.running.cells.timeout,
            prove: self.prove,
            keep_transcripts: self.keep_transcripts,
            known: if self.expects_known { self.user_known.clone() } else { Vec::new() },
            // The history is about the real agent.
            built_in_known: if self.expects_known && !agent.record.fake {
                history::known::on_release
            } else {
                |_, _| Vec::new()
            },
        };
        let open = |out| {
            let build =
                Cache::open()?.digest(&self.machine.binary).context("cannot read permatrix itself")?;
            Store::open(out, &build, &self.machine, &agent, self.keep_transcripts, self.resume)
        };
        let store = out.map(open).transpose()?;
        Ok(Engine::new(self.machine.clone(), agent, options, store))
    }

    /// Takes the folder for a run of this plan, and marks it as incomplete.
    pub async fn claim(&self, folder: &Path, plan: &Plan) -> anyhow::Result<Out> {
        let out = Out::claim(folder, &self.machine.stop).await?;
        out.begin(&Results { format: FORMAT, runs: vec![not_begun(plan, &self.machine)] })?;
        Ok(out)
    }

    /// The run as results, with the command that runs each cell again.
    pub fn results(&self, mut run: record::Run, agent: &Agent, plan: &Plan) -> Results {
        let targets: HashMap<_, _> =
            plan.cells.iter().map(|cell| (&cell.scenario.name, &cell.scenario)).collect();
        let options = self.rerun_options();
        for cell in &mut run.cells {
            let (mode, launch) = (cell.mode.to_string(), cell.launch.to_string());
            let selector = targets[&cell.scenario].selector();
            let words = [
                "permatrix",
                "run",
                &selector,
                "--agent",
                &agent.argument,
                "--mode",
                &mode,
                "--launch",
                &launch,
            ];
            cell.rerun = Some(shell_line(words.into_iter().chain(options.iter().map(String::as_str))));
        }
        Results { format: FORMAT, runs: vec![run] }
    }

    /// The options without which a cell could end differently.
    fn rerun_options(&self) -> Vec<String> {
        let mut words = Vec::new();
        if self.machine.isolation != Isolation::Namespaces {
            words.extend(["--isolation".into(), self.machine.isolation.to_string()]);
        }
        for file in &self.running.known {
            let start = if file.to_string_lossy().starts_with('-') { "./" } else { "" };
            words.extend(["--known".into(), format!("{start}{}", file.display())]);
        }
        words.extend(self.prove.then(|| "--prove".into()));
        words
    }
}
