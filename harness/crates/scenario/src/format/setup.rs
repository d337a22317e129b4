//! From a file as written to what its cells set up.

use std::{collections::BTreeMap, path::Path};

use permatrix_reports::words::Vocabulary;
use regex::Regex;
use toml::Spanned;

use super::{
    attachments::Attachments,
    calls,
    file::File,
    files::{files, name, path, settings},
    forms::TextOr,
    hooks, host, paths,
};
use crate::{
    experiment::{
        AgentSetup, Conversation, FileSearch, MachineNeeds, McpServer, McpTool, Scope, Setup, Subagent,
        Workspace,
        expected::FileState,
        places::{PLAN, TOLD, braced},
    },
    input::Mistake,
    profile::Profile,
};

/// The most calls, and the most hooks, that one scenario may have.
const MAX_ITEMS: usize = 500;

pub fn read(
    file: &File,
    text: &str,
    attachments: &mut Attachments,
    profile: &dyn Profile,
) -> Result<Setup, Mistake> {
    let (probes, scripts) = hooks::read(file, attachments, profile)?;
    let mut told: BTreeMap<_, _> = file.told.iter().map(told).collect::<Result<_, _>>()?;
    told.extend(text.contains(&braced(PLAN)).then(|| (PLAN.into(), profile.plan_file_pattern().into())));
    let hooks = probes.iter().map(|probe| format!("hook.{}", probe.id));
    paths::check_placeholders(text, hooks.chain(told.keys().cloned()))?;
    if let Some(span) =
        file.calls.get(MAX_ITEMS).map(Spanned::span).or(file.hooks.get(MAX_ITEMS).map(Spanned::span))
    {
        let cause = format!("the limit is {MAX_ITEMS} calls and {MAX_ITEMS} hooks");
        return Err(Mistake::new(span, cause, "split the scenario"));
    }
    let watches_server = file.mcp.values().any(|server| server.connects.is_some());
    if file.calls.is_empty() && file.expect_mode.is_none() && file.expect_start.is_none() && !watches_server {
        let help = "add [[calls]], `expect_mode` or `expect_start`";
        return Err(Mistake::new(0..0, "the scenario expects nothing", help));
    }
    let dispatch = file.dispatch.as_ref().filter(|wanted| *wanted.get_ref());
    if let Some(dispatch) = dispatch.filter(|_| file.continued) {
        let cause = "the agent view starts only new conversations";
        return Err(Mistake::new(dispatch.span(), cause, "remove `dispatch` or `continue`"));
    }
    let mut setup = Setup {
        machine: MachineNeeds {
            programs: file.needs.iter().cloned().chain(file.git.then(|| "git".into())).collect(),
            as_root: file.as_root,
            ..MachineNeeds::default()
        },
        workspace: Workspace {
            cwd: file.cwd.as_ref().map(path).transpose()?,
            files: files(&file.files, attachments)?,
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
            dispatch: dispatch.is_some(),
            offer: file.offer.clone(),
            told,
            ..Conversation::default()
        },
        host: host::read(file),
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
        let listing = server.file.as_ref().map(path).transpose()?;
        if listing.as_ref().is_some_and(|path| setup.workspace.files.contains_key(path)) {
            return Err(Mistake::new(
                id.span(),
                "this server's `file` would overwrite one of [files]",
                "remove one of them",
            ));
        }
        if server.in_process && (listing.is_some() || server.connects.is_some()) {
            let cause = "no file lists a server that the host serves, and the agent does not start it";
            return Err(Mistake::new(id.span(), cause, "remove `file` and `connects`, or `in_process`"));
        }
        let server = McpServer {
            tools: tools.collect(),
            in_process: server.in_process,
            file: listing,
            is_watched: server.connects.is_some(),
        };
        setup.agent.mcp.insert(name(id.get_ref(), id.span())?, server);
    }
    for (path, script) in scripts {
        if setup.workspace.files.insert(path.clone(), script).is_some() {
            return Err(Mistake::new(
                0..0,
                format!("a hook's script would overwrite {path}"),
                "rename one of them",
            ));
        }
    }
    setup.calls = calls::read(file, &setup, attachments, profile)?;
    for key in file.files.keys() {
        // A key with `from` can stand for a whole folder.
        let own = path(key)?;
        let is_made =
            |path: &str| Path::new(path).starts_with(&own) && setup.workspace.files.contains_key(path);
        let overwrites = |scope: &&Scope| is_made(profile.settings_file(**scope)) && setup.uses(**scope);
        if let Some(scope) = Scope::ALL.iter().find(overwrites) {
            let cause = format!("the scenario's {scope} settings or hooks would overwrite this file");
            return Err(Mistake::new(key.span(), cause, format!("move its content to [settings.{scope}]")));
        }
    }
    Ok(setup)
}

fn told((id, pattern): (&Spanned<String>, &String)) -> Result<(String, String), Mistake> {
    let help = "write a regular expression with one group in parentheses, around the value";
    match Regex::new(pattern).map(|regex| regex.captures_len() - 1) {
        Ok(1) => Ok((format!("{TOLD}{}", name(id.get_ref(), id.span())?), pattern.clone())),
        Ok(count) => Err(Mistake::new(id.span(), format!("this pattern has {count} groups"), help)),
        Err(error) => Err(Mistake::new(id.span(), error.to_string(), help)),
    }
}

fn file_search((key, state): (&Spanned<String>, &FileState)) -> Result<FileSearch, Mistake> {
    let text = match state {
        FileState::Contains(text) | FileState::Lacks(text) => Some(text.clone()),
        FileState::Absent(_) => None,
    };
    Ok(FileSearch { path: path(key)?, text })
}
