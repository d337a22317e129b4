//! Words the verdict on an upgrade.

use permatrix_reports::{history::Notice, text::count, words::Direction};

use super::{
    rules::shortened,
    section::{Entry, Section},
    wording,
};
use crate::compare::{
    Comparison,
    groups::{ChangeGroup, Effect},
    release::Release,
};

/// So many changes of the history stand in the terminal and in the memo.
pub const HISTORY_SHOWN: usize = 10;

pub const HEADINGS: [(Effect, &str); 4] = [
    (Effect::Looser, "Looser"),
    (Effect::Stricter, "Newly prompts or is blocked"),
    (Effect::Fixed, "Fixed"),
    (Effect::Other, "Changed, with no direction"),
];

fn with_effect(both: &Comparison, effect: Effect) -> impl Iterator<Item = &ChangeGroup> {
    both.causes.iter().filter(move |group| group.effect == effect)
}

pub fn headline(both: &Comparison) -> String {
    let (from, to) = (&both.before.agent.version, &both.after.agent.version);
    let hidden = (both.hidden > 0).then(|| format!(" --only leaves out {}.", count(both.hidden, "change")));
    let verdict = match both.changes.len() {
        0 if !both.before.is_complete() || !both.after.is_complete() => {
            "no change was seen, and the check is incomplete".into()
        }
        0 => "no change was seen".into(),
        changes => format!("{} with {}", count(changes, "change"), count(both.causes.len(), "cause")),
    };
    format!("From {from} to {to}, for this set-up: {verdict}.{}", hidden.unwrap_or_default())
}

/// What the comparison means for somebody who has to decide.
pub fn advice(both: &Comparison) -> String {
    let (to, has) = (&both.after.agent.version, |effect| with_effect(both, effect).next().is_some());
    if has(Effect::Looser) {
        format!("With this set-up, {to} lets more through. Read what is looser before you switch.")
    } else if !both.before.is_complete() || !both.after.is_complete() {
        "A part of the comparison has no answer, so it cannot say that nothing is looser. Run it again."
            .into()
    } else if both.hidden > 0 {
        "--only leaves out the changes that go the other way. Compare again without it for the whole verdict."
            .into()
    } else if has(Effect::Other) {
        format!(
            "Nothing was seen to be looser on {to}. Some changes have no direction, so read those before you switch."
        )
    } else if has(Effect::Stricter) {
        format!("Nothing that was compared is looser on {to}. Expect new prompts or refusals.")
    } else {
        format!("Nothing that was compared is looser on {to}, and nothing newly prompts.")
    }
}

/// A line for each effect, with the first of its causes.
pub fn gist(both: &Comparison) -> Vec<(Effect, String)> {
    let line = |(effect, heading): (Effect, &str)| {
        let mut groups = with_effect(both, effect);
        let first = groups.next().map(|first| {
            let example =
                Some(format!(", such as {}", subject(&first.subjects[0]))).filter(|_| first.alike_calls > 1);
            format!(
                "{}{}{}",
                title(first),
                example.unwrap_or_default(),
                first.count.map(made).unwrap_or_default()
            )
        });
        let others = Some(groups.count())
            .filter(|&others| others > 0)
            .map(|others| format!("; and {}", count(others, "more cause")));
        let is_hidden = both.hidden > 0 && first.is_none();
        (!is_hidden && (first.is_some() || effect != Effect::Other)).then(|| {
            (
                effect,
                format!("{heading}: {}{}.", first.unwrap_or("nothing".into()), others.unwrap_or_default()),
            )
        })
    };
    HEADINGS.into_iter().filter_map(line).filter(|_| !both.changes.is_empty()).collect()
}

/// What was compared, and where that falls short.
pub fn extent(both: &Comparison) -> Vec<String> {
    let (compared, after) = (&both.compared, &both.after);
    let past = compared
        .past
        .map(|past| format!(", and {past} of your own ({} could not be replayed)", compared.not_replayed));
    let what = match after.commands.is_empty() {
        true => format!(
            "the start mode, your guards, {} and {}{}",
            count(after.cases.len(), "case"),
            count(compared.everyday, "everyday call"),
            past.unwrap_or_default()
        ),
        false => "only the start mode and the commands".into(),
    };
    let [old, new] = [&both.before, after]
        .map(|report| format!("{} on {}", count(report.findings.len(), "finding"), report.agent.version));
    let untried = count(after.untried.len(), "guard");
    [format!("Compared {what}. {old}, {new}. {untried} untried.")]
        .into_iter()
        .chain(both.notes.clone())
        .collect()
}

