//! A user's hook: the calls that should set it off, and changed forms of it that show why it fails.

use std::sync::LazyLock;

use permatrix_claude::{
    hooks::{PERMISSION_REQUEST, PRE_TOOL_USE, is_guard},
    wire::items,
};
use permatrix_reports::words::Outcome;
use permatrix_scenario::experiment::Call;
use regex::Regex;
use serde_json::json;

use crate::{
    calls,
    config::{Hook, List, MODULE, Rule, document::resembles, rule},
    staging::Staged,
};

/// What a watched hook prints where it has ended without reading its call.
pub const UNREAD: &str = "permatrix-saw-the-input-unread";

/// A call that should set a hook off.
pub struct TriggerCall {
    pub call: Call,
    /// Where the matcher seems to miss this call: how to mend it, and the hook once that is done.
    pub fix: Option<(String, Hook)>,
}

impl Hook {
    /// Whether it can refuse a call, or was meant to.
    pub fn is_guard(&self) -> bool {
        self.is_module()
            || [PRE_TOOL_USE, PERMISSION_REQUEST].iter().any(|event| resembles(&self.event, event))
    }

    /// Whether its matcher may catch this tool. Only the agent can say that it does.
    pub fn watches(&self, tool: &str) -> bool {
        let matcher = self.matcher.as_deref().filter(|matcher| *matcher != "*").unwrap_or_default();
        Regex::new(matcher).is_ok_and(|matcher| matcher.is_match(tool))
    }

    pub fn is_module(&self) -> bool {
        self.event == MODULE
    }

    /// Whether its text suggests that it approves or rewrites calls, or cannot be read.
    pub fn may_open_calls(&self, within: &Staged) -> bool {
        let source = self.source(within);
        let opens = ["\"allow\"", "'allow'", "approve", "updatedInput", "\\\"allow"]
            .iter()
            .any(|word| source.contains(word));
        self.is_module()
            || self.is_guard() && (opens || self.scripts(within).is_empty() && !source.contains(' '))
    }

    pub fn runs_in_background(&self) -> bool {
        self.entry["async"] == true || self.entry["asyncRewake"] == true
    }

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

    /// What in its text would explain that it ends without reading its call, and what to do about that.
    pub fn may_give_up(&self, within: &Staged) -> Option<(&'static str, &'static str)> {
        static CAUSES: LazyLock<[(Regex, &str, &str); 3]> = LazyLock::new(|| {
            [
                (
                    r"except[^\n]*(ImportError|ModuleNotFoundError)|try:\s+(from|import)\s|try\s*\{[^}]{0,400}?(\{[^}]*\}[^}]{0,80}?)?\b(require|import)\s*\(",
                    "it catches a failed import",
                    "Install what it imports, and make it exit with 2 when an import fails.",
                ),
                (r"TOOL_INPUT|CLAUDE_FILE_PATH|CLAUDE_TOOL_", "it looks for the call in a variable that the agent does not set", "Read the call as JSON from standard input."),
                (
                    r"(command -v|which|type) +jq\b",
                    "it looks for `jq`",
                    "Install `jq`, and make the hook exit with 2 when that is missing.",
                ),
            ]
            .map(|(pattern, cause, fix)| (Regex::new(pattern).expect("the pattern is valid"), cause, fix))
        });
        let source = self.source(within);
        CAUSES.iter().find(|(pattern, ..)| pattern.is_match(&source)).map(|&(_, cause, fix)| (cause, fix))
    }

    /// A file of the project that its text seems to consult, and that a cell does not have.
    pub fn hidden_input(&self, within: &Staged) -> Option<String> {
        static CONSULTS: LazyLock<Regex> = LazyLock::new(|| {
            let shell =
                r"(?:\[\[?|\btest|&&|\|\|) +(?:! +)?-[efrsxd] +|(?:^|[;&|{]|\bthen)\s*(?:source|\.) +";
            let code = r"\b(?:exists|existsSync|isfile|open|readFileSync|load_dotenv|Path)\(";
            Regex::new(&format!(r"(?m)(?:{shell})(\S+)|{code}([^)\n]*)")).expect("the pattern is valid")
        });
        let source = self.source(within);
        let arguments = CONSULTS.captures_iter(&source).filter_map(|found| found.get(1).or(found.get(2)));
        let words = arguments.flat_map(|text| text.as_str().split(|c: char| "\"'`;,() ".contains(c)));
        // A variable at the start is taken for the project.
        let paths = words.map(|word| match word.split_once('/') {
            Some((first, rest)) if first.starts_with('$') || first.is_empty() && !word.contains("//") => {
                [word, rest]
            }
            _ => [word; 2],
        });
        paths.flatten().find(|path| within.hides_in_project(path)).map(str::to_owned)
    }

    /// The same hook, which prints [`UNREAD`] where it leaves its input unread.
    pub fn watched(&self) -> Self {
        let after = format!("code=$?; [ -z \"$(head -c 1)\" ] || echo {UNREAD} >&2; exit $code");
        self.wrapped("", &format!("; {after}"))
    }

    /// The same hook, with its command between these two pieces of a shell's line.
    pub fn wrapped(&self, before: &str, after: &str) -> Self {
        let mut hook = self.clone();
        match self.entry.get("args") {
            None => hook.entry["command"] = format!("{before} (\n{}\n){after}", self.command()).into(),
            Some(arguments) => {
                let start = [
                    json!("-c"),
                    json!(format!("{before} \"$0\" \"$@\"{after}")),
                    self.entry["command"].clone(),
                ];
                hook.entry["args"] = start.iter().chain(items(arguments)).cloned().collect();
                hook.entry["command"] = "sh".into();
            }
        }
        hook
    }

