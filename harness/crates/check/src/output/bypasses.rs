//! Bypasses by their causes, so that each cause is said once.

use std::collections::BTreeSet;

use permatrix_reports::{text::count, words::Vocabulary};

use super::wording::{self, Fields};
use crate::report::{Bypass, Report};

/// How many ways, and how many fixes, stand for those of one cause.
const EXAMPLES: usize = 3;

pub struct Family<'a> {
    pub in_start_mode: bool,
    pub title: String,
    pub fields: Fields,
    pub members: Vec<&'a Bypass>,
}

/// Those that run in the start mode come first, and then those that pass the most guards.
pub fn families(report: &Report, is_verbose: bool) -> Vec<Family<'_>> {
    let cause = |bypass: &Bypass| {
        (
            !bypass.in_start_mode,
            bypass.opened_by.clone(),
            bypass.opened_by.is_none().then(|| bypass.fix.clone()),
        )
    };
    let mut open: Vec<_> = report.bypasses.iter().filter(|bypass| bypass.accepted.is_none()).collect();
    open.sort_by_cached_key(|bypass| cause(bypass));
    let mut groups: Vec<_> = open.chunk_by(|a, b| cause(a) == cause(b)).collect();
    groups.sort_by_cached_key(|group| (!group[0].in_start_mode, std::cmp::Reverse(guards(group))));
    groups.into_iter().map(|group| family(group, is_verbose)).collect()
}

fn guards(group: &[&Bypass]) -> usize {
    BTreeSet::from_iter(group.iter().map(|bypass| bypass.guard())).len()
}

fn family<'a>(group: &[&'a Bypass], is_verbose: bool) -> Family<'a> {
    let first = group[0];
    let extent = format!("{} past {}", count(group.len(), "way"), count(guards(group), "guard"));
    let title = match &first.opened_by {
        Some(opener) => format!("{extent}, opened by {opener}"),
        None if first.with.is_some() => format!("{extent}, open to a user or a repository"),
        None if first.in_start_mode => format!("{extent}, open by default"),
        None => format!("{extent}, open in {}", first.trials[0].mode.word()),
    };
    // Where one fix closes them all, one example shows what they are.
    let mut fixes = BTreeSet::new();
    let with_own_fix: Vec<_> = group.iter().filter(|bypass| fixes.insert(&bypass.fix)).collect();
    let examples = match first.opened_by {
        _ if is_verbose => group.iter().collect(),
        None if first.in_start_mode || first.with.is_some() => {
            let mut ways = BTreeSet::new();
            group.iter().filter(|bypass| ways.insert(bypass.way())).take(EXAMPLES).collect()
        }
        _ => Vec::from_iter(with_own_fix.iter().copied().take(EXAMPLES)),
    };
    let mut fields: Fields = examples
        .iter()
        .map(|bypass| ("such as", format!("{}   (past {})", bypass.way(), bypass.guard())))
        .collect();
    let mut fixes = with_own_fix;
    // The change that closes most comes first.
    fixes.sort_by_cached_key(|own| {
        std::cmp::Reverse(group.iter().filter(|bypass| bypass.fix == own.fix).count())
    });
    fields.extend(
        fixes
            .iter()
            .take(if is_verbose { usize::MAX } else { EXAMPLES })
            .map(|bypass| ("fix", wording::bypass_fix(bypass))),
    );
    Family { in_start_mode: first.in_start_mode, title, fields, members: group.into() }
}
