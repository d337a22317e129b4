//! The machine that cells run on, and starting a cell's worker there.

use std::{
    path::{Path, PathBuf},
    process::Stdio,
    time::{Duration, SystemTime},
};

use anyhow::{Context, bail};
use permatrix_isolation as isolation;
use permatrix_isolation::{Boundary, transport::Program};
use permatrix_reports::{
    record,
    words::{Isolation, System},
};
use permatrix_scenario::{
    experiment::{
        Experiment, Setup,
        evidence::{Evidence, Start},
    },
    input::BadInput,
    notice::notice,
    profile::Profile,
};
use semver::Version;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio_util::sync::CancellationToken;

use crate::{
    cell::{
        message::{Task, WorkerInput, WorkerMessage},
        worker,
    },
    plan::Cell,
};

/// Holds confinement to what a kernel with this Landlock ABI has.
const LANDLOCK_ABI: &str = "PERMATRIX_LANDLOCK_ABI";

/// The tag of a scenario in which the agent would treat a temporary home differently.
const HOME_OUTSIDE_TMP: &str = "home-outside-tmp";

/// How long a worker gets beyond its own time limit, and to clean up once it is told to end.
const GRACE: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct Machine {
    /// permatrix itself, which is also the worker, the probes and the stand-ins.
    pub binary: PathBuf,
    pub isolation: Isolation,
    pub profile: &'static dyn Profile,
    /// When the command began.
    pub started: SystemTime,
    /// Ends every cell.
    pub stop: CancellationToken,
}

impl Machine {
    pub fn new(
        profile: &'static dyn Profile,
        isolation: Isolation,
        stop: CancellationToken,
    ) -> anyhow::Result<Self> {
        let binary =
            std::env::current_exe().and_then(dunce::canonicalize).context("cannot find permatrix itself")?;
        Ok(Self { binary, isolation, profile, started: SystemTime::now(), stop })
    }

    /// Why the cell, whose experiment this is, does not apply to the version or cannot run here, if that is so.
    pub fn reason_to_skip(
        &self,
        cell: &Cell,
        experiment: &Experiment,
        version: Option<&Version>,
    ) -> Option<String> {
        if cell.scenario.systems.as_ref().is_some_and(|systems| !systems.contains(&System::THIS)) {
            return Some(format!("it does not apply to {}", System::THIS));
        }
        if cell.scenario.tags.iter().any(|tag| tag == HOME_OUTSIDE_TMP) && self.has_homes_in_tmp() {
            return Some("its home must not be below /tmp; use namespaces, or point TMPDIR elsewhere".into());
        }
        match (version, &cell.expected().since, &cell.scenario.until) {
            (Some(version), Some(since), _) if version < since => Some(format!("it applies from {since}")),
            (Some(version), _, Some(until)) if version >= until => Some(format!("it applies before {until}")),
            _ => self.profile.unmet_need(experiment, version, self.isolation),
        }
    }

    fn has_homes_in_tmp(&self) -> bool {
        let is_in = |shared| isolation::temp_folder().starts_with(shared);
        self.isolation != Isolation::Namespaces && (is_in("/tmp") || is_in("/var/tmp"))
    }

    /// Takes the strongest isolation that works. Where nothing contains a cell, only `trusted` scenarios run
    /// unless the user has chosen so.
    pub async fn choose(
        profile: &'static dyn Profile,
        chosen: Option<Isolation>,
        trusted: bool,
        stop: CancellationToken,
    ) -> anyhow::Result<Self> {
        let (plain, mut faults) = (Self::new(profile, Isolation::Process, stop)?, Vec::new());
        for isolation in chosen.map_or(isolation::CONTAINING.to_vec(), |chosen| vec![chosen]) {
            let machine = Self { isolation, ..plain.clone() };
            match machine.trial().await {
                Ok(()) => return Ok(machine),
                Err(fault) if fault.ends_with(isolation::OPEN_FILES_HELP) => bail!("{fault}"),
                Err(fault) if chosen.is_some() => {
                    bail!("{fault}\n  help: {}", isolation::help(isolation, &fault))
                }
                Err(fault) => faults.push(fault),
            }
        }
        let fault = if faults.is_empty() {
            "cannot contain a cell on this system".into()
        } else {
            faults.join("; it also ")
        };
        if !trusted {
            let help = "`permatrix doctor` says what would help; or pass --isolation process, \
                under which commands and hooks run with your own rights";
            return Err(BadInput::new(
                format!("your own files can run commands, and permatrix {fault}"),
                help,
            )
            .into());
        }
        notice(&format!("Using process isolation (permatrix {fault}). `permatrix doctor` says more."));
        Ok(plain)
    }

    /// Sets up an empty cell, and proves the limits of a confined one. A refusal can come at any step, so nothing less would tell.
    pub async fn trial(&self) -> Result<(), String> {
        self.work(&self.worker_input(Task::Trial, &[], GRACE), Duration::ZERO, |_| {})
            .await
            .fault
            .map_or(Ok(()), Err)
    }

