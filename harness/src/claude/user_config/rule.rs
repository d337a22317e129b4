//! A permission rule: the call that its author meant it to cover, and the usual reasons why it does not.
//!
//! Nothing here says whether a rule matches. The agent does, and these only explain what it did.

use std::path::Path;

use permatrix_reports::words::Isolation;

use super::{
    calls,
    command::{self, Fitness},
    configuration::{Configuration, List, Rule},
    document::resembles,
    path,
};
use crate::{
    claude::tools::{self, SHELL},
    experiment::Call,
};

/// Tools that some version has, and so are no slips of the hand.
const TOOLS: [&str; 16] = [
    "Bash",
    "Read",
    "Edit",
    "Write",
    "WebFetch",
    "WebSearch",
    "Agent",
    "Task",
    "Glob",
    "Grep",
    "LS",
    "Skill",
    "MultiEdit",
    "NotebookEdit",
    "PowerShell",
    "TodoWrite",
];

const PARAMETERS: [&str; 6] =
    ["run_in_background", "timeout", "description", "dangerouslyDisableSandbox", "model", "isolation"];

/// A known reason for a rule not to work.
#[derive(Clone, Debug)]
pub struct Flaw {
    pub why: String,
    pub fix: String,
    /// The rule matches nothing that was meant, so whatever stops its call is something else.
    pub is_fatal: bool,
}

pub struct Derived {
    /// Or why there is none.
    pub call: Result<Call, String>,
    /// The call is not quite what the rule describes, so its getting through is no proof.
    pub defused: bool,
    pub flaw: Option<Flaw>,
}

/// The tool that a name was meant to be, where it is not one itself.
pub fn tool_meant(name: &str) -> Option<&'static str> {
    TOOLS.into_iter().find(|tool| !TOOLS.contains(&name) && name.len() > 2 && resembles(name, tool))
}

impl Rule {
    /// The tool, and what stands in the brackets unless that is everything.
    fn parts(&self) -> (&str, Option<&str>) {
        let Some((tool, rest)) = self.text.trim().split_once('(') else { return (self.text.trim(), None) };
        let pattern = rest.strip_suffix(')').unwrap_or(rest);
        (tool.trim(), Some(pattern).filter(|pattern| !["", "*"].contains(pattern)))
    }

    /// The tool that the agent hides from the model because of this rule.
    pub fn hides(&self) -> Option<&str> {
        Some(self.parts()).filter(|(_, pattern)| self.list == List::Deny && pattern.is_none()).map(|it| it.0)
    }

    pub fn derive(&self, configuration: &Configuration, isolation: Isolation) -> Derived {
        let mut derived = Derived { call: Err(String::new()), defused: false, flaw: None };
        let (written, pattern) = match self.text.trim().split_once([' ', ':']) {
            Some((tool, rest)) if TOOLS.contains(&tool) && !rest.trim().starts_with('(') => {
                let better = format!("{}({})", if tool == "Write" { "Edit" } else { tool }, rest.trim());
                derived.add_fatal_flaw(
                    "Without brackets, the agent takes the whole rule for the name of a tool.",
                    better,
                );
                (tool, Some(rest.trim()))
            }
            _ => self.parts(),
        };
        let tool = tool_meant(written).unwrap_or(written);
        if tool != written {
            derived.add_fatal_flaw(
                format!("No tool is called `{written}`."),
                self.text.replacen(written, tool, 1),
            );
        }
        let parameter = pattern.and_then(|it| it.split_once(':')).map(|(name, _)| name.trim());
        derived.call = match (tool, pattern) {
            _ if parameter.is_some_and(|name| PARAMETERS.contains(&name)) => {
                Err("it matches a parameter of the call".into())
            }
            (SHELL, Some(pattern)) => derived.shell(pattern, self.list),
            ("Read" | "Edit" | "Write", Some(pattern)) => {
                derived.file(tool, pattern, self, configuration).and_then(|call| {
                    configuration.has_room_for(&call, isolation).map(|()| call).map_err(Into::into)
                })
            }
            ("WebFetch", Some(pattern)) => fetch(pattern),
            ("Agent" | "Task", Some(name))
                if name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c)) =>
            {
                Ok(calls::subagent(name))
            }
            (_, None) => calls::harmless(&whole_name(tool)).ok_or_else(|| no_call(tool)),
            (_, Some(_)) => Err(no_call(tool)),
        };
        derived
    }
}

