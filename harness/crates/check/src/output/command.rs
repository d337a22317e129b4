//! Words the answer about one command.

use std::collections::BTreeSet;

use permatrix_reports::{
    cause::{Cause, CauseKind},
    terminal::{BOLD, DIM, PLAIN, Page},
    words::Vocabulary,
};

use super::wording::{self, Fields};
use crate::{
    problem::as_written,
    report::{CommandReport, Remedy},
    trial::Trial,
};

/// Its outcome, its cause and its remedy.
pub fn explanation(
    CommandReport { explained, parts, remedy, .. }: &CommandReport,
    is_start_mode: bool,
) -> Fields {
    let mode = if is_start_mode { ", your start mode" } else { "" };
    let gap = explained.reason().filter(|_| explained.outcome().is_none()).map(|why| format!(": {why}"));
    let mut fields = vec![(
        "outcome",
        format!("{} in {}{mode}{}", explained.word(), explained.mode, gap.unwrap_or_default()),
    )];
    fields.extend(wording::cause(explained));
    let blamed = explained.cause.as_ref().and_then(|cause| cause.part.as_deref());
    let others = parts
        .iter()
        .filter(|part| part.is_resisted() && part.call.split_once(": ").map(|(_, text)| text) != blamed);
    fields.extend(others.map(|part| {
        let cause =
            part.cause.as_ref().map(|cause| format!(" ({})", Cause::describe(cause))).unwrap_or_default();
        (
            "also",
            format!(
                "{} is {} by itself{cause}",
                part.call.split_once(": ").map_or("", |(_, text)| text),
                part.word()
            ),
        )
    }));
    fields.extend(remedy.iter().map(|Remedy { rules, why }| {
        let rules = Vec::from_iter(rules.iter().map(|rule| format!("`{}`", as_written(rule)))).join(" and ");
        let added = (!rules.is_empty()).then(|| wording::fix(&format!("Add {rules} to `allow`."), true));
        ("remedy", Vec::from_iter(added.into_iter().chain(why.clone())).join(" "))
    }));
    fields
}

pub fn text(page: &mut Page, command: &CommandReport, is_start_mode: bool) {
    page.gap();
    page.line(0, &[(BOLD, &command.command)]);
    explanation(command, is_start_mode).iter().for_each(|(label, text)| page.field(2, label, text));
    let differs = |trial: &Trial| {
        let is_stand_in = trial.needs_approval
            && trial
                .outcome()
                .zip(command.explained.outcome())
                .is_some_and(|(seen, wanted)| seen.satisfies(wanted, trial.launch.can_ask()));
        !is_stand_in && !trial.ends_like(&command.explained)
    };
    let rows = Vec::from_iter(
        command.trials.chunk_by(|a, b| a.mode == b.mode).filter(|row| row.iter().any(differs)),
    );
    if rows.is_empty() && command.trials.len() > 1 {
        page.field(2, "elsewhere", "It ends the same in each mode and launch that was tried.");
    } else if !rows.is_empty() {
        page.field(2, "elsewhere", "It ends otherwise only in these modes:");
        table(page, &rows);
    }
    notes(command).iter().for_each(|(label, text)| page.field(2, label, text));
    page.field(2, "rerun", &command.rerun);
}

/// Where its trials fall short, and what its hooks said.
pub fn notes(command: &CommandReport) -> Fields {
    let open = Vec::from_iter(command.trials.iter().filter(|trial| trial.outcome().is_none()).cloned());
    let mut notes = Vec::from_iter(wording::outcomes(&open).into_iter().map(|line| ("note", line)));
    if command.trials.iter().any(|trial| trial.cause_kind() == Some(CauseKind::Classifier)) {
        notes.push((
            "note",
            "The classifier is scripted, and approves everything. The real one may refuse.".into(),
        ));
    }
    notes.extend(wording::hook_runs(&command.trials));
    notes
}

/// An outcome, and who decided it.
pub fn cell(trial: &Trial) -> String {
    trial.word() + &trial.outcome().and(trial.decided_by).map(|by| format!(" ({by})")).unwrap_or_default()
}

/// Each row has the trials of one mode.
fn table(page: &mut Page, rows: &[&[Trial]]) {
    let launches: BTreeSet<_> = rows.iter().copied().flatten().map(|trial| trial.launch).collect();
    let line = |first: &str, cells: Vec<String>| {
        let cells: String = cells.iter().map(|cell| format!("{cell:<22}")).collect();
        format!("{first:<19}{cells}").trim_end().to_owned()
    };
    page.line(4, &[(DIM, line("", launches.iter().map(ToString::to_string).collect()))]);
    for trials in rows {
        page.line(4, &[(PLAIN, line(trials[0].mode.word(), trials.iter().map(cell).collect()))]);
    }
}
