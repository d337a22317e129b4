//! From `[[hooks]]` to probes.

use std::collections::BTreeSet;

use permatrix_reports::words::Launch;
use toml::Spanned;

use super::{
    file::{File, Hook, HookScope},
    files::name,
    forms::TextOr,
};
use crate::{
    agent::Profile,
    experiment::{Place, Probe, Reply, Scope},
    input::{Mistake, suggest},
};

pub fn read(file: &File, profile: &dyn Profile) -> Result<Vec<Probe>, Mistake> {
    let mut probes: Vec<Probe> = Vec::new();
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
        let reply = Reply {
            stdout: stdout(written, profile)?,
            stderr: hook.stderr.clone(),
            exit: hook.exit,
            status: hook.http_status,
            delay: hook.delay.unwrap_or_default().0,
        };
        let place = place(written, file)?;
        let (matcher, extra) = (hook.matcher.clone(), hook.extra.clone());
        probes.push(Probe { id, event: event.clone(), matcher, place, extra, reply });
    }
    Ok(probes)
}

/// Refuses a host's callback in a launch that has no host.
pub fn check_launches(file: &File, launches: &BTreeSet<Launch>) -> Result<(), Mistake> {
    let callback = file.hooks.iter().find(|hook| hook.get_ref().scope == HookScope::Host);
    match callback {
        _ if launches.iter().all(|&launch| launch == Launch::Host) => Ok(()),
        Some(hook) => Err(Mistake::new(hook.span(), "only a host has callbacks", "set `launch = \"host\"`")),
        None if file.close_input => {
            Err(Mistake::new(0..0, "only a host can close the input", "set `launch = \"host\"`"))
        }
        None => Ok(()),
    }
}

fn place(written: &Spanned<Hook>, file: &File) -> Result<Place, Mistake> {
    let hook = written.get_ref();
    let wrong = |cause: &str, help: &str| Err(Mistake::new(written.span(), cause, help));
    if (hook.scope == HookScope::Host || hook.http_status.is_some())
        && (hook.exit != 0 || !hook.stderr.is_empty())
    {
        return wrong("only a command has an exit code and standard error", "remove `exit` and `stderr`");
    }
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

fn stdout(written: &Spanned<Hook>, profile: &dyn Profile) -> Result<String, Mistake> {
    let hook = written.get_ref();
    let event = hook.event.get_ref();
    if hook.decision.is_none() && hook.reason.is_none() && hook.updated_input.is_none() {
        return Ok(hook.stdout.clone().unwrap_or_default());
    }
    if hook.stdout.is_some() {
        let help = "keep either `stdout`, or `decision`, `reason` and `updated_input`";
        return Err(Mistake::new(written.span(), "the hook's output is given twice", help));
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
            Mistake::new(written.span(), cause, "add a `decision`, or write the output as `stdout`")
        },
    )
}
