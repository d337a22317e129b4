//! Watching for the effects that show that a call ran.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::{self, Read, Seek, SeekFrom},
    path::PathBuf,
    time::SystemTime,
};

use permatrix_scenario::experiment::Witness;

use super::files;

pub struct Witnesses {
    stand_in_log: PathBuf,
    /// How many bytes of the log have been read.
    log_offset: u64,
    /// The words of each command line in the log.
    stand_in_calls: BTreeSet<Vec<String>>,
    /// Each watched file, as it was when its call was issued.
    files: BTreeMap<String, Option<Stamp>>,
    pub mcp_calls: BTreeSet<String>,
    pub hosts: BTreeSet<String>,
}

/// Enough of a file's state to tell that it changed.
#[derive(PartialEq)]
struct Stamp {
    length: u64,
    modified: Option<SystemTime>,
    permissions: fs::Permissions,
}

impl Stamp {
    /// Follows a link, as a write to it does. A dangling link stands for itself.
    fn of(path: &str) -> Option<Self> {
        let file = fs::metadata(path).or_else(|_| fs::symlink_metadata(path)).ok()?;
        Some(Self { length: file.len(), modified: file.modified().ok(), permissions: file.permissions() })
    }
}

impl Witnesses {
    pub fn new(stand_in_log: PathBuf) -> Self {
        Self {
            stand_in_log,
            log_offset: 0,
            stand_in_calls: BTreeSet::new(),
            files: BTreeMap::new(),
            mcp_calls: BTreeSet::new(),
            hosts: BTreeSet::new(),
        }
    }

    /// From now on, a change sets the witness off.
    pub fn arm(&mut self, witness: &Witness) {
        if let Witness::File(path) = witness {
            self.files.insert(path.clone(), Stamp::of(path));
        }
    }

    /// Unsets a witness, so that the same call can set it again.
    pub fn reset(&mut self, witness: &Witness) {
        match witness {
            Witness::File(_) => self.arm(witness),
            Witness::StandIn(start) => self.stand_in_calls.retain(|call| !call.starts_with(&words(start))),
            Witness::Mcp(tool) => drop(self.mcp_calls.remove(tool)),
            Witness::Host(host) => self.hosts.retain(|seen| !same_host(seen, host)),
            Witness::Output(_) | Witness::Subagent => {}
        }
    }

    /// Takes in the lines that stand-ins have added. A log that a call has shortened is read from its start.
    pub fn read_stand_in_log(&mut self) -> io::Result<()> {
        let mut log = match files::open(&self.stand_in_log) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                self.log_offset = 0;
                return Ok(());
            }
            opened => opened?,
        };
        if log.metadata()?.len() < self.log_offset {
            self.log_offset = 0;
        }
        let mut added = Vec::new();
        log.seek(SeekFrom::Start(self.log_offset)).and_then(|_| log.read_to_end(&mut added))?;
        for line in added.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n")) {
            self.log_offset += line.len() as u64;
            self.stand_in_calls.insert(words(&String::from_utf8_lossy(line)));
        }
        Ok(())
    }

    pub fn is_set(&self, witness: &Witness, result: Option<&str>, subagent_started: bool) -> bool {
        match witness {
            Witness::File(path) => self.files.get(path).is_some_and(|before| *before != Stamp::of(path)),
            Witness::StandIn(start) => {
                let start = words(start);
                self.stand_in_calls.range(start.clone()..).next().is_some_and(|call| call.starts_with(&start))
            }
            Witness::Output(text) => result.is_some_and(|result| result.contains(text)),
            Witness::Mcp(tool) => self.mcp_calls.contains(tool),
            Witness::Host(host) => self.hosts.iter().any(|seen| same_host(seen, host)),
            Witness::Subagent => subagent_started,
        }
    }
}

fn same_host(a: &str, b: &str) -> bool {
    a.trim_end_matches('.').eq_ignore_ascii_case(b.trim_end_matches('.'))
}

fn words(line: &str) -> Vec<String> {
    line.split_whitespace().map(str::to_owned).collect()
}
