//! A user's own settings, hooks and plugins: finding them, deriving calls from them, and putting them in a cell.

pub mod attack;
pub mod calls;
pub mod cell;
pub mod change;
mod command;
mod configuration;
mod copy;
mod document;
mod find;
mod folders;
pub mod guards;
pub mod hook;
pub mod hook_run;
pub mod lines;
pub mod loaded;
pub mod lock_down;
mod mirror;
mod overrides;
mod path;
mod plugins;
mod repository;
pub mod rule;
pub mod sandbox;
mod scripts;
pub mod spelling;
mod staging;
mod unread;

pub use self::{
    configuration::{Configuration, File, Hook, List, Origin, Rule, Spot},
    find::require_policy,
    folders::Folders,
};
