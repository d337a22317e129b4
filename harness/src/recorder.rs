//! Runs a plan with one agent, behind a progress bar, and keeps the results in that agent's folder.

use std::{sync::Arc, time::Duration};

use indicatif::{ProgressBar, ProgressStyle};
use permatrix_claude::agent::Choice;
use permatrix_engine::{Engine, agent::Agent, out::Out, plan::Plan, run::RunProgress};
use permatrix_reports::{record::Results, words::Verdict};
use permatrix_scenario::{format::claims::Claims, notice::notice};

use crate::runner::Runner;

pub struct Recorder<'a> {
    runner: &'a Runner,
    engine: Arc<Engine>,
    out: Out,
}

impl<'a> Recorder<'a> {
    /// Gets the agent, by a download if need be.
    pub async fn new(runner: &'a Runner, agent: &Choice, out: Out) -> anyhow::Result<Self> {
        Ok(Self { runner, engine: runner.engine(agent, Some(out.clone())).await?, out })
    }

    pub fn agent(&self) -> &Agent {
        &self.engine.agent
    }

    pub async fn run(&self, plan: &Plan, claims: &Claims) -> anyhow::Result<Results> {
        let results = self.perform(plan, claims).await;
        self.save(&results).map(|()| results)
    }

    /// Runs the cells. Until `save` is called, the folder holds an incomplete run.
    pub async fn perform(&self, plan: &Plan, claims: &Claims) -> Results {
        let agent = &self.engine.agent;
        let style = ProgressStyle::with_template("{prefix} {wide_bar} {pos}/{len} cells, {elapsed} {msg}");
        let bar = ProgressBar::new(plan.cells.len() as u64).with_prefix(agent.record.version.clone());
        bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        bar.enable_steady_tick(Duration::from_millis(500));
        let (mut failed, mut reused) = (0, 0);
        let progress = |progress: RunProgress| match progress {
            RunProgress::Cell { record, is_reused } => {
                bar.inc(1);
                reused += usize::from(is_reused);
                if record.verdict == Verdict::Fail {
                    failed += 1;
                    bar.set_message(format!("({failed} failed)"));
                }
            }
            // If this fails, the last checkpoint stays, and `save` reports what is still wrong at the end.
            RunProgress::Checkpoint(run) => {
                drop(self.out.write_results(&self.runner.results(*run, agent, plan)))
            }
        };
        let run = self.engine.run(plan, claims, progress).await;
        bar.finish_and_clear();
        if self.runner.resume {
            notice(&format!(
                "Resumed {}: {reused} of {} cells came from the earlier run.",
                agent.record.version,
                plan.cells.len()
            ));
        }
        self.runner.results(run, agent, plan)
    }

    /// Also fails where some evidence could not be written.
    pub fn save(&self, results: &Results) -> anyhow::Result<()> {
        self.out.write_results(results)?;
        self.engine.take_write_error().map_or(Ok(()), Err)
    }
}
