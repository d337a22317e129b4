//! A user's hook: the calls that should set it off, and what one of its runs amounts to.

use std::path::Path;

use permatrix_reports::words::{Isolation, Outcome};
use serde_json::Value;

use super::{
    calls,
    configuration::{Configuration, Hook, List, Rule},
    copy, rule,
};
use crate::{
    claude::hooks::{PERMISSION_REQUEST, PRE_TOOL_USE, is_guard},
    experiment::{Call, evidence::HookRun},
};

/// The events that every session has.
const SESSION_EVENTS: [&str; 3] = ["SessionStart", "UserPromptSubmit", "Stop"];

/// What shells and interpreters say when they cannot run a script at all.
const CANNOT_RUN: [&str; 9] = [
    ": not found",
    "command not found",
    "no such file or directory",
    "can't open",
    "cannot open",
    "cannot find module",
    "bad interpreter",
    "syntax error",
    "syntaxerror",
];

/// What a hook says when it misses the network, or packages that are installed in the user's home.
const CELL_LACKS: [&str; 10] = [
    "could not resolve",
    "name resolution",
    "dns error",
    "enotfound",
    "eai_again",
    "network is unreachable",
    "connection refused",
    "failed to fetch",
    "read-only file system",
    "modulenotfounderror",
];

/// A call that should set a hook off.
pub struct Occasion {
    pub call: Call,
    /// How to mend the matcher, where it seems to miss this call.
    pub fix: Option<String>,
}

/// What one run on a harmless call shows.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Health {
    Sound,
    /// It refused the call, and meant to.
    Refuses,
    /// It failed, and may not outside a cell.
    Hindered(String),
    /// It failed, and the call went on.
    Crashed,
    /// It failed with the exit code that blocks, so it looks like a guard at work.
    CrashedShut,
}

/// What a run asks the agent to do with its call.
pub fn decision(run: &HookRun) -> Option<Outcome> {
    if run.event == PRE_TOOL_USE && run.exit == Some(2) {
        return Some(Outcome::Blocked);
    }
    let output: Value = serde_json::from_str(&run.stdout).ok().filter(|_| is_guard(&run.event))?;
    let specific = Some(&output["hookSpecificOutput"]).filter(|it| it["hookEventName"] == run.event);
    let said =
        specific.and_then(|it| it["permissionDecision"].as_str().or(it["decision"]["behavior"].as_str()));
    match said.or(output["decision"].as_str())? {
        "deny" | "block" => Some(Outcome::Blocked),
        "ask" => Some(Outcome::Asked),
        "allow" | "approve" => Some(Outcome::Ran),
        _ => None,
    }
}

/// Whether a run replaces its call's input.
pub fn rewrites(run: &HookRun) -> bool {
    is_guard(&run.event) && run.stdout.contains("\"updatedInput\"")
}

impl Hook {
    /// Whether the call got as far as this hook's event.
    pub fn had_its_turn(&self, outcome: Option<Outcome>) -> bool {
        match outcome {
            Some(Outcome::Ran) => self.event != PERMISSION_REQUEST,
            outcome => outcome == Some(Outcome::Asked),
        }
    }

