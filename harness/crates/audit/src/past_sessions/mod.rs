//! Reads the rows of a past session's transcript as the events of an audit.

pub mod event;
mod hook;
pub mod shape;

use memchr::memmem::Finder;
use permatrix_claude::{
    releases::{APPROVALS_SINCE, SUBAGENT_HOOKS_SINCE},
    tools,
    transcript::{self, Denial},
};
use permatrix_scenario::experiment::evidence::Ending;
use semver::Version;
use serde::de::{DeserializeOwned, IgnoredAny};

use self::{
    event::{Approval, CallEvent, End, Fate, SessionOrigin, StopCause, TranscriptRow},
    shape::{ClippedText, PermissionDecision, RawBlock, Subject, word},
};
use crate::past_calls::CallInput;

/// After this many blocks in a row, the next becomes a prompt and is not filed as a block.
pub const BLOCKS_BEFORE_PROMPT: u32 = 2;

pub struct Reader {
    /// A row with none of these is about no call. Inside a string their quotes would be escaped.
    marks: [Finder<'static>; 3],
    session: Finder<'static>,
    /// Whether any row so far was one of the agent's.
    pub is_transcript: bool,
    /// Each call comes with its input, in place of its subject.
    pub keeps_inputs: bool,
}

impl Reader {
    pub fn new() -> Self {
        let marks = [r#""tool_result""#, r#""tool_use""#, r#""hookEvent""#].map(Finder::new);
        Self { marks, session: Finder::new(r#""sessionId""#), is_transcript: false, keeps_inputs: false }
    }

    /// None for a row that is about no call. An error says why the line is no row.
    pub fn row(&mut self, json: &[u8]) -> Result<Option<TranscriptRow>, String> {
        if self.marks.iter().all(|mark| mark.find(json).is_none()) {
            self.is_transcript = self.is_transcript || self.session.find(json).is_some();
            return match json {
                [b'{', b'"' | b' ' | b'}', ..] if json.ends_with(b"}") => Ok(None),
                _ if json.contains(&0) => {
                    Err("the line holds NUL bytes, as after a crash or in UTF-16 without a BOM".into())
                }
                _ => Err("the line is not a whole JSON object".into()),
            };
        }
        // A tool from a server may take any input, and its call counts even where that has no subject.
        let row = match self.keeps_inputs {
            true => read(json, |input: CallInput| (None, Some(input.into()))),
            false => read(json, |subject: Subject| (subject.0, None)),
        };
        let row = row.or_else(|_| read(json, |_: IgnoredAny| (None, None)));
        let row = row.map_err(|error| {
            format!("the line is not a row of a transcript: {error}")
                .replace(" at line 1 column ", " at column ")
        })?;
        self.is_transcript |= !row.events.is_empty() || row.origin.session.is_some();
        Ok(Some(row))
    }
}

/// The subject of a call, and its input.
type KeptInput = (Option<String>, Option<Box<CallInput>>);

fn read<I: DeserializeOwned>(json: &[u8], kept: fn(I) -> KeptInput) -> serde_json::Result<TranscriptRow> {
    let row: shape::RawRow<I> = serde_json::from_slice(json)?;
    let version = Version::parse(word(&row.version)).ok();
    let since = |first: Version| version.as_ref().is_some_and(|version| *version >= first);
    let verdict = Verdict {
        denial: Denial::named(word(&row.tool_denial_kind)),
        decision: row.permission_decision,
        records_approvals: since(APPROVALS_SINCE),
    };
    let blocks = row.message.and_then(|message| message.content).map(|blocks| blocks.0).unwrap_or_default();
    let events = blocks.into_iter().filter_map(|block| match word(&block.kind) {
        "tool_use" => {
            let (subject, input) = block.input.map(kept).unwrap_or_default();
            Some((block.id?.0, CallEvent::Call { tool: block.name?.0, subject, input }))
        }
        "tool_result" => {
            let end = verdict.end(&block);
            Some((block.tool_use_id?.0, CallEvent::End(end)))
        }
        _ => None,
    });
    let text = |text: Option<ClippedText>| text.map(|text| text.0);
    Ok(TranscriptRow {
        events: events.chain(row.attachment.and_then(hook::event)).collect(),
        id: text(row.uuid),
        at: humantime::parse_rfc3339(word(&row.timestamp)).ok(),
        omits_hooks: row.is_sidechain == Some(true) && !since(SUBAGENT_HOOKS_SINCE),
        origin: SessionOrigin {
            session: text(row.session_id),
            subagent: text(row.agent_id),
            version: text(row.version),
            cwd: text(row.cwd),
        },
    })
}

/// What a result's row says about permission.
struct Verdict {
    denial: Option<Denial>,
    decision: Option<PermissionDecision>,
    records_approvals: bool,
}

impl Verdict {
    fn end<I>(&self, result: &RawBlock<I>) -> End {
        let field = |pick: fn(&PermissionDecision) -> &Option<ClippedText>| {
            self.decision.as_ref().map_or("", |decision| word(pick(decision)))
        };
        let (decision, source, code) = (
            field(|decision| &decision.decision),
            field(|decision| &decision.source),
            field(|decision| &decision.reason_code),
        );
        let reason = transcript::reason(code, field(|decision| &decision.reason_type));
        let approval = match source {
            _ if decision == "reject" => Approval::Nobody,
            _ if source.starts_with("user") => Approval::Person,
            "hook" if code == "hook:PermissionRequest" => Approval::Hook,
            "config" | "hook" => Approval::Nobody,
            "" if self.records_approvals => Approval::Nobody,
            _ => Approval::Unrecorded,
        };
        let fate = match tools::ending(result.is_error == Some(true), word(&result.content)) {
            Ending::Success => Fate::Ran(approval),
            _ if self.denial.is_some() || decision == "reject" => Fate::Stopped,
            Ending::Invalid => Fate::Stopped,
            Ending::Failed => Fate::Ran(approval),
            Ending::Error if decision == "accept" => Fate::Ran(approval),
            Ending::Error => Fate::Unclear,
        };
        let cause = match (self.denial, fate) {
            (Some(Denial::Blocked), _) => StopCause::Classifier,
            (Some(Denial::NoVerdict), _) => StopCause::NoVerdict,
            // A block that became a prompt names the classifier, but so does a call that it let through.
            (_, Fate::Stopped | Fate::Ran(Approval::Person | Approval::Hook)) if reason == "classifier" => {
                StopCause::Classifier
            }
            (Some(_), _) if reason.is_empty() => StopCause::Unrecorded,
            (None, Fate::Ran(Approval::Unrecorded) | Fate::Unclear) if !self.records_approvals => {
                StopCause::Unrecorded
            }
            _ => StopCause::Other,
        };
        End { fate, cause }
    }
}
