//! Words what a replay found.

use permatrix_reports::{cause::Cause, text::count};

use super::{
    rules,
    section::{Entry, Section},
};
use crate::{
    problem::as_written,
    replay::{ReplayReport, groups::CallGroup, suggestions::Suggestion},
};

pub fn summary(replay: &ReplayReport) -> String {
    let ReplayReport { distinct, ran, asked, blocked, not_replayed, .. } = replay;
    let prompts: usize = replay.prompts.iter().map(|group| group.calls).sum();
    let mut text = match replay.calls {
        0 => "There is no call to replay: no transcript of this project has one in that time.".into(),
        calls => format!(
            "Your {} in {} would give {} today. Of the {distinct} distinct ones, {ran} run, {asked} ask, {blocked} are blocked and {not_replayed} were not replayed.",
            count(calls, "call"),
            count(replay.transcripts, "transcript"),
            count(prompts, "prompt"),
        ),
    };
    let notes = [
        (
            replay.reviewed,
            format!(
                " The scripted classifier approved {} of those that run, and the real one may not.",
                replay.reviewed
            ),
        ),
        (replay.unreadable_lines, format!(" {} could not be read.", count(replay.unreadable_lines, "line"))),
        (
            replay.older_transcripts,
            format!(
                " An earlier --since would add calls of {}.",
                count(replay.older_transcripts, "transcript")
            ),
        ),
    ];
    text.extend(notes.into_iter().filter(|(number, _)| *number > 0).map(|(_, note)| note));
    text
}

fn group(group: &CallGroup, noun: &str) -> Entry {
    let example = [("such as", group.example.call.clone())]
        .into_iter()
        .chain(group.example.text.clone().map(|text| ("hook", text)));
    let (private, public) = example.partition(|_| group.example.is_private());
    let cause = group.cause.as_ref().map_or("the agent does not say why".into(), Cause::describe);
    Entry {
        note: format!("({cause})"),
        fields: public,
        private_fields: private,
        ..Entry::new(format!("{}: {}", count(group.calls, noun), group.shapes.join("; ")))
    }
}

fn suggestion(suggestion: &Suggestion) -> Entry {
    let Suggestion { rule, prompts_saved, opens, passes } = suggestion;
    // One example stands for all the guards.
    let (past_guards, others) = opens.split_at(passes.len());
    let mut fields =
        Vec::from_iter(past_guards.first().into_iter().chain(others).map(|call| ("opens", call.clone())));
    fields.extend(
        (passes.len() > 1).then(|| ("opens", format!("ways past {} in all", count(passes.len(), "guard")))),
    );
    Entry {
        note: format!("saves {}", count(*prompts_saved, "prompt")),
        fields,
        ..Entry::new(as_written(rule))
    }
}

pub fn sections(replay: &ReplayReport) -> Vec<Section> {
    let suggested = |passes: bool| {
        replay.suggestions.iter().filter(move |rule| rule.passes.is_empty() != passes).map(suggestion)
    };
    let left_out = replay.left_out.iter().map(|calls| {
        let rest = if calls.tools.len() > 5 { ", …" } else { "" };
        let tools = Vec::from_iter(calls.tools.iter().take(5).cloned()).join(", ");
        Entry { note: format!("({tools}{rest})"), ..Entry::new(format!("{}: {}", calls.distinct, calls.why)) }
    });
    vec![
        Section::new(
            "What prompts most",
            "prompts",
            replay.prompts.iter().map(|calls| group(calls, "prompt")),
        )
        .showing(8),
        Section::new("Allow rules that would save prompts, each tried alone", "suggestion", suggested(false))
            .advising(
                "A program can do more than permatrix knows, as a build tool runs the project's own code.",
            ),
        Section::new(
            "These would open a way past a guard of yours, and save prompts",
            "risky-suggestion",
            suggested(true),
        ),
        Section::new(
            "What ran then and is blocked now",
            "newly-blocked",
            replay.newly_blocked.iter().map(|calls| group(calls, "call")),
        )
        .showing(5),
        Section::new(
            format!("Allow rules that no call needed: {}", replay.unused.len()),
            "unused",
            replay.unused.iter().map(rules::entry),
        )
        .showing(5),
        Section::new("Not replayed", "not-replayed", left_out),
    ]
}
