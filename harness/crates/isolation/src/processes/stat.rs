//! What Linux says of a process or a thread.

use std::{fmt::Display, fs, path::Path};

pub struct Stat {
    state: char,
    pub parent: i32,
    threads: u32,
    pub start_ticks: u64,
}

impl Stat {
    pub fn of(pid: impl Display) -> Option<Self> {
        Self::within(Path::new(&format!("/proc/{pid}")))
    }

    pub fn within(folder: &Path) -> Option<Self> {
        let bytes = fs::read(folder.join("stat")).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        // The program's name comes first, and can hold anything.
        let fields: Vec<_> = text.rsplit_once(") ")?.1.split(' ').collect();
        Some(Self {
            state: fields.first()?.parse().ok()?,
            parent: fields.get(1)?.parse().ok()?,
            threads: fields.get(17)?.parse().ok()?,
            start_ticks: fields.get(19)?.parse().ok()?,
        })
    }

    /// A process whose first thread has ended looks like a zombie while its others still run.
    pub fn is_alive(&self) -> bool {
        self.state != 'Z' || self.threads != 1
    }

    /// Whether it wants a processor or a disk.
    pub fn is_running(&self) -> bool {
        matches!(self.state, 'R' | 'D')
    }
}
