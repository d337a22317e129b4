//! The process that is one cell. It reads an order on its input and writes messages on its output.
//!
//! Its input stays open as a lifeline: when the engine closes it, or dies, the cell ends.

use std::{
    io::{self, Write},
    path::PathBuf,
    time::Duration,
};

use anyhow::Context;
use permatrix_reports::words::Isolation;
use serde::{Deserialize, Serialize};

use super::{driver, files, layout::Layout, stage::Stage};
use crate::{
    claude,
    evidence::{Evidence, clip},
    experiment::Experiment,
    isolation::{self, Walls},
    transport::Program,
};

/// The hidden subcommand.
pub const ROLE: &str = "__cell";

/// A worker that is still there this long after its lifeline was cut is blocked, and is ended by force.
const STUCK: Duration = Duration::from_secs(15);

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub walls: Walls,
    /// permatrix itself, for probes and stand-ins.
    pub binary: PathBuf,
    pub timeout: Duration,
    pub task: Task,
    pub keep_transcripts: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Task {
    /// Only set up the isolation, to learn whether this machine allows it.
    Trial,
    /// Run a program, and give what it prints as the output `stdout`.
    Print(Program),
    Run(Program, Box<Experiment>),
}

#[derive(Serialize, Deserialize)]
pub enum Message {
    /// The cell pauses, and needs no processor for this long.
    Waiting(Duration),
    Done(Box<Evidence>),
}

impl Message {
    pub fn send(&self) {
        // With the engine gone there is nobody to tell, and the lifeline ends the cell.
        if let Ok(line) = serde_json::to_string(self) {
            let _ = writeln!(io::stdout(), "{line}");
        }
    }
}

pub fn main() {
    let evidence = work().unwrap_or_else(|error| Evidence::broken(format!("{error:#}")));
    Message::Done(Box::new(evidence)).send();
}

fn work() -> anyhow::Result<Evidence> {
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let order: Order = serde_json::from_str(&line)?;
    let enclosure = isolation::enter(&order.walls).context("cannot isolate the cell")?;
    let managed = (order.walls.isolation == Isolation::Namespaces).then_some(order.walls.private.as_path());
    let layout = Layout::create(enclosure.root(), managed)?;
    let daemon_folder = claude::platform::daemon_folder(&layout);

    let (cut, lifeline) = tokio::sync::oneshot::channel();
    let root = enclosure.root().to_owned();
    std::thread::spawn(move || {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        let _ = cut.send(());
        std::thread::sleep(STUCK);
        isolation::sweep();
        let _ = std::fs::remove_dir_all(root);
        std::process::exit(1)
    });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let evidence = runtime.block_on(async {
        tokio::select! {
            evidence = perform(order, layout) => evidence,
            _ = lifeline => Ok(Evidence::broken("interrupted")),
        }
    });
    runtime.shutdown_background();
    drop(enclosure);
    if let Some(folder) = daemon_folder {
        // Most cells start no daemon.
        let _ = std::fs::remove_dir_all(folder);
    }
    evidence
}

async fn perform(order: Order, layout: Layout) -> anyhow::Result<Evidence> {
    match order.task {
        Task::Trial => Ok(Evidence::default()),
        Task::Print(program) => {
            let invocation = claude::invocation::bare(&program, &layout);
            let output = tokio::time::timeout(order.timeout, invocation.output()).await??;
            let output = [("stdout".into(), output.stdout), ("stderr".into(), output.stderr)].into();
            Ok(Evidence { output, ..Evidence::default() })
        }
        Task::Run(agent, experiment) => {
            let stage = Stage::build(&experiment, layout, agent, &order.binary, order.timeout).await?;
            let outcome = driver::drive(&stage).await;
            // Nothing may run after the last look at the witnesses.
            isolation::sweep();
            let mut script = stage.journal.script();
            script.sample_all();
            claude::transcript::consult(&stage.layout, &mut script);
            script.evidence.files = stage.setup().read_after.iter().map(files::search).collect();
            if order.keep_transcripts {
                script.evidence.kept = claude::kept::collect(&stage.layout);
            }
            if let Err(error) = outcome {
                script.evidence.fault = Some(clip(&format!("{error:#}"), 1000));
            }
            [script.evidence.cost.worker, script.evidence.cost.agent] = isolation::processor_time();
            Ok(script.finish())
        }
    }
}
