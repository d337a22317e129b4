//! Follows the calls of one transcript, from their hooks to their ends.

use std::{collections::HashMap, time::SystemTime};

use crate::{
    options::AuditOptions,
    past_sessions::{
        BLOCKS_BEFORE_PROMPT,
        event::{Approval, CallEvent, Decision, End, Fate, HookDecision, StopCause, TranscriptRow},
    },
    report::{AuditItem, AuditedCall, BlockedCalls, ItemDetail, ItemKind, ReportBuilder},
};

/// The most calls that are held while they have no result.
pub const MAX_OPEN: usize = 10_000;
const CALLS_SHOWN: usize = 3;

#[derive(Default)]
struct Open {
    call: AuditedCall,
    /// The strictest hook, and when it answered.
    hook: Option<(HookDecision, Option<SystemTime>)>,
    approved_by_hook: bool,
}

/// A run that has not ended, and the row of its latest block.
struct Streak {
    run: BlockedCalls,
    item: AuditItem,
    row: Option<String>,
    call: String,
}

pub struct Calls<'a> {
    file: String,
    options: &'a AuditOptions,
    open: HashMap<String, Open>,
    streak: Option<Streak>,
    told_of_omitted_hooks: bool,
    /// Some calls were forgotten before their results came.
    pub overflowed: bool,
}

impl<'a> Calls<'a> {
    pub fn new(file: String, options: &'a AuditOptions) -> Self {
        Self {
            file,
            options,
            open: HashMap::new(),
            streak: None,
            told_of_omitted_hooks: false,
            overflowed: false,
        }
    }

    pub fn take(&mut self, mut row: TranscriptRow, line: u64, tally: &mut ReportBuilder) {
        for (id, event) in std::mem::take(&mut row.events) {
            let mut open = self.open.remove(&id).unwrap_or_default();
            match event {
                CallEvent::Call { tool, subject, .. } => {
                    (open.call.tool, open.call.subject) = (Some(tool), subject)
                }
                CallEvent::Hook(hook) => {
                    // A yes that the agent could not read allowed nothing.
                    let counts = !hook.malformed || hook.decision != Decision::Allow;
                    if counts && open.hook.as_ref().is_none_or(|(known, _)| known.decision < hook.decision) {
                        open.hook = Some((hook, row.at));
                    }
                }
                CallEvent::Crash(crash) if self.options.is_recent(row.at) => {
                    let detail = ItemDetail::Crash {
                        call: AuditedCall { id: id.clone(), ..open.call.clone() },
                        crash,
                    };
                    tally.add_once(
                        row.id.as_deref(),
                        &id,
                        self.item(ItemKind::GuardCrashed, &row, line, detail),
                    );
                }
                CallEvent::Crash(_) => {}
                CallEvent::HookApproval => open.approved_by_hook = true,
                CallEvent::End(end) => {
                    open.call.id = id;
                    self.follow_streak(&open.call, end, &row, line, tally);
                    if self.options.is_recent(row.at) {
                        self.judge(open, end, &row, line, tally);
                    }
                    continue;
                }
            }
            if self.open.len() == MAX_OPEN {
                self.open.clear();
                self.overflowed = true;
            }
            self.open.insert(id, open);
        }
    }

    pub fn finish(mut self, tally: &mut ReportBuilder) {
        // A call without a result may be at the prompt that its block became.
        self.end_streak(!self.open.is_empty(), tally);
    }

    fn item(&self, kind: ItemKind, row: &TranscriptRow, line: u64, detail: ItemDetail) -> AuditItem {
        AuditItem {
            kind,
            at: row.at,
            file: self.file.clone(),
            line: Some(line),
            origin: row.origin.clone(),
            detail,
        }
    }

