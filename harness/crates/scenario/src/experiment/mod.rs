//! Plain data: an `Experiment` to run, what is `Expected` of it, and the `Evidence` that it leaves.

mod call;
pub mod evidence;
pub mod expected;
mod files;
mod job;
mod keys;
pub mod mirror;
pub mod places;
mod probe;
pub mod secrets;
mod setup;
pub mod tokens;

pub use self::{call::*, files::*, job::*, keys::*, probe::*, setup::*};
