//! Writes the files that make the agent skip onboarding and the trust dialog, and the scenario's settings.

use std::{collections::BTreeMap, path::PathBuf};

use permatrix_engine::cell::{layout::slashed, stage::Stage};
use permatrix_reports::words::{Launch, Vocabulary};
use permatrix_scenario::experiment::{Scope, Subagent};
use serde_json::{Map, Value, json};

use crate::{
    invocation::{self, MODEL_ADDRESS},
    paths::{folder, mcp_config},
    platform, settings,
    wire::API_KEY,
};

pub fn write(stage: &Stage) -> anyhow::Result<()> {
    let (layout, setup) = (&stage.layout, stage.setup());
    // 2.0.0 crashes on a project that has no `allowedTools`.
    let trust = json!({"hasTrustDialogAccepted": !setup.workspace.untrusted, "allowedTools": []});
    let mut state = json!({
        "hasCompletedOnboarding": true,
        "theme": "dark",
        "customApiKeyResponses": {"approved": [&API_KEY[API_KEY.len() - 20..]], "rejected": []},
        "projects": {slashed(&layout.workspace): trust, slashed(&stage.cwd): trust},
        "cachedGrowthBookFeatures": setup.agent.features,
    });
    if settings::needs_legacy_consent(stage) {
        state["bypassPermissionsModeAccepted"] = true.into();
    }
    if settings::needs_consent_to_auto(stage) {
        // Without it, the agent takes that consent out of the settings as it starts.
        state["hasResetAutoModeOptInForDefaultOffer"] = true.into();
    }
    // From 2.1.174 to 2.1.202 a background session does not inherit this variable, and would ask the real service.
    // A typed command or a key can move a terminal's session to the background.
    let launch = stage.experiment.launch;
    let can_move = setup.calls.iter().any(|call| call.has_keys() || call.typed().is_some());
    if launch == Launch::Bg || launch == Launch::Pty && can_move {
        state["env"] = json!({MODEL_ADDRESS: invocation::command(stage, &[]).env[MODEL_ADDRESS]});
    }
    layout.write(&platform::state_file(layout), state.to_string())?;
    for &scope in Scope::ALL {
        settings::write(stage, scope, setup.agent.settings.get(&scope))?;
    }
    for (name, subagent) in &setup.agent.subagents {
        let file = format!("agents/{name}.md");
        let built_in = name == "general-purpose" && subagent.mode.is_none() && subagent.tools.is_none();
        let is_there = folder(layout).join(&file).exists();
        if !built_in
            && !is_there
            && !setup.workspace.files.keys().any(|path| path.ends_with(&format!("/{file}")))
        {
            layout.write(&folder(layout).join(file), definition(name, subagent))?;
        }
    }
    let mut listings = BTreeMap::<PathBuf, Map<String, Value>>::new();
    for (name, words) in &stage.mcp_commands {
        let file = setup.agent.mcp[name].file.as_ref().map_or(mcp_config(layout), PathBuf::from);
        // Without `alwaysLoad` the first turn does not wait for a server.
        let server = json!({"command": words[0], "args": words[1..], "alwaysLoad": true});
        listings.entry(file).or_default().insert(name.clone(), server);
    }
    for (file, servers) in listings {
        layout.write(&file, json!({"mcpServers": servers}).to_string())?;
    }
    Ok(())
}

fn definition(name: &str, subagent: &Subagent) -> String {
    let mode = subagent.mode.map(|mode| format!("permissionMode: {mode}\n")).unwrap_or_default();
    let tools = subagent.tools.as_ref().map(|tools| format!("tools: {}\n", json!(tools))).unwrap_or_default();
    format!(
        "---\nname: {}\ndescription: A scripted subagent.\n{mode}{tools}---\nFollow the script.\n",
        json!(name)
    )
}
