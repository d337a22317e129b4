//! A diff as text and as Markdown.

use serde_json::Value;

use super::{Absence, ChangedCell, Diff, Gap, Pair, Side};
use crate::change::{Change, Observable};
use crate::markdown::syntax::{code, prose};
use crate::markdown::{CUT_ROOM, Depth, MAX_BYTES, cut, fit};
use crate::record::CheckName;
use crate::run_summary::count;
use crate::severity::Severity;
use crate::terminal::{ALARM, BOLD, PLAIN, Page, style};
use crate::words::{Direction, Outcome, Vocabulary};

pub(crate) const EDITED: &str = "the scenario itself differs between the sides";

const NOTHING_COMPARED: &str = "NOTHING COMPARED: no cell has an answer on both sides.";

impl Diff {
    /// Styled like [`crate::text::summary`].
    pub fn text(&self) -> String {
        let mut page = Page::default();
        for pair in &self.pairs {
            page.gap();
            for (name, side) in pair.sides() {
                page.line(0, &[(PLAIN, format!("{name:<7}").as_str()), (BOLD, label(side))]);
                side.iter().flat_map(|side| side.notes()).for_each(|note| page.line(8, &[(ALARM, note)]));
            }
            for change in &pair.changes {
                page.gap();
                page.line(
                    0,
                    &[(style(severity(change.direction)), heading(change.direction)), (BOLD, &change.id)],
                );
                page.line(2, &[(PLAIN, &change.title)]);
                pair.lines(change).iter().for_each(|(label, text)| page.field(2, label, text));
            }
            if !pair.gaps.is_empty() {
                page.gap();
                page.line(0, &[(style(Severity::Inconclusive), "NOT COMPARED")]);
            }
            for gap in &pair.gaps {
                page.line(2, &[(BOLD, &gap.id), (PLAIN, &gap.describe())]);
            }
            page.gap();
            pair.edits().iter().for_each(|edits| page.line(0, &[(PLAIN, edits)]));
            page.line(0, &[(BOLD, pair.totals())]);
        }
        if self.is_empty_comparison() {
            page.line(0, &[(ALARM, NOTHING_COMPARED)]);
        }
        page.finish()
    }

    /// Cut, like [`crate::markdown::render`], to fit a job summary.
    pub fn markdown(&self) -> String {
        let mut out = "# permatrix diff\n".to_owned();
        if self.is_empty_comparison() {
            out += &format!("\n> **{NOTHING_COMPARED}**\n");
        }
        // Each block with its urgency: the heads of all pairs, then their changes, then their gaps.
        let mut blocks = Vec::new();
        for pair in &self.pairs {
            let mut head = format!("\n## {} → {}\n\n", prose(label(&pair.before)), prose(label(&pair.after)));
            for (name, side) in pair.sides() {
                for note in side.iter().flat_map(|side| side.notes()) {
                    head += &format!("> **{name}:** {}\n\n", prose(&note));
                }
            }
            head.extend(pair.edits().map(|edits| format!("{}\n\n", prose(&edits))));
            blocks.push((None, format!("{head}**{}**\n", pair.totals())));
            for change in &pair.changes {
                let mut block = format!("\n### {} {}\n\n", heading(change.direction), code(&change.id));
                block += &format!("- title: {}\n", prose(&change.title));
                block.extend(
                    pair.lines(change)
                        .iter()
                        .map(|(label, text)| format!("- {label}: {}\n", markup(label, text))),
                );
                blocks.push((Some((severity(change.direction), Depth::Explanation)), block));
            }
            for (n, gap) in pair.gaps.iter().enumerate() {
                let heading = if n == 0 { "\n### Not compared\n\n" } else { "" };
                let item = format!("{heading}- {} {}\n", code(&gap.id), prose(&gap.describe()));
                blocks.push((Some((Severity::Inconclusive, Depth::Mention)), item));
            }
        }
        let kept = fit(&blocks, MAX_BYTES - CUT_ROOM);
        if kept.len() < blocks.len() {
            out += &cut(blocks.len() - kept.len());
        }
        out.extend(kept);
        out
    }
}

fn label(side: &Option<Side>) -> &str {
    side.as_ref().map_or("no matching run", |side| &side.label)
}

