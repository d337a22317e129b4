//! The ways to start the agent.

mod dialog;
mod host;
mod inquiry;
mod interactive;
mod long_line;
mod status;
mod stream;

use permatrix_engine::cell::{session::Session, stage::Stage};
use permatrix_reports::words::{Launch, Mode};
use permatrix_scenario::experiment::Restart;

use self::{interactive::Interactive, stream::Stream};

pub async fn start(
    stage: &Stage,
    mode: Mode,
    restart: Option<Restart>,
) -> anyhow::Result<Box<dyn Session + '_>> {
    Ok(match stage.experiment.launch {
        Launch::Print | Launch::Host | Launch::Sdk => Box::new(Stream::start(stage, mode, restart)?),
        Launch::Pty | Launch::Bg => Box::new(Interactive::start(stage, mode, restart).await?),
    })
}
