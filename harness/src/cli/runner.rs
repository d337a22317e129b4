//! What every command that runs cells does: choose the isolation, get the agent, run with a progress bar.

use std::sync::Arc;

use anyhow::Context;
use indicatif::{ProgressBar, ProgressStyle};
use permatrix_reports::{
    record::{FORMAT, Results},
    words::{Isolation, Verdict},
};

use super::{options::Running, signals::Signals};
use crate::{
    cell::layout::shell_line,
    claude::{
        Claude,
        agent::{self, Choice},
    },
    engine::{Engine, Options, machine::Machine, out::Out, plan::Plan},
    scenario::{
        claims::Claims,
        known::{self, Entry},
    },
};

pub struct Runner {
    pub machine: Machine,
    running: Running,
    own_known: Vec<Entry>,
    pub prove: bool,
    pub keep_transcripts: bool,
}

impl Runner {
    /// `trusted` says that nothing but built-in scenarios will run.
    pub async fn new(running: &Running, trusted: bool, signals: &Signals) -> anyhow::Result<Self> {
        let own_known = known::read(&running.known)?;
        let machine = Machine::choose(&Claude, running.isolation, trusted, signals.defer()).await?;
        Ok(Self { machine, running: running.clone(), own_known, prove: false, keep_transcripts: false })
    }

    pub async fn engine(&self, choice: &Choice, out: Option<Out>) -> anyhow::Result<Arc<Engine>> {
        let agent = self
            .machine
            .stop
            .run_until_cancelled(agent::obtain(choice, &self.machine))
            .await
            .context("interrupted")??;
        // The built-in list is about the real agent.
        let mut known = if agent.record.fake { Vec::new() } else { known::built_in()? };
        known.extend(self.own_known.iter().cloned());
        // Cells spend about half their time waiting for a dialog or a file.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let jobs = self.running.jobs.map_or(cores * 2, usize::from);
        let options = Options {
            jobs,
            timeout: self.running.timeout,
            prove: self.prove,
            keep_transcripts: self.keep_transcripts,
            known,
            out,
        };
        Ok(Engine::new(self.machine.clone(), agent, options))
    }

    pub async fn run(&self, engine: &Arc<Engine>, plan: &Plan, claims: &Claims) -> Results {
        let style = ProgressStyle::with_template("{prefix} {wide_bar} {pos}/{len} cells, {elapsed} {msg}");
        let bar = ProgressBar::new(plan.cells.len() as u64).with_prefix(engine.agent.record.version.clone());
        bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        bar.enable_steady_tick(std::time::Duration::from_millis(500));
        let mut failed = 0;
        let progress = |cell: &permatrix_reports::record::Cell| {
            bar.inc(1);
            if cell.verdict == Verdict::Fail {
                failed += 1;
                bar.set_message(format!("({failed} failed)"));
            }
        };
        let mut run = engine.run(plan, claims, progress).await;
        bar.finish_and_clear();
        let targets: std::collections::HashMap<_, _> =
            plan.cells.iter().map(|cell| (&cell.scenario.name, cell.scenario.selector())).collect();
        for cell in &mut run.cells {
            let (mode, launch) = (cell.mode.to_string(), cell.launch.to_string());
            let words = ["permatrix", "run", &targets[&cell.scenario], "--agent", &engine.agent.argument];
            let words = words.into_iter().chain(["--mode", &mode, "--launch", &launch]);
            cell.rerun = Some(shell_line(words.chain(self.rerun_options().iter().map(String::as_str))));
        }
        Results { format: FORMAT, runs: vec![run] }
    }

    /// The options without which a cell could end differently.
    fn rerun_options(&self) -> Vec<String> {
        let mut words = Vec::new();
        if self.machine.isolation == Isolation::Process {
            words.extend(["--isolation".into(), "process".into()]);
        }
        words.extend(
            self.running.known.iter().flat_map(|file| ["--known".into(), file.display().to_string()]),
        );
        words.extend(self.prove.then(|| "--prove".into()));
        words
    }
}
