//! What the lower floors ask of an agent, without knowing which agent it is.

mod profile;
mod session;

pub use self::{
    profile::{Guards, HookSubject, Profile},
    session::Session,
};
