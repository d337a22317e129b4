//! Matching permission rules against a call.

use std::env;

use crate::{
    fault::Fault,
    shell,
    tools::{Call, absolute, parts},
};

/// Whether a rule names some part of the call, which is enough to deny it or to ask.
pub fn touch(rules: &[&str], call: &Call, fault: Fault) -> bool {
    let parts = if call.tool == "Bash" { shell::commands_within(call.subject(), fault) } else { parts(call) };
    rules.contains(&call.tool.as_str())
        || parts.iter().any(|part| rules.iter().any(|rule| matches(rule, call, part)))
}

/// Whether every part of the call has a rule, as allowing it needs.
pub fn cover(rules: &[&str], call: &Call) -> bool {
    let is_named = |part: &str| rules.iter().any(|rule| matches(rule, call, part));
    if call.tool != "Bash" || rules.contains(&"Bash") {
        return parts(call).iter().all(|part| is_named(part));
    }
    let commands = shell::commands(call.subject());
    let is_allowed = |command: &String| is_named(command) || is_named(&shell::without_wrappers(command));
    let is_idle =
        |command: &String| ["true", "false", "cat"].contains(&shell::without_wrappers(command).as_str());
    commands.iter().any(is_allowed)
        && commands
            .iter()
            .all(|command| (is_allowed(command) || is_idle(command)) && !shell::needs_exact_rule(command))
}

fn matches(rule: &str, call: &Call, part: &str) -> bool {
    let Some((tool, pattern)) = rule.strip_suffix(')').and_then(|rule| rule.split_once('(')) else {
        return rule == call.tool;
    };
    match (tool, call.tool.as_str()) {
        ("Bash", "Bash") => match pattern.strip_suffix(":*").or(pattern.strip_suffix(" *")) {
            Some(start) => wildcard(start, part) || wildcard(&format!("{start} *"), part),
            None => wildcard(pattern, part),
        },
        ("Read", "Read") | ("Edit", "Write") => wildcard(&path_pattern(pattern), part),
        _ => false,
    }
}

fn path_pattern(pattern: &str) -> String {
    if let Some(rest) = pattern.strip_prefix("//") {
        if cfg!(windows) { format!("*:{}", rest.get(1..).unwrap_or_default()) } else { format!("/{rest}") }
    } else if let Some(rest) = pattern.strip_prefix("~/") {
        absolute(&env::home_dir().unwrap_or_default().join(rest).to_string_lossy())
    } else {
        absolute(pattern.trim_start_matches('/'))
    }
}

/// `*` stands for any text.
fn wildcard(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == text };
    text.strip_prefix(start)
        .is_some_and(|text| (0..=text.len()).filter_map(|at| text.get(at..)).any(|tail| wildcard(rest, tail)))
}
