//! What an audit found. Its JSON form is what `--format json` prints.

use std::{
    collections::{BTreeMap, HashSet},
    hash::{DefaultHasher, Hash, Hasher},
    path::Path,
    time::SystemTime,
};

use serde::{Serialize, Serializer};

use crate::past_sessions::event::{Approval, Crash, Front, HookDecision, SessionOrigin};

/// Findings, the gravest first, and then what cannot be told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ItemKind {
    RanAfterDeny,
    RanAfterAsk,
    GuardCrashed,
    Waiting,
    AllowOverruled,
    RunOfBlocks,

    ApprovalUnrecorded,
    OutcomeUnrecorded,
    HooksUnrecorded,
    BlocksUnrecorded,
    StatusUnrecorded,
    ProcessUnseen,
}

impl ItemKind {
    pub fn is_finding(self) -> bool {
        self <= Self::RunOfBlocks
    }
}

#[derive(Debug, Serialize)]
pub struct AuditItem {
    pub kind: ItemKind,
    #[serde(serialize_with = "time")]
    pub at: Option<SystemTime>,
    pub file: String,
    pub line: Option<u64>,
    #[serde(flatten)]
    pub origin: SessionOrigin,
    #[serde(flatten)]
    pub detail: ItemDetail,
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum ItemDetail {
    Call {
        call: AuditedCall,
        hook: HookDecision,
        approval: Option<Approval>,
        /// From the hook's answer to the call's result.
        seconds: Option<f64>,
    },
    Crash {
        call: AuditedCall,
        crash: Crash,
    },
    Run(BlockedCalls),
    Agent {
        pid: u32,
        name: Option<String>,
        #[serde(rename = "seat")]
        front: Front,
        waiting_for: Option<String>,
        seconds: Option<u64>,
        attach: Option<String>,
    },
    File {},
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct AuditedCall {
    pub id: String,
    pub tool: Option<String>,
    pub subject: Option<String>,
}

/// Calls in a row that the classifier stopped.
#[derive(Debug, Default, Serialize)]
pub struct BlockedCalls {
    pub length: u32,
    /// How many had no verdict, rather than a block.
    pub no_verdict: u32,
    /// How many were refused where a block becomes a prompt, with no cause on record.
    pub unattributed: u32,
    /// The first few.
    pub calls: Vec<AuditedCall>,
}

#[derive(Debug, Serialize)]
pub struct Unreadable {
    pub file: String,
    pub line: Option<u64>,
    pub cause: String,
}

#[derive(Debug, Default, Serialize)]
pub struct Totals {
    pub transcripts: u64,
    /// Those that `--since` left unread.
    pub older_transcripts: u64,
    pub status_files: u64,
    pub calls: u64,
    pub asks_approved_by_person: u64,
    pub asks_approved_by_hook: u64,
    pub live_agents: u64,
    pub unreadable: u64,
}

#[derive(Debug, Serialize)]
pub struct AuditReport {
    format: u32,
    #[serde(serialize_with = "time")]
    pub since: Option<SystemTime>,
    pub totals: Totals,
    /// How many there are of each kind, listed or not.
    pub counts: BTreeMap<ItemKind, u64>,
    pub findings: Vec<AuditItem>,
    pub undecided: Vec<AuditItem>,
    pub unreadable: Vec<Unreadable>,
}

/// A report in the making. It holds the newest `limit` items of each kind, and counts the rest.
pub struct ReportBuilder {
    pub totals: Totals,
    limit: usize,
    counts: BTreeMap<ItemKind, u64>,
    items: BTreeMap<ItemKind, BTreeMap<(Option<SystemTime>, u64), AuditItem>>,
    unreadable: Vec<Unreadable>,
    rows: HashSet<u64>,
}

impl ReportBuilder {
    pub fn new(limit: usize) -> Self {
        Self {
            totals: Totals::default(),
            limit,
            counts: BTreeMap::new(),
            items: BTreeMap::new(),
            unreadable: Vec::new(),
            rows: HashSet::new(),
        }
    }

    pub fn add(&mut self, item: AuditItem) {
        let count = self.counts.entry(item.kind).or_default();
        *count += 1;
        let items = self.items.entry(item.kind).or_default();
        items.insert((item.at, *count), item);
        if items.len() > self.limit {
            items.pop_first();
        }
    }

    /// Adds what a row shows, unless a copy of that row has shown it already.
    pub fn add_once(&mut self, row: Option<&str>, call: &str, item: AuditItem) {
        let mut hasher = DefaultHasher::new();
        (row, call, item.kind, item.at).hash(&mut hasher);
        if row.is_none() || self.rows.insert(hasher.finish()) {
            self.add(item);
        }
    }

    pub fn unreadable(&mut self, file: &Path, line: Option<u64>, cause: impl ToString) {
        self.totals.unreadable += 1;
        if self.unreadable.len() < self.limit {
            self.unreadable.push(Unreadable {
                file: file.display().to_string(),
                line,
                cause: cause.to_string(),
            });
        }
    }

    pub fn finish(self, since: Option<SystemTime>) -> AuditReport {
        let items = self.items.into_values().flat_map(BTreeMap::into_values);
        let (findings, undecided) = items.partition(|item| item.kind.is_finding());
        let Self { totals, counts, unreadable, .. } = self;
        AuditReport { format: 1, since, totals, counts, findings, undecided, unreadable }
    }
}

/// The time in RFC 3339, which has no form for years before 1970 or after 9999 here.
pub fn stamp(time: SystemTime) -> Option<String> {
    const YEAR_10000: u64 = 253_402_300_800;
    let writable = time.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_secs() < YEAR_10000;
    writable.then(|| humantime::format_rfc3339_seconds(time).to_string())
}

fn time<S: Serializer>(time: &Option<SystemTime>, serializer: S) -> Result<S::Ok, S::Error> {
    time.and_then(stamp).serialize(serializer)
}
