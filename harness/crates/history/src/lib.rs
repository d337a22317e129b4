//! What each release of the agent does in each cell: measured once, shipped with permatrix, and the one source of
//! the known differences and of the ledger's recall.

pub mod behaviour;
pub mod bisect;
pub mod data;
pub mod everyday;
pub mod file;
pub mod fixes;
pub mod known;
pub mod labels;
pub mod query;
pub mod recall;
pub mod recording;
pub mod scope;
pub mod upgrade;
