//! Probe hooks. The process that the agent starts asks the worker what to say, over a connection
//! that stays open until it exits, so the worker learns of its start and its end as they happen.

use std::{
    io::{self, BufRead, Read, Write},
    net::TcpStream,
    sync::Arc,
};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpListener,
};

use super::shared::SharedState;
use crate::experiment::Reply;

/// The hidden subcommand.
pub const ROLE: &str = "__probe";

/// The most that the worker reads from one probe.
const MAX_INPUT: u64 = 16 << 20;

/// The probe's side. Returns its exit code.
pub fn main(address: &str, index: usize) -> io::Result<u8> {
    let mut input = Vec::new();
    io::stdin().read_to_end(&mut input)?;
    let input = String::from_utf8_lossy(&input);
    let mut worker = TcpStream::connect(address)?;
    worker.write_all((serde_json::to_string(&(index, input))? + "\n").as_bytes())?;
    let mut line = String::new();
    io::BufReader::new(&worker).read_line(&mut line)?;
    let reply: Reply = serde_json::from_str(&line)?;
    std::thread::sleep(reply.delay);
    io::stdout().write_all(reply.stdout.as_bytes())?;
    io::stdout().flush()?;
    io::stderr().write_all(reply.stderr.as_bytes())?;
    worker.write_all(b"\n")?;
    if cfg!(windows) {
        // An exit resets the connection there, which drops what the worker has not read yet.
        worker.read_to_end(&mut Vec::new())?;
    }
    // The connection must close with the process, not before.
    std::mem::forget(worker);
    Ok(reply.exit)
}

pub async fn serve(listener: TcpListener, shared: Arc<SharedState>) {
    while let Ok((stream, _)) = listener.accept().await {
        tokio::spawn(attend(stream, shared.clone()));
    }
}

async fn attend(mut stream: tokio::net::TcpStream, shared: Arc<SharedState>) -> Option<()> {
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
        return None;
    };
    let (firing, reply) = fire(&shared, index, serde_json::from_str(&input).unwrap_or(input.into()))?;
    let _ = writer.write_all((serde_json::to_string(&reply).ok()? + "\n").as_bytes()).await;
    let finished = reader.read_u8().await.is_ok();
    let _ = writer.shutdown().await;
    let _ = reader.read_to_end(&mut Vec::new()).await;
    shared.update(|state| state.probe_ended(firing, finished.then_some(reply.exit.into())));
    Some(())
}

/// Records that a probe of any kind has started. Returns the firing's number, and what the probe is to say.
pub fn fire(shared: &SharedState, index: usize, input: serde_json::Value) -> Option<(usize, Reply)> {
    let (firing, reply) = shared.update(|state| state.probe_started(index, input))?;
    shared.pause(reply.delay);
    Some((firing, reply))
}
