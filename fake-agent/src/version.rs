//! The version of the real agent that this one imitates.

pub const VERSION: &str = "2.1.358";
