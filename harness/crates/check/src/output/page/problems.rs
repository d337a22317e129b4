//! The sections of the page that ask something of its reader.

use permatrix_reports::{
    check_page::{Entry, Section, Snippet, Tone},
    text::count,
};

use super::{section, sentence};
use crate::{
    output::{
        bypasses::{Family, families},
        rules, wording,
    },
    report::{FileState, Finding, HookState, Report, Untried},
};

const ACCEPT: &str = "permatrix check --write-accepted .claude/permatrix-accepted.toml";

pub fn findings(report: &Report) -> Section {
    let entry = |alike: Vec<&Finding>| {
        let mut fields = wording::finding(alike[0]);
        fields.extend(alike[1..].iter().map(|other| ("also", wording::also(other, alike[0]))));
        Entry {
            chip: Some((Tone::Fails, alike[0].kind.to_string().replace('-', " "))),
            subject: alike[0].subject.clone(),
            place: wording::place(&alike[0].location),
            fields,
            ..Entry::default()
        }
    };
    let about = "These do not do what they were written for. Those with one cause stand together.";
    Section {
        count: Some(wording::counts([report].into_iter())[0]),
        about: vec![about.into()],
        ..section("Findings", Tone::Fails, wording::findings_by_cause(report).into_iter().map(entry))
    }
}

pub fn patch(report: &Report) -> Section {
    let (about, text) = match &report.fix {
        Some(fix) => (rules::fix_summary(fix), &fix.patch),
        None => {
            let (mended, all) = (report.patch.mended, wording::counts([report].into_iter())[0]);
            let share = if mended == all {
                "every finding".into()
            } else {
                format!("{mended} of the {}", count(all, "finding"))
            };
            let about = format!(
                "This mends {share}. The fixes of bypasses are not in it. Each of its changes was tried by itself. `permatrix check --fix` tries them together, and makes them."
            );
            (about, &report.patch.text)
        }
    };
    let caption = match report.fix.as_ref().is_some_and(|fix| fix.written) {
        true => "These changes have been made.",
        false => {
            "Save it, and give it to `git apply` in the project. Change a file outside the project, or a line with a hidden secret, by hand."
        }
    };
    Section {
        count: None,
        about: vec![about],
        snippets: Vec::from_iter(
            (!text.is_empty()).then(|| Snippet { caption: caption.into(), text: text.clone() }),
        ),
        ..section("Patch", Tone::Neutral, [])
    }
}

pub fn bypasses(report: &Report, in_start_mode: bool) -> Section {
    let all = Vec::from_iter(
        families(report, false).into_iter().filter(|family| family.in_start_mode == in_start_mode),
    );
    let ways = all.iter().map(|family| family.members.len()).sum();
    let entry = |family: Family| {
        let each = family.members.iter().flat_map(|bypass| {
            let past = format!(
                "{} ({}), {}",
                bypass.guard(),
                wording::place(&bypass.location),
                wording::modes(bypass)
            );
            [("way", bypass.way().to_owned()), ("past", past), ("fix", wording::bypass_fix(bypass))]
        });
        let more =
            (format!("Each way, with its guard and its fix ({})", family.members.len()), each.collect());
        Entry { fields: family.fields, more: Some(more), ..sentence(family.title) }
    };
    let start = report.start_mode.map(|mode| format!(", {mode}")).unwrap_or_default();
    let (heading, tone, about) = match in_start_mode {
        true => (
            "Bypasses in everyday work",
            Tone::Looser,
            format!("These get past a guard with nobody asked, in the start mode{start}. Close them first. They stand under what opens them."),
        ),
        false => (
            "Bypasses that need another mode or setting",
            Tone::Caveat,
            "These matter only where somebody starts the agent in a looser mode, or adds a setting or a flag.".into(),
        ),
    };
    Section { count: Some(ways), about: vec![about], ..section(heading, tone, all.into_iter().map(entry)) }
}

pub fn unanswered<'a>(reports: impl Iterator<Item = &'a Report>) -> Section {
    let entries = reports.flat_map(|report| {
        report.unanswered.iter().map(|why| sentence(format!("On {}: {why}", report.agent.version)))
    });
    let about = "A part of the check gave no answer, so there can be faults that this page lacks. Run it again. If that ends the same, `permatrix doctor` tests the machine.";
    Section { about: vec![about.into()], ..section("No answer", Tone::NoAnswer, entries) }
}

