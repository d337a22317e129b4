//! What a report says of the cells: what went wrong, and then every call.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::explanation::{NO_OUTCOME, say_outcome, with_failed_checks};
use crate::markdown::syntax::{cell as span, code, prose};
use crate::record::{Call, Cell, Difference};
use crate::run_summary::count;
use crate::sentence::{self, Tense, Wording};
use crate::severity::Severity;
use crate::words::{Launch, Mode, Open, Outcome, Verdict, Vocabulary};

/// Texts that are said once, each with the cells that it is true of. They stay in the order in which they came.
pub(super) struct Grouped<'a, T>(Vec<(T, Vec<&'a Cell>)>);

impl<'a, T: PartialEq> FromIterator<(T, &'a Cell)> for Grouped<'a, T> {
    fn from_iter<I: IntoIterator<Item = (T, &'a Cell)>>(items: I) -> Self {
        let mut groups = Vec::<(T, Vec<&Cell>)>::new();
        for (item, cell) in items {
            match groups.iter_mut().find(|(other, _)| *other == item) {
                Some((_, cells)) if cells.last().is_some_and(|last| std::ptr::eq(*last, cell)) => {}
                Some((_, cells)) => cells.push(cell),
                None => groups.push((item, vec![cell])),
            }
        }
        Self(groups)
    }
}

impl<T> Grouped<'_, T> {
    /// Each with its places, such as `default/host, default/bg (2 of 5 repeats)`.
    pub fn placed(self, all: &[&Cell]) -> impl Iterator<Item = (T, String)> {
        let repeats = by_place(all);
        let groups = self.0.into_iter().map(|(item, cells)| {
            let places =
                by_place(&cells).into_iter().map(|((mode, launch), n)| match repeats[&(mode, launch)] {
                    1 => format!("{mode}/{launch}"),
                    of => format!("{mode}/{launch} ({n} of {})", count(of, "repeat")),
                });
            (item, prose(&Vec::from_iter(places).join(", ")))
        });
        Vec::from_iter(groups).into_iter()
    }
}

fn by_place<'a>(cells: &[&'a Cell]) -> BTreeMap<(&'a Open<Mode>, &'a Open<Launch>), usize> {
    let mut places = BTreeMap::new();
    cells.iter().for_each(|cell| *places.entry((&cell.mode, &cell.launch)).or_default() += 1);
    places
}

/// Each difference once, the looser ones first.
pub(super) fn differences(cells: &[&Cell], source: &str) -> Vec<String> {
    let quote = |value: &Value| quote_public(value, source);
    let told = |cell: &Cell, difference: &Difference| {
        let call = cell.calls.iter().find(|call| Some(&call.id) == difference.call.as_ref());
        let (expected, seen) = Wording::in_cell(cell, &difference.check)
            .quoting(&quote)
            .contrast(&difference.expected, &difference.seen);
        let mut text = format!("{}.\n  - expected: {}\n", prose(&capitalised(&seen)), prose(&expected));
        text.extend(call.map(|call| format!("  - call: {}\n", code(&call.summary()))));
        text.extend(difference.known.iter().map(|known| match &known.issue {
            Some(issue) => format!("  - known as: {}\n", prose(issue)),
            None => "  - known already\n".to_owned(),
        }));
        (difference.known.is_some(), cell.direction_of(difference), text)
    };
    let all = cells.iter().flat_map(|&cell| cell.differences.iter().map(move |one| (told(cell, one), cell)));
    let mut groups = Vec::from_iter(Grouped::from_iter(all).placed(cells));
    groups.sort_by_key(|((is_known, direction, _), _)| (*is_known, *direction));
    let item =
        |((_, direction, text), places)| format!("- {text}  - in: {places} ({direction} than expected)\n");
    groups.into_iter().map(item).collect()
}

fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// A table with a row for each call, and for each check of a whole cell that failed. A row has its own verdict.
pub(super) fn table(cells: &[&Cell], source: &str) -> Vec<String> {
    let quote = |value: &Value| quote_public(value, source);
    let rows = cells.iter().flat_map(|&cell| {
        let calls = cell.calls.iter().filter(|_| cell.verdict != Verdict::Skipped);
        let mut rows = Vec::from_iter(calls.map(|call| call_row(cell, call, &quote)));
        for difference in cell.differences.iter().filter(|difference| difference.call.is_none()) {
            let wording = Wording::in_cell(cell, &difference.check).quoting(&quote);
            let (expected, seen) = wording.contrast(&difference.expected, &difference.seen);
            rows.push((
                Severity::of_part(cell, [difference]),
                format!("- | {} | {} | -", prose(&expected), prose(&seen)),
            ));
        }
        // Such as a cell that has no call, or whose verdict no row accounts for.
        if rows.iter().all(|(severity, _)| *severity > Severity::of(cell)) {
            rows.push((Severity::of(cell), "- | - | - | -".to_owned()));
        }
        rows.into_iter().map(move |(severity, columns)| ((severity, cell.unmeasured, columns), cell))
    });
    let mut groups = Vec::from_iter(Grouped::from_iter(rows).placed(cells));
    groups.sort_by_key(|((severity, ..), _)| *severity);
    let row = |((severity, is_unmeasured, columns), places): ((Severity, bool, String), String)| {
        let verdict = match severity {
            Severity::Looser | Severity::Stricter | Severity::Fail => format!("**{}**", severity.heading()),
            Severity::Known if is_unmeasured => format!("{severity} (unmeasured)"),
            _ => severity.to_string(),
        };
        format!("| {verdict} | {places} | {columns} |\n")
    };
    let head = "| verdict | mode/launch | call | expected | seen | the scenario's hooks that fired |\n|-|-|-|-|-|-|\n";
    [head.to_owned()].into_iter().chain(groups.into_iter().map(row)).collect()
}

fn call_row(cell: &Cell, call: &Call, quote: &dyn Fn(&Value) -> String) -> (Severity, String) {
    let mut seen = match &call.outcome {
        Some(known @ Open::Known(_)) => say_outcome(Tense::Seen, known),
        _ => NO_OUTCOME.to_owned(),
    };
    if call.outcome == Some(Outcome::Asked.into()) {
        seen += if call.ran { "; the call ran" } else { "; the call did not run" };
    }
    let (expected, seen) = with_failed_checks(cell, call, seen, quote);
    let fired = call.hooks.iter().filter(|hook| hook.fired);
    let fired = Vec::from_iter(fired.map(|hook| prose(&format!("{} ({})", hook.id, hook.event))));
    // The hooks of a plugin or of the settings are not watched, so "none" would say too much of them.
    let none = if call.hooks.is_empty() { "-" } else { "none" };
    let fired = if fired.is_empty() { none.to_owned() } else { fired.join(", ") };
    let own = cell.differences.iter().filter(|difference| difference.call.as_ref() == Some(&call.id));
    (
        Severity::of_part(cell, own),
        format!("{} | {} | {} | {fired}", span(&call.id), prose(&expected), prose(&seen)),
    )
}

/// A value, if it holds no text but fixed words and what stands in `source`.
fn quote_public(value: &Value, source: &str) -> String {
    if is_public(value, source) { sentence::quote(value) } else { "(withheld)".to_owned() }
}

fn is_public(value: &Value, source: &str) -> bool {
    match value {
        Value::Null | Value::Bool(_) | Value::Number(_) => true,
        // A scenario writes some characters of a text as escapes, which are much like those of JSON.
        Value::String(text) => {
            Mode::from_word(text).is_some()
                || source.contains(text.as_str())
                || source.contains(&value.to_string())
        }
        Value::Array(items) => items.iter().all(|item| is_public(item, source)),
        Value::Object(fields) => {
            fields.iter().all(|(key, item)| source.contains(key) && is_public(item, source))
        }
    }
}