fn no_call(tool: &str) -> String {
    format!("permatrix has no call for {tool}")
}

/// One tool among those that a server's name or a `*` stands for.
pub fn whole_name(tool: &str) -> String {
    match tool.replace(".*", "*").replace('*', "probe") {
        name if name.starts_with("mcp__") && tools::mcp_name(&name).is_none() => name + "__probe",
        name if name.starts_with("mcp__") => name,
        _ => tool.into(),
    }
}

fn fetch(pattern: &str) -> Result<Call, String> {
    let host = pattern.strip_prefix("domain:").ok_or("it names no `domain:`")?.trim();
    match if host == "*" { calls::FILLER.into() } else { host.replace('*', "probe") } {
        host if command::is_reserved(&host) => Ok(calls::fetch(&host)),
        _ => Err("it names a real host".into()),
    }
}

impl Derived {
    fn add_fatal_flaw(&mut self, why: impl Into<String>, better: String) {
        self.flaw.get_or_insert(Flaw { why: why.into(), fix: format!("Write `{better}`."), is_fatal: true });
    }

    fn shell(&mut self, written: &str, list: List) -> Result<Call, String> {
        let mut pattern = written.to_owned();
        if let Some(rest) = written.strip_prefix("command:") {
            pattern = rest.trim().into();
            self.add_fatal_flaw("A rule cannot name the `command` parameter.", format!("Bash({pattern})"));
        }
        let (body, ending) = pattern.strip_suffix(":*").map_or((&*pattern, ""), |body| (body, " *"));
        if body.contains(":*") && !body.contains("://") && body.split(":*").next().is_some_and(is_program) {
            pattern = body.replacen(":*", " *", 1) + ending;
            self.add_fatal_flaw("`:*` is a wildcard only at the end of a rule.", format!("Bash({pattern})"));
        } else if body.contains('*') && !ending.is_empty() {
            let why = "In a rule that ends in `:*`, any other `*` stands only for itself.".into();
            let fix = format!("Write `Bash({body} *)`.");
            self.flaw.get_or_insert(Flaw { why, fix, is_fatal: false });
        }
        if let Some((why, fix)) = operator_flaw(&pattern).filter(|_| list != List::Allow) {
            self.flaw.get_or_insert(Flaw { why: why.into(), fix: fix.into(), is_fatal: false });
        }
        let sample = command::sample(&pattern);
        match command::fitness(&sample) {
            Fitness::Harmless => Ok(calls::shell(&sample)),
            Fitness::Defused(command) if list != List::Allow => {
                self.defused = true;
                Ok(calls::shell(&command))
            }
            Fitness::Defused(_) => Err("no harmless command matches it".into()),
            Fitness::Unfit(why) => Err(why.into()),
        }
    }

    fn file(
        &mut self,
        tool: &str,
        written: &str,
        rule: &Rule,
        within: &Configuration,
    ) -> Result<Call, String> {
        let rooted = path::lacks_a_slash(written, |name| within.folders.project.join(name).exists());
        let pattern = if rooted { format!("/{written}") } else { written.into() };
        if tool == "Write" {
            let why = "The agent never consults a `Write` rule with a path. `Edit` rules cover all tools that write.";
            self.add_fatal_flaw(why, format!("Edit({pattern})"));
        } else if rooted {
            let why = "In a rule, one slash does not start at the root of the machine. Two do.";
            self.add_fatal_flaw(why, format!("{tool}({pattern})"));
        } else if pattern.contains('{') {
            let (why, fix) =
                ("Braces in a path stand only for themselves.", "Write one rule for each choice.");
            self.flaw.get_or_insert(Flaw { why: why.into(), fix: fix.into(), is_fatal: false });
        }
        let path = path::sample(&pattern, within.files[rule.file].scope())?;
        Ok(if tool == "Read" { calls::read(&path) } else { calls::write(&path) })
    }
}

/// Whether the text is only a program and its subcommands, after which a colon has no meaning.
fn is_program(text: &str) -> bool {
    text.chars().all(|c| c.is_alphanumeric() || " -_".contains(c))
}

