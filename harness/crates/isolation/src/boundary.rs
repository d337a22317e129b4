//! What a cell may see of the machine.

use std::path::PathBuf;

use permatrix_reports::words::Isolation;
use permatrix_scenario::experiment::mirror::Mirror;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Boundary {
    pub isolation: Isolation,
    /// Folders that the cell must not see, beyond the usual places of homes.
    pub hidden: Vec<PathBuf>,
    /// Files and folders that it must be able to read, even inside hidden ones.
    pub reachable: Vec<PathBuf>,
    /// A folder directly under `/etc` of which the cell gets its own.
    pub private: PathBuf,
    /// The cell puts files in that folder.
    pub uses_private: bool,
    /// Where a cell without namespaces makes its folder.
    pub temp: PathBuf,
    /// The cell's processes see themselves as root, though they have no capabilities.
    pub as_root: bool,
    /// The cell's processes make namespaces of their own.
    pub nested: bool,
    pub mirror: Option<Mirror>,
    /// Confinement uses nothing of a later Landlock ABI than this. Tests stand in for older kernels with it.
    pub landlock_abi: Option<u32>,
}
