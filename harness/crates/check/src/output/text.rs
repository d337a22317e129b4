//! Reports as a person reads them in a terminal: the answer first, and what holds folded away.

use anstyle::{AnsiColor, Style};
use permatrix_reports::{
    terminal::{BOLD, DIM, PLAIN, Page},
    text::count,
    words::Vocabulary,
};

use super::{
    RenderOptions,
    bypasses::families,
    command,
    listing::FailOn,
    replay, rules,
    section::Section,
    upgrade,
    wording::{self, Fields, outcomes, place},
};
use crate::{
    compare::{Comparison, groups::Effect},
    config::Location,
    report::{CaseReport, FileState, HookState, Report, Verdict},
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
        if let Some(fix) = &report.fix {
            heading(&mut page, &rules::fix_summary(fix));
            sections(&mut page, rules::fix_sections(fix), is_verbose);
        }
        for answer in &report.commands {
            command::text(&mut page, answer, Some(answer.explained.mode) == report.start_mode);
        }
        if let Some(replay) = &report.replay {
            heading(&mut page, &replay::summary(replay));
            sections(&mut page, replay::sections(replay), is_verbose);
        }
        problems(&mut page, report, is_verbose);
        sections(&mut page, rules::sections(report), is_verbose);
        list(
            &mut page,
            "Keys that permatrix does not know",
            report.unknown_keys.iter().map(|key| [(DIM, key.clone())]),
        );
        cases(&mut page, report, is_verbose);
        if is_verbose {
            verdicts(&mut page, report);
            method(&mut page, report);
        }
    }
    // The answer about a command is short, and its last line would only repeat the first.
    if reports.iter().all(|report| !report.commands.is_empty()) {
        return page.finish();
    }
    page.gap();
    let all = || reports.iter();
    let hooks = all().flat_map(|report| &report.hooks).filter(|hook| hook.holds()).count();
    let counts = [
        tally("rule", all().flat_map(|report| &report.rules).map(|rule| rule.verdict).collect()),
        tally(
            "key or limit",
            all()
                .flat_map(|report| report.locks.iter().chain(&report.limits))
                .map(|guard| guard.verdict)
                .collect(),
        ),
        tally("case", all().flat_map(|report| &report.cases).map(|case| case.verdict).collect()),
        if hooks > 0 { format!("Hooks that hold: {hooks}.") } else { String::new() },
    ];
    let counts = counts.map(|text| (PLAIN, text.replace("key or limits", "keys and limits")));
    page.line(0, &[&[(style, findings)], &counts[..], &[(PLAIN, rest)]].concat());
    page.finish()
}

