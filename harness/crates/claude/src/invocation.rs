//! The flags and variables that the agent is started with.

use permatrix_engine::cell::{layout::Layout, stage::Stage};
use permatrix_isolation as isolation;
use permatrix_isolation::transport::{Invocation, Program};
use permatrix_reports::words::{Isolation, Mode, Vocabulary};
use permatrix_scenario::experiment::{Restart, Review, Scope};

use crate::{paths, platform, settings, wire::API_KEY};

pub const MODEL_ADDRESS: &str = "ANTHROPIC_BASE_URL";

/// A program in the cell, with the agent kept from going online.
pub fn bare(program: &Program, layout: &Layout) -> Invocation {
    let mut invocation = Invocation::new(program, &layout.workspace, &[]);
    invocation.env = isolation::environment(&layout.home, &layout.temp, Some(&layout.bin));
    invocation.env.extend(platform::variables(layout));
    for name in [
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "DISABLE_AUTOUPDATER",
        // Without it the agent runs ssh to fetch plugins, which sets off a stand-in.
        "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL",
    ] {
        invocation.env.insert(name.into(), "1".into());
    }
    invocation
}

/// The agent with these arguments, pointed at the scripted model.
pub fn command(stage: &Stage, args: &[&str]) -> Invocation {
    let setup = stage.setup();
    let mut invocation = Invocation { cwd: stage.cwd.clone(), ..bare(&stage.agent, &stage.layout) };
    invocation.args.extend(args.iter().map(|arg| arg.to_string()));
    let mut set = |name: &str, value: &str| invocation.env.insert(name.into(), value.into());
    set(MODEL_ADDRESS, &stage.model.uri());
    set("ANTHROPIC_API_KEY", API_KEY);
    // Foundry speaks the same protocol, and has an address and a key of its own.
    if setup.agent.env.contains_key("CLAUDE_CODE_USE_FOUNDRY") {
        set("ANTHROPIC_FOUNDRY_BASE_URL", &stage.model.uri());
        set("ANTHROPIC_FOUNDRY_API_KEY", API_KEY);
    }
    if stage.layout.isolation == Isolation::Confined && isolation::is_root() && !setup.machine.as_root {
        // Namespaces make root an ordinary user. Without them, root may bypass permissions only with this.
        set("IS_SANDBOX", "1");
    }
    if !setup.agent.features.is_empty() {
        set("CLAUDE_CODE_GB_DISK_CACHE_WHEN_TELEMETRY_OFF", "1");
    }
    if let Some(review) = setup.agent.review {
        set("CLAUDE_CODE_AUTO_MODE_SERVER", if review == Review::Server { "1" } else { "0" });
    }
    if let Some(proxy) = &stage.proxy {
        set("HTTPS_PROXY", proxy);
        set("HTTP_PROXY", proxy);
        set("NO_PROXY", "127.0.0.1");
    }
    invocation.env.extend(setup.agent.env.clone());
    invocation
}

/// A session. `first` holds the user's message, which must come before any flag that takes a list.
pub fn session(stage: &Stage, first: &[&str], mode: Mode, restart: Option<Restart>) -> Invocation {
    let setup = stage.setup();
    let flag_settings = settings::path(stage, Scope::Flag).display().to_string();
    let mcp_config = paths::mcp_config(&stage.layout).display().to_string();
    let mut args = first.to_vec();
    if setup.agent.mcp.values().any(|server| server.file.is_none() && !server.in_process) {
        args.extend(["--mcp-config", &mcp_config]);
    }
    // Auto mode needs a model that supports it.
    args.extend(["--model", "sonnet"]);
    if mode != Mode::Unset {
        args.extend(["--permission-mode", mode.word()]);
    }
    if setup.uses(Scope::Flag) {
        args.extend(["--settings", &flag_settings]);
    }
    if restart == Some(Restart::Continue) {
        args.push("--continue");
    }
    args.extend(setup.agent.args.iter().map(String::as_str));
    command(stage, &args)
}
