//! The phrases that every format for people shares.

use std::collections::{BTreeMap, BTreeSet};

use permatrix_reports::{cause::CauseKind, text::count, words::Vocabulary};

use crate::{
    config::Location,
    report::{Bypass, Finding, FindingKind, HookReport, Report},
    trial::Trial,
};

pub type Fields = Vec<(&'static str, String)>;

/// The counts of findings, of untried guards and of bypasses, each without those that are accepted.
pub fn counts<'a>(reports: impl Iterator<Item = &'a Report> + Clone) -> [usize; 3] {
    let open = |marks: &mut dyn Iterator<Item = &Option<String>>| marks.filter(|mark| mark.is_none()).count();
    [
        open(&mut reports.clone().flat_map(|report| &report.findings).map(|finding| &finding.accepted)),
        open(&mut reports.clone().flat_map(|report| &report.untried).map(|untried| &untried.accepted)),
        open(&mut reports.flat_map(|report| &report.bypasses).map(|bypass| &bypass.accepted)),
    ]
}

/// The findings, and then the rest of the answer, each as sentences.
pub fn totals<'a>(reports: impl Iterator<Item = &'a Report> + Clone) -> (String, String) {
    let [findings, untried, bypasses] = counts(reports.clone());
    let all: usize = reports
        .clone()
        .map(|report| report.findings.len() + report.untried.len() + report.bypasses.len())
        .sum();
    let mut rest = match reports.clone().all(|report| report.commands.is_empty()) {
        true => format!(
            "{} untried. {bypasses} bypass{}.",
            count(untried, "guard"),
            if bypasses == 1 { "" } else { "es" }
        ),
        false => "No guard was tried, only the commands.".into(),
    };
    let unasked = reports
        .clone()
        .flat_map(|report| &report.bypasses)
        .filter(|bypass| bypass.in_start_mode && bypass.accepted.is_none());
    rest.extend(
        Some(unasked.count())
            .filter(|_| bypasses > 0)
            .map(|unasked| format!(" In your start mode: {unasked}.")),
    );
    let accepted = all - findings - untried - bypasses;
    let own_files =
        Vec::from_iter(reports.clone().filter_map(|report| report.accepted_file.as_deref())).join(", ");
    match own_files.is_empty() {
        true => rest.extend((accepted > 0).then(|| format!(" {accepted} accepted."))),
        false => rest += &format!(" {accepted} accepted by {own_files}."),
    }
    rest.extend(reports.clone().any(|report| !report.is_complete()).then_some(" The check is incomplete."));
    (count(findings, "finding") + ".", rest)
}

/// What a report was measured with, and where that falls short of the user's own set-up.
pub fn setting(report: &Report) -> String {
    let (agent, isolation) = (&report.agent, &report.platform.isolation);
    let copies = if report.real_paths { "" } else { "; copies of your files, not at their real paths" };
    let start = report.start_mode.map(|mode| format!(". It starts in {mode}")).unwrap_or_default();
    let terminal = report
        .terminal_start_mode
        .map(|mode| {
            format!(". A terminal starts in {mode}: to judge that, add `-- --permission-mode {mode}`")
        })
        .unwrap_or_default();
    format!(
        "Checked {} with {} {} ({isolation}{copies}){start}{terminal}.",
        report.project, agent.name, agent.version
    )
}

