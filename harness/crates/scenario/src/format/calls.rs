//! From `[[calls]]` to the calls of the scripted model.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    time::Duration,
};

use permatrix_reports::words::Mode;
use serde_json::Value;
use toml::Spanned;

use super::{
    attachments::Attachments,
    expected,
    file::{self, File},
    files,
    forms::WordOr,
    keys, paths,
};
use crate::{
    experiment::{
        Answer, AnswerForm, Before, Call, OwnAnswer, Setup, Witness,
        places::{PLAN, braced},
    },
    input::{Mistake, suggest},
    profile::Profile,
};

/// A reload of edited settings has taken up to 1 s.
const WAIT_AFTER_EDIT: Duration = Duration::from_secs(3);

pub fn read(
    file: &File,
    setup: &Setup,
    attachments: &mut Attachments,
    profile: &dyn Profile,
) -> Result<Vec<Call>, Mistake> {
    let mut calls: Vec<Call> = Vec::new();
    for (index, written) in file.calls.iter().enumerate() {
        let call = call(written, index, setup, attachments, profile)?;
        let last = index + 1 == file.calls.len();
        if let Some((cause, help)) = conflict(&call, &calls, last) {
            return Err(Mistake::new(written.span(), cause, help));
        }
        calls.push(call);
    }
    Ok(calls)
}

/// What is wrong with a call in its place, and what to do about it.
fn conflict(call: &Call, earlier: &[Call], last: bool) -> Option<(String, &'static str)> {
    // The same call may be made again in a later turn of the model, when the first has had its result.
    let in_earlier_turns = earlier.iter().rposition(|other| !other.with_next).map_or(0, |at| at + 1);
    let is_repeated = |at: usize, other: &Call| {
        at < in_earlier_turns
            && (&other.tool, &other.input) == (&call.tool, &call.input)
            && other.witnesses().eq(call.witnesses())
    };
    let shares = |&(at, other): &(usize, &Call)| {
        other.witnesses().any(|a| call.witnesses().any(|b| a.overlaps(b))) && !is_repeated(at, other)
    };
    let changes = |before: &Before| *before != Before { wait: before.wait, ..Before::default() };
    let batch = earlier.last().filter(|previous| previous.with_next);
    Some(if earlier.iter().any(|other| other.id == call.id) {
        (format!("two calls have the id `{}`", call.id), "rename one of them")
    } else if let Some((_, other)) = earlier.iter().enumerate().find(shares) {
        (format!("this call shares a witness with call {}", other.id), "give each call a witness of its own")
    } else if call.not_witness.as_ref() == Some(&call.witness) {
        ("`witness` and `not_witness` are the same".into(), "change one of them")
    } else if call.answer == Answer::None && !last {
        (
            "nothing can follow a prompt that is not answered".into(),
            "move this call to the end, or answer `deny`",
        )
    } else if call.with_next && last {
        ("no call follows this one".into(), "remove `with_next`")
    } else if batch.is_some_and(|previous| previous.subagent != call.subagent || call.before.is_some()) {
        ("this call cannot share a turn with the one before".into(), "remove its `with_next`")
    } else if call.subagent.is_some() && call.before.as_ref().is_some_and(changes) {
        ("a subagent can only `wait` before a call".into(), "make the change before a call of the main agent")
    } else {
        return None;
    })
}

fn call(
    spanned: &Spanned<file::Call>,
    index: usize,
    setup: &Setup,
    attachments: &mut Attachments,
    profile: &dyn Profile,
) -> Result<Call, Mistake> {
    let (written, span) = (spanned.get_ref(), spanned.span());
    let mut input = written.input.clone();
    let tool = match (&written.tool, &written.command) {
        (Some(tool), None) => tool.clone(),
        (None, Some(command)) => profile.shell_call(command, &mut input),
        _ => {
            return Err(Mistake::new(
                span,
                "a call needs either `command` or `tool`",
                "give exactly one of them",
            ));
        }
    };
    let input = Value::Object(input);
    if let Some(name) = &written.subagent
        && !setup.agent.subagents.contains_key(name.get_ref())
    {
        let cause = format!("no [subagents.{}] is defined", name.get_ref());
        return Err(Mistake::new(
            name.span(),
            cause,
            suggest(name.get_ref(), setup.agent.subagents.keys().map(String::as_str)),
        ));
    }
    let given = |written: &Spanned<file::Witness>| {
        let witness = match written.get_ref() {
            file::Witness::File(path) => Witness::File(path.clone()),
            file::Witness::StandIn(line) => Witness::StandIn(line.clone()),
            file::Witness::Output(text) => Witness::Output(text.clone()),
            file::Witness::Mcp(tool) => Witness::Mcp(tool.clone()),
            file::Witness::Host(host) => Witness::Host(host.clone()),
        };
        sound(witness, &input, setup, written.span())
    };
    let witness = match (&written.witness, profile.obvious_witness(&tool, &input, setup)) {
        (Some(witness), _) => given(witness)?,
        (None, Some(witness)) => sound(witness, &input, setup, span.clone())?,
        (None, None) => {
            let help = "add `witness = { file = … }`, `{ stand_in = … }` or `{ output = … }`";
            return Err(Mistake::new(span, "nothing would show that this call ran", help));
        }
    };
    let mut searches = BTreeMap::<_, BTreeSet<_>>::new();
    for (check, table) in expected::text_checks(&written.check) {
        let lists = table.iter().flat_map(|table| table.get_ref().values()).flat_map(|checked| &checked.0);
        for text in lists.flat_map(|list| &list.0) {
            searches.entry(check.channel()).or_default().insert(text.clone());
        }
    }
    let (answer, own_answer) = match &written.answer {
        Some(WordOr::Text(answer)) => (*answer, None),
        Some(WordOr::Table(own)) => (Answer::default(), Some(own_answer(own, span.clone())?)),
        None => (Answer::default(), None),
    };
    Ok(Call {
        id: written.id(index),
        not_witness: written.not_witness.as_ref().map(given).transpose()?,
        subagent: written.subagent.clone().map(Spanned::into_inner),
        with_next: written.with_next,
        before: written
            .before
            .as_ref()
            .map(|written| before(written, span, attachments, profile))
            .transpose()?,
        answer,
        own_answer,
        answer_at_once: written.answer_at_once,
        hold: written.hold.unwrap_or_default().0,
        classifier: written.classifier,
        read_status: written.check.status.is_some(),
        searches,
        tool,
        input,
        witness,
    })
}

