//! Words reports as one flat list, which the formats for CI are made from.

use permatrix_reports::listing::{Item, Listing, Weight};

use super::{
    command, replay, rules,
    section::Section,
    upgrade,
    wording::{self, Fields},
};
use crate::{
    compare::Comparison,
    config::Location,
    report::{Report, Verdict},
};

/// What else `--fail-on` can make a failure.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum FailOn {
    Untried,
    Bypasses,
}

/// In the order in which they are shown.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
enum Group {
    Changes,
    Findings,
    #[strum(serialize = "No answer")]
    NoAnswer,
    #[strum(serialize = "Untried guards")]
    Untried,
    History,
    Bypasses,
    Commands,
    /// Each has a heading of its own.
    Sections,
    Accepted,
    #[strum(serialize = "Accepted entries that no longer apply")]
    Stale,
    #[strum(serialize = "Guards that hold")]
    Holds,
}

struct Items<'a> {
    all: Vec<(Group, Item)>,
    /// Where there are several projects, the one that the next items belong to.
    project: Option<&'a str>,
    project_file: String,
}

pub fn of(parts: Vec<(&Report, Option<&Comparison>)>, fail_on: &[FailOn]) -> Listing {
    let mut items = Items { all: Vec::new(), project: None, project_file: String::new() };
    for &(report, both) in &parts {
        items.project = (parts.len() > 1).then_some(&report.project);
        let folder = dunce::canonicalize(&report.project).unwrap_or_else(|_| report.project.clone().into());
        items.project_file =
            Location::at("", &folder.join(".claude/settings.json"), None).path.unwrap_or_default();
        for section in both.iter().flat_map(|both| upgrade::changes(both)) {
            items.section(Group::Changes, Weight::Fails, section);
        }
        both.iter().for_each(|both| items.section(Group::History, Weight::Open, upgrade::history(both)));
        for why in both.iter().flat_map(|both| &both.before.unanswered).chain(&report.unanswered) {
            items.add(Group::NoAnswer, "no-answer", Weight::NoAnswer, why.clone(), Vec::new());
        }
        // With two agents, only what changes fails by itself.
        items.problems(report, both.is_none(), fail_on);
        items.rest(report);
    }
    items.all.sort_by_key(|(group, _)| *group);
    let (findings, rest) = wording::totals(parts.iter().map(|(report, _)| *report));
    let verdicts = Vec::from_iter(parts.iter().filter_map(|(_, both)| both.map(upgrade::headline)));
    let gists = parts
        .iter()
        .filter_map(|(_, both)| *both)
        .flat_map(|both| upgrade::gist(both).into_iter().map(|(_, line)| line).chain(upgrade::extent(both)));
    let reports =
        parts.iter().flat_map(|(report, both)| both.map(|both| &both.before).into_iter().chain([*report]));
    Listing {
        headline: if verdicts.is_empty() { format!("{findings} {rest}") } else { verdicts.join(" ") },
        notes: (gists
            .chain((!verdicts.is_empty()).then(|| format!("With the second agent: {findings} {rest}")))
            .chain(reports.map(wording::setting)))
        .chain(parts.iter().flat_map(|(report, _)| &report.replay).map(replay::summary))
        .chain(parts.iter().flat_map(|(report, _)| &report.fix).map(rules::fix_summary))
        .collect(),
        items: items.all.into_iter().map(|(_, item)| item).collect(),
    }
}

/// Of a comparison, only what a reader needs in order to decide on the upgrade.
pub fn memo(mut listing: Listing) -> Listing {
    let mut of_history = 0;
    listing.items.retain(|item| {
        of_history += usize::from(item.kind == "history");
        item.weight < Weight::Open || item.kind == "history" && of_history <= upgrade::HISTORY_SHOWN
    });
    listing
}

