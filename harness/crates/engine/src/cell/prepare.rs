//! Sets a cell up: starts its servers, and writes its files, its stand-ins and the agent's home.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, ensure};
use permatrix_isolation as isolation;
use permatrix_isolation::transport::{Invocation, Program};
use permatrix_scenario::{
    experiment::{
        Experiment, Setup, Witness,
        places::{FOLDERS, Places},
    },
    profile::Profile,
};
use semver::Version;
use tokio::net::TcpListener;
use wiremock::MockServer;

use super::{
    launcher::Launcher,
    layout::{Layout, shell_line, slashed},
    mcp, probe, proxy,
    shared::SharedState,
    stage::Stage,
    stand_in,
    state::CellState,
    witness::Witnesses,
};

pub async fn stage(
    launcher: &'static dyn Launcher,
    experiment: &Experiment,
    layout: Layout,
    agent: Program,
    version: Option<Version>,
    binary: &Path,
    timeout: Duration,
) -> anyhow::Result<Stage> {
    let (probes, stubs, web) = (listen()?, listen()?, listen()?);
    let command = |role: &str, listener: &TcpListener, name: &str| -> anyhow::Result<_> {
        Ok(vec![slashed(binary), role.to_owned(), listener.local_addr()?.to_string(), name.to_owned()])
    };
    let written = &experiment.setup;
    let probe_commands =
        (0..written.probes.len()).map(|index| command(probe::ROLE, &probes, &index.to_string()));
    let probe_commands: Vec<_> = probe_commands.collect::<Result<_, _>>()?;
    let processes = written.agent.mcp.iter().filter(|(_, server)| !server.in_process);
    let mcp_commands = processes.map(|(name, _)| Ok((name.clone(), command(mcp::ROLE, &stubs, name)?)));
    let mcp_commands = mcp_commands.collect::<anyhow::Result<_>>()?;
    let needs_proxy = written.witnesses().any(|witness| matches!(witness, Witness::Host(_)));
    let proxy = needs_proxy.then_some(format!("http://{}", web.local_addr()?));

    let model =
        MockServer::builder().listener(isolation::listen()?).disable_request_recording().start().await;
    let mut places = places(launcher, &layout, written, &probe_commands);
    places.0.extend([("model".into(), model.uri()), ("proxy".into(), proxy.clone().unwrap_or_default())]);
    let mut experiment: Experiment =
        serde_json::from_value(places.expand_value(&serde_json::to_value(experiment)?))?;
    let setup = &experiment.setup;
    let cwd = setup.workspace.cwd.as_ref().map_or_else(|| layout.workspace.clone(), PathBuf::from);
    // The agent's sandbox lets a command write only below the folder that it started in.
    let log = cwd.join(stand_in::LOG);
    let state = CellState::new(setup, launcher, Witnesses::new(log.clone()), places.clone());
    let shared = Arc::new(SharedState::new(state, timeout));
    tokio::spawn(probe::serve(probes, shared.clone()));
    tokio::spawn(mcp::serve(stubs, setup.agent.mcp.clone(), shared.clone()));
    tokio::spawn(proxy::serve(web, shared.clone()));

    layout.write_all(&setup.workspace.files)?;
    std::fs::create_dir_all(&cwd)?;
    let variables = stand_in::install(&layout, binary, &log, &setup.workspace.stand_ins)?;
    experiment.setup.agent.env.extend(variables);
    let stage = Stage {
        profile: launcher,
        experiment,
        layout,
        places,
        cwd,
        agent,
        version,
        shared,
        model,
        probe_commands,
        mcp_commands,
        proxy,
    };
    if stage.setup().workspace.git {
        make_repository(&stage).await?;
    }
    launcher.install(&stage).await?;
    for line in &stage.setup().workspace.prepare {
        run(&stage, "sh", &["-ec", line]).await?;
    }
    let mut variables =
        isolation::environment(&stage.layout.home, &stage.layout.temp, Some(&stage.layout.bin));
    variables.extend(stage.setup().agent.env.clone());
    stage
        .shared
        .in_time(stand_in::verify(&stage.layout, &stage.setup().workspace.stand_ins, variables))
        .await??;
    Ok(stage)
}

async fn make_repository(stage: &Stage) -> anyhow::Result<()> {
    let identity = "[user]\nname = permatrix\nemail = permatrix@example.invalid\n";
    stage.layout.write(&stage.layout.home.join(".gitconfig"), identity)?;
    run(stage, "git", &["init", "--quiet", "--initial-branch=main"]).await?;
    stage.layout.write(&stage.layout.workspace.join(".git/info/exclude"), stand_in::LOG)?;
    run(stage, "git", &["add", "--all"]).await?;
    run(stage, "git", &["commit", "--quiet", "--allow-empty", "--message=Start"]).await
}

/// Runs a program of the machine in the workspace, with no stand-in in its way.
async fn run(stage: &Stage, program: &str, args: &[&str]) -> anyhow::Result<()> {
    let mut invocation = Invocation::new(&Program::at(program), &stage.layout.workspace, args);
    invocation.env = isolation::environment(&stage.layout.home, &stage.layout.temp, None);
    let output =
        stage.shared.in_time(invocation.output()).await?.with_context(|| format!("cannot run {program}"))?;
    ensure!(output.status.success(), "`{program} {}` failed: {}", args.join(" "), output.stderr.trim());
    Ok(())
}

fn listen() -> std::io::Result<TcpListener> {
    let listener = isolation::listen()?;
    listener.set_nonblocking(true)?;
    TcpListener::from_std(listener)
}

fn places(profile: &dyn Profile, layout: &Layout, setup: &Setup, probe_commands: &[Vec<String>]) -> Places {
    let mut places = BTreeMap::from([("open".to_owned(), "{{".to_owned())]);
    for (name, path) in
        FOLDERS.iter().zip([&layout.workspace, &layout.home, &layout.outside, &layout.managed])
    {
        places.insert(format!("{name}.rule"), profile.rule_path(&slashed(path)));
        places.insert(name.to_string(), slashed(path));
    }
    for (probe, command) in setup.probes.iter().zip(probe_commands) {
        places.insert(format!("hook.{}", probe.id), shell_line(command.iter().map(String::as_str)));
    }
    Places(places)
}
