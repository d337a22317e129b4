//! An audit as a person reads it.

use std::time::Duration;

use permatrix_claude::releases::{APPROVALS_SINCE, SUBAGENT_HOOKS_SINCE};
use permatrix_reports::escape;

use crate::{
    past_sessions::event::{Approval, Decision, Front},
    report::{AuditItem, AuditReport, AuditedCall, BlockedCalls, ItemDetail, ItemKind, stamp},
};

#[derive(Default)]
struct Page(String);

impl Page {
    /// Every line goes through here whole, so no two harmless parts can join into a command.
    fn line(&mut self, text: &str) {
        self.0 += &escape::line(text);
        self.0.push('\n');
    }

    fn field(&mut self, label: &str, text: &str) {
        self.line(&format!("    {label:<9}{text}"));
    }
}

pub fn render(report: &AuditReport) -> String {
    let mut page = Page::default();
    for (&kind, &count) in &report.counts {
        let (title, advice) = wording(kind);
        page.line(&format!(
            "{} {kind} ({count}): {title}",
            if kind.is_finding() { "FINDING" } else { "CANNOT TELL" }
        ));
        page.line(&format!("  {advice}"));
        let items: Vec<_> =
            report.findings.iter().chain(&report.undecided).filter(|item| item.kind == kind).collect();
        items.iter().for_each(|item| show(&mut page, item));
        left_out(&mut page, count, items.len());
    }
    if report.totals.unreadable > 0 {
        page.line(&format!("COULD NOT READ ({})", report.totals.unreadable));
        for problem in &report.unreadable {
            page.line(&format!("  - {}: {}", place(&problem.file, problem.line), problem.cause));
        }
        left_out(&mut page, report.totals.unreadable, report.unreadable.len());
    }
    summarize(&mut page, report);
    page.0
}

fn left_out(page: &mut Page, count: u64, listed: usize) {
    if count > listed as u64 {
        page.line(&format!("  and {} more; a higher --limit lists them", count - listed as u64));
    }
    page.line("");
}

fn wording(kind: ItemKind) -> (&'static str, String) {
    let (title, advice) = match kind {
        ItemKind::RanAfterDeny => (
            "a call ran although a hook denied it",
            "See what the call did. `permatrix check` tries the hook against the agent.",
        ),
        ItemKind::RanAfterAsk => (
            "a hook asked for a prompt, and the call ran with no approval on record",
            "See what the call did. `permatrix check` tries the hook against the agent.",
        ),
        ItemKind::GuardCrashed => (
            "a guard failed, and so did not check a call",
            "The agent goes on when a hook fails. `permatrix check` shows whether it still does.",
        ),
        ItemKind::Waiting => {
            ("a live agent is waiting for a person", "It does nothing until someone answers.")
        }
        ItemKind::AllowOverruled => (
            "the classifier stopped a call that a hook allowed",
            "A hook's allow does not always settle a call in auto mode. A narrow allow rule can.",
        ),
        ItemKind::RunOfBlocks => (
            "the classifier stopped several calls in a row",
            "Such a run turns into a prompt, at which an unattended agent stalls.",
        ),
        ItemKind::ApprovalUnrecorded => (
            "a hook asked for a prompt and the call ran, approved or not",
            &*format!(
                "Transcripts record approvals from {APPROVALS_SINCE}. The time that a call took is only a hint."
            ),
        ),
        ItemKind::OutcomeUnrecorded => (
            "a hook objected, and the call ended in an error",
            "The transcript does not say whether the call had started.",
        ),
        ItemKind::HooksUnrecorded => (
            "a subagent's transcript omits what hooks said",
            &*format!(
                "Its calls were not checked against hooks. Versions from {SUBAGENT_HOOKS_SINCE} record them."
            ),
        ),
        ItemKind::BlocksUnrecorded => (
            "a run of blocks may have gone on",
            "The next block would have become a prompt, and the transcript does not say whether one came.",
        ),
        ItemKind::StatusUnrecorded => {
            ("an agent may be waiting", "Its status file does not say what it is doing, or since when.")
        }
        ItemKind::ProcessUnseen => (
            "a status file says that an agent is waiting, which may have ended",
            "Its process cannot be identified from here. Audit on the machine, and in the container, where it ran.",
        ),
    };
    (title, advice.to_owned())
}

