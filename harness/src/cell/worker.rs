//! The process that is one cell. It reads an order on its input and writes messages on its output.
//!
//! Its input stays open as a lifeline: when the engine closes it, or dies, the cell ends.

use std::{io, time::Duration};

use anyhow::Context;
use permatrix_reports::words::Isolation;

use super::{
    driver, files,
    layout::Layout,
    message::{Message, Task, WorkerInput},
    stage::Stage,
};
use crate::{
    claude,
    experiment::evidence::{Evidence, clip},
    isolation,
};

/// The hidden subcommand.
pub const ROLE: &str = "__cell";

/// A worker that is still there this long after its lifeline was cut is blocked, and is ended by force.
const STUCK: Duration = Duration::from_secs(15);

pub fn main() {
    let evidence = work().unwrap_or_else(|error| Evidence::broken(format!("{error:#}")));
    Message::Done(Box::new(evidence)).send();
}

fn work() -> anyhow::Result<Evidence> {
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let order: WorkerInput = serde_json::from_str(&line)?;
    let enclosure = isolation::enter(&order.boundary).context("cannot isolate the cell")?;
    let managed =
        (order.boundary.isolation == Isolation::Namespaces).then_some(order.boundary.private.as_path());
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

async fn perform(order: WorkerInput, layout: Layout) -> anyhow::Result<Evidence> {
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
                script.evidence.kept = claude::saved_transcripts::collect(&stage.layout);
            }
            if let Err(error) = outcome {
                script.evidence.fault = Some(clip(&format!("{error:#}"), 1000));
            }
            [script.evidence.cost.worker, script.evidence.cost.agent] = isolation::processor_time();
            Ok(script.finish())
        }
    }
}
