//! What each release of the agent does in each cell: measured once, and shipped with permatrix.

pub mod answer;
pub mod data;
pub mod file;
pub mod fixes;
pub mod recording;
pub mod scope;
pub mod state;