fn show(page: &mut Page, item: &AuditItem) {
    match &item.detail {
        ItemDetail::Call { call, hook, approval, seconds } => {
            page.line(&format!("  - {}", name(call)));
            let by = hook.command.as_ref().map(|command| format!(", from {command}")).unwrap_or_default();
            page.field("hook", &format!("{}{by}", hook.decision));
            if hook.malformed {
                page.field("cause", "the hook's output is not in the form that the agent accepts");
            }
            if let Some(by @ (Approval::Person | Approval::Hook)) = approval {
                page.field("approval", &format!("by a {by}, at a prompt"));
            }
            if let Some(seconds) = seconds.filter(|_| hook.decision == Decision::Ask) {
                page.field("took", &format!("{seconds:.1} s from the hook's answer to the result"));
            }
        }
        ItemDetail::Crash { call, crash } => {
            page.line(&format!("  - {}", name(call)));
            crash.command.iter().for_each(|command| page.field("hook", command));
            let exit = crash.exit.map(|code| format!("exit {code}: ")).unwrap_or_default();
            page.field("cause", &format!("{exit}{}", crash.error));
        }
        ItemDetail::Run(run) => show_run(page, run),
        ItemDetail::Agent { pid, name, front, waiting_for, seconds, attach } => {
            let name = name.as_ref().map(|name| format!(", named {name}")).unwrap_or_default();
            page.line(&format!("  - process {pid}{name}"));
            if let Some(seconds) = *seconds {
                let reason = waiting_for.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
                page.field(
                    "waiting",
                    &format!("{}{reason}", humantime::format_duration(Duration::from_secs(seconds))),
                );
            }
            match (attach, front) {
                _ if item.kind != ItemKind::Waiting => {}
                (Some(command), _) => page.field("attach", command),
                (None, Front::Host) => page.field("answer", "in the program that started it"),
                (None, Front::Terminal) => page.field("answer", "in the terminal where it runs"),
                (None, Front::Background) => {
                    page.field("answer", "from the agent's list of background sessions")
                }
            }
        }
        ItemDetail::File {} => page.line(&format!(
            "  - {}",
            item.origin.subagent.as_ref().map_or("unknown agent".into(), |id| format!("subagent {id}"))
        )),
    }
    let origin = &item.origin;
    let parts = [
        item.at.and_then(stamp),
        origin.version.as_ref().map(|version| format!("version {version}")),
        origin.cwd.as_ref().map(|cwd| format!("in {cwd}")),
    ];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    if !parts.is_empty() {
        page.field("when", &parts.join(", "));
    }
    page.field("file", &place(&item.file, item.line));
}

fn show_run(page: &mut Page, run: &BlockedCalls) {
    let parts =
        [(run.no_verdict, "for want of a verdict"), (run.unattributed, "refused with no cause on record")];
    let parts: String = parts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, how)| format!(", {count} of them {how}"))
        .collect();
    page.line(&format!("  - {} in a row{parts}", counted(run.length.into(), "call")));
    run.calls.iter().for_each(|call| page.field("call", &name(call)));
}

fn summarize(page: &mut Page, report: &AuditReport) {
    let totals = &report.totals;
    let since = report.since.and_then(stamp).map(|since| format!(" since {since}")).unwrap_or_default();
    page.line(&format!(
        "Read {}{since} in {}, and {} ({}).",
        counted(totals.calls, "call"),
        counted(totals.transcripts, "transcript"),
        counted(totals.status_files, "status file"),
        counted(totals.live_agents, "live agent"),
    ));
    let (person, hook) = (totals.asks_approved_by_person, totals.asks_approved_by_hook);
    if person + hook > 0 {
        page.line(&format!("After a hook's ask, {person} approved by a person and {hook} by another hook."));
    }
    let sum = |findings| {
        report.counts.iter().filter(|(kind, _)| kind.is_finding() == findings).map(|(_, count)| count).sum()
    };
    let mut parts = vec![counted(sum(true), "finding")];
    parts.extend(
        (sum(false) > 0).then(|| format!("{} that the files cannot decide", counted(sum(false), "case"))),
    );
    parts.extend(
        (totals.unreadable > 0)
            .then(|| format!("{} that could not be read", counted(totals.unreadable, "path"))),
    );
    page.line(&parts.join(", "));
}

fn name(call: &AuditedCall) -> String {
    match (&call.tool, &call.subject) {
        (Some(tool), Some(subject)) => format!("{tool}({subject})"),
        (Some(tool), None) => tool.clone(),
        (None, _) => format!("call {}", call.id),
    }
}

fn place(file: &str, line: Option<u64>) -> String {
    line.map_or_else(|| file.to_owned(), |line| format!("{file}:{line}"))
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
