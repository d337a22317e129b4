//! The result record of permatrix, and all that is computed from records.
//!
//! The JSON form of the record is a stable contract. This Rust API is not.

pub mod cause;
pub mod change;
mod check_name;
pub mod check_page;
pub mod compare;
mod contradiction;
pub mod diff;
pub mod escape;
mod explanation;
pub mod export;
mod format;
pub mod history;
pub mod html;
pub mod junit;
pub mod listing;
pub mod markdown;
mod matrix;
pub mod merge;
mod read;
pub mod record;
mod retain;
mod run_summary;
pub mod sentence;
mod severity;
mod spool;
pub mod terminal;
pub mod text;
pub mod words;

pub use explanation::summarise_call;
pub use format::ReadError;
pub use read::Detail;
