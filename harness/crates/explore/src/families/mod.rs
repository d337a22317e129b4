//! The families of cases. Each is a few tables of parts, and a function that writes a case down.

mod commands;
mod files;
mod malformed;
mod matchers;
mod patterns;
mod precedence;
mod settings;

use crate::case::Family;

pub static FAMILIES: [&Family; 7] = [
    &commands::FAMILY,
    &files::FAMILY,
    &precedence::FAMILY,
    &matchers::FAMILY,
    &patterns::FAMILY,
    &malformed::FAMILY,
    &precedence::LAUNCHES,
];
