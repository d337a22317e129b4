//! The traits that an agent's adapter implements.

mod profile;
mod session;

pub use self::{
    profile::{Guards, HookSubject, Profile},
    session::Session,
};
