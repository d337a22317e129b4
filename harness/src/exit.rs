//! Exit codes.

use permatrix_reports::{compare, record::Results, words::Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// Nothing failed.
    Ok = 0,
    /// A failure, a difference or a finding.
    Failed = 1,
    /// Bad input or usage. Nothing was started.
    BadInput = 2,
    /// No failure, but no answer either.
    NoAnswer = 3,
    /// No cell was selected, or all were skipped.
    NothingRan = 4,
    /// The terminal was closed.
    #[cfg(unix)]
    HungUp = 129,
    Interrupted = 130,
    Terminated = 143,
}

/// What a command's answer comes down to.
pub struct Gist {
    pub is_wrong: bool,
    /// Some part has no answer.
    pub lacks_an_answer: bool,
    /// Nothing ran, or nothing was compared.
    pub is_empty: bool,
}

/// The one rule for every command: the gravest part of the answer decides.
impl From<Gist> for Exit {
    fn from(gist: Gist) -> Self {
        match gist {
            Gist { is_wrong: true, .. } => Self::Failed,
            Gist { lacks_an_answer: true, .. } => Self::NoAnswer,
            Gist { is_empty: true, .. } => Self::NothingRan,
            _ => Self::Ok,
        }
    }
}

/// What else `--fail-on` can make a failure.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum FailOn {
    Known,
    Fixed,
    Skipped,
    Unmeasured,
}

impl Gist {
    pub fn of(results: &Results, fail_on: &[FailOn]) -> Self {
        let cells = || results.runs.iter().flat_map(|run| &run.cells);
        let any = |verdict| cells().any(|cell| cell.verdict == verdict);
        let named = |what: &FailOn| match what {
            FailOn::Known => any(Verdict::Known),
            FailOn::Fixed => any(Verdict::Fixed),
            FailOn::Skipped => any(Verdict::Skipped),
            FailOn::Unmeasured => cells().any(|cell| cell.unmeasured),
        };
        let unstable = results.runs.iter().any(|run| !compare::unstable(run).is_empty());
        Self {
            is_wrong: any(Verdict::Fail) || unstable || fail_on.iter().any(named),
            lacks_an_answer: any(Verdict::Inconclusive) || results.runs.iter().any(|run| !run.complete),
            is_empty: cells().all(|cell| cell.verdict == Verdict::Skipped),
        }
    }
}
