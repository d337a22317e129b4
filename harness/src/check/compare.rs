//! What changes about one configuration between two agents.

use std::collections::{BTreeMap, VecDeque};

use serde::Serialize;

use super::report::{FORMAT, Gap, Kind, Report, Trial};

#[derive(Serialize)]
pub struct Comparison {
    pub format: u32,
    pub changes: Vec<Change>,
    pub before: Report,
    pub after: Report,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Change {
    pub subject: String,
    pub before: String,
    pub after: String,
}

impl Comparison {
    pub fn of(before: Report, after: Report) -> Self {
        // The same rule or hook can be written twice.
        let mut later = BTreeMap::<_, VecDeque<_>>::new();
        endings(&after)
            .into_iter()
            .for_each(|(subject, word)| later.entry(subject).or_default().push_back(word));
        let change = |(subject, before): (String, String)| {
            later.get_mut(&subject)?.pop_front().filter(|after| *after != before).map(|after| Change {
                subject,
                before,
                after,
            })
        };
        Self {
            format: FORMAT,
            changes: endings(&before).into_iter().filter_map(change).collect(),
            before,
            after,
        }
    }
}

/// Each thing that was checked, and how it ended. What a failed experiment touched is no change, and is left out.
fn endings(report: &Report) -> Vec<(String, String)> {
    let answered = |trial: &Trial| trial.gap != Some(Gap::Failed);
    let mut all: Vec<_> = report.files.iter().map(|it| (it.file.clone(), it.state.to_string())).collect();
    let refused = report.findings.iter().any(|finding| finding.kind == Kind::NoStart);
    all.push(("the agent".into(), if refused { "does not start" } else { "starts" }.into()));
    let rules = report.rules.iter().filter(|it| it.trials.first().is_none_or(answered));
    all.extend(rules.map(|it| (format!("{}: {} {}", it.file, it.list, it.rule), it.verdict.to_string())));
    let hooks = report.hooks.iter().filter(|it| it.trials.iter().all(answered));
    all.extend(
        hooks.map(|it| (format!("{}: {} hook {}", it.file, it.event, it.command), it.state.to_string())),
    );
    let cases = report.cases.iter().map(|case| (&case.name, &case.trials));
    for (name, trials) in cases.chain(report.commands.iter().map(|it| (&it.command, &it.trials))) {
        let trials = trials.iter().filter(|trial| answered(trial));
        all.extend(trials.map(|it| (format!("{name} in {}/{}", it.mode, it.launch), it.word())));
    }
    all
}
