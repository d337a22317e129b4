//! What an audit looks for, and how much of it is listed.

use std::time::{Duration, SystemTime};

pub struct AuditOptions {
    pub now: SystemTime,
    /// Earlier events are left out.
    pub since: Option<SystemTime>,
    /// How long an agent may wait at a prompt.
    pub waiting: Duration,
    /// The shortest run of blocks that is a finding.
    pub blocks: u32,
    /// How many items of each kind are listed.
    pub limit: usize,
}

impl AuditOptions {
    /// What has no time may be recent.
    pub fn is_recent(&self, at: Option<SystemTime>) -> bool {
        self.since.zip(at).is_none_or(|(since, at)| at >= since)
    }
}
