//! `permatrix doctor`: tries each thing that a run needs.

use std::{path::Path, time::Duration};

use anyhow::{Context, bail, ensure};
use permatrix_claude::{
    Claude,
    agent::{self, Choice},
    cache::Cache,
    checkup, editors, npm,
};
use permatrix_engine::{agent::Agent, cell::message::Task, machine::Machine};
use permatrix_isolation as isolation;
use permatrix_isolation::transport::{Invocation, Program, terminal::Terminal};
use permatrix_reports::{
    escape,
    words::{Isolation, Launch, Vocabulary},
};
use permatrix_scenario::{experiment::evidence::clip, format::forms::Time};
use serde::Serialize;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::{
    exit::Exit,
    options::word,
    output::{PlainFormat, print},
    signals::Signals,
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  permatrix doctor
  permatrix doctor --agent latest")]
pub struct Args {
    /// Also try this agent in a cell of each launch: `latest`, a version, a path, or `fake[:FAULT]`
    #[arg(long)]
    agent: Option<Choice>,
    /// The isolation to try things in [default: the first of these that works]
    #[arg(long, value_parser = word::<Isolation>())]
    isolation: Option<Isolation>,
    /// The time limit of each trial
    #[arg(long, default_value = "60s", value_name = "TIME", value_parser = Time::parse)]
    timeout: Duration,
    /// What goes to standard output
    #[arg(long, default_value = "text")]
    format: PlainFormat,
}

#[derive(Serialize)]
struct Finding {
    name: String,
    ok: bool,
    /// No cell can run, or none of some launch, unless this works.
    required: bool,
    detail: String,
    fix: Option<String>,
}

struct Doctor {
    findings: Vec<Finding>,
    timeout: Duration,
}

pub async fn main(args: Args, signals: &Signals) -> anyhow::Result<Exit> {
    let stop = &signals.defer();
    let mut doctor = Doctor { findings: Vec::new(), timeout: args.timeout };
    doctor.examine(&args, stop).await?;
    ensure!(!stop.is_cancelled(), "interrupted");
    let ready = doctor.findings.iter().all(|finding| finding.ok || !finding.required);
    print(&match args.format {
        PlainFormat::Json => escape::json(&json!({"ready": ready, "findings": doctor.findings})),
        PlainFormat::Text => render(&doctor.findings, ready),
    })?;
    Ok(if ready { Exit::Ok } else { Exit::NoAnswer })
}

impl Doctor {
    async fn examine(&mut self, args: &Args, stop: &CancellationToken) -> anyhow::Result<()> {
        let plain = Machine::new(&Claude, Isolation::Process, stop.clone())?;
        let machine = self.isolation(&plain, args.isolation).await;
        let fix = "mount /dev/pts, or leave two launches out with --launch print,host";
        self.note("terminal", self.in_time(terminal(&plain.binary)).await, fix).required = true;
        let latest = stop.run_until_cancelled(self.in_time(npm::latest())).await.context("interrupted")?;
        let latest = latest.map(|version| format!("the latest agent is {version}"));
        let can_download = self.note("npm", latest, "make `npm view` work; only downloads need it").ok;
        // An agent is never started outside a cell, not even for its version.
        let Some(machine) = machine else { return Ok(()) };
        self.note("sandbox", sandbox(&machine, self.timeout).await, checkup::SANDBOX_HELP);
        match &args.agent {
            Some(choice) => self.launches(choice, &machine).await,
            None => self.agents(&machine, can_download).await?,
        }
        Ok(())
    }

    /// Returns the machine that a run would use.
    async fn isolation(&mut self, plain: &Machine, chosen: Option<Isolation>) -> Option<Machine> {
        let all = [isolation::CONTAINING, &[Isolation::Process]].concat();
        for isolation in chosen.map_or(all, |chosen| vec![chosen]) {
            let machine = Machine { isolation, ..plain.clone() };
            let (name, works) = match isolation {
                Isolation::Namespaces => ("namespaces", "a cell gets its own network and files"),
                Isolation::Confined => (
                    "confinement",
                    "each limit held on decoys; only the agent's sandbox and paths outside your folders need namespaces",
                ),
                Isolation::Process => {
                    ("process isolation", "a cell gets its own home, and nothing contains its hooks")
                }
            };
            let trial = machine.trial().await;
            let fix = isolation::help(isolation, trial.as_ref().err().map_or("", String::as_str));
            let finding = self.note(name, trial.map(|()| works.into()).map_err(anyhow::Error::msg), fix);
            finding.required = chosen.is_some() || isolation == Isolation::Process;
            if finding.ok {
                return Some(machine);
            }
        }
        None
    }

    /// The agents that are here. One must start, unless one can be downloaded.
    async fn agents(&mut self, machine: &Machine, can_download: bool) -> anyhow::Result<()> {
        let cache = Cache::open()?;
        let mut usable = can_download;
        for version in cache.installed() {
            let path = Choice::Path(cache.binary(&version));
            let fix = format!("run `permatrix agent remove {version}`, and install it again");
            usable |= self.note(format!("agent {version}"), starts(&path, machine).await, &fix).ok;
        }
        let name = format!("{} on PATH", checkup::COMMAND);
        let fix = "pass --agent latest, or a version, to download one";
        let finding = self.note(name, starts(&Choice::OnPath, machine).await, fix);
        finding.required = !usable;
        for bundled in editors::bundled_agents() {
            let path = Choice::Path(bundled.program);
            let fix = format!("pass --agent {}, to download that version", bundled.version);
            self.note(format!("agent in {}", bundled.editor), starts(&path, machine).await, &fix);
        }
        Ok(())
    }

    async fn launches(&mut self, choice: &Choice, machine: &Machine) {
        let agent = machine.stop.run_until_cancelled(agent::obtain(choice, machine)).await;
        let agent = match agent.context("interrupted").and_then(|agent| agent) {
            Ok(agent) => agent,
            Err(error) => return self.note("agent", Err(error), "pass another --agent").required = true,
        };
        self.note("agent", describe(&agent), "check that this is the agent's own program");
        for &launch in Launch::ALL {
            let fix = format!("try another --agent or a longer --timeout, or leave {launch} out of --launch");
            let trial = makes_a_call(&agent, launch, machine, self.timeout).await;
            self.note(format!("launch {launch}"), trial, &fix).required = true;
        }
    }

    /// `fix` stands in where the error brings no help of its own.
    fn note(&mut self, name: impl Into<String>, trial: anyhow::Result<String>, fix: &str) -> &mut Finding {
        let ok = trial.is_ok();
        let text = trial.unwrap_or_else(|error| format!("{error:#}"));
        let text = isolation::with_open_files_help(&text).unwrap_or(text);
        let (detail, fix) = text.rsplit_once("\n  help: ").unwrap_or((&text, fix));
        let (detail, fix) = (clip(detail.trim(), 400), (!ok).then(|| fix.to_owned()));
        let at = self.findings.len();
        self.findings.push(Finding { name: name.into(), ok, required: false, detail, fix });
        &mut self.findings[at]
    }

    async fn in_time<T>(&self, trial: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
        let limit = humantime::format_duration(self.timeout);
        tokio::time::timeout(self.timeout, trial)
            .await
            .ok()
            .with_context(|| format!("no answer in {limit}"))?
    }
}

async fn terminal(binary: &Path) -> anyhow::Result<String> {
    let folder = binary.parent().context("permatrix lies in no folder")?;
    let mut invocation = Invocation::new(&Program::at(binary), folder, &["--version"]);
    invocation.env = isolation::environment(folder, folder, None);
    let mut terminal = Terminal::spawn(&invocation, isolation::kill_group)?;
    while terminal.exit().is_none() {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    let screen = terminal.redrawn().unwrap_or_default().concat();
    ensure!(screen.contains(env!("CARGO_PKG_VERSION")), "a program's output did not reach the screen");
    Ok("a program draws on one, and its screen is read".into())
}

async fn sandbox(machine: &Machine, timeout: Duration) -> anyhow::Result<String> {
    const WORD: &str = "confined";
    ensure!(
        machine.isolation != Isolation::Confined,
        "it cannot start inside a confined cell\n  help: to have it tried, make namespaces work"
    );
    let program = checkup::sandbox_trial(WORD).map_err(anyhow::Error::msg)?;
    let mut input = machine.worker_input(Task::Print(program), &[], timeout);
    input.boundary.nested = true;
    let mut evidence = machine.work(&input, Duration::ZERO, |_| {}).await;
    if evidence.output.get("stdout").is_none_or(|text| text.trim() != WORD) {
        let why = evidence.fault.or(evidence.output.remove("stderr")).unwrap_or_default();
        bail!("it does not start inside a cell: {why}");
    }
    Ok("it starts inside a cell".into())
}

async fn starts(choice: &Choice, machine: &Machine) -> anyhow::Result<String> {
    describe(&agent::obtain(choice, machine).await?)
}

fn describe(agent: &Agent) -> anyhow::Result<String> {
    let version = agent.version.as_ref().with_context(|| format!("{} tells no version", agent.argument))?;
    Ok(if agent.record.fake {
        format!("{version}, fake")
    } else {
        format!("{version} at {}", agent.program.path.display())
    })
}

async fn makes_a_call(
    agent: &Agent,
    launch: Launch,
    machine: &Machine,
    timeout: Duration,
) -> anyhow::Result<String> {
    let task = agent.task(checkup::experiment(launch));
    let evidence =
        machine.work(&machine.worker_input(task, &agent.files, timeout), Duration::ZERO, |_| {}).await;
    match (evidence.fault, evidence.calls.first().filter(|call| call.issued)) {
        (Some(fault), _) => bail!(fault),
        (None, None) => bail!("it did not reach the model: {}", evidence.start_text),
        (None, Some(call)) if call.witness.is_none() => bail!("an approved call did not run"),
        (None, Some(_)) => Ok("a scripted call ran".into()),
    }
}

fn render(findings: &[Finding], ready: bool) -> String {
    let width = findings.iter().map(|finding| finding.name.len()).max().unwrap_or_default();
    let row =
        |state: &str, name: &str, text: &str| format!("{state:4}  {name:width$}  {}\n", escape::line(text));
    let mut text = String::new();
    for finding in findings {
        let state = match (finding.ok, finding.required) {
            (true, _) => "ok",
            (false, true) => "FAIL",
            (false, false) => "no",
        };
        text += &row(state, &finding.name, &finding.detail);
        text.extend(finding.fix.iter().map(|fix| row("", "", &format!("fix: {fix}"))));
    }
    text + if ready { "\nCells can run." } else { "\nCells cannot run until each FAIL is fixed." }
}