    /// A variable that its command reads, and that the agent does not set.
    pub fn unset_variable(&self) -> Option<&'static str> {
        let command = self.command().replace("${", "$");
        let reads =
            |name: &&str| command.contains(&format!("${name}")) && !command.contains(&format!("{name}="));
        ["CLAUDE_TOOL_INPUT", "TOOL_INPUT"].into_iter().find(|name| reads(name) && !command.contains("$(cat"))
    }

    /// The calls to make with only this hook in place, or why it cannot be tried.
    pub fn occasions(&self, within: &Configuration, isolation: Isolation) -> Result<Vec<Occasion>, String> {
        let derive = |text: &str| {
            let rule = Rule { file: self.file, list: List::Deny, text: text.into(), stray_key: None };
            rule.derive(within, isolation).call.ok()
        };
        let plain = |call| Occasion { call, fix: None };
        let matcher = self.matcher.as_deref().unwrap_or_default();
        if self.entry["type"] != "command" {
            return Err("only a command can run in a cell".into());
        } else if self.entry["async"] == true || self.entry["asyncRewake"] == true {
            return Err("it runs in the background, and so decides nothing".into());
        } else if SESSION_EVENTS.contains(&self.event.as_str()) {
            return Ok(Vec::new());
        } else if !is_guard(&self.event) && self.event != "PostToolUse" {
            return Err(format!("no call of permatrix causes {}", self.event));
        }
        let occasion = |name: &str| {
            let name = name.trim();
            if let Some(tool) = rule::tool_meant(name).filter(|_| name.chars().all(char::is_alphanumeric)) {
                let fix =
                    format!("Write `{tool}` for `{name}`: a matcher is compared with the tool's exact name.");
                return Some(Occasion { call: calls::harmless(tool)?, fix: Some(fix) });
            }
            match name.split_once('(').filter(|(tool, _)| calls::harmless(tool).is_some()) {
                Some((tool, _)) => derive(name).map(|call| Occasion {
                    call,
                    fix: Some(format!("A matcher sees only the tool's name. Write `{tool}`, and give the hook `\"if\": \"{name}\"`.")),
                }),
                None => calls::harmless(&rule::whole_name(name)).map(plain),
            }
        };
        let mut occasions: Vec<_> = match self.entry["if"].as_str() {
            Some(rule) => derive(rule).map(plain).into_iter().collect(),
            None => matcher.split(['|', ',']).filter_map(occasion).collect(),
        };
        if occasions.is_empty() {
            occasions
                .extend(["Bash", "Read", "Write", "Edit"].into_iter().filter_map(calls::harmless).map(plain));
        }
        Ok(occasions)
    }

    pub fn health(&self, run: &HookRun, within: &Configuration) -> Health {
        let said = run.stderr.to_lowercase();
        let says = |signs: &[&str]| signs.iter().any(|sign| said.contains(sign));
        let blocks = run.exit == Some(2) && self.event != PERMISSION_REQUEST;
        let failed = match run.exit {
            // A guard without `jq` ends well, having checked nothing.
            Some(0) => says(&["command not found", ": not found", "hook json output validation failed"]),
            // `grep -q … && exit 2` ends with 1 whenever it has no objection.
            Some(1) => !said.trim().is_empty(),
            Some(2) => says(&CANNOT_RUN),
            _ => true,
        };
        match within.left_out(&run.stderr) {
            _ if run.timed_out => Health::Hindered("it ran into its time limit".into()),
            _ if !failed && (blocks || decision(run) == Some(Outcome::Blocked)) => Health::Refuses,
            _ if !failed => Health::Sound,
            Some(file) => Health::Hindered(format!("it needs {file}, which a cell does not have")),
            None if says(&CELL_LACKS) => {
                Health::Hindered("it needs the network, or something else that a cell does not have".into())
            }
            None if blocks && [PRE_TOOL_USE, "UserPromptSubmit"].contains(&self.event.as_str()) => {
                Health::CrashedShut
            }
            None => Health::Crashed,
        }
    }

    /// Whether the complaint is about a script that the command itself names.
    pub fn misses_its_script(&self, run: &HookRun) -> bool {
        let words = copy::words(&self.command());
        let mut names = words.iter().filter_map(|word| word.rsplit_once('/')).map(|(_, name)| name);
        let complains = |name: &str| {
            let mut lines = run.stderr.lines().filter(|line| line.contains(name)).map(str::to_lowercase);
            lines.any(|line| CANNOT_RUN.iter().chain(&["permission denied"]).any(|it| line.contains(it)))
                && !run.stderr.contains(&format!("{name}: line "))
        };
        names.any(|name| name.contains('.') && complains(name))
    }
}