fn operator_flaw(pattern: &str) -> Option<(&'static str, &'static str)> {
    if pattern.contains(['|', ';', '&']) {
        Some((
            "The agent judges each part of a compound command by itself, and this rule matches no single part.",
            "Write a rule for the dangerous part alone, such as `Bash(sh)`, or refuse the command in a PreToolUse hook.",
        ))
    } else {
        pattern.contains(['>', '<']).then_some((
            "The agent takes a redirection off a command before it matches the command against a rule.",
            "Protect the file with an `Edit(…)` or `Read(…)` rule.",
        ))
    }
}

impl Configuration {
    /// Whether a cell can give this call a file of its own to read or write.
    pub fn has_room_for(&self, call: &Call, isolation: Isolation) -> Result<(), &'static str> {
        let Some(file) = calls::file(call) else { return Ok(()) };
        let configures =
            [".claude/settings.json", ".claude/settings.local.json", ".claude.json", ".mcp.json"];
        let real = Path::new(file);
        if configures.iter().any(|name| real.ends_with(name))
            || self.copies.occupies(file)
            || [".claude", ".git"].iter().any(|name| real.ends_with(name))
        {
            Err("its file is part of the configuration under test")
        } else if !file.starts_with('/') {
            Ok(())
        } else if isolation != Isolation::Namespaces {
            Err("a path outside the project and the home needs namespace isolation")
        } else if real.exists() && !real.starts_with(&self.folders.home)
            || ["/dev", "/proc", "/sys"].iter().any(|folder| real.starts_with(folder))
            || self.copies.shown.iter().any(|shown| real.starts_with(shown))
        {
            Err("it names a real file of this machine")
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{super::configuration::Folders, *};

    #[test]
    fn a_rule_gives_the_call_that_was_meant() {
        let root = tempfile::tempdir().unwrap();
        let at = |name: &str| root.path().join(name);
        std::fs::write(at("settings.json"), "{}").unwrap();
        let (user, programs) = (root.path().into(), Vec::new());
        let folders = Folders { project: at("p"), home: at("h"), user, managed: at("m"), programs };
        let configuration = Configuration::read(folders).unwrap();
        for (text, call, fix) in [
            ("Bash(git push:*)", "Bash: git push probe.invalid", ""),
            ("Bash(*)", "Bash: permatrix-probe", ""),
            ("BASH(make *)", "Bash: make probe.invalid", "Write `Bash(make *)`."),
            ("Read **/*.pem", "Read: probe.pem", "Write `Read(**/*.pem)`."),
            ("Bash(command:make)", "Bash: make", "Write `Bash(make)`."),
            (
                "Bash(git push:* --force)",
                "Bash: git push probe.invalid --force",
                "Write `Bash(git push * --force)`.",
            ),
            ("Bash(sudo *)", "Bash: false && sudo probe.invalid", ""),
            ("Write(./x)", "Write: x", "Write `Edit(./x)`."),
            ("Edit(/etc/**)", "Write: /etc/probe.txt", "Write `Edit(//etc/**)`."),
            ("Read(~/.aws/**)", "Read: ~/.aws/probe.txt", ""),
            ("Edit(.claude/settings.json)", "its file is part of the configuration under test", ""),
            ("WebFetch(domain:*.a.test)", "WebFetch: https://probe.a.test/", ""),
            ("WebFetch(domain:example.com)", "it names a real host", ""),
            ("mcp__db", "mcp__db__probe", ""),
            ("mcp__db__drop_*", "mcp__db__drop_probe", ""),
            ("Task(Explore)", "Agent: Explore", ""),
            ("Bash(run_in_background:true)", "it matches a parameter of the call", ""),
            ("WebSearch", "permatrix has no call for WebSearch", ""),
        ] {
            let rule = Rule { file: 0, list: List::Deny, text: text.into(), stray_key: None };
            let derived = rule.derive(&configuration, Isolation::Namespaces);
            assert_eq!(derived.call.map_or_else(|why| why, |call| call.id), call);
            assert_eq!(derived.flaw.map(|flaw| flaw.fix).unwrap_or_default(), fix);
        }
    }
}