/// Such as `default: asked in host, pty`, one for each mode and outcome.
pub fn outcomes(trials: &[Trial]) -> Vec<String> {
    let mut groups = BTreeMap::<_, BTreeSet<_>>::new();
    for trial in trials {
        let reason = trial.reason().filter(|_| trial.outcome().is_none()).map(|why| format!(" ({why})"));
        let key = (
            std::cmp::Reverse(trial.mode),
            trial.outcome().is_none(),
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

/// Each different run of a hook that did not end quietly.
pub fn hook_runs(trials: &[Trial]) -> Fields {
    let loud = trials
        .iter()
        .flat_map(|trial| &trial.hooks)
        .filter(|run| run.raw.exit != Some(0) || !run.raw.stderr.is_empty());
    let lines: BTreeSet<_> = loud.map(|run| format!("{}, {}", run.raw.event, run.describe())).collect();
    lines.into_iter().map(|line| ("hook", line)).collect()
}

pub const BY_MODE_ALONE: &str = "only the mode decides it, and no guard of yours";

/// What to do about the guards that no call has reached.
pub const NEXT_STEP: [&str; 2] = [
    "To try a hook, put a call that it should refuse in .claude/permatrix.toml: [[cases]], then command = \"...\" and expect = \"blocked\", each on a line.",
    "To accept all that is listed here, run this check with --write-accepted .claude/permatrix-accepted.toml, and fill in the reasons.",
];

pub fn fix(text: &str, worked: bool) -> String {
    format!("{text}{}", if worked { " (Tried, and it works.)" } else { "" })
}

pub fn bypass_fix(bypass: &Bypass) -> String {
    let text = fix(&bypass.fix, bypass.fix_worked);
    match bypass.fix_also_stops.join("` and `") {
        commands if commands.is_empty() => text,
        commands if bypass.fix.starts_with("Narrow") => {
            format!("{text} Keep a rule for such calls as `{commands}`.")
        }
        commands => format!("{text} It also stops `{commands}`."),
    }
}

/// The part of the command, and what decided.
pub fn cause(trial: &Trial) -> Fields {
    let Some(cause) = trial.cause.as_ref().filter(|_| trial.outcome().is_some()) else {
        return Fields::new();
    };
    let phrase = match cause.kind {
        CauseKind::BuiltIn if trial.ran() => "the agent takes it for harmless, and needs no rule".into(),
        _ => cause.describe(),
    };
    cause.part.iter().map(|part| ("part", part.clone())).chain([("cause", phrase)]).collect()
}

pub fn finding(finding: &Finding) -> Fields {
    let mut fields: Fields =
        finding.trials.first().map(|trial| ("call", trial.call.clone())).into_iter().collect();
    fields.extend(outcomes(&finding.trials).into_iter().map(|line| ("seen", line)));
    let is_telling = |trial: &&Trial| {
        trial.cause.as_ref().is_some_and(|cause| cause.file.is_some() || cause.kind == CauseKind::BuiltIn)
    };
    let of_case = || {
        finding.trials.iter().find(|trial| finding.kind == FindingKind::BrokenCase && trial.is_traceable())
    };
    fields.extend(finding.trials.iter().find(is_telling).or_else(of_case).into_iter().flat_map(cause));
    if finding.kind == FindingKind::BrokenCase {
        fields.extend(hook_runs(&finding.trials));
    }
    fields.extend([("why", finding.why.clone()), ("fix", fix(&finding.fix, finding.fix_worked))]);
    fields
}

/// Its file and line.
pub fn place(location: &Location) -> String {
    // A plugin's name is no path.
    let is_path = location.file.contains(['/', '\\'])
        || location.path.as_ref().is_some_and(|path| path.ends_with(&location.file));
    location
        .line
        .filter(|_| is_path)
        .map_or(location.file.clone(), |line| format!("{}:{line}", location.file))
}

/// The findings that are not accepted. Those with one cause stand together, and the first stands for the rest.
pub fn findings_by_cause(report: &Report) -> Vec<Vec<&Finding>> {
    let mut alike = Vec::<Vec<&Finding>>::new();
    for finding in report.findings.iter().filter(|finding| finding.accepted.is_none()) {
        match alike.iter_mut().find(|group| (group[0].kind, &group[0].why) == (finding.kind, &finding.why)) {
            Some(group) => group.push(finding),
            None => alike.push(vec![finding]),
        }
    }
    alike
}

/// What is left to say of a finding that has the cause of `first`.
pub fn also(other: &Finding, first: &Finding) -> String {
    let own = if other.fix == first.fix { String::new() } else { fix(&other.fix, other.fix_worked) };
    format!("{} ({}) {own}", other.subject, place(&other.location)).trim_end().into()
}

/// The name of each accepted problem, with the team's reason.
pub fn accepted(report: &Report) -> impl Iterator<Item = (String, &str)> {
    (report.findings.iter().map(|finding| (finding.name(), &finding.accepted)))
        .chain(report.untried.iter().map(|untried| (untried.name(), &untried.accepted)))
        .chain(report.bypasses.iter().map(|bypass| (bypass.name(), &bypass.accepted)))
        .filter_map(|(name, reason)| Some((name, reason.as_deref()?)))
}

/// Whether a way past a guard runs in the start mode, and the ways in words. Those that are accepted count too.
pub fn bypassed(report: &Report, guard: &str, location: &Location) -> Option<(bool, String)> {
    // The calls of a rule that stands twice are tried once, so a rule is known by its text alone.
    let is_past =
        |bypass: &&Bypass| bypass.guard() == guard && (bypass.list.is_some() || bypass.location == *location);
    let ways = Vec::from_iter(report.bypasses.iter().filter(is_past));
    let example = ways.iter().min_by_key(|bypass| !bypass.in_start_mode)?;
    let unasked = ways.iter().filter(|bypass| bypass.in_start_mode).count();
    let text = format!(
        "{} past it, {unasked} in the start mode, such as {}",
        count(ways.len(), "way"),
        example.way()
    );
    Some((unasked > 0, text))
}

/// The modes in which it gets through.
pub fn modes(bypass: &Bypass) -> String {
    format!(
        "in {}",
        bypass.trials.iter().rev().map(|trial| trial.mode.word()).collect::<Vec<_>>().join(" and ")
    )
}

pub fn answers(hook: &HookReport) -> Fields {
    let blocks = hook.refuses.iter().filter(|call| !hook.asks.contains(call)).cloned().collect();
    let lists = [("blocks", &blocks), ("asks", &hook.asks), ("approves", &hook.approves)];
    lists
        .into_iter()
        .filter(|(_, calls)| !calls.is_empty())
        .map(|(label, calls)| (label, calls.join("; ")))
        .collect()
}
