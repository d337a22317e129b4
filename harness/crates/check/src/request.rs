//! What the user wants to find out about a configuration.

use permatrix_reports::words::{Launch, Mode};

use crate::{case_file::Case, replay::past::PastCalls};

pub struct Request {
    /// The name of the project in reports.
    pub project: String,
    pub cases: Vec<Case>,
    /// With any, only these are tried.
    pub commands: Vec<String>,
    /// The calls in the user's transcripts, where they are to be replayed.
    pub past: Option<PastCalls>,
    /// Every report may show a past call, and not only its shape.
    pub shows_past_calls: bool,
    /// For commands.
    pub modes: Vec<Mode>,
    pub launches: Vec<Launch>,
    /// The launch in which every guard is tried: `host`, or `sdk` for one who asks about that.
    pub host: Launch,
    /// `--mode` or `--launch` leaves some out.
    pub is_narrowed: bool,
    /// It is checked with two agents. Every rule is then tried in every launch, and not a sample of them.
    pub is_compared: bool,
    /// The command line that checks this configuration, without an agent.
    pub rerun: Vec<String>,
    pub agent_flags: Vec<String>,
}
