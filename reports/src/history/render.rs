//! A report on the history as text and as Markdown, and the wording that the HTML page shares.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{DatedChange, Report};
use crate::change::{Change, Observable, overall};
use crate::diff::render::{heading, severity};
use crate::explanation::plain;
use crate::markdown::syntax::{code, prose};
use crate::markdown::{CUT_ROOM, Depth, MAX_BYTES, cut, fit};
use crate::record::CheckName;
use crate::run_summary::count;
use crate::severity::Severity;
use crate::terminal::{ALARM, BOLD, PLAIN, Page, style};
use crate::words::Direction;

/// What changed at one release in those cells of a scenario that all changed alike.
pub(super) struct Entry<'a> {
    /// One of the changes, for what they have in common.
    pub first: &'a DatedChange,
    pub direction: Option<Direction>,
    /// Each as `mode/launch`.
    places: Vec<&'a str>,
    lines: Vec<(&'static str, String)>,
}

impl Entry<'_> {
    /// Such as `in 2.1.300`.
    pub fn when(&self, report: &Report) -> String {
        let DatedChange { last_version, first_version, .. } = self.first;
        let releases = &report.timeline.releases;
        match releases.windows(2).any(|pair| (&pair[0], &pair[1]) == (last_version, first_version)) {
            true => format!("in {first_version}"),
            false => format!("between {last_version} and {first_version}"),
        }
    }

    pub fn fields(&self) -> Vec<(&'static str, String)> {
        let mut fields = vec![("cells", self.places.join(", "))];
        fields.extend(self.lines.iter().cloned());
        fields.push(("rerun", self.first.reproduce.clone()));
        fields
    }
}

/// The changes of one cell at one release, without those that only repeat another.
fn lines(changes: &[DatedChange]) -> Vec<(&'static str, String)> {
    let repeats = |one: &Change<Observable, Value>, other: &Change<Observable, Value>| {
        let checks = (&one.subject.check, &other.subject.check);
        one.echoes(other)
            || one.subject.call == other.subject.call && checks == (&CheckName::Ran, &CheckName::Outcome)
    };
    let is_shown = |one: &&DatedChange| !changes.iter().any(|other| repeats(&one.change, &other.change));
    let shown: Vec<_> = changes.iter().filter(is_shown).collect();
    let mut lines = Vec::new();
    for changes in shown.chunk_by(|a, b| a.change.subject.call == b.change.subject.call) {
        lines.extend(changes[0].change.subject.summary.clone().map(|call| ("call", call)));
        for DatedChange { change: Change { subject, before, after, .. }, undone_in, .. } in changes {
            let undone = undone_in.as_ref().map(|at| format!(" (undone in {at})")).unwrap_or_default();
            let (before, after) = (plain(before), plain(after));
            lines.push(("change", format!("{}: {before} -> {after}{undone}", subject.check)));
        }
    }
    let claims = BTreeMap::from_iter(
        shown.iter().flat_map(|dated| &dated.claims).map(|claim| (&claim.id, &claim.text)),
    );
    lines.extend(claims.iter().map(|(id, text)| ("claim", format!("{text} ({id})"))));
    if claims.is_empty() {
        lines.push(("claim", "none: the docs promise nothing here, so the expectation is pinned".into()));
    }
    lines
}

impl Report {
    /// Styled like [`crate::text::summary`].
    pub fn text(&self) -> String {
        let mut page = Page::default();
        page.line(0, &[(BOLD, self.range())]);
        for entry in self.entries() {
            page.gap();
            let head = format!("{} {}", heading(entry.direction), entry.when(self));
            page.line(0, &[(style(severity(entry.direction)), &head), (BOLD, &entry.first.scenario)]);
            page.line(2, &[(PLAIN, &entry.first.title)]);
            entry.fields().iter().for_each(|(label, text)| page.field(2, label, text));
        }
        if !self.holes.is_empty() {
            page.gap();
            page.line(0, &[(style(Severity::Inconclusive), "NO ANSWER")]);
        }
        for (scenario, hole) in self.hole_lines() {
            page.line(2, &[(BOLD, scenario), (PLAIN, &hole)]);
        }
        page.gap();
        self.warnings().iter().for_each(|warning| page.line(0, &[(ALARM, warning)]));
        page.line(0, &[(BOLD, self.totals())]);
        self.method().iter().for_each(|sentence| page.line(0, &[(PLAIN, sentence)]));
        page.finish()
    }

