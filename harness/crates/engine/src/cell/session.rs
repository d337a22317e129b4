//! A running agent, and the questions that the driver asks of it in every launch.

use async_trait::async_trait;
use permatrix_reports::words::Mode;
use permatrix_scenario::experiment::{Answer, Call, Keystroke, Scope, Settings, evidence::Start};
use serde_json::Value;

/// Only `refresh` takes in news, so that answers agree with each other between two calls of it.
#[async_trait(?Send)]
pub trait Session {
    fn refresh(&mut self) -> anyhow::Result<()>;

    /// What stands between the agent's start and its first request, with what it says. A warning is passed.
    fn obstacle(&mut self) -> anyhow::Result<Option<(Start, String)>>;

    /// The step whose prompt is open.
    fn prompting(&self) -> Option<usize>;

    fn is_prompting(&self, step: usize) -> bool;

    /// Called once every probe that could answer the prompt has ended. `hooked` says whether any hook could.
    fn begin_settling(&mut self, hooked: bool);

    /// Whether the agent has had time to act on what its hooks said.
    fn has_settled(&self) -> bool;

    /// The status that the agent publishes.
    async fn status(&mut self) -> anyhow::Result<Option<Value>> {
        Ok(None)
    }

    /// Goes to where the prompt can be answered.
    fn approach(&mut self) -> anyhow::Result<()> {
        Ok(())
    }

    /// Stops watching, unless some other dialog shows.
    fn leave(&mut self) {}

    fn can_answer(&self, step: usize) -> bool;

    /// The prompt as a person or a host gets it.
    fn screen(&self, step: usize) -> Option<String>;

    /// The plain answer that the call's answer amounts to. None where the prompt does not offer it.
    fn offered(&self, step: usize, call: &Call) -> anyhow::Result<Option<Answer>>;

    async fn answer(&mut self, step: usize, call: &Call) -> anyhow::Result<()>;

    fn turn_is_over(&self) -> bool;

    /// Whether another turn takes another process.
    fn is_single_turn(&self) -> bool {
        false
    }

    /// Sends the user's message of the script's current turn.
    async fn send(&mut self) -> anyhow::Result<()>;

    /// Types the command of the script's current turn. Returns once the agent is done with it, or asks the model.
    async fn type_command(&mut self, line: &str) -> anyhow::Result<()>;

    /// Presses keys between two turns, starting at the box for messages.
    async fn press(&mut self, _keys: &[Keystroke]) -> anyhow::Result<()> {
        anyhow::bail!("only a terminal takes `keys`")
    }

    async fn set_mode(&mut self, mode: Mode) -> anyhow::Result<()>;

    /// Hands new settings to the running agent, where this launch does not change that scope by its file.
    /// Returns whether it did.
    async fn send_settings(&mut self, _scope: Scope, _settings: &Settings) -> anyhow::Result<bool> {
        Ok(false)
    }

    /// How the agent ended, if it has.
    fn exited(&self) -> Option<String>;

    /// Lets the agent finish what it is doing, and ends it.
    async fn stop(&mut self) -> anyhow::Result<()>;

    /// Puts the last screen among the evidence.
    fn keep_output(&self) {}
}
