//! What a launch and the session say to each other.

use std::io;

use serde_json::Value;

use crate::{hooks::Report, mode::Mode, tools::Call};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Print,
    Host,
    Terminal,
    Background,
}

impl Kind {
    pub fn has_screen(self) -> bool {
        matches!(self, Self::Terminal | Self::Background)
    }
}

/// What reaches the session from other threads.
pub enum Event {
    Message(String),
    Mode(Mode),
    Answer {
        call: String,
        allow: bool,
    },
    /// The PermissionRequest hooks of a call have ended.
    Hooks {
        call: String,
        reports: Vec<Report>,
    },
    /// A host's request. The session grants it, so that the reply follows all that came before.
    Request(Value),
    /// Nothing more will come from a person or a host.
    Closed,
}

/// What the session makes known.
pub enum News<'a> {
    Mode(Mode),
    TurnBegins {
        mode: Mode,
        tools: &'a [&'a str],
    },
    TurnEnds,
    /// A row of the transcript.
    Row(&'a Value),
    HooksBegin {
        event: &'a str,
        call: &'a str,
        count: usize,
    },
    HooksEnd {
        event: &'a str,
        call: &'a str,
        reports: &'a [Report],
    },
    Prompt(&'a Call),
    PromptEnds {
        call: &'a str,
        answered: bool,
    },
    Granted {
        request: &'a Value,
        answer: Value,
    },
}

pub trait Front {
    fn tell(&mut self, news: News) -> io::Result<()>;
}
