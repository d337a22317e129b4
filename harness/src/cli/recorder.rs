//! One agent, with the folder that keeps what it did.

use std::{path::Path, sync::Arc};

use permatrix_reports::record::Results;

use super::runner::Runner;
use crate::{
    claude::agent::Choice,
    engine::{Engine, out::Out, plan::Plan},
    input::BadInput,
    scenario::claims::Claims,
};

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

    pub async fn run(&self, plan: &Plan, claims: &Claims) -> anyhow::Result<Results> {
        let results = self.runner.run(&self.engine, plan, claims).await;
        self.out.write_results(&results)?;
        self.engine.take_trouble().map_or(Ok(results), Err)
    }
}

/// One agent's folder, within an `--out` that several share.
pub fn claim_within(out: &Path, name: &str) -> anyhow::Result<Out> {
    if out.is_file() {
        return Err(BadInput::in_file(out, "this is not a folder", "pass another --out").into());
    }
    Out::claim(&out.join(name))
}
