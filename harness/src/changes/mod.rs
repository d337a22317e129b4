//! How many of the changes in the agent's changelog the suite would have noticed.

pub mod measurement;
pub mod recall;
pub mod sides;
