//! A child that is spoken to in lines.

use std::{io, process::Stdio, time::Duration};

use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader},
    sync::mpsc,
};

use super::Invocation;

/// A longer line arrives in pieces.
pub const MAX_LINE: u64 = 4 << 20;

/// How long to wait for the last output, since something that the child left behind may hold its pipes.
const LAST_OUTPUT: Duration = Duration::from_secs(1);

pub enum Event {
    Stdout(String),
    Stderr(String),
    /// It comes after the child's output.
    Exit(io::Result<std::process::ExitStatus>),
}

pub struct Child {
    pub events: mpsc::Receiver<Event>,
    pub input: Input,
}

#[derive(Clone)]
pub struct Input(mpsc::UnboundedSender<Option<String>>);

impl Input {
    /// A child that no longer reads shows that by its exit.
    pub fn send(&self, line: impl ToString) {
        let _ = self.0.send(Some(line.to_string() + "\n"));
    }

    pub fn close(&self) {
        let _ = self.0.send(None);
    }
}

/// `wake` is called after each event.
pub fn spawn(invocation: &Invocation, wake: impl Fn() + Clone + Send + 'static) -> io::Result<Child> {
    let mut child = invocation.command().stdin(Stdio::piped()).spawn()?;
    let (report, events) = mpsc::channel(32);
    let (input, mut lines) = mpsc::unbounded_channel::<Option<String>>();
    let stdin = child.stdin.take();
    tokio::spawn(async move {
        let mut stdin = stdin?;
        while let Some(line) = lines.recv().await.flatten() {
            stdin.write_all(line.as_bytes()).await.ok()?;
        }
        Some(())
    });
    let stdout = tokio::spawn(forward(child.stdout.take(), Event::Stdout, report.clone(), wake.clone()));
    let stderr = tokio::spawn(forward(child.stderr.take(), Event::Stderr, report.clone(), wake.clone()));
    tokio::spawn(async move {
        let status = child.wait().await;
        let _ = tokio::time::timeout(LAST_OUTPUT, async { tokio::join!(stdout, stderr) }).await;
        let _ = report.send(Event::Exit(status)).await;
        wake();
    });
    Ok(Child { events, input: Input(input) })
}

async fn forward(
    pipe: Option<impl AsyncRead + Unpin>,
    event: fn(String) -> Event,
    report: mpsc::Sender<Event>,
    wake: impl Fn(),
) -> Option<()> {
    let mut reader = BufReader::new(pipe?);
    let mut line = Vec::new();
    while (&mut reader).take(MAX_LINE).read_until(b'\n', &mut line).await.ok()? > 0 {
        report.send(event(String::from_utf8_lossy(&line).into_owned())).await.ok()?;
        wake();
        line.clear();
    }
    Some(())
}
