//! Reads a user's set-up: its settings files and plugins, and the rules and hooks in them.

mod configuration;
pub mod contents;
pub mod document;
pub mod find;
pub mod flags;
mod folders;
pub mod keys;
pub mod lines;
pub mod lock_down;
pub mod path;
pub mod plugins;
pub mod repository;
pub mod rule;
pub mod scripts;

pub use self::{
    configuration::{Configuration, File, Hook, List, Location, MODULE, Origin, Rule},
    folders::Folders,
};
