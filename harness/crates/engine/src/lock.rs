//! Keeps two runs from writing to one folder at the same time.

use std::{
    fs::{self, File, TryLockError},
    path::Path,
    time::Duration,
};

use anyhow::Context;
use permatrix_scenario::{input::BadInput, notice::notice};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

const POLL: Duration = Duration::from_millis(100);

/// The system releases it when it is dropped, or when the process ends in any way.
pub struct FolderLock {
    _file: File,
}

impl FolderLock {
    /// Creates the folder if need be, and waits until no other run holds it.
    pub async fn take(folder: &Path, stop: &CancellationToken) -> anyhow::Result<Self> {
        if folder.exists() && !folder.is_dir() {
            return Err(BadInput::in_file(
                folder,
                "this is not a folder",
                "move it away, or pass another --out",
            )
            .into());
        }
        fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        // Windows cannot lock a folder.
        let file = if cfg!(windows) { File::create(folder.join(".lock")) } else { File::open(folder) };
        let file = file.with_context(|| format!("cannot open {}", folder.display()))?;
        let mut has_said = false;
        loop {
            match file.try_lock() {
                Ok(()) => break,
                Err(TryLockError::Error(error)) => {
                    notice(&format!(
                        "{} cannot be locked ({error}), so take care that no other run writes to it.",
                        folder.display()
                    ));
                    break;
                }
                Err(TryLockError::WouldBlock) if !has_said => {
                    notice(&format!(
                        "Another run is writing to {}. Waiting for it to end.",
                        folder.display()
                    ));
                    has_said = true;
                }
                Err(TryLockError::WouldBlock) => {
                    stop.run_until_cancelled(sleep(POLL)).await.context("interrupted")?
                }
            }
        }
        Ok(Self { _file: file })
    }
}
