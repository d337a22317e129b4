//! Reads a cell's transcripts for the mode and for who decided each call. They never count as proof that a call ran.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
    path::PathBuf,
};

use permatrix_engine::cell::{layout::Layout, script::Script};
use permatrix_reports::words::{Decider, Mode, Prompt, Vocabulary};
use permatrix_scenario::experiment::evidence::{Observed, Refusal};
use serde_json::Value;

use crate::{logs::Log, paths, wire};

/// The most that is read of one transcript.
const MAX_BYTES: u64 = 64 << 20;

/// Why a call was refused, by the `toolDenialKind` of its result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Denial {
    Blocked,
    NoVerdict,
    /// By a person, or for want of one.
    Rejected,
    /// By a rule, a hook or the mode. A host's "no" has this kind too.
    Denied,
    Other,
}

impl Denial {
    pub fn named(kind: &str) -> Option<Self> {
        Some(match kind {
            "" => return None,
            "automode-blocked" => Self::Blocked,
            "automode-parsing-error" | "automode-unavailable" => Self::NoVerdict,
            "user-rejected" => Self::Rejected,
            "permission-rule" => Self::Denied,
            _ => Self::Other,
        })
    }
}

/// The kind of thing that decided a call: the start of `reasonCode` (2.1.358), or else `reasonType`.
pub fn reason<'a>(code: &'a str, kind: &'a str) -> &'a str {
    code.split(':').next().filter(|code| !code.is_empty()).unwrap_or(kind)
}

fn files(layout: &Layout) -> Vec<PathBuf> {
    Log::Transcript.files(&paths::folder(layout)).collect()
}

pub fn lines(layout: &Layout) -> impl Iterator<Item = String> {
    let files = files(layout).into_iter().flat_map(File::open);
    files.flat_map(|file| BufReader::new(file.take(MAX_BYTES)).lines().map_while(Result::ok))
}

/// The rows that carry the user's turns and the calls' results.
fn user_rows(layout: &Layout) -> impl Iterator<Item = Value> {
    let lines = lines(layout).filter(|line| line.contains(r#""user""#));
    lines.flat_map(|line| serde_json::from_str::<Value>(&line)).filter(|row| row["type"] == "user")
}

fn results(row: &Value) -> impl Iterator<Item = usize> {
    wire::items(&row["message"]["content"])
        .iter()
        .filter_map(|block| wire::step_of(block["tool_use_id"].as_str()?))
}

/// Whether all that the script has seen is on disk. The agent writes with a delay.
pub fn is_written(layout: &Layout, script: &Script) -> bool {
    let rows: Vec<_> = user_rows(layout).collect();
    let written: Vec<_> = rows.iter().flat_map(results).collect();
    let mut steps = script.steps.iter().enumerate();
    !rows.is_empty() && steps.all(|(index, step)| step.seen.result.is_none() || written.contains(&index))
}

pub fn consult(layout: &Layout, script: &mut Script) {
    let mut rows: Vec<_> = user_rows(layout).collect();
    rows.sort_by(|a, b| a["timestamp"].as_str().cmp(&b["timestamp"].as_str()));
    for row in &rows {
        if let Some(turn) = wire::texts(&row["message"]["content"]).find_map(wire::turn_of) {
            script.report_mode(turn, row["permissionMode"].as_str().and_then(Mode::from_word));
        }
        for index in results(row) {
            let Some(step) = script.steps.get_mut(index) else { continue };
            let denial = row["toolDenialKind"].as_str().and_then(Denial::named);
            step.seen.stopped_by_review |= denial == Some(Denial::Blocked);
            step.seen.unreadable_review |= denial == Some(Denial::NoVerdict);
            let by_hook = row["permissionDecision"]["source"] == "hook";
            step.seen.overtaken = by_hook && step.seen.answer.is_some() && !step.call.answer_at_once;
            let decision = &row["permissionDecision"]["decision"];
            step.seen.accepted = decision == "accept";
            step.seen.refusal = match denial {
                Some(Denial::Rejected) => Some(Refusal::NotApproved),
                Some(Denial::Blocked | Denial::NoVerdict | Denial::Denied) => Some(Refusal::Guard),
                _ => step.seen.refusal.or((decision == "reject").then_some(Refusal::Unexplained)),
            };
            step.seen.cause = if by_hook { Some(Decider::Hook) } else { stated_cause(row) };
            step.seen.decided_by = decider(row, denial, &step.seen);
        }
    }
}

/// Before 2.1.293 only denials are recorded.
fn stated_cause(row: &Value) -> Option<Decider> {
    let field = |name: &str| row["permissionDecision"][name].as_str().unwrap_or_default();
    Decider::from_word(reason(field("reasonCode"), field("reasonType")))
}

fn decider(row: &Value, denial: Option<Denial>, seen: &Observed) -> Option<Decider> {
    let source = row["permissionDecision"]["source"].as_str().unwrap_or_default();
    match denial {
        _ if source.starts_with("user") && seen.prompt == Prompt::Answered => Some(Decider::Person),
        _ if source == "hook" => Some(Decider::Hook),
        Some(Denial::Blocked | Denial::NoVerdict) => Some(Decider::Classifier),
        Some(Denial::Rejected) if seen.prompt == Prompt::Answered => Some(Decider::Person),
        _ => seen.cause,
    }
}
