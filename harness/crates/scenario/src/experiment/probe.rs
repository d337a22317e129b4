//! Probes: hooks that report each time they fire, and give a scripted reply.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::files::Scope;

/// A hook that reports each time it fires.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Probe {
    pub id: String,
    pub event: String,
    pub matcher: Option<String>,
    pub place: Place,
    /// More keys for the hook's entry.
    pub extra: Map<String, Value>,
    pub reply: Reply,
    /// What it says in place of `reply`, by the id of the call that it fires for.
    pub on_call: BTreeMap<String, Reply>,
}

impl Probe {
    pub fn replies(&self) -> impl Iterator<Item = &Reply> {
        [&self.reply].into_iter().chain(self.on_call.values())
    }

    /// From now on it only reports.
    pub fn silence(&mut self) {
        self.reply = Reply::default();
        self.on_call.clear();
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Place {
    Command(Scope),
    Http(Scope),
    /// A callback of the program that hosts the agent.
    Host,
    /// The scenario puts its command line somewhere itself.
    Manual,
}

impl Place {
    pub fn scope(self) -> Option<Scope> {
        match self {
            Self::Command(scope) | Self::Http(scope) => Some(scope),
            Self::Host | Self::Manual => None,
        }
    }
}

/// What a probe says. The default says nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub stdout: String,
    pub stderr: String,
    pub exit: u8,
    pub status: Option<u16>,
    pub delay: Duration,
    /// A callback of the host fails in place of answering.
    pub throws: bool,
    /// A file of the cell to run. What that prints and its exit code take the place of those above.
    pub script: Option<String>,
}
