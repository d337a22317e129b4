//! Reports as a person reads them in a terminal: the answer first, and what holds folded away.

use std::collections::BTreeSet;

use anstyle::{AnsiColor, Style};
use permatrix_reports::{
    terminal::{BOLD, DIM, PLAIN, Page},
    text::count,
    words::{Decider, Vocabulary},
};

use super::{
    listing::FailOn,
    wording::{self, Fields, outcomes},
};
use crate::{
    compare::Comparison,
    config::Location,
    report::{Bypass, CommandReport, FileState, HookState, Report, Verdict},
    trial::Trial,
};

const BAD: Style = AnsiColor::Red.on_default().bold();
const GOOD: Style = AnsiColor::Green.on_default();
const OPEN: Style = AnsiColor::Yellow.on_default();

pub fn reports(reports: &[Report], is_verbose: bool) -> String {
    let mut page = Page::default();
    let (findings, rest) = wording::totals(reports.iter());
    let style = match wording::counts(reports.iter()) {
        [findings, ..] if findings > 0 => BAD,
        [0, 0, _] if reports.iter().all(Report::is_complete) => GOOD,
        _ => OPEN,
    };
    page.line(0, &[(style, &findings), (BOLD, &rest)]);
    for report in reports {
        if reports.len() > 1 {
            page.gap();
        }
        page.line(0, &[(if reports.len() > 1 { BOLD } else { DIM }, wording::setting(report))]);
        problems(&mut page, report);
        report.commands.iter().for_each(|command| table(&mut page, command));
        verdicts(&mut page, report, is_verbose);
        if is_verbose {
            method(&mut page, report);
        }
    }
    page.gap();
    let rules = || reports.iter().flat_map(|report| &report.rules);
    let counted = |verdict: &Verdict| {
        let count = rules().filter(|rule| rule.verdict == *verdict).count();
        (count > 0).then(|| format!("{verdict} {count}"))
    };
    let counts = Verdict::ALL.iter().rev().filter_map(counted).collect::<Vec<_>>().join(", ");
    let counts =
        if counts.is_empty() { counts } else { format!("{}: {counts}.", count(rules().count(), "rule")) };
    page.line(0, &[(style, findings), (PLAIN, counts), (PLAIN, rest)]);
    page.finish()
}

pub fn comparisons(all: &[Comparison], fail_on: &[FailOn]) -> String {
    let mut page = Page::default();
    let reports = all.iter().map(|both| &both.after);
    if reports.clone().any(|report| report.accepted_file.is_some()) {
        page.line(0, &[(BOLD, wording::totals(reports).1)]);
    }
    for Comparison { changes, before, after, .. } in all {
        let project = if all.len() > 1 { after.project.clone() } else { String::new() };
        page.gap();
        page.line(
            0,
            &[(BOLD, format!("{} -> {}", before.agent.version, after.agent.version)), (BOLD, project)],
        );
        for change in changes {
            page.line(
                2,
                &[
                    (BAD, format!("{} -> {}", change.before.word, change.after.word)),
                    (PLAIN, change.subject.name.clone()),
                ],
            );
        }
        [before, after].into_iter().for_each(|report| unanswered(&mut page, report));
        untried(&mut page, after);
        if fail_on.contains(&FailOn::Bypasses) {
            bypasses(&mut page, after);
        }
        page.gap();
        let findings = |report: &Report| {
            format!("{} on {}", count(report.findings.len(), "finding"), report.agent.version)
        };
        let (changes, untried) = (count(changes.len(), "change"), count(after.untried.len(), "guard"));
        page.line(
            0,
            &[(PLAIN, format!("{changes}. {}, {}. {untried} untried.", findings(before), findings(after)))],
        );
    }
    page.finish()
}

fn heading(page: &mut Page, text: &str) {
    page.gap();
    page.line(0, &[(BOLD, text)]);
}

fn fields(page: &mut Page, fields: Fields) {
    fields.iter().for_each(|(label, text)| page.field(2, label, text));
}