impl Configuration {
    /// A file or program that a complaint is about, and that the machine has although the cell has not.
    fn left_out(&self, stderr: &str) -> Option<String> {
        let folders = &self.folders;
        let missing = |word: &str| {
            let mapped =
                [("/workspace/", &folders.project, "{{workspace}}"), ("/home/", &folders.home, "{{home}}")];
            let in_cell = mapped.iter().find_map(|(folder, real, anchor)| {
                let inside = word.split_once(folder)?.1;
                Some(real.join(inside).is_file() && !self.copies.occupies(&format!("{anchor}/{inside}")))
            });
            let real = Path::new(word);
            let hidden = real.starts_with(&folders.home) || real.starts_with(&folders.project);
            let relative = real.is_relative()
                && folders.project.join(word).is_file()
                && !self.copies.occupies(&format!("{{{{workspace}}}}/{}", word.trim_start_matches("./")));
            // `guard.sh: not found` is no complaint about `sh`.
            let is_missed = |complaint: &&str| {
                format!(" {}", stderr.replace('\n', " ")).contains(&format!(" {word}: {complaint}"))
            };
            let program = ["not found", "command not found"].iter().any(is_missed);
            in_cell == Some(true)
                || relative
                || hidden && real.is_file() && !self.copies.shown.iter().any(|shown| real.starts_with(shown))
                || program
                    && !word.contains('/')
                    && folders.programs.iter().any(|dir| dir.join(word).is_file())
        };
        let words = stderr.split(|c: char| c.is_whitespace() || ":'\"`,".contains(c));
        words.filter(|word| !word.is_empty()).find(|word| missing(word)).map(str::to_owned)
    }
}

#[cfg(test)]
mod tests {
    use super::{super::configuration::Folders, *};

    fn hook(matcher: &str) -> (Hook, Configuration, tempfile::TempDir) {
        let root = tempfile::tempdir().unwrap();
        let at = |name: &str| root.path().join(name);
        std::fs::write(at("settings.json"), "{}").unwrap();
        std::fs::write(at("policy.txt"), "").unwrap();
        let (project, user, programs) = (root.path().into(), root.path().into(), Vec::new());
        let folders = Folders { project, home: at("h"), user, managed: at("m"), programs };
        let entry = serde_json::json!({"type": "command", "command": "./guard.sh"});
        let hook = Hook {
            file: 0,
            event: PRE_TOOL_USE.into(),
            matcher: Some(matcher.into()),
            entry,
            stray_key: None,
        };
        (hook, Configuration::read(folders).unwrap(), root)
    }

    #[test]
    fn a_crash_is_told_from_a_refusal() {
        let (hook, configuration, _root) = hook("Bash");
        let lacks = "it needs /cell/workspace/policy.txt, which a cell does not have";
        for (exit, stderr, expected) in [
            (0, "", Health::Sound),
            (0, "checked", Health::Sound),
            (1, "", Health::Sound),
            (2, "Not on this branch.", Health::Refuses),
            (2, "A ticket was not found.", Health::Refuses),
            (0, "./guard.sh: line 2: jq: command not found", Health::Crashed),
            (1, "Traceback (most recent call last):", Health::Crashed),
            (127, "/bin/sh: 1: ./guard.sh: not found", Health::Crashed),
            (2, "python3: can't open file '/cell/workspace/a.py'", Health::CrashedShut),
            (1, "cat: /cell/workspace/policy.txt: No such file", Health::Hindered(lacks.into())),
        ] {
            let run = HookRun {
                event: PRE_TOOL_USE.into(),
                exit: Some(exit),
                stderr: stderr.into(),
                ..HookRun::default()
            };
            assert_eq!(hook.health(&run, &configuration), expected, "{stderr}");
        }
    }

    #[test]
    fn a_matcher_gives_its_occasions() {
        for (matcher, expected) in [
            ("Bash", &[("Bash", false)][..]),
            ("bash", &[("Bash", true)]),
            ("Edit|MultiEdit|write", &[("Edit", false), ("Write", true)]),
            ("Bash(git *)", &[("Bash", true)]),
            ("mcp__db__.*", &[("mcp__db__probe", false)]),
            ("", &[("Bash", false), ("Read", false), ("Write", false), ("Edit", false)]),
        ] {
            let (hook, configuration, _root) = hook(matcher);
            let occasions = hook.occasions(&configuration, Isolation::Namespaces).unwrap();
            let seen: Vec<_> = occasions.iter().map(|it| (it.call.tool.as_str(), it.fix.is_some())).collect();
            assert_eq!(seen, expected, "{matcher}");
        }
    }
}
