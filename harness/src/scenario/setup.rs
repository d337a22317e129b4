//! From a file as written to what its cells set up.

use permatrix_reports::words::Vocabulary;
use toml::Spanned;

use super::{
    calls,
    file::File,
    files::{files, name, path, settings},
    forms::TextOr,
};
use crate::{
    agent::Profile,
    experiment::{
        AgentSetup, Conversation, FileSearch, MachineNeeds, McpTool, Probe, Scope, Setup, Subagent,
        Workspace, expected::FileState,
    },
    input::Mistake,
};

/// The most calls, and the most hooks, that one scenario may have.
const MAX_ITEMS: usize = 500;

pub fn read(file: &File, probes: Vec<Probe>, profile: &dyn Profile) -> Result<Setup, Mistake> {
    if let Some(span) =
        file.calls.get(MAX_ITEMS).map(Spanned::span).or(file.hooks.get(MAX_ITEMS).map(Spanned::span))
    {
        let cause = format!("the limit is {MAX_ITEMS} calls and {MAX_ITEMS} hooks");
        return Err(Mistake::new(span, cause, "split the scenario"));
    }
    if file.calls.is_empty() && file.expect_mode.is_none() && file.expect_start.is_none() {
        let help = "add [[calls]], `expect_mode` or `expect_start`";
        return Err(Mistake::new(0..0, "the scenario expects nothing", help));
    }
    let mut setup = Setup {
        machine: MachineNeeds {
            programs: file.needs.iter().cloned().chain(file.git.then(|| "git".into())).collect(),
            as_root: file.as_root,
            ..MachineNeeds::default()
        },
        workspace: Workspace {
            cwd: file.cwd.as_ref().map(path).transpose()?,
            files: files(&file.files)?,
            git: file.git,
            prepare: file.prepare.clone(),
            stand_ins: file
                .stand_ins
                .iter()
                .map(|id| name(id.get_ref(), id.span()))
                .collect::<Result<_, _>>()?,
            untrusted: file.trusted == Some(false),
        },
        agent: AgentSetup {
            args: file.args.clone(),
            env: file.env.clone(),
            settings: settings(&file.settings),
            features: file.features.clone(),
            review: file.review,
            without_consent: file.consent == Some(false),
            ..AgentSetup::default()
        },
        conversation: Conversation {
            prompt: file.prompt.clone(),
            continued: file.continued,
            close_input: file.close_input,
            ..Conversation::default()
        },
        read_after: file.after.files.iter().map(file_search).collect::<Result<_, _>>()?,
        probes,
        calls: Vec::new(),
    };
    for (id, written) in &file.subagents {
        let subagent =
            Subagent { background: written.background, mode: written.mode, tools: written.tools.clone() };
        setup.agent.subagents.insert(name(id.get_ref(), id.span())?, subagent);
    }
    for (id, server) in &file.mcp {
        let tools = server.tools.iter().map(|tool| match tool {
            TextOr::Text(name) => McpTool { name: name.clone(), meta: Default::default(), result: None },
            TextOr::Table(tool) => {
                McpTool { name: tool.name.clone(), meta: tool.meta.clone(), result: tool.result.clone() }
            }
        });
        setup.agent.mcp.insert(name(id.get_ref(), id.span())?, tools.collect());
    }
    setup.calls = calls::read(file, &setup, profile)?;
    for key in file.files.keys() {
        let path = path(key)?;
        let overwrites = |scope: &&Scope| profile.settings_file(**scope) == path && setup.uses(**scope);
        if let Some(scope) = Scope::ALL.iter().find(overwrites) {
            let cause = format!("the scenario's {scope} settings or hooks would overwrite this file");
            return Err(Mistake::new(key.span(), cause, format!("move its content to [settings.{scope}]")));
        }
    }
    Ok(setup)
}

fn file_search((key, state): (&Spanned<String>, &FileState)) -> Result<FileSearch, Mistake> {
    let text = match state {
        FileState::Contains(text) | FileState::Lacks(text) => Some(text.clone()),
        FileState::Absent(_) => None,
    };
    Ok(FileSearch { path: path(key)?, text })
}