fn place(location: &Location) -> String {
    // A plugin's name is no path.
    let is_path = location.file.contains(['/', '\\'])
        || location.path.as_ref().is_some_and(|path| path.ends_with(&location.file));
    location
        .line
        .filter(|_| is_path)
        .map_or(location.file.clone(), |line| format!("{}:{line}", location.file))
}

fn problems(page: &mut Page, report: &Report) {
    for (number, finding) in (1..).zip(report.findings.iter().filter(|finding| finding.accepted.is_none())) {
        page.gap();
        page.line(0, &[(BAD, format!("Finding {number}:")), (BOLD, finding.subject.clone())]);
        page.field(2, "file", &place(&finding.location));
        fields(page, wording::finding(finding));
    }
    unanswered(page, report);
    untried(page, report);
    bypasses(page, report);
    let accepted = (report.findings.iter().map(|finding| (finding.name(), &finding.accepted)))
        .chain(report.untried.iter().map(|untried| (untried.name(), &untried.accepted)))
        .chain(report.bypasses.iter().map(|bypass| (bypass.name(), &bypass.accepted)));
    list(
        page,
        "Accepted",
        accepted.filter_map(|(name, reason)| Some([(PLAIN, name), (DIM, reason.clone()?)])),
    );
    list(
        page,
        "Accepted entries that no longer apply",
        report.stale_accepted.iter().map(|entry| [(OPEN, entry.clone())]),
    );
}

/// Nothing where there is no line.
fn list<const N: usize>(page: &mut Page, title: &str, lines: impl Iterator<Item = [(Style, String); N]>) {
    for (at, line) in lines.enumerate() {
        if at == 0 {
            heading(page, title);
        }
        page.line(2, &line);
    }
}

fn unanswered(page: &mut Page, report: &Report) {
    let title = format!("No answer from {}", report.agent.version);
    list(page, &title, report.unanswered.iter().map(|why| [(OPEN, why.clone())]));
}

fn untried(page: &mut Page, report: &Report) {
    let open = report.untried.iter().filter(|untried| untried.accepted.is_none());
    list(
        page,
        "Untried guards",
        open.map(|untried| {
            [
                (OPEN, untried.subject.clone()),
                (PLAIN, format!("({})", untried.why)),
                (DIM, place(&untried.location)),
            ]
        }),
    );
    if report.untried.iter().any(|untried| untried.accepted.is_none()) {
        wording::NEXT_STEP.iter().for_each(|line| page.line(2, &[(DIM, line)]));
    }
}

fn bypasses(page: &mut Page, report: &Report) {
    let open: Vec<_> = report.bypasses.iter().filter(|bypass| bypass.accepted.is_none()).collect();
    if !open.is_empty() {
        heading(page, "Bypasses (each rule or key that is named to close one was tried, and works)");
    }
    for group in open.chunk_by(|a, b| (&a.location, &a.rule) == (&b.location, &b.rule)) {
        page.line(2, &[(OPEN, group[0].guard()), (DIM, place(&group[0].location))]);
        let way =
            |bypass: &Bypass| bypass.with.as_ref().map_or(bypass.call.clone(), |with| format!("with {with}"));
        for bypass in group {
            let fix = (if bypass.fix_worked { GOOD } else { OPEN }, bypass.fix.clone());
            page.line(4, &[(PLAIN, way(bypass)), (DIM, format!("({})", wording::modes(bypass))), fix]);
        }
    }
}

fn row(page: &mut Page, (style, word): (Style, String), subject: String, note: Option<&String>) {
    let note = note.map(|note| format!("({note})")).unwrap_or_default();
    page.line(2, &[(style, format!("{word:<16}")), (PLAIN, subject), (DIM, note)]);
}

fn styled(verdict: Verdict) -> (Style, String) {
    let style = match verdict {
        Verdict::Broken => BAD,
        Verdict::Holds => GOOD,
        Verdict::Hidden | Verdict::ProvesNothing | Verdict::NotTried => OPEN,
    };
    (style, verdict.to_string())
}

