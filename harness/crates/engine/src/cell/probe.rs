//! Probe hooks. The process that the agent starts asks the worker what to say, over a connection
//! that stays open until it exits, so the worker learns of its start and its end as they happen.

use std::{
    io::{self, BufRead, Read, Write},
    net::TcpStream,
    process::{Command, Stdio},
    sync::Arc,
};

use permatrix_scenario::experiment::{
    Reply,
    evidence::{ScriptRun, clip},
};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpListener,
};

use super::shared::SharedState;

/// The hidden subcommand.
pub const ROLE: &str = "__probe";

/// The most that the worker reads from one probe.
const MAX_INPUT: u64 = 16 << 20;

/// The most that is kept of each stream of a script. The agent gets all of it.
const MAX_SCRIPT_OUTPUT: usize = 4096;

/// The probe's side. Returns its exit code.
pub fn main(address: &str, index: usize) -> io::Result<u8> {
    let mut input = Vec::new();
    io::stdin().read_to_end(&mut input)?;
    let mut worker = TcpStream::connect(address)?;
    worker
        .write_all((serde_json::to_string(&(index, String::from_utf8_lossy(&input)))? + "\n").as_bytes())?;
    let mut line = String::new();
    io::BufReader::new(&worker).read_line(&mut line)?;
    let reply: Reply = serde_json::from_str(&line)?;
    std::thread::sleep(reply.delay);
    let (exit, stdout, stderr) = match &reply.script {
        Some(script) => run_script(script, input)?,
        None => (reply.exit, reply.stdout.into_bytes(), reply.stderr.into_bytes()),
    };
    io::stdout().write_all(&stdout)?;
    io::stdout().flush()?;
    io::stderr().write_all(&stderr)?;
    let kept = |bytes: &[u8]| clip(&String::from_utf8_lossy(bytes), MAX_SCRIPT_OUTPUT);
    let run = reply.script.map(|_| ScriptRun { exit, stdout: kept(&stdout), stderr: kept(&stderr) });
    worker.write_all((serde_json::to_string(&run)? + "\n").as_bytes())?;
    if cfg!(windows) {
        // An exit resets the connection there, which drops what the worker has not read yet.
        worker.read_to_end(&mut Vec::new())?;
    }
    // The connection must close with the process, not before.
    std::mem::forget(worker);
    Ok(exit)
}

/// Runs a script as the agent would: through a shell, with the hook's input, variables and folder.
fn run_script(path: &str, input: Vec<u8>) -> io::Result<(u8, Vec<u8>, Vec<u8>)> {
    let mut shell = Command::new("sh");
    // With a second command the shell stays, and reports a signal as an exit code.
    shell.args(["-c", "\"$0\"; exit $?", path]);
    let mut child = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let stdin = child.stdin.take();
    // A script need not read its input.
    std::thread::spawn(move || stdin.map(|mut stdin| stdin.write_all(&input)));
    let output = child.wait_with_output()?;
    Ok((output.status.code().map_or(u8::MAX, |code| code as u8), output.stdout, output.stderr))
}

pub async fn serve(listener: TcpListener, shared: Arc<SharedState>) {
    while let Ok((stream, _)) = listener.accept().await {
        tokio::spawn(attend(stream, shared.clone()));
    }
}

async fn attend(mut stream: tokio::net::TcpStream, shared: Arc<SharedState>) {
    let (reader, mut writer) = stream.split();
    let mut reader = BufReader::new(reader.take(MAX_INPUT));
    let mut line = String::new();
    let message = reader.read_line(&mut line).await.ok().and_then(|_| serde_json::from_str(&line).ok());
    // A run that left no firing would pass for a hook that stayed silent.
    let Some((index, input)): Option<(usize, String)> = message else {
        if reader.get_ref().limit() == 0 {
            let fault = format!("a probe was given more than {} MiB", MAX_INPUT >> 20);
            shared.update(|state| state.log.fault(fault));
        }
        return;
    };
    let input = serde_json::from_str(&input).unwrap_or(input.into());
    let Some((firing, reply)) = fire(&shared, index, input) else { return };
    let _ = writer.write_all(format!("{}\n", serde_json::json!(reply)).as_bytes()).await;
    line.clear();
    reader.get_mut().set_limit(MAX_INPUT);
    let last_word: Option<Option<ScriptRun>> =
        reader.read_line(&mut line).await.ok().and_then(|_| serde_json::from_str(&line).ok());
    let _ = writer.shutdown().await;
    let _ = reader.read_to_end(&mut Vec::new()).await;
    shared.update(|state| {
        state.probe_ended(
            firing,
            last_word.as_ref().map(|run| run.as_ref().map_or(reply.exit, |run| run.exit).into()),
        );
        state.log.evidence.firings[firing].script = last_word.flatten();
    });
}

/// Records that a probe of any kind has started. Returns the firing's number, and what the probe is to say.
pub fn fire(shared: &SharedState, index: usize, input: serde_json::Value) -> Option<(usize, Reply)> {
    let (firing, reply) = shared.update(|state| state.probe_started(index, input))?;
    shared.pause(reply.delay);
    Some((firing, reply))
}
