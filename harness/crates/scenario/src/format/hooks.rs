//! From `[[hooks]]` to probes.

use std::{collections::BTreeMap, ops::Range};

use toml::Spanned;

use super::{
    attachments::Attachments,
    file::{File, Hook, HookReply, HookScope},
    files::name,
    forms::TextOr,
};
use crate::{
    experiment::{Entry, Place, Probe, Reply, Scope},
    input::{Mistake, suggest},
    profile::Profile,
};

/// The probes, and the scripts that they run by their paths in the cell.
pub fn read(
    file: &File,
    attachments: &mut Attachments,
    profile: &dyn Profile,
) -> Result<(Vec<Probe>, BTreeMap<String, Entry>), Mistake> {
    let (mut probes, mut scripts) = (Vec::<Probe>::new(), BTreeMap::new());
    for (index, written) in file.hooks.iter().enumerate() {
        let (hook, span) = (written.get_ref(), written.span());
        let id = name(&hook.id.clone().unwrap_or_else(|| (index + 1).to_string()), span.clone())?;
        if probes.iter().any(|probe| probe.id == id) {
            return Err(Mistake::new(span, format!("two hooks have the id `{id}`"), "rename one of them"));
        }
        let event = hook.event.get_ref();
        if !profile.hook_events().contains(&event.as_str()) {
            let cause = format!("unknown event `{event}`");
            return Err(Mistake::new(
                hook.event.span(),
                cause,
                suggest(event, profile.hook_events().iter().copied()),
            ));
        }
        let own = HookReply {
            decision: hook.decision.clone(),
            reason: hook.reason.clone(),
            updated_input: hook.updated_input.clone(),
            stdout: hook.stdout.clone(),
            stderr: hook.stderr.clone(),
            exit: hook.exit,
            throws: hook.throws,
            delay: hook.delay,
        };
        let mut reply = reply(hook, &own, span.clone(), profile)?;
        let mut on_call = BTreeMap::new();
        for (call, said) in &hook.on_call {
            require_call(call, file)?;
            on_call.insert(call.get_ref().clone(), self::reply(hook, said, call.span(), profile)?);
        }
        if let Some(path) = &hook.script {
            if !is_command(hook)
                || !on_call.is_empty()
                || reply != (Reply { delay: reply.delay, ..Reply::default() })
            {
                let help = "make it a command hook, and remove the keys that say what it answers";
                return Err(Mistake::new(span, "a hook with a `script` answers only what that prints", help));
            }
            let (path, entry) = script(path, attachments)?;
            reply.script = Some(path.clone());
            scripts.insert(path, entry);
        }
        let place = place(written, file)?;
        let (matcher, extra) = (hook.matcher.clone(), hook.extra.clone());
        probes.push(Probe { id, event: event.clone(), matcher, place, extra, reply, on_call });
    }
    Ok((probes, scripts))
}

fn is_command(hook: &Hook) -> bool {
    hook.scope != HookScope::Host && hook.http_status.is_none()
}

fn require_call(id: &Spanned<String>, file: &File) -> Result<(), Mistake> {
    let ids: Vec<_> = file.calls.iter().enumerate().map(|(index, call)| call.get_ref().id(index)).collect();
    let cause = format!("no call has the id `{}`", id.get_ref());
    let unknown = || Mistake::new(id.span(), cause, suggest(id.get_ref(), ids.iter().map(String::as_str)));
    ids.contains(id.get_ref()).then_some(()).ok_or_else(unknown)
}

/// The script's path in the cell, and the file. Repairing it could hide the very mistake that a report is about.
fn script(path: &Spanned<String>, attachments: &mut Attachments) -> Result<(String, Entry), Mistake> {
    let wrong = |cause: &str, help: &str| {
        Err(Mistake::new(path.span(), format!("`{}` {cause}", path.get_ref()), help))
    };
    let (plain, found) = attachments.read(path.get_ref(), path.span())?;
    let Some((_, file)) = found.first().filter(|(rest, _)| rest.is_empty()) else {
        return wrong("is a folder", "name the script itself");
    };
    let help = "save it as UTF-8 with plain line ends; to test that very mistake, copy it with `from` and name it in the settings";
    if encoding_rs::Encoding::for_bom(&file.bytes).is_some() {
        return wrong("starts with a byte order mark, so it would not run as written", help);
    }
    if file.bytes.split(|&byte| byte == b'\n').next().is_some_and(|line| line.ends_with(b"\r")) {
        return wrong("has Windows line ends, so it would not run as written", help);
    }
    Ok((["{{outside}}/", &plain].concat(), file.entry(true)))
}

