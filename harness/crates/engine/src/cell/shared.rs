//! The state that a cell's threads share, and the clock that they wait by.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use anyhow::bail;
use tokio::sync::Notify;

use super::{message::WorkerMessage, state::CellState};

/// How often to look at what sends no event, such as a status file.
const POLL: Duration = Duration::from_millis(25);

/// A pause this long frees the cell's place for another.
const LONG_PAUSE: Duration = Duration::from_secs(1);

pub struct SharedState {
    state: Mutex<CellState>,
    changed: Notify,
    timeout: Duration,
    deadline: Mutex<Instant>,
}

impl SharedState {
    pub fn new(state: CellState, timeout: Duration) -> Self {
        let deadline = Mutex::new(Instant::now() + timeout);
        Self { state: Mutex::new(state), changed: Notify::new(), timeout, deadline }
    }

    pub fn lock(&self) -> MutexGuard<'_, CellState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes the state from another task or thread, and wakes the driver.
    pub fn update<T>(&self, change: impl FnOnce(&mut CellState) -> T) -> T {
        let value = change(&mut self.lock());
        self.wake();
        value
    }

    pub fn wake(&self) {
        self.changed.notify_one();
    }

    /// Announces a deliberate pause, which does not use up the time limit.
    pub fn pause(&self, length: Duration) {
        *self.deadline() += length;
        if length >= LONG_PAUSE {
            WorkerMessage::Waiting(length).send();
        }
    }

    /// Waits until something may have changed. Fails once the time is up.
    pub async fn tick(&self) -> anyhow::Result<()> {
        if Instant::now() > *self.deadline() {
            return self.timed_out();
        }
        // A flood of output must not keep the other tasks from running.
        tokio::task::yield_now().await;
        let _ = tokio::time::timeout(POLL, self.changed.notified()).await;
        Ok(())
    }

    pub async fn in_time<T>(&self, work: impl Future<Output = T>) -> anyhow::Result<T> {
        let deadline = *self.deadline();
        tokio::time::timeout_at(deadline.into(), work).await.or_else(|_| self.timed_out())
    }

    fn deadline(&self) -> MutexGuard<'_, Instant> {
        self.deadline.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn timed_out<T>(&self) -> anyhow::Result<T> {
        bail!(
            "timed out after {}, {}",
            humantime::format_duration(self.timeout),
            self.lock().script.position()
        )
    }
}
