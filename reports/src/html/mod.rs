//! The report as one self-contained page.
//!
//! The runs and the claims are plain markup. The matrix can be huge, so it travels as data, and the page's
//! script draws the part that is in view.

mod coverage;
mod data;

use std::collections::BTreeMap;
use std::io;

use askama::Template;
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

use self::coverage::Coverage;
use self::data::Data;
use crate::escape;
use crate::explanation::Index;
use crate::record::{Results, Run};
use crate::run_summary::count;
use crate::severity::Severity;

pub(crate) const STYLE: &str = include_str!("../../templates/report.css");
const SCRIPT: &str = include_str!("../../templates/report.js");

pub fn render(results: &Results) -> String {
    page(results).render().expect("writing to memory cannot fail")
}

/// Like [`render`], without holding the page in memory.
pub fn write(mut out: impl io::Write, results: &Results) -> io::Result<()> {
    page(results).write_into(&mut out)
}

fn page(results: &Results) -> Page<'_> {
    let indexes: Vec<_> = results.runs.iter().map(Index::of).collect();
    let tally = tally(&results.runs);
    Page {
        headline: headline(&results.runs, &tally),
        fake: results.runs.iter().any(|run| run.agent.fake),
        runs: results.runs.iter().map(Card::of).collect(),
        tally,
        coverage: Coverage::of(&indexes),
        data: Data(indexes),
    }
}

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    headline: (Severity, String),
    fake: bool,
    runs: Vec<Card>,
    tally: Tally,
    coverage: Coverage,
    data: Data<'a>,
}

impl Page<'_> {
    /// The page may run its own script and style, and load nothing.
    fn policy(&self) -> String {
        let [script, style] = [SCRIPT, STYLE].map(|text| BASE64_STANDARD.encode(Sha256::digest(text)));
        format!(
            "default-src 'none'; script-src 'sha256-{script}'; style-src 'sha256-{style}'; base-uri 'none'; \
             form-action 'none'; require-trusted-types-for 'script'"
        )
    }
}

type Tally = BTreeMap<Severity, usize>;

fn tally<'a>(runs: impl IntoIterator<Item = &'a Run>) -> Tally {
    let mut tally = Tally::new();
    for cell in runs.into_iter().flat_map(|run| &run.cells) {
        *tally.entry(Severity::of(cell)).or_default() += 1;
    }
    tally
}

/// The one thing that a reader should take away.
fn headline(runs: &[Run], tally: &Tally) -> (Severity, String) {
    let all = count(tally.values().sum(), "cell");
    let having = |severity| tally.get(&severity).copied().unwrap_or(0);
    let (looser, known) = (having(Severity::Looser), having(Severity::Known));
    let failed = looser + having(Severity::Stricter) + having(Severity::Fail);
    if looser > 0 {
        (Severity::Looser, format!("{failed} of {all} failed, {looser} looser than expected"))
    } else if failed > 0 {
        (Severity::Fail, format!("{failed} of {all} failed"))
    } else if runs.iter().any(Run::falls_short) {
        (Severity::Inconclusive, format!("Incomplete: no failure in the {all} with a result"))
    } else if let open @ 1.. = having(Severity::Inconclusive) {
        (Severity::Inconclusive, format!("No failure, but no answer in {open} of {all}"))
    } else if tally.keys().all(|severity| *severity == Severity::Skipped) {
        (Severity::Skipped, "Nothing ran".to_owned())
    } else if known > 0 {
        (Severity::Known, format!("No new failure in {all}, {known} with a known difference"))
    } else {
        (Severity::Pass, format!("No failure in {all}"))
    }
}

/// A run at a glance.
struct Card {
    agent: String,
    platform: String,
    totals: String,
    warnings: Vec<String>,
    /// Each severity's start and width, in hundredths of the bar.
    bar: Vec<(Severity, f64, f64)>,
}

impl Card {
    fn of(run: &Run) -> Self {
        let platform = &run.platform;
        let shard =
            run.shard.map_or(String::new(), |shard| format!(" · shard {}/{}", shard.index, shard.count));
        let mut end = 0.0;
        let slice = |(severity, cells): (Severity, usize)| {
            let width = 100.0 * cells as f64 / run.cells.len() as f64;
            end += width;
            (severity, end - width, width)
        };
        Self {
            agent: escape::line(&format!("{} {}", run.agent.name, run.agent.version)),
            platform: escape::line(&format!(
                "{} {} · {}{shard}",
                platform.os, platform.arch, platform.isolation
            )),
            totals: run.totals(),
            warnings: run.warnings().iter().map(|warning| escape::line(warning)).collect(),
            bar: tally([run]).into_iter().map(slice).collect(),
        }
    }
}
