//! The process that is one cell. It reads its task on its input and writes messages on its output.
//!
//! Its input stays open as a lifeline: when the engine closes it, or dies, the cell ends.

use std::{io, path::Path, time::Duration};

use anyhow::Context;
use permatrix_isolation as isolation;
use permatrix_isolation::{Boundary, OwnFolders};
use permatrix_reports::words::Isolation;
use permatrix_scenario::experiment::{
    Entry,
    evidence::{Evidence, clip},
};

use super::{
    driver, files,
    launcher::Launcher,
    layout::Layout,
    message::{Task, WorkerInput, WorkerMessage},
    prepare,
    relocation::Relocation,
};

/// The hidden subcommand.
pub const ROLE: &str = "__cell";

/// A worker that is still there this long after its lifeline was cut is blocked, and is ended by force.
const STUCK: Duration = Duration::from_secs(15);

pub fn main(launcher: &'static dyn Launcher) {
    let evidence = work(launcher).unwrap_or_else(|error| Evidence::broken(format!("{error:#}")));
    WorkerMessage::Done(Box::new(evidence)).send();
}

fn work(launcher: &'static dyn Launcher) -> anyhow::Result<Evidence> {
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let mut input: WorkerInput = serde_json::from_str(&line)?;
    let enclosure = isolation::enter(&input.boundary).context("cannot isolate the cell")?;
    let relocation =
        relocate(launcher, &mut input, enclosure.root()).context("cannot copy the user's files")?;
    let layout = Layout::create(enclosure.root(), &input.boundary, relocation.as_ref())?;
    let folder_outside = launcher.folder_outside(&layout);
    let has_terminal =
        matches!(&input.task, Task::Run { experiment, .. } if experiment.launch.has_terminal());
    let own =
        OwnFolders { private: &layout.managed, outside: folder_outside.as_deref().filter(|_| has_terminal) };
    enclosure
        .confine(&input.boundary, &own, matches!(input.task, Task::Trial))
        .context("cannot confine the cell")?;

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
            evidence = perform(launcher, input, layout) => evidence,
            _ = lifeline => Ok(Evidence::broken("interrupted")),
        }
    });
    runtime.shutdown_background();
    drop(enclosure);
    if let Some(folder) = folder_outside {
        // Most cells leave none.
        let _ = std::fs::remove_dir_all(folder);
    }
    match relocation {
        Some(relocation) => relocation.undo(&evidence?),
        None => evidence,
    }
}

/// Where a confined cell is to have the user's files, puts them inside it and points the experiment at them.
fn relocate(
    launcher: &dyn Launcher,
    input: &mut WorkerInput,
    cell: &Path,
) -> anyhow::Result<Option<Relocation>> {
    let Boundary { isolation: Isolation::Confined, mirror: Some(mirror), private, .. } = &input.boundary
    else {
        return Ok(None);
    };
    let Task::Run { experiment, .. } = &mut input.task else { return Ok(None) };
    let written = experiment.setup.workspace.files.iter().filter(|(_, entry)| **entry != Entry::Folder);
    let written = written.map(|(path, _)| path.into()).chain([private.clone()]);
    let relocation = Relocation::new(cell, mirror, written, launcher.is_relative_after());
    #[cfg(unix)]
    super::replica::build(mirror, &experiment.setup, private, &relocation)?;
    **experiment = relocation.experiment((**experiment).clone())?;
    Ok(Some(relocation))
}

async fn perform(
    launcher: &'static dyn Launcher,
    input: WorkerInput,
    layout: Layout,
) -> anyhow::Result<Evidence> {
    match input.task {
        Task::Trial => Ok(Evidence::default()),
        Task::Print(program) => {
            let invocation = launcher.offline(&program, &layout);
            let output = tokio::time::timeout(input.timeout, invocation.output()).await??;
            let output = [("stdout".into(), output.stdout), ("stderr".into(), output.stderr)].into();
            Ok(Evidence { output, ..Evidence::default() })
        }
        Task::Run { agent, version, experiment } => {
            let stage =
                prepare::stage(launcher, &experiment, layout, agent, version, &input.binary, input.timeout)
                    .await?;
            let outcome = driver::drive(launcher, &stage).await;
            // Nothing may run after the last look at the witnesses.
            isolation::sweep();
            let mut state = stage.shared.lock();
            state.sample_all();
            launcher.read_records(&stage.layout, &mut state, input.keep_transcripts);
            state.log.evidence.files = stage.setup().read_after.iter().map(files::search).collect();
            if let Err(error) = outcome {
                state.log.evidence.fault = Some(clip(&format!("{error:#}"), 1000));
            }
            [state.log.evidence.cost.worker, state.log.evidence.cost.agent] = isolation::processor_time();
            Ok(state.finish())
        }
    }
}
