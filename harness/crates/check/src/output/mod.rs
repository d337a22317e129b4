//! The answer of one `check`, for one project or several, in each format.

mod bypasses;
mod command;
mod listing;
mod page;
mod replay;
pub(crate) mod rules;
mod section;
mod text;
mod upgrade;
mod wording;

use permatrix_reports::{
    escape,
    listing::{Weight, junit, markdown, sarif},
};
use serde::Serialize;

use crate::{
    compare::Comparison,
    fix::FixReport,
    report::{FORMAT, Report},
};

pub use self::listing::FailOn;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Junit,
    Sarif,
    Markdown,
    Html,
}

pub enum CheckAnswer {
    Reports(Vec<Report>),
    Comparisons(Vec<Comparison>),
}

pub struct RenderOptions<'a> {
    pub fail_on: &'a [FailOn],
    /// Text lists what holds too.
    pub is_verbose: bool,
}

impl CheckAnswer {
    /// The weight of its gravest entry.
    pub fn gravest(&self, fail_on: &[FailOn]) -> Option<Weight> {
        listing::of(self.parts(), fail_on).items.iter().map(|item| item.weight).min()
    }

    /// Whether `--replay` found no call.
    pub fn has_nothing_to_replay(&self) -> bool {
        self.parts().into_iter().any(|(report, both)| match both {
            Some(both) => both.compared.past == Some(0) && both.compared.not_replayed == 0,
            None => report.replay.as_ref().is_some_and(|replay| replay.calls == 0),
        })
    }

    pub fn reports(&self) -> impl Iterator<Item = &Report> {
        self.parts().into_iter().map(|(report, _)| report)
    }

    /// The report on each project, which with two agents is that of the second.
    fn parts(&self) -> Vec<(&Report, Option<&Comparison>)> {
        match self {
            Self::Reports(reports) => reports.iter().map(|report| (report, None)).collect(),
            Self::Comparisons(comparisons) => {
                comparisons.iter().map(|both| (&both.after, Some(both))).collect()
            }
        }
    }

    pub fn render(&self, format: Format, options: &RenderOptions) -> String {
        let listing = || listing::of(self.parts(), options.fail_on);
        match (format, self) {
            (Format::Text, Self::Reports(reports)) => text::reports(reports, options.is_verbose),
            (Format::Text, Self::Comparisons(all)) => text::comparisons(all, options),
            (Format::Json, Self::Reports(reports)) => json(reports),
            (Format::Json, Self::Comparisons(comparisons)) => json(comparisons),
            (Format::Junit, _) => junit::render(&listing()),
            (Format::Sarif, _) => sarif::render(&listing()),
            (Format::Markdown, Self::Comparisons(_)) => markdown::render(&listing::memo(listing())),
            (Format::Markdown, _) => markdown::render(&listing()),
            (Format::Html, _) => page::of(self.parts()).render(),
        }
    }
}

/// What a fix would do, for standard error, while its patch goes to standard output.
pub fn fix_notice(fix: &FixReport) -> String {
    let left_out = fix.left_out.iter().map(|why| format!("Left out: {why}"));
    Vec::from_iter([rules::fix_summary(fix)].into_iter().chain(left_out).map(|line| escape::line(&line)))
        .join("\n")
}

fn json(projects: &[impl Serialize]) -> String {
    match projects {
        [one] => escape::json(one),
        _ => escape::json(
            &serde_json::json!({"format": FORMAT, "permatrix": env!("CARGO_PKG_VERSION"), "projects": projects}),
        ),
    }
}