fn reply(hook: &Hook, said: &HookReply, span: Range<usize>, profile: &dyn Profile) -> Result<Reply, Mistake> {
    if !is_command(hook) && (said.exit != 0 || !said.stderr.is_empty()) {
        let cause = "only a command has an exit code and standard error";
        return Err(Mistake::new(span, cause, "remove `exit` and `stderr`"));
    }
    if said.throws && hook.scope != HookScope::Host {
        let help = "set `scope = \"host\"`, or make a command fail with `exit = 1`";
        return Err(Mistake::new(span, "only a callback of the host throws", help));
    }
    let stdout = stdout(hook.event.get_ref(), said, span.clone(), profile)?;
    if said.throws && !stdout.is_empty() {
        return Err(Mistake::new(
            span,
            "a callback that throws gives no answer",
            "remove `throws`, or its answer",
        ));
    }
    Ok(Reply {
        stdout,
        throws: said.throws,
        stderr: said.stderr.clone(),
        exit: said.exit,
        status: hook.http_status,
        delay: said.delay.unwrap_or_default().0,
        script: None,
    })
}

fn place(written: &Spanned<Hook>, file: &File) -> Result<Place, Mistake> {
    let hook = written.get_ref();
    let wrong = |cause: &str, help: &str| Err(Mistake::new(written.span(), cause, help));
    let scope = match hook.scope {
        HookScope::User => Scope::User,
        HookScope::Project => Scope::Project,
        HookScope::Local => Scope::Local,
        HookScope::Flag => Scope::Flag,
        HookScope::Managed => Scope::Managed,
        _ if hook.http_status.is_some() => {
            return wrong("an HTTP hook lives in settings", "give it a settings scope");
        }
        HookScope::Host => return Ok(Place::Host),
        HookScope::None if hook.matcher.is_some() || !hook.extra.is_empty() => {
            return wrong(
                "this hook has no entry to put `matcher` or `extra` in",
                "write them where you place it",
            );
        }
        HookScope::None => return Ok(Place::Manual),
    };
    let later =
        file.calls.iter().filter_map(|call| call.get_ref().before.as_ref()).map(|before| &before.settings);
    if later.chain([&file.settings]).any(|scopes| matches!(scopes.get(&scope), Some(TextOr::Text(_)))) {
        let help = "use another scope, or `scope = \"none\"` and write {{hook.ID}} in the text";
        return wrong(&format!("the {scope} settings are verbatim, so this hook cannot be added"), help);
    }
    match hook.http_status {
        None => Ok(Place::Command(scope)),
        Some(200..=599) => Ok(Place::Http(scope)),
        Some(_) => wrong("`http_status` is not a status", "use a number from 200 to 599"),
    }
}

fn stdout(
    event: &str,
    hook: &HookReply,
    span: Range<usize>,
    profile: &dyn Profile,
) -> Result<String, Mistake> {
    if hook.decision.is_none() && hook.reason.is_none() && hook.updated_input.is_none() {
        return Ok(hook.stdout.clone().unwrap_or_default());
    }
    if hook.stdout.is_some() {
        let help = "keep either `stdout`, or `decision`, `reason` and `updated_input`";
        return Err(Mistake::new(span, "the hook's output is given twice", help));
    }
    let decision = hook.decision.as_ref().map(|decision| decision.get_ref().as_str());
    if let Some(word) = &hook.decision
        && !profile.hook_decisions(event).contains(&word.get_ref().as_str())
    {
        let help = match profile.hook_decisions(event) {
            [] => "write its output as `stdout`".into(),
            words => suggest(word.get_ref(), words.iter().copied()),
        };
        return Err(Mistake::new(word.span(), format!("{event} has no decision `{}`", word.get_ref()), help));
    }
    profile.hook_output(event, decision, hook.reason.as_deref(), hook.updated_input.as_ref()).ok_or_else(
        || {
            let cause = format!("{event} has no documented output with these keys");
            Mistake::new(span, cause, "add a `decision`, or write the output as `stdout`")
        },
    )
}
