//! Guesses which rules bear on a call, so that the agent is asked about those first. A guess decides nothing.

use permatrix_claude::tools::{self, SHELL};
use permatrix_scenario::experiment::Call;

use crate::{
    calls,
    config::{Folders, Rule, rule::fits},
    shell,
};

/// A call, in the forms that patterns are compared with.
pub struct Hint {
    tool: String,
    /// Its command, path or address, with a space in place of each operator and quote, and at both ends.
    spaced: String,
    /// Its command and each part of it, with a space in front.
    lines: Vec<String>,
}

fn spaced(text: &str) -> String {
    text.replace([';', '&', '|', '(', ')', '`', '\n', '\t', '"', '\'', '\\'], " ")
}

impl Hint {
    pub fn of(call: &Call, folders: &Folders) -> Self {
        let file = calls::file(call).map(|place| folders.real(place).display().to_string());
        let subject = file.as_deref().unwrap_or(tools::subject(call));
        let parts = calls::command(call).map(shell::parts).unwrap_or_default();
        let lines = parts.iter().map(shell::Part::bare).chain([subject.into()]);
        Self {
            tool: call.tool.clone(),
            spaced: format!(" {} ", spaced(subject)),
            lines: lines.map(|line| format!(" {}", spaced(&line))).collect(),
        }
    }

    /// For a call of which only the tool is known.
    pub fn of_tool(tool: &str) -> Self {
        Self { tool: tool.into(), spaced: String::new(), lines: Vec::new() }
    }
}

/// A rule, in the form that calls are compared with.
pub struct Pattern<'a> {
    tool: &'a str,
    /// None where it is about the whole tool.
    text: Option<String>,
    /// The longest piece of it that has no wildcard.
    landmark: String,
    is_exact: bool,
}

impl<'a> Pattern<'a> {
    pub fn of(rule: &'a Rule) -> Self {
        let (tool, written) = rule.parts();
        let is_exact = tool == SHELL && written.is_some_and(|written| !written.contains('*'));
        let text = written.map(|written| match tool {
            SHELL if is_exact => format!(" {}", spaced(&crate::guards::command::sample(written))),
            SHELL => format!("* {} *", spaced(written.trim_end_matches(":*").trim_end_matches(" *"))),
            _ => {
                let path = written
                    .trim_start_matches("domain:")
                    .trim_start_matches(['~', '/'])
                    .trim_start_matches("./");
                format!("*{}*", spaced(path.trim_end_matches(['*', '/'])).replace("**/", ""))
            }
        });
        let landmark = text.iter().flat_map(|text| text.split('*')).max_by_key(|piece| piece.len());
        Self { tool, landmark: landmark.unwrap_or_default().into(), text, is_exact }
    }

    pub fn may_fit(&self, call: &Hint) -> bool {
        let is_for_tool = match (self.tool, call.tool.as_str()) {
            ("Read", "Grep" | "Glob") | ("Edit", "Write" | "MultiEdit" | "NotebookEdit") => true,
            ("Read" | "Edit", SHELL) => self.text.is_some(),
            ("Task" | "Agent", "Task" | "Agent") => true,
            (named, tool) => {
                fits(named, tool) || tool.strip_prefix(named).is_some_and(|rest| rest.starts_with("__"))
            }
        };
        match &self.text {
            _ if !is_for_tool => false,
            Some(_) if call.lines.is_empty() => true,
            Some(_) if !call.spaced.contains(&self.landmark) => false,
            Some(text) if self.is_exact => call.lines.iter().any(|line| line.ends_with(text)),
            Some(text) => fits(text, &call.spaced),
            None => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::List;

    #[test]
    fn a_guess_finds_a_rule_in_any_part_and_not_in_a_word() {
        let folders = Folders::below("/m".as_ref());
        for (rule, call, expected) in [
            ("Bash(git push:*)", calls::shell("cd a && timeout 5 git push"), true),
            ("Bash(ls *)", calls::shell("tools --false"), false),
            ("Bash(make a)", calls::shell("make a 2>&1 | wc"), true),
            ("Bash(make a)", calls::shell("make a b"), false),
            ("Read(./.env)", calls::shell("cat .env"), true),
            ("Edit(//m/project/src/**)", calls::write("{{workspace}}/src/a"), true),
            ("Read(**/*.pem)", calls::read("{{workspace}}/a.txt"), false),
            ("mcp__db", calls::harmless("mcp__db__drop").unwrap(), true),
        ] {
            let rule = Rule::unwritten(List::Deny, rule);
            assert_eq!(Pattern::of(&rule).may_fit(&Hint::of(&call, &folders)), expected, "{}", rule.text);
        }
    }
}
