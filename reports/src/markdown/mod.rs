//! The report as Markdown, for a job summary or a pull request.

pub(crate) mod syntax;

use self::syntax::{cell, code, command, link, prose};
use crate::explanation::{Explanation, Index, Label};
use crate::matrix::{Entry, Matrix, Row};
use crate::record::{Results, Run};
use crate::severity::Severity;

/// No report is longer. GitHub refuses a job summary over 1 MiB, and a step may add words of its own.
pub const MAX_BYTES: usize = 1_000_000;

/// Kept free for the title, and the note on what was cut.
pub(crate) const CUT_ROOM: usize = 1000;

/// The lines kept of one list.
const MAX_ITEMS: usize = 40;

/// A piece of a document, and how urgent it is. What has no rank frames the rest, and is kept first.
pub(crate) type Block = (Option<(Severity, Depth)>, String);

/// Among cells that stand alike, naming them all matters more than explaining a few.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Depth {
    Mention,
    Explanation,
}

pub fn render(results: &Results) -> String {
    let worst = |run: &Run| {
        let shortfall = run.falls_short().then_some(Severity::Inconclusive);
        run.cells.iter().map(Severity::of).chain(shortfall).min().unwrap_or(Severity::Pass)
    };
    let mut runs: Vec<_> = results.runs.iter().collect();
    runs.sort_by_cached_key(|run| worst(run));

    let (mut blocks, mut frames, mut left_out) = (Vec::new(), 0, 0);
    for run in runs {
        let run_blocks = blocks_of(run);
        // The headings of very many runs must not crowd out the cells of the worst.
        frames +=
            run_blocks.iter().filter(|(rank, _)| rank.is_none()).map(|(_, text)| text.len()).sum::<usize>();
        if frames <= MAX_BYTES / 2 {
            blocks.extend(run_blocks);
        } else {
            left_out += run_blocks.len();
        }
    }
    let kept = fit(&blocks, MAX_BYTES - CUT_ROOM);
    left_out += blocks.len() - kept.len();

    let mut out = "# permatrix\n".to_owned();
    if results.runs.is_empty() {
        out += "\nNo runs.\n";
    }
    if left_out > 0 {
        out += &cut(left_out);
    }
    out.extend(kept);
    out
}

/// The most urgent blocks that fit in `room` bytes, in their own order.
pub(crate) fn fit(blocks: &[Block], mut room: usize) -> Vec<&str> {
    let mut order: Vec<_> = (0..blocks.len()).collect();
    order.sort_by_key(|&n| blocks[n].0);
    let fits = |n: &usize| room.checked_sub(blocks[*n].1.len()).map(|left| room = left).is_some();
    let mut kept: Vec<_> = order.into_iter().take_while(fits).collect();
    kept.sort_unstable();
    kept.into_iter().map(|n| blocks[n].1.as_str()).collect()
}

pub(crate) fn cut(entries: usize) -> String {
    format!(
        "\n> **CUT to fit a job summary:** the {entries} least urgent entries are left out. The JSON report has them all.\n"
    )
}

fn blocks_of(run: &Run) -> Vec<Block> {
    let index = Index::of(run);
    let mut head = format!("\n## {}\n\n", prose(&run.label()));
    head += &at_most(run.warnings().iter().map(|warning| format!("> **Warning:** {}\n\n", prose(warning))));
    head += &format!("**{}**\n", run.totals());
    let mut blocks = vec![(None, head)];
    blocks.extend(
        index
            .explanations()
            .iter()
            .map(|told| (Some((told.severity, Depth::Explanation)), explanation(&index, told))),
    );

    let mut matrix = Matrix::of(&index);
    if matrix.rows.is_empty() {
        return blocks;
    }
    matrix.rows.sort_by_key(Row::worst);
    let launches: String =
        matrix.launches.iter().map(|launch| format!(" {} |", prose(&launch.to_string()))).collect();
    let rule = "-|".repeat(matrix.launches.len());
    blocks.push((None, format!("\n### Matrix\n\n| scenario |{launches}\n|-|{rule}\n")));
    blocks.extend(
        matrix.rows.iter().map(|line| (line.worst().map(|worst| (worst, Depth::Mention)), row(line))),
    );
    let legend: String = matrix.legend().iter().map(|meaning| format!("- {}\n", prose(meaning))).collect();
    blocks.extend((!legend.is_empty()).then(|| (None, format!("\n{legend}"))));
    blocks
}

fn explanation(index: &Index, explanation: &Explanation) -> String {
    let mut out = format!("\n### {} {}\n\n", explanation.severity.heading(), code(explanation.scenario));
    out += &format!(
        "- title: {}\n- in: {}\n",
        prose(index.title(explanation.scenario)),
        prose(&explanation.places())
    );
    out + &at_most(explanation.facts_and_reruns().iter().map(|fact| {
        let text = match fact.label {
            Label::Call => code(&fact.text),
            Label::Rerun => command(&fact.text),
            Label::Source => link(&fact.text),
            _ => prose(&fact.text),
        };
        format!("- {}: {text}\n", fact.label)
    }))
}

fn at_most(mut lines: impl Iterator<Item = String>) -> String {
    let kept: String = lines.by_ref().take(MAX_ITEMS).collect();
    match lines.count() {
        0 => kept,
        more => format!("{kept}- … (cut: {more} more)\n\n"),
    }
}

fn row(row: &Row) -> String {
    let entry = |entry: &Option<Entry>| match entry {
        None => " - |".to_owned(),
        Some(entry) if entry.severity <= Severity::Inconclusive => {
            format!(" **{}**{} |", entry.word(), prose(&entry.marks()))
        }
        Some(entry) => format!(" {}{} |", entry.word(), prose(&entry.marks())),
    };
    format!("| {}{} |{}\n", cell(&row.name()), row.marks(), row.entries.iter().map(entry).collect::<String>())
}