pub fn comparisons(all: &[Comparison], options: &RenderOptions) -> String {
    let mut page = Page::default();
    let reports = all.iter().map(|both| &both.after);
    if reports.clone().any(|report| report.accepted_file.is_some()) {
        page.line(0, &[(BOLD, wording::totals(reports).1)]);
    }
    for both @ Comparison { before, after, .. } in all {
        let project = if all.len() > 1 { format!("{}:", after.project) } else { String::new() };
        page.gap();
        page.line(0, &[(BOLD, project), (BOLD, upgrade::headline(both))]);
        for (effect, line) in upgrade::gist(both) {
            page.line(
                2,
                &[(if effect == Effect::Looser && !line.ends_with("nothing.") { BAD } else { PLAIN }, line)],
            );
        }
        upgrade::extent(both).iter().for_each(|line| page.line(0, &[(DIM, line)]));
        sections(&mut page, upgrade::changes(both), options.is_verbose);
        [before, after].into_iter().for_each(|report| unanswered(&mut page, report));
        untried(&mut page, after);
        if options.fail_on.contains(&FailOn::Bypasses) {
            [true, false]
                .into_iter()
                .for_each(|in_start_mode| bypasses(&mut page, after, in_start_mode, false));
        }
        sections(&mut page, vec![upgrade::history(both)], options.is_verbose);
        let every_change = both.changes.iter().filter(|_| options.is_verbose);
        let lines = every_change.map(|change| {
            [
                (OPEN, format!("{} -> {}", change.before.word, change.after.word)),
                (PLAIN, change.subject.name.clone()),
            ]
        });
        list(&mut page, "Every change", lines);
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

fn problems(page: &mut Page, report: &Report, is_verbose: bool) {
    let alike = match is_verbose {
        true => {
            report.findings.iter().filter(|finding| finding.accepted.is_none()).map(|one| vec![one]).collect()
        }
        false => wording::findings_by_cause(report),
    };
    let mut number = 1;
    for group in alike {
        let (first, last) = (group[0], number + group.len() - 1);
        let title = if last == number {
            format!("Finding {number}:")
        } else {
            format!("Findings {number} to {last}:")
        };
        page.gap();
        page.line(0, &[(BAD, title), (BOLD, first.subject.clone())]);
        page.field(2, "file", &place(&first.location));
        fields(page, wording::finding(first));
        group[1..].iter().for_each(|other| page.field(2, "also", &wording::also(other, first)));
        number = last + 1;
    }
    bypasses(page, report, true, is_verbose);
    unanswered(page, report);
    untried(page, report);
    bypasses(page, report, false, is_verbose);
    list(
        page,
        "Accepted",
        wording::accepted(report).map(|(name, reason)| [(PLAIN, name), (DIM, reason.into())]),
    );
    list(
        page,
        "Accepted entries that no longer apply",
        report.stale_accepted.iter().map(|entry| [(OPEN, entry.clone())]),
    );
}

fn sections(page: &mut Page, sections: Vec<Section>, is_verbose: bool) {
    for section in sections.into_iter().filter(|section| !section.entries.is_empty()) {
        heading(page, &section.heading);
        let shown = if is_verbose { usize::MAX } else { section.shown };
        for entry in section.entries.iter().take(shown) {
            let place = entry.location.iter().map(|location| format!("({})", place(location))).collect();
            page.line(2, &[(OPEN, &entry.title), (PLAIN, &entry.note), (DIM, &place)]);
            entry
                .fields
                .iter()
                .chain(&entry.private_fields)
                .for_each(|(label, text)| page.field(4, label, text));
        }
        let rest = section.entries.len().saturating_sub(shown);
        let rest = if rest > 0 { format!("--verbose lists {rest} more.") } else { String::new() };
        page.line(2, &[(DIM, rest), (DIM, section.advice.unwrap_or_default())]);
    }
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
    let mut open: Vec<_> = open.collect();
    open.sort_by_key(|untried| &untried.why);
    if !open.is_empty() {
        heading(page, "Untried guards");
    }
    for alike in open.chunk_by(|a, b| a.why == b.why) {
        alike.iter().for_each(|untried| {
            page.line(
                2,
                &[
                    (OPEN, untried.subject.clone()),
                    (
                        DIM,
                        Some(place(&untried.location))
                            .filter(|place| !untried.subject.ends_with(place))
                            .unwrap_or_default(),
                    ),
                ],
            )
        });
        page.field(4, "why", &alike[0].why);
    }
    if report.untried.iter().any(|untried| untried.accepted.is_none()) {
        wording::NEXT_STEP.iter().for_each(|line| page.line(2, &[(DIM, line)]));
    }
}

fn bypasses(page: &mut Page, report: &Report, in_start_mode: bool, is_verbose: bool) {
    let families =
        families(report, is_verbose).into_iter().filter(|family| family.in_start_mode == in_start_mode);
    for (at, family) in families.enumerate() {
        if at == 0 {
            heading(
                page,
                if in_start_mode {
                    "Bypasses that run unasked in your start mode"
                } else {
                    "Bypasses that need another mode or setting"
                },
            );
        }
        page.line(2, &[(OPEN, family.title)]);
        family.fields.iter().for_each(|(label, text)| page.field(4, label, text));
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

/// Each file, with what became of every guard in it.
fn verdicts(page: &mut Page, report: &Report) {
    for file in &report.files {
        let style = match file.state {
            FileState::Loaded => GOOD,
            FileState::NotInstalled | FileState::PassedOver | FileState::NotShown => OPEN,
            FileState::Partly | FileState::Dropped => BAD,
        };
        page.gap();
        page.line(0, &[(BOLD, file.file.clone()), (style, file.state.to_string())]);
        let is_here = |location: &Location| location.file == file.file;
        let mut rules: Vec<_> = report.rules.iter().filter(|rule| is_here(&rule.location)).collect();
        rules.sort_by_key(|rule| (std::cmp::Reverse(rule.verdict), rule.list));
        for rule in rules {
            row(page, styled(rule.verdict), format!("{:<5} {}", rule.list, rule.rule), rule.reason.as_ref());
        }
        for guard in report.locks.iter().chain(&report.limits).filter(|guard| is_here(&guard.location)) {
            row(page, styled(guard.verdict), guard.subject.clone(), guard.reason.as_ref());
        }
        for hook in report.hooks.iter().filter(|hook| is_here(&hook.location)) {
            let style = match hook.state {
                HookState::Runs if hook.reason.is_none() => GOOD,
                HookState::Runs | HookState::Blocks | HookState::NotTried => OPEN,
                _ => BAD,
            };
            row(page, (style, hook.state.to_string()), hook.title.clone(), hook.reason.as_ref());
            wording::answers(hook).iter().for_each(|(label, calls)| page.field(4, label, calls));
        }
    }
}

/// Unless it is verbose, only those with something to say that no finding has said.
fn cases(page: &mut Page, report: &Report, is_verbose: bool) {
    let is_notable = |case: &&CaseReport| {
        case.verdict == Verdict::ProvesNothing || case.verdict == Verdict::Holds && case.by_mode_alone
    };
    for (at, case) in report.cases.iter().filter(|case| is_verbose || is_notable(case)).enumerate() {
        if at == 0 {
            heading(page, "Cases");
        }
        let note = if case.by_mode_alone {
            wording::BY_MODE_ALONE.into()
        } else {
            outcomes(&case.trials).join("; ")
        };
        row(page, styled(case.verdict), case.name.clone(), Some(&note));
        let traced = case.trials.iter().find(|trial| is_verbose && trial.is_traceable());
        traced.into_iter().flat_map(wording::cause).for_each(|(label, text)| page.field(4, label, &text));
    }
}

/// Such as `3 rules: holds 2, broken 1.` Nothing where there are none.
fn tally(noun: &str, verdicts: Vec<Verdict>) -> String {
    let counted = |verdict: &Verdict| {
        let count = verdicts.iter().filter(|seen| *seen == verdict).count();
        (count > 0).then(|| format!("{verdict} {count}"))
    };
    let counts = Vec::from_iter(Verdict::ALL.iter().rev().filter_map(counted)).join(", ");
    if verdicts.is_empty() { counts } else { format!("{}: {counts}.", count(verdicts.len(), noun)) }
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
