//! Ends the program on a signal: at once while it has nothing to save, and in good order after that.

use std::{
    io,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use tokio_util::sync::CancellationToken;

use crate::exit::Exit;

/// A signal this long after the first ends the program at once. A launcher such as npx repeats the first.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, Default)]
pub struct Signals {
    stop: CancellationToken,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    is_deferred: bool,
    first: Option<(Exit, Instant)>,
}

impl Signals {
    /// Listens on a thread of its own, which hears a signal also while the command is blocked on a file.
    pub fn listen() -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
        let signals = Self::default();
        let (listener, mut next) = (signals.clone(), runtime.block_on(async { subscribe() })?);
        std::thread::Builder::new().spawn(move || {
            loop {
                listener.receive(runtime.block_on(next()));
            }
        })?;
        Ok(signals)
    }

    /// From now on a signal only cancels the token, so that the command can clean up and save what it has.
    pub fn defer(&self) -> CancellationToken {
        self.state.lock().unwrap_or_else(PoisonError::into_inner).is_deferred = true;
        self.stop.clone()
    }

    /// The exit code of the signal that came, if one did.
    pub fn received(&self) -> Option<Exit> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner).first.map(|(exit, _)| exit)
    }

    fn receive(&self, exit: Exit) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let &mut (_, since) = state.first.get_or_insert((exit, Instant::now()));
        if !state.is_deferred || since.elapsed() > PATIENCE {
            std::process::exit(exit as i32);
        }
        self.stop.cancel();
    }
}

/// A function that waits for the next signal.
#[cfg(unix)]
fn subscribe() -> io::Result<impl AsyncFnMut() -> Exit + Send> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    // Under `nohup` the run is meant to outlast its terminal.
    let mut hangup =
        (!permatrix_isolation::ignores_hangup()).then(|| signal(SignalKind::hangup())).transpose()?;
    Ok(async move || {
        tokio::select! {
            _ = interrupt.recv() => Exit::Interrupted,
            _ = terminate.recv() => Exit::Terminated,
            Some(()) = async { hangup.as_mut()?.recv().await } => Exit::HungUp,
        }
    })
}

#[cfg(windows)]
fn subscribe() -> io::Result<impl AsyncFnMut() -> Exit + Send> {
    let (mut interrupt, mut close) =
        (tokio::signal::windows::ctrl_c()?, tokio::signal::windows::ctrl_close()?);
    Ok(async move || {
        tokio::select! {
            _ = interrupt.recv() => Exit::Interrupted,
            _ = close.recv() => Exit::Terminated,
        }
    })
}