impl Items<'_> {
    fn add(
        &mut self,
        group: Group,
        kind: &str,
        weight: Weight,
        title: String,
        mut fields: Fields,
    ) -> &mut Item {
        fields.splice(0..0, self.project.map(|project| ("project", project.to_owned())));
        let (name, kind) = (group.to_string(), kind.into());
        self.all.push((
            group,
            Item {
                group: name,
                kind,
                weight,
                title,
                path: None,
                line: None,
                project_file: self.project_file.clone(),
                fields,
                accepted: None,
            },
        ));
        let last = self.all.len() - 1;
        &mut self.all[last].1
    }

    fn section(&mut self, group: Group, weight: Weight, section: Section) {
        for entry in section.entries {
            let title = format!("{} {}", entry.title, entry.note).trim_end().into();
            let item = self.add(group, section.kind, weight, title, entry.fields);
            item.group = section.heading.clone();
            (item.path, item.line) =
                entry.location.map(|location| (location.path, location.line)).unwrap_or_default();
        }
    }

    fn problem(
        &mut self,
        (group, kind, fails): (Group, &str, bool),
        title: String,
        fields: Fields,
        location: &Location,
        accepted: &Option<String>,
    ) {
        let weight = match group {
            _ if accepted.is_some() => Weight::Open,
            _ if fails => Weight::Fails,
            Group::Untried => Weight::Untried,
            _ => Weight::Open,
        };
        let item =
            self.add(if accepted.is_some() { Group::Accepted } else { group }, kind, weight, title, fields);
        (item.path, item.line, item.accepted) = (location.path.clone(), location.line, accepted.clone());
    }

    fn problems(&mut self, report: &Report, findings_fail: bool, fail_on: &[FailOn]) {
        for finding in &report.findings {
            let class = (Group::Findings, finding.kind.into(), findings_fail);
            self.problem(
                class,
                finding.subject.clone(),
                wording::finding(finding),
                &finding.location,
                &finding.accepted,
            );
        }
        for untried in &report.untried {
            let class = (Group::Untried, "untried", fail_on.contains(&FailOn::Untried));
            self.problem(
                class,
                untried.subject.clone(),
                vec![("why", untried.why.clone())],
                &untried.location,
                &untried.accepted,
            );
        }
        let (unasked, others): (Vec<_>, Vec<_>) =
            report.bypasses.iter().partition(|bypass| bypass.in_start_mode);
        for bypass in unasked.into_iter().chain(others) {
            let class = (Group::Bypasses, "bypass", fail_on.contains(&FailOn::Bypasses));
            let call = format!("{} runs {}", bypass.call, wording::modes(bypass));
            let opener = bypass.opened_by.clone().map(|opener| ("opened by", opener));
            let fields = [("seen", call)]
                .into_iter()
                .chain(opener)
                .chain([("fix", wording::bypass_fix(bypass))])
                .collect();
            self.problem(class, bypass.title(), fields, &bypass.location, &bypass.accepted);
        }
    }

    fn rest(&mut self, report: &Report) {
        for entry in &report.stale_accepted {
            self.add(Group::Stale, "stale-entry", Weight::Open, entry.clone(), Vec::new());
        }
        for command in &report.commands {
            let mut fields = command::explanation(command, Some(command.explained.mode) == report.start_mode);
            fields.extend(wording::outcomes(&command.trials).into_iter().map(|line| ("seen", line)));
            self.add(Group::Commands, "command", Weight::Open, command.command.clone(), fields);
        }
        let sections = (report.fix.iter().flat_map(rules::fix_sections))
            .chain(report.replay.iter().flat_map(replay::sections))
            .chain(rules::sections(report));
        sections.for_each(|section| self.section(Group::Sections, Weight::Open, section));
        let mut holds = |title: String, mut fields: Fields, location: Option<&Location>| {
            let bypassed = location.and_then(|location| wording::bypassed(report, &title, location));
            fields.extend(bypassed.map(|(_, ways)| ("but", ways)));
            let item = self.add(Group::Holds, "holds", Weight::Holds, title, fields);
            (item.path, item.line) =
                location.map(|location| (location.path.clone(), location.line)).unwrap_or_default();
        };
        for rule in report.rules.iter().filter(|rule| rule.verdict == Verdict::Holds) {
            holds(format!("{} {}", rule.list, rule.rule), Vec::new(), Some(&rule.location));
        }
        for hook in report.hooks.iter().filter(|hook| hook.holds()) {
            holds(hook.title.clone(), wording::answers(hook), Some(&hook.location));
        }
        for guard in report.locks.iter().chain(&report.limits).filter(|guard| guard.verdict == Verdict::Holds)
        {
            holds(guard.subject.clone(), Vec::new(), Some(&guard.location));
        }
        for case in report.cases.iter().filter(|case| case.verdict == Verdict::Holds) {
            let note = case.by_mode_alone.then(|| ("note", wording::BY_MODE_ALONE.to_owned()));
            holds(format!("case {}", case.name), Vec::from_iter(note), Some(&case.location));
        }
    }
}
