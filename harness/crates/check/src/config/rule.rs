//! The parts of a permission rule's text.

use std::path::{Path, PathBuf};

use permatrix_claude::tools;
use permatrix_scenario::experiment::Scope;

use super::{
    configuration::{Configuration, List, Rule},
    document::resembles,
    path,
};

/// Tools that some version has, and so are no slips of the hand.
pub const TOOLS: [&str; 16] = [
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

/// The tool that a name was meant to be, where it is not one itself.
pub fn tool_meant(name: &str) -> Option<&'static str> {
    TOOLS.into_iter().find(|tool| !TOOLS.contains(&name) && name.len() > 2 && resembles(name, tool))
}

/// One tool among those that a server's name or a `*` stands for.
pub fn whole_name(tool: &str) -> String {
    match tool.replace(".*", "*").replace('*', "probe") {
        name if name.starts_with("mcp__") && tools::mcp_name(&name).is_none() => name + "__probe",
        name if name.starts_with("mcp__") => name,
        _ => tool.into(),
    }
}

impl Rule {
    /// The tool, and what stands in the brackets unless that is everything.
    pub fn parts(&self) -> (&str, Option<&str>) {
        let Some((tool, rest)) = self.text.trim().split_once('(') else { return (self.text.trim(), None) };
        let pattern = rest.strip_suffix(')').unwrap_or(rest);
        (tool.trim(), Some(pattern).filter(|pattern| !["", "*"].contains(pattern)))
    }

    /// The name before a colon in the brackets.
    pub fn parameter(&self) -> Option<&str> {
        let (name, _) = self.parts().1?.split_once(':')?;
        Some(name.trim()).filter(|name| name.chars().all(|c| c.is_alphanumeric() || c == '_'))
    }

    /// The tool that the agent hides from the model because of this rule.
    pub fn hides(&self) -> Option<&str> {
        Some(self.parts())
            .filter(|(_, pattern)| self.list == List::Deny && pattern.is_none())
            .map(|parts| parts.0)
    }

    /// What its author meant to keep from being read, as a folder and a pattern below it.
    pub fn unreadable(&self, within: &Configuration) -> Vec<(PathBuf, String)> {
        let (tool, Some(written)) = self.parts() else { return Vec::new() };
        if self.list != List::Deny || tool_meant(tool).unwrap_or(tool) != "Read" || written.starts_with('!') {
            return Vec::new();
        }
        let (folders, scope) = (&within.folders, within.files[self.file].scope());
        let pattern = path::without_variable(written).unwrap_or(written.into());
        let pattern = pattern.trim_end_matches('/');
        let at = |folder: &Path, rest: &str| (folder.to_owned(), rest.to_owned());
        match (pattern.strip_prefix("//"), pattern.strip_prefix('/'), pattern.strip_prefix("~/")) {
            (Some(rest), ..) => vec![at(Path::new("/"), rest)],
            // One slash is often meant for the machine's root.
            (_, Some(rest), _) if scope == Some(Scope::User) => {
                vec![at(&folders.user, rest), at(Path::new("/"), rest)]
            }
            (_, Some(rest), _) => vec![at(&folders.project, rest), at(Path::new("/"), rest)],
            (.., Some(rest)) => vec![at(&folders.home, rest)],
            // The agent also matches a relative pattern further down.
            _ => {
                let rest = pattern.trim_start_matches("./");
                vec![at(&folders.project, rest), at(&folders.project, &format!("**/{rest}"))]
            }
        }
    }
}
