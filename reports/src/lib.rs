//! The result record of permatrix, and all that is computed from records.
//!
//! The JSON form of the record is a stable contract. This Rust API is not.

pub mod compare;
mod contradiction;
pub mod diff;
pub mod export;
pub mod html;
pub mod inert;
pub mod junit;
pub mod markdown;
mod matrix;
pub mod merge;
mod read;
pub mod record;
mod retain;
mod standing;
mod story;
pub mod terminal;
pub mod text;
pub mod words;

pub use read::ReadError;