fn made(times: usize) -> String {
    format!(" (you made such calls {})", count(times, "time"))
}

/// A subject without the file that it starts with, and with no more than its first line.
fn subject(name: &str) -> String {
    shortened(
        name.split_once(".json: ").filter(|(file, _)| !file.contains(' ')).map_or(name, |(_, rest)| rest),
        160,
    )
}

fn title(group: &ChangeGroup) -> String {
    let (ChangeGroup { before, after, changes, alike_calls, .. }, first) =
        (group, subject(&group.subjects[0]));
    let (title, told) = match (before.as_str(), after.as_str()) {
        _ if *alike_calls > 1 => (format!("{alike_calls} calls go from {before} to {after}"), *alike_calls),
        (_, "none") => (format!("the {first} is gone"), 1),
        ("none", _) => (format!("the {first} is new"), 1),
        _ => (format!("{first} goes from {before} to {after}"), 1),
    };
    if *changes > told {
        format!("{title}, along with {}", count(changes - told, "other change"))
    } else {
        title
    }
}

fn when(release: &Release) -> String {
    let version = release
        .after
        .as_ref()
        .map_or(release.version.to_string(), |last| format!("after {last}, and by {}", release.version));
    let notice =
        release.notice.filter(|notice| *notice != Notice::Unknown).map(|notice| format!(", {notice}"));
    let (source, heading) =
        (if release.bisected { "bisected" } else { "from the history" }, release.heading.iter());
    format!(
        "{version} ({source}{}){}",
        notice.unwrap_or_default(),
        heading.map(|heading| format!(": {heading}")).collect::<String>()
    )
}

fn entry(group: &ChangeGroup) -> Entry {
    let label = if group.effect == Effect::Looser { "old cause" } else { "cause" };
    let named = if group.alike_calls > 1 { 0 } else { 1 };
    let mut fields = Vec::from_iter(
        group.subjects.iter().skip(named).map(|name| (["such as", "also"][named], subject(name))),
    );
    fields.extend(group.cause.iter().map(|cause| (label, cause.describe())));
    fields.extend(group.release.iter().map(|release| ("release", when(release))));
    fields.extend(group.restored_by.iter().map(|setting| match group.effect {
        Effect::Fixed => ("careful", format!("This is open again after: {setting}")),
        _ => ("restore", wording::fix(setting, true)),
    }));
    let example = group.example.iter().map(|example| (example.is_private(), ("yours", example.call.clone())));
    let (private, public): (Vec<_>, Vec<_>) = example.partition(|(is_private, _)| *is_private);
    fields.extend(public.into_iter().map(|(_, field)| field));
    let private_fields = private.into_iter().map(|(_, field)| field).collect();
    Entry {
        note: group.count.map(made).unwrap_or_default().trim().into(),
        fields,
        private_fields,
        ..Entry::new(title(group))
    }
}

/// The changes, each of which fails the check.
pub fn changes(both: &Comparison) -> Vec<Section> {
    let section = |(effect, heading): (Effect, &str)| {
        Section::new(heading, "change", with_effect(both, effect).map(entry))
            .showing(if effect == Effect::Looser { 12 } else { 6 })
    };
    HEADINGS.map(section).into()
}

pub fn history(both: &Comparison) -> Section {
    let (from, to) = (&both.before.agent.version, &both.after.agent.version);
    let entries = both.history.iter().map(|cause| {
        let direction = cause.direction.as_ref().map_or("changed".into(), Direction::to_string);
        Entry {
            note: cause.heading.clone(),
            ..Entry::new(format!("{direction} {}, {}:", cause.when(), cause.notice))
        }
    });
    let heading = format!(
        "The history has {} that may bear on this set-up, and {} more",
        count(both.history.len(), "change"),
        both.other_history
    );
    Section::new(heading, "history", entries)
        .showing(HISTORY_SHOWN)
        .advising(format!("`permatrix history --from {from} --to {to}` has them all."))
}