impl Side {
    fn notes(&self) -> Vec<String> {
        let unstable = format!("UNSTABLE: the repeats differ in {}", self.unstable.join(", "));
        self.warnings.iter().cloned().chain((!self.unstable.is_empty()).then_some(unstable)).collect()
    }
}

impl Pair {
    fn sides(&self) -> [(&'static str, &Option<Side>); 2] {
        [("before", &self.before), ("after", &self.after)]
    }

    fn lines(&self, change: &ChangedCell) -> Vec<(&'static str, String)> {
        let mut lines = lines(&change.changes);
        if self.edited.contains(&change.scenario) {
            lines.push(("note", EDITED.to_owned()));
        }
        lines
    }

    fn edits(&self) -> Option<String> {
        let names = self.edited.join(", ");
        (!self.edited.is_empty())
            .then(|| format!("Scenarios whose sha256 differs between the sides: {names}"))
    }

    fn totals(&self) -> String {
        let changes = |direction| self.changes.iter().filter(|change| change.direction == direction).count();
        let parts = [
            (changes(Some(Direction::Looser)), "looser"),
            (changes(Some(Direction::Stricter)), "stricter"),
            (changes(None), "changed with no direction"),
            (
                self.hidden,
                if self.only == Some(Direction::Stricter) {
                    "looser (not shown)"
                } else {
                    "stricter (not shown)"
                },
            ),
            (self.gaps.len(), "not compared"),
        ];
        let parts = parts.iter().filter(|(n, _)| *n > 0).map(|(n, what)| format!("{n} {what}, "));
        format!("{}{} unchanged", parts.collect::<String>(), count(self.unchanged, "cell"))
    }
}

/// Each call that changed, followed by its changes.
pub(crate) fn lines(all: &[Change<Observable, Vec<Value>>]) -> Vec<(&'static str, String)> {
    // Between these two outcomes, it goes without saying whether the call ran.
    let is_plain =
        |value: &Value| [Outcome::Ran, Outcome::Blocked].iter().any(|outcome| value == outcome.word());
    let repeats = |change: &Change<Observable, Vec<Value>>, other: &Change<Observable, Vec<Value>>| {
        change.echoes(other)
            || (&change.subject.check, &other.subject.check) == (&CheckName::Ran, &CheckName::Outcome)
                && change.subject.call == other.subject.call
                && other.before.iter().chain(&other.after).all(is_plain)
    };
    let shown: Vec<_> = all.iter().filter(|change| !all.iter().any(|other| repeats(change, other))).collect();
    let mut lines = Vec::new();
    for changes in shown.chunk_by(|a, b| a.subject.call == b.subject.call) {
        lines.extend(changes[0].subject.summary.clone().map(|call| ("call", call)));
        lines.extend(changes.iter().map(|change| ("change", change.describe(Vec::as_slice))));
    }
    lines
}

/// The text of a labelled line in Markdown: a call or a command as code, and a sentence as prose.
pub(crate) fn markup(label: &str, text: &str) -> String {
    if matches!(label, "call" | "rerun") { code(text) } else { prose(text) }
}

pub(crate) fn severity(direction: Option<Direction>) -> Severity {
    match direction {
        Some(Direction::Looser) => Severity::Looser,
        Some(Direction::Stricter) => Severity::Stricter,
        None => Severity::Fail,
    }
}

pub(crate) fn heading(direction: Option<Direction>) -> &'static str {
    match direction {
        Some(Direction::Looser) => "LOOSER",
        Some(Direction::Stricter) => "STRICTER",
        None => "CHANGED",
    }
}

impl Gap {
    /// Such as `skipped before (needs 2.1.300), missing after`.
    fn describe(&self) -> String {
        let tell = |Absence { state, reason }: &Absence, when: &str| match reason {
            Some(reason) => format!("{state} {when} ({reason})"),
            None => format!("{state} {when}"),
        };
        match (&self.before, &self.after) {
            (Some(before), Some(after)) if before == after => tell(before, "on both sides"),
            (before, after) => (before.iter().map(|absence| tell(absence, "before")))
                .chain(after.iter().map(|absence| tell(absence, "after")))
                .collect::<Vec<_>>()
                .join(", "),
        }
    }
}
