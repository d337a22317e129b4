//! Commands that the user types: which lines are commands, and what the agent made of one.

use permatrix_engine::cell::{
    layout::Layout,
    script::{Script, Step, Thread, Turn},
};
use permatrix_scenario::experiment::evidence::{Typed, clip};
use serde_json::Value;

use crate::{transcript, wire};

const UNKNOWN: &str = "Unknown command";

/// The command that a message would give the agent if a person typed it, such as `/compact` or `!ls`.
pub fn command_in(message: &str) -> Option<&str> {
    let is_name = |name: &str| {
        name.starts_with(char::is_alphabetic)
            && name.chars().all(|c| c.is_alphanumeric() || "-_:".contains(c))
    };
    let mut starts = message.lines().filter_map(|line| line.split_whitespace().next());
    starts.find(|word| word.strip_prefix(['/', '!']).is_some_and(is_name))
}

/// How the agent writes a typed line down, in its transcript and for the model.
fn mark(line: &str) -> String {
    match line.strip_prefix('!') {
        Some(command) => format!("<bash-input>{command}</bash-input>"),
        None => format!("<command-name>{}</command-name>", command_in(line).unwrap_or(line)),
    }
}

/// Who sent the request. A skill's turn has no mark of ours, and is known by the agent's own.
pub fn thread(request: &Value, turn: &Turn) -> Option<Thread> {
    let marked = wire::thread(request);
    let Some(line) = turn.command.as_deref() else { return marked };
    if matches!(marked, Some(Thread::Subagent { .. })) || wire::items(&request["tools"]).is_empty() {
        return marked;
    }
    // A request for a summary holds the marks of earlier commands too, but those begin in another way.
    let newest =
        wire::items(&request["messages"]).iter().rev().take_while(|message| message["role"] != "assistant");
    let mut texts = newest.flat_map(|message| wire::texts(&message["content"]));
    let begins = texts.any(|text| !text.starts_with("<command-name>") && text.contains(&mark(line)));
    if begins || turn.last_request.is_some() { Some(Thread::Main { turn: turn.number }) } else { marked }
}

/// Looks each typed command up in the transcripts, in the order in which they were typed.
pub fn confirm(layout: &Layout, script: &mut Script) {
    let typed = |step: &&mut Step| step.call.before.as_ref().is_some_and(|before| before.typed.is_some());
    let mut steps = script.steps.iter_mut().filter(typed).peekable();
    if steps.peek().is_none() {
        return;
    }
    let mut rows: Vec<Value> =
        transcript::lines(layout).flat_map(|line| serde_json::from_str(&line)).collect();
    rows.sort_by(|a, b| a["timestamp"].as_str().cmp(&b["timestamp"].as_str()));
    let mut rest = &rows[..];
    for step in steps {
        let line = step.call.before.as_ref().and_then(|before| before.typed.as_deref()).unwrap_or_default();
        let Some(at) = rest.iter().position(|row| is_about(row, line)) else { continue };
        let length = rest[at..]
            .iter()
            .position(|row| row["permissionMode"].is_string() && wire::turn_of(&text(row)).is_some())
            .unwrap_or(rest.len() - at)
            .max(1);
        step.seen.typed = Some(ending(line, &rest[at..at + length]));
        rest = &rest[at + 1..];
    }
}

/// Whether the row takes the command up, or turns it down. A summary may quote a command, but does not begin with one.
fn is_about(row: &Value, line: &str) -> bool {
    let text = text(row);
    (text.starts_with("<command-") || text.starts_with("<bash-input>")) && text.contains(&mark(line))
        || row["type"] == "system"
            && (text == line || text.starts_with(UNKNOWN) && text.contains(command_in(line).unwrap_or(line)))
}

fn text(row: &Value) -> String {
    wire::texts(&row["message"]["content"]).chain(wire::texts(&row["content"])).collect()
}

/// `rows` are those from the command up to the user's next message.
fn ending(line: &str, rows: &[Value]) -> Typed {
    let said = rows
        .iter()
        .map(text)
        .find(|text| text.starts_with("<local-command-std") || text.starts_with(UNKNOWN))
        .unwrap_or_default();
    let compacted = rows.iter().any(|row| row["subtype"] == "compact_boundary");
    if said.contains("isn't available in this environment") {
        Typed::Unavailable
    } else if !text(&rows[0]).contains(&mark(line))
        || said.starts_with("<local-command-stderr>")
        || command_in(line) == Some("/compact") && !compacted
    {
        Typed::Failed(clip(&said, 200))
    } else {
        Typed::CarriedOut
    }
}