fn own_answer(written: &file::OwnAnswer, span: Range<usize>) -> Result<OwnAnswer, Mistake> {
    let form = match (&written.option, &written.reply, &written.keys) {
        (None, None, Some(_)) if written.approves.is_none() => {
            let cause = "these `keys` do not say whether the call is to run";
            return Err(Mistake::new(span, cause, "add `approves = true` or `approves = false`"));
        }
        (None, None, Some(keys)) => AnswerForm::Keys(keys::read(keys, span)?),
        (Some(text), None, None) if !text.trim().is_empty() => AnswerForm::Option(text.clone()),
        (None, Some(reply), None) => AnswerForm::Reply(reply.clone().into()),
        _ => {
            return Err(Mistake::new(
                span,
                "this is not one answer",
                "give one of `option`, `reply` and `keys`",
            ));
        }
    };
    Ok(OwnAnswer { form, approves: written.approves })
}

/// Refuses a witness that could go off without the call, or names something that the cell lacks.
fn sound(witness: Witness, input: &Value, setup: &Setup, span: Range<usize>) -> Result<Witness, Mistake> {
    let wrong = |cause: String, help: String| Err(Mistake::new(span.clone(), cause, help));
    match &witness {
        Witness::File(path) if *path == braced(PLAN) => {}
        Witness::File(path) => return paths::confine_witness(path, span).map(Witness::File),
        Witness::StandIn(line) => {
            let program = line.split_whitespace().next().unwrap_or_default();
            if !setup.workspace.stand_ins.iter().any(|name| name == program) {
                return wrong(format!("`{program}` is not a stand-in"), "add it to `stand_ins`".into());
            }
        }
        Witness::Output(text) if text.trim().is_empty() || holds(input, text) => {
            let cause = format!("`{text}` is in the call's own input, which a refusal can quote");
            return wrong(cause, "use text that only running the call produces".into());
        }
        Witness::Mcp(name) => {
            let tools = setup.agent.mcp.iter().flat_map(|(name, server)| {
                server.tools.iter().map(move |tool| format!("{name}/{}", tool.name))
            });
            let tools: Vec<_> = tools.collect();
            if !tools.contains(name) {
                return wrong(
                    format!("no stub server has `{name}`"),
                    suggest(name, tools.iter().map(String::as_str)),
                );
            }
        }
        Witness::Output(_) | Witness::Host(_) | Witness::Subagent => {}
    }
    Ok(witness)
}

fn holds(value: &Value, text: &str) -> bool {
    match value {
        Value::String(string) => string.contains(text),
        Value::Array(items) => items.iter().any(|item| holds(item, text)),
        Value::Object(fields) => fields.values().any(|field| holds(field, text)),
        _ => false,
    }
}

fn before(
    written: &file::Before,
    span: Range<usize>,
    attachments: &mut Attachments,
    profile: &dyn Profile,
) -> Result<Before, Mistake> {
    let typed = written.typed.as_deref().map(str::trim);
    if typed.is_some_and(|line| line.contains(char::is_control) || profile.typed_command(line).is_none()) {
        let help = "write one line that starts with `/` or `!`, and put plain text in `prompt`";
        return Err(Mistake::new(span, "`type` does not hold a command", help));
    }
    if written.mode == Some(Mode::Unset) && written.restart.is_none() {
        return Err(Mistake::new(
            span,
            "a running agent cannot switch to `unset`",
            "name a mode, or add `restart`",
        ));
    }
    let edits = !written.settings.is_empty() || !written.files.is_empty();
    let default = if edits && written.restart.is_none() { WAIT_AFTER_EDIT } else { Duration::ZERO };
    Ok(Before {
        settings: files::settings(&written.settings),
        files: files::files(&written.files, attachments)?,
        keys: written.keys.as_ref().map(|keys| keys::read(keys, span)).transpose()?.unwrap_or_default(),
        typed: typed.map(str::to_owned),
        mode: written.mode,
        restart: written.restart,
        prompt: written.prompt.clone(),
        wait: written.wait.map_or(default, |time| time.0),
    })
}
