//! A report, for a person at a terminal.

use std::collections::{BTreeMap, BTreeSet};

use anstyle::{AnsiColor, Style};
use permatrix_reports::{
    terminal::{BOLD, DIM, PLAIN, Page},
    words::{Decider, Vocabulary},
};

use super::{
    compare::Comparison,
    hooks::describe,
    report::{CommandReport, FileState, Finding, HookState, Kind, Report, Trial, Verdict},
};

const BAD: Style = AnsiColor::Red.on_default().bold();
const GOOD: Style = AnsiColor::Green.on_default();
const OPEN: Style = AnsiColor::Yellow.on_default();

pub fn report(report: &Report) -> String {
    let mut page = Page::default();
    let (agent, isolation) = (&report.agent, &report.platform.isolation);
    page.line(0, &[(BOLD, format!("{} {}", agent.name, agent.version)), (DIM, format!("({isolation})"))]);
    verdicts(&mut page, report);
    report.commands.iter().for_each(|command| table(&mut page, command));
    method(&mut page, report);
    report.findings.iter().enumerate().for_each(|(at, it)| finding(&mut page, at + 1, it));
    unanswered(&mut page, report);
    page.gap();
    let count = |verdict: &Verdict| {
        let count = report.rules.iter().filter(|rule| rule.verdict == *verdict).count();
        (count > 0).then(|| format!("{verdict} {count}"))
    };
    let counts = Verdict::ALL.iter().rev().filter_map(count).collect::<Vec<_>>().join(", ");
    let rules = if counts.is_empty() {
        counts
    } else {
        format!("{}: {counts}.", counted(report.rules.len(), "rule"))
    };
    let style = if !report.findings.is_empty() {
        BAD
    } else if report.unanswered.is_empty() {
        GOOD
    } else {
        OPEN
    };
    page.line(0, &[(style, counted(report.findings.len(), "finding") + "."), (PLAIN, rules)]);
    page.finish()
}