pub fn untried(report: &Report) -> Section {
    let mut open = Vec::from_iter(report.untried.iter().filter(|untried| untried.accepted.is_none()));
    open.sort_by_key(|untried| &untried.why);
    let steps = Vec::from_iter(open.into_iter().map(|untried| (untried, NextStep::of(untried, report))));
    let entry = |alike: &[(&Untried, NextStep)]| {
        let (first, step) = alike[0];
        let others = alike[1..]
            .iter()
            .map(|(other, _)| ("also", format!("{} ({})", other.subject, wording::place(&other.location))));
        Entry {
            chip: Some((Tone::NoAnswer, "untried".into())),
            subject: first.subject.clone(),
            place: wording::place(&first.location),
            fields: others.chain([("why", first.why.clone()), ("next", step.words().into())]).collect(),
            ..Entry::default()
        }
    };
    let case = Snippet {
        caption: "A case, for `.claude/permatrix.toml`. Put in a command that your hook should refuse."
            .into(),
        text: "[[cases]]\ncommand = \"...\"\nexpect = \"blocked\"\n".into(),
    };
    let accept = Snippet {
        caption: "To accept all that is open on this page, findings and bypasses too, run this. Then delete the entries that you do not accept, and give the others a reason.".into(),
        text: ACCEPT.into(),
    };
    let needs_case = steps.iter().any(|(_, step)| *step == NextStep::WriteACase);
    let entries = steps.chunk_by(|a, b| (&a.0.why, a.1) == (&b.0.why, b.1)).map(entry);
    Section {
        count: Some(steps.len()),
        about: vec!["No call has shown that these hold, or that they fail. Do not count on them yet.".into()],
        snippets: needs_case
            .then_some(case)
            .into_iter()
            .chain((!steps.is_empty()).then_some(accept))
            .collect(),
        ..section("Untried guards", Tone::NoAnswer, entries)
    }
}

/// What would give an untried guard its answer.
#[derive(Clone, Copy, PartialEq)]
enum NextStep {
    ShowTheFile,
    WriteACase,
    Install,
    StartThere,
    Move,
    Widen,
    ByHand,
}

impl NextStep {
    fn of(untried: &Untried, report: &Report) -> Self {
        let hook = report
            .hooks
            .iter()
            .find(|hook| (&hook.title, &hook.location) == (&untried.subject, &untried.location));
        let file = report.files.iter().find(|file| untried.subject == format!("all of {}", file.file));
        match (hook.map(|hook| hook.state), file.map(|file| file.state)) {
            _ if untried.why.contains("--show") => Self::ShowTheFile,
            _ if untried.why.contains("--settings") => Self::Move,
            _ if untried.why.contains("--launch") => Self::Widen,
            (Some(HookState::Runs | HookState::Blocks), _) => Self::WriteACase,
            (_, Some(FileState::NotInstalled)) => Self::Install,
            (_, Some(FileState::PassedOver | FileState::Loaded)) => Self::StartThere,
            _ => Self::ByHand,
        }
    }

    fn words(self) -> &'static str {
        match self {
            Self::ShowTheFile => "Run the check again with `--show PATH`, for the file that it needs.",
            Self::WriteACase => {
                "Write a case with a call that the hook should refuse, as below, and run the check again."
            }
            Self::Install => {
                "Install the plugin and run the check again, or take it out of `enabledPlugins`."
            }
            Self::StartThere => {
                "Run the check in the folder that the file belongs to. If its guards should apply here, move them."
            }
            Self::Move => "Move its guards into `.claude/settings.json`, and run the check again.",
            Self::Widen => "Run the check again without `--mode` and `--launch`.",
            Self::ByHand => {
                "permatrix cannot try this. Try it in a session of your own, and then accept it, as below."
            }
        }
    }
}

pub fn accepted(report: &Report) -> Section {
    let accepted = wording::accepted(report).map(|(name, reason)| Entry {
        subject: name,
        fields: vec![("reason", if reason.is_empty() { "none was given" } else { reason }.into())],
        ..Entry::default()
    });
    let stale = report.stale_accepted.iter().map(|entry| Entry {
        chip: Some((Tone::Neutral, "no longer applies".into())),
        subject: entry.clone(),
        ..Entry::default()
    });
    let tone = if wording::accepted(report).next().is_some() { Tone::Caveat } else { Tone::Neutral };
    let about = "The team has chosen to live with these. They are not mended, and do not fail the check.";
    Section { about: vec![about.into()], is_folded: true, ..section("Accepted", tone, accepted.chain(stale)) }
}
