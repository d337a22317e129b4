//! Generates cases that nobody wrote, runs them in batches, and reduces those that differ to a few scenarios.
//!
//! ```text
//! families ──generate──▶ cases ──trials──▶ suspects ──shrink, cause──▶ findings
//! ```

mod availability;
pub mod case;
mod cause;
mod draft;
pub mod families;
mod finding;
mod generate;
mod grouping;
pub mod report;
pub mod search;
mod shrink;
pub mod trials;