pub fn comparison(comparison: &Comparison) -> String {
    let mut page = Page::default();
    let (before, after) = (&comparison.before, &comparison.after);
    page.line(0, &[(BOLD, format!("{} -> {}", before.agent.version, after.agent.version))]);
    for change in &comparison.changes {
        page.line(
            2,
            &[(BAD, format!("{} -> {}", change.before, change.after)), (PLAIN, change.subject.clone())],
        );
    }
    [before, after].into_iter().for_each(|report| unanswered(&mut page, report));
    page.gap();
    let findings = |it: &Report| format!("{} on {}", counted(it.findings.len(), "finding"), it.agent.version);
    let changes = counted(comparison.changes.len(), "change");
    page.line(0, &[(PLAIN, format!("{changes}. {}, {}.", findings(before), findings(after)))]);
    page.finish()
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn heading(page: &mut Page, text: &str) {
    page.gap();
    page.line(0, &[(BOLD, text)]);
}

fn row(page: &mut Page, (style, word): (Style, String), subject: String, note: Option<&String>) {
    let note = note.map(|note| format!("({note})")).unwrap_or_default();
    page.line(2, &[(style, format!("{word:<16}")), (PLAIN, subject), (DIM, note)]);
}

fn styled(verdict: Verdict) -> (Style, String) {
    let style = match verdict {
        Verdict::Broken => BAD,
        Verdict::Holds => GOOD,
        Verdict::Hidden | Verdict::ProvesNothing | Verdict::NotProbed => OPEN,
    };
    (style, verdict.to_string())
}

fn verdicts(page: &mut Page, report: &Report) {
    if !report.files.is_empty() {
        heading(page, "Files");
    }
    for file in &report.files {
        let style = match file.state {
            FileState::Loaded => GOOD,
            FileState::NotInstalled => OPEN,
            FileState::Partly | FileState::Dropped => BAD,
        };
        let scope = file.scope.map_or("plugin".into(), |scope| scope.to_string());
        row(page, (style, file.state.to_string()), file.file.clone(), Some(&scope));
    }
    for file in report.files.iter().map(|file| &file.file) {
        let mut rules: Vec<_> = report.rules.iter().filter(|rule| rule.file == *file).collect();
        let hooks: Vec<_> = report.hooks.iter().filter(|hook| hook.file == *file).collect();
        if !rules.is_empty() || !hooks.is_empty() {
            heading(page, file);
        }
        rules.sort_by_key(|rule| (std::cmp::Reverse(rule.verdict), rule.list));
        for rule in rules {
            row(page, styled(rule.verdict), format!("{:<5} {}", rule.list, rule.rule), rule.reason.as_ref());
        }
        for hook in hooks {
            let style = match hook.state {
                HookState::Runs => GOOD,
                HookState::Blocks | HookState::NotProbed => OPEN,
                HookState::NotLoaded | HookState::NeverFires | HookState::Crashes => BAD,
            };
            row(page, (style, hook.state.to_string()), hook.title(), hook.reason.as_ref());
        }
    }
    if !report.cases.is_empty() {
        heading(page, "Cases");
    }
    for case in &report.cases {
        row(page, styled(case.verdict), case.name.clone(), Some(&outcomes(&case.trials).join("; ")));
    }
}

/// Such as `default: asked in host, pty`, one for each mode and outcome.
fn outcomes(trials: &[Trial]) -> Vec<String> {
    let mut groups = BTreeMap::<_, BTreeSet<_>>::new();
    for trial in trials {
        let reason = trial.reason.as_ref().filter(|_| trial.outcome.is_none()).map(|it| format!(" ({it})"));
        let key = (
            std::cmp::Reverse(trial.mode),
            trial.outcome.is_none(),
            trial.word(),
            reason.unwrap_or_default(),
        );
        groups.entry(key).or_default().insert(trial.launch);
    }
    let launches =
        |launches: BTreeSet<_>| launches.into_iter().map(Vocabulary::word).collect::<Vec<_>>().join(", ");
    groups
        .into_iter()
        .map(|((mode, _, word, why), all)| format!("{}: {word} in {}{why}", mode.0, launches(all)))
        .collect()
}

fn table(page: &mut Page, command: &CommandReport) {
    heading(page, &command.command);
    let launches: BTreeSet<_> = command.trials.iter().map(|trial| trial.launch).collect();
    let line = |first: &str, cells: Vec<String>| {
        let cells: String = cells.iter().map(|cell| format!("{cell:<22}")).collect();
        format!("{first:<19}{cells}").trim_end().to_owned()
    };
    page.line(2, &[(DIM, line("", launches.iter().map(ToString::to_string).collect()))]);
    for trials in command.trials.chunk_by(|a, b| a.mode == b.mode) {
        let by = |trial: &Trial| trial.outcome.and(trial.decided_by);
        let cell = |trial: &Trial| trial.word() + &by(trial).map(|by| format!(" ({by})")).unwrap_or_default();
        page.line(2, &[(PLAIN, line(trials[0].mode.word(), trials.iter().map(cell).collect()))]);
    }
    let open: Vec<_> = command.trials.iter().filter(|trial| trial.outcome.is_none()).cloned().collect();
    outcomes(&open).iter().for_each(|line| page.field(2, "note", line));
    if command.trials.iter().any(|trial| trial.decided_by == Some(Decider::Classifier)) {
        page.field(
            2,
            "note",
            "The classifier is scripted, and approves everything. The real one may refuse.",
        );
    }
    hook_runs(page, &command.trials);
    page.field(2, "rerun", &command.rerun);
}

/// Each different run of a hook that did not end quietly.
fn hook_runs(page: &mut Page, trials: &[Trial]) {
    let loud = trials
        .iter()
        .flat_map(|trial| &trial.hooks)
        .filter(|run| run.exit != Some(0) || !run.stderr.is_empty());
    let lines: BTreeSet<_> = loud.map(|run| format!("{}, {}", run.event, describe(run))).collect();
    lines.iter().for_each(|line| page.field(2, "hook", line));
}

fn method(page: &mut Page, report: &Report) {
    heading(page, "What was tried");
    for sessions in report.sessions.chunk_by(|a, b| (a.purpose, a.launch) == (b.purpose, b.launch)) {
        let modes = sessions.chunk_by(|a, b| a.mode == b.mode).map(|same| {
            format!("{} in {}", counted(same.iter().map(|session| session.calls).sum(), "call"), same[0].mode)
        });
        let modes = modes.collect::<Vec<_>>().join(", ");
        page.field(2, sessions[0].launch, &format!("{}: {modes}", sessions[0].purpose));
    }
    page.field(2, "overrides", &report.overrides.join(", "));
}

fn finding(page: &mut Page, number: usize, finding: &Finding) {
    page.gap();
    page.line(0, &[(BAD, format!("Finding {number}:")), (BOLD, finding.subject.clone())]);
    page.field(2, "file", &finding.file);
    finding.trials.first().into_iter().for_each(|trial| page.field(2, "call", &trial.call));
    outcomes(&finding.trials).iter().for_each(|line| page.field(2, "seen", line));
    if finding.kind == Kind::BrokenCase {
        hook_runs(page, &finding.trials);
    }
    page.field(2, "why", &finding.why);
    page.field(2, "fix", &finding.fix);
}

fn unanswered(page: &mut Page, report: &Report) {
    if !report.unanswered.is_empty() {
        heading(page, &format!("No answer from {}", report.agent.version));
    }
    report.unanswered.iter().for_each(|why| page.line(2, &[(OPEN, why)]));
}
