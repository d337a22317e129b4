//! Finds or downloads the agent that the user names.

use std::{
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Context;
use permatrix_engine::{agent::Agent, machine::Machine};
use permatrix_isolation::transport::Program;
use permatrix_reports::record;
use permatrix_scenario::input::{BadInput, suggest};
use semver::Version;

use crate::{cache::Cache, editors, npm, releases, shim};

/// The hidden subcommand that is the fake agent.
pub const FAKE_ROLE: &str = "__fake-agent";

/// An agent as the user names it.
#[derive(Clone, Debug, Default)]
pub enum Choice {
    #[default]
    OnPath,
    Latest,
    Version(Version),
    Path(PathBuf),
    /// With a fault, or `none`.
    Fake(String),
}

impl std::str::FromStr for Choice {
    type Err = BadInput;

    fn from_str(text: &str) -> Result<Self, BadInput> {
        let faults = permatrix_fake_agent::FAULTS;
        match (text, text.strip_prefix("fake:"), text.parse()) {
            ("latest", ..) => Ok(Self::Latest),
            ("fake", ..) => Ok(Self::Fake("none".into())),
            (_, Some(fault), _) if faults.contains(&fault) => Ok(Self::Fake(fault.into())),
            (_, Some(fault), _) => {
                Err(BadInput::new(format!("unknown fault `{fault}`"), suggest(fault, faults.iter().copied())))
            }
            (_, _, Ok(version)) => Ok(Self::Version(version)),
            _ if text.contains(std::path::is_separator) => Ok(Self::Path(text.into())),
            _ => Err(BadInput::new(
                format!("`{text}` names no agent"),
                "write `latest`, a whole version such as 2.1.358, a path such as ./claude, or `fake`",
            )),
        }
    }
}

pub async fn obtain(choice: &Choice, machine: &Machine) -> anyhow::Result<Agent> {
    let cache = Cache::open()?;
    let mut hold = None;
    let mut download = async |version: Version| {
        hold = cache.hold(&version).await.map(Arc::new);
        anyhow::Ok((to_run(cache.install(&version).await?).await?, Some(version)))
    };
    let (mut program, version) = match choice {
        Choice::Version(version) => download(version.clone()).await?,
        Choice::Latest => download(npm::latest().await?).await?,
        Choice::OnPath => {
            let help = editors::others_than(&[]).next();
            let help = help
                .as_deref()
                .unwrap_or("pass --agent latest, or a version such as --agent 2.1.358, to download one");
            let found = which::which("claude")
                .ok()
                .with_context(|| format!("no `claude` is on PATH\n  help: {help}"))?;
            (to_run(shim::resolve(&found).await?).await?, None)
        }
        Choice::Path(path) => {
            let help = "check the path, or pass --agent latest to download one";
            let found = which::which(std::path::absolute(path)?).ok();
            let found = found.with_context(|| format!("{} is no program\n  help: {help}", path.display()))?;
            (to_run(shim::resolve(&found).await?).await?, None)
        }
        Choice::Fake(fault) => {
            (Program { args: vec![FAKE_ROLE.into(), fault.clone()], ..Program::at(&machine.binary) }, None)
        }
    };
    let files = files(&program, &cache, machine);
    let (version, argument) = match (version, choice) {
        (Some(version), _) => (Some(version.clone()), version.to_string()),
        (None, Choice::Fake(fault)) if fault == "none" => {
            (ask_version(&program, &files, machine).await, "fake".into())
        }
        (None, Choice::Fake(fault)) => {
            (ask_version(&program, &files, machine).await, format!("fake:{fault}"))
        }
        (None, _) => (
            ask_version(&program, &files, machine).await,
            script_of(&program).unwrap_or(&program.path).display().to_string(),
        ),
    };
    version.as_ref().map(releases::require_supported).transpose()?;
    program.version.clone_from(&version);
    let own = script_of(&program).unwrap_or(&program.path);
    let fake = matches!(choice, Choice::Fake(_));
    let record = record::Agent {
        name: if fake { argument.clone() } else { "claude-code".into() },
        version: version.as_ref().map_or("unknown".into(), Version::to_string),
        sha256: cache.digest(own).with_context(|| format!("cannot read {}", own.display()))?,
        fake,
    };
    Ok(Agent { program, files, version, record, argument, _hold: hold })
}

/// The program that runs the agent in this file. For the script of an old release, that is Node.js.
async fn to_run(agent: PathBuf) -> anyhow::Result<Program> {
    if !agent.ends_with(releases::SCRIPT) {
        return Ok(Program::at(agent));
    }
    let help = format!("releases before {} need it; install Node.js", releases::FIRST_NATIVE);
    let node = which::which("node").ok().with_context(|| format!("no `node` is on PATH\n  help: {help}"))?;
    Ok(Program { args: vec![agent.display().to_string()], ..Program::at(shim::resolve(&node).await?) })
}

/// The script that the program is to run, if it is Node.js.
fn script_of(program: &Program) -> Option<&Path> {
    program.args.first().map(Path::new).filter(|path| path.ends_with(releases::SCRIPT))
}

/// What a cell must be able to read in order to run the program.
fn files(program: &Program, cache: &Cache, machine: &Machine) -> Vec<PathBuf> {
    if let Some(script) = script_of(program) {
        let package = script.parent().filter(|folder| machine.may_show(folder)).unwrap_or(script);
        return vec![program.path.clone(), package.to_owned()];
    }
    if !is_script(&program.path) {
        return vec![program.path.clone()];
    }
    // A wrapper runs a downloaded agent, or one beside it.
    let beside = program.path.parent().filter(|folder| machine.may_show(folder)).map(Path::to_owned);
    beside.into_iter().chain([program.path.clone(), cache.folder()]).collect()
}

fn is_script(path: &Path) -> bool {
    let mut start = [0; 2];
    std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *b"#!"
}

/// Even this is asked inside a cell.
async fn ask_version(program: &Program, files: &[PathBuf], machine: &Machine) -> Option<Version> {
    let mut program = program.clone();
    program.args.push("--version".into());
    machine.output_of(program, files).await.split_whitespace().find_map(|word| word.parse().ok())
}