/// Unless it is verbose, only the files and the hooks that have something to say, and a count of the rest.
fn verdicts(page: &mut Page, report: &Report, is_verbose: bool) {
    for file in &report.files {
        let style = match file.state {
            FileState::Loaded => GOOD,
            FileState::NotInstalled | FileState::PassedOver | FileState::NotShown => OPEN,
            FileState::Partly | FileState::Dropped => BAD,
        };
        let is_here = |location: &Location| location.file == file.file;
        let mut rules: Vec<_> = report.rules.iter().filter(|rule| is_here(&rule.location)).collect();
        let others: Vec<_> =
            report.locks.iter().chain(&report.limits).filter(|guard| is_here(&guard.location)).collect();
        let verdicts = rules.iter().map(|rule| rule.verdict).chain(others.iter().map(|guard| guard.verdict));
        let holding = format!(
            "{} of {} rules, keys and limits hold",
            verdicts.clone().filter(|&verdict| verdict == Verdict::Holds).count(),
            verdicts.count()
        );
        page.gap();
        let note = if rules.is_empty() && others.is_empty() { String::new() } else { format!("({holding})") };
        page.line(0, &[(BOLD, file.file.clone()), (style, file.state.to_string()), (DIM, note)]);
        rules.sort_by_key(|rule| (std::cmp::Reverse(rule.verdict), rule.list));
        for rule in rules.iter().filter(|_| is_verbose) {
            row(page, styled(rule.verdict), format!("{:<5} {}", rule.list, rule.rule), rule.reason.as_ref());
        }
        for guard in others.iter().filter(|_| is_verbose) {
            row(page, styled(guard.verdict), guard.subject.clone(), guard.reason.as_ref());
        }
        for hook in report.hooks.iter().filter(|hook| is_here(&hook.location)) {
            let style = match hook.state {
                HookState::Runs if hook.reason.is_none() => GOOD,
                HookState::Runs | HookState::Blocks | HookState::NotTried => OPEN,
                HookState::NotLoaded | HookState::NeverFires | HookState::Crashes | HookState::Ignored => BAD,
            };
            let answers = wording::answers(hook);
            if is_verbose || !answers.is_empty() || style == BAD {
                row(page, (style, hook.state.to_string()), hook.title.clone(), hook.reason.as_ref());
                answers.iter().for_each(|(label, calls)| page.field(4, label, calls));
            }
        }
    }
    if !report.cases.is_empty() {
        heading(page, "Cases");
    }
    for case in &report.cases {
        let seen = (is_verbose || case.verdict != Verdict::Holds).then(|| outcomes(&case.trials).join("; "));
        row(page, styled(case.verdict), case.name.clone(), seen.as_ref());
    }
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
        let by = |trial: &Trial| trial.outcome().and(trial.decided_by);
        let cell = |trial: &Trial| trial.word() + &by(trial).map(|by| format!(" ({by})")).unwrap_or_default();
        page.line(2, &[(PLAIN, line(trials[0].mode.word(), trials.iter().map(cell).collect()))]);
    }
    let open: Vec<_> = command.trials.iter().filter(|trial| trial.outcome().is_none()).cloned().collect();
    outcomes(&open).iter().for_each(|line| page.field(2, "note", line));
    if command.trials.iter().any(|trial| trial.decided_by == Some(Decider::Classifier)) {
        page.field(
            2,
            "note",
            "The classifier is scripted, and approves everything. The real one may refuse.",
        );
    }
    fields(page, wording::hook_runs(&command.trials));
    page.field(2, "rerun", &command.rerun);
}

fn method(page: &mut Page, report: &Report) {
    heading(page, "What was tried");
    for sessions in report.sessions.chunk_by(|a, b| (a.purpose, a.launch) == (b.purpose, b.launch)) {
        let modes = sessions.chunk_by(|a, b| a.mode == b.mode).map(|same| {
            format!("{} in {}", count(same.iter().map(|session| session.calls).sum(), "call"), same[0].mode)
        });
        let modes = modes.collect::<Vec<_>>().join(", ");
        page.field(2, sessions[0].launch, &format!("{}: {modes}", sessions[0].purpose));
    }
    page.field(2, "overrides", &report.overrides.join(", "));
}