    fn judge(&mut self, open: Open, end: End, row: &TranscriptRow, line: u64, tally: &mut ReportBuilder) {
        tally.totals.calls += 1;
        let Some((hook, answered)) = open.hook else {
            if row.omits_hooks && !std::mem::replace(&mut self.told_of_omitted_hooks, true) {
                tally.add(self.item(ItemKind::HooksUnrecorded, row, line, ItemDetail::File {}));
            }
            return;
        };
        let approval = match end.fate {
            Fate::Ran(Approval::Person) => Some(Approval::Person),
            Fate::Ran(_) | Fate::Unclear if open.approved_by_hook => Some(Approval::Hook),
            Fate::Ran(approval) => Some(approval),
            Fate::Stopped | Fate::Unclear => None,
        };
        let kind = match (hook.decision, end.fate, approval) {
            (Decision::Allow, ..) if matches!(end.cause, StopCause::Classifier | StopCause::NoVerdict) => {
                ItemKind::AllowOverruled
            }
            (Decision::Allow, ..) | (_, Fate::Stopped, _) => return,
            // No approval may overturn a deny.
            (Decision::Deny, Fate::Ran(_), _) => ItemKind::RanAfterDeny,
            (Decision::Deny, Fate::Unclear, _) | (Decision::Ask, _, None) => ItemKind::OutcomeUnrecorded,
            (Decision::Ask, _, Some(Approval::Nobody)) => ItemKind::RanAfterAsk,
            (Decision::Ask, _, Some(Approval::Unrecorded)) => ItemKind::ApprovalUnrecorded,
            (Decision::Ask, _, Some(Approval::Person)) => return tally.totals.asks_approved_by_person += 1,
            (Decision::Ask, _, Some(Approval::Hook)) => return tally.totals.asks_approved_by_hook += 1,
        };
        let gap = row.at.zip(answered).and_then(|(ended, answered)| ended.duration_since(answered).ok());
        let (id, seconds) = (open.call.id.clone(), gap.map(|gap| gap.as_millis() as f64 / 1000.0));
        let detail = ItemDetail::Call { call: open.call, hook, approval, seconds };
        tally.add_once(row.id.as_deref(), &id, self.item(kind, row, line, detail));
    }

    fn follow_streak(
        &mut self,
        call: &AuditedCall,
        end: End,
        row: &TranscriptRow,
        line: u64,
        tally: &mut ReportBuilder,
    ) {
        let at_prompt = self.streak.as_ref().is_some_and(|streak| streak.run.length >= BLOCKS_BEFORE_PROMPT);
        match (end.cause, end.fate) {
            (StopCause::Classifier | StopCause::NoVerdict, _) => {}
            (StopCause::Unrecorded, Fate::Stopped) if at_prompt => {}
            (_, Fate::Stopped) => return,
            (cause, _) => return self.end_streak(cause == StopCause::Unrecorded, tally),
        }
        let mut run = self.streak.take().map(|streak| streak.run).unwrap_or_default();
        run.length = run.length.saturating_add(1);
        run.no_verdict += u32::from(end.cause == StopCause::NoVerdict);
        run.unattributed += u32::from(end.cause == StopCause::Unrecorded);
        if run.calls.len() < CALLS_SHOWN {
            run.calls.push(call.clone());
        }
        let item = self.item(ItemKind::RunOfBlocks, row, line, ItemDetail::File {});
        self.streak = Some(Streak { run, item, row: row.id.clone(), call: call.id.clone() });
    }

    /// `unrecorded` says that the transcript does not show whether the next call was blocked too.
    fn end_streak(&mut self, unrecorded: bool, tally: &mut ReportBuilder) {
        let Some(Streak { run, item, row, call }) = self.streak.take() else { return };
        let kind = match run.length {
            _ if !self.options.is_recent(item.at) => return,
            length if length >= self.options.blocks => ItemKind::RunOfBlocks,
            length if length >= BLOCKS_BEFORE_PROMPT && unrecorded => ItemKind::BlocksUnrecorded,
            _ => return,
        };
        tally.add_once(row.as_deref(), &call, AuditItem { kind, detail: ItemDetail::Run(run), ..item });
    }
}
