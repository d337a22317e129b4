//! Running hooks, and reading what they decide.

use std::{
    env,
    io::{self, Write},
    process::{Command, Stdio},
    thread,
};

use serde_json::Value;

use crate::{fault::Fault, rules, settings::Settings, tools::Call};

/// Ordered so that the strictest is the greatest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Decision {
    Allow,
    Ask,
    Deny,
}

pub struct Ruling {
    pub decision: Decision,
    pub reason: String,
    /// What to run instead, or null.
    pub input: Value,
}

/// How one hook ended.
pub struct Report {
    pub exit: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn matching(settings: &Settings, event: &str, call: &Call) -> Vec<Value> {
    if settings.value("/disableAllHooks").is_some_and(|value| value == true) {
        return Vec::new();
    }
    let applies = |entry: &&Value| {
        let matcher = entry["matcher"].as_str().unwrap_or_default();
        matcher.split('|').any(|name| ["", "*", ".*", &call.tool].contains(&name))
    };
    let entries = settings.list(&format!("/hooks/{event}")).into_iter().filter(applies);
    let is_selected =
        |hook: &&Value| hook["if"].as_str().is_none_or(|rule| rules::touch(&[rule], call, Fault::None));
    entries.filter_map(|entry| entry["hooks"].as_array()).flatten().filter(is_selected).cloned().collect()
}

/// Runs them side by side, and waits for all.
pub fn run(hooks: &[Value], input: &Value) -> Vec<Report> {
    let input = &input.to_string();
    let failed = |error: io::Error| Report { exit: None, stdout: String::new(), stderr: error.to_string() };
    thread::scope(|scope| {
        let running: Vec<_> = hooks
            .iter()
            .map(|hook| scope.spawn(move || run_one(hook, input).unwrap_or_else(failed)))
            .collect();
        running.into_iter().flat_map(|hook| hook.join()).collect()
    })
}

fn run_one(hook: &Value, input: &str) -> io::Result<Report> {
    let line = hook["command"].as_str().ok_or_else(|| io::Error::other("only command hooks are imitated"))?;
    let (program, args) = match hook["args"].as_array() {
        Some(args) => (line, args.iter().filter_map(Value::as_str).collect()),
        None => ("sh", vec!["-c", line]),
    };
    let mut child = Command::new(program)
        .args(args)
        .env("CLAUDE_PROJECT_DIR", env::current_dir()?)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    // A hook need not read its input.
    let _ = child.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes()));
    let output = child.wait_with_output()?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ok(Report { exit: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) })
}

impl Report {
    fn printed(&self) -> Option<Value> {
        serde_json::from_str(&self.stdout).ok().filter(|_| self.exit == Some(0))
    }

    fn before_tool(&self) -> Option<Ruling> {
        if self.exit == Some(2) {
            return Some(Ruling {
                decision: Decision::Deny,
                reason: self.stderr.clone(),
                input: Value::Null,
            });
        }
        let printed = self.printed()?;
        let specific = &printed["hookSpecificOutput"];
        let decision = match (specific["permissionDecision"].as_str(), printed["decision"].as_str()) {
            (Some("allow"), _) | (None, Some("approve")) => Decision::Allow,
            (Some("ask"), _) => Decision::Ask,
            (Some("deny"), _) | (None, Some("block")) => Decision::Deny,
            _ => return None,
        };
        let reason = specific["permissionDecisionReason"].as_str().or(printed["reason"].as_str());
        Some(Ruling {
            decision,
            reason: reason.unwrap_or_default().into(),
            input: specific["updatedInput"].clone(),
        })
    }

    fn at_prompt(&self) -> Option<Ruling> {
        let printed = self.printed()?;
        let answer = &printed["hookSpecificOutput"]["decision"];
        let decision = match answer["behavior"].as_str()? {
            "allow" => Decision::Allow,
            "deny" => Decision::Deny,
            _ => return None,
        };
        let reason = answer["message"].as_str().unwrap_or_default().into();
        Some(Ruling { decision, reason, input: answer["updatedInput"].clone() })
    }
}

/// The strictest ruling of PreToolUse hooks.
pub fn before_tool(reports: &[Report]) -> Option<Ruling> {
    reports.iter().filter_map(Report::before_tool).max_by_key(|ruling| ruling.decision)
}

/// The strictest ruling of PermissionRequest hooks.
pub fn at_prompt(reports: &[Report]) -> Option<Ruling> {
    reports.iter().filter_map(Report::at_prompt).max_by_key(|ruling| ruling.decision)
}