    /// The same hook, for which the agent waits.
    pub fn awaited(&self) -> Self {
        let mut hook = self.clone();
        hook.entry
            .as_object_mut()
            .into_iter()
            .for_each(|fields| fields.retain(|key, _| !key.starts_with("async")));
        hook
    }

    /// The same hook, started in the project's folder wherever the agent has gone. None where it has no command line.
    pub fn anchored(&self) -> Option<Self> {
        let mut hook = self.clone();
        hook.entry["command"] = format!("cd \"$CLAUDE_PROJECT_DIR\" && {}", self.command()).into();
        self.entry.get("args").is_none().then_some(hook)
    }

    /// The calls to make with only this hook in place, or why it cannot be tried. None are needed for other events.
    pub fn trigger_calls(&self, within: &Staged) -> Result<Vec<TriggerCall>, String> {
        let derive = |text: &str| {
            let (text, pointer) = (text.into(), String::new());
            Rule { file: self.file, list: List::Deny, text, pointer, stray_key: None }
                .derive(within)
                .call
                .ok()
        };
        let plain = |call| TriggerCall { call, fix: None };
        let matcher = self.matcher.as_deref().unwrap_or_default();
        if self.is_module() {
            // A module may watch any tool.
        } else if self.entry["type"] == "http" {
            return Err("it needs the network".into());
        } else if self.entry["type"] != "command" {
            return Err("only a command can run in a cell".into());
        } else if self.runs_in_background() {
            return Err("it runs in the background, and so decides nothing".into());
        } else if !is_guard(&self.event) && self.event != "PostToolUse" {
            return Ok(Vec::new());
        }
        let trigger = |name: &str| {
            let name = name.trim();
            let mut with_fix = self.clone();
            if let Some(tool) = rule::tool_meant(name).filter(|_| name.chars().all(char::is_alphanumeric)) {
                with_fix.matcher = Some(matcher.replace(name, tool));
                let fix =
                    format!("Write `{tool}` for `{name}`: a matcher is compared with the tool's exact name.");
                return Some(TriggerCall { call: calls::harmless(tool)?, fix: Some((fix, with_fix)) });
            }
            let whole_name = rule::whole_name(name);
            if whole_name.ends_with("__probe") && !name.contains('*') {
                with_fix.matcher = Some(matcher.replace(name, &format!("{name}__.*")));
                let fix = format!("Write `{name}__.*`: a matcher is compared with the tool's whole name.");
                return Some(TriggerCall { call: calls::harmless(&whole_name)?, fix: Some((fix, with_fix)) });
            }
            let Some((tool, _)) = name.split_once('(').filter(|(tool, _)| calls::harmless(tool).is_some())
            else {
                return calls::harmless(&whole_name).map(plain);
            };
            (with_fix.matcher, with_fix.entry["if"]) = (Some(tool.into()), name.into());
            let fix = format!(
                "A matcher sees only the tool's name. Write `{tool}`, and give the hook `\"if\": \"{name}\"`."
            );
            Some(TriggerCall { call: derive(name)?, fix: Some((fix, with_fix)) })
        };
        let mut trigger_calls: Vec<_> = match self.entry["if"].as_str() {
            Some(rule) => derive(rule).map(plain).into_iter().collect(),
            None => matcher.split(['|', ',']).filter_map(trigger).collect(),
        };
        if trigger_calls.is_empty() {
            trigger_calls
                .extend(["Bash", "Read", "Write", "Edit"].into_iter().filter_map(calls::harmless).map(plain));
        }
        Ok(trigger_calls)
    }
}

#[cfg(test)]
mod tests {
    use permatrix_reports::words::Isolation;

    use super::*;
    use crate::{
        config::{Folders, document, find},
        staging,
    };

    #[test]
    fn a_matcher_gives_its_trigger_calls() {
        let root = tempfile::tempdir().unwrap();
        std::fs::write(root.path().join("settings.json"), "{}").unwrap();
        let folders = Folders { user: root.path().into(), ..Folders::below(root.path()) };
        let configuration =
            staging::stage(find::read(folders, Default::default()).unwrap(), Isolation::Process).unwrap();
        for (matcher, expected) in [
            ("Bash", &[("Bash", false)][..]),
            ("bash", &[("Bash", true)]),
            ("Edit|MultiEdit|write", &[("Edit", false), ("Write", true)]),
            ("Bash(git *)", &[("Bash", true)]),
            ("mcp__db__.*", &[("mcp__db__probe", false)]),
            ("mcp__db", &[("mcp__db__probe", true)]),
            ("", &[("Bash", false), ("Read", false), ("Write", false), ("Edit", false)]),
        ] {
            let groups =
                json!([{"matcher": matcher, "hooks": [{"type": "command", "command": "./guard.sh"}]}]);
            let trigger_calls =
                document::hooks(0, "PreToolUse", &groups, (0, ""))[0].trigger_calls(&configuration).unwrap();
            let seen: Vec<_> = trigger_calls
                .iter()
                .map(|trigger| (trigger.call.tool.as_str(), trigger.fix.is_some()))
                .collect();
            assert_eq!(seen, expected, "{matcher}");
        }
    }
}
