//! How many cells run at once. Cells are bound by the processor, so one that pauses does not count.

use std::{sync::Arc, time::Duration};

use permatrix_scenario::experiment::evidence::Evidence;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, mpsc},
    time::{Instant, sleep_until},
};

use crate::{cell::message::WorkerInput, machine::Machine};

/// How many cells may pause at once, beyond those that compute. Each holds an agent in memory.
const MAX_WAITING: usize = 16;

pub struct Slots {
    /// How many cells compute at once.
    pub jobs: usize,
    computing: Arc<Semaphore>,
    alive: Arc<Semaphore>,
}

/// A place among the cells that are alive, and among those that compute.
pub struct Slot {
    computing: OwnedSemaphorePermit,
    _alive: OwnedSemaphorePermit,
}

impl Slots {
    pub fn new(jobs: usize) -> Self {
        Self {
            jobs,
            computing: Arc::new(Semaphore::new(jobs)),
            alive: Arc::new(Semaphore::new(jobs + MAX_WAITING)),
        }
    }

    pub async fn take(&self) -> Option<Slot> {
        let alive = self.alive.clone().acquire_owned().await.ok()?;
        Some(Slot { computing: self.computing.clone().acquire_owned().await.ok()?, _alive: alive })
    }
}

impl Slot {
    /// Runs a worker in this place, and lends the place out while the worker pauses.
    pub async fn fill(self, machine: &Machine, input: &WorkerInput, pauses: Duration) -> Evidence {
        let (pause, mut ends) = mpsc::unbounded_channel();
        let mut permit = self.computing;
        let lend = async {
            while let Some(end) = ends.recv().await {
                let places = permit.semaphore().clone();
                drop(permit);
                sleep_until(end).await;
                // The worker goes on regardless. Taking a place back only keeps a new cell from starting.
                permit = places.acquire_owned().await.ok()?;
            }
            None
        };
        tokio::select! {
            evidence = machine.work(input, pauses, |length| _ = pause.send(Instant::now() + length)) => evidence,
            Some(never) = lend => never,
        }
    }
}
