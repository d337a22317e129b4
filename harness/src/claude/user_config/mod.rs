//! A user's own settings, hooks and plugins: finding them, deriving calls from them, and putting them in a cell.

pub mod calls;
pub mod cell;
mod command;
mod configuration;
mod copy;
mod document;
mod find;
pub mod hook;
pub mod loaded;
mod path;
pub mod rule;

pub use self::configuration::{Configuration, File, Folders, Hook, List, Origin, Rule};