    /// Cut, like [`crate::markdown::render`], to fit a job summary.
    pub fn markdown(&self) -> String {
        let mut out = format!("# {}\n\n**{}**\n\n", prose(&self.range()), self.totals());
        out.extend(self.warnings().iter().map(|warning| format!("> **{}**\n\n", prose(warning))));
        out += &format!("{}\n", prose(&self.method().join(" ")));
        let mut blocks = Vec::new();
        for entry in self.entries() {
            let DatedChange { scenario, title, .. } = entry.first;
            let when = prose(&entry.when(self));
            let mut block = format!("\n## {} {when}: {}\n\n", heading(entry.direction), code(scenario));
            block += &format!("- title: {}\n", prose(title));
            block.extend(entry.fields().iter().map(|(label, text)| format!("- {label}: {}\n", code(text))));
            blocks.push((Some((severity(entry.direction), Depth::Explanation)), block));
        }
        for (n, (scenario, hole)) in self.hole_lines().into_iter().enumerate() {
            let heading = if n == 0 { "\n## No answer\n\n" } else { "" };
            let item = format!("{heading}- {} {}\n", code(scenario), prose(&hole));
            blocks.push((Some((Severity::Inconclusive, Depth::Mention)), item));
        }
        let kept = fit(&blocks, MAX_BYTES - CUT_ROOM - out.len());
        if kept.len() < blocks.len() {
            out += &cut(blocks.len() - kept.len());
        }
        out.extend(kept);
        out
    }

    pub(super) fn entries(&self) -> Vec<Entry<'_>> {
        let mut entries = Vec::<Entry>::new();
        for changes in
            self.changes.chunk_by(|a, b| (&a.cell, &a.first_version) == (&b.cell, &b.first_version))
        {
            let (first, lines) = (&changes[0], lines(changes));
            let is_alike = |entry: &&mut Entry| {
                (&entry.first.scenario, &entry.first.last_version, &entry.first.first_version, &entry.lines)
                    == (&first.scenario, &first.last_version, &first.first_version, &lines)
            };
            match entries.iter_mut().rev().find(is_alike) {
                Some(entry) => entry.places.push(place(&first.cell)),
                None => entries.push(Entry {
                    first,
                    direction: overall(changes.iter().map(|dated| dated.change.direction)),
                    places: vec![place(&first.cell)],
                    lines,
                }),
            }
        }
        entries
    }

    /// Each hole with its scenario. Cells that lack the same releases share a line.
    pub(super) fn hole_lines(&self) -> Vec<(&str, String)> {
        let mut groups = BTreeMap::<_, (BTreeSet<&str>, &str)>::new();
        for hole in &self.holes {
            let group = groups.entry((&hole.scenario, &hole.from, &hole.to));
            group.or_insert((BTreeSet::new(), &hole.reason)).0.insert(place(&hole.cell));
        }
        let lines = groups.into_iter().map(|((scenario, from, to), (places, reason))| {
            let releases = if from == to { format!("on {from}") } else { format!("from {from} to {to}") };
            (scenario.as_str(), format!("{releases}, in {}: {reason}", Vec::from_iter(places).join(", ")))
        });
        lines.collect()
    }

    pub(super) fn range(&self) -> String {
        format!("Claude Code from {} to {}", self.from, self.to)
    }

    /// What a reader must know before trusting the list.
    pub(super) fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::from_iter(self.beyond.iter().map(|gap| format!("NOT MEASURED: {gap}")));
        if !self.unmeasured.is_empty() {
            let names = self.unmeasured.join(", ");
            warnings.push(format!("NOT MEASURED: these scenarios are newer than the data: {names}"));
        }
        if self.compared == 0 {
            warnings.push("NOTHING COMPARED: no cell has an answer on two releases in this range.".into());
        }
        warnings
    }

    /// Such as `2 changes: 1 looser, 1 stricter.`
    pub(super) fn totals(&self) -> String {
        let entries = self.entries();
        let having = |direction| entries.iter().filter(|entry| entry.direction == direction).count();
        let parts = [
            (having(Some(Direction::Looser)), "looser"),
            (having(Some(Direction::Stricter)), "stricter"),
            (having(None), "with no direction"),
        ];
        let parts =
            Vec::from_iter(parts.iter().filter(|(n, _)| *n > 0).map(|(n, what)| format!("{n} {what}")));
        let mut totals = match entries.len() {
            0 if self.hidden > 0 => format!("No looser change was seen in {}.", count(self.compared, "cell")),
            0 => format!("No change was seen in {}.", count(self.compared, "cell")),
            n => format!("{} in {}: {}.", count(n, "change"), count(self.compared, "cell"), parts.join(", ")),
        };
        if self.hidden > 0 {
            totals += " Stricter changes are not shown.";
        }
        let holes = BTreeSet::from_iter(self.holes.iter().map(|hole| &hole.cell)).len();
        if holes > 0 {
            totals += &format!(" Some releases have no answer in {}.", count(holes, "cell"));
        }
        totals
    }

    /// What the report rests on.
    pub(super) fn method(&self) -> Vec<String> {
        let releases = self.timeline.releases.len();
        let mut sentences = vec![
            format!("The newest release in the data is {}.", self.newest),
            format!(
                "The suite ran on {} of the {} in this range, on {} {}.",
                releases - self.inferred.len(),
                count(releases, "release"),
                self.platform.os,
                self.platform.arch
            ),
        ];
        if !self.inferred.is_empty() {
            sentences.push("The rest is inferred where the runs on both sides agree, so a short-lived change can be missed.".into());
        }
        if self.skipped > 0 {
            let cells = count(self.skipped, "cell");
            sentences
                .push(format!("Some releases lack what is needed for {cells}, and are not compared there."));
        }
        sentences
    }
}

fn place(cell: &str) -> &str {
    cell.rsplit_once('@').map_or(cell, |(_, place)| place)
}