    pub fn record(&self) -> record::Platform {
        let exposed = !isolation::has_private_folder(self.isolation);
        record::Platform {
            os: std::env::consts::OS.into(),
            arch: std::env::consts::ARCH.into(),
            isolation: self.isolation.into(),
            policies: if exposed { self.profile.machine_policies() } else { Vec::new() },
        }
    }

    /// Whether a cell may see this folder: it must hold no home and not everybody's temporary files.
    pub fn may_show(&self, folder: &Path) -> bool {
        let private = dirs::home_dir().into_iter().chain([std::env::temp_dir(), "/tmp".into()]);
        !private.flat_map(dunce::canonicalize).any(|private| private.starts_with(folder))
    }

    /// What a program prints when it is run in a cell.
    pub async fn output_of(&self, program: Program, files: &[PathBuf]) -> String {
        let input = self.worker_input(Task::Print(program), files, GRACE);
        self.work(&input, Duration::ZERO, |_| {}).await.output.remove("stdout").unwrap_or_default()
    }

    pub fn worker_input(&self, task: Task, files: &[PathBuf], timeout: Duration) -> WorkerInput {
        let setup = if let Task::Run { experiment, .. } = &task { Some(&experiment.setup) } else { None };
        let (mirror, private) =
            (setup.and_then(|setup| setup.machine.mirror.clone()), self.profile.managed_folder());
        let uses_private = |setup: &Setup| {
            setup.has_policy() || setup.workspace.files.keys().any(|path| path.starts_with(private))
        };
        let has_copies = self.isolation == Isolation::Confined && mirror.is_some();
        let boundary = Boundary {
            isolation: self.isolation,
            hidden: dirs::home_dir().into_iter().chain(self.profile.hidden_folders()).collect(),
            reachable: files.iter().cloned().chain([self.binary.clone()]).collect(),
            private: private.into(),
            uses_private: setup.map_or(matches!(task, Task::Trial), uses_private),
            temp: if has_copies { isolation::temp_folder_for_copies() } else { isolation::temp_folder() },
            as_root: setup.is_some_and(|setup| setup.machine.as_root),
            nested: setup.is_some_and(|setup| setup.machine.sandboxed || self.profile.enables_sandbox(setup)),
            mirror,
            landlock_abi: std::env::var(LANDLOCK_ABI).ok().and_then(|abi| abi.parse().ok()),
        };
        WorkerInput { boundary, binary: self.binary.clone(), timeout, task, keep_transcripts: false }
    }

    /// Runs one worker to its end. `on_wait` is told of each pause.
    pub async fn work(
        &self,
        input: &WorkerInput,
        pauses: Duration,
        on_wait: impl FnMut(Duration),
    ) -> Evidence {
        let outcome = self.try_work(input, pauses, on_wait).await;
        let mut evidence = outcome.unwrap_or_else(|error| Evidence::broken(format!("{error:#}")));
        let refusal = (evidence.start == Some(Start::Refused)).then_some(&evidence.start_text);
        if let Some(failure) = evidence.fault.as_ref().or(refusal)
            && (isolation::allows_few_open_files() || isolation::with_open_files_help(failure).is_some())
        {
            evidence.fault = Some(format!("{failure}\n  help: {}", isolation::OPEN_FILES_HELP));
        }
        evidence
    }

    async fn try_work(
        &self,
        input: &WorkerInput,
        pauses: Duration,
        mut on_wait: impl FnMut(Duration),
    ) -> anyhow::Result<Evidence> {
        let mut command = tokio::process::Command::new(&self.binary);
        command.arg(worker::ROLE).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        isolation::set_apart(&mut command);
        let mut child = command.spawn().context("cannot start the cell's worker")?;
        let (mut lifeline, output) =
            child.stdin.take().zip(child.stdout.take()).context("the worker has no pipes")?;
        let converse = async {
            lifeline.write_all((serde_json::to_string(input)? + "\n").as_bytes()).await?;
            let mut lines = BufReader::new(output).lines();
            while let Some(line) = lines.next_line().await? {
                match serde_json::from_str(&line)? {
                    WorkerMessage::Waiting(length) => on_wait(length),
                    WorkerMessage::Done(evidence) => return Ok(*evidence),
                }
            }
            bail!("the cell's worker ended without a report")
        };
        // A hook can pause more often than the scenario shows, so this is only a backstop to the worker's own limit.
        let limited = tokio::time::timeout(input.timeout + pauses * 2 + GRACE, converse);
        let evidence = self.stop.run_until_cancelled(limited).await;
        drop(lifeline);
        if tokio::time::timeout(GRACE, child.wait()).await.is_err() {
            child.kill().await?;
        }
        evidence.context("interrupted")?.context("the cell's worker did not end in time")?
    }
}
