//! The sections of the page that list what was seen to work. A guard is green only where nothing got past it.

use permatrix_reports::check_page::{Entry, Section, Tone};

use super::section;
use crate::{
    config::{List, Location},
    output::wording::{self, Fields},
    report::{HookState, Report, RuleReport, Verdict},
    trial::Trial,
};

const SAMPLED: &str =
    "In looser modes only a few guards of each kind are tried, and one like this was bypassed there.";

pub fn sections(report: &Report) -> [Section; 4] {
    let (mut whole, mut partial) = (Vec::new(), Vec::new());
    let mut add =
        |subject: String, location: &Location, mut fields: Fields, caveat: Option<(&str, String)>| {
            let bypassed = wording::bypassed(report, &subject, location);
            let chip = match (&bypassed, &caveat) {
                (Some((true, _)), _) => (Tone::Looser, "bypassed in everyday work"),
                (Some((false, _)), _) => (Tone::Caveat, "bypassed elsewhere"),
                (None, Some((word, _))) => (Tone::Caveat, *word),
                (None, None) if report.agent.fake => (Tone::Neutral, "holds on the fake agent"),
                (None, None) => (Tone::Holds, "holds"),
            };
            let (list, chip) =
                (if chip.0 < Tone::Neutral { &mut partial } else { &mut whole }, (chip.0, chip.1.into()));
            fields.extend(bypassed.map(|(_, ways)| ("but", ways)));
            fields.extend(caveat.map(|(_, why)| ("but", why)));
            list.push(Entry {
                chip: Some(chip),
                subject,
                place: wording::place(location),
                fields,
                ..Entry::default()
            });
        };
    let is_untried = |rule: &RuleReport| {
        report
            .untried
            .iter()
            .any(|untried| untried.location == rule.location && untried.subject == title(rule))
    };
    let is_open_elsewhere = |guard: &str| {
        report
            .bypasses
            .iter()
            .any(|bypass| bypass.guard() == guard && !bypass.in_start_mode && bypass.with.is_none())
    };
    let sampled = report.rules.iter().filter(|rule| is_open_elsewhere(&title(rule)));
    let open_kinds = Vec::from_iter(sampled.map(kind));
    let has_open_hook = report.hooks.iter().any(|hook| is_open_elsewhere(&hook.title));
    let like_others = |subject: &str, location, is_alike: bool| {
        (is_alike && wording::bypassed(report, subject, location).is_none())
            .then(|| ("in the start mode only", SAMPLED.into()))
    };
    for rule in report.rules.iter().filter(|rule| rule.list != List::Allow) {
        let hidden = rule.reason.clone().filter(|_| rule.verdict == Verdict::Hidden && !is_untried(rule));
        if rule.verdict == Verdict::Holds || hidden.is_some() {
            let alike = like_others(&title(rule), &rule.location, open_kinds.contains(&kind(rule)));
            let caveat = hidden.map(|why| ("behind a hook", why)).or(alike);
            add(title(rule), &rule.location, evidence(&rule.trials), caveat);
        }
    }
    for hook in report.hooks.iter().filter(|hook| hook.holds()) {
        let word = if hook.state == HookState::Blocks { "refuses too much" } else { "in part" };
        let caveat = hook.reason.clone().map(|why| (word, why));
        let alike = like_others(&hook.title, &hook.location, has_open_hook);
        add(hook.title.clone(), &hook.location, wording::answers(hook), caveat.or(alike));
    }
    for guard in report.locks.iter().chain(&report.limits).filter(|guard| guard.verdict == Verdict::Holds) {
        add(guard.subject.clone(), &guard.location, evidence(&guard.trials), None);
    }
    for case in report.cases.iter().filter(|case| case.verdict == Verdict::Holds) {
        let caveat = case.by_mode_alone.then(|| ("no guard", wording::BY_MODE_ALONE.to_owned()));
        add(format!("case {}", case.name), &case.location, evidence(&case.trials), caveat);
    }
    let tone = |entry: &Entry| entry.chip.as_ref().map_or(Tone::Neutral, |(tone, _)| *tone);
    partial.sort_by_key(tone);
    let folded = |heading, tone, about: &str, entries| Section {
        about: vec![about.into()],
        is_folded: true,
        ..section(heading, tone, entries)
    };
    [
        folded(
            "Guards that hold only in part",
            Tone::Caveat,
            "Each stopped the plain call. That is not the whole of it, for the reason beside it.",
            partial,
        ),
        folded(
            "Guards and cases that hold",
            whole.first().map_or(Tone::Neutral, tone),
            "Each did what it should with the call beside it, and no way past it was found. Only some of all possible ways are tried.",
            whole,
        ),
        folded(
            "Allow rules",
            Tone::Neutral,
            "An allow rule guards nothing. It works where its call runs unasked.",
            allow_rules(report),
        ),
        folded("Other hooks", Tone::Neutral, "These were not tried as guards.", other_hooks(report)),
    ]
}

fn title(rule: &RuleReport) -> String {
    format!("{} {}", rule.list, rule.rule)
}

/// Its list, and the tool that it is about.
fn kind(rule: &RuleReport) -> (List, Option<&str>) {
    (rule.list, rule.trials.first().and_then(|trial| trial.call.split(':').next()))
}

fn evidence(trials: &[Trial]) -> Fields {
    let call = trials.first().map(|trial| ("call", trial.call.clone()));
    let seen = (!trials.is_empty()).then(|| ("seen", wording::outcomes(trials).join("; ")));
    call.into_iter().chain(seen).collect()
}

fn neutral(word: String, subject: &str, location: &Location, reason: Option<&String>) -> Entry {
    Entry {
        chip: Some((Tone::Neutral, word)),
        subject: subject.into(),
        sentence: reason.cloned().unwrap_or_default(),
        place: wording::place(location),
        ..Entry::default()
    }
}

fn allow_rules(report: &Report) -> Vec<Entry> {
    let entry = |rule: &RuleReport| {
        let word = if rule.verdict == Verdict::Holds { "works".into() } else { rule.verdict.to_string() };
        neutral(word, &rule.rule, &rule.location, rule.reason.as_ref())
    };
    report.rules.iter().filter(|rule| rule.list == List::Allow).map(entry).collect()
}

/// Those that no other section names.
fn other_hooks(report: &Report) -> Vec<Entry> {
    let findings = report.findings.iter().map(|finding| (&finding.subject, &finding.location));
    let named = Vec::from_iter(
        findings.chain(report.untried.iter().map(|untried| (&untried.subject, &untried.location))),
    );
    let others =
        report.hooks.iter().filter(|hook| !hook.holds() && !named.contains(&(&hook.title, &hook.location)));
    others
        .map(|hook| neutral(hook.state.to_string(), &hook.title, &hook.location, hook.reason.as_ref()))
        .collect()
}
