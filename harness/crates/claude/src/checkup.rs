//! What `doctor` tries that is particular to Claude Code.

use permatrix_isolation as isolation;
use permatrix_isolation::transport::Program;
use permatrix_reports::words::{Launch, Mode};
use permatrix_scenario::experiment::{Call, Experiment, Setup, Witness};
use serde_json::json;

/// The program's name on PATH.
pub const COMMAND: &str = "claude";

/// One write, which needs no shell. It is approved at a prompt wherever somebody can be asked.
pub fn experiment(launch: Launch) -> Experiment {
    let path = "{{workspace}}/doctor.txt";
    let input = json!({"file_path": path, "content": "x"});
    let calls = vec![Call::new("1".to_owned(), "Write".into(), input, Witness::File(path.into()))];
    let mode = if launch == Launch::Print { Mode::AcceptEdits } else { Mode::Default };
    Experiment { mode, launch, setup: Setup { calls, ..Setup::default() } }
}

pub const SANDBOX_HELP: &str = if cfg!(target_os = "linux") {
    "install bubblewrap and socat from the system's packages, and allow nested user namespaces; \
    only scenarios that turn the sandbox on need them"
} else {
    "run the scenarios that turn the sandbox on under Linux"
};

/// A command that confines another as the agent's Bash sandbox does, and prints `word` if that works.
pub fn sandbox_trial(word: &str) -> Result<Program, String> {
    let find = |name: &str| isolation::find_program(name).map_err(|_| format!("{name} is not installed"));
    let (path, options) = if cfg!(target_os = "linux") {
        find("socat")?;
        let options =
            ["--ro-bind", "/", "/", "--unshare-net", "--unshare-pid", "--proc", "/proc", "--dev", "/dev"];
        (find("bwrap")?, options.to_vec())
    } else if cfg!(target_os = "macos") {
        (find("sandbox-exec")?, vec!["-p", "(version 1) (allow default) (deny network*)"])
    } else {
        return Err("the agent has no Bash sandbox on this system".into());
    };
    Ok(Program {
        args: options.into_iter().chain(["echo", word]).map(str::to_owned).collect(),
        ..Program::at(path)
    })
}
