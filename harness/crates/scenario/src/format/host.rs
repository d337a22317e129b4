//! The keys that only a program which hosts the agent can act on.

use std::collections::BTreeSet;

use permatrix_reports::words::Launch;

use super::file::{File, HookScope};
use crate::{experiment::Host, input::Mistake};

pub fn read(file: &File) -> Host {
    Host {
        initialize: file.initialize.clone(),
        lacks_permission_callback: file.permission_callback.as_ref().is_some_and(|has| !has.get_ref()),
    }
}

/// Refuses such a key in a launch that cannot act on it.
pub fn check_launches(file: &File, launches: &BTreeSet<Launch>) -> Result<(), Mistake> {
    if let Some(key) = file.permission_callback.as_ref().filter(|has| !has.get_ref()) {
        if launches.iter().any(|&launch| launch != Launch::Sdk) {
            let cause = "only `sdk` can start without a permission callback";
            return Err(Mistake::new(key.span(), cause, "set `launch = \"sdk\"`"));
        }
        if let Some(call) = file.calls.iter().find(|call| call.get_ref().answer.is_some()) {
            let cause = "without a permission callback, nobody gives this call's `answer`";
            return Err(Mistake::new(call.span(), cause, "remove `answer`, or `permission_callback`"));
        }
    }
    let callback = file.hooks.iter().find(|hook| hook.get_ref().scope == HookScope::Host);
    let server = file.mcp.iter().find(|(_, server)| server.in_process);
    let uses = [
        callback.map(|hook| (hook.span(), "only a host has callbacks")),
        server.map(|(name, _)| (name.span(), "only a host serves a stub in its own process")),
        file.close_input.then_some((0..0, "only a host can close the input")),
        (!file.initialize.is_empty()).then_some((0..0, "only a host sends `initialize`")),
    ];
    match uses.into_iter().flatten().next() {
        Some((span, cause)) if !launches.iter().all(|launch| launch.has_host()) => {
            Err(Mistake::new(span, cause, "set `launch = \"host\"` or `launch = \"sdk\"`"))
        }
        _ => Ok(()),
    }
}
