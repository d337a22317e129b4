//! The four ways to start the agent, behind one set of questions that the driver asks.

mod dialog;
mod host;
mod inquiry;
mod interactive;
mod status;
mod stream;

use permatrix_reports::words::{Launch, Mode};
use serde_json::Value;

use self::{interactive::Interactive, stream::Stream};
use crate::{
    cell::stage::Stage,
    experiment::{Answer, Restart, evidence::Start},
};

/// A running agent. Only `refresh` takes in news, so that answers agree with each other between two calls of it.
pub enum Session<'a> {
    /// `print` and `host`.
    Stream(Stream<'a>),
    /// `pty` and `bg`.
    Interactive(Interactive<'a>),
}

macro_rules! either {
    ($session:expr, $it:ident => $call:expr) => {
        match $session {
            Session::Stream($it) => $call,
            Session::Interactive($it) => $call,
        }
    };
}

impl<'a> Session<'a> {
    pub async fn start(stage: &'a Stage, mode: Mode, restart: Option<Restart>) -> anyhow::Result<Self> {
        stage.journal.update(|script| {
            script.stubs_listed.clear();
            script.started_with_turn = script.turn.number;
        });
        Ok(match stage.experiment.launch {
            Launch::Print | Launch::Host => Self::Stream(Stream::start(stage, mode, restart)?),
            Launch::Pty | Launch::Bg => Self::Interactive(Interactive::start(stage, mode, restart).await?),
        })
    }

    pub fn refresh(&mut self) -> anyhow::Result<()> {
        either!(self, it => it.refresh())
    }

    /// What stands between the agent's start and its first request, with what it says. A warning is passed.
    pub fn obstacle(&mut self) -> anyhow::Result<Option<(Start, String)>> {
        either!(self, it => it.obstacle())
    }

    /// The step whose prompt is open.
    pub fn prompting(&self) -> Option<usize> {
        either!(self, it => it.prompting())
    }

    pub fn is_prompting(&self, step: usize) -> bool {
        either!(self, it => it.is_prompting(step))
    }

    /// Called once every probe that could answer the prompt has ended. `hooked` says whether any hook could.
    pub fn begin_settling(&mut self, hooked: bool) {
        either!(self, it => it.begin_settling(hooked));
    }

    /// Whether the agent has had time to act on what its hooks said.
    pub fn has_settled(&self) -> bool {
        either!(self, it => it.has_settled())
    }

    /// The status that the agent publishes.
    pub async fn status(&mut self) -> anyhow::Result<Option<Value>> {
        match self {
            Self::Stream(_) => Ok(None),
            Self::Interactive(interactive) => interactive.published_status().await,
        }
    }

    /// Goes to where the prompt can be answered.
    pub fn approach(&mut self) -> anyhow::Result<()> {
        match self {
            Self::Stream(_) => Ok(()),
            Self::Interactive(interactive) => interactive.attach(),
        }
    }

    /// Stops watching, unless some other dialog shows.
    pub fn leave(&mut self) {
        if let Self::Interactive(interactive) = self
            && interactive.screen().is_none()
        {
            interactive.detach();
        }
    }

    pub fn can_answer(&self, step: usize) -> bool {
        either!(self, it => it.can_answer(step))
    }

    /// The prompt as a person or a host gets it.
    pub fn screen(&self, step: usize) -> Option<String> {
        match self {
            Self::Stream(stream) => stream.screen(step),
            Self::Interactive(interactive) => interactive.screen(),
        }
    }

    pub fn offers(&self, step: usize, answer: Answer) -> bool {
        match self {
            Self::Stream(stream) => stream.offers(step, answer),
            Self::Interactive(interactive) => interactive.offers(answer),
        }
    }

    pub async fn answer(&mut self, step: usize, answer: Answer) -> anyhow::Result<()> {
        match self {
            Self::Stream(stream) => stream.answer(step, answer).await,
            Self::Interactive(interactive) => interactive.answer(answer).await,
        }
    }

    pub fn turn_is_over(&self) -> bool {
        either!(self, it => it.turn_is_over())
    }

    /// Whether another turn takes another process.
    pub fn is_single_turn(&self) -> bool {
        matches!(self, Self::Stream(stream) if stream.is_single_turn())
    }

    pub async fn send(&mut self) -> anyhow::Result<()> {
        either!(self, it => it.send().await)
    }

    pub async fn set_mode(&mut self, mode: Mode) -> anyhow::Result<()> {
        either!(self, it => it.set_mode(mode).await)
    }

    /// How the agent ended, if it has.
    pub fn exited(&self) -> Option<String> {
        either!(self, it => it.exited())
    }

    /// Lets the agent finish what it is doing, and ends it.
    pub async fn stop(&mut self) -> anyhow::Result<()> {
        either!(self, it => it.stop().await)
    }

    /// Puts the last screen among the evidence.
    pub fn keep_output(&self) {
        if let Self::Interactive(interactive) = self {
            interactive.keep_screen();
        }
    }
}
