//! The parts of a permission rule's text.

use std::path::{Path, PathBuf};

use permatrix_claude::tools;
use permatrix_scenario::experiment::Scope;

use super::{
    configuration::{Configuration, List, Rule},
    document::resembles,
    path,
};

/// The tools that people write rules for, and so may misspell.
#[rustfmt::skip]
pub const TOOLS: [&str; 15] = [
    "Bash", "Read", "Edit", "Write", "WebFetch", "WebSearch", "Agent", "Task", "Glob", "Grep", "Skill", "MultiEdit",
    "NotebookEdit", "PowerShell", "TodoWrite",
];

/// The other tools that some version has.
const OTHER_TOOLS: &str = "Artifact AskUserQuestion BashOutput CronCreate CronDelete CronList EnterPlanMode EnterWorktree \
    ExitPlanMode ExitWorktree KillShell ListAgents ListMcpResourcesTool LS LSP Monitor NotebookRead OfferChromeSetup \
    Projects ProposeGoal ProposeSkills PushNotification ReadMcpResourceDirTool ReadMcpResourceTool ReadNotifications \
    RefreshMcpTools RemoteTrigger ReportFindings ScheduleWakeup SendMessage ShowOnboardingRolePicker SlashCommand \
    TaskCreate TaskGet TaskList TaskOutput TaskStop TaskUpdate TodoRead ToolSearch Workflow";

/// The fields of a call that hold its subject. A rule gives these with no name.
pub const SUBJECTS: [&str; 5] = ["command", "file_path", "notebook_path", "path", "url"];

/// The other fields of the tools for which a rule can have a pattern.
const PARAMETERS: &str = "-A -B -C -i -n -o allow_large allowed_domains content context dangerouslyDisableSandbox description \
    effort glob head_limit isolation limit mode model multiline name new_string offset old_string output_mode pages \
    pattern prompt replace_all run_in_background subagent_type team_name timeout type";

pub fn is_tool(name: &str) -> bool {
    TOOLS.into_iter().chain(OTHER_TOOLS.split(' ')).any(|tool| tool == name)
}

pub fn is_parameter(name: &str) -> bool {
    SUBJECTS.into_iter().chain(PARAMETERS.split(' ')).any(|field| field == name)
}

/// The tool that a name was meant to be, where it is not one itself.
pub fn tool_meant(name: &str) -> Option<&'static str> {
    TOOLS.into_iter().find(|tool| !is_tool(name) && name.len() > 2 && resembles(name, tool))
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

    /// Whether it is a rule for the shell whose pattern fits this command. That only suggests what to ask the agent.
    pub fn may_match(&self, command: &str) -> bool {
        let (tools::SHELL, pattern) = self.parts() else { return false };
        let pattern = pattern.unwrap_or("*");
        let pattern = pattern.strip_suffix(":*").map_or(pattern.to_owned(), |start| format!("{start} *"));
        fits(&pattern, command) || pattern.strip_suffix(" *") == Some(command)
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

/// Whether the text fits a pattern in which `*` stands for anything.
pub fn fits(pattern: &str, text: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = text.strip_prefix(first).and_then(|text| text.strip_suffix(last));
    inner
        .and_then(|text| middle.split('*').try_fold(text, |text, piece| Some(text.split_once(piece)?.1)))
        .is_some()
}
