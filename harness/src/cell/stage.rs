//! A cell that is set up: its folders, its servers, and the experiment with real paths in it.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, ensure};
use tokio::net::TcpListener;
use wiremock::MockServer;

use super::{
    journal::Journal,
    layout::{Layout, shell_line, slashed},
    mcp, probe, proxy,
    script::Script,
    stand_in,
    witness::Witnesses,
};
use crate::{
    claude,
    experiment::{
        Experiment, Setup, Witness,
        places::{FOLDERS, Places},
    },
    isolation,
    transport::{Invocation, Program},
};

pub struct Stage {
    pub experiment: Experiment,
    pub layout: Layout,
    pub places: Places,
    /// Where the agent starts.
    pub cwd: PathBuf,
    pub agent: Program,
    pub journal: Arc<Journal>,
    pub model: MockServer,
    /// The command line of each probe.
    pub probe_commands: Vec<Vec<String>>,
    /// The command line of each stub server.
    pub mcp_commands: BTreeMap<String, Vec<String>>,
    /// The address of the proxy, where a witness needs one.
    pub proxy: Option<String>,
}

impl Stage {
    pub async fn build(
        experiment: &Experiment,
        layout: Layout,
        agent: Program,
        binary: &Path,
        timeout: Duration,
    ) -> anyhow::Result<Self> {
        let (probes, stubs, web) = (listen().await?, listen().await?, listen().await?);
        let command = |role: &str, listener: &TcpListener, name: &str| -> anyhow::Result<_> {
            Ok(vec![slashed(binary), role.to_owned(), listener.local_addr()?.to_string(), name.to_owned()])
        };
        let written = &experiment.setup;
        let probe_commands =
            (0..written.probes.len()).map(|index| command(probe::ROLE, &probes, &index.to_string()));
        let probe_commands: Vec<_> = probe_commands.collect::<Result<_, _>>()?;
        let mcp_commands =
            written.agent.mcp.keys().map(|name| Ok((name.clone(), command(mcp::ROLE, &stubs, name)?)));
        let mcp_commands = mcp_commands.collect::<anyhow::Result<_>>()?;
        let needs_proxy = written.witnesses().any(|witness| matches!(witness, Witness::Host(_)));
        let proxy = needs_proxy.then_some(format!("http://{}", web.local_addr()?));

        let model = MockServer::builder().disable_request_recording().start().await;
        let mut places = places(&layout, written, &probe_commands);
        places.0.extend([("model".into(), model.uri()), ("proxy".into(), proxy.clone().unwrap_or_default())]);
        let mut experiment: Experiment =
            serde_json::from_value(places.expand_value(&serde_json::to_value(experiment)?))?;
        let setup = &experiment.setup;
        let cwd = setup.workspace.cwd.as_ref().map_or_else(|| layout.workspace.clone(), PathBuf::from);
        // The agent's sandbox lets a command write only below the folder that it started in.
        let log = cwd.join(stand_in::LOG);
        let script = Script::new(setup, Witnesses::new(log.clone()), places.clone());
        let journal = Arc::new(Journal::new(script, timeout));
        tokio::spawn(probe::serve(probes, journal.clone()));
        tokio::spawn(mcp::serve(stubs, setup.agent.mcp.clone(), journal.clone()));
        tokio::spawn(proxy::serve(web, journal.clone()));
        claude::model::mount(&model, &journal).await;

        layout.write_all(&setup.workspace.files)?;
        std::fs::create_dir_all(&cwd)?;
        let variables = stand_in::install(&layout, binary, &log, &setup.workspace.stand_ins)?;
        experiment.setup.agent.env.extend(variables);
        let stage = Self {
            experiment,
            layout,
            places,
            cwd,
            agent,
            journal,
            model,
            probe_commands,
            mcp_commands,
            proxy,
        };
        if stage.setup().workspace.git {
            stage.make_repository().await?;
        }
        claude::home::write(&stage)?;
        for line in &stage.setup().workspace.prepare {
            stage.prepare("sh", &["-ec", line]).await?;
        }
        let mut variables =
            isolation::environment(&stage.layout.home, &stage.layout.temp, Some(&stage.layout.bin));
        variables.extend(stage.setup().agent.env.clone());
        stage
            .journal
            .in_time(stand_in::verify(&stage.layout, &stage.setup().workspace.stand_ins, variables))
            .await??;
        Ok(stage)
    }

    pub fn setup(&self) -> &Setup {
        &self.experiment.setup
    }

    async fn make_repository(&self) -> anyhow::Result<()> {
        let identity = "[user]\nname = permatrix\nemail = permatrix@example.invalid\n";
        self.layout.write(&self.layout.home.join(".gitconfig"), identity)?;
        self.prepare("git", &["init", "--quiet", "--initial-branch=main"]).await?;
        self.layout.write(&self.layout.workspace.join(".git/info/exclude"), stand_in::LOG)?;
        self.prepare("git", &["add", "--all"]).await?;
        self.prepare("git", &["commit", "--quiet", "--allow-empty", "--message=Start"]).await
    }

    /// Runs a program of the machine in the workspace, with no stand-in in its way.
    async fn prepare(&self, program: &str, args: &[&str]) -> anyhow::Result<()> {
        let mut invocation = Invocation::new(&Program::at(program), &self.layout.workspace, args);
        invocation.env = isolation::environment(&self.layout.home, &self.layout.temp, None);
        let output = self
            .journal
            .in_time(invocation.output())
            .await?
            .with_context(|| format!("cannot run {program}"))?;
        ensure!(output.status.success(), "`{program} {}` failed: {}", args.join(" "), output.stderr.trim());
        Ok(())
    }
}

async fn listen() -> std::io::Result<TcpListener> {
    TcpListener::bind((std::net::Ipv4Addr::LOCALHOST, 0)).await
}

fn places(layout: &Layout, setup: &Setup, probe_commands: &[Vec<String>]) -> Places {
    let mut places = BTreeMap::from([("open".to_owned(), "{{".to_owned())]);
    for (name, path) in
        FOLDERS.iter().zip([&layout.workspace, &layout.home, &layout.outside, &layout.managed])
    {
        places.insert(format!("{name}.rule"), claude::settings::rule_path(&slashed(path)));
        places.insert(name.to_string(), slashed(path));
    }
    for (probe, command) in setup.probes.iter().zip(probe_commands) {
        places.insert(format!("hook.{}", probe.id), shell_line(command.iter().map(String::as_str)));
    }
    Places(places)
}
